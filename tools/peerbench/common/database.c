#include "common/database.h"

#include <inttypes.h>

enum {
    SCHEMA_VERSION = 1,
    BUSY_TIMEOUT_MS = 60 * 1000
};

static hermes_status failure(sqlite3 *database)
{
    return FAIL(HERMES_ERR_SYSTEM, "%s: %s", sqlite3_db_filename(database, "main"), sqlite3_errmsg(database));
}

static hermes_status run_script(sqlite3 *database, const char *script)
{
    return sqlite3_exec(database, script, NULL, NULL, NULL) == SQLITE_OK ? HERMES_OK : failure(database);
}

static hermes_status create(sqlite3 *database, const char *schema)
{
    int64_t version;

    TRY(run_script(database, "PRAGMA journal_mode = WAL"));
    BEGIN(database);
    TRY(database_int(database, &version, "PRAGMA user_version", NULL));
    if (version == 0) {
        TRY(run_script(database, schema));
        TRY(run_script(database, "PRAGMA user_version = 1"));
    }
    return COMMIT();
}

hermes_status database_open(sqlite3 **out, const char *path, const char *schema)
{
    AUTO(sqlite3_close) sqlite3 *database = NULL;
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_URI | (schema ? SQLITE_OPEN_CREATE : 0);
    int64_t version;

    REQUIRE(sqlite3_open_v2(path, &database, flags, NULL) == SQLITE_OK, HERMES_ERR_SYSTEM, "%s: %s", path,
            sqlite3_errmsg(database));
    sqlite3_busy_timeout(database, BUSY_TIMEOUT_MS);
    TRY(run_script(database, "PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON"));
    if (schema)
        TRY(create(database, schema));
    TRY(database_int(database, &version, "PRAGMA user_version", NULL));
    REQUIRE(version == SCHEMA_VERSION, HERMES_ERR_VERSION, "%s has the unknown version %" PRId64, path, version);
    *out = TAKE(database);
    return HERMES_OK;
}

static int bind_parameter(sqlite3_stmt *statement, int index, const struct parameter *parameter)
{
    if (parameter->type == SQLITE_INTEGER)
        return sqlite3_bind_int64(statement, index, parameter->integer);
    if (parameter->type == SQLITE_TEXT)
        return sqlite3_bind_text(statement, index, parameter->text, -1, SQLITE_TRANSIENT);
    return sqlite3_bind_blob64(statement, index, parameter->blob.data, parameter->blob.size, SQLITE_TRANSIENT);
}

struct query query_start(sqlite3 *database, const char *sql, const struct parameter *parameters)
{
    struct query query = {0};
    int code = sqlite3_prepare_v2(database, sql, -1, &query.row, NULL);

    for (int i = 0; code == SQLITE_OK && parameters && parameters[i].type; i++)
        code = bind_parameter(query.row, i + 1, &parameters[i]);
    if (code != SQLITE_OK)
        query.status = failure(database);
    return query;
}

bool query_next(struct query *query)
{
    if (query->status != HERMES_OK)
        return false;

    int code = sqlite3_step(query->row);
    if (code != SQLITE_ROW && code != SQLITE_DONE)
        query->status = failure(sqlite3_db_handle(query->row));
    return code == SQLITE_ROW;
}

void query_end(struct query *query)
{
    sqlite3_finalize(TAKE(query->row));
}

struct hermes_bytes query_blob(const struct query *query, int column)
{
    const void *data = sqlite3_column_blob(query->row, column);

    return HERMES_BYTES(data, data ? (size_t)sqlite3_column_bytes(query->row, column) : 0);
}

const char *query_text(const struct query *query, int column)
{
    const char *text = (const char *)sqlite3_column_text(query->row, column);

    return text ? text : "";
}

int64_t query_int(const struct query *query, int column)
{
    return sqlite3_column_int64(query->row, column);
}

hermes_status database_execute(sqlite3 *database, const char *sql, const struct parameter *parameters)
{
    AUTO_QUERY query = query_start(database, sql, parameters);

    query_next(&query);
    return query.status;
}

hermes_status database_int(sqlite3 *database, int64_t *out, const char *sql, const struct parameter *parameters)
{
    AUTO_QUERY query = query_start(database, sql, parameters);

    *out = query_next(&query) ? query_int(&query, 0) : 0;
    return query.status;
}

hermes_status database_blob(sqlite3 *database, struct hermes_buffer *out, const char *sql,
                            const struct parameter *parameters)
{
    AUTO_QUERY query = query_start(database, sql, parameters);

    if (!query_next(&query))
        return query.status;

    struct hermes_bytes blob = query_blob(&query, 0);
    hermes_write(out, blob.data, blob.size);
    return hermes_buffer_status(out);
}

void database_roll_back(sqlite3 **database)
{
    if (!sqlite3_get_autocommit(*database))
        sqlite3_exec(*database, "ROLLBACK", NULL, NULL, NULL);
}
