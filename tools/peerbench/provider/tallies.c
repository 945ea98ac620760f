#include "provider/tallies.h"

#include <hermes/bytes.h>
#include <hermes/clock.h>

#include "common/group_key.h"

enum {
    DAY_SECONDS = 24 * 60 * 60
};

#define KEYED_TALLIES "tallies JOIN group_keys ON group_keys.id = tallies.group_key"
#define HOLDERS_SUBMITTED                                                                             \
    "(SELECT count(*) FROM submissions JOIN places USING (member) WHERE tally = tallies.id AND holds" \
    " AND places.group_key = tallies.group_key)"

struct stored_tally {
    int64_t id;
    struct progress progress;
    struct hermes_buffer key_encoding, submissions;
    struct group_key key;
    struct paillier_tally tally;
};

static void stored_tally_free(struct stored_tally *stored)
{
    group_key_free(&stored->key);
    hermes_buffer_free(&stored->key_encoding);
    hermes_buffer_free(&stored->submissions);
}

#define AUTO_TALLY CLEANUP(stored_tally_free) struct stored_tally

hermes_status tallies_progress(struct database *store, int64_t tally, const uint8_t *member, struct progress *out)
{
    AUTO_QUERY query =
        query_start(store,
                    "SELECT period, stage, closes_at, " HOLDERS_SUBMITTED ", least_submissions,"
                    " (SELECT count(*) FROM check_ins WHERE tally = ?1), least_check_ins,"
                    " EXISTS (SELECT 1 FROM places WHERE group_key = group_keys.id AND member = ?2 AND has_share)"
                    " AND NOT EXISTS (SELECT 1 FROM check_ins WHERE tally = ?1 AND member = ?2), retirement"
                    " FROM " KEYED_TALLIES " WHERE tallies.id = ?1",
                    WITH(SQL_INT(tally), member ? SQL_ID(member) : SQL_INT(0)));
    bool found = query_next(&query);

    TRY(query.status);
    REQUIRE(found, HERMES_ERR_NOT_FOUND, "there is no such tally");
    REQUIRE((uint64_t)query_int(&query, 1) <= STAGE_SPOILED, HERMES_ERR_MALFORMED, "a stored tally is damaged");
    enum stage stage = (enum stage)query_int(&query, 1);
    if (stage < STAGE_DONE && hermes_unix_time() >= (uint64_t)query_int(&query, 8))
        stage = STAGE_LAPSED;
    int counts = stage == STAGE_OPEN ? 3 : 5;
    *out = (struct progress){.period = (uint32_t)query_int(&query, 0),
                             .stage = stage,
                             .awaits_member = stage == STAGE_CLOSED && query_int(&query, 7),
                             .closes_at = (uint64_t)query_int(&query, 2),
                             .count = (uint16_t)query_int(&query, counts),
                             .needed = (uint16_t)query_int(&query, counts + 1)};
    return HERMES_OK;
}

static hermes_status load_tally(struct database *store, struct stored_tally *stored, const uint8_t *member)
{
    const struct parameter *id = WITH(SQL_INT(stored->id));

    TRY(tallies_progress(store, stored->id, member, &stored->progress));
    TRY(database_blob(store, &stored->key_encoding, "SELECT encoding FROM " KEYED_TALLIES " WHERE tallies.id = ?1",
                      id));
    TRY(group_key_read(&stored->key, hermes_buffer_bytes(&stored->key_encoding), NULL));
    TRY(store_join_blobs(store, &stored->submissions, "SELECT body FROM submissions WHERE tally = ?1 ORDER BY member",
                         id));
    stored->tally = (struct paillier_tally){&stored->key.charter, stored->progress.period,
                                            hermes_buffer_bytes(&stored->submissions)};
    return HERMES_OK;
}

