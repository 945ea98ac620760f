/* The counters of sealed datagrams, and the window that refuses one that has been seen. */
#include <endian.h>

#include "wire/seal.h"

static void write_number(const struct graphene_seal_state *state, uint8_t prefix[DATAGRAM_PREFIX_SIZE])
{
    uint64_t counter = htobe64(state->sent);

    memcpy(mempcpy(prefix, state->sid, GRAPHENE_SID_SIZE), &counter, sizeof counter);
}

static bool is_replayed(const struct graphene_seal_state *state, uint64_t counter)
{
    return counter < state->received &&
           (state->received - counter > REPLAY_WINDOW || isset(state->seen, counter % REPLAY_WINDOW));
}

static hermes_status read_number(const struct graphene_seal_state *state, struct hermes_reader *in, uint64_t *counter)
{
    hermes_read_view(in, GRAPHENE_SID_SIZE);
    *counter = hermes_read_u64(in);
    REQUIRE(*counter < UINT64_MAX && !is_replayed(state, *counter), HERMES_ERR_STALE, "a datagram is repeated");
    return HERMES_OK;
}

static void mark_received(struct graphene_seal_state *state, uint64_t counter)
{
    for (uint64_t skipped = state->received; skipped < MIN(counter, state->received + REPLAY_WINDOW); skipped++)
        clrbit(state->seen, skipped % REPLAY_WINDOW);
    setbit(state->seen, counter % REPLAY_WINDOW);
}

void graphene_seal_use_datagrams(struct graphene_seal_state *state, const uint8_t sid[GRAPHENE_SID_SIZE])
{
    static const struct graphene_numbering numbering = {write_number, read_number, mark_received};

    state->numbering = &numbering;
    state->sid = sid;
}
