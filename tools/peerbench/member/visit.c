#include "member/visit.h"

#include <hermes/bytes.h>
#include <hermes/cli.h>
#include <hermes/clock.h>

#include "member/share_keys.h"
#include "member/vetting.h"

enum {
    OVERDUE_SECONDS = 120 * 24 * 60 * 60 /* after both the submission and the closing date */
};

/* One period, as the provider shows it. */
struct visit {
    struct home *home;
    const struct paillier_kpi *kpi;
    uint32_t period;
    char period_text[PAILLIER_PERIOD_TEXT_SIZE];

    struct hermes_buffer reply;
    struct progress progress;
    struct group_key key;
    struct paillier_tally tally;
    struct hermes_bytes partials;
};

static void visit_free(struct visit *visit)
{
    group_key_free(&visit->key);
    hermes_buffer_free(&visit->reply);
}

#define AUTO_VISIT CLEANUP(visit_free) struct visit
#define OF_PERIOD(visit) SQL_TEXT((visit)->kpi->name), SQL_INT((visit)->period)

static hermes_status sign(void *context, const char *label, struct hermes_bytes data,
                          uint8_t signature[PAILLIER_SIGNATURE_SIZE])
{
    const struct visit *visit = context;

    return identity_sign(visit->home->identity, label, data, signature);
}

/* A row never changes once it is there, so two processes cannot see different hashes. */
static hermes_status pledge(void *context, uint32_t period, enum paillier_pledge kind, uint8_t hash[PAILLIER_HASH_SIZE])
{
    const struct visit *visit = context;
    struct database *database = visit->home->database;
    AUTO_BUFFER struct hermes_buffer stored = {0};

    TRY(database_execute(database, "INSERT OR IGNORE INTO pledges VALUES (?1, ?2, ?3, ?4)",
                         WITH(SQL_TEXT(visit->kpi->name), SQL_INT(period), SQL_INT(kind), SQL_ID(hash))));
    TRY(database_blob(database, &stored, "SELECT hash FROM pledges WHERE kpi = ?1 AND period = ?2 AND pledge = ?3",
                      WITH(SQL_TEXT(visit->kpi->name), SQL_INT(period), SQL_INT(kind))));
    struct hermes_reader in = hermes_reader_of(hermes_buffer_bytes(&stored));
    hermes_read(&in, hash, PAILLIER_HASH_SIZE);
    return hermes_reader_end(&in, "pledge");
}

static struct paillier_tally_member member_of(struct visit *visit)
{
    struct paillier_tally_member member = {.kpi = *visit->kpi,
                                           .unix_time = hermes_unix_time(),
                                           .trust = roll_trust(&visit->home->roll),
                                           .sign = sign,
                                           .pledge = pledge,
                                           .context = visit};

    memcpy(member.id, visit->home->identity->keys.sign, KEY_SIZE);
    return member;
}

/* Replaces the reply, and yields what follows the progress in it. */
static hermes_status call(struct visit *visit, enum request_type type, struct hermes_bytes content,
                          struct hermes_buffer *reply, struct hermes_reader *rest)
{
    AUTO_BUFFER struct hermes_buffer body = {0};

    hermes_write_u32(&body, visit->period);
    write_bytes(&body, content);
    TRY(link_call(visit->home->link, type, visit->kpi->name, &body, reply));
    *rest = hermes_reader_of(hermes_buffer_bytes(reply));
    return progress_read(&visit->progress, rest);
}

static hermes_status hand_in(struct visit *visit, enum request_type type, const struct hermes_buffer *content)
{
    AUTO_BUFFER struct hermes_buffer reply = {0};
    struct hermes_reader rest;

    return call(visit, type, hermes_buffer_bytes(content), &reply, &rest);
}

static hermes_status begin(struct visit *visit, struct home *home, const struct paillier_kpi *kpi, uint32_t period)
{
    struct hermes_reader in;

    *visit = (struct visit){.home = home, .kpi = kpi, .period = period};
    paillier_period_format(kpi, period, visit->period_text);
    TRY(call(visit, REQUEST_TALLY, NO_BYTES, &visit->reply, &in));
    TRY(group_key_read(&visit->key, hermes_read_field32(&in), home->identity->authority));
    visit->tally = (struct paillier_tally){&visit->key.charter, period, hermes_read_field32(&in)};
    visit->partials = hermes_read_rest(&in);
    TRY(hermes_reader_end(&in, "tally"));
    TRY(vet_group(home, &visit->key, kpi));
    return share_keys_note_use(home, &visit->key);
}

