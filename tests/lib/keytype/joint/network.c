#include "network.h"

#include <hermes/bytes.h>
#include <hermes/clock.h>
#include <hermes/list.h>
#include <keytype/operation.h>

#include "p256/point.h"
#include "seeded.h"

enum {
    START_MS = 1000 * 1000
};

const struct joint_name KEY_NAME = {{'k'}};
static const uint8_t SECRET[P256_SCALAR_SIZE] = {1, 2, 3, 4, 5};

struct joint_name node_name(unsigned index)
{
    return (struct joint_name){{'n', (uint8_t)index}};
}

struct joint_name sharing_name(unsigned epoch)
{
    return (struct joint_name){{'s', (uint8_t)epoch}};
}

static void *zeroed(size_t size)
{
    void *made = calloc(1, size);

    require(made, "out of memory");
    return made;
}

/* ---- What an engine asks for ---- */

static void write_no_head(__attribute__((unused)) struct hermes_buffer *out)
{
}

static void write_fresh(void *context, struct hermes_buffer *out)
{
    struct host *host = context;

    hermes_write_u64(out, host->network->stuck_generators ? 0 : ++host->draws);
}

static struct exchange *exchange_new(struct network *network, unsigned from, unsigned to, struct hermes_bytes request)
{
    struct exchange *exchange = zeroed(sizeof *exchange);

    *exchange = (struct exchange){.from = from, .to = to, .deadline_ms = HERMES_NEVER};
    write_bytes(&exchange->message, request);
    request = hermes_buffer_bytes(&exchange->message);
    if (!tag_split(&exchange->tag, &request) || peer_request_parse(&exchange->request, request) != HERMES_OK)
        exchange->request = (struct peer_request){0};
    TAILQ_INSERT_TAIL(&network->exchanges, exchange, link);
    return exchange;
}

static void exchange_free(struct network *network, struct exchange *exchange)
{
    TAILQ_REMOVE(&network->exchanges, exchange, link);
    hermes_buffer_free(&exchange->message);
    hermes_buffer_free(&exchange->reply);
    free(exchange);
}

static void send_request(void *context, const struct joint_dispatch *dispatch)
{
    struct host *host = context;
    AUTO_BUFFER struct hermes_buffer request = dispatch->request;
    struct exchange *exchange =
        exchange_new(host->network, host->index, dispatch->peer->bytes[1], hermes_buffer_bytes(&request));

    exchange->call = dispatch->call;
    exchange->deadline_ms = dispatch->deadline_ms;
}

#define FOR_TICKETS_NAMED(ticket, network, run)                                                        \
    for (struct ticket *ticket = SLIST_FIRST(&(network)->tickets); ticket; /* NOLINT(*-parentheses) */ \
         (ticket) = SLIST_NEXT(ticket, link))                                                          \
        if (memcmp(&(ticket)->name, run, sizeof(struct run_name)) == 0)

static void check_opening(const struct host *host, const struct exchange *exchange)
{
    unsigned open_runs = 0;

    FOR_TICKETS_NAMED(ticket, host->network, &exchange->request.run)
    {
        struct verdict *verdict = &ticket->at[host->index];
        if (!verdict->asked || verdict->ended)
            continue;
        open_runs++;
        assert_int_equal(ticket->signers & ~verdict->heard, index_bit(host->index));
        assert_int_equal(++verdict->openings[exchange->from], 1);
    }
    assert_int_equal(open_runs, 1);
}

static void respond(void *context, void *inbound, const struct hermes_buffer *reply)
{
    struct exchange *exchange = inbound;

    assert_int_equal(exchange->state, EXCHANGE_HELD);
    exchange->state = EXCHANGE_ANSWERED;
    write_bytes(&exchange->reply, hermes_buffer_bytes(reply));
    if (exchange->request.kind == PEER_ROUND && reply->data[0] == ANSWER_DONE)
        check_opening(context, exchange);
}

static bool has_partial(const struct verdict *verdict)
{
    return verdict->ended && verdict->result == JOINT_DONE;
}

bool ticket_is_signed(const struct ticket *ticket)
{
    FOR_EACH_INDEX (i, ticket->signers)
        if (!has_partial(&ticket->at[i]))
            return false;
    return true;
}

static void check_partial(const struct network *network, const struct verdict *verdict)
{
    const struct ticket *ticket = verdict->ticket;
    struct hermes_bytes partials[NODES_MAX];
    uint8_t signature[P256_SIGNATURE_SIZE];
    size_t count = 0;

    for (const struct ticket *other = SLIST_FIRST(&network->tickets); other; other = SLIST_NEXT(other, link))
        FOR_EACH_INDEX (i, network->shape.members)
            if (has_partial(&other->at[i]) && memcmp(other->at[i].partial, verdict->partial, P256_POINT_SIZE) == 0)
                assert_memory_equal(other->digest, ticket->digest, sizeof ticket->digest);
    if (!ticket_is_signed(ticket) || network->partials_may_be_wrong)
        return;
    FOR_EACH_INDEX (i, ticket->signers)
        partials[count++] = ARRAY_BYTES(ticket->at[i].partial);
    assert_ok(joint_combine(signature, network->scheme, ticket->digest, partials, count));
}

