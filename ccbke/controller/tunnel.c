#include "controller/tunnel.h"

#include <stdio.h>

#include "net/envelope.h"

enum {
    CAUSE_SIZE = 512
};

struct tunnel {
    struct ccbke_network network;
    const struct ccbke_entry *relay;
    struct ccbke_stream trunk;
    struct hermes_buffer input, output;
    struct hermes_buffer first, targets; /* of the OPEN that is being gathered */
    void *lanes;
    uint32_t last_number;
};

struct lane {
    uint32_t number;
    struct ccbke_stream *stream;
};

static struct tunnel *tunnel_of(const struct ccbke_stream *stream)
{
    return (struct tunnel *)stream->network;
}

/* Where the next envelope goes, behind those that must come before it. */
static struct hermes_buffer *queue(struct tunnel *tunnel)
{
    if (!tunnel->trunk.connection && tunnel->output.size == 0)
        ccbke_envelope_write(&tunnel->output, &(struct ccbke_envelope){CCBKE_HELLO});
    if (tunnel->targets.size > 0)
        ccbke_envelope_write(&tunnel->output,
                             &(struct ccbke_envelope){CCBKE_OPEN, .bytes = hermes_buffer_bytes(&tunnel->first),
                                                      .targets = hermes_buffer_bytes(&tunnel->targets)});
    hermes_buffer_truncate(&tunnel->targets, 0);
    return &tunnel->output;
}

static size_t send_bytes(struct ccbke_stream *stream, struct hermes_bytes bytes)
{
    const struct lane *lane = stream->connection;
    struct hermes_buffer *output = queue(tunnel_of(stream));

    ccbke_envelope_write_data(output, lane->number, bytes);
    return output->size;
}

static hermes_status dial(struct ccbke_network *network, struct ccbke_stream *stream, const struct ccbke_entry *to,
                          struct hermes_bytes first)
{
    struct tunnel *tunnel = (struct tunnel *)network;
    struct hermes_reader in = hermes_reader_of(first);
    struct hermes_bytes head = hermes_read_view(&in, MIN(first.size, CCBKE_CHUNK_SIZE));
    AUTO_FREE struct lane *lane = malloc(sizeof *lane);

    REQUIRE_MEMORY(lane);
    do
        *lane = (struct lane){++tunnel->last_number, stream};
    while (ccbke_find_stream(&tunnel->lanes, lane->number));
    REQUIRE_MEMORY(tsearch(lane, &tunnel->lanes, ccbke_compare_streams));

    if (tunnel->targets.size >= CCBKE_TARGETS_SIZE || !same_bytes(hermes_buffer_bytes(&tunnel->first), head)) {
        queue(tunnel);
        hermes_buffer_truncate(&tunnel->first, 0);
        write_bytes(&tunnel->first, head);
    }
    hermes_write_u32(&tunnel->targets, lane->number);
    hermes_write_text(&tunnel->targets, to->name);
    stream->connection = TAKE(lane);
    if (in.rest.size > 0)
        send_bytes(stream, in.rest);
    return HERMES_OK;
}

/* Returns its stream, now closed. */
static struct ccbke_stream *lane_free(struct lane *lane)
{
    struct ccbke_stream *stream = lane->stream;

    tdelete(lane, &tunnel_of(stream)->lanes, ccbke_compare_streams);
    free(TAKE(stream->connection));
    return stream;
}

static void hang_up(struct ccbke_stream *stream)
{
    struct lane *lane = stream->connection;

    ccbke_envelope_write(queue(tunnel_of(stream)), &(struct ccbke_envelope){CCBKE_CLOSE, lane->number});
    lane_free(lane);
}

static void reset(struct tunnel *tunnel)
{
    stream_hang_up(&tunnel->trunk);
    hermes_buffer_free(&tunnel->input);
    hermes_buffer_free(&tunnel->output);
    hermes_buffer_free(&tunnel->first);
    hermes_buffer_free(&tunnel->targets);
}

