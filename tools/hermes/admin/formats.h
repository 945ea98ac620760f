/* The copy of a key's roster and policy that an admin folder keeps. docs/formats.md has the format. */
#pragma once

#include <cluster/messages.h>

/* Both use only the roster and the policy of the bundle. The decoded one points into the input. */
HERMES_MUST_USE hermes_status key_copy_encode(struct hermes_buffer *out, const struct bundle *copy);
HERMES_MUST_USE hermes_status key_copy_decode(struct bundle *out, struct hermes_bytes encoded);
