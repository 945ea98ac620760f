/* Runs a node's handlers, each as a shell command with the block on its standard input. */
#pragma once

#include "setup.h"

struct handlers;

HERMES_MUST_USE hermes_status handlers_new(struct handlers **out, struct event_base *base);

/* Kills those that still run. */
void handlers_free(struct handlers *handlers);

/* Unless this fails, it ends the call with the command's standard output, or with why there is none. */
HERMES_MUST_USE hermes_status handlers_run(struct handlers *handlers, const char *command, struct hermes_bytes block,
                                           struct graphene_call *call);

/* Kills those whose controller has gone, or has given them up. */
void handlers_drop_orphans(struct handlers *handlers);
