#pragma once

#include <cluster/objects.h>

/* The prefix fits, and no bit beyond it is set. */
bool network_valid(const struct network *network);

bool network_contains(const struct network *network, const struct hermes_address *source);