static hermes_status close_tally(struct database *store, int64_t id)
{
    AUTO_TALLY stored = {.id = id};
    uint8_t sum[PAILLIER_MAX_SUM_SIZE] = {0};

    TRY(load_tally(store, &stored, NULL));
    TRY(paillier_tally_sum(&stored.tally, sum));
    return database_execute(store, "UPDATE tallies SET stage = ?2, sum = ?3 WHERE id = ?1",
                            WITH(SQL_INT(id), SQL_INT(STAGE_CLOSED), SQL_BLOB(ARRAY_BYTES(sum))));
}

static hermes_status tend_open(struct database *store, const struct paillier_kpi *kpi, int64_t id, uint64_t now)
{
    struct progress progress;

    TRY(database_execute(store,
                         "DELETE FROM submissions WHERE tally = ?1 AND member IN (SELECT member FROM " KEYED_TALLIES
                         " JOIN peers USING (kpi) WHERE tallies.id = ?1 AND NOT active)",
                         WITH(SQL_INT(id))));
    TRY(tallies_progress(store, id, NULL, &progress));

    uint64_t date = paillier_period_closing(kpi, progress.period);
    uint64_t closes_at = progress.closes_at;
    if (progress.count < progress.needed)
        closes_at = 0;
    else if (closes_at == 0)
        closes_at = now < date ? date : now + (uint64_t)LATE_CLOSING_DAYS * DAY_SECONDS;
    TRY(database_execute(store, "UPDATE tallies SET closes_at = ?2 WHERE id = ?1 AND closes_at != ?2",
                         WITH(SQL_INT(id), SQL_INT(closes_at))));
    return closes_at && closes_at <= now ? close_tally(store, id) : HERMES_OK;
}

hermes_status tallies_tend(struct database *store, const struct stored_kpi *kpi)
{
    uint64_t now = hermes_unix_time();

    BEGIN(store);
    for (int64_t id = 0;;) {
        TRY(database_int(store, &id,
                         "SELECT min(tallies.id) FROM " KEYED_TALLIES " WHERE kpi = ?1 AND stage = ?2"
                         " AND tallies.id > ?3 AND retirement > ?4",
                         WITH(SQL_INT(kpi->id), SQL_INT(STAGE_OPEN), SQL_INT(id), SQL_INT(now))));
        if (id == 0)
            return COMMIT();
        TRY(tend_open(store, &kpi->definition.kpi, id, now));
    }
}

hermes_status tallies_close(struct database *store, const struct stored_kpi *kpi, uint32_t period)
{
    uint64_t date = paillier_period_closing(&kpi->definition.kpi, period);
    uint64_t now = hermes_unix_time();
    char text[HERMES_TIME_TEXT_SIZE];

    REQUIRE(now >= date, HERMES_ERR_DENIED, "members may correct their values until the closing date, %.10s",
            hermes_time_format(date, text));
    TRY(database_execute(store,
                         "UPDATE tallies SET closes_at = ?3 WHERE period = ?2 AND stage = ?4 AND closes_at != 0"
                         " AND group_key IN (SELECT id FROM group_keys WHERE kpi = ?1)",
                         WITH(SQL_INT(kpi->id), SQL_INT(period), SQL_INT(now), SQL_INT(STAGE_OPEN))));
    REQUIRE(database_changes(store) > 0, HERMES_ERR_NOT_FOUND,
            "no group has that period open with enough values; see 'peerbench provider status'");
    return tallies_tend(store, kpi);
}

static hermes_status write_progress(struct database *store, int64_t id, const uint8_t *member,
                                    struct hermes_buffer *out)
{
    struct progress progress;

    TRY(tallies_progress(store, id, member, &progress));
    progress_write(out, &progress);
    return HERMES_OK;
}

hermes_status tallies_agenda(struct database *store, const struct stored_kpi *kpi, const uint8_t *member,
                             struct hermes_buffer *out)
{
    AUTO_QUERY query = query_start(store,
                                   "SELECT tallies.id FROM " KEYED_TALLIES " JOIN places USING (group_key)"
                                   " WHERE kpi = ?1 AND member = ?2"
                                   " AND EXISTS (SELECT 1 FROM submissions WHERE tally = tallies.id) ORDER BY period",
                                   WITH(SQL_INT(kpi->id), SQL_ID(member)));

