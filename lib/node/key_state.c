#include <string.h>

#include "seat.h"
#include "state_edit.h"

struct key_state *key_state_keep(struct key_state *state)
{
    if (state)
        atomic_fetch_add(&state->references, 1);
    return state;
}

hermes_status record_set_commitments(struct record *record, struct hermes_bytes commitments)
{
    record->commitments = (struct hermes_buffer){0};
    if (key_signs_jointly(scheme_params(record->scheme)))
        hermes_write(&record->commitments, commitments.data, commitments.size);
    return hermes_buffer_status(&record->commitments);
}

void record_release(const struct record *record)
{
    struct hermes_buffer commitments = record->commitments;

    hermes_buffer_free(&commitments);
    share_release(record->share);
    scheme_release(record->scheme);
}

void key_state_release(struct key_state *state)
{
    if (!state || atomic_fetch_sub(&state->references, 1) != 1)
        return;
    for (size_t i = 0; i < state->record_count; i++)
        record_release(&state->records[i]);
    free(state->records);
    roster_release(state->roster);
    policy_release(state->policy);
    certificate_release(state->floor);
    roster_release(state->floor_roster);
    hermes_secret_free(state->seat.keys);
    free(state);
}

const struct record *key_state_record(const struct key_state *state, const struct sharing_id *id)
{
    for (size_t i = 0; i < state->record_count; i++)
        if (memcmp(state->records[i].id.hash, id->hash, sizeof id->hash) == 0)
            return &state->records[i];
    return NULL;
}

const struct record *key_state_active(const struct key_state *state)
{
    return state->floor ? key_state_record(state, &state->floor->id) : NULL;
}

size_t key_state_pending(const struct key_state *state)
{
    return state->record_count - (key_state_active(state) ? 1 : 0);
}

struct sharing_id key_state_floor(const struct key_state *state)
{
    return state->floor ? state->floor->id : (struct sharing_id){0};
}

struct stamp key_state_policy(const struct key_state *state)
{
    return state->policy ? state->policy->envelope.stamp : (struct stamp){0};
}

const struct member *key_state_member(const struct key_state *state, const struct channel_key *peer)
{
    const struct member *member = roster_find(state->roster, peer);

    return member ? member : roster_find(state->floor_roster, peer);
}

hermes_status key_state_copy(struct key_state **out, const struct key_state *state)
{
    AUTO(key_state_release) struct key_state *copy = calloc(1, sizeof *copy);

    REQUIRE_MEMORY(copy);
    atomic_init(&copy->references, 1);
    if (state) {
        copy->roster = roster_keep(state->roster);
        copy->policy = policy_keep(state->policy);
        copy->floor = certificate_keep(state->floor);
        copy->floor_roster = roster_keep(state->floor_roster);
        TRY(seat_copy(&copy->seat, &state->seat));
        for (size_t i = 0; i < state->record_count; i++)
            TRY(key_state_add(copy, &state->records[i]));
    }
    *out = TAKE(copy);
    return HERMES_OK;
}

hermes_status key_state_add(struct key_state *state, const struct record *record)
{
    REQUIRE(state->record_count < UINT16_MAX, HERMES_ERR_LIMIT, "too many shares are pending");
    struct record *records = reallocarray(state->records, state->record_count + 1, sizeof *records);
    REQUIRE_MEMORY(records);
    state->records = records;

    struct record *added = &records[state->record_count++];
    *added = *record;
    added->scheme = scheme_keep(record->scheme);
    added->share = share_keep(record->share);
    return record_set_commitments(added, hermes_buffer_bytes(&record->commitments));
}

void key_state_erase(struct key_state *state, const struct record *record)
{
    record_release(record);
    state->record_count--;
    state->records[record - state->records] = state->records[state->record_count];
}

void key_state_erase_below(struct key_state *state, const struct sharing_id *id)
{
    for (size_t i = state->record_count; i-- > 0;)
        if (sharing_id_compare(&state->records[i].id, id) < 0)
            key_state_erase(state, &state->records[i]);
}
