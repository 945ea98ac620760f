#include "provider/store.h"

#include <string.h>

#include <hermes/bytes.h>

#include "common/kpi_names.h"
#include "provider/grouping.h"

static const char schema[] =
    "CREATE TABLE IF NOT EXISTS roll (id INTEGER PRIMARY KEY CHECK (id = 1), serial INTEGER NOT NULL,"
    "  encoding BLOB NOT NULL);"
    "CREATE TABLE IF NOT EXISTS kpis (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE COLLATE NOCASE,"
    "  definition BLOB NOT NULL, group_size INTEGER NOT NULL, generation INTEGER NOT NULL DEFAULT 0,"
    "  last_period INTEGER NOT NULL DEFAULT 0);"
    "CREATE TABLE IF NOT EXISTS peers (kpi INTEGER NOT NULL REFERENCES kpis, member BLOB NOT NULL, traits BLOB,"
    "  active INTEGER NOT NULL DEFAULT 1, peer_group INTEGER NOT NULL DEFAULT 0, cohort INTEGER NOT NULL DEFAULT 0,"
    "  rest_until INTEGER NOT NULL DEFAULT 0, PRIMARY KEY (kpi, member));"

    /* For KPIs that are computed in runs. */
    "CREATE TABLE IF NOT EXISTS runs (id INTEGER PRIMARY KEY, kpi INTEGER NOT NULL REFERENCES kpis,"
    "  period INTEGER NOT NULL, peer_group INTEGER NOT NULL, checkpoint BLOB, result BLOB,"
    "  UNIQUE (kpi, period, peer_group));"
    "CREATE TABLE IF NOT EXISTS seats (run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE, member BLOB NOT NULL,"
    "  PRIMARY KEY (run, member));"

    /* For tallied KPIs: see keyring.h and tallies.h. */
    "CREATE TABLE IF NOT EXISTS offers (kpi INTEGER NOT NULL REFERENCES kpis, member BLOB NOT NULL,"
    "  body BLOB NOT NULL, PRIMARY KEY (kpi, member));"
    "CREATE TABLE IF NOT EXISTS group_keys (id INTEGER PRIMARY KEY, kpi INTEGER NOT NULL REFERENCES kpis,"
    "  edition INTEGER NOT NULL, peer_group INTEGER NOT NULL, first_period INTEGER NOT NULL,"
    "  last_period INTEGER NOT NULL,"
    "  retirement INTEGER NOT NULL, colluders INTEGER NOT NULL, least_submissions INTEGER NOT NULL,"
    "  least_check_ins INTEGER NOT NULL, encoding BLOB NOT NULL, UNIQUE (kpi, edition, peer_group));"
    "CREATE TABLE IF NOT EXISTS places (group_key INTEGER NOT NULL REFERENCES group_keys, member BLOB NOT NULL,"
    "  holds INTEGER NOT NULL, has_share INTEGER NOT NULL, PRIMARY KEY (group_key, member));"
    "CREATE TABLE IF NOT EXISTS tallies (id INTEGER PRIMARY KEY, group_key INTEGER NOT NULL REFERENCES group_keys,"
    "  period INTEGER NOT NULL, stage INTEGER NOT NULL DEFAULT 0, closes_at INTEGER NOT NULL DEFAULT 0, sum BLOB,"
    "  totals BLOB, UNIQUE (group_key, period));"
    "CREATE TABLE IF NOT EXISTS submissions (tally INTEGER NOT NULL REFERENCES tallies, member BLOB NOT NULL,"
    "  body BLOB NOT NULL, PRIMARY KEY (tally, member));"
    "CREATE TABLE IF NOT EXISTS check_ins (tally INTEGER NOT NULL REFERENCES tallies, member BLOB NOT NULL,"
    "  body BLOB NOT NULL, PRIMARY KEY (tally, member));";

#define IS_THE_RUN "kpi = ?1 AND period = ?2 AND peer_group = ?3"
#define RUN_KEY(key) SQL_INT((key).kpi), SQL_INT((key).period), SQL_INT((key).group)

/* The runs of KPI ?1 that concern member ?3, with those that have its value first. */
#define RUNS_OF_MEMBER(columns, condition)                                                                     \
    "SELECT " columns ", EXISTS (SELECT 1 FROM seats WHERE run = runs.id AND member = ?3) AS seated FROM runs" \
    " WHERE kpi = ?1 AND " condition " AND (seated OR peer_group ="                                            \
    " (SELECT peer_group FROM peers WHERE kpi = ?1 AND member = ?3 AND active)) ORDER BY period, seated DESC LIMIT 1"

