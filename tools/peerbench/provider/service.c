#include "provider/service.h"

#include <string.h>

#include <hermes/clock.h>

#include "provider/grouping.h"
#include "provider/keyring.h"
#include "provider/tallies.h"

enum {
    MAX_ROUNDS_OPENED = 4 /* by one member for one KPI at a time, so that nobody can use up the threads */
};

struct request {
    const uint8_t *member;
    struct stored_kpi kpi; /* all requests but that for the roll start with a KPI's name */
    struct hermes_reader body;
    struct graphene_call **call;
    struct hermes_buffer *reply;
};

hermes_status service_identify(struct service *service, struct hermes_bytes channel_key,
                               const struct roll_member **member)
{
    TRY(store_refresh_roll(service->store, &service->roll, service->options->identity));
    *member = roll_find_channel(&service->roll, channel_key);
    REQUIRE(*member && !(*member)->revoked, HERMES_ERR_DENIED, "this member is not on the roll, or was revoked");
    return HERMES_OK;
}

static hermes_status send_roll(struct service *service, struct request *request)
{
    uint64_t known = hermes_read_u64(&request->body);

    TRY(hermes_reader_end(&request->body, "request"));
    return known < service->roll.serial ? store_roll_encoding(service->store, request->reply) : HERMES_OK;
}

static hermes_status send_definition(__attribute__((unused)) struct service *service, struct request *request)
{
    definition_write(request->reply, &request->kpi.definition);
    return hermes_reader_end(&request->body, "request");
}

static hermes_status register_member(struct service *service, struct request *request)
{
    return grouping_register(service->store, &request->kpi, request->member, hermes_read_rest(&request->body));
}

static hermes_status remove_member(struct service *service, struct request *request)
{
    TRY(hermes_reader_end(&request->body, "request"));
    return grouping_leave(service->store, &request->kpi, request->member);
}

static hermes_status send_result(struct service *service, struct request *request)
{
    uint32_t period = hermes_read_u32(&request->body);

    TRY(hermes_reader_end(&request->body, "request"));
    return store_next_result(service->store, request->kpi.id, period, request->member, request->reply);
}

static hermes_status find_standing(struct service *service, struct request *request, const struct poll *poll,
                                   struct standing *standing)
{
    struct stored_kpi *kpi = &request->kpi;
    struct paillier_kpi definition = kpi->definition.kpi;
    uint32_t period = poll->period;

    TRY(paillier_period_check(&definition, period, hermes_unix_time()));
    TRY(store_standing(service->store, kpi->id, period, request->member, standing));
    if (!standing->seated && (!standing->in_cohort || poll->kind == POLL_ARRIVE)) {
        /* Rests end at anybody's arrival, or the round would not wait for those who are back. */
        TRY((standing->in_cohort ? grouping_end_rests : grouping_prepare)(service->store, kpi, period));
        TRY(store_find_kpi(service->store, definition.name, kpi));
        TRY(store_standing(service->store, kpi->id, period, request->member, standing));
    }
    if (standing->seated)
        return HERMES_OK;
    REQUIRE(standing->key.group != 0, HERMES_ERR_LIMIT, "too few members: a peer group needs %d who have registered",
            PAILLIER_MIN_CONTRIBUTORS);
    REQUIRE(standing->in_cohort, HERMES_ERR_DENIED,
            "this member can fetch results but not yet contribute: newcomers start %d at a time, and those whose "
            "cohort has lost a member rest for %d periods",
            PAILLIER_MIN_COHORT, PAILLIER_COOLDOWN);
    REQUIRE(standing->progress == RUN_NOT_STORED, HERMES_ERR_DENIED,
            "the period has been computed without this member, because it or another of its cohort was missing");
    return HERMES_OK;
}

static hermes_status open_round(struct service *service, const struct request *request, struct run_key key,
                                struct round **out)
{
    size_t opened = 0;

    for (const struct round *other = service->rounds; other; other = other->next)
        opened += other->key.kpi == key.kpi && memcmp(other->opener, request->member, KEY_SIZE) == 0;
    REQUIRE(opened < MAX_ROUNDS_OPENED, HERMES_ERR_BUSY, "this member has begun too many rounds");

    AUTO(round_free) struct round *round = calloc(1, sizeof *round);
    REQUIRE_MEMORY(round);
    round->options = service->options;
    round->kpi = request->kpi;
    round->key = key;
    round->wake_fd = service->wake_fd;
    memcpy(round->opener, request->member, KEY_SIZE);
    TRY(round_start(round, service->store, &service->roll));
    round->next = service->rounds;
    *out = service->rounds = TAKE(round);
    return HERMES_OK;
}

/* A round that is still gathering a group which has changed since makes way for a new one. */
static struct round *find_round(struct service *service, const struct stored_kpi *kpi, struct run_key key)
{
    struct round **link = &service->rounds;

    while (*link &&
           ((*link)->key.kpi != key.kpi || (*link)->key.period != key.period || (*link)->key.group != key.group))
        link = &(*link)->next;

