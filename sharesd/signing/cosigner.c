#include "signing/cosigner.h"

#include <string.h>

#include <cluster/wire.h>
#include <hermes/clock.h>
#include <hermes/flow.h>

#include "network/dialer.h"
#include "network/reply.h"
#include "process.h"
#include "report/counters.h"
#include "report/log.h"
#include "signing/freshness.h"

enum {
    PLACES_PER_WORKER = 2 /* one step to compute and one in hand, so that a worker never waits for the loop */
};

struct cosigner {
    struct cosigner_options options;
    struct joint *joint;
    struct dialer *dialer; /* its own, so that a refresh and a signature never wait for each other */
    struct event *pump, *timer;
    uint64_t timer_ms;
    unsigned places_taken;
    bool sending, stopped;
    struct clock_reading clocks;
};

DEFINE_AUTO(struct cosigner, cosigner_free)

struct joint_name joint_name_of(const uint8_t bytes[JOINT_NAME_SIZE])
{
    struct joint_name name;

    memcpy(name.bytes, bytes, sizeof name.bytes);
    return name;
}

/* Gives the time for a call into the engine, and has the pump run after it. Nothing is sent without this look at the
 * clocks, whose jump is the only sign that user space gets of being resumed from an image. */
static uint64_t enter(struct cosigner *cosigner)
{
    struct clock_reading before = cosigner->clocks;
    uint64_t now = hermes_now_ms();

    cosigner->clocks = clocks_read();
    if (clocks_jumped(&before, &cosigner->clocks)) {
        count(&counters.clock_jumps);
        joint_forget(cosigner->joint, now);
    }
    event_active(cosigner->pump, 0, 0);
    return now;
}

/* ---- Arithmetic ---- */

struct step_chore {
    struct chore chore;
    struct cosigner *cosigner;
    struct joint_step *step;
};

/* A long step takes both, or the rounds of runs would queue behind two of them. */
static unsigned places_for(const struct joint_step *step)
{
    return joint_step_is_brief(step) ? 1 : PLACES_PER_WORKER;
}

static void compute_step(struct chore *chore)
{
    joint_step_compute(((struct step_chore *)chore)->step);
}

static void on_step_done(struct letter *letter)
{
    AUTO_FREE struct step_chore *done = (struct step_chore *)letter;

    done->cosigner->places_taken -= places_for(done->step);
    joint_step_finish(done->cosigner->joint, enter(done->cosigner), done->step);
}

static void hand_out(struct cosigner *cosigner, struct joint_step *step)
{
    struct step_chore *chore = NEW(struct step_chore);

    *chore = (struct step_chore){{.letter.open = on_step_done, .compute = compute_step}, cosigner, step};
    cosigner->places_taken += places_for(step);
    workers_submit_chore(cosigner->options.workers, &chore->chore);
}

static struct joint_step *next_step(const struct cosigner *cosigner, uint64_t now)
{
    bool room = cosigner->places_taken < PLACES_PER_WORKER * workers_count(cosigner->options.workers);

    return room ? joint_next_step(cosigner->joint, now) : NULL;
}

static void set_timer(struct cosigner *cosigner, uint64_t due_ms)
{
    if (due_ms >= cosigner->timer_ms)
        return;

    int wait_ms = hermes_ms_until(due_ms);
    cosigner->timer_ms = due_ms;
    event_add(cosigner->timer, &(struct timeval){.tv_sec = wait_ms / 1000, .tv_usec = wait_ms % 1000 * 1000L});
}

/* Waking a worker, and being woken by it, would add a good part to a brief step. So an idle node computes a lone one
 * here. */
static void on_pump(__attribute__((unused)) evutil_socket_t fd, __attribute__((unused)) short what, void *context)
{
    struct cosigner *cosigner = context;
    uint64_t now = hermes_now_ms();

    joint_tick(cosigner->joint, now);
    struct joint_step *first = next_step(cosigner, now);
    bool is_brief = first && joint_step_is_brief(first);
    struct joint_step *second = is_brief ? next_step(cosigner, now) : NULL;
    if (is_brief && !second && workers_are_idle(cosigner->options.workers)) {
        joint_step_compute(first);
        joint_step_finish(cosigner->joint, enter(cosigner), first);
        return;
    }
    if (first)
        hand_out(cosigner, first);
    if (second)
        hand_out(cosigner, second);
    for (struct joint_step *more; (more = next_step(cosigner, now));)
        hand_out(cosigner, more);
    set_timer(cosigner, joint_tick(cosigner->joint, now));
}

