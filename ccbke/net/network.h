/* Outgoing byte streams. The protocol sees only this, whether sockets, a relay or a simulation are behind it. */
#pragma once

#include "roster.h"

struct ccbke_network;

/* Part of its owner, who sets the first three fields. */
struct ccbke_stream {
    void (*received)(void *owner, struct hermes_bytes bytes);
    void (*lost)(void *owner); /* it has closed, as hermes_error_message() says */
    void *owner;
    struct ccbke_network *network;
    void *connection; /* the network's; NULL while the stream is closed */
};

/* Only wait runs a stream's callbacks, and those may make any of the other calls. */
struct ccbke_network {
    hermes_status (*dial)(struct ccbke_network *network, struct ccbke_stream *stream, const struct ccbke_entry *to,
                          struct hermes_bytes first);

    /* Returns how many bytes are now waiting to leave. A failure shows later, as a loss. */
    size_t (*send)(struct ccbke_stream *stream, struct hermes_bytes bytes);
    void (*hang_up)(struct ccbke_stream *stream);

    /* Until something has happened, or for this long. */
    hermes_status (*wait)(struct ccbke_network *network, uint64_t ms);

    /* Hang up its streams first. */
    void (*free)(struct ccbke_network *network);
    uint64_t connections, bytes_sent, bytes_received;
    size_t answers_due; /* a hint for wait, which may let many gather */
};

static inline hermes_status stream_dial(struct ccbke_stream *stream, const struct ccbke_entry *to,
                                        struct hermes_bytes first)
{
    return stream->network->dial(stream->network, stream, to, first);
}

static inline size_t stream_send(struct ccbke_stream *stream, struct hermes_bytes bytes)
{
    return stream->network->send(stream, bytes);
}

static inline void stream_hang_up(struct ccbke_stream *stream)
{
    if (stream->connection)
        stream->network->hang_up(stream);
}

/* TCP on a libevent loop; with a NULL base, on one of its own. Fails unless this many connections may be opened. */
HERMES_MUST_USE hermes_status ccbke_sockets_new(struct ccbke_network **out, struct event_base *base,
                                                size_t connections);