typedef hermes_status agenda_action(struct home *home, const struct paillier_kpi *kpi, const struct progress *progress);

/* With no action this only renews the offer. */
static hermes_status follow_agenda(struct home *home, const struct paillier_kpi *kpi, agenda_action *act)
{
    AUTO_BUFFER struct hermes_buffer offer = {0};
    AUTO_BUFFER struct hermes_buffer agenda = {0};
    struct progress progress;

    TRY(share_keys_offer(home, kpi, &offer));
    TRY(link_call(home->link, REQUEST_AGENDA, kpi->name, &offer, &agenda));
    for (struct hermes_reader in = hermes_reader_of(hermes_buffer_bytes(&agenda)); act && in.rest.size > 0;) {
        TRY(progress_read(&progress, &in));
        TRY(act(home, kpi, &progress));
    }
    return HERMES_OK;
}

static const char passed_over[] =
    "the provider accepted this member's value or correction, and then left it out; tell the authority";

/* What the member knows of its own part in a closed tally. */
struct own_part {
    bool is_in;
    int64_t value;
    bool was_passed_over; /* the provider accepted a submission, and the tally has an earlier one or none */
};

static void hash_submission(uint8_t hash[PAILLIER_HASH_SIZE], const struct visit *visit, const uint8_t *submission)
{
    crypto_generichash(hash, PAILLIER_HASH_SIZE, submission, paillier_submission_size(&visit->key.charter), NULL, 0);
}

static hermes_status find_own_part(const struct visit *visit, struct own_part *part)
{
    const uint8_t *submission = paillier_tally_find(&visit->tally, visit->home->identity->keys.sign);
    uint8_t hash[PAILLIER_HASH_SIZE] = {0};

    if (submission)
        hash_submission(hash, visit, submission);
    AUTO_QUERY sent = query_start(visit->home->database,
                                  "SELECT hash = ?3, value, accepted FROM sent WHERE kpi = ?1 AND period = ?2"
                                  " ORDER BY id",
                                  WITH(OF_PERIOD(visit), SQL_ID(hash)));
    *part = (struct own_part){0};
    while (query_next(&sent)) {
        if (query_int(&sent, 0))
            *part = (struct own_part){.is_in = true, .value = query_int(&sent, 1)};
        else if (query_int(&sent, 2))
            part->was_passed_over = !part->is_in || part->value != query_int(&sent, 1);
    }
    return sent.status;
}

/* The provider need not show that list again. */
static hermes_status record_omission(const struct visit *visit, const struct own_part *part)
{
    if (!part->was_passed_over)
        return HERMES_OK;
    return database_execute(visit->home->database, "INSERT OR IGNORE INTO omissions VALUES (?1, ?2)",
                            WITH(OF_PERIOD(visit)));
}

static hermes_status check_in(struct visit *visit)
{
    AUTO_BUFFER struct hermes_buffer share = {.secret = true};
    AUTO_BUFFER struct hermes_buffer partial = {0};
    struct paillier_tally_member member = member_of(visit);
    struct own_part part;

    TRY(vet_strength(visit->home, &visit->key, visit->period));
    TRY(find_own_part(visit, &part));
    TRY(record_omission(visit, &part));
    REQUIRE(!part.was_passed_over, HERMES_ERR_DENIED, "%s", passed_over);
    TRY(share_keys_open(visit->home, &visit->key, &share));
    TRY(paillier_tally_check_in(&visit->tally, &member, hermes_buffer_bytes(&share), &partial));
    return hand_in(visit, REQUEST_CHECK_IN, &partial);
}

static hermes_status check_in_if_due(struct home *home, const struct paillier_kpi *kpi, const struct progress *progress)
{
    AUTO_VISIT visit = {0};

    if (!progress->awaits_member)
        return HERMES_OK;
    hermes_status status = begin(&visit, home, kpi, progress->period);
    if (status == HERMES_OK && !visit.progress.awaits_member) /* others have finished it meanwhile */
        return HERMES_OK;
    if (status == HERMES_OK)
        status = check_in(&visit);
    if (status == HERMES_OK)
        cli_note("%s %s: checked in", kpi->name, visit.period_text);
    else
        cli_warn("%s %s: not checked in: %s", kpi->name, visit.period_text, hermes_error_message());
    return HERMES_OK;
}