static void on_timer(__attribute__((unused)) evutil_socket_t fd, __attribute__((unused)) short what, void *context)
{
    struct cosigner *cosigner = context;

    cosigner->timer_ms = HERMES_NEVER;
    enter(cosigner);
}

/* ---- What the engine asks for ---- */

static const struct served_key *key_named(const struct cosigner *cosigner, const struct joint_name *name)
{
    struct key_id id;

    memcpy(id.bytes, name->bytes, sizeof id.bytes);
    return keyring_find(cosigner->options.keyring, &id);
}

static const struct member *member_named(const struct served_key *key, const struct joint_name *name)
{
    struct channel_key peer;

    memcpy(peer.bytes, name->bytes, sizeof peer.bytes);
    return key_state_member(key->state, &peer);
}

struct peer_call {
    struct letter letter;
    struct outbound outbound;
    struct cosigner *cosigner;
    struct joint_call *call;
};

static void fail_call(struct letter *letter)
{
    AUTO_FREE struct peer_call *call = (struct peer_call *)letter;

    joint_fail(call->cosigner->joint, enter(call->cosigner), call->call);
}

static void on_call_done(struct outbound *outbound, hermes_status status, struct hermes_bytes reply)
{
    struct peer_call *call = (struct peer_call *)((char *)outbound - offsetof(struct peer_call, outbound));
    struct cosigner *cosigner = call->cosigner;
    struct hermes_reader in;

    if (cosigner->sending) { /* the engine must return first */
        mailbox_post(cosigner->options.mailbox, &call->letter);
    } else if (status != HERMES_OK || reply_open(&in, reply) != HERMES_OK) {
        fail_call(&call->letter);
    } else {
        joint_complete(cosigner->joint, enter(cosigner), call->call, in.rest);
        free(call);
    }
}

static void send_request(void *context, const struct joint_dispatch *dispatch)
{
    struct cosigner *cosigner = context;
    const struct member *member = member_named(key_named(cosigner, dispatch->key), dispatch->peer);
    struct peer_call *call = NEW(struct peer_call);

    call->letter.open = fail_call;
    call->cosigner = cosigner;
    call->call = dispatch->call;
    call->outbound.request = dispatch->request;
    call->outbound.deadline_ms = dispatch->deadline_ms;
    call->outbound.link_since_ms = dispatch->since_ms;
    call->outbound.may_wait = true;
    call->outbound.done = on_call_done;
    if (!member || cosigner->stopped) {
        hermes_buffer_free(&call->outbound.request);
        mailbox_post(cosigner->options.mailbox, &call->letter);
        return;
    }
    call->outbound.to = *member;
    cosigner->sending = true;
    dialer_send(cosigner->dialer, &call->outbound);
    cosigner->sending = false;
}

static void begin_request(struct hermes_buffer *out)
{
    request_begin(out, REQUEST_JOINT);
}

static void write_fresh(__attribute__((unused)) void *context, struct hermes_buffer *out)
{
    freshness_write(out);
}

static void respond(__attribute__((unused)) void *context, void *call, const struct hermes_buffer *reply)
{
    reply_send(call, reply);
}

static void finish(void *context, void *order, const struct joint_outcome *outcome)
{
    ((struct cosigner *)context)->options.finish(order, outcome);
}

static void count_pairing(__attribute__((unused)) void *context)
{
    count(&counters.pairings);
}

static void raise_alarm(void *context, const struct joint_name *key_name, const struct joint_name *peer,
                        const char *check)
{
    const struct cosigner *cosigner = context;
    const struct served_key *key = key_named(cosigner, key_name);
    const struct member *member = peer ? member_named(key, peer) : NULL;
    const char *name = key->state->roster->name;

    count(&counters.alarms);
    if (member)
        cosigner->options.barred(cosigner->options.context, &key->state->roster->key_id, &member->identity.channel);
    if (peer)
        log_warning("alarm: key %s: node %s failed a check of joint signing (%s), and is barred for %d s", name,
                    member ? member->name : "-", check, JOINT_BAR_MS / 1000);
    else
        log_warning("alarm: key %s: one of the nodes that signed together used a wrong share", name);
}