static void finish(void *context, void *order, const struct joint_outcome *outcome)
{
    struct verdict *verdict = order;

    assert_false(verdict->ended);
    verdict->ended = true;
    verdict->result = outcome->result;
    verdict->peers = outcome->peers;
    assert_int_equal(outcome->partial.size, outcome->result == JOINT_DONE ? RUN_PARTIAL_SIZE : 0);
    if (outcome->result == JOINT_DONE) {
        memcpy(verdict->partial, outcome->partial.data, RUN_PARTIAL_SIZE);
        check_partial(((struct host *)context)->network, verdict);
    }
}

static void count_pairing(void *context)
{
    ((struct host *)context)->pairings++;
}

static void note_alarm(void *context, __attribute__((unused)) const struct joint_name *key,
                       const struct joint_name *peer, __attribute__((unused)) const char *check)
{
    struct host *host = context;

    host->alarms++;
    host->accused |= peer ? index_bit(peer->bytes[1]) : 0;
}

/* ---- Nodes ---- */

static struct joint_sharing sharing_of(const struct network *network, unsigned node, unsigned epoch)
{
    struct joint_sharing sharing = {sharing_name(epoch),
                                    network->scheme,
                                    network->shares[epoch][node],
                                    node,
                                    network->shape,
                                    hermes_buffer_bytes(&network->commitments[epoch])};

    FOR_EACH_INDEX (i, network->shape.members)
        sharing.members[i] = node_name(i);
    return sharing;
}

void network_add_key(struct network *network, unsigned node, const struct joint_name *key)
{
    struct joint_sharing sharing = sharing_of(network, node, 0);

    assert_ok(joint_set_key(network->hosts[node].joint, network->now, key, &sharing, 1));
}

void network_hold(struct network *network, unsigned node, unsigned first_epoch, unsigned last_epoch)
{
    struct host *host = &network->hosts[node];
    struct joint_sharing sharings[EPOCHS_MAX] = {0};
    size_t count = 0;

    host->first_epoch = first_epoch;
    host->last_epoch = last_epoch;
    for (unsigned epoch = first_epoch; epoch <= last_epoch; epoch++)
        sharings[count++] = sharing_of(network, node, epoch);
    assert_ok(joint_set_key(host->joint, network->now, &KEY_NAME, sharings, count));
}

static void boot(struct host *host)
{
    struct joint_io io = {host,    write_no_head, write_no_head, write_fresh, send_request,
                          respond, finish,        count_pairing, note_alarm};

    assert_ok(joint_new(&host->joint, &io));
    network_hold(host->network, host->index, host->first_epoch, host->last_epoch);
}

void network_lose(struct network *network, struct exchange *exchange)
{
    if (exchange->call)
        joint_fail(network->hosts[exchange->from].joint, network->now, TAKE(exchange->call));
}

static struct exchange *call_of(const struct network *network, unsigned node)
{
    struct exchange *exchange;

    TAILQ_FOREACH (exchange, &network->exchanges, link)
        if (exchange->call && exchange->from == node)
            return exchange;
    return NULL;
}

/* What it answers as it goes never arrives. */
static void shut_down(struct network *network, unsigned node)
{
    struct exchange *exchange;

    TAILQ_FOREACH (exchange, &network->exchanges, link)
        if (exchange->to == node && exchange->state == EXCHANGE_HELD)
            network_lose(network, exchange);
    while ((exchange = call_of(network, node)))
        network_lose(network, exchange);
    joint_free(TAKE(network->hosts[node].joint));
}

void network_restart(struct network *network, unsigned node)
{
    shut_down(network, node);
    boot(&network->hosts[node]);
}

struct network *network_new(unsigned threshold, unsigned nodes, uint64_t seed)
{
    struct network *network = zeroed(sizeof *network);
    struct key_params params = {KEY_P256, SHARING_THRESHOLD, INDEX_DEFAULT_LIMIT, P256_SCALAR_SIZE};
    struct scalar secret;
    struct point point;

