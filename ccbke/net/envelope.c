#include "net/envelope.h"

enum {
    VERSION = 1
};

void ccbke_envelope_write(struct hermes_buffer *out, const struct ccbke_envelope *envelope)
{
    size_t start = graphene_frame_begin(out, CCBKE_ENVELOPE);

    hermes_write_u8(out, (uint8_t)envelope->kind);
    switch (envelope->kind) {
    case CCBKE_HELLO:
        hermes_write_u8(out, VERSION);
        break;
    case CCBKE_OPEN:
        hermes_write_field16(out, envelope->bytes);
        write_bytes(out, envelope->targets);
        break;
    case CCBKE_DATA:
        hermes_write_u32(out, envelope->stream);
        write_bytes(out, envelope->bytes);
        break;
    case CCBKE_CLOSE:
        hermes_write_u32(out, envelope->stream);
        hermes_write_u8(out, envelope->cause);
        break;
    }
    graphene_frame_end(out, start);
}

hermes_status ccbke_envelope_read(struct ccbke_envelope *out, const struct graphene_frame *frame)
{
    struct hermes_reader in = hermes_reader_of(frame->body);

    REQUIRE(frame->type == CCBKE_ENVELOPE, HERMES_ERR_MALFORMED, "the frame is not a relay's");
    *out = (struct ccbke_envelope){.kind = hermes_read_u8(&in)};
    switch (out->kind) {
    case CCBKE_HELLO:
        REQUIRE(hermes_read_u8(&in) == VERSION, HERMES_ERR_VERSION, "the relay protocol is of another version");
        break;
    case CCBKE_OPEN:
        out->bytes = hermes_read_field16(&in);
        out->targets = hermes_read_rest(&in);
        break;
    case CCBKE_DATA:
        out->stream = hermes_read_u32(&in);
        out->bytes = hermes_read_rest(&in);
        break;
    case CCBKE_CLOSE:
        out->stream = hermes_read_u32(&in);
        out->cause = hermes_read_u8(&in);
        break;
    default:
        return FAIL(HERMES_ERR_MALFORMED, "there is no envelope of kind %d", out->kind);
    }
    return hermes_reader_end(&in, "the relay's envelope");
}

void ccbke_envelope_write_data(struct hermes_buffer *out, uint32_t stream, struct hermes_bytes bytes)
{
    for (struct hermes_reader in = hermes_reader_of(bytes); in.rest.size > 0;) {
        struct hermes_bytes chunk = hermes_read_view(&in, MIN(in.rest.size, CCBKE_CHUNK_SIZE));
        ccbke_envelope_write(out, &(struct ccbke_envelope){CCBKE_DATA, stream, chunk});
    }
}

int ccbke_compare_streams(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(uint32_t));
}

void *ccbke_find_stream(void *const *tree, uint32_t stream)
{
    void **found = tfind(&stream, tree, ccbke_compare_streams);

    return found ? *found : NULL;
}
