#pragma once

int command_record(int argc, char **argv);
int command_node(int argc, char **argv);
int command_relay(int argc, char **argv);
int command_key(int argc, char **argv);
int command_rekey(int argc, char **argv);
int command_export(int argc, char **argv);
int command_scatter(int argc, char **argv);