    struct round *round = *link;
    if (!round || round->kpi.generation == kpi->generation || !mailroom_close_if_gathering(round->room))
        return round;
    *link = round->next;
    round_free(round);
    return NULL;
}

static hermes_status take_poll(struct service *service, struct request *request)
{
    struct standing standing;
    struct poll poll;

    TRY(poll_read(&poll, &request->body));
    TRY(find_standing(service, request, &poll, &standing));
    if (standing.progress == RUN_DONE) {
        news_write(request->reply, &(struct news){.kind = NEWS_DONE, .roll_serial = service->roll.serial});
        return HERMES_OK;
    }
    TRY(roll_check(&service->roll, request->member));

    struct round *round = find_round(service, &request->kpi, standing.key);
    if (!round)
        TRY(open_round(service, request, standing.key, &round));
    TRY(mailroom_receive(round->room, request->member, &poll, *request->call));
    *request->call = NULL;
    mailroom_deliver(round->room, service->roll.serial);
    return HERMES_OK;
}

/* Every request about tallies first closes those that are due, so the provider needs no timer. */
static hermes_status prepare_tallies(struct service *service, const struct request *request)
{
    TRY(keyring_place(service->store, &request->kpi, request->member));
    return tallies_tend(service->store, &request->kpi);
}

static hermes_status send_agenda(struct service *service, struct request *request)
{
    TRY(prepare_tallies(service, request));
    TRY(keyring_take_offer(service->store, &request->kpi, request->member, hermes_read_rest(&request->body)));
    return tallies_agenda(service->store, &request->kpi, request->member, request->reply);
}

static hermes_status serve_tally(struct service *service, struct request *request, tally_action *act)
{
    struct tally_request asked = {.kpi = &request->kpi, .member = request->member};

    asked.period = hermes_read_u32(&request->body);
    asked.body = hermes_read_rest(&request->body);
    TRY(hermes_reader_status(&request->body, "request"));
    TRY(prepare_tallies(service, request));
    return act(service->store, &asked, request->reply);
}

static hermes_status send_tally(struct service *service, struct request *request)
{
    return serve_tally(service, request, tallies_show);
}

static hermes_status take_submission(struct service *service, struct request *request)
{
    TRY(roll_check(&service->roll, request->member));
    return serve_tally(service, request, tallies_submit);
}

static hermes_status take_check_in(struct service *service, struct request *request)
{
    return serve_tally(service, request, tallies_check_in);
}

static const struct {
    hermes_status (*handle)(struct service *, struct request *);
    enum {
        ANY_KPI,
        RUN_KPI,
        TALLIED_KPI
    } serves;
} handlers[REQUEST_TYPES] = {
    [REQUEST_ROLL] = {send_roll},
    [REQUEST_DEFINITION] = {send_definition},
    [REQUEST_REGISTER] = {register_member},
    [REQUEST_LEAVE] = {remove_member},
    [REQUEST_POLL] = {take_poll, RUN_KPI},
    [REQUEST_RESULT] = {send_result, RUN_KPI},
    [REQUEST_AGENDA] = {send_agenda, TALLIED_KPI},
    [REQUEST_TALLY] = {send_tally, TALLIED_KPI},
    [REQUEST_SUBMIT] = {take_submission, TALLIED_KPI},
    [REQUEST_CHECK_IN] = {take_check_in, TALLIED_KPI},
};

hermes_status service_handle(struct service *service, const uint8_t *member, struct hermes_bytes payload,
                             struct graphene_call **call, struct hermes_buffer *reply)
{
    struct request request = {.member = member, .body = hermes_reader_of(payload), .call = call, .reply = reply};
    uint8_t version = hermes_read_u8(&request.body);
    uint8_t type = hermes_read_u8(&request.body);

    REQUIRE(version == WIRE_VERSION && type < REQUEST_TYPES && handlers[type].handle, HERMES_ERR_VERSION,
            "request %u of version %u is unknown", type, version);
    if (type != REQUEST_ROLL) {
        char name[PAILLIER_NAME_SIZE];
        hermes_read_text(&request.body, name, sizeof name);
        TRY(hermes_reader_status(&request.body, "name of a KPI"));
        TRY(store_find_kpi(service->store, name, &request.kpi));
        REQUIRE(handlers[type].serves != (request.kpi.definition.kpi.tallied ? RUN_KPI : TALLIED_KPI),
                HERMES_ERR_INVALID, "request %u does not suit %s", type, name);
    }
    TRY(handlers[type].handle(service, &request));
    return hermes_buffer_status(reply);
}

void service_tend(struct service *service)
{
    for (struct round **link = &service->rounds; *link;) {
        struct round *round = *link;
        if (round->ended) {
            *link = round->next;
            round_free(round);
        } else {
            mailroom_deliver(round->room, service->roll.serial);
            link = &round->next;
        }
    }
}

void service_end_rounds(struct service *service)
{
    while (service->rounds) {
        struct round *round = service->rounds;
        service->rounds = round->next;
        round_free(round);
    }
}