/* A stream's owner does not dial again from its callback, so the tree only shrinks. */
static void collapse(void *owner)
{
    struct tunnel *tunnel = owner;
    char cause[CAUSE_SIZE];

    snprintf(cause, sizeof cause, "%s", hermes_error_message());
    while (tunnel->lanes) {
        struct ccbke_stream *stream = lane_free(ccbke_any_stream(tunnel->lanes));
        hermes_error_set("relay %s: %s", tunnel->relay->name, cause);
        stream->lost(stream->owner);
    }
    reset(tunnel);
}

static const char *describe(uint8_t cause)
{
    if (cause == CCBKE_NO_SUCH_CHILD)
        return "has no child of this name";
    return cause == CCBKE_OVERLOADED ? "is overloaded" : "has no connection to it";
}

static hermes_status deliver(struct tunnel *tunnel, const struct graphene_frame *frame)
{
    struct ccbke_envelope envelope;

    TRY(graphene_hint_status(frame));
    TRY(ccbke_envelope_read(&envelope, frame));
    REQUIRE(envelope.kind == CCBKE_DATA || envelope.kind == CCBKE_CLOSE, HERMES_ERR_MALFORMED,
            "it sent an envelope that only a controller may send");

    struct lane *lane = ccbke_find_stream(&tunnel->lanes, envelope.stream);
    if (lane && envelope.kind == CCBKE_DATA) {
        lane->stream->received(lane->stream->owner, envelope.bytes);
    } else if (lane) {
        struct ccbke_stream *stream = lane_free(lane);
        hermes_error_set("relay %s %s", tunnel->relay->name, describe(envelope.cause));
        stream->lost(stream->owner);
    }
    return HERMES_OK;
}

static hermes_status deliver_all(struct tunnel *tunnel)
{
    struct hermes_reader in = hermes_reader_of(hermes_buffer_bytes(&tunnel->input));
    struct graphene_frame frame;

    TRY(hermes_buffer_status(&tunnel->input));
    for (;;) {
        TRY(graphene_frame_parse(&frame, in.rest, CCBKE_ENVELOPE_LIMIT));
        if (frame.whole.size == 0)
            break;
        TRY(deliver(tunnel, &frame));
        hermes_read_view(&in, frame.whole.size);
    }
    hermes_buffer_consume(&tunnel->input, tunnel->input.size - in.rest.size);
    return HERMES_OK;
}

static void on_bytes(void *owner, struct hermes_bytes bytes)
{
    struct tunnel *tunnel = owner;

    write_bytes(&tunnel->input, bytes);
    if (deliver_all(tunnel) != HERMES_OK)
        collapse(tunnel);
}

static hermes_status send_output(struct tunnel *tunnel)
{
    struct hermes_bytes output = hermes_buffer_bytes(queue(tunnel));

    TRY(hermes_buffer_status(&tunnel->first));
    TRY(hermes_buffer_status(&tunnel->targets));
    TRY(hermes_buffer_status(&tunnel->output));
    if (!tunnel->trunk.connection)
        TRY(stream_dial(&tunnel->trunk, tunnel->relay, output));
    else if (output.size > 0)
        stream_send(&tunnel->trunk, output);
    hermes_buffer_free(&tunnel->output);
    return HERMES_OK;
}

/* A trunk that carries nothing is closed, so that retries do not go back into a connection that is dead. */
void ccbke_tunnel_flush(struct ccbke_network *network)
{
    struct tunnel *tunnel = (struct tunnel *)network;

    if (!tunnel->lanes)
        reset(tunnel);
    else if (send_output(tunnel) != HERMES_OK)
        collapse(tunnel);
}

static void tunnel_free(struct ccbke_network *network)
{
    reset((struct tunnel *)network);
    free(network);
}

hermes_status ccbke_tunnel_new(struct ccbke_network **out, struct ccbke_network *parent,
                               const struct ccbke_entry *relay)
{
    struct tunnel *tunnel = malloc(sizeof *tunnel);

    REQUIRE_MEMORY(tunnel);
    *tunnel = (struct tunnel){.network = {dial, send_bytes, hang_up, .free = tunnel_free},
                              .relay = relay,
                              .trunk = {on_bytes, collapse, tunnel, parent}};
    *out = &tunnel->network;
    return HERMES_OK;
}