    seed_randomness(seed);
    assert_true(scalar_parse(&secret, SECRET));
    assert_ok(point_multiply_base(&point, &secret));
    memcpy(params.point, point.bytes, sizeof params.point);
    assert_ok(scheme_new(&network->scheme, &params));
    network->shape = (struct sharing_shape){index_bit(nodes + 1) - 1, threshold};
    network->now = START_MS;
    TAILQ_INIT(&network->exchanges);
    for (unsigned epoch = 0; epoch < EPOCHS_MAX; epoch++)
        assert_ok(share_split(network->shares[epoch], &network->commitments[epoch], network->scheme,
                              &ARRAY_BYTES(SECRET), 1, network->shape));
    FOR_EACH_INDEX (i, network->shape.members) {
        network->hosts[i] = (struct host){.network = network, .index = i};
        boot(&network->hosts[i]);
    }
    return network;
}

void network_free(struct network *network)
{
    FOR_EACH_INDEX (i, network->shape.members) {
        shut_down(network, i);
        for (unsigned epoch = 0; epoch < EPOCHS_MAX; epoch++)
            share_release(network->shares[epoch][i]);
    }
    TAILQ_FOREACH_REMOVING (exchange, &network->exchanges, link) {
        assert_int_not_equal(exchange->state, EXCHANGE_HELD);
        exchange_free(network, exchange);
    }
    for (struct ticket *ticket = SLIST_FIRST(&network->tickets), *next; ticket; ticket = next) {
        next = SLIST_NEXT(ticket, link);
        FOR_EACH_INDEX (i, network->shape.members)
            assert_int_equal(ticket->at[i].asked, ticket->at[i].ended);
        free(ticket);
    }
    for (unsigned epoch = 0; epoch < EPOCHS_MAX; epoch++)
        hermes_buffer_free(&network->commitments[epoch]);
    scheme_release(network->scheme);
    free(network);
}

unsigned network_alarms(const struct network *network)
{
    unsigned alarms = 0;

    FOR_EACH_INDEX (i, network->shape.members)
        alarms += network->hosts[i].alarms;
    return alarms;
}

/* ---- Clients ---- */

struct ticket *network_ticket(struct network *network, unsigned client, index_set signers, unsigned epoch)
{
    struct ticket *ticket = zeroed(sizeof *ticket);

    *ticket = (struct ticket){.name.client = {{'c', (uint8_t)client}}, .signers = signers, .epoch = epoch};
    network->ticket_count++;
    memcpy(ticket->name.nonce, &network->ticket_count, sizeof network->ticket_count);
    seeded_fill(ticket->digest + 1, sizeof ticket->digest - 1);
    SLIST_INSERT_HEAD(&network->tickets, ticket, link);
    return ticket;
}

void network_ask(struct network *network, struct ticket *ticket, index_set nodes)
{
    FOR_EACH_INDEX (i, nodes) {
        const struct host *host = &network->hosts[i];
        bool holds = ticket->epoch >= host->first_epoch && ticket->epoch <= host->last_epoch;
        struct joint_request request = {
            .name = ticket->name,
            .key = KEY_NAME,
            .sharing = sharing_name(holds ? ticket->epoch : host->first_epoch),
            .signers = ticket->signers,
            .input = ARRAY_BYTES(ticket->digest),
            .deadline_ms = network->now + PATIENCE_MS,
        };
        ticket->at[i].ticket = ticket;
        ticket->at[i].asked = true;
        joint_begin(host->joint, network->now, &request, &ticket->at[i]);
    }
}

struct ticket *network_sign(struct network *network, index_set signers, unsigned epoch)
{
    struct ticket *ticket = network_ticket(network, 0, signers, epoch);

    network_ask(network, ticket, signers & ~network->frozen & ~network->dead);
    network_settle(network);
    return ticket;
}

/* ---- Events ---- */

/* Makes the tag that ends the request or the reply. A stranger's is left as it is. */
static void retag(const struct network *network, struct exchange *exchange)
{
    bool is_reply = exchange->state == EXCHANGE_ANSWERED;
    struct hermes_buffer *message = is_reply ? &exchange->reply : &exchange->message;
    unsigned sender = is_reply ? exchange->to : exchange->from, receiver = is_reply ? exchange->from : exchange->to;
    unsigned epoch = exchange->request.sharing.bytes[1] % EPOCHS_MAX;
    unsigned own_epoch = network->expired & index_bit(sender) ? (epoch + 1) % EPOCHS_MAX : epoch;
    const struct share *share = network->shares[own_epoch][sender];
    struct committed committed = {network->shape, hermes_buffer_bytes(&network->commitments[epoch])};
    AUTO_SECRET struct tag_key *key = NULL;

    if (!share || message->size <= TAG_SIZE)
        return;
    assert_ok(tag_key_new(&key, share, &committed, &exchange->request.sharing, receiver));

    size_t size = message->size - TAG_SIZE;
    struct tag tag = tag_of(key, sender, is_reply ? &exchange->tag : NULL, HERMES_BYTES(message->data, size));
    memcpy(message->data + size, tag.bytes, TAG_SIZE);
}

