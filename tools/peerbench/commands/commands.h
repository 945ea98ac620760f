/* The subcommands of peerbench. */
#pragma once

#include "commands/arguments.h"
#include "common/identity.h"

int command_init(int argc, char **argv);
int command_register(int argc, char **argv);
int command_leave(int argc, char **argv);
int command_contribute(int argc, char **argv);
int command_fetch(int argc, char **argv);
int command_simulate(int argc, char **argv);
int command_provider(int argc, char **argv);
int command_authority(int argc, char **argv);

/* What the three init commands share: makes the identity and prints its token. */
HERMES_MUST_USE hermes_status initialise(const struct arguments *arguments, enum role role);
