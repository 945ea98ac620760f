#include "admin/peers.h"

#include <errno.h>

#include <cluster/addresses.h>
#include <dial/dial.h>
#include <hermes/array.h>
#include <hermes/clock.h>
#include <hermes/flow.h>

#include "admin/options.h"

enum {
    WINDOW = 8 /* open requests a peer; each has the whole timeout, and may cost the node a write */
};

struct round {
    reply_fn *on_reply;
    void *context;
};

struct peer_request {
    struct peer *peer;
    void *subject;
    struct hermes_buffer bytes;
    const struct round *round;
};

hermes_status peers_start(struct peers *peers, const struct secret_identity *identity, uint32_t timeout_ms)
{
    peers->timeout_ms = timeout_ms;
    return dial_identity_new(&peers->identity, identity);
}

static void drop_requests(struct peer *peer)
{
    for (size_t i = 0; i < peer->queued; i++)
        hermes_buffer_free(&peer->requests[i].bytes);
    free(TAKE(peer->requests));
    peer->queued = peer->sent = peer->open = 0;
}

void peers_clear(struct peers *peers)
{
    for (size_t i = 0; i < peers->count; i++) {
        graphene_client_free(peers->all[i]->client);
        drop_requests(peers->all[i]);
        free(peers->all[i]->keys);
        free(peers->all[i]->findings);
        free(peers->all[i]);
    }
    free(peers->all);
    graphene_identity_release(peers->identity);
    *peers = (struct peers){0};
}

struct peer *peers_find(const struct peers *peers, const struct channel_key *identity)
{
    for (size_t i = 0; i < peers->count; i++)
        if (channel_key_equal(&peers->all[i]->member.identity.channel, identity))
            return peers->all[i];
    return NULL;
}

/* If every name fails, what was resolved earlier stays, and the error message is that of the last. */
static void resolve(struct member *member)
{
    struct hermes_address addresses[ADDRESS_SET_MAX];
    char item[ADDRESS_LIST_SIZE];
    size_t count = 0;

    for (const char *list = member->addresses; count < ADDRESS_SET_MAX && address_list_next(&list, item);) {
        size_t found = 0;
        if (hermes_address_resolve(item, addresses + count, ADDRESS_SET_MAX - count, &found) == HERMES_OK)
            count += found;
    }
    if (count > 0)
        member->resolved[0] = '\0';
    for (size_t i = 0; i < count; i++)
        address_list_append(member->resolved, &addresses[i]);
}

hermes_status peers_add(struct peers *peers, const struct member *member)
{
    struct peer *peer = peers_find(peers, &member->identity.channel);

    if (peer && (peer->failure == HERMES_OK || strcmp(peer->member.addresses, member->addresses) == 0))
        return HERMES_OK;
    if (!peer) {
        AUTO_FREE struct peer *added = calloc(1, sizeof *added);
        REQUIRE_MEMORY(added);
        struct peer **slot = ARRAY_APPEND(peers->all, peers->count);
        REQUIRE_MEMORY(slot);
        peer = *slot = TAKE(added);
    }
    peer->member = *member;
    peer->failure = HERMES_OK;
    peer->trouble[0] = '\0';
    resolve(&peer->member);
    if (!peer->member.resolved[0])
        peer_fail(peer, HERMES_ERR_UNREACHABLE);
    return HERMES_OK;
}

hermes_status peers_redirect(struct peers *peers, const struct member *member)
{
    struct peer *peer = peers_find(peers, &member->identity.channel);

    if (peer && strcmp(peer->member.addresses, member->addresses) != 0) {
        peer_fail(peer, HERMES_ERR_UNREACHABLE);
        peer->greeted = false;
    }
    return peers_add(peers, member);
}

void peer_fail(struct peer *peer, hermes_status failure)
{
    peer->failure = failure;
    SET_TEXT(peer->trouble, hermes_error_message());
    graphene_client_free(TAKE(peer->client));
}

void peers_revive(struct peers *peers)
{
    for (size_t i = 0; i < peers->count; i++)
        if (peers->all[i]->listed && peers->all[i]->failure == HERMES_ERR_UNREACHABLE)
            peers->all[i]->failure = HERMES_OK;
}

bool peer_is_up(const struct peer *peer)
{
    return peer && peer->listed && peer->failure == HERMES_OK;
}

hermes_status peer_queue(struct peer *peer, void *subject, struct hermes_buffer *request)
{
    TRY(hermes_buffer_status(request));
    struct peer_request *slot = ARRAY_APPEND(peer->requests, peer->queued);
    REQUIRE_MEMORY(slot);
    *slot = (struct peer_request){peer, subject, *request};
    *request = (struct hermes_buffer){0};
    return HERMES_OK;
}

