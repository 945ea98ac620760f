#include <hermes/database.h>

struct database {
    sqlite3 *handle;
    const char *name;
};

static hermes_status failure(const struct database *database)
{
    const char *name = database->name ? database->name : sqlite3_db_filename(database->handle, "main");

    return FAIL(HERMES_ERR_SYSTEM, "%s: %s", name, sqlite3_errmsg(database->handle));
}

hermes_status database_open(struct database **out, const char *path, int flags, int busy_timeout_ms, const char *name)
{
    AUTO(database_close) struct database *database = calloc(1, sizeof *database);

    REQUIRE_MEMORY(database);
    database->name = name;
    REQUIRE(sqlite3_open_v2(path, &database->handle, flags, NULL) == SQLITE_OK, HERMES_ERR_SYSTEM, "%s: %s",
            name ? name : path, sqlite3_errmsg(database->handle));
    sqlite3_busy_timeout(database->handle, busy_timeout_ms);
    *out = TAKE(database);
    return HERMES_OK;
}

void database_close(struct database *database)
{
    if (database)
        sqlite3_close(database->handle);
    free(database);
}

hermes_status database_script(struct database *database, const char *script)
{
    return sqlite3_exec(database->handle, script, NULL, NULL, NULL) == SQLITE_OK ? HERMES_OK : failure(database);
}

static int bind_parameter(sqlite3_stmt *statement, int index, const struct parameter *parameter)
{
    if (parameter->type == SQLITE_INTEGER)
        return sqlite3_bind_int64(statement, index, parameter->integer);
    if (parameter->type == SQLITE_TEXT)
        return sqlite3_bind_text(statement, index, parameter->text, -1, SQLITE_TRANSIENT);
    return sqlite3_bind_blob64(statement, index, parameter->blob.data, parameter->blob.size, SQLITE_TRANSIENT);
}

struct query query_start(struct database *database, const char *sql, const struct parameter *parameters)
{
    struct query query = {database};
    int code = sqlite3_prepare_v2(database->handle, sql, -1, &query.row, NULL);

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
        query->status = failure(query->database);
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

hermes_status database_execute(struct database *database, const char *sql, const struct parameter *parameters)
{
    AUTO_QUERY query = query_start(database, sql, parameters);

    query_next(&query);
    return query.status;
}

hermes_status database_int(struct database *database, int64_t *out, const char *sql, const struct parameter *parameters)
{
    AUTO_QUERY query = query_start(database, sql, parameters);

    *out = query_next(&query) ? query_int(&query, 0) : 0;
    return query.status;
}

hermes_status database_blob(struct database *database, struct hermes_buffer *out, const char *sql,
                            const struct parameter *parameters)
{
    AUTO_QUERY query = query_start(database, sql, parameters);

    if (!query_next(&query))
        return query.status;

    struct hermes_bytes blob = query_blob(&query, 0);
    hermes_write(out, blob.data, blob.size);
    return hermes_buffer_status(out);
}

int database_changes(const struct database *database)
{
    return sqlite3_changes(database->handle);
}

int64_t database_last_id(const struct database *database)
{
    return sqlite3_last_insert_rowid(database->handle);
}

bool database_broke_constraint(const struct database *database)
{
    return sqlite3_errcode(database->handle) == SQLITE_CONSTRAINT;
}

void database_roll_back(struct database **database)
{
    if (!sqlite3_get_autocommit((*database)->handle))
        sqlite3_exec((*database)->handle, "ROLLBACK", NULL, NULL, NULL);
}
