#include "play.h"

#include <cluster/wire.h>

struct play play_begin(struct machine *leader, machine_set dealers)
{
    struct key_state *state = key_state_keep(leader->published);
    struct play play = {leader, state, header_of_split(state->roster, unix_time_of(leader->world))};

    play.header.parent = state->floor->id;
    play.header.coordinator = index_of(leader, state->roster);
    FOR_EACH_MACHINE (dealer, leader->world, dealers)
        play.header.dealers |= index_bit(index_of(dealer, state->floor_roster));
    return play;
}

void play_end(struct play *play)
{
    key_state_release(play->state);
    for (unsigned index = 0; index <= INDEX_MAX; index++) {
        hermes_buffer_free(&play->dealings[index]);
        hermes_buffer_free(&play->ack_replies[index]);
    }
}

hermes_status play_step(struct play *play, struct machine *to, enum request_type type, struct hermes_bytes body,
                        struct hermes_buffer *reply)
{
    AUTO_BUFFER struct hermes_buffer request = {0};

    TRY(step_write(&request, play->state, &play->leader->identity, type, &play->header, body));
    return world_deliver(play->leader, to, &request, reply);
}

hermes_status play_propose_to(struct play *play, struct machine *to, uint64_t serial)
{
    unsigned index = index_of(to, play->state->roster);
    AUTO_BUFFER struct hermes_buffer body = {0};
    AUTO_BUFFER struct hermes_buffer reply = {0};
    struct hermes_reader in;

    hermes_write_u64(&body, serial);
    TRY(play_step(play, to, REQUEST_PROPOSE, hermes_buffer_bytes(&body), &reply));
    TRY(reply_open(&in, hermes_buffer_bytes(&reply)));
    if (in.rest.size == sizeof(struct offer)) {
        hermes_read(&in, &play->offers.at[index], sizeof(struct offer));
        play->offers.from |= index_bit(index);
    }
    return HERMES_OK;
}

void play_propose(struct play *play, machine_set machines)
{
    FOR_EACH_MACHINE (machine, play->leader->world, machines)
        IGNORE(play_propose_to(play, machine, machine->world->now)); /* it goes on without that one */
}

bool play_deal(struct play *play)
{
    struct world *world = play->leader->world;
    AUTO_BUFFER struct hermes_buffer body = {0};
    index_set dealt = 0;

    offers_write(&body, &play->offers);
    FOR_EACH_INDEX (index, play->header.dealers) {
        struct machine *dealer = machine_of(world, roster_at(play->state->floor_roster, index));
        AUTO_BUFFER struct hermes_buffer reply = {0};
        struct hermes_reader in;
        if (play_step(play, dealer, REQUEST_DEAL, hermes_buffer_bytes(&body), &reply) != HERMES_OK)
            continue;
        MUST(world, reply_open(&in, hermes_buffer_bytes(&reply)));
        hermes_write(&play->dealings[index], in.rest.data, in.rest.size);
        dealt |= index_bit(index);
    }
    world_run(world, LATENCY_MAX_MS);
    return dealt == play->header.dealers;
}

void play_prepare(struct play *play)
{
    FOR_EACH_INDEX (index, play->offers.from) {
        struct machine *receiver = machine_of(play->leader->world, roster_at(play->state->roster, index));
        struct hermes_buffer *reply = &play->ack_replies[index];
        if (play_step(play, receiver, REQUEST_PREPARE, (struct hermes_bytes){0}, reply) == HERMES_OK &&
            ack_reply_parse(&play->acks[play->ack_count], hermes_buffer_bytes(reply)) == HERMES_OK)
            play->ack_count++;
    }
}

bool play_announce(struct play *play, const struct seats *seats, struct hermes_bytes commitments, machine_set told)
{
    AUTO(certificate_release) struct certificate *certificate = NULL;
    bool taken = false;

    if (certificate_build(&certificate, &play->header, seats, commitments, play->acks, play->ack_count) != HERMES_OK)
        return false;
    FOR_EACH_MACHINE (machine, play->leader->world, told)
        taken |= send_bundle(machine, &play->leader->identity, (struct bundle){.certificate = certificate->encoded}) ==
                 HERMES_OK;
    return taken;
}

bool play_certify(struct play *play, machine_set told)
{
    const struct scheme *scheme = play->leader->world->scheme;
    const struct seats seats = seats_after(play->state, &play->offers);
    struct dealing dealings[INDEX_MAX + 1];
    AUTO_BUFFER struct hermes_buffer commitments = {0};
    struct sharing_id id;

    FOR_EACH_INDEX (index, play->header.dealers)
        if (dealing_parse(&dealings[index], play->state, scheme, hermes_buffer_bytes(&play->dealings[index])) !=
            HERMES_OK)
            return false;
    return dealings_combine(&id, &commitments, play->state, scheme, &play->header, dealings) == HERMES_OK &&
           play_announce(play, &seats, hermes_buffer_bytes(&commitments), told);
}

bool play_through(struct play *play, machine_set receivers, machine_set told)
{
    play_propose(play, receivers);
    if (!play_deal(play))
        return false;
    play_prepare(play);
    return play_certify(play, told);
}

bool step_peek(enum request_type *type, struct header *header, struct hermes_reader *rest, struct hermes_bytes request)
{
    if (request_open(rest, type, request) != HERMES_OK || *type < REQUEST_PROPOSE || *type > REQUEST_PREPARE)
        return false;
    *header = header_read(rest);
    return !rest->failed;
}
