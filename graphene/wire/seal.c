#include "wire/seal.h"

#include <endian.h>
#include <sys/param.h>

#include "crypto/libraries.h"

#define RECORDS_PER_LINK (UINT64_C(1) << 28)
#define BYTES_PER_LINK (UINT64_C(1) << 36)

enum {
    DATAGRAM_PREFIX_SIZE = GRAPHENE_SID_SIZE + sizeof(uint64_t),
    HARD_LIMIT_FACTOR = 2 /* leaves room for what is under way when a link becomes worn */
};

hermes_status graphene_sealer_init(struct graphene_sealer *sealer, struct graphene_policy policy)
{
    *sealer = (struct graphene_sealer){.level = policy.level, .cipher.aead = policy.aead, .plain.secret = true};
    TRY(graphene_start_sodium());
    sealer->canary = hermes_secret_alloc_wipe_on_fork(sizeof *sealer->canary);
    REQUIRE_MEMORY(sealer->canary);
    *sealer->canary = true;
    return HERMES_OK;
}

void graphene_sealer_free(struct graphene_sealer *sealer)
{
    graphene_cipher_free(&sealer->cipher);
    hermes_buffer_free(&sealer->plain);
    hermes_secret_free(TAKE(sealer->canary));
}

void graphene_sealer_wipe(struct graphene_sealer *sealer)
{
    hermes_buffer_truncate(&sealer->plain, 0);
    sealer->plain.failure = HERMES_OK;
}

hermes_status graphene_seal_begin(struct graphene_seal_state *state, const uint8_t *datagram_sid)
{
    *state = (struct graphene_seal_state){.sid = datagram_sid};
    state->keys = hermes_secret_alloc_wipe_on_fork(sizeof *state->keys);
    REQUIRE_MEMORY(state->keys);
    return HERMES_OK;
}

void graphene_seal_end(struct graphene_sealer *sealer, struct graphene_seal_state *state)
{
    if (state->keys)
        graphene_cipher_forget(&sealer->cipher);
    hermes_secret_free(state->keys);
    *state = (struct graphene_seal_state){0};
}

size_t graphene_seal_overhead(enum graphene_level level, bool datagram)
{
    return (level >= GRAPHENE_PROTECT ? GRAPHENE_TAG_SIZE : 0) + (datagram ? DATAGRAM_PREFIX_SIZE : 0);
}

static bool is_past(const struct graphene_seal_state *state, uint64_t factor)
{
    return MAX(state->sent, state->received) >= factor * RECORDS_PER_LINK || state->bytes >= factor * BYTES_PER_LINK;
}

bool graphene_seal_is_worn(const struct graphene_seal_state *state)
{
    return is_past(state, 1);
}

static hermes_status check_usable(const struct graphene_sealer *sealer, const struct graphene_seal_state *state)
{
    REQUIRE(*sealer->canary, HERMES_ERR_STALE, "the keys were wiped by fork()");
    REQUIRE(!is_past(state, HARD_LIMIT_FACTOR), HERMES_ERR_LIMIT, "the link's keys are used up");
    return HERMES_OK;
}

hermes_status graphene_seal(struct graphene_sealer *sealer, struct graphene_seal_state *state,
                            struct hermes_buffer *out, uint8_t type, const struct hermes_bytes *parts, size_t count)
{
    size_t plain_size = graphene_parts_size(parts, count);
    size_t body_size = plain_size + graphene_seal_overhead(sealer->level, state->sid);
    size_t start = out->size;

    TRY(check_usable(sealer, state));
    REQUIRE(body_size <= GRAPHENE_MAX_FRAME_LIMIT, HERMES_ERR_LIMIT, "the message does not fit in a frame");
    uint8_t *frame = hermes_write_space(out, GRAPHENE_HEADER_SIZE + body_size);
    REQUIRE_MEMORY(frame);

    graphene_frame_header(frame, type, body_size);
    uint8_t *at = frame + GRAPHENE_HEADER_SIZE;
    if (state->sid) {
        uint64_t counter = htobe64(state->sent);
        at = mempcpy(mempcpy(at, state->sid, GRAPHENE_SID_SIZE), &counter, sizeof counter);
    }
    if (sealer->level < GRAPHENE_ENCRYPT) { /* the body goes out as it is, and is all associated data */
        graphene_parts_join(at, parts, count);
        at += plain_size;
        count = 0;
    }
    if (sealer->level < GRAPHENE_PROTECT)
        return HERMES_OK;

    state->bytes += plain_size;
    hermes_status status = graphene_cipher_seal(&sealer->cipher, at, state->keys->send, state->sent++,
                                                HERMES_BYTES(frame, (size_t)(at - frame)), parts, count);
    if (status != HERMES_OK)
        hermes_buffer_truncate(out, start);
    return status;
}

static bool is_replayed(const struct graphene_seal_state *state, uint64_t counter)
{
    return counter < state->received &&
           (state->received - counter > REPLAY_WINDOW || isset(state->seen, counter % REPLAY_WINDOW));
}

static void mark_received(struct graphene_seal_state *state, uint64_t counter)
{
    for (uint64_t skipped = state->received; skipped < MIN(counter, state->received + REPLAY_WINDOW); skipped++)
        clrbit(state->seen, skipped % REPLAY_WINDOW);
    setbit(state->seen, counter % REPLAY_WINDOW);
    state->received = MAX(state->received, counter + 1);
}

hermes_status graphene_open(struct graphene_sealer *sealer, struct graphene_seal_state *state,
                            const struct graphene_frame *frame, struct hermes_bytes *plain)
{
    struct hermes_reader in = hermes_reader_of(frame->body);
    uint64_t counter = state->received;

    TRY(check_usable(sealer, state));
    REQUIRE(frame->body.size >= graphene_seal_overhead(sealer->level, state->sid), HERMES_ERR_MALFORMED,
            "a sealed frame is cut short");
    if (sealer->level < GRAPHENE_PROTECT) {
        *plain = frame->body;
        return HERMES_OK;
    }
    if (state->sid) {
        hermes_read_view(&in, GRAPHENE_SID_SIZE);
        counter = hermes_read_u64(&in);
        REQUIRE(counter < UINT64_MAX && !is_replayed(state, counter), HERMES_ERR_STALE, "a datagram is repeated");
    }

    bool encrypted = sealer->level == GRAPHENE_ENCRYPT;
    size_t size = in.rest.size - GRAPHENE_TAG_SIZE;
    struct hermes_bytes visible = hermes_read_view(&in, encrypted ? 0 : size);
    uint8_t *hidden = hermes_write_space(&sealer->plain, encrypted ? size : 0);
    REQUIRE_MEMORY(hidden);
    TRY(graphene_cipher_open(&sealer->cipher, hidden, state->keys->receive, counter,
                             HERMES_BYTES(frame->whole.data, frame->whole.size - in.rest.size), in.rest));
    mark_received(state, counter);
    state->bytes += size;
    *plain = encrypted ? HERMES_BYTES(hidden, size) : visible;
    return HERMES_OK;
}
