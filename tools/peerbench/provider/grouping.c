#include "provider/grouping.h"

/* The active peers of one KPI, as stored and as they are to be. */
struct peers {
    struct hermes_buffer rows;   /* of int64_t */
    struct hermes_buffer before; /* of struct paillier_peer */
    struct hermes_buffer after;
    size_t count;
};

static void peers_free(struct peers *peers)
{
    hermes_buffer_free(&peers->rows);
    hermes_buffer_free(&peers->before);
    hermes_buffer_free(&peers->after);
}

struct paillier_point grouping_point(struct hermes_bytes traits)
{
    struct hermes_reader in = hermes_reader_of(traits);
    struct paillier_point point;

    for (size_t i = 0; i < PAILLIER_MAX_TRAITS; i++)
        point.traits[i] = (double)(int64_t)hermes_read_u64(&in); /* zero past the end */
    return point;
}

static hermes_status load_peers(struct database *store, const struct stored_kpi *kpi, struct peers *peers)
{
    AUTO_QUERY query = query_start(
        store,
        "SELECT rowid, traits, peer_group, cohort, rest_until FROM peers WHERE kpi = ?1 AND active ORDER BY rowid",
        WITH(SQL_INT(kpi->id)));

    for (; query_next(&query); peers->count++) {
        int64_t row = query_int(&query, 0);
        struct paillier_peer peer = {.point = grouping_point(query_blob(&query, 1)),
                                     .group = (uint32_t)query_int(&query, 2),
                                     .cohort = (uint32_t)query_int(&query, 3),
                                     .resting = query_int(&query, 4) != 0};
        hermes_write(&peers->rows, &row, sizeof row);
        hermes_write(&peers->before, &peer, sizeof peer);
        hermes_write(&peers->after, &peer, sizeof peer);
    }
    TRY(query.status);
    TRY(hermes_buffer_status(&peers->rows));
    TRY(hermes_buffer_status(&peers->before));
    return hermes_buffer_status(&peers->after);
}

static hermes_status next_generation(struct database *store, const struct stored_kpi *kpi)
{
    return database_execute(store, "UPDATE kpis SET generation = generation + 1 WHERE id = ?1", WITH(SQL_INT(kpi->id)));
}

static hermes_status regroup(struct database *store, const struct stored_kpi *kpi)
{
    CLEANUP(peers_free) struct peers peers = {0};
    bool cohorts_changed = false;

    TRY(load_peers(store, kpi, &peers));
    const int64_t *rows = (const int64_t *)peers.rows.data;
    const struct paillier_peer *before = (const struct paillier_peer *)peers.before.data;
    struct paillier_peer *after = (struct paillier_peer *)peers.after.data;
    TRY(paillier_groups_update(after, peers.count, kpi->group_size, (uint64_t)kpi->id));

    for (size_t i = 0; i < peers.count; i++) {
        if (after[i].group == before[i].group && after[i].cohort == before[i].cohort)
            continue;
        cohorts_changed |= after[i].cohort != 0;
        TRY(database_execute(store, "UPDATE peers SET peer_group = ?2, cohort = ?3 WHERE rowid = ?1",
                             WITH(SQL_INT(rows[i]), SQL_INT(after[i].group), SQL_INT(after[i].cohort))));
    }
    return cohorts_changed ? next_generation(store, kpi) : HERMES_OK;
}

/* The first groups wait for the first contribution, since clustering everybody at once makes closer groups. */
static hermes_status regroup_if_formed(struct database *store, const struct stored_kpi *kpi)
{
    int64_t is_formed;

    TRY(database_int(store, &is_formed, "SELECT 1 FROM peers WHERE kpi = ?1 AND peer_group != 0",
                     WITH(SQL_INT(kpi->id))));
    return is_formed ? regroup(store, kpi) : HERMES_OK;
}

hermes_status grouping_register(struct database *store, const struct stored_kpi *kpi, const uint8_t *member,
                                struct hermes_bytes traits)
{
    REQUIRE(traits.size == definition_traits(&kpi->definition) * sizeof(int64_t), HERMES_ERR_MALFORMED,
            "the traits are not those of the KPI");
    BEGIN(store);
    TRY(database_execute(store,
                         "INSERT INTO peers (kpi, member, traits) VALUES (?1, ?2, ?3)"
                         " ON CONFLICT (kpi, member) DO UPDATE SET traits = ?3, active = 1",
                         WITH(SQL_INT(kpi->id), SQL_ID(member), SQL_BLOB(traits))));
    TRY(regroup_if_formed(store, kpi));
    return COMMIT();
}

