#include "controller/controller.h"

enum {
    MAX_RETRIES = 2,
    FIRST_BACKOFF_MS = 100
};

static bool is_keying(enum member_state state)
{
    return state != UNKEYED && state != KEYED;
}

static bool is_in_flight(enum member_state state)
{
    return state >= ASKED && state <= CONFIRMING;
}

void ccbke_member_set_deadline(struct member *member, uint64_t deadline_ms)
{
    member->deadline_ms = deadline_ms;
    member->controller->next_deadline_ms = MIN(member->controller->next_deadline_ms, deadline_ms);
}

void ccbke_member_enter(struct member *member, enum member_state state)
{
    struct ccbke_controller *controller = member->controller;

    controller->keying += (size_t)is_keying(state) - is_keying(member->state);
    controller->in_flight += (size_t)is_in_flight(state) - is_in_flight(member->state);
    if (member->state == DUE)
        TAILQ_REMOVE(&controller->due, member, in_line);
    if (state == DUE)
        TAILQ_INSERT_TAIL(&controller->due, member, in_line);
    member->state = state;
    member->deadline_ms = HERMES_NEVER;
    if (state == ASKED || state == PROVING || state == CONFIRMING)
        ccbke_member_set_deadline(member, ccbke_party_now(&controller->party) + controller->options.timeout_ms);
}

void ccbke_member_start(struct member *member, bool rekeying)
{
    if (is_keying(member->state))
        return;
    member->retries = 0;
    member->rekeying = rekeying;
    ccbke_member_enter(member, member->channel ? DRAINING : DUE);
    ccbke_session_wake(member);
}

void ccbke_member_note(struct member *member, hermes_status status)
{
    free(member->cause);
    member->cause = status == HERMES_OK ? NULL : strdup(hermes_error_message());
    member->failure = status;
}

static void settle(struct member *member, enum member_state state)
{
    const struct ccbke_controller_options *options = &member->controller->options;

    ccbke_member_enter(member, state);
    if (options->settled)
        options->settled(options->context, member->entry->number);
}

static void clear_attempt(struct member *member)
{
    ccbke_batch_leave(member);
    hermes_buffer_free(&member->inbox);
    hermes_buffer_free(&member->k1);
    if (member->secrets)
        sodium_memzero(&member->secrets->exchange, sizeof member->secrets->exchange);
}

static void abandon(struct member *member)
{
    clear_attempt(member);
    ccbke_session_end(member);
    stream_hang_up(&member->stream);
}

static void forget_keys(struct member *member)
{
    ccbke_peer_free(&member->peer);
    hermes_secret_free(TAKE(member->secrets));
}

void ccbke_member_succeed(struct member *member)
{
    clear_attempt(member);
    settle(member, KEYED);
}

/* A wrong tag in rekeying shows only that the keys are out of step, which four rounds repair. */
static bool may_pass(const struct member *member, hermes_status status)
{
    if (status == HERMES_ERR_VERIFY)
        return member->rekeying;
    return status != HERMES_ERR_DENIED && status != HERMES_ERR_VERSION && status != HERMES_ERR_STALE;
}

void ccbke_member_fail(struct member *member, hermes_status status)
{
    ccbke_member_note(member, status);
    abandon(member);
    if (member->rekeying && status == HERMES_ERR_NOT_FOUND) { /* the node has restarted */
        member->rekeying = false;
        ccbke_member_enter(member, DUE);
    } else if (member->retries < MAX_RETRIES && may_pass(member, status)) {
        uint32_t backoff_ms = FIRST_BACKOFF_MS << member->retries++;
        member->rekeying &= member->retries < MAX_RETRIES;
        ccbke_member_enter(member, BACKING_OFF);
        ccbke_member_set_deadline(member, ccbke_party_now(&member->controller->party) + backoff_ms +
                                              randombytes_uniform(backoff_ms));
    } else {
        forget_keys(member);
        settle(member, UNKEYED);
    }
}

void ccbke_member_deadline_passed(struct member *member)
{
    member->deadline_ms = HERMES_NEVER;
    if (member->state == BACKING_OFF)
        ccbke_member_enter(member, DUE);
    else if (is_in_flight(member->state))
        ccbke_member_fail(member,
                          FAIL(HERMES_ERR_TIMEOUT, "no answer within %u ms", member->controller->options.timeout_ms));
    else
        ccbke_session_wake(member);
}

/* A node speaks only when spoken to, one frame at a time. */
static hermes_status take_answer(struct member *member, struct hermes_bytes bytes)
{
    struct graphene_frame frame;

    REQUIRE(member->state == ASKED || member->state == PROVING, HERMES_ERR_MALFORMED, "the node spoke out of turn");
    write_bytes(&member->inbox, bytes);
    TRY(hermes_buffer_status(&member->inbox));
    TRY_IN(graphene_frame_parse(&frame, hermes_buffer_bytes(&member->inbox), GRAPHENE_HANDSHAKE_LIMIT),
           "the peer does not speak CCBKE");
    if (frame.whole.size == 0)
        return HERMES_OK;
    TRY(graphene_hint_status(&frame));

    uint8_t expected = member->state == PROVING ? CCBKE_R4 : member->rekeying ? CCBKE_K2 : CCBKE_R2;
    REQUIRE(frame.type == expected && frame.whole.size == member->inbox.size, HERMES_ERR_MALFORMED,
            "the node's answer is not the one that was due");
    if (expected == CCBKE_R4)
        return ccbke_exchange_take_r4(member, &frame);
    TRY(member->rekeying ? ccbke_rekey_take_k2(member, &frame) : ccbke_exchange_take_r2(member, &frame));
    ccbke_batch_join_wave(member);
    return HERMES_OK;
}

static void on_bytes(void *owner, struct hermes_bytes bytes)
{
    struct member *member = owner;
    hermes_status status = HERMES_OK;

    if (member->channel)
        ccbke_session_receive(member, bytes);
    else if (member->state == DUE)
        stream_hang_up(&member->stream); /* the last words of the old session */
    else
        status = take_answer(member, bytes);
    if (status != HERMES_OK)
        ccbke_member_fail(member, status);
}

static void on_lost(void *owner)
{
    struct member *member = owner;

    if (is_in_flight(member->state) && !member->confirmation_ended)
        ccbke_member_fail(member, HERMES_ERR_UNREACHABLE);
    else if (member->channel)
        ccbke_session_link_lost(member);
}

void ccbke_member_init(struct member *member, struct ccbke_controller *controller, const struct ccbke_entry *entry,
                       struct ccbke_network *network)
{
    *member = (struct member){.controller = controller,
                              .entry = entry,
                              .stream = {on_bytes, on_lost, member, network},
                              .deadline_ms = HERMES_NEVER};
}

void ccbke_member_free(struct member *member)
{
    abandon(member);
    forget_keys(member);
    free(member->cause);
}