hermes_status visit_check_in(struct home *home, const struct paillier_kpi *kpi)
{
    return follow_agenda(home, kpi, check_in_if_due);
}

hermes_status visit_check_in_everywhere(struct home *home)
{
    AUTO_BUFFER struct hermes_buffer found = {0};

    TRY(home_kpis(home, NULL, 0, &found));
    const struct paillier_kpi *kpis = (const struct paillier_kpi *)found.data;
    for (size_t i = 0; i < found.size / sizeof *kpis; i++)
        if (kpis[i].tallied && visit_check_in(home, &kpis[i]) != HERMES_OK)
            cli_warn("%s: cannot check in: %s", kpis[i].name, hermes_error_message());
    return HERMES_OK;
}

static hermes_status vet_for_submitting(struct visit *visit)
{
    TRY(roll_check(&visit->home->roll, visit->home->identity->keys.sign));
    TRY(vet_strength(visit->home, &visit->key, visit->period));
    return vet_standing(visit->home, &visit->key);
}

hermes_status visit_preview(struct home *home, const struct paillier_kpi *kpi, uint32_t period,
                            uint8_t shown_key[PAILLIER_HASH_SIZE])
{
    AUTO_VISIT visit = {0};

    TRY(home_sync(home));
    TRY(begin(&visit, home, kpi, period));
    TRY(vet_for_submitting(&visit));
    TRY(vet_describe(home, &visit.key));
    memcpy(shown_key, visit.key.charter.hash, PAILLIER_HASH_SIZE);
    return HERMES_OK;
}

/* The value is on disk before it is sent, since it may count even if the reply is lost. */
static hermes_status submit(struct visit *visit, int64_t value)
{
    struct database *database = visit->home->database;
    struct paillier_tally_member member = member_of(visit);
    AUTO_BUFFER struct hermes_buffer submission = {0};
    uint8_t hash[PAILLIER_HASH_SIZE];

    TRY(paillier_tally_submit(&visit->tally, &member, value, &submission));
    hash_submission(hash, visit, submission.data);
    TRY(database_execute(database, "INSERT INTO sent (kpi, period, hash, value, sent_at) VALUES (?1, ?2, ?3, ?4, ?5)",
                         WITH(OF_PERIOD(visit), SQL_ID(hash), SQL_INT(value), SQL_INT(hermes_unix_time()))));
    TRY(hand_in(visit, REQUEST_SUBMIT, &submission));
    return database_execute(database, "UPDATE sent SET accepted = TRUE WHERE hash = ?1", WITH(SQL_ID(hash)));
}

hermes_status visit_submit(struct home *home, const struct paillier_kpi *kpi, struct own_value own,
                           const uint8_t shown_key[PAILLIER_HASH_SIZE], struct hermes_buffer *report)
{
    AUTO_VISIT visit = {0};
    struct own_part part;

    TRY(begin(&visit, home, kpi, own.period));
    bool is_open = visit.progress.stage == STAGE_OPEN;
    if (is_open) {
        TRY(vet_for_submitting(&visit));
        REQUIRE(memcmp(shown_key, visit.key.charter.hash, PAILLIER_HASH_SIZE) == 0, HERMES_ERR_STALE,
                "the group's key is not the one that was shown; contribute again");
        TRY(submit(&visit, own.value));
        TRY(follow_agenda(home, kpi, NULL));
    } else {
        TRY(find_own_part(&visit, &part));
        REQUIRE(part.is_in && part.value == own.value, HERMES_ERR_STALE, "the period has closed, %s",
                part.is_in ? "with another value of this member's" : "and takes no more values");
    }

    hermes_write_format(report, "%s %s: %s\n  The period: ", kpi->name, visit.period_text,
                        is_open ? "contributed" : "contributed before");
    progress_describe(report, kpi, &visit.progress);
    hermes_write_format(report, ".\n");
    if (is_open)
        hermes_write_format(report, "  Until it closes you can correct your value. After that, run 'peerbench fetch': "
                                    "the result needs members to check in.\n");
    return HERMES_OK;
}

