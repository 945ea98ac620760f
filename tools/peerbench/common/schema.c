#include "common/schema.h"

#include <inttypes.h>

enum {
    SCHEMA_VERSION = 1,
    BUSY_TIMEOUT_MS = 60 * 1000
};

static hermes_status initialise(struct database *database, const char *schema)
{
    TRY(database_script(database, "PRAGMA journal_mode = WAL"));
    BEGIN(database);
    TRY(database_script(database, schema));
    TRY(database_script(database, "PRAGMA user_version = 1"));
    return COMMIT();
}

hermes_status schema_open(struct database **out, const char *path, const char *schema, bool create)
{
    AUTO(database_close) struct database *database = NULL;
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_URI | (create ? SQLITE_OPEN_CREATE : 0);
    int64_t version;

    TRY(database_open(&database, path, flags, BUSY_TIMEOUT_MS, NULL));
    TRY(database_script(database, "PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON"));
    TRY(database_int(database, &version, "PRAGMA user_version", NULL));
    bool is_new = create && version == 0;
    REQUIRE(is_new || version == SCHEMA_VERSION, HERMES_ERR_VERSION, "%s has the unknown version %" PRId64, path,
            version);
    TRY(is_new ? initialise(database, schema) : database_script(database, schema));
    *out = TAKE(database);
    return HERMES_OK;
}
