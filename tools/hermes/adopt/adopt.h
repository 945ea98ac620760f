#pragma once

int command_adopt(int argc, char **argv);
