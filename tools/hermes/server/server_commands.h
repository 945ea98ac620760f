/* The commands that connect a split key to a server. */
#pragma once

int command_config(int argc, char **argv);
int command_doctor(int argc, char **argv);
int command_demo(int argc, char **argv);
