/* The stored form of a key_state: format | roster | policy | floor roster | floor | records | seat | padding.
 * Format 1 has a test value in each record, and no seat.
 * Integrity is the store's business, so the floor is not verified again. */
#include <string.h>

#include "state_edit.h"

enum {
    TEST_VALUE_FORMAT = 1,
    STATE_FORMAT = 2
};

static void write_record(struct hermes_buffer *out, const struct record *record)
{
    const struct key_params *params = scheme_params(record->scheme);
    AUTO_BUFFER struct hermes_buffer share = {.secret = true};

    sharing_id_write(out, &record->id);
    hermes_write_u8(out, (uint8_t)record->coordinator);
    hermes_write_u8(out, (uint8_t)record->index);
    hermes_write_u8(out, (uint8_t)record->threshold);
    hermes_write_u8(out, params->mode);
    hermes_write_u8(out, params->index_limit);
    share_encode(&share, record->share);
    hermes_write_field16(out, hermes_buffer_bytes(&share));
    if (key_signs_jointly(params))
        hermes_write_field16(out, hermes_buffer_bytes(&record->commitments));
    if (share.failure != HERMES_OK)
        out->failure = share.failure;
}

/* A new split may change the mode and the index limit while shares of the old one are still held. */
static hermes_status read_record(struct key_state *state, struct hermes_reader *in, unsigned format)
{
    struct key_params params = state->roster->params;
    AUTO_RECORD struct record record = {.id = sharing_id_read(in)};

    record.coordinator = hermes_read_u8(in);
    record.index = hermes_read_u8(in);
    record.threshold = hermes_read_u8(in);
    params.mode = hermes_read_u8(in);
    params.index_limit = hermes_read_u8(in);
    if (format == TEST_VALUE_FORMAT)
        hermes_read_view(in, test_value_size(&params));
    struct hermes_bytes encoded = hermes_read_field16(in);
    struct hermes_bytes commitments = key_signs_jointly(&params) ? hermes_read_field16(in) : (struct hermes_bytes){0};
    TRY(hermes_reader_status(in, "a stored share"));
    REQUIRE(record.index >= 1 && record.index <= params.index_limit, HERMES_ERR_MALFORMED,
            "a stored share has an impossible index");

    if (state->record_count > 0 && key_params_equal(scheme_params(state->records[0].scheme), &params))
        record.scheme = scheme_keep(state->records[0].scheme);
    else
        TRY(scheme_new(&record.scheme, &params));
    TRY(share_decode(&record.share, record.scheme, record.threshold, encoded));
    TRY(record_set_commitments(&record, commitments));
    return key_state_add(state, &record);
}

static void write_seat(struct hermes_buffer *out, const struct seat *seat)
{
    hermes_write_u8(out, seat->lost);
    hermes_write_u64(out, seat->deleted_in);
    hermes_write_u8(out, (uint8_t)seat->count);
    for (size_t i = 0; i < seat->count; i++) {
        hermes_write(out, seat->keys[i].seed, SEED_SIZE);
        hermes_write(out, seat->keys[i].public.bytes, PUBLIC_KEY_SIZE);
        hermes_write_u64(out, seat->keys[i].witnesses);
    }
}

static hermes_status read_seat(struct seat *seat, struct hermes_reader *in)
{
    seat->lost = hermes_read_bool(in);
    seat->deleted_in = hermes_read_u64(in);
    seat->count = hermes_read_u8(in);
    if (seat->count == 0)
        return HERMES_OK;
    seat->keys = hermes_secret_alloc(seat->count * sizeof *seat->keys);
    REQUIRE_MEMORY(seat->keys);
    for (size_t i = 0; i < seat->count; i++) {
        hermes_read(in, seat->keys[i].seed, SEED_SIZE);
        hermes_read(in, seat->keys[i].public.bytes, PUBLIC_KEY_SIZE);
        seat->keys[i].witnesses = hermes_read_u64(in);
    }
    return HERMES_OK;
}

void key_state_encode(struct hermes_buffer *out, const struct key_state *state, size_t least)
{
    const struct hermes_bytes none = {0};
    bool own_floor_roster = state->floor && state->floor_roster != state->roster;

    hermes_write_u8(out, STATE_FORMAT);
    hermes_write_field32(out, state->roster->envelope.encoded);
    hermes_write_field32(out, state->policy ? state->policy->envelope.encoded : none);
    hermes_write_field32(out, own_floor_roster ? state->floor_roster->envelope.encoded : none);
    hermes_write_field32(out, state->floor ? state->floor->encoded : none);
    hermes_write_u16(out, (uint16_t)state->record_count);
    for (size_t i = 0; i < state->record_count; i++)
        write_record(out, &state->records[i]);
    write_seat(out, &state->seat);

    size_t padding = least > out->size ? least - out->size : 0;
    hermes_write_u32(out, (uint32_t)padding);
    uint8_t *space = hermes_write_space(out, padding);
    if (space)
        memset(space, 0, padding);
}

static hermes_status decode_floor(struct key_state *state, const struct signing_key *root, struct hermes_bytes roster,
                                  struct hermes_bytes certificate)
{
    TRY(certificate_parse(&state->floor, certificate));
    if (roster.size > 0)
        TRY(roster_parse(&state->floor_roster, root, roster));
    else
        state->floor_roster = roster_keep(state->roster);
    REQUIRE(key_id_equal(&state->floor_roster->key_id, &state->roster->key_id) &&
                stamp_compare(&state->floor->header.roster, &state->floor_roster->envelope.stamp) == 0 &&
                (!state->floor->id.verifiable || state->floor->seats.count == state->floor_roster->count),
            HERMES_ERR_MALFORMED, "the stored certificate belongs to another roster");
    return HERMES_OK;
}

hermes_status key_state_decode(struct key_state **out, const struct signing_key *root, struct hermes_bytes encoded)
{
    struct hermes_reader in = hermes_reader_of(encoded);
    unsigned format = hermes_read_u8(&in);
    struct hermes_bytes roster = hermes_read_field32(&in);
    struct hermes_bytes policy = hermes_read_field32(&in);
    struct hermes_bytes floor_roster = hermes_read_field32(&in);
    struct hermes_bytes floor = hermes_read_field32(&in);
    size_t records = hermes_read_u16(&in);

    REQUIRE(format <= STATE_FORMAT, HERMES_ERR_VERSION, "the stored key has format %u, which needs a later release",
            format);
    TRY(hermes_reader_status(&in, "the stored key"));

    AUTO(key_state_release) struct key_state *state = NULL;
    TRY(key_state_copy(&state, NULL));
    TRY(roster_parse(&state->roster, root, roster));
    if (policy.size > 0)
        TRY(policy_parse(&state->policy, root, policy));
    if (floor.size > 0)
        TRY(decode_floor(state, root, floor_roster, floor));
    for (size_t i = 0; i < records; i++)
        TRY(read_record(state, &in, format));
    if (format != TEST_VALUE_FORMAT)
        TRY(read_seat(&state->seat, &in));
    hermes_read_field32(&in);
    TRY(hermes_reader_end(&in, "the stored key"));
    *out = TAKE(state);
    return HERMES_OK;
}
