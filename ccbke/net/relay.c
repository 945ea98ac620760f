#include "net/relay.h"

#include "net/envelope.h"

enum {
    STREAMS_PER_CHILD = 8, /* on average, over all controllers */
    CHILD_BACKLOG = 16 * 1024 * 1024,
    UPLINK_BACKLOG = 256 * 1024 * 1024
};

/* A controller's link. */
struct uplink {
    struct ccbke_relay *relay;
    struct graphene_link *link;
    void *branches;
};

struct branch {
    uint32_t number;
    struct uplink *uplink;
    struct ccbke_stream stream;
};

DEFINE_AUTO(struct ccbke_relay, ccbke_relay_free)

static void send_up(struct uplink *uplink, const struct hermes_buffer *frames)
{
    if (frames->failure == HERMES_OK)
        graphene_link_write(uplink->link, hermes_buffer_bytes(frames));
    else
        graphene_link_close(uplink->link);
}

static void report_closed(struct uplink *uplink, uint32_t number, enum ccbke_close_cause cause)
{
    AUTO_BUFFER struct hermes_buffer frame = {0};

    ccbke_envelope_write(&frame, &(struct ccbke_envelope){CCBKE_CLOSE, number, .cause = cause});
    send_up(uplink, &frame);
}

static void branch_free(struct branch *branch)
{
    stream_hang_up(&branch->stream);
    tdelete(branch, &branch->uplink->branches, ccbke_compare_streams);
    branch->uplink->relay->streams--;
    free(branch);
}

static void branch_close(struct branch *branch, enum ccbke_close_cause cause)
{
    report_closed(branch->uplink, branch->number, cause);
    branch_free(branch);
}

static void on_child_lost(void *branch)
{
    branch_close(branch, CCBKE_CLOSED);
}

static void on_child_bytes(void *owner, struct hermes_bytes bytes)
{
    struct branch *branch = owner;
    AUTO_BUFFER struct hermes_buffer frames = {0};

    if (graphene_link_output(branch->uplink->link).size > UPLINK_BACKLOG) {
        branch_close(branch, CCBKE_OVERLOADED);
        return;
    }
    ccbke_envelope_write_data(&frames, branch->number, bytes);
    send_up(branch->uplink, &frames);
}

static hermes_status open_branch(struct uplink *uplink, uint32_t number, const char *name, struct hermes_bytes first)
{
    struct ccbke_relay *relay = uplink->relay;
    const struct ccbke_entry *child = ccbke_roster_find(relay->children, name);

    REQUIRE(!ccbke_find_stream(&uplink->branches, number), HERMES_ERR_MALFORMED, "the stream is already open");
    if (!child || relay->streams >= STREAMS_PER_CHILD * relay->children->direct_count) {
        report_closed(uplink, number, child ? CCBKE_OVERLOADED : CCBKE_NO_SUCH_CHILD);
        return HERMES_OK;
    }

    AUTO_FREE struct branch *fresh = malloc(sizeof *fresh);
    REQUIRE_MEMORY(fresh);
    *fresh = (struct branch){number, uplink, {on_child_bytes, on_child_lost, fresh, relay->network}};
    REQUIRE_MEMORY(tsearch(fresh, &uplink->branches, ccbke_compare_streams));
    relay->streams++;

    struct branch *branch = TAKE(fresh);
    if (stream_dial(&branch->stream, child, first) != HERMES_OK)
        branch_close(branch, CCBKE_CLOSED);
    return HERMES_OK;
}

static hermes_status open_branches(struct uplink *uplink, const struct ccbke_envelope *envelope)
{
    char name[GRAPHENE_NAME_SIZE];

    for (struct hermes_reader in = hermes_reader_of(envelope->targets); in.rest.size > 0;) {
        uint32_t number = hermes_read_u32(&in);
        hermes_read_text(&in, name, sizeof name);
        TRY(hermes_reader_status(&in, "the list of children"));
        TRY(open_branch(uplink, number, name, envelope->bytes));
    }
    return HERMES_OK;
}