static hermes_status open_client(struct peer *peer, const struct peers *peers)
{
    struct address_set addresses = {0};

    address_set_add_numeric(&addresses, peer->member.resolved);
    return dial_node(&peer->client,
                     (struct dial){peers->identity, &peer->member.identity, addresses.all, addresses.count});
}

static void on_response(void *context, const struct graphene_response *response)
{
    const struct peer_request *request = context;
    struct peer *peer = request->peer;

    peer->open--;
    if (response->status == HERMES_ERR_VERIFY)
        hermes_error_set("what answers at %s is not the node of the recorded token", peer->member.addresses);
    if (response->status != HERMES_OK)
        peer_fail(peer, response->status);
    else if (request->round->on_reply(request->round->context, peer, request->subject, response->payload) != HERMES_OK)
        SET_TEXT(peer->trouble, hermes_error_message());
}

static hermes_status fill_window(struct peer *peer, const struct peers *peers, const struct round *round)
{
    while (peer->sent < peer->queued && peer->open < WINDOW) {
        struct peer_request *request = &peer->requests[peer->sent++];
        if (!peer->client)
            TRY(open_client(peer, peers));
        request->round = round;
        TRY(graphene_client_send(peer->client,
                                 &(struct graphene_request){.payload = hermes_buffer_bytes(&request->bytes),
                                                            .deadline_ms = hermes_now_ms() + peers->timeout_ms,
                                                            .idempotent = true,
                                                            .borrowed = true,
                                                            .done = on_response,
                                                            .context = request},
                                 NULL));
        peer->open++;
    }
    return HERMES_OK;
}

static bool is_busy(const struct peer *peer)
{
    return peer->failure == HERMES_OK && peer->open > 0;
}

/* Returns when to step at the latest, or HERMES_NEVER if the round is over. */
static uint64_t prepare_poll(struct pollfd *fds, const struct peers *peers, const struct round *round)
{
    uint64_t earliest = HERMES_NEVER;

    for (size_t i = 0; i < peers->count; i++) {
        struct peer *peer = peers->all[i];
        hermes_status status = peer->failure == HERMES_OK ? fill_window(peer, peers, round) : HERMES_OK;
        if (status != HERMES_OK)
            peer_fail(peer, status);

        fds[i] = is_busy(peer) ? graphene_client_pollfd(peer->client) : (struct pollfd){.fd = -1};
        uint64_t deadline = is_busy(peer) ? graphene_client_deadline(peer->client) : HERMES_NEVER;
        earliest = deadline < earliest ? deadline : earliest;
    }
    return earliest;
}

hermes_status peers_run(struct peers *peers, reply_fn *on_reply, void *context)
{
    const struct round round = {on_reply, context};
    AUTO_FREE struct pollfd *fds = calloc(peers->count + 1, sizeof *fds);
    uint64_t deadline;

    REQUIRE_MEMORY(fds);
    while ((deadline = prepare_poll(fds, peers, &round)) != HERMES_NEVER) {
        REQUIRE_ERRNO(poll(fds, peers->count, hermes_ms_until(deadline)) >= 0 || errno == EINTR,
                      "cannot wait for the nodes");
        for (size_t i = 0; i < peers->count; i++)
            if (is_busy(peers->all[i]))
                graphene_client_step(peers->all[i]->client, fds[i].revents);
    }
    for (size_t i = 0; i < peers->count; i++)
        drop_requests(peers->all[i]);
    return HERMES_OK;
}

/* The position of the first entry that is not below the id. */
static size_t position_of(const struct peer *peer, const struct key_id *id)
{
    size_t low = 0;

    for (size_t high = peer->key_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (memcmp(&peer->keys[middle].key_id, id, sizeof *id) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct summary *peer_summary(const struct peer *peer, const struct key_id *id)
{
    if (!peer)
        return NULL;

    size_t position = position_of(peer, id);
    bool found = position < peer->key_count && key_id_equal(&peer->keys[position].key_id, id);
    return found ? &peer->keys[position].summary : NULL;
}

hermes_status peer_note_summary(struct peer *peer, const struct key_id *id, const struct summary *summary)
{
    size_t position = position_of(peer, id);

    if (!peer_summary(peer, id)) {
        if (summary->roster.version == 0)
            return HERMES_OK;
        REQUIRE_MEMORY(ARRAY_APPEND(peer->keys, peer->key_count));
        memmove(&peer->keys[position + 1], &peer->keys[position],
                (peer->key_count - 1 - position) * sizeof *peer->keys);
        peer->keys[position] = (struct list_entry){.key_id = *id};
    }
    peer->keys[position].summary = *summary;
    return HERMES_OK;
}
