#include "member/home.h"

#include <fcntl.h>
#include <limits.h>

#include <hermes/file.h>

#include "common/kpi_names.h"

static const char schema[] =
    "CREATE TABLE IF NOT EXISTS roll (id INTEGER PRIMARY KEY CHECK (id = 1), serial INTEGER NOT NULL,"
    "  encoding BLOB NOT NULL);"
    "CREATE TABLE IF NOT EXISTS kpis (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE COLLATE NOCASE,"
    "  definition BLOB NOT NULL, active INTEGER NOT NULL DEFAULT 1, spent_until INTEGER NOT NULL DEFAULT 0,"
    "  bound_until INTEGER NOT NULL DEFAULT 0, cohort BLOB NOT NULL DEFAULT (zeroblob(32)));"
    "CREATE TABLE IF NOT EXISTS own_values (kpi TEXT NOT NULL COLLATE NOCASE, period INTEGER NOT NULL,"
    "  value INTEGER NOT NULL, PRIMARY KEY (kpi, period));"
    "CREATE TABLE IF NOT EXISTS consents (kpi TEXT PRIMARY KEY COLLATE NOCASE);"

    /* For tallied KPIs: see share_keys.h, vetting.h and visit.h. */
    "CREATE TABLE IF NOT EXISTS share_keys (public BLOB PRIMARY KEY, kpi TEXT NOT NULL COLLATE NOCASE,"
    "  keep_until INTEGER NOT NULL DEFAULT 0);"
    "CREATE TABLE IF NOT EXISTS pledges (kpi TEXT NOT NULL COLLATE NOCASE, period INTEGER NOT NULL,"
    "  pledge INTEGER NOT NULL, hash BLOB NOT NULL, PRIMARY KEY (kpi, period, pledge));"
    "CREATE TABLE IF NOT EXISTS sent (id INTEGER PRIMARY KEY, kpi TEXT NOT NULL COLLATE NOCASE,"
    "  period INTEGER NOT NULL, hash BLOB NOT NULL, value INTEGER NOT NULL, sent_at INTEGER NOT NULL,"
    "  accepted INTEGER NOT NULL DEFAULT 0);"
    "CREATE TABLE IF NOT EXISTS results (kpi TEXT NOT NULL COLLATE NOCASE, period INTEGER NOT NULL,"
    "  count INTEGER NOT NULL, totals BLOB NOT NULL, own INTEGER, PRIMARY KEY (kpi, period));"
    "CREATE TABLE IF NOT EXISTS omissions (kpi TEXT NOT NULL COLLATE NOCASE, period INTEGER NOT NULL,"
    "  PRIMARY KEY (kpi, period));"
    "CREATE TABLE IF NOT EXISTS holdings (kpi TEXT NOT NULL COLLATE NOCASE, edition INTEGER NOT NULL,"
    "  PRIMARY KEY (kpi, edition));";

static hermes_status load_roll(struct home *home)
{
    AUTO_BUFFER struct hermes_buffer stored = {0};

    TRY(database_blob(home->database, &stored, "SELECT encoding FROM roll", NULL));
    return stored.size ? roll_decode(&home->roll, hermes_buffer_bytes(&stored), home->identity->authority) : HERMES_OK;
}

hermes_status home_open(struct home *home, const char *folder)
{
    char path[PATH_MAX];

    home->folder = folder;
    TRY(identity_load(&home->identity, folder, ROLE_MEMBER));
    TRY(hermes_path_join(path, folder, "member.db"));
    TRY(schema_open(&home->database, path, schema, true));
    return load_roll(home);
}

void home_close(struct home *home)
{
    graphene_client_free(home->link);
    roll_free(&home->roll);
    database_close(home->database);
    identity_free(home->identity);
}