hermes_status store_open(struct database **out, const char *path, bool create)
{
    return schema_open(out, path, schema, create);
}

hermes_status store_join_blobs(struct database *store, struct hermes_buffer *out, const char *sql,
                               const struct parameter *parameters)
{
    AUTO_QUERY query = query_start(store, sql, parameters);

    while (query_next(&query))
        write_bytes(out, query_blob(&query, 0));
    TRY(query.status);
    return hermes_buffer_status(out);
}

hermes_status store_set_roll(struct database *store, struct hermes_bytes encoding, const struct identity *provider)
{
    AUTO_ROLL struct roll roll = {0};
    int64_t serial;

    TRY(roll_decode(&roll, encoding, provider->authority));
    REQUIRE(memcmp(&roll.provider, &provider->keys, sizeof roll.provider) == 0, HERMES_ERR_DENIED,
            "the roll does not name this provider; the authority does that with 'peerbench authority appoint'");
    BEGIN(store);
    TRY(database_int(store, &serial, "SELECT serial FROM roll", NULL));
    REQUIRE(roll.serial >= (uint64_t)serial, HERMES_ERR_STALE, "the provider has a newer roll");
    TRY(database_execute(store, "REPLACE INTO roll VALUES (1, ?1, ?2)",
                         WITH(SQL_INT(roll.serial), SQL_BLOB(encoding))));
    TRY(grouping_remove_revoked(store, &roll));
    return COMMIT();
}

hermes_status store_roll_encoding(struct database *store, struct hermes_buffer *out)
{
    return database_blob(store, out, "SELECT encoding FROM roll", NULL);
}

hermes_status store_refresh_roll(struct database *store, struct roll *roll, const struct identity *provider)
{
    AUTO_BUFFER struct hermes_buffer newer = {0};

    TRY(database_blob(store, &newer, "SELECT encoding FROM roll WHERE serial > ?1", WITH(SQL_INT(roll->serial))));
    return newer.size ? roll_decode(roll, hermes_buffer_bytes(&newer), provider->authority) : HERMES_OK;
}

hermes_status store_define(struct database *store, const struct definition *definition, uint32_t group_size)
{
    AUTO_BUFFER struct hermes_buffer encoding = {0};

    TRY(definition_check(definition));
    TRY(kpi_names_check_distinct(store, &definition->kpi));
    definition_write(&encoding, definition);
    TRY(hermes_buffer_status(&encoding));
    TRY(database_execute(
        store,
        "INSERT INTO kpis (name, definition, group_size) VALUES (?1, ?2, ?3)"
        " ON CONFLICT (name) DO UPDATE SET group_size = ?3 WHERE definition = ?2",
        WITH(SQL_TEXT(definition->kpi.name), SQL_BLOB(hermes_buffer_bytes(&encoding)), SQL_INT(group_size))));
    REQUIRE(database_changes(store) == 1, HERMES_ERR_EXISTS,
            "%s has another definition already, which 'peerbench provider status' shows; choose a new name",
            definition->kpi.name);
    return HERMES_OK;
}

hermes_status store_find_kpi(struct database *store, const char *name, struct stored_kpi *out)
{
    TRY(kpi_names_find(store, name, &out->id));

    AUTO_QUERY query =
        query_start(store, "SELECT definition, group_size, generation FROM kpis WHERE id = ?1", WITH(SQL_INT(out->id)));
    bool found = query_next(&query);

    TRY(query.status);
    REQUIRE(found, HERMES_ERR_NOT_FOUND, "there is no KPI \"%s\"", name);
    out->group_size = (uint32_t)query_int(&query, 1);
    out->generation = query_int(&query, 2);
    return definition_read(&out->definition, query_blob(&query, 0));
}

hermes_status store_standing(struct database *store, int64_t kpi, uint32_t period, const uint8_t *member,
                             struct standing *out)
{
    const struct parameter *parameters = WITH(SQL_INT(kpi), SQL_INT(period), SQL_ID(member));
    AUTO_QUERY peer = query_start(
        store, "SELECT peer_group, cohort FROM peers WHERE kpi = ?1 AND member = ?3 AND active", parameters);
    AUTO_QUERY run = query_start(store, RUNS_OF_MEMBER("peer_group, result IS NOT NULL", "period = ?2"), parameters);
    bool is_registered = query_next(&peer);

