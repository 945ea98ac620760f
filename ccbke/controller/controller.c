/* The controller's public calls, and its loop. */
#include "controller/controller.h"

#include "controller/tunnel.h"

enum {
    DEFAULT_TIMEOUT_MS = 5000
};

DEFINE_AUTO(struct ccbke_controller, ccbke_controller_free)

static struct ccbke_network *network_for(const struct ccbke_controller *controller, const struct ccbke_entry *entry)
{
    return entry->via ? controller->tunnels[entry->via->number] : controller->network;
}

static hermes_status take_options(struct ccbke_controller *controller, const struct ccbke_controller_options *options)
{
    REQUIRE(options->roster->node_count > 0, HERMES_ERR_INVALID, "the roster lists no node");
    REQUIRE(options->timeout_ms <= CCBKE_MAX_TIMEOUT_MS, HERMES_ERR_LIMIT,
            "a timeout is at most %d ms, because the batch's key lives that long", CCBKE_MAX_TIMEOUT_MS);
    REQUIRE(options->wave <= CCBKE_MAX_WAVE, HERMES_ERR_LIMIT, "a wave has at most %d nodes", CCBKE_MAX_WAVE);
    controller->options = *options;
    controller->options.timeout_ms = options->timeout_ms ? options->timeout_ms : DEFAULT_TIMEOUT_MS;
    controller->options.wave = options->wave ? options->wave : CCBKE_MAX_WAVE;
    return ccbke_party_init(&controller->party, &options->credentials);
}

hermes_status ccbke_controller_on(struct ccbke_controller **out, struct ccbke_network *network,
                                  const struct ccbke_controller_options *options)
{
    AUTO(ccbke_controller_free) struct ccbke_controller *controller = calloc(1, sizeof *controller);
    const struct ccbke_roster *roster = options->roster;

    if (!controller)
        network->free(network);
    REQUIRE_MEMORY(controller);
    controller->network = network;
    TAILQ_INIT(&controller->due);
    TAILQ_INIT(&controller->to_pump);
    TAILQ_INIT(&controller->watched);
    TRY(take_options(controller, options));

    controller->in_parent = hermes_secret_alloc_wipe_on_fork(sizeof *controller->in_parent);
    REQUIRE_MEMORY(controller->in_parent);
    *controller->in_parent = true;
    controller->members = calloc(roster->node_count, sizeof *controller->members);
    controller->tunnels = calloc(roster->relay_count + 1, sizeof(struct ccbke_network *));
    REQUIRE_MEMORY(controller->members ? controller->tunnels : NULL);
    for (size_t i = 0; i < roster->relay_count; i++, controller->tunnel_count++)
        TRY(ccbke_tunnel_new(&controller->tunnels[i], network_for(controller, roster->relays[i]), roster->relays[i]));
    for (size_t i = 0; i < roster->node_count; i++, controller->count++)
        ccbke_member_init(&controller->members[i], controller, roster->nodes[i],
                          network_for(controller, roster->nodes[i]));
    *out = TAKE(controller);
    return HERMES_OK;
}

hermes_status ccbke_controller_new(struct ccbke_controller **out, const struct ccbke_controller_options *options)
{
    struct ccbke_network *sockets;

    REQUIRE(options->roster, HERMES_ERR_INVALID, "a controller needs a roster");
    TRY(ccbke_sockets_new(&sockets, options->base, options->roster->direct_count));
    return ccbke_controller_on(out, sockets, options);
}

/* In a child, closing the sockets would take them out of the event loop that it shares with its parent. */
void ccbke_controller_free(struct ccbke_controller *controller)
{
    if (!controller || (controller->in_parent && !*controller->in_parent))
        return;
    for (size_t i = 0; i < controller->count; i++)
        ccbke_member_free(&controller->members[i]);
    ccbke_batches_step(controller); /* frees them, now that they are empty */
    while (controller->tunnel_count > 0) {
        struct ccbke_network *tunnel = controller->tunnels[--controller->tunnel_count];
        tunnel->free(tunnel);
    }
    controller->network->free(controller->network);
    ccbke_party_free(&controller->party);
    hermes_secret_free(controller->in_parent);
    free(controller->tunnels);
    free(controller->members);
    free(controller);
}

static hermes_status check_node(const struct ccbke_controller *controller, size_t node)
{
    REQUIRE(*controller->in_parent, HERMES_ERR_STALE, "the controller's keys were wiped by fork()");
    REQUIRE(node < controller->count, HERMES_ERR_INVALID, "the roster has no node number %zu", node);
    return HERMES_OK;
}

static hermes_status check_may_wait(const struct ccbke_controller *controller)
{
    REQUIRE(!controller->is_waiting, HERMES_ERR_INVALID, "a callback may not wait");
    return check_node(controller, 0);
}

