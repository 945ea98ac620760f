#include "keyserver/registry.h"

#include <sodium.h>
#include <sqlite3.h>

#include "trust/record.h"

enum {
    APPLICATION_ID = 0x47524b53, /* "GRKS" */
    SCHEMA_VERSION = 1,
    BUSY_TIMEOUT_MS = 5 * SECOND_MS,
    TOKEN_LIFETIME_S = 7 * 24 * 60 * 60,
    STATUS_LIFETIME_S = 60,
    BACKDATED_S = 5 * 60 /* for peers whose clock is behind */
};

static const char schema[] =
    "BEGIN;"
    "CREATE TABLE tokens (hash BLOB PRIMARY KEY, name TEXT NOT NULL, roles INTEGER NOT NULL,"
    "    lifetime INTEGER NOT NULL, expires INTEGER NOT NULL, used_by BLOB);"
    "CREATE TABLE records (kid BLOB PRIMARY KEY, name TEXT NOT NULL, sign_key BLOB NOT NULL UNIQUE,"
    "    dh_key BLOB NOT NULL UNIQUE, record BLOB NOT NULL, revoked INTEGER);"
    "CREATE TABLE revoked_without_record (kid BLOB PRIMARY KEY, revoked INTEGER NOT NULL);"
    "CREATE UNIQUE INDEX names_in_use ON records (name) WHERE revoked IS NULL;"
    "CREATE INDEX revocations ON records (kid) WHERE revoked IS NOT NULL;"
    "PRAGMA application_id = 0x47524b53; PRAGMA user_version = 1;"
    "COMMIT";

struct registry {
    sqlite3 *database;
    struct graphene_identity *authority;
};

/* A statement's parameter: text, or else bytes, or else a number. */
struct value {
    const char *text;
    struct hermes_bytes bytes;
    uint64_t number;
};

#define VALUES(...) (const struct value[]){__VA_ARGS__}, sizeof((struct value[]){__VA_ARGS__}) / sizeof(struct value)
#define HASH(hash)                             \
    {                                          \
        .bytes = {(hash), GRAPHENE_HASH_SIZE } \
    }

DEFINE_AUTO(sqlite3_stmt, sqlite3_finalize)

static hermes_status check(const struct registry *registry, int result)
{
    REQUIRE(result == SQLITE_OK || result == SQLITE_ROW || result == SQLITE_DONE,
            result == SQLITE_CONSTRAINT ? HERMES_ERR_EXISTS : HERMES_ERR_SYSTEM, "the database: %s",
            sqlite3_errmsg(registry->database));
    return HERMES_OK;
}

static hermes_status execute(struct registry *registry, const char *sql)
{
    return check(registry, sqlite3_exec(registry->database, sql, NULL, NULL, NULL));
}

/* Takes the first step. has_row then tells whether there is a row. */
static hermes_status query(sqlite3_stmt **out, struct registry *registry, const char *sql, const struct value *values,
                           size_t count)
{
    TRY(check(registry, sqlite3_prepare_v2(registry->database, sql, -1, out, NULL)));
    for (int i = 0; i < (int)count; i++) {
        const struct value *value = &values[i];
        TRY(check(registry, value->text ? sqlite3_bind_text(*out, i + 1, value->text, -1, SQLITE_STATIC)
                            : value->bytes.data
                                ? sqlite3_bind_blob64(*out, i + 1, value->bytes.data, value->bytes.size, SQLITE_STATIC)
                                : sqlite3_bind_int64(*out, i + 1, (sqlite3_int64)value->number)));
    }
    return check(registry, sqlite3_step(*out));
}

static bool has_row(sqlite3_stmt *statement)
{
    return sqlite3_data_count(statement) > 0;
}

static hermes_status change(struct registry *registry, const char *sql, const struct value *values, size_t count)
{
    AUTO(sqlite3_finalize) sqlite3_stmt *statement = NULL;

    return query(&statement, registry, sql, values, count);
}

static struct hermes_bytes column_bytes(sqlite3_stmt *row, int column)
{
    const void *data = sqlite3_column_blob(row, column);

    return HERMES_BYTES(data, (size_t)sqlite3_column_bytes(row, column));
}

static hermes_status check_format(struct registry *registry, bool create)
{
    AUTO(sqlite3_finalize) sqlite3_stmt *row = NULL;

    TRY(query(&row, registry, "SELECT * FROM pragma_application_id, pragma_user_version", NULL, 0));
    int application = sqlite3_column_int(row, 0);
    int version = sqlite3_column_int(row, 1);
    sqlite3_reset(row);
    if (create && application == 0 && version == 0)
        return execute(registry, schema);
    REQUIRE(application == APPLICATION_ID, HERMES_ERR_MALFORMED, "not a key server's database");
    REQUIRE(version == SCHEMA_VERSION, HERMES_ERR_VERSION, "the database is from a later release of Graphene");
    return HERMES_OK;
}

