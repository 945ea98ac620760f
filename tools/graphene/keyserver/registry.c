#include "keyserver/registry.h"

#include <sodium.h>

#include <hermes/database.h>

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
    struct database *database;
    struct graphene_identity *authority;
};

#define SQL_HASH(hash) SQL_BLOB(HERMES_BYTES(hash, GRAPHENE_HASH_SIZE))

static hermes_status check_format(struct database *database, bool create)
{
    AUTO_QUERY query = query_start(database, "SELECT * FROM pragma_application_id, pragma_user_version", NULL);

    query_next(&query);
    TRY(query.status);
    int64_t application = query_int(&query, 0);
    int64_t version = query_int(&query, 1);
    query_end(&query);
    if (create && application == 0 && version == 0)
        return database_script(database, schema);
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
    /* Named, because strangers see the messages of failed requests, and the path is not for them. */
    TRY_IN(database_open(&registry->database, path, flags, BUSY_TIMEOUT_MS, "the database"), "%s", path);
    TRY_IN(database_script(registry->database, "PRAGMA synchronous = EXTRA"), "%s", path);
    TRY_IN(check_format(registry->database, create), "%s", path);
    *out = TAKE(registry);
    return HERMES_OK;
}

void registry_close(struct registry *registry)
{
    if (!registry)
        return;
    database_close(registry->database);
    graphene_identity_release(registry->authority);
    free(registry);
}

hermes_status registry_find_name(const struct graphene_record **out, struct registry *registry, const char *name)
{
    AUTO_QUERY query = query_start(registry->database, "SELECT record FROM records WHERE name = ? AND revoked IS NULL",
                                   WITH(SQL_TEXT(name)));

    bool found = query_next(&query);
    TRY(query.status);
    REQUIRE(found, HERMES_ERR_NOT_FOUND, "\"%s\" is not enrolled, or is revoked", name);
    return graphene_record_decode(out, query_blob(&query, 0));
}

hermes_status registry_find_kid(const struct graphene_record **out, struct registry *registry,
                                const uint8_t kid[GRAPHENE_KID_SIZE])
{
    AUTO_QUERY query = query_start(registry->database, "SELECT record FROM records WHERE kid = ? AND revoked IS NULL",
                                   WITH(SQL_HASH(kid)));

    bool found = query_next(&query);
    TRY(query.status);
    REQUIRE(found, HERMES_ERR_NOT_FOUND, "the identity is not enrolled, or is revoked");
    return graphene_record_decode(out, query_blob(&query, 0));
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
    return database_execute(registry->database, "INSERT INTO tokens VALUES (?, ?, ?, ?, ?, NULL)",
                            WITH(SQL_HASH(hash), SQL_TEXT(invitation->name), SQL_INT(invitation->roles),
                                 SQL_INT(invitation->lifetime_s), SQL_INT(hermes_unix_time() + TOKEN_LIFETIME_S)));
}

static hermes_status store(struct registry *registry, const uint8_t *token_hash, const struct graphene_record *record)
{
    AUTO_QUERY query = query_start(registry->database, "SELECT 1 FROM revoked_without_record WHERE kid = ?",
                                   WITH(SQL_HASH(record->kid)));

    bool found = query_next(&query);
    TRY(query.status);
    REQUIRE(!found, HERMES_ERR_EXISTS, "these keys are revoked; make a new identity");
    TRY(check_name_free(registry, record->name));
    hermes_status status =
        database_execute(registry->database, "INSERT INTO records VALUES (?, ?, ?, ?, ?, NULL)",
                         WITH(SQL_HASH(record->kid), SQL_TEXT(record->name), SQL_BLOB(record->sign_key),
                              SQL_BLOB(record->dh_key), SQL_BLOB(graphene_record_encoded(record))));
    REQUIRE(!database_broke_constraint(registry->database), HERMES_ERR_EXISTS,
            "these keys have been enrolled before; make a new identity");
    TRY(status);
    return database_execute(registry->database, "UPDATE tokens SET used_by = ? WHERE hash = ?",
                            WITH(SQL_HASH(record->kid), SQL_HASH(token_hash)));
}

