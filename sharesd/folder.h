/* A node's state folder as the subcommands meet it. */
#pragma once

#include "config.h"
#include "options.h"
#include "storage/state.h"

/* Makes what is missing of the folder, the identity and the configuration. It may run beside the daemon. */
HERMES_MUST_USE hermes_status folder_init(struct token *node_token, const struct options *options);

/* The configuration file, with what the command line overrides. */
HERMES_MUST_USE hermes_status folder_load_config(struct config *out, const struct options *options);

/* Locks the folder and loads the identity. The caller frees both outputs, also after a failure. */
HERMES_MUST_USE hermes_status folder_open(struct store **store, struct self **self, const struct options *options,
                                          const struct config *config);

HERMES_MUST_USE hermes_status folder_token(struct token *out, const struct options *options);