hermes_status registry_open(struct registry **out, const char *path, bool create, struct graphene_identity *authority)
{
    AUTO(registry_close) struct registry *registry = calloc(1, sizeof *registry);
    int flags = SQLITE_OPEN_READWRITE | (create ? SQLITE_OPEN_CREATE : 0);

    REQUIRE_MEMORY(registry);
    registry->authority = graphene_identity_retain(authority);
    TRY_IN(check(registry, sqlite3_open_v2(path, &registry->database, flags, NULL)), "%s", path);
    sqlite3_busy_timeout(registry->database, BUSY_TIMEOUT_MS);
    TRY_IN(execute(registry, "PRAGMA synchronous = EXTRA"), "%s", path);
    TRY_IN(check_format(registry, create), "%s", path);
    *out = TAKE(registry);
    return HERMES_OK;
}

void registry_close(struct registry *registry)
{
    if (!registry)
        return;
    sqlite3_close(registry->database);
    graphene_identity_release(registry->authority);
    free(registry);
}

hermes_status registry_find_name(const struct graphene_record **out, struct registry *registry, const char *name)
{
    AUTO(sqlite3_finalize) sqlite3_stmt *row = NULL;

    TRY(query(&row, registry, "SELECT record FROM records WHERE name = ? AND revoked IS NULL", VALUES({name})));
    REQUIRE(has_row(row), HERMES_ERR_NOT_FOUND, "\"%s\" is not enrolled, or is revoked", name);
    return graphene_record_decode(out, column_bytes(row, 0));
}

hermes_status registry_find_kid(const struct graphene_record **out, struct registry *registry,
                                const uint8_t kid[GRAPHENE_KID_SIZE])
{
    AUTO(sqlite3_finalize) sqlite3_stmt *row = NULL;

    TRY(query(&row, registry, "SELECT record FROM records WHERE kid = ? AND revoked IS NULL", VALUES(HASH(kid))));
    REQUIRE(has_row(row), HERMES_ERR_NOT_FOUND, "the identity is not enrolled, or is revoked");
    return graphene_record_decode(out, column_bytes(row, 0));
}

static hermes_status check_name_free(struct registry *registry, const char *name)
{
    AUTO(graphene_record_release) const struct graphene_record *holder = NULL;
    hermes_status status = registry_find_name(&holder, registry, name);

    REQUIRE(status != HERMES_OK, HERMES_ERR_EXISTS, "\"%s\" is enrolled already; revoke it to give the name new keys",
            name);
    return status == HERMES_ERR_NOT_FOUND ? HERMES_OK : status;
}

hermes_status registry_invite(struct registry *registry, const struct invitation *invitation, uint8_t token[TOKEN_SIZE])
{
    uint8_t hash[GRAPHENE_HASH_SIZE];

    REQUIRE(*invitation->name, HERMES_ERR_INVALID, "the name is empty");
    TRY(graphene_name_check(invitation->name));
    TRY(check_name_free(registry, invitation->name));
    randombytes_buf(token, TOKEN_SIZE);
    graphene_hash(hash, GRAPHENE_PARTS(HERMES_BYTES(token, TOKEN_SIZE)));
    return change(registry, "INSERT INTO tokens VALUES (?, ?, ?, ?, ?, NULL)",
                  VALUES(HASH(hash), {invitation->name}, {.number = invitation->roles},
                         {.number = invitation->lifetime_s}, {.number = hermes_unix_time() + TOKEN_LIFETIME_S}));
}

static hermes_status store(struct registry *registry, const uint8_t *token_hash, const struct graphene_record *record)
{
    AUTO(sqlite3_finalize) sqlite3_stmt *row = NULL;

    TRY(query(&row, registry, "SELECT 1 FROM revoked_without_record WHERE kid = ?", VALUES(HASH(record->kid))));
    REQUIRE(!has_row(row), HERMES_ERR_EXISTS, "these keys are revoked; make a new identity");
    TRY(check_name_free(registry, record->name));
    hermes_status status = change(registry, "INSERT INTO records VALUES (?, ?, ?, ?, ?, NULL)",
                                  VALUES(HASH(record->kid), {record->name}, {.bytes = record->sign_key},
                                         {.bytes = record->dh_key}, {.bytes = graphene_record_encoded(record)}));
    REQUIRE(status != HERMES_ERR_EXISTS, status, "these keys have been enrolled before; make a new identity");
    TRY(status);
    return change(registry, "UPDATE tokens SET used_by = ? WHERE hash = ?",
                  VALUES(HASH(record->kid), HASH(token_hash)));
}