    TRY(peer.status);
    REQUIRE(is_registered, HERMES_ERR_DENIED, "this member has not registered for the KPI");
    *out = (struct standing){.key = {kpi, period, (uint32_t)query_int(&peer, 0)}, .in_cohort = query_int(&peer, 1)};
    if (query_next(&run)) {
        out->key.group = (uint32_t)query_int(&run, 0);
        out->progress = query_int(&run, 1) ? RUN_DONE : RUN_OPENING;
        out->seated = query_int(&run, 2);
    }
    return run.status;
}

static hermes_status append_seats(struct database *store, const char *sql, struct run_key key,
                                  struct hermes_buffer *seats)
{
    AUTO_QUERY query = query_start(store, sql, WITH(RUN_KEY(key)));

    while (query_next(&query)) {
        struct paillier_seat seat = {.cohort = (uint32_t)query_int(&query, 1)};
        struct hermes_reader id = hermes_reader_of(query_blob(&query, 0));
        hermes_read(&id, seat.id, sizeof seat.id);
        TRY(hermes_reader_end(&id, "id of a member"));
        hermes_write(seats, &seat, sizeof seat);
    }
    TRY(query.status);
    return hermes_buffer_status(seats);
}

hermes_status store_candidates(struct database *store, struct run_key key, struct hermes_buffer *seats)
{
    TRY(append_seats(store, "SELECT member, 0 FROM seats JOIN runs ON run = id WHERE " IS_THE_RUN " ORDER BY member",
                     key, seats));
    if (seats->size > 0)
        return HERMES_OK;

    /* A cohort that has moved here may have spent the period in its former group. */
    return append_seats(store,
                        "SELECT member, cohort FROM peers WHERE kpi = ?1 AND peer_group = ?3 AND cohort != 0"
                        " AND cohort NOT IN (SELECT cohort FROM runs JOIN seats ON run = id JOIN peers"
                        "  USING (kpi, member) WHERE kpi = ?1 AND period = ?2) ORDER BY member",
                        key, seats);
}

hermes_status store_begin_run(struct database *store, struct run_key key)
{
    return database_execute(store, "UPDATE kpis SET last_period = ?2 WHERE id = ?1 AND last_period < ?2",
                            WITH(SQL_INT(key.kpi), SQL_INT(key.period)));
}

hermes_status store_checkpoint(struct database *store, struct run_key key, struct hermes_buffer *out)
{
    return database_blob(store, out, "SELECT checkpoint FROM runs WHERE " IS_THE_RUN, WITH(RUN_KEY(key)));
}

hermes_status store_save_checkpoint(struct database *store, struct run_key key, const struct paillier_run *run)
{
    AUTO_BUFFER struct hermes_buffer checkpoint = {0};

    TRY(paillier_run_checkpoint(run, &checkpoint));
    BEGIN(store);
    TRY(database_execute(store, "INSERT INTO runs (kpi, period, peer_group, checkpoint) VALUES (?1, ?2, ?3, ?4)",
                         WITH(RUN_KEY(key), SQL_BLOB(hermes_buffer_bytes(&checkpoint)))));

    int64_t id = database_last_id(store);
    for (size_t seat = 0; seat < paillier_run_seats(run); seat++)
        TRY(database_execute(store, "INSERT INTO seats VALUES (?1, ?2)",
                             WITH(SQL_INT(id), SQL_ID(paillier_run_id(run, seat)))));
    return COMMIT();
}

hermes_status store_drop_checkpoint(struct database *store, struct run_key key)
{
    return database_execute(store, "DELETE FROM runs WHERE result IS NULL AND " IS_THE_RUN, WITH(RUN_KEY(key)));
}

hermes_status store_save_result(struct database *store, struct run_key key, const struct paillier_run *run)
{
    AUTO_BUFFER struct hermes_buffer result = {0};

    TRY(paillier_run_result(run, &result));
    return database_execute(store, "UPDATE runs SET result = ?4, checkpoint = NULL WHERE " IS_THE_RUN,
                            WITH(RUN_KEY(key), SQL_BLOB(hermes_buffer_bytes(&result))));
}

hermes_status store_next_result(struct database *store, int64_t kpi, uint32_t period, const uint8_t *member,
                                struct hermes_buffer *out)
{
    return database_blob(store, out, RUNS_OF_MEMBER("result", "period >= ?2 AND result IS NOT NULL"),
                         WITH(SQL_INT(kpi), SQL_INT(period), SQL_ID(member)));
}
