#include "provider/round.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/eventfd.h>

#include <hermes/cli.h>
#include <hermes/clock.h>

#include "common/dealing.h"
#include "provider/requests.h"

/* What the round's thread keeps to itself. */
struct conductor {
    struct round *round;
    struct database *store;
    struct roll roll;
    struct paillier_run *run;
    size_t refusals; /* in the current step */
};

static void conductor_free(struct conductor *conductor)
{
    paillier_run_free(conductor->run);
    roll_free(&conductor->roll);
    database_close(conductor->store);
}

HERMES_PRINTF(2, 3) static void report(const struct round *round, const char *format, ...)
{
    const struct paillier_kpi *kpi = &round->kpi.definition.kpi;
    char period[PAILLIER_PERIOD_TEXT_SIZE];
    char text[1024];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (!round->options->quiet)
        cli_note("%s %s, group %u: %s", kpi->name, paillier_period_format(kpi, round->key.period, period),
                 round->key.group, text);
}

static const char *name_at(const struct conductor *conductor, size_t seat)
{
    const struct roll_member *member = roll_find(&conductor->roll, paillier_run_id(conductor->run, seat));

    return member ? member->name : "a stranger";
}

static hermes_status take_answer(struct conductor *conductor, uint64_t deadline_ms)
{
    AUTO_BUFFER struct hermes_buffer answer = {0};
    size_t seat;

    TRY(mailroom_take(conductor->round->room, deadline_ms, &seat, &answer));
    if (answer.size > 0 && paillier_run_answer(conductor->run, seat, hermes_buffer_bytes(&answer)) == HERMES_OK)
        return HERMES_OK;
    report(conductor->round, "%s: %s", name_at(conductor, seat), answer.size ? hermes_error_message() : "refused");
    paillier_run_excuse(conductor->run, seat);
    conductor->refusals++;
    return HERMES_OK;
}

static hermes_status ask_in_turn(struct conductor *conductor)
{
    for (size_t seat = 0; seat < paillier_run_seats(conductor->run); seat++) {
        if (!paillier_run_is_due(conductor->run, seat))
            continue;
        TRY(requests_post_one(conductor->run, seat, conductor->round->room));
        TRY(take_answer(conductor, hermes_now_ms() + conductor->round->options->step_ms));
    }
    return HERMES_OK;
}

/* Members who have lost the run, by a restart, refuse. With too many of them it can never be opened. */
static bool can_still_open(const struct conductor *conductor)
{
    const struct paillier_threshold *key = conductor->round->threshold_key;
    size_t seats = paillier_run_seats(conductor->run);
    bool needs_partials = key && paillier_run_step(conductor->run) == PAILLIER_AGREE;

    return seats - conductor->refusals >= (needs_partials ? paillier_threshold_needed(key) : seats / 2 + 1);
}

/* HERMES_ERR_TIMEOUT means that the run is over. */
static hermes_status finish_step(struct conductor *conductor)
{
    uint64_t deadline_ms = hermes_now_ms() + conductor->round->options->step_ms;
    enum paillier_step step = paillier_run_step(conductor->run);

    for (;;) {
        REQUIRE(step < PAILLIER_AGREE || can_still_open(conductor), HERMES_ERR_TIMEOUT,
                "too many members have refused %s", paillier_step_name(step));
        if (!paillier_run_is_ready(conductor->run)) {
            hermes_status taken = take_answer(conductor, deadline_ms);
            if (taken == HERMES_OK)
                continue;
            if (taken != HERMES_ERR_TIMEOUT)
                return taken;
        }
        hermes_status advanced = paillier_run_advance(conductor->run);
        if (advanced != HERMES_ERR_BUSY)
            return advanced;
        report(conductor->round, "%s; waiting for more", hermes_error_message());
        deadline_ms = HERMES_NEVER;
    }
}

static hermes_status run_until(struct conductor *conductor, enum paillier_step last)
{
    struct round *round = conductor->round;

    while (paillier_run_step(conductor->run) < last) {
        report(round, "%s", paillier_step_name(paillier_run_step(conductor->run)));
        conductor->refusals = 0;
        TRY(round->options->sequential ? ask_in_turn(conductor) : requests_post_all(conductor->run, round->room));
        hermes_status status = finish_step(conductor);
        mailroom_withdraw(round->room);
        TRY(status);
    }
    return HERMES_OK;
}

static struct paillier_trust trust_of(struct conductor *conductor)
{
    struct paillier_trust trust = roll_trust(&conductor->roll);

    trust.least_contributors = conductor->round->options->least_contributors;
    return trust;
}