    while (query_next(&query))
        TRY(write_progress(store, query_int(&query, 0), member, out));
    return query.status;
}

/* Only a submission commits a new tally, and ties the period to its edition. */
static hermes_status find_or_begin(struct database *store, const struct tally_request *request, int64_t *id)
{
    const struct paillier_kpi *kpi = &request->kpi->definition.kpi;
    uint64_t now = hermes_unix_time();
    char text[PAILLIER_PERIOD_TEXT_SIZE];
    int64_t key;

    TRY(paillier_period_check(kpi, request->period, now));
    TRY(database_int(store, &key,
                     "SELECT id FROM group_keys JOIN places ON group_key = id WHERE kpi = ?1 AND member = ?2"
                     " AND edition = coalesce((SELECT edition FROM " KEYED_TALLIES " WHERE kpi = ?1 AND period = ?3"
                     " AND EXISTS (SELECT 1 FROM submissions WHERE tally = tallies.id)),"
                     " (SELECT max(edition) FROM group_keys WHERE kpi = ?1 AND retirement > ?4"
                     " AND ?3 BETWEEN first_period AND last_period))",
                     WITH(SQL_INT(request->kpi->id), SQL_ID(request->member), SQL_INT(request->period), SQL_INT(now))));
    REQUIRE(key != 0, HERMES_ERR_NOT_FOUND,
            "there is no key for %s. It takes %d registered members, and then 'peerbench provider request' and "
            "'peerbench authority deal'; a key reaches five years back",
            paillier_period_format(kpi, request->period, text), PAILLIER_MIN_CONTRIBUTORS);

    const struct parameter *parameters = WITH(SQL_INT(key), SQL_INT(request->period));
    TRY(database_execute(store, "INSERT OR IGNORE INTO tallies (group_key, period) VALUES (?1, ?2)", parameters));
    return database_int(store, id, "SELECT id FROM tallies WHERE group_key = ?1 AND period = ?2", parameters);
}

static hermes_status open_tally(struct database *store, const struct tally_request *request,
                                struct stored_tally *stored)
{
    TRY(find_or_begin(store, request, &stored->id));
    return load_tally(store, stored, request->member);
}

static hermes_status join_check_ins(struct database *store, int64_t id, struct hermes_buffer *out)
{
    return store_join_blobs(store, out, "SELECT body FROM check_ins WHERE tally = ?1", WITH(SQL_INT(id)));
}

/* Otherwise members would pledge themselves to a key that can give no result, and no deal could save the period. */
static hermes_status check_enough_holders(struct database *store, const struct stored_tally *stored)
{
    const struct paillier_charter *charter = &stored->key.charter;
    int64_t holders;

    TRY(database_int(store, &holders, "SELECT sum(has_share) FROM places JOIN tallies USING (group_key) WHERE id = ?1",
                     WITH(SQL_INT(stored->id))));
    REQUIRE(stored->submissions.size > 0 ||
                (holders >= charter->least_submissions && holders >= charter->least_check_ins),
            HERMES_ERR_LIMIT, "too few holders of the group's key are left; the authority must deal again");
    return HERMES_OK;
}

hermes_status tallies_show(struct database *store, const struct tally_request *request, struct hermes_buffer *reply)
{
    AUTO_TALLY stored = {0};

    BEGIN(store); /* never committed */
    TRY(open_tally(store, request, &stored));
    TRY(check_enough_holders(store, &stored));
    enum stage stage = stored.progress.stage;
    progress_write(reply, &stored.progress);
    hermes_write_field32(reply, hermes_buffer_bytes(&stored.key_encoding));
    hermes_write_field32(reply, stage == STAGE_CLOSED || stage == STAGE_DONE ? stored.tally.submissions : NO_BYTES);
    return stage == STAGE_DONE ? join_check_ins(store, stored.id, reply) : HERMES_OK;
}