static hermes_status redeem(const struct graphene_record **out, struct registry *registry, const uint8_t *hash,
                            const struct graphene_record *subject)
{
    AUTO(sqlite3_finalize) sqlite3_stmt *row = NULL;
    struct graphene_record fields = *subject;
    uint64_t now = hermes_unix_time();

    TRY(query(&row, registry, "SELECT name, roles, lifetime, expires, used_by FROM tokens WHERE hash = ?",
              VALUES(HASH(hash))));
    REQUIRE(has_row(row), HERMES_ERR_DENIED, "the token is not known, or was withdrawn");
    struct hermes_bytes name = column_bytes(row, 0);
    struct hermes_bytes used_by = column_bytes(row, 4);
    if (same_bytes(used_by, ARRAY_BYTES(subject->kid)))
        return registry_find_kid(out, registry, subject->kid);
    REQUIRE(used_by.size == 0, HERMES_ERR_DENIED, "the token has been used");
    REQUIRE(now <= (uint64_t)sqlite3_column_int64(row, 3), HERMES_ERR_DENIED, "the token has expired");
    REQUIRE(same_bytes(name, HERMES_BYTES(subject->name, strlen(subject->name))), HERMES_ERR_DENIED,
            "the token is for \"%.*s\", but the identity is named \"%s\"", (int)name.size, (const char *)name.data,
            subject->name);

    uint64_t lifetime = (uint64_t)sqlite3_column_int64(row, 2);
    fields.roles = (uint32_t)sqlite3_column_int64(row, 1);
    fields.not_before = now - BACKDATED_S;
    fields.not_after = lifetime ? now + lifetime : 0;
    TRY(graphene_record_issue(out, &fields, graphene_identity_signer(registry->authority)));
    return store(registry, hash, *out);
}

static hermes_status end_transaction(struct registry *registry, hermes_status status)
{
    if (status == HERMES_OK)
        status = execute(registry, "COMMIT");
    if (status != HERMES_OK)
        sqlite3_exec(registry->database, "ROLLBACK", NULL, NULL, NULL);
    return status;
}

hermes_status registry_enrol(const struct graphene_record **out, struct registry *registry,
                             const uint8_t token[TOKEN_SIZE], const struct graphene_record *subject)
{
    AUTO(graphene_record_release) const struct graphene_record *record = NULL;
    uint8_t hash[GRAPHENE_HASH_SIZE];

    graphene_hash(hash, GRAPHENE_PARTS(HERMES_BYTES(token, TOKEN_SIZE)));
    TRY(execute(registry, "BEGIN IMMEDIATE"));
    TRY(end_transaction(registry, redeem(&record, registry, hash, subject)));
    *out = TAKE(record);
    return HERMES_OK;
}

/* Spare tokens for the name go too, or whoever was revoked could come back with one. */
static hermes_status mark_revoked(struct registry *registry, const uint8_t *kid)
{
    TRY(change(registry,
               "DELETE FROM tokens WHERE used_by IS NULL AND name = (SELECT name FROM records WHERE kid = ? AND "
               "revoked IS NULL)",
               VALUES(HASH(kid))));
    TRY(change(registry, "UPDATE records SET revoked = coalesce(revoked, ?) WHERE kid = ?",
               VALUES({.number = hermes_unix_time()}, HASH(kid))));
    if (sqlite3_changes(registry->database) > 0)
        return HERMES_OK;
    return change(registry, "INSERT OR IGNORE INTO revoked_without_record VALUES (?, ?)",
                  VALUES(HASH(kid), {.number = hermes_unix_time()}));
}

hermes_status registry_withdraw(struct registry *registry, const char *name, bool *had_tokens)
{
    TRY(change(registry, "DELETE FROM tokens WHERE used_by IS NULL AND name = ?", VALUES({name})));
    *had_tokens = sqlite3_changes(registry->database) > 0;
    return HERMES_OK;
}

hermes_status registry_revoke(struct registry *registry, const uint8_t kid[GRAPHENE_KID_SIZE])
{
    TRY(execute(registry, "BEGIN IMMEDIATE"));
    return end_transaction(registry, mark_revoked(registry, kid));
}

hermes_status registry_status(struct registry *registry, const uint8_t nonce[GRAPHENE_NONCE_SIZE],
                              struct hermes_buffer *out)
{
    AUTO(sqlite3_finalize) sqlite3_stmt *row = NULL;
    AUTO_BUFFER struct hermes_buffer revoked = {0};
    struct graphene_status status = {.not_after = hermes_unix_time() + STATUS_LIFETIME_S};

    TRY(query(
        &row, registry,
        "SELECT kid FROM records WHERE revoked IS NOT NULL UNION SELECT kid FROM revoked_without_record ORDER BY kid",
        NULL, 0));
    for (; has_row(row); status.serial++) {
        write_bytes(&revoked, column_bytes(row, 0));
        TRY(check(registry, sqlite3_step(row)));
    }
    TRY(hermes_buffer_status(&revoked));
    memcpy(status.nonce, nonce, sizeof status.nonce);
    status.revoked = hermes_buffer_bytes(&revoked);
    return graphene_status_issue(out, &status, graphene_identity_signer(registry->authority));
}

hermes_status registry_list(struct registry *registry,
                            void (*visit)(const struct graphene_record *record, bool revoked))
{
    AUTO(sqlite3_finalize) sqlite3_stmt *row = NULL;

    TRY(query(&row, registry, "SELECT record, revoked IS NOT NULL FROM records ORDER BY name, rowid", NULL, 0));
    while (has_row(row)) {
        AUTO(graphene_record_release) const struct graphene_record *record = NULL;
        TRY(graphene_record_decode(&record, column_bytes(row, 0)));
        visit(record, sqlite3_column_int(row, 1));
        TRY(check(registry, sqlite3_step(row)));
    }
    return HERMES_OK;
}