static hermes_status begin_run(struct conductor *conductor, uint64_t gather_until_ms)
{
    struct round *round = conductor->round;
    struct paillier_trust trust = trust_of(conductor);
    AUTO_BUFFER struct hermes_buffer seats = {0};

    TRY(mailroom_gather(round->room, round->least, gather_until_ms, &seats));
    struct paillier_plan plan = {.kpi = round->kpi.definition.kpi,
                                 .period = round->key.period,
                                 .layout = round->options->layout,
                                 .seats = (const struct paillier_seat *)seats.data,
                                 .count = seats.size / sizeof *plan.seats};
    report(round, "a run begins with %zu members", plan.count);
    TRY(store_refresh_roll(conductor->store, &conductor->roll, round->options->identity));
    TRY(store_begin_run(conductor->store, round->key));
    return paillier_run_new(&conductor->run, &plan, &trust, round->threshold_key);
}

/* Nothing has been opened before AGREE, so a run that fails is started afresh without those who were missing. */
static hermes_status reach_agreement(struct conductor *conductor)
{
    struct round *round = conductor->round;

    report(round, "gathering the members");
    for (uint64_t gather_until_ms = hermes_now_ms() + round->options->gather_ms;; gather_until_ms = 0) {
        TRY(begin_run(conductor, gather_until_ms));
        hermes_status status = run_until(conductor, PAILLIER_AGREE);
        if (status != HERMES_ERR_TIMEOUT)
            return status == HERMES_OK ? store_save_checkpoint(conductor->store, round->key, conductor->run) : status;

        report(round, "%s", hermes_error_message());
        for (size_t seat = 0; seat < paillier_run_seats(conductor->run); seat++) {
            if (!paillier_run_is_absent(conductor->run, seat))
                continue;
            report(round, "%s has dropped out", name_at(conductor, seat));
            mailroom_bar(round->room, paillier_run_id(conductor->run, seat));
        }
        paillier_run_free(TAKE(conductor->run));
    }
}

static hermes_status conduct(struct round *round)
{
    CLEANUP(conductor_free) struct conductor conductor = {.round = round};
    AUTO_BUFFER struct hermes_buffer checkpoint = {0};
    struct paillier_trust trust = trust_of(&conductor);

    TRY(store_open(&conductor.store, round->options->database, false));
    TRY(store_refresh_roll(conductor.store, &conductor.roll, round->options->identity));
    TRY(store_checkpoint(conductor.store, round->key, &checkpoint));
    if (checkpoint.size > 0) {
        report(round, "resuming the stored run");
        TRY(paillier_run_resume(&conductor.run, hermes_buffer_bytes(&checkpoint), &trust, round->threshold_key));
    } else {
        TRY(reach_agreement(&conductor));
    }

    hermes_status status = run_until(&conductor, PAILLIER_DONE);
    if (status == HERMES_ERR_TIMEOUT) { /* the ledgers keep those who did agree out of the next run */
        report(round, "%s; the run is dropped", hermes_error_message());
        return store_drop_checkpoint(conductor.store, round->key);
    }
    TRY(status);
    TRY(store_save_result(conductor.store, round->key, conductor.run));
    report(round, "the result of %zu members is stored", paillier_run_seats(conductor.run));
    return HERMES_OK;
}

static void *round_thread(void *argument)
{
    struct round *round = argument;
    hermes_status status = conduct(round);

    round->failed = status != HERMES_OK && status != HERMES_ERR_UNREACHABLE;
    if (status != HERMES_OK)
        report(round, "%s", hermes_error_message());
    round->ended = true;
    eventfd_write(round->wake_fd, 1);
    return NULL;
}

hermes_status round_start(struct round *round, struct database *store, const struct roll *roll)
{
    const struct paillier_kpi *kpi = &round->kpi.definition.kpi;
    AUTO_BUFFER struct hermes_buffer seats = {0};

    round->least = round->options->least_contributors ? round->options->least_contributors : PAILLIER_MIN_CONTRIBUTORS;
    if (kpi->threshold) {
        TRY(dealing_key(&round->threshold_key, roll, kpi->key_hash));
        if (round->least < paillier_threshold_needed(round->threshold_key))
            round->least = paillier_threshold_needed(round->threshold_key);
    }
    TRY(store_candidates(store, round->key, &seats));

    size_t count = seats.size / sizeof(struct paillier_seat);
    REQUIRE(count >= round->least, HERMES_ERR_LIMIT,
            "too few members: the peer group has %zu contributors of %zu needed", count, round->least);
    REQUIRE(count <= PAILLIER_MAX_CONTRIBUTORS, HERMES_ERR_LIMIT, "a peer group has at most %d contributors",
            PAILLIER_MAX_CONTRIBUTORS);
    TRY(mailroom_new(&round->room, (const struct paillier_seat *)seats.data, count, round->wake_fd));
    round->started = pthread_create(&round->thread, NULL, round_thread, round) == 0;
    REQUIRE(round->started, HERMES_ERR_SYSTEM, "cannot start a thread");
    return HERMES_OK;
}

void round_free(struct round *round)
{
    if (round->started) {
        mailroom_close(round->room);
        pthread_join(round->thread, NULL);
    }
    mailroom_free(round->room, round->failed ? "the round has failed, as the provider's log explains" : NULL);
    paillier_threshold_free(round->threshold_key);
    free(round);
}
