#include "wire/seal.h"

#include <sys/param.h>

#include "crypto/libraries.h"

#define RECORDS_PER_LINK (UINT64_C(1) << 28)
#define BYTES_PER_LINK (UINT64_C(1) << 36)

enum {
    HARD_LIMIT_FACTOR = 2 /* leaves room for what is under way when a link becomes worn */
};

hermes_status graphene_sealer_init(struct graphene_sealer *sealer, const struct graphene_protection *protection,
                                   const struct graphene_cipher_type *cipher)
{
    *sealer = (struct graphene_sealer){.protection = protection, .cipher.type = cipher, .plain.secret = true};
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

hermes_status graphene_seal_begin(struct graphene_seal_state *state)
{
    *state = (struct graphene_seal_state){0};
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

size_t graphene_seal_overhead(const struct graphene_sealer *sealer, bool datagram)
{
    return sealer->protection->tag_size + (datagram ? DATAGRAM_PREFIX_SIZE : 0);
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
    size_t body_size = plain_size + graphene_seal_overhead(sealer, state->numbering);
    size_t start = out->size;

    TRY(check_usable(sealer, state));
    REQUIRE(body_size <= GRAPHENE_MAX_FRAME_LIMIT, HERMES_ERR_LIMIT, "the message does not fit in a frame");
    uint8_t *frame = hermes_write_space(out, GRAPHENE_HEADER_SIZE + body_size);
    REQUIRE_MEMORY(frame);

    graphene_frame_header(frame, type, body_size);
    uint8_t *at = frame + GRAPHENE_HEADER_SIZE;
    if (state->numbering) {
        state->numbering->write(state, at);
        at += DATAGRAM_PREFIX_SIZE;
    }
    if (sealer->protection->tag_size > 0)
        state->bytes += plain_size;

    hermes_status status = sealer->protection->seal(sealer, state, frame, at, parts, count);
    if (status != HERMES_OK)
        hermes_buffer_truncate(out, start);
    return status;
}

hermes_status graphene_open(struct graphene_sealer *sealer, struct graphene_seal_state *state,
                            const struct graphene_frame *frame, struct hermes_bytes *plain)
{
    struct hermes_reader in = hermes_reader_of(frame->body);
    uint64_t counter = state->received;

    TRY(check_usable(sealer, state));
    REQUIRE(frame->body.size >= graphene_seal_overhead(sealer, state->numbering), HERMES_ERR_MALFORMED,
            "a sealed frame is cut short");
    if (state->numbering)
        TRY(state->numbering->read(state, &in, &counter));
    TRY(sealer->protection->open(sealer, state, counter, frame->whole, in.rest, plain));
    if (sealer->protection->tag_size == 0)
        return HERMES_OK;
    if (state->numbering)
        state->numbering->mark_received(state, counter);
    state->received = MAX(state->received, counter + 1);
    state->bytes += plain->size;
    return HERMES_OK;
}

static hermes_status seal_encrypted(struct graphene_sealer *sealer, struct graphene_seal_state *state,
                                    const uint8_t *frame, uint8_t *at, const struct hermes_bytes *parts, size_t count)
{
    return graphene_cipher_seal(&sealer->cipher, at, state->keys->send, state->sent++,
                                HERMES_BYTES(frame, (size_t)(at - frame)), parts, count);
}

static hermes_status open_encrypted(struct graphene_sealer *sealer, const struct graphene_seal_state *state,
                                    uint64_t counter, struct hermes_bytes frame, struct hermes_bytes rest,
                                    struct hermes_bytes *plain)
{
    size_t size = rest.size - GRAPHENE_TAG_SIZE;
    uint8_t *space = hermes_write_space(&sealer->plain, size);

    REQUIRE_MEMORY(space);
    TRY(graphene_cipher_open(&sealer->cipher, space, state->keys->receive, counter,
                             HERMES_BYTES(frame.data, frame.size - rest.size), rest));
    *plain = HERMES_BYTES(space, size);
    return HERMES_OK;
}

const struct graphene_protection graphene_encrypted = {seal_encrypted, open_encrypted, GRAPHENE_TAG_SIZE};
