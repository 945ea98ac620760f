#include "wire/frame.h"

#include <endian.h>

enum {
    LENGTH_BITS = 24
};

static const struct {
    enum graphene_hint hint;
    hermes_status status;
    const char *meaning;
} hints[] = {
    {GRAPHENE_HINT_POLICY, HERMES_ERR_VERSION, "the server has another policy or protocol version"},
    {GRAPHENE_HINT_DENIED, HERMES_ERR_DENIED, "the server does not admit this identity"},
    {GRAPHENE_HINT_BUSY, HERMES_ERR_BUSY, "the server is busy"},
    {GRAPHENE_HINT_MALFORMED, HERMES_ERR_MALFORMED, "the server could not read the message"},
    {GRAPHENE_HINT_IDENTITY, HERMES_ERR_VERIFY, "the server does not have the identity that was expected"},
};

void graphene_frame_header(uint8_t out[GRAPHENE_HEADER_SIZE], uint8_t type, size_t body_size)
{
    uint32_t header = htobe32((uint32_t)type << LENGTH_BITS | (uint32_t)body_size);

    memcpy(out, &header, sizeof header);
}

size_t graphene_frame_begin(struct hermes_buffer *out, uint8_t type)
{
    size_t start = out->size;

    hermes_write_u32(out, (uint32_t)type << LENGTH_BITS);
    return start;
}

void graphene_frame_end(struct hermes_buffer *out, size_t start)
{
    if (out->failure != HERMES_OK)
        return;

    size_t body_size = out->size - start - GRAPHENE_HEADER_SIZE;
    if (body_size > GRAPHENE_MAX_FRAME_LIMIT)
        out->failure = HERMES_ERR_LIMIT;
    else
        graphene_frame_header(out->data + start, out->data[start], body_size);
}

void graphene_frame_write(struct hermes_buffer *out, uint8_t type, const struct hermes_bytes *parts, size_t count)
{
    size_t start = graphene_frame_begin(out, type);

    for (size_t i = 0; i < count; i++)
        write_bytes(out, parts[i]);
    graphene_frame_end(out, start);
}

hermes_status graphene_frame_parse(struct graphene_frame *out, struct hermes_bytes input, size_t limit)
{
    struct hermes_reader in = hermes_reader_of(input);
    uint32_t header = hermes_read_u32(&in);
    size_t size = header & GRAPHENE_MAX_FRAME_LIMIT;

    REQUIRE(size <= limit, HERMES_ERR_LIMIT, "a frame of %zu bytes is over the limit of %zu", size, limit);
    *out = (struct graphene_frame){.type = (uint8_t)(header >> LENGTH_BITS), .body = hermes_read_view(&in, size)};
    if (!in.failed)
        out->whole = HERMES_BYTES(input.data, GRAPHENE_HEADER_SIZE + size);
    return HERMES_OK;
}

bool graphene_frame_parse_datagram(struct graphene_frame *out, struct hermes_bytes datagram)
{
    return graphene_frame_parse(out, datagram, GRAPHENE_MAX_FRAME_LIMIT) == HERMES_OK && out->whole.size > 0 &&
           out->whole.size == datagram.size;
}

const uint8_t *graphene_frame_sid(const struct graphene_frame *frame)
{
    bool has_one = frame->type == FRAME_RECON || frame->type == FRAME_REQ;

    return has_one && frame->body.size >= GRAPHENE_SID_SIZE ? frame->body.data : NULL;
}

uint16_t graphene_sid_instance(const uint8_t sid[GRAPHENE_SID_SIZE])
{
    struct hermes_reader in = hermes_reader_of(HERMES_BYTES(sid, GRAPHENE_SID_SIZE));

    return hermes_read_u16(&in);
}

const uint8_t *graphene_hint_cookie(const struct graphene_frame *frame)
{
    bool offers = frame->type == FRAME_ERR_HINT && frame->body.size == 1 + COOKIE_SIZE &&
                  frame->body.data[0] == GRAPHENE_HINT_COOKIE;

    return offers ? frame->body.data + 1 : NULL;
}