static hermes_status keep_result(struct visit *visit)
{
    struct paillier_summary summary;
    struct own_part part;
    int64_t is_foreign;

    TRY(database_int(visit->home->database, &is_foreign,
                     "SELECT 1 FROM pledges JOIN sent USING (kpi, period) WHERE kpi = ?1 AND period = ?2"
                     " AND accepted AND pledge = ?3 AND pledges.hash != ?4",
                     WITH(OF_PERIOD(visit), SQL_INT(PAILLIER_PLEDGE_CHARTER), SQL_ID(visit->key.charter.hash))));
    if (is_foreign) {
        cli_warn("%s %s: the provider's result is under another key than this member's value, and is not shown",
                 visit->kpi->name, visit->period_text);
        return HERMES_OK;
    }
    TRY_IN(paillier_tally_open(&visit->tally, visit->partials, &summary), "the result of %s %s does not verify",
           visit->kpi->name, visit->period_text);
    TRY(find_own_part(visit, &part));
    TRY(record_omission(visit, &part));
    return database_execute(visit->home->database,
                            "INSERT OR IGNORE INTO results VALUES (?1, ?2, ?3, ?4, iif(?5, ?6, NULL))",
                            WITH(OF_PERIOD(visit), SQL_INT(summary.count), SQL_BLOB(ARRAY_BYTES(summary.totals)),
                                 SQL_INT(part.is_in), SQL_INT(part.value)));
}

static hermes_status collect_period(struct home *home, const struct paillier_kpi *kpi, const struct progress *progress)
{
    AUTO_VISIT visit = {0};
    AUTO_BUFFER struct hermes_buffer note = {0};
    int64_t is_kept;

    TRY(database_int(home->database, &is_kept, "SELECT 1 FROM results WHERE kpi = ?1 AND period = ?2",
                     WITH(SQL_TEXT(kpi->name), SQL_INT(progress->period))));
    if (is_kept)
        return HERMES_OK;
    if (progress->stage == STAGE_DONE) {
        TRY(begin(&visit, home, kpi, progress->period));
        return keep_result(&visit);
    }
    progress_describe(&note, kpi, progress);
    TRY(hermes_buffer_status(&note));
    cli_note("%s %s: %s", kpi->name, paillier_period_format(kpi, progress->period, visit.period_text),
             (const char *)note.data);
    return HERMES_OK;
}

/* From the member's own records, and every time: a provider that wants a sum without one value shows its owner no
 * result. */
static hermes_status warn_of_lost_values(struct home *home, const struct paillier_kpi *kpi)
{
    AUTO_QUERY query = query_start(home->database,
                                   "SELECT period, TRUE FROM omissions WHERE kpi = ?1 UNION"
                                   " SELECT period, FALSE FROM sent WHERE kpi = ?1 AND accepted"
                                   " AND sent_at < ?2 AND period NOT IN (SELECT period FROM results WHERE kpi = ?1"
                                   " UNION SELECT period FROM omissions WHERE kpi = ?1)",
                                   WITH(SQL_TEXT(kpi->name), SQL_INT(hermes_unix_time() - OVERDUE_SECONDS)));
    char text[PAILLIER_PERIOD_TEXT_SIZE];

    while (query_next(&query)) {
        uint32_t period = (uint32_t)query_int(&query, 0);
        paillier_period_format(kpi, period, text);
        if (query_int(&query, 1))
            cli_warn("%s %s: %s", kpi->name, text, passed_over);
        else if (paillier_period_closing(kpi, period) + OVERDUE_SECONDS < hermes_unix_time())
            cli_warn("%s %s: this member's value has long had no result; if its peers have one, tell the authority",
                     kpi->name, text);
    }
    return query.status;
}

hermes_status visit_collect(struct home *home, const struct paillier_kpi *kpi)
{
    TRY(follow_agenda(home, kpi, collect_period));
    return warn_of_lost_values(home, kpi);
}

hermes_status visit_results(struct home *home, struct series *series)
{
    AUTO_QUERY query =
        query_start(home->database,
                    "SELECT period, count, totals, own IS NOT NULL, own FROM results WHERE kpi = ?1 ORDER BY period",
                    WITH(SQL_TEXT(series->kpi.name)));

    while (query_next(&query)) {
        struct outcome outcome = {.contributed = query_int(&query, 3), .has_own = true, .own = query_int(&query, 4)};
        TRY(summary_restore(&outcome.summary, &series->kpi, query_int(&query, 0), query_int(&query, 1),
                            query_blob(&query, 2)));
        if (!outcome.contributed)
            TRY(home_recall(home, &series->kpi, outcome.summary.period, &outcome.has_own, &outcome.own));
        TRY(series_append(series, &outcome));
    }
    return query.status;
}