/* The cohort is dissolved, and its members rest for as long as their own ledgers will insist on. */
static hermes_status remove_peer(struct database *store, const struct stored_kpi *kpi, const uint8_t *member)
{
    int64_t rest = (int64_t)(1 + PAILLIER_COOLDOWN) * kpi->definition.kpi.frequency;

    TRY(database_execute(store,
                         "UPDATE peers SET cohort = 0,"
                         " rest_until = (SELECT iif(last_period, last_period + ?3, 0) FROM kpis WHERE id = ?1)"
                         " WHERE kpi = ?1 AND cohort != 0"
                         " AND cohort = (SELECT cohort FROM peers WHERE kpi = ?1 AND member = ?2)",
                         WITH(SQL_INT(kpi->id), SQL_ID(member), SQL_INT(rest))));
    if (database_changes(store) > 0)
        TRY(next_generation(store, kpi));
    TRY(database_execute(store, "UPDATE peers SET active = 0, peer_group = 0 WHERE kpi = ?1 AND member = ?2",
                         WITH(SQL_INT(kpi->id), SQL_ID(member))));
    TRY(database_execute(store,
                         "UPDATE places SET has_share = FALSE WHERE member = ?2"
                         " AND group_key IN (SELECT id FROM group_keys WHERE kpi = ?1)",
                         WITH(SQL_INT(kpi->id), SQL_ID(member))));
    return regroup_if_formed(store, kpi);
}

hermes_status grouping_leave(struct database *store, const struct stored_kpi *kpi, const uint8_t *member)
{
    BEGIN(store);
    TRY(remove_peer(store, kpi, member));
    return COMMIT();
}

hermes_status grouping_prepare(struct database *store, const struct stored_kpi *kpi, uint32_t period)
{
    BEGIN(store);
    TRY(database_execute(store, "UPDATE peers SET rest_until = 0 WHERE kpi = ?1 AND rest_until BETWEEN 1 AND ?2",
                         WITH(SQL_INT(kpi->id), SQL_INT(period))));
    TRY(regroup(store, kpi));
    return COMMIT();
}

hermes_status grouping_end_rests(struct database *store, const struct stored_kpi *kpi, uint32_t period)
{
    int64_t is_due;

    TRY(database_int(store, &is_due, "SELECT 1 FROM peers WHERE kpi = ?1 AND rest_until BETWEEN 1 AND ?2",
                     WITH(SQL_INT(kpi->id), SQL_INT(period))));
    return is_due ? grouping_prepare(store, kpi, period) : HERMES_OK;
}

static hermes_status remove_everywhere(struct database *store, const uint8_t *member)
{
    AUTO_QUERY kpis = query_start(store, "SELECT name FROM kpis JOIN peers ON kpi = id WHERE member = ?1 AND active",
                                  WITH(SQL_ID(member)));

    while (query_next(&kpis)) {
        struct stored_kpi kpi;
        TRY(store_find_kpi(store, query_text(&kpis, 0), &kpi));
        TRY(remove_peer(store, &kpi, member));
    }
    return kpis.status;
}

hermes_status grouping_remove_revoked(struct database *store, const struct roll *roll)
{
    for (size_t i = 0; i < roll->count; i++)
        if (roll->members[i].revoked)
            TRY(remove_everywhere(store, roll->members[i].keys.sign));
    return HERMES_OK;
}

hermes_status grouping_impose(struct database *store, const struct stored_kpi *kpi, const struct paillier_seat *seats,
                              size_t count)
{
    BEGIN(store);
    for (size_t i = 0; i < count; i++)
        TRY(database_execute(store, "INSERT INTO peers (kpi, member, peer_group, cohort) VALUES (?1, ?2, 1, ?3)",
                             WITH(SQL_INT(kpi->id), SQL_ID(seats[i].id), SQL_INT(seats[i].cohort))));
    return COMMIT();
}