static hermes_status redeem(const struct graphene_record **out, struct registry *registry, const uint8_t *hash,
                            const struct graphene_record *subject)
{
    AUTO_QUERY query =
        query_start(registry->database, "SELECT name, roles, lifetime, expires, used_by FROM tokens WHERE hash = ?",
                    WITH(SQL_HASH(hash)));
    struct graphene_record fields = *subject;
    uint64_t now = hermes_unix_time();

    bool found = query_next(&query);
    TRY(query.status);
    REQUIRE(found, HERMES_ERR_DENIED, "the token is not known, or was withdrawn");
    struct hermes_bytes name = query_blob(&query, 0);
    struct hermes_bytes used_by = query_blob(&query, 4);
    if (same_bytes(used_by, ARRAY_BYTES(subject->kid)))
        return registry_find_kid(out, registry, subject->kid);
    REQUIRE(used_by.size == 0, HERMES_ERR_DENIED, "the token has been used");
    REQUIRE(now <= (uint64_t)query_int(&query, 3), HERMES_ERR_DENIED, "the token has expired");
    REQUIRE(same_bytes(name, TEXT_BYTES(subject->name)), HERMES_ERR_DENIED,
            "the token is for \"%.*s\", but the identity is named \"%s\"", (int)name.size, (const char *)name.data,
            subject->name);

    uint64_t lifetime = (uint64_t)query_int(&query, 2);
    fields.roles = (uint32_t)query_int(&query, 1);
    fields.not_before = now - BACKDATED_S;
    fields.not_after = lifetime ? now + lifetime : 0;
    TRY(graphene_record_issue(out, &fields, graphene_identity_signer(registry->authority)));
    return store(registry, hash, *out);
}

hermes_status registry_enrol(const struct graphene_record **out, struct registry *registry,
                             const uint8_t token[TOKEN_SIZE], const struct graphene_record *subject)
{
    AUTO(graphene_record_release) const struct graphene_record *record = NULL;
    uint8_t hash[GRAPHENE_HASH_SIZE];

    graphene_hash(hash, GRAPHENE_PARTS(HERMES_BYTES(token, TOKEN_SIZE)));
    BEGIN(registry->database);
    TRY(redeem(&record, registry, hash, subject));
    TRY(COMMIT());
    *out = TAKE(record);
    return HERMES_OK;
}

/* Spare tokens for the name go too, or whoever was revoked could come back with one. */
static hermes_status mark_revoked(struct registry *registry, const uint8_t *kid)
{
    TRY(database_execute(
        registry->database,
        "DELETE FROM tokens WHERE used_by IS NULL AND name = (SELECT name FROM records WHERE kid = ? AND "
        "revoked IS NULL)",
        WITH(SQL_HASH(kid))));
    TRY(database_execute(registry->database, "UPDATE records SET revoked = coalesce(revoked, ?) WHERE kid = ?",
                         WITH(SQL_INT(hermes_unix_time()), SQL_HASH(kid))));
    if (database_changes(registry->database) > 0)
        return HERMES_OK;
    return database_execute(registry->database, "INSERT OR IGNORE INTO revoked_without_record VALUES (?, ?)",
                            WITH(SQL_HASH(kid), SQL_INT(hermes_unix_time())));
}

hermes_status registry_withdraw(struct registry *registry, const char *name, bool *had_tokens)
{
    TRY(database_execute(registry->database, "DELETE FROM tokens WHERE used_by IS NULL AND name = ?",
                         WITH(SQL_TEXT(name))));
    *had_tokens = database_changes(registry->database) > 0;
    return HERMES_OK;
}

hermes_status registry_revoke(struct registry *registry, const uint8_t kid[GRAPHENE_KID_SIZE])
{
    BEGIN(registry->database);
    TRY(mark_revoked(registry, kid));
    return COMMIT();
}

hermes_status registry_status(struct registry *registry, const uint8_t nonce[GRAPHENE_NONCE_SIZE],
                              struct hermes_buffer *out)
{
    AUTO_QUERY query = query_start(
        registry->database,
        "SELECT kid FROM records WHERE revoked IS NOT NULL UNION SELECT kid FROM revoked_without_record ORDER BY kid",
        NULL);
    AUTO_BUFFER struct hermes_buffer revoked = {0};
    struct graphene_status status = {.not_after = hermes_unix_time() + STATUS_LIFETIME_S};

    for (; query_next(&query); status.serial++)
        write_bytes(&revoked, query_blob(&query, 0));
    TRY(query.status);
    TRY(hermes_buffer_status(&revoked));
    memcpy(status.nonce, nonce, sizeof status.nonce);
    status.revoked = hermes_buffer_bytes(&revoked);
    return graphene_status_issue(out, &status, graphene_identity_signer(registry->authority));
}

hermes_status registry_list(struct registry *registry,
                            void (*visit)(const struct graphene_record *record, bool revoked))
{
    AUTO_QUERY query =
        query_start(registry->database, "SELECT record, revoked IS NOT NULL FROM records ORDER BY name, rowid", NULL);

    while (query_next(&query)) {
        AUTO(graphene_record_release) const struct graphene_record *record = NULL;
        TRY(graphene_record_decode(&record, query_blob(&query, 0)));
        visit(record, query_int(&query, 1));
    }
    return query.status;
}