/* One scan serves all the deadlines that have passed, and finds the next. */
static void run_timers(struct ccbke_controller *controller)
{
    uint64_t now = ccbke_party_now(&controller->party);

    if (now < controller->next_deadline_ms)
        return;
    controller->next_deadline_ms = HERMES_NEVER;
    for (struct member *member = controller->members; member < controller->members + controller->count; member++) {
        if (member->deadline_ms <= now)
            ccbke_member_deadline_passed(member);
        ccbke_member_set_deadline(member, member->deadline_ms);
    }
}

/* Does what needs no waiting, and returns when there will be more. */
static uint64_t step(struct ccbke_controller *controller)
{
    run_timers(controller);
    ccbke_batches_step(controller);
    ccbke_sessions_pump(controller);
    ccbke_batches_start(controller);
    for (size_t i = controller->tunnel_count; i-- > 0;) /* the innermost first */
        ccbke_tunnel_flush(controller->tunnels[i]);

    uint64_t batches_ms = ccbke_batches_deadline(controller);
    return TAILQ_EMPTY(&controller->to_pump) ? MIN(batches_ms, controller->next_deadline_ms) : 0;
}

static hermes_status run(struct ccbke_controller *controller, uint64_t deadline_ms)
{
    for (bool late = false;;) {
        uint64_t next_ms = step(controller);
        uint64_t now = ccbke_party_now(&controller->party);

        if (next_ms > 0 && controller->keying == 0 && controller->open_calls == 0)
            return HERMES_OK;
        REQUIRE(!late, HERMES_ERR_TIMEOUT, "the deadline has passed");
        late = now >= deadline_ms;
        next_ms = MIN(next_ms, deadline_ms);
        controller->network->answers_due = controller->in_flight;
        TRY(controller->network->wait(controller->network, next_ms > now ? next_ms - now : 0));
    }
}

hermes_status ccbke_wait(struct ccbke_controller *controller, uint64_t deadline_ms)
{
    TRY(check_may_wait(controller));
    controller->is_waiting = true;
    hermes_status status = run(controller, deadline_ms);
    controller->is_waiting = false;
    return status;
}

static hermes_status key_all(struct ccbke_controller *controller, bool rekeying)
{
    size_t failed = 0, first = 0;

    TRY(check_may_wait(controller));
    for (size_t i = 0; i < controller->count; i++)
        ccbke_member_start(&controller->members[i], rekeying);
    TRY(ccbke_wait(controller, HERMES_NEVER));
    for (size_t i = 0; i < controller->count; i++)
        if (controller->members[i].state != KEYED && failed++ == 0)
            first = i;
    if (failed > 0)
        TRY_IN(ccbke_status(controller, first), "%zu of %zu nodes failed; %s", failed, controller->count,
               controller->members[first].entry->name);
    return HERMES_OK;
}

hermes_status ccbke_key(struct ccbke_controller *controller)
{
    return key_all(controller, false);
}

hermes_status ccbke_rekey(struct ccbke_controller *controller)
{
    return key_all(controller, true);
}

hermes_status ccbke_start_rekey(struct ccbke_controller *controller, size_t node)
{
    TRY(check_node(controller, node));
    ccbke_member_start(&controller->members[node], true);
    return HERMES_OK;
}

hermes_status ccbke_status(const struct ccbke_controller *controller, size_t node)
{
    TRY(check_node(controller, node));

    const struct member *member = &controller->members[node];
    REQUIRE(member->state == KEYED || member->state == UNKEYED, HERMES_ERR_BUSY, "the node is being keyed%s%s",
            member->cause ? ", after a failure: " : "", member->cause ? member->cause : "");
    REQUIRE(member->failure == HERMES_OK, member->failure, "%s", member->cause ? member->cause : "out of memory");
    REQUIRE(member->state == KEYED, HERMES_ERR_NOT_FOUND, "the node has not been keyed");
    REQUIRE(ccbke_party_uptime(&controller->party) < member->expires_ms, HERMES_ERR_NOT_FOUND, "the keys have expired");
    return graphene_directory_check(controller->party.own.directory, member->peer.record->kid);
}

hermes_status ccbke_export(const struct ccbke_controller *controller, size_t node, const char *label, uint8_t *key,
                           size_t size)
{
    TRY(ccbke_status(controller, node));
    return ccbke_keys_export(&controller->members[node].secrets->keys, label, key, size);
}

hermes_status ccbke_send(struct ccbke_controller *controller, size_t node, const struct graphene_request *request)
{
    TRY(ccbke_status(controller, node));
    return ccbke_session_send(&controller->members[node], request);
}

struct ccbke_stats ccbke_controller_stats(const struct ccbke_controller *controller)
{
    struct ccbke_stats stats = controller->stats;

    stats.connections = controller->network->connections;
    stats.bytes_sent = controller->network->bytes_sent;
    stats.bytes_received = controller->network->bytes_received;
    return stats;
}
