/* SQLite with bound parameters and hermes_status. A connection serves one thread. */
#pragma once

#include <sqlite3.h>

#include <hermes/flow.h>

DEFINE_AUTO(sqlite3, sqlite3_close)

/* Only with a schema is a missing database created. A commit is on disk when it returns. */
HERMES_MUST_USE hermes_status database_open(sqlite3 **out, const char *path, const char *schema);

struct parameter {
    int type;
    int64_t integer;
    const char *text;
    struct hermes_bytes blob;
};

#define SQL_INT(value) ((struct parameter){SQLITE_INTEGER, .integer = (int64_t)(value)})
#define SQL_TEXT(value) ((struct parameter){SQLITE_TEXT, .text = (value)})
#define SQL_BLOB(value) ((struct parameter){SQLITE_BLOB, .blob = (value)})
#define SQL_ID(id) SQL_BLOB(HERMES_BYTES(id, 32))

/* The first failure sticks, and ends the rows. */
struct query {
    sqlite3_stmt *row;
    hermes_status status;
};

/* The parameters end with one of type 0. */
struct query query_start(sqlite3 *database, const char *sql, const struct parameter *parameters);
bool query_next(struct query *query);
void query_end(struct query *query);

/* Valid until the next row. */
struct hermes_bytes query_blob(const struct query *query, int column);
const char *query_text(const struct query *query, int column);
int64_t query_int(const struct query *query, int column);

HERMES_MUST_USE hermes_status database_execute(sqlite3 *database, const char *sql, const struct parameter *parameters);

/* The first column of the first row, if there is one; otherwise 0, or nothing is appended. */
HERMES_MUST_USE hermes_status database_int(sqlite3 *database, int64_t *out, const char *sql,
                                           const struct parameter *parameters);
HERMES_MUST_USE hermes_status database_blob(sqlite3 *database, struct hermes_buffer *out, const char *sql,
                                            const struct parameter *parameters);

#define WITH(...) ((const struct parameter[]){__VA_ARGS__, {0}})
#define AUTO_QUERY CLEANUP(query_end) struct query

void database_roll_back(sqlite3 **database);

/* Starts a transaction that is rolled back at the end of the scope, unless it has been committed. */
#define BEGIN(database)                                       \
    TRY(database_execute(database, "BEGIN IMMEDIATE", NULL)); \
    CLEANUP(database_roll_back) sqlite3 *transaction_ = (database)
#define COMMIT() database_execute(transaction_, "COMMIT", NULL)