/* ---- The interface ---- */

hermes_status cosigner_new(struct cosigner **out, const struct cosigner_options *options)
{
    AUTO(cosigner_free) struct cosigner *cosigner = NEW(struct cosigner);
    struct joint_io io = {
        .context = cosigner,
        .begin_request = begin_request,
        .begin_reply = reply_begin,
        .fresh = write_fresh,
        .send = send_request,
        .respond = respond,
        .finish = finish,
        .paired = count_pairing,
        .alarm = raise_alarm,
    };

    cosigner->options = *options;
    cosigner->dialer = dialer_new(options->base, options->identity);
    cosigner->pump = or_exit(event_new(options->base, -1, 0, on_pump, cosigner));
    cosigner->timer = or_exit(evtimer_new(options->base, on_timer, cosigner));
    cosigner->timer_ms = HERMES_NEVER;
    cosigner->clocks = clocks_read();
    TRY(joint_new(&cosigner->joint, &io));
    *out = TAKE(cosigner);
    return HERMES_OK;
}

void cosigner_stop(struct cosigner *cosigner)
{
    if (!cosigner)
        return;
    cosigner->stopped = true;
    dialer_free(TAKE(cosigner->dialer));
}

void cosigner_free(struct cosigner *cosigner)
{
    if (!cosigner)
        return;
    cosigner_stop(cosigner);
    joint_free(cosigner->joint);
    event_free(cosigner->pump);
    event_free(cosigner->timer);
    free(cosigner);
}

/* NULL for a pending share whose roster has been replaced. */
static const struct roster *roster_of(const struct key_state *state, const struct record *record)
{
    const struct roster *in_force = state->floor_roster;

    if (in_force && in_force->envelope.stamp.version == record->id.roster_version)
        return in_force;
    return state->roster->envelope.stamp.version == record->id.roster_version ? state->roster : NULL;
}

void cosigner_follow(struct cosigner *cosigner, const struct key_state *state)
{
    if (!key_signs_jointly(&state->roster->params))
        return;

    AUTO_FREE struct joint_sharing *sharings = or_exit(calloc(state->record_count + 1, sizeof *sharings));
    struct joint_name key = joint_name_of(state->roster->key_id.bytes);
    size_t held = 0;
    for (const struct record *record = state->records; record < state->records + state->record_count; record++) {
        const struct roster *roster = roster_of(state, record);
        if (!roster_at(roster, record->index) || roster->threshold != record->threshold)
            continue;

        struct joint_sharing *sharing = &sharings[held++];
        sharing->name = joint_name_of(record->id.hash);
        sharing->scheme = record->scheme;
        sharing->share = record->share;
        sharing->index = record->index;
        sharing->shape = roster_shape(roster);
        sharing->commitments = hermes_buffer_bytes(&record->commitments);
        for (size_t i = 0; i < roster->count; i++)
            sharing->members[roster->members[i].index] = joint_name_of(roster->members[i].identity.channel.bytes);
    }
    if (joint_set_key(cosigner->joint, enter(cosigner), &key, sharings, held) != HERMES_OK)
        log_warning("cannot sign with key %s: %s", state->roster->name, hermes_error_message());
}

void cosigner_begin(struct cosigner *cosigner, const struct joint_request *request, void *order)
{
    joint_begin(cosigner->joint, enter(cosigner), request, order);
}

void cosigner_decline(struct cosigner *cosigner, const struct run_name *name)
{
    joint_decline(cosigner->joint, enter(cosigner), name);
}

index_set cosigner_awaited(const struct cosigner *cosigner, const struct run_name *name)
{
    return joint_awaited(cosigner->joint, name);
}

void cosigner_handle(struct cosigner *cosigner, struct graphene_call *call, const struct channel_key *peer,
                     struct hermes_bytes request)
{
    struct joint_name from = joint_name_of(peer->bytes);
    struct hermes_reader in;
    enum request_type type;
    hermes_status status = request_open(&in, &type, request);

    if (status == HERMES_OK)
        joint_handle(cosigner->joint, enter(cosigner), &from, in.rest, call);
    else
        reply_failure(call, status);
}

void cosigner_sweep(struct cosigner *cosigner)
{
    dialer_sweep(cosigner->dialer, enter(cosigner));
}