hermes_status home_take_roll(struct home *home, struct hermes_bytes encoding)
{
    AUTO_ROLL struct roll offered = {0};

    TRY(roll_decode(&offered, encoding, home->identity->authority));
    TRY(database_execute(home->database,
                         "INSERT INTO roll VALUES (1, ?1, ?2)"
                         " ON CONFLICT (id) DO UPDATE SET serial = ?1, encoding = ?2 WHERE serial < ?1",
                         WITH(SQL_INT(offered.serial), SQL_BLOB(encoding))));
    return load_roll(home);
}

hermes_status home_sync(struct home *home)
{
    AUTO_BUFFER struct hermes_buffer body = {0};
    AUTO_BUFFER struct hermes_buffer newer = {0};

    REQUIRE(home->roll.serial > 0, HERMES_ERR_NOT_FOUND,
            "this member has no roll yet; give the authority's file to 'peerbench register --roll'");
    if (!home->link)
        TRY(link_open(&home->link, home->identity, &home->roll));
    hermes_write_u64(&body, home->roll.serial);
    TRY(link_call(home->link, REQUEST_ROLL, NULL, &body, &newer));
    return newer.size ? home_take_roll(home, hermes_buffer_bytes(&newer)) : HERMES_OK;
}

hermes_status home_register(struct home *home, const struct paillier_kpi *kpi)
{
    AUTO_BUFFER struct hermes_buffer encoding = {0};

    paillier_kpi_write(&encoding, kpi);
    TRY(hermes_buffer_status(&encoding));
    TRY(database_execute(home->database,
                         "INSERT INTO kpis (name, definition) VALUES (?1, ?2)"
                         " ON CONFLICT (name) DO UPDATE SET active = 1 WHERE definition = ?2",
                         WITH(SQL_TEXT(kpi->name), SQL_BLOB(hermes_buffer_bytes(&encoding)))));
    REQUIRE(database_changes(home->database) == 1, HERMES_ERR_DENIED,
            "the provider has changed the definition of %s since this member registered", kpi->name);
    return HERMES_OK;
}

/* The provider then rightly drops the member's open values, and deals without it. */
hermes_status home_leave(struct home *home, const struct paillier_kpi *kpi)
{
    const struct parameter *name = WITH(SQL_TEXT(kpi->name));

    BEGIN(home->database);
    TRY(database_execute(home->database, "UPDATE kpis SET active = 0 WHERE name = ?1", name));
    TRY(database_execute(home->database, "UPDATE sent SET accepted = FALSE WHERE kpi = ?1", name));
    TRY(database_execute(home->database, "DELETE FROM holdings WHERE kpi = ?1", name));
    return COMMIT();
}

/* An empty name stands for all. */
static hermes_status append_kpis(struct home *home, const char *name, struct hermes_buffer *kpis)
{
    size_t before = kpis->size;
    int64_t id;

    TRY(kpi_names_find(home->database, name, &id));
    AUTO_QUERY query =
        query_start(home->database, "SELECT definition FROM kpis WHERE active AND (id = ?2 OR ?1 = '') ORDER BY name",
                    WITH(SQL_TEXT(name), SQL_INT(id)));
    while (query_next(&query)) {
        struct hermes_reader in = hermes_reader_of(query_blob(&query, 0));
        struct paillier_kpi kpi;
        TRY(paillier_kpi_read(&in, &kpi));
        hermes_write(kpis, &kpi, sizeof kpi);
    }
    TRY(query.status);
    TRY(hermes_buffer_status(kpis));
    REQUIRE(kpis->size > before, HERMES_ERR_NOT_FOUND,
            "this member has not registered for %s; see 'peerbench register'", *name ? name : "any KPI");
    return HERMES_OK;
}

hermes_status home_kpis(struct home *home, const char *const *names, size_t count, struct hermes_buffer *kpis)
{
    for (size_t i = 0; i < count; i++)
        TRY(append_kpis(home, names[i], kpis));
    return count ? HERMES_OK : append_kpis(home, "", kpis);
}