static hermes_status accept_uplink(struct ccbke_relay *relay, struct graphene_link *link)
{
    struct uplink *uplink = malloc(sizeof *uplink);

    REQUIRE_MEMORY(uplink);
    *uplink = (struct uplink){relay, link};
    graphene_link_set_data(link, uplink);
    graphene_link_hold(link, CCBKE_ENVELOPE_LIMIT);
    return HERMES_OK;
}

static hermes_status on_frame(void *relay, struct graphene_link *link, const struct graphene_frame *frame)
{
    struct uplink *uplink = graphene_link_data(link);
    struct ccbke_envelope envelope;

    TRY(ccbke_envelope_read(&envelope, frame));
    REQUIRE((envelope.kind == CCBKE_HELLO) == !uplink, HERMES_ERR_MALFORMED, "a link starts with one greeting");
    if (!uplink)
        return accept_uplink(relay, link);
    if (envelope.kind == CCBKE_OPEN)
        return open_branches(uplink, &envelope);

    struct branch *branch = ccbke_find_stream(&uplink->branches, envelope.stream);
    if (!branch) /* this crossed with its CLOSE */
        return HERMES_OK;
    if (envelope.kind == CCBKE_CLOSE)
        branch_free(branch);
    else if (stream_send(&branch->stream, envelope.bytes) > CHILD_BACKLOG)
        branch_close(branch, CCBKE_OVERLOADED);
    return HERMES_OK;
}

static void on_link_freed(void *relay, struct graphene_link *link)
{
    struct uplink *uplink = graphene_link_data(link);

    (void)relay;
    while (uplink->branches)
        branch_free(ccbke_any_stream(uplink->branches));
    free(uplink);
}

static void refuse_call(void *context, struct graphene_call *call, struct hermes_bytes payload)
{
    (void)context, (void)payload;
    graphene_call_refuse(call, HERMES_ERR_DENIED);
}

hermes_status ccbke_relay_on(struct ccbke_relay **out, struct ccbke_network *network,
                             const struct ccbke_roster *children, const struct graphene_clock *clock)
{
    AUTO(ccbke_relay_free) struct ccbke_relay *relay = calloc(1, sizeof *relay);
    AUTO(graphene_identity_release) struct graphene_identity *throwaway = NULL;

    if (!relay)
        network->free(network);
    REQUIRE_MEMORY(relay);
    relay->network = network;
    relay->children = children;
    REQUIRE(children->direct_count == children->node_count + children->relay_count, HERMES_ERR_INVALID,
            "a relay's roster gives an address for each child, and has no lines with via");

    TRY(graphene_identity_generate(&throwaway, "relay", GRAPHENE_ED25519, GRAPHENE_X25519));
    TRY(graphene_directory_new(&relay->nobody, NULL));
    TRY(graphene_server_new(&relay->server, &(struct graphene_server_options){.policy = GRAPHENE_POLICY_SODIUM,
                                                                              .identity = throwaway,
                                                                              .directory = relay->nobody,
                                                                              .handle = refuse_call,
                                                                              .clock = clock}));
    graphene_server_extend(relay->server, &(struct graphene_extension){on_frame, on_link_freed, .context = relay});
    *out = TAKE(relay);
    return HERMES_OK;
}

hermes_status ccbke_relay_new(struct ccbke_relay **out, struct event_base *base, const struct hermes_address *address,
                              const struct ccbke_roster *children)
{
    AUTO(ccbke_relay_free) struct ccbke_relay *relay = NULL;
    struct ccbke_network *sockets;

    TRY(ccbke_sockets_new(&sockets, base, children->direct_count));
    TRY(ccbke_relay_on(&relay, sockets, children, NULL));
    TRY(graphene_listen(&relay->listener, base, relay->server, address));
    *out = TAKE(relay);
    return HERMES_OK;
}

const struct hermes_address *ccbke_relay_address(const struct ccbke_relay *relay)
{
    return graphene_listener_address(relay->listener);
}

void ccbke_relay_free(struct ccbke_relay *relay)
{
    if (!relay)
        return;
    graphene_listener_free(relay->listener);
    graphene_server_free(relay->server);
    graphene_directory_free(relay->nobody);
    relay->network->free(relay->network);
    free(relay);
}
