#include "provider/status.h"

#include <inttypes.h>

#include <hermes/clock.h>

#include "provider/keyring.h"
#include "provider/tallies.h"

struct page {
    struct hermes_buffer *out;
    struct database *store;
    const struct roll *roll;
    const struct stored_kpi *kpi;
};

static const char *period_text(const struct page *page, int64_t period, char text[PAILLIER_PERIOD_TEXT_SIZE])
{
    return period ? paillier_period_format(&page->kpi->definition.kpi, (uint32_t)period, text) : "none";
}

static hermes_status describe_cohort_groups(const struct page *page)
{
    char period[PAILLIER_PERIOD_TEXT_SIZE];
    AUTO_QUERY groups = query_start(page->store,
                                    "SELECT peer_group, count(*), sum(cohort != 0), (SELECT max(period) FROM runs"
                                    " WHERE kpi = ?1 AND runs.peer_group = peers.peer_group AND result IS NOT NULL)"
                                    " FROM peers WHERE kpi = ?1 AND active GROUP BY peer_group",
                                    WITH(SQL_INT(page->kpi->id)));

    while (query_next(&groups)) {
        if (query_int(&groups, 0) == 0)
            hermes_write_format(page->out, "  %" PRId64 " members, not yet grouped\n", query_int(&groups, 1));
        else
            hermes_write_format(
                page->out, "  group %" PRId64 ": %" PRId64 " members, %" PRId64 " contributing, latest result %s\n",
                query_int(&groups, 0), query_int(&groups, 1), query_int(&groups, 2),
                period_text(page, query_int(&groups, 3), period));
    }
    return groups.status;
}

#define ACTIVE_PLACES \
    "group_keys JOIN places ON places.group_key = group_keys.id JOIN peers USING (kpi, member) WHERE active"

/* The newest edition's groups, and whether it is time for another. */
static hermes_status describe_keyed_groups(const struct page *page)
{
    const struct parameter *kpi = WITH(SQL_INT(page->kpi->id));
    AUTO_QUERY groups =
        query_start(page->store,
                    "SELECT group_keys.peer_group, sum(active), sum(has_share), colluders, last_period,"
                    " max(least_submissions, least_check_ins), min(active = has_share AND has_share = holds)"
                    " FROM group_keys JOIN places ON group_key = id JOIN peers USING (kpi, member)"
                    " WHERE kpi = ?1 AND edition = (SELECT max(edition) FROM group_keys WHERE kpi = ?1) GROUP BY 1",
                    kpi);
    uint32_t ended = paillier_period_ended(&page->kpi->definition.kpi, hermes_unix_time());
    const char *advice = NULL;
    char period[PAILLIER_PERIOD_TEXT_SIZE];
    int64_t members;
    bool has_keys = false;

    for (; query_next(&groups); has_keys = true) {
        hermes_write_format(page->out,
                            "  group %" PRId64 ": %" PRId64 " members, %" PRId64 " hold the key and %" PRId64
                            " are needed; it withstands %" PRId64 " colluders and serves up to %s\n",
                            query_int(&groups, 0), query_int(&groups, 1), query_int(&groups, 2), query_int(&groups, 5),
                            query_int(&groups, 3), period_text(page, query_int(&groups, 4), period));
        if (query_int(&groups, 2) < query_int(&groups, 5))
            advice = "Too few holders are left for a result";
        else if (query_int(&groups, 4) <= ended)
            advice = "The period that is running has no keys yet";
        else if (!advice && !query_int(&groups, 6))
            advice = "Members have come or gone since the last deal";
    }
    TRY(groups.status);
    TRY(database_int(page->store, &members, "SELECT count(*) FROM peers WHERE kpi = ?1 AND active", kpi));
    if (!has_keys) {
        hermes_write_format(page->out, "  %" PRId64 " members, not yet grouped\n", members);
        advice = members >= PAILLIER_MIN_CONTRIBUTORS ? "Nobody can contribute without keys" : NULL;
    }
    if (advice)
        hermes_write_format(page->out, "  %s: 'peerbench provider request' asks for new ones.\n", advice);
    return HERMES_OK;
}

