#pragma once

#include "program.h"

int command_identity(int argc, char **argv);
int command_record(int argc, char **argv);
int command_show(int argc, char **argv);
int command_serve(int argc, char **argv);
int command_send(int argc, char **argv);
int command_tunnel(int argc, char **argv);
int command_front_end(int argc, char **argv);
int command_verify(int argc, char **argv);
int command_keyserver(int argc, char **argv);
int command_enrol(int argc, char **argv);
int command_lookup(int argc, char **argv);
int command_revoke(int argc, char **argv);
