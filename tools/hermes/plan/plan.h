/* hermes plan: how many nodes to run, and with which threshold. */
#pragma once

int command_plan(int argc, char **argv);