static hermes_status name_the_missing(const struct page *page, int64_t tally, enum stage stage)
{
    AUTO_BUFFER struct hermes_buffer ids = {0};

    TRY(store_join_blobs(page->store, &ids,
                         "SELECT member FROM " ACTIVE_PLACES " AND (has_share OR ?2)"
                         " AND group_keys.id = (SELECT group_key FROM tallies WHERE id = ?1)"
                         " EXCEPT SELECT member FROM submissions WHERE tally = ?1 AND ?2"
                         " EXCEPT SELECT member FROM check_ins WHERE tally = ?1",
                         WITH(SQL_INT(tally), SQL_INT(stage == STAGE_OPEN))));
    return roll_list_names(page->out, page->roll, hermes_buffer_bytes(&ids),
                           stage == STAGE_OPEN ? "    no value: " : "    not checked in: ");
}

/* All periods that are unfinished, and the latest that is finished. */
static hermes_status describe_tallies(const struct page *page)
{
    AUTO_QUERY tallies =
        query_start(page->store,
                    "WITH begun AS (SELECT tallies.id, period, peer_group, stage < ?2 AND retirement > ?3 AS unfinished"
                    " FROM tallies JOIN group_keys ON group_key = group_keys.id WHERE kpi = ?1"
                    " AND EXISTS (SELECT 1 FROM submissions WHERE tally = tallies.id))"
                    " SELECT id, peer_group FROM begun WHERE unfinished"
                    " OR period = (SELECT max(period) FROM begun WHERE NOT unfinished) ORDER BY period, peer_group",
                    WITH(SQL_INT(page->kpi->id), SQL_INT(STAGE_DONE), SQL_INT(hermes_unix_time())));
    char period[PAILLIER_PERIOD_TEXT_SIZE];
    struct progress progress;

    while (query_next(&tallies)) {
        TRY(tallies_progress(page->store, query_int(&tallies, 0), NULL, &progress));
        hermes_write_format(page->out, "  %s, group %" PRId64 ": ", period_text(page, progress.period, period),
                            query_int(&tallies, 1));
        progress_describe(page->out, &page->kpi->definition.kpi, &progress);
        hermes_write_format(page->out, "\n");
        if (progress.stage < STAGE_DONE)
            TRY(name_the_missing(page, query_int(&tallies, 0), progress.stage));
    }
    return tallies.status;
}

hermes_status status_describe(struct hermes_buffer *out, struct database *store, const struct roll *roll,
                              const struct stored_kpi *kpi)
{
    const struct page page = {out, store, roll, kpi};

    definition_describe(out, &kpi->definition);
    hermes_write_format(out, "\n");
    if (!kpi->definition.kpi.tallied)
        return describe_cohort_groups(&page);
    TRY(keyring_place_all(store, kpi));
    TRY(tallies_tend(store, kpi));
    TRY(describe_keyed_groups(&page));
    return describe_tallies(&page);
}

hermes_status status_results(struct series *series, struct database *store, struct roll *roll,
                             const struct stored_kpi *kpi)
{
    struct paillier_trust trust = roll_trust(roll);
    AUTO_QUERY query = query_start(
        store,
        "SELECT period, peer_group, result, 0 FROM runs WHERE kpi = ?1 AND result IS NOT NULL UNION ALL"
        " SELECT period, peer_group, totals, (SELECT count(*) FROM submissions WHERE tally = tallies.id)"
        " FROM tallies JOIN group_keys ON group_key = group_keys.id WHERE kpi = ?1 AND stage = ?2 ORDER BY 1, 2",
        WITH(SQL_INT(kpi->id), SQL_INT(STAGE_DONE)));

    series->kpi = kpi->definition.kpi;
    while (query_next(&query)) {
        struct outcome outcome = {.group = (uint32_t)query_int(&query, 1)};
        if (series->kpi.tallied)
            TRY(summary_restore(&outcome.summary, &series->kpi, query_int(&query, 0), query_int(&query, 3),
                                query_blob(&query, 2)));
        else
            TRY(paillier_result_verify(query_blob(&query, 2), &trust, &outcome.summary, NULL, NULL));
        TRY(series_append(series, &outcome));
    }
    return query.status;
}