void network_deliver(struct network *network, struct exchange *exchange)
{
    struct joint_name from = node_name(exchange->from);

    if (network->tampers) {
        network->tampers(exchange);
        retag(network, exchange);
    }
    if (exchange->state == EXCHANGE_ANSWERED) {
        if (exchange->call)
            joint_complete(network->hosts[exchange->from].joint, network->now, exchange->call,
                           hermes_buffer_bytes(&exchange->reply));
        exchange_free(network, exchange);
    } else if (network->dead & index_bit(exchange->to)) {
        network_lose(network, exchange);
        exchange_free(network, exchange);
    } else {
        FOR_TICKETS_NAMED(ticket, network, &exchange->request.run)
        ticket->at[exchange->to].heard |= index_bit(exchange->from);
        exchange->state = EXCHANGE_HELD;
        joint_handle(network->hosts[exchange->to].joint, network->now, &from, hermes_buffer_bytes(&exchange->message),
                     exchange);
    }
}

void network_repeat(struct network *network, struct exchange *exchange)
{
    struct exchange *again =
        exchange_new(network, exchange->from, exchange->to, hermes_buffer_bytes(&exchange->message));

    again->call = TAKE(exchange->call);
    again->deadline_ms = exchange->deadline_ms;
}

int network_request(struct network *network, unsigned from, unsigned to, struct peer_request request)
{
    AUTO_BUFFER struct hermes_buffer message = {0};

    if (!request.key.bytes[0])
        request.key = KEY_NAME;
    if (!request.sharing.bytes[0])
        request.sharing = sharing_name(0);
    peer_request_write(&message, &request);
    return network_inject(network, from, to, hermes_buffer_bytes(&message));
}

int network_inject(struct network *network, unsigned from, unsigned to, struct hermes_bytes request)
{
    AUTO_BUFFER struct hermes_buffer message = {0};

    write_bytes(&message, request);
    hermes_write(&message, &(struct tag){0}, TAG_SIZE);

    struct exchange *exchange = exchange_new(network, from, to, hermes_buffer_bytes(&message));
    retag(network, exchange);
    network_deliver(network, exchange);
    return exchange->state == EXCHANGE_ANSWERED ? exchange->reply.data[0] : -1;
}

static bool can_move(const struct network *network, const struct exchange *exchange)
{
    unsigned receiver = exchange->state == EXCHANGE_SENT ? exchange->to : exchange->from;

    return exchange->state != EXCHANGE_HELD && !(network->frozen & index_bit(receiver)) &&
           !(network->delays && network->delays(exchange));
}

static bool move_one(struct network *network)
{
    struct exchange *exchange, *chosen = NULL;
    uint32_t count = 0;

    TAILQ_FOREACH (exchange, &network->exchanges, link)
        if (can_move(network, exchange) && seeded_u32() % ++count == 0)
            chosen = exchange;
    if (chosen)
        network_deliver(network, chosen);
    return chosen != NULL;
}

/* As two workers would, which finish in either order. */
static bool compute_some(struct network *network, unsigned node)
{
    struct joint *joint = network->hosts[node].joint;

    if (!(network->shape.members & ~network->frozen & ~network->dead & index_bit(node)))
        return false;

    struct joint_step *steps[] = {joint_next_step(joint, network->now), joint_next_step(joint, network->now)};
    for (unsigned i = 0, order = seeded_u32(); i < COUNT_OF(steps); i++) {
        struct joint_step *step = steps[(i + order) % COUNT_OF(steps)];
        if (step) {
            joint_step_compute(step);
            joint_step_finish(joint, network->now, step);
        }
    }
    return steps[0] || steps[1];
}

bool network_stir(struct network *network)
{
    const unsigned choices = 2 * NODES_MAX;
    unsigned first = seeded_u32() % choices;

    for (unsigned i = 0; i < choices; i++) {
        unsigned choice = (first + i) % choices;
        if (choice % 2 ? move_one(network) : compute_some(network, choice / 2 + 1))
            return true;
    }
    return move_one(network); /* looking for a step may have sent something */
}

void network_settle(struct network *network)
{
    while (network_stir(network))
        continue;
}

void network_tick(struct network *network)
{
    struct exchange *exchange;

    TAILQ_FOREACH (exchange, &network->exchanges, link)
        if (exchange->deadline_ms <= network->now && !(network->frozen & index_bit(exchange->from)))
            network_lose(network, exchange);
    FOR_EACH_INDEX (i, network->shape.members & ~network->frozen)
        assert_true(joint_tick(network->hosts[i].joint, network->now) > network->now);
}

void network_wait(struct network *network, uint64_t ms)
{
    const uint64_t stride_ms = 50;

    for (uint64_t until = network->now + ms; network->now < until;) {
        network->now += until - network->now < stride_ms ? until - network->now : stride_ms;
        network_tick(network);
        network_settle(network);
    }
}
