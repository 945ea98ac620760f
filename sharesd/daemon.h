/* sharesd run: puts the parts together, and takes them apart again. */
#pragma once

#include <hermes/status.h>

#include "options.h"

/* Returns after SIGTERM or SIGINT. */
HERMES_MUST_USE hermes_status daemon_run(const struct options *options);
