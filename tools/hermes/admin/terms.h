/* What a client may do with a key: as it is typed. */
#pragma once

#include "admin/clients.h"

/* Each sets its part of a grant, or fails with a message for the option. */
HERMES_MUST_USE hermes_status terms_parse_permissions(struct grant *grant, const char *list);
HERMES_MUST_USE hermes_status terms_parse_networks(struct grant *grant, const char *list);
HERMES_MUST_USE hermes_status terms_parse_expiry(struct grant *grant, const char *text);