/* Each KPI has one byte of the lock file. */
static hermes_status lock_kpi(const struct home *home, const struct paillier_kpi *kpi, int *lock)
{
    char path[PATH_MAX];
    int64_t id;

    TRY(database_int(home->database, &id, "SELECT id FROM kpis WHERE name = ?1", WITH(SQL_TEXT(kpi->name))));
    TRY(hermes_path_join(path, home->folder, "lock"));
    *lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    REQUIRE_ERRNO(*lock >= 0, "cannot open %s", path);
    REQUIRE(fcntl(*lock, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK, .l_start = id, .l_len = 1}) == 0,
            HERMES_ERR_BUSY, "this member is contributing to that KPI already");
    return HERMES_OK;
}

hermes_status home_claim_ledger(struct home *home, const struct paillier_kpi *kpi, struct paillier_ledger *ledger,
                                int *lock)
{
    TRY(lock_kpi(home, kpi, lock));

    AUTO_QUERY query = query_start(home->database, "SELECT spent_until, bound_until, cohort FROM kpis WHERE name = ?1",
                                   WITH(SQL_TEXT(kpi->name)));
    bool found = query_next(&query);
    TRY(query.status);
    REQUIRE(found, HERMES_ERR_NOT_FOUND, "the ledger is missing");

    struct hermes_reader cohort = hermes_reader_of(query_blob(&query, 2));
    ledger->spent_until = (uint32_t)query_int(&query, 0);
    ledger->bound_until = (uint32_t)query_int(&query, 1);
    hermes_read(&cohort, ledger->cohort, sizeof ledger->cohort);
    return hermes_reader_end(&cohort, "ledger");
}

hermes_status home_store_ledger(struct home *home, const struct paillier_kpi *kpi, const struct paillier_ledger *ledger,
                                struct own_value submitted)
{
    BEGIN(home->database);
    TRY(database_execute(
        home->database, "UPDATE kpis SET spent_until = ?2, bound_until = ?3, cohort = ?4 WHERE name = ?1",
        WITH(SQL_TEXT(kpi->name), SQL_INT(ledger->spent_until), SQL_INT(ledger->bound_until), SQL_ID(ledger->cohort))));
    TRY(database_execute(home->database, "REPLACE INTO own_values VALUES (?1, ?2, ?3)",
                         WITH(SQL_TEXT(kpi->name), SQL_INT(submitted.period), SQL_INT(submitted.value))));
    return COMMIT();
}

hermes_status home_remember(struct home *home, const struct paillier_kpi *kpi, const struct own_value *values,
                            size_t count)
{
    BEGIN(home->database);
    for (size_t i = 0; i < count; i++)
        TRY(database_execute(home->database,
                             "INSERT INTO own_values VALUES (?1, ?2, ?3) ON CONFLICT (kpi, period) DO UPDATE"
                             " SET value = ?3 WHERE period >= (SELECT bound_until FROM kpis WHERE name = ?1)",
                             WITH(SQL_TEXT(kpi->name), SQL_INT(values[i].period), SQL_INT(values[i].value))));
    return COMMIT();
}

hermes_status home_correct(struct home *home, const struct paillier_kpi *kpi, struct own_value own)
{
    return database_execute(home->database, "UPDATE own_values SET value = ?3 WHERE kpi = ?1 AND period = ?2",
                            WITH(SQL_TEXT(kpi->name), SQL_INT(own.period), SQL_INT(own.value)));
}

hermes_status home_recall(struct home *home, const struct paillier_kpi *kpi, uint32_t period, bool *known,
                          int64_t *value)
{
    AUTO_QUERY query = query_start(home->database, "SELECT value FROM own_values WHERE kpi = ?1 AND period = ?2",
                                   WITH(SQL_TEXT(kpi->name), SQL_INT(period)));

    *known = query_next(&query);
    *value = *known ? query_int(&query, 0) : 0;
    return query.status;
}