static hermes_status keep_submission(struct database *store, const struct tally_request *request,
                                     struct stored_tally *stored)
{
    BEGIN(store);
    TRY(open_tally(store, request, stored));
    REQUIRE(stored->progress.stage == STAGE_OPEN, HERMES_ERR_STALE, "the period has closed");
    TRY(paillier_tally_check(&stored->tally, request->body));
    REQUIRE(memcmp(request->body.data, request->member, KEY_SIZE) == 0, HERMES_ERR_DENIED,
            "the submission is another member's");
    REQUIRE(stored->submissions.size / request->body.size < PAILLIER_MAX_CONTRIBUTORS ||
                paillier_tally_find(&stored->tally, request->member),
            HERMES_ERR_LIMIT, "a peer group has at most %d contributors", PAILLIER_MAX_CONTRIBUTORS);
    TRY(database_execute(store, "REPLACE INTO submissions VALUES (?1, ?2, ?3)",
                         WITH(SQL_INT(stored->id), SQL_ID(request->member), SQL_BLOB(request->body))));
    TRY(tend_open(store, &request->kpi->definition.kpi, stored->id, hermes_unix_time()));
    return COMMIT();
}

hermes_status tallies_submit(struct database *store, const struct tally_request *request, struct hermes_buffer *reply)
{
    AUTO_TALLY stored = {0};

    TRY(keep_submission(store, request, &stored));
    return write_progress(store, stored.id, request->member, reply);
}

static hermes_status finish(struct database *store, const struct stored_tally *stored)
{
    AUTO_BUFFER struct hermes_buffer partials = {0};
    struct paillier_summary summary = {0};

    TRY(join_check_ins(store, stored->id, &partials));
    hermes_status status = paillier_tally_open(&stored->tally, hermes_buffer_bytes(&partials), &summary);
    if (status != HERMES_ERR_LIMIT)
        TRY(status);
    return database_execute(store, "UPDATE tallies SET stage = ?2, totals = ?3 WHERE id = ?1",
                            WITH(SQL_INT(stored->id), SQL_INT(status == HERMES_OK ? STAGE_DONE : STAGE_SPOILED),
                                 SQL_BLOB(ARRAY_BYTES(summary.totals))));
}

static hermes_status keep_check_in(struct database *store, const struct tally_request *request,
                                   const struct stored_tally *stored)
{
    const struct paillier_charter *charter = &stored->key.charter;
    AUTO_BUFFER struct hermes_buffer sum = {0};
    unsigned holder;

    TRY(database_blob(store, &sum, "SELECT sum FROM tallies WHERE id = ?1", WITH(SQL_INT(stored->id))));
    REQUIRE(sum.size == PAILLIER_MAX_SUM_SIZE && request->body.size == paillier_partial_size(charter->key),
            HERMES_ERR_MALFORMED, "the check-in has the wrong size");
    TRY(paillier_partial_verify(charter->key, sum.data, request->body.data, &holder));
    REQUIRE(holder == paillier_charter_holder(charter, request->member), HERMES_ERR_DENIED,
            "the check-in is another member's");
    TRY(database_execute(store, "INSERT INTO check_ins VALUES (?1, ?2, ?3)",
                         WITH(SQL_INT(stored->id), SQL_ID(request->member), SQL_BLOB(request->body))));
    return stored->progress.count + 1 >= stored->progress.needed ? finish(store, stored) : HERMES_OK;
}

/* One that is repeated, or no longer needed, is no fault. */
hermes_status tallies_check_in(struct database *store, const struct tally_request *request, struct hermes_buffer *reply)
{
    AUTO_TALLY stored = {0};

    BEGIN(store);
    TRY(open_tally(store, request, &stored));
    if (stored.progress.awaits_member)
        TRY(keep_check_in(store, request, &stored));
    TRY(write_progress(store, stored.id, request->member, reply));
    return stored.progress.awaits_member ? COMMIT() : HERMES_OK;
}
