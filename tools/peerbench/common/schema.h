/* How the provider's store and a member's home are opened and versioned. */
#pragma once

#include <hermes/database.h>

#define SQL_ID(id) SQL_BLOB(HERMES_BYTES(id, 32))

/* The schema makes whatever tables are missing, so adding one needs no new version. A commit is on disk when it
 * returns. */
HERMES_MUST_USE hermes_status schema_open(struct database **out, const char *path, const char *schema, bool create);
