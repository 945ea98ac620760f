/* SQLite with bound parameters and hermes_status. A connection serves one thread. */
#pragma once

#include <sqlite3.h>

#include <hermes/flow.h>

struct database;

/* The flags are SQLite's. Messages call the database by its path, or by name, which must outlive it, if that is set. */
HERMES_MUST_USE hermes_status database_open(struct database **out, const char *path, int flags, int busy_timeout_ms,
                                            const char *name);
void database_close(struct database *database); /* accepts NULL */
DEFINE_AUTO(struct database, database_close)

/* Any number of statements, without parameters. */
HERMES_MUST_USE hermes_status database_script(struct database *database, const char *script);

struct parameter {
    int type;
    int64_t integer;
    const char *text;
    struct hermes_bytes blob;
};

#define SQL_INT(value) ((struct parameter){SQLITE_INTEGER, .integer = (int64_t)(value)})
#define SQL_TEXT(value) ((struct parameter){SQLITE_TEXT, .text = (value)})
#define SQL_BLOB(value) ((struct parameter){SQLITE_BLOB, .blob = (value)})

/* The first failure sticks, and ends the rows. */
struct query {
    struct database *database;
    sqlite3_stmt *row;
    hermes_status status;
};

/* The parameters end with one of type 0. */
struct query query_start(struct database *database, const char *sql, const struct parameter *parameters);
bool query_next(struct query *query);
void query_end(struct query *query);

/* Valid until the next row. */
struct hermes_bytes query_blob(const struct query *query, int column);
const char *query_text(const struct query *query, int column);
int64_t query_int(const struct query *query, int column);

HERMES_MUST_USE hermes_status database_execute(struct database *database, const char *sql,
                                               const struct parameter *parameters);

/* The first column of the first row, if there is one; otherwise 0, or nothing is appended. */
HERMES_MUST_USE hermes_status database_int(struct database *database, int64_t *out, const char *sql,
                                           const struct parameter *parameters);
HERMES_MUST_USE hermes_status database_blob(struct database *database, struct hermes_buffer *out, const char *sql,
                                            const struct parameter *parameters);

/* What the latest statement did. */
int database_changes(const struct database *database);
int64_t database_last_id(const struct database *database);
bool database_broke_constraint(const struct database *database);

#define WITH(...) ((const struct parameter[]){__VA_ARGS__, {0}})
#define AUTO_QUERY CLEANUP(query_end) struct query

void database_roll_back(struct database **database);

/* Starts a transaction that is rolled back at the end of the scope, unless it has been committed. */
#define BEGIN(connection)                                       \
    TRY(database_execute(connection, "BEGIN IMMEDIATE", NULL)); \
    __attribute__((unused)) CLEANUP(database_roll_back) struct database *transaction_ = (connection)
#define COMMIT() database_execute(transaction_, "COMMIT", NULL)
