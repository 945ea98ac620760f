#include "member/attend.h"

#include <hermes/clock.h>

#include "common/dealing.h"
#include "common/threads.h"

enum {
    FIRST_PAUSE_MS = 100,
    LONGEST_PAUSE_MS = 5000
};

DEFINE_AUTO(struct paillier_member, paillier_member_free)

static hermes_status sign(void *context, const char *label, struct hermes_bytes data,
                          uint8_t signature[PAILLIER_SIGNATURE_SIZE])
{
    const struct attendance *attendance = context;

    return identity_sign(attendance->identity, label, data, signature);
}

static hermes_status store(void *context, const struct paillier_ledger *ledger)
{
    struct attendance *attendance = context;

    TRY(attendance->store(attendance->context, ledger));
    attendance->ledger = *ledger;
    return HERMES_OK;
}

static bool may_pass(hermes_status status)
{
    return status == HERMES_ERR_UNREACHABLE || status == HERMES_ERR_TIMEOUT || status == HERMES_ERR_BUSY ||
           status == HERMES_ERR_STALE || status == HERMES_ERR_UNKNOWN_OUTCOME;
}

static hermes_status poll_once(const struct attendance *attendance, const struct poll *poll,
                               struct hermes_buffer *reply, struct news *news)
{
    AUTO_BUFFER struct hermes_buffer body = {0};

    poll_write(&body, poll);
    TRY(link_call(attendance->link, REQUEST_POLL, attendance->kpi.name, &body, reply));
    return news_read(news, hermes_buffer_bytes(reply));
}

/* The run's key lives in this process alone, so it outwaits a provider that is restarting. */
static hermes_status poll_patiently(const struct attendance *attendance, const struct poll *poll,
                                    struct hermes_buffer *reply, struct news *news)
{
    for (unsigned pause_ms = FIRST_PAUSE_MS;; pause_ms += pause_ms < LONGEST_PAUSE_MS ? pause_ms / 2 : 0) {
        REQUIRE(hermes_now_ms() < attendance->deadline_ms, HERMES_ERR_TIMEOUT, "the round did not end in time");
        hermes_status status = poll_once(attendance, poll, reply, news);
        if (status == HERMES_OK)
            status = attendance->observe(attendance->context, news);
        if (!may_pass(status))
            return status;
        TRY(attendance->observe(attendance->context, NULL));
        threads_sleep(pause_ms);
    }
}

/* The provider learns that there was a refusal, and not why. */
static hermes_status refuse_and_leave(const struct attendance *attendance, uint64_t ticket, hermes_status cause)
{
    AUTO_BUFFER struct hermes_buffer message = {0};
    AUTO_BUFFER struct hermes_buffer reply = {0};
    struct poll poll = {.period = attendance->period, .kind = POLL_REFUSE, .ticket = ticket};
    struct news news;

    hermes_write_format(&message, "%s", hermes_error_message());
    TRY(hermes_buffer_status(&message));
    IGNORE(poll_once(attendance, &poll, &reply, &news)); /* it only saves the others a wait */
    return FAIL(cause, "refused the provider's request: %s", (const char *)message.data);
}

static hermes_status serve(struct attendance *attendance, struct paillier_member *member)
{
    AUTO_BUFFER struct hermes_buffer answer = {0};
    struct poll poll = {.period = attendance->period, .kind = POLL_ARRIVE};

    for (;;) {
        AUTO_BUFFER struct hermes_buffer reply = {0};
        struct news news = {0};

        TRY(poll_patiently(attendance, &poll, &reply, &news));
        if (news.kind == NEWS_DONE)
            return HERMES_OK;
        hermes_buffer_free(&answer);
        poll = (struct poll){.period = attendance->period, .kind = POLL_IDLE, .ticket = news.ticket};
        if (news.kind == NEWS_WAIT)
            continue;

        hermes_status status = paillier_member_handle(member, news.work, &answer);
        bool awaits_next_run = status == HERMES_ERR_STALE && attendance->ledger.spent_until <= attendance->period;
        if (status != HERMES_OK && !awaits_next_run)
            return refuse_and_leave(attendance, news.ticket, status);
        poll.kind = status == HERMES_OK ? POLL_ANSWER : POLL_REFUSE;
        poll.answer = hermes_buffer_bytes(&answer);
    }
}

hermes_status attend(struct attendance *attendance)
{
    AUTO(paillier_threshold_free) struct paillier_threshold *key = NULL;
    AUTO_BUFFER struct hermes_buffer share = {.secret = true};
    AUTO(paillier_member_free) struct paillier_member *member = NULL;

    if (attendance->kpi.threshold) {
        TRY(dealing_key(&key, attendance->roll, attendance->kpi.key_hash));
        TRY(dealing_share(&share, attendance->roll, attendance->kpi.key_hash, attendance->identity));
    }

    struct paillier_member_options options = {.kpi = attendance->kpi,
                                              .period = attendance->period,
                                              .value = attendance->value,
                                              .unix_time = hermes_unix_time(),
                                              .ledger = attendance->ledger,
                                              .trust = roll_trust(attendance->roll),
                                              .credential = HERMES_BYTES(attendance->identity->keys.sign, KEY_SIZE),
                                              .threshold_key = key,
                                              .share = hermes_buffer_bytes(&share),
                                              .sign = sign,
                                              .store = store,
                                              .context = attendance};
    options.trust.least_contributors = attendance->least_contributors;
    TRY(paillier_member_new(&member, &options));
    return serve(attendance, member);
}
