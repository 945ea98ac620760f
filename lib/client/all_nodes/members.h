#pragma once

#include <client/all_nodes.h>

#include "all_nodes/fan_out.h"

/* key_file_fetch_members, for a caller that asks the nodes other things too. */
HERMES_MUST_USE hermes_status members_fetch(struct key_file *file, bool *changed, struct silence *silence);