void graphene_hint_write_expired(struct hermes_buffer *out, const uint8_t sid[GRAPHENE_SID_SIZE])
{
    graphene_frame_write(out, FRAME_EXP_HINT, GRAPHENE_PARTS(HERMES_BYTES(sid, GRAPHENE_SID_SIZE)));
}

void graphene_hint_write(struct hermes_buffer *out, hermes_status failure)
{
    bool passing = failure == HERMES_ERR_STALE || failure == HERMES_ERR_MEMORY || failure == HERMES_ERR_SYSTEM;
    uint8_t code = passing ? GRAPHENE_HINT_BUSY : GRAPHENE_HINT_MALFORMED;

    for (size_t i = 0; i < COUNT_OF(hints); i++)
        if (hints[i].status == failure)
            code = (uint8_t)hints[i].hint;
    graphene_frame_write(out, FRAME_ERR_HINT, GRAPHENE_PARTS(HERMES_BYTES(&code, 1)));
}

hermes_status graphene_hint_status(const struct graphene_frame *frame)
{
    REQUIRE(frame->type != FRAME_EXP_HINT, HERMES_ERR_NOT_FOUND, "the server no longer has the session");
    if (frame->type != FRAME_ERR_HINT)
        return HERMES_OK;
    for (size_t i = 0; i < COUNT_OF(hints); i++)
        if (frame->body.size > 0 && frame->body.data[0] == hints[i].hint)
            return FAIL(hints[i].status, "%s", hints[i].meaning);
    return FAIL(HERMES_ERR_MALFORMED, "the server refused for an unknown reason");
}

hermes_status graphene_status_from_wire(uint8_t code)
{
    return code > HERMES_OK && code <= HERMES_ERR_UNKNOWN_OUTCOME ? code : HERMES_ERR_SYSTEM;
}

struct hermes_bytes graphene_outbox_waiting(const struct graphene_outbox *outbox)
{
    size_t size = outbox->frames.size - outbox->sent;

    return size > 0 ? HERMES_BYTES(outbox->frames.data + outbox->sent, size) : NO_BYTES;
}

/* Moves the rest down only when it is the smaller part, so that a large frame is not moved again and again. */
void graphene_outbox_sent(struct graphene_outbox *outbox, size_t size)
{
    outbox->sent = MIN(outbox->sent + size, outbox->frames.size);
    if (outbox->sent < outbox->frames.size - outbox->sent)
        return;
    hermes_buffer_consume(&outbox->frames, outbox->sent);
    outbox->sent = 0;
}

void graphene_outbox_free(struct graphene_outbox *outbox)
{
    hermes_buffer_free(&outbox->frames);
    outbox->sent = 0;
}

hermes_status graphene_inbox_feed(struct hermes_buffer *inbox, struct hermes_bytes input,
                                  size_t (*read)(void *context, struct hermes_bytes bytes), void *context)
{
    if (inbox->size == 0) {
        size_t used = read(context, input);
        if (used < input.size)
            hermes_write(inbox, input.data + used, input.size - used);
        return hermes_buffer_status(inbox);
    }
    write_bytes(inbox, input);
    TRY(hermes_buffer_status(inbox));

    size_t used = read(context, hermes_buffer_bytes(inbox));
    if (used > 0)
        hermes_buffer_consume(inbox, used);
    return HERMES_OK;
}

hermes_status graphene_limits_check(size_t frame_limit, size_t datagram_limit)
{
    REQUIRE(frame_limit <= GRAPHENE_MAX_FRAME_LIMIT, HERMES_ERR_INVALID, "a frame holds at most %d bytes",
            GRAPHENE_MAX_FRAME_LIMIT);
    REQUIRE(datagram_limit <= MAX_DATAGRAM_SIZE, HERMES_ERR_INVALID, "a datagram holds at most %d bytes",
            MAX_DATAGRAM_SIZE);
    return HERMES_OK;
}
