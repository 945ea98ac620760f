/* Protocol 3.6 of DKLs23. Towards each peer a signer is Bob in one multiplication and Alice in another. */
#include "pairing_secrets.h"
#include "rounds.h"

enum step {
    STEP_COMMIT,
    STEP_RECEIVE,
    STEP_JUDGE,
    STEP_OPEN,
    STEP_FINISH,
    STEP_NONE,
};

struct peer {
    struct pairing *pairing;
    struct pledge pledge;

    uint8_t choices[COLUMN_SIZE];
    struct scalar chi;
    struct transfers as_bob;

    ct_mask extension_holds;
    struct transfers as_alice;
};

struct secrets {
    uint8_t seed[DERIVED_SIZE];
    struct scalar inputs[PRODUCTS]; /* r_i and y_i */
    struct scalar phi;
    struct pledge pledge;
    struct opening opening;

    /* Sums over the signers, so far. */
    struct scalar products[PRODUCTS];
    struct scalar psi;
    struct point points[PRODUCTS];

    struct peer peers[];
};

struct run {
    enum step next;
    struct run_failure failure;
    unsigned index;
    index_set peers;
    struct point key;
    struct scalar digest;
    uint8_t context[RUN_CONTEXT_SIZE];
    struct secrets *secrets; /* NULL once the run has ended */
};

static const struct {
    const char *name;
    hermes_status status;
    bool blames;
    const char *text;
} faults[] = {
    [RUN_FAULT_NONE] = {"none"},
    [RUN_FAULT_LOCAL] = {"local"},
    [RUN_FAULT_RETIRED] = {"retired", HERMES_ERR_STALE, false, "shares a pairing with this node that is retired"},
    [RUN_FAULT_CONTEXT] = {"context", HERMES_ERR_STALE, false, "has another request or another sharing"},
    [RUN_FAULT_PAIRING] = {"pairing", HERMES_ERR_STALE, false, "has another pairing"},
    [RUN_FAULT_ECHO] = {"echo", HERMES_ERR_STALE, false, "saw other commitments"},
    [RUN_FAULT_SUM] = {"sum", HERMES_ERR_VERIFY, false, "the signers' parts do not add up to the key and a nonce"},
    [RUN_FAULT_FORM] = {"form", HERMES_ERR_MALFORMED, true, "sent a malformed message"},
    [RUN_FAULT_EXTENSION] = {"extension", HERMES_ERR_VERIFY, true, "sent inconsistent oblivious transfers"},
    [RUN_FAULT_OPENING] = {"opening", HERMES_ERR_VERIFY, true, "opened another nonce than it committed to"},
    [RUN_FAULT_MULTIPLICATION] = {"multiplication", HERMES_ERR_VERIFY, true, "sent an inconsistent multiplication"},
    [RUN_FAULT_NONCE_INPUT] = {"nonce_input", HERMES_ERR_VERIFY, true, "multiplied another nonce than it showed"},
    [RUN_FAULT_KEY_INPUT] = {"key_input", HERMES_ERR_VERIFY, true, "multiplied another share than it showed"},
};

static struct peer *peer_of(const struct run *run, unsigned member)
{
    return &run->secrets->peers[index_count(run->peers & (index_bit(member) - 1))];
}

static hermes_status fail(struct run *run, enum run_fault fault, index_set peers)
{
    run->failure = (struct run_failure){fault, peers, faults[fault].blames ? peers : 0};
    FOR_EACH_INDEX (j, run->failure.blamed)
        pairing_retire(peer_of(run, j)->pairing);
    if (!peers)
        return FAIL(faults[fault].status, "%s", faults[fault].text);
    return FAIL(faults[fault].status, "member %u %s", index_after(peers, 0), faults[fault].text);
}

/* Fails the run if the condition, in which j is the peer, is false for any peers. */
#define CHECK_PEERS(run, fault, condition)            \
    do {                                              \
        index_set failed = 0;                         \
        FOR_EACH_INDEX (j, (run)->peers)              \
            failed |= (condition) ? 0 : index_bit(j); \
        if (failed)                                   \
            return fail(run, fault, failed);          \
    } while (0)

#define CHECK(run, fault, peers, condition) \
    do {                                    \
        if (!(condition))                   \
            return fail(run, fault, peers); \
    } while (0)

static void end(struct run *run)
{
    if (run->secrets) {
        FOR_EACH_INDEX (j, run->peers)
            pairing_release(peer_of(run, j)->pairing);
    }
    hermes_secret_free(TAKE(run->secrets));
    run->next = STEP_NONE;
}

static hermes_status enter(struct run *run, enum step step)
{
    REQUIRE(run->next == step, HERMES_ERR_INVALID, "a step of a signature is out of order");
    CHECK_PEERS(run, RUN_FAULT_RETIRED, !pairing_is_retired(peer_of(run, j)->pairing));
    return HERMES_OK;
}

static hermes_status leave(struct run *run, hermes_status status)
{
    if (status != HERMES_OK && run->failure.fault == RUN_FAULT_NONE)
        run->failure.fault = RUN_FAULT_LOCAL;
    if (status != HERMES_OK || ++run->next == STEP_NONE)
        end(run);
    hermes_secret_wipe_stack();
    return status;
}

void run_context(uint8_t out[RUN_CONTEXT_SIZE], struct hermes_bytes sharing, const struct run_request *request)
{
    DERIVE(out, "context", sharing, NUMBER_FIELD(request->signers), request->client, request->nonce, request->digest);
}

static hermes_status keep_pairings(struct run *run, struct hermes_bytes sharing,
                                   struct pairing *const pairings[RUN_SLOTS])
{
    FOR_EACH_INDEX (j, run->peers) {
        uint8_t direction[DERIVED_SIZE];

        pairing_direction(direction, sharing, run->index, j);
        REQUIRE(pairings[j] && derived_equal(direction, pairings[j]->direction), HERMES_ERR_INVALID,
                "there is no pairing with member %u for this sharing", j);
        peer_of(run, j)->pairing = pairing_keep(pairings[j]);
    }
    return HERMES_OK;
}

/* If `fresh` does repeat, the seed still differs unless all that the run knows is the same too. */
static OWN_FRAME void take_share(struct run *run, const struct scalar *share, struct hermes_bytes fresh)
{
    uint8_t ids[INDEX_MAX][PAIRING_ID_SIZE];
    uint8_t share_bytes[P256_SCALAR_SIZE];
    struct scalar weight;
    size_t count = 0;

    FOR_EACH_INDEX (j, run->peers)
        memcpy(ids[count++], peer_of(run, j)->pairing->id, PAIRING_ID_SIZE);
    scalar_write(share_bytes, share);
    DERIVE(run->secrets->seed, "run", fresh, ARRAY_BYTES(share_bytes), ARRAY_BYTES(run->context),
           HERMES_BYTES(ids, count * PAIRING_ID_SIZE));
    scalar_lagrange(&weight, run->index, run->peers);
    scalar_multiply(&run->secrets->inputs[FACTOR_KEY], &weight, share);
}

hermes_status run_new(struct run **out, const struct signer *self, const struct run_request *request,
                      struct pairing *const pairings[RUN_SLOTS], struct hermes_bytes fresh)
{
    REQUIRE(self->key->type == KEY_P256, HERMES_ERR_INVALID, "nodes do not sign together with this type of key");
    REQUIRE(request->signers & index_bit(self->index), HERMES_ERR_INVALID, "this node is not among the signers");
    REQUIRE(request->digest.size == P256_SCALAR_SIZE, HERMES_ERR_INVALID, "the digest has the wrong size");
    AUTO(run_free) struct run *run = calloc(1, sizeof *run);
    REQUIRE_MEMORY(run);
    run->index = self->index;
    run->peers = request->signers & ~index_bit(self->index);
    run->secrets = hermes_secret_alloc(sizeof *run->secrets + index_count(run->peers) * sizeof(struct peer));
    REQUIRE_MEMORY(run->secrets);
    memcpy(run->key.bytes, self->key->point, sizeof run->key.bytes);
    scalar_reduce(&run->digest, request->digest.data);
    run_context(run->context, self->sharing, request);
    TRY(keep_pairings(run, self->sharing, pairings));
    take_share(run, self->share, fresh);
    hermes_secret_wipe_stack();
    *out = TAKE(run);
    return HERMES_OK;
}

void run_free(struct run *run)
{
    if (run)
        end(run);
    free(run);
}

static void commit_to_nonce(uint8_t out[DERIVED_SIZE], const struct run *run, unsigned member,
                            const uint8_t salt[DERIVED_SIZE], const struct opening *opening)
{
    DERIVE(out, "commitment", ARRAY_BYTES(run->context), NUMBER_FIELD(member), DERIVED_FIELD(salt),
           OBJECT_FIELD(opening->nonce_point), ARRAY_BYTES(opening->blind));
}

static void extension_nonce(uint8_t out[DERIVED_SIZE], const struct run *run, const struct peer *peer, unsigned bob,
                            unsigned alice, const uint8_t bob_salt[DERIVED_SIZE])
{
    DERIVE(out, "nonce", ARRAY_BYTES(run->context), ARRAY_BYTES(peer->pairing->id), NUMBER_FIELD(bob),
           NUMBER_FIELD(alice), DERIVED_FIELD(bob_salt));
}

static hermes_status write_round1(struct run *run, unsigned j, struct hermes_buffer *out)
{
    struct round1 *message = (struct round1 *)hermes_write_space(out, sizeof *message);
    struct peer *peer = peer_of(run, j);
    uint8_t key[DERIVED_SIZE];
    uint8_t nonce[DERIVED_SIZE];

    TRY(hermes_buffer_status(out));
    memcpy(message->context, run->context, sizeof message->context);
    memcpy(message->pairing, peer->pairing->id, sizeof message->pairing);
    message->pledge = run->secrets->pledge;
    DERIVE(key, "choices", ARRAY_BYTES(run->secrets->seed), NUMBER_FIELD(j));
    derive_stream(peer->choices, sizeof peer->choices, key);
    multiplication_chi(&peer->chi, peer->choices);
    extension_nonce(nonce, run, peer, run->index, j, message->pledge.salt);
    extension_send(&peer->as_bob, &message->extension, &peer->pairing->bob, nonce, peer->choices);
    ct_publish(message, sizeof *message);
    return HERMES_OK;
}

static OWN_FRAME hermes_status commit(struct run *run, struct hermes_buffer round1[RUN_SLOTS])
{
    struct secrets *own = run->secrets;
    struct scalar instance[2];
    uint8_t key[DERIVED_SIZE];

    TRY(enter(run, STEP_COMMIT));
    DERIVE(key, "instance", ARRAY_BYTES(own->seed));
    derive_scalars(instance, COUNT_OF(instance), key);
    own->inputs[FACTOR_NONCE] = instance[0];
    own->phi = instance[1];
    DERIVE(own->pledge.salt, "salt", ARRAY_BYTES(own->seed));
    DERIVE(own->opening.blind, "blind", ARRAY_BYTES(own->seed));
    TRY(point_multiply_base(&own->opening.nonce_point, &own->inputs[FACTOR_NONCE]));
    commit_to_nonce(own->pledge.commitment, run, run->index, own->pledge.salt, &own->opening);
    FOR_EACH_INDEX (j, run->peers)
        TRY(write_round1(run, j, &round1[j]));
    return HERMES_OK;
}

static const struct round1 *as_round1(struct hermes_bytes message)
{
    return (const struct round1 *)message.data;
}

static OWN_FRAME hermes_status receive(struct run *run, const struct hermes_bytes round1[RUN_SLOTS])
{
    TRY(enter(run, STEP_RECEIVE));
    CHECK_PEERS(run, RUN_FAULT_FORM, round1[j].size == sizeof(struct round1));
    CHECK_PEERS(run, RUN_FAULT_CONTEXT, derived_equal(as_round1(round1[j])->context, run->context));
    CHECK_PEERS(run, RUN_FAULT_PAIRING, derived_equal(as_round1(round1[j])->pairing, peer_of(run, j)->pairing->id));
    FOR_EACH_INDEX (j, run->peers) {
        const struct round1 *message = as_round1(round1[j]);
        struct peer *peer = peer_of(run, j);
        uint8_t nonce[DERIVED_SIZE];

        peer->pledge = message->pledge;
        extension_nonce(nonce, run, peer, j, run->index, peer->pledge.salt);
        peer->extension_holds = extension_receive(&peer->as_alice, &peer->pairing->alice, nonce, &message->extension);
    }
    return HERMES_OK;
}

static hermes_status judge(struct run *run)
{
    TRY(enter(run, STEP_JUDGE));
    CHECK_PEERS(run, RUN_FAULT_EXTENSION, ct_verdict(peer_of(run, j)->extension_holds));
    return HERMES_OK;
}

static void make_echo(struct run *run)
{
    struct pledge pledges[INDEX_MAX];
    size_t count = 0;

    FOR_EACH_INDEX (j, run->peers | index_bit(run->index))
        pledges[count++] = j == run->index ? run->secrets->pledge : peer_of(run, j)->pledge;
    DERIVE(run->secrets->opening.echo, "echo", ARRAY_BYTES(run->context),
           HERMES_BYTES(pledges, count * sizeof *pledges));
}

/* What one signer of a pair adds the other subtracts, so the parts still add up to the key. */
static void add_share_of_zero(struct run *run)
{
    struct scalar *part = &run->secrets->inputs[FACTOR_KEY];

    FOR_EACH_INDEX (j, run->peers) {
        uint8_t key[DERIVED_SIZE];
        struct scalar term;

        DERIVE(key, "zero", ARRAY_BYTES(peer_of(run, j)->pairing->zero_seed), ARRAY_BYTES(run->secrets->opening.echo));
        derive_scalars(&term, 1, key);
        if (run->index > j)
            scalar_add(part, part, &term);
        else
            scalar_subtract(part, part, &term);
    }
}

static hermes_status write_round2(struct run *run, unsigned j, struct hermes_buffer *out)
{
    struct round2 *message = (struct round2 *)hermes_write_space(out, sizeof *message);
    struct secrets *own = run->secrets;
    const struct peer *peer = peer_of(run, j);
    struct scalar factors[FACTORS] = {own->inputs[FACTOR_NONCE], own->inputs[FACTOR_KEY]};
    struct scalar c[PRODUCTS];
    struct scalar psi;
    uint8_t key[DERIVED_SIZE];

    TRY(hermes_buffer_status(out));
    message->opening = own->opening;
    DERIVE(key, "mask", ARRAY_BYTES(own->seed), NUMBER_FIELD(j));
    derive_scalars(&factors[FACTOR_MASK], 1, key);
    TRY(multiplication_send(c, &message->multiplication, &peer->as_alice, own->pledge.salt, peer->pairing->alice.delta,
                            factors));
    for (size_t t = 0; t < PRODUCTS; t++) {
        TRY(point_multiply_base(&message->product_points[t], &c[t]));
        scalar_add(&own->products[t], &own->products[t], &c[t]);
    }
    scalar_subtract(&psi, &own->phi, &peer->chi);
    scalar_write(message->psi, &psi);
    ct_publish(message, sizeof *message);
    return HERMES_OK;
}

static OWN_FRAME hermes_status open_nonce(struct run *run, struct hermes_buffer round2[RUN_SLOTS])
{
    struct secrets *own = run->secrets;

    TRY(enter(run, STEP_OPEN));
    make_echo(run);
    add_share_of_zero(run);
    TRY(point_multiply_base(&own->opening.key_point, &own->inputs[FACTOR_KEY]));
    ct_publish(&own->opening, sizeof own->opening);
    own->points[FACTOR_NONCE] = own->opening.nonce_point;
    own->points[FACTOR_KEY] = own->opening.key_point;
    FOR_EACH_INDEX (j, run->peers)
        TRY(write_round2(run, j, &round2[j]));
    return HERMES_OK;
}

static const struct round2 *as_round2(struct hermes_bytes message)
{
    return (const struct round2 *)message.data;
}

/* Turns the failure of a call on j's message into j's fault, unless the call failed for reasons of its own. */
static hermes_status attribute(struct run *run, unsigned j, hermes_status status)
{
    CHECK(run, RUN_FAULT_FORM, index_bit(j), status != HERMES_ERR_MALFORMED);
    CHECK(run, RUN_FAULT_MULTIPLICATION, index_bit(j), status != HERMES_ERR_VERIFY);
    return status;
}

/* c + d = a chi must hold between the points too, where the peer has shown aG and cG. */
static hermes_status check_input(struct run *run, unsigned j, enum run_fault fault, const struct point *a,
                                 const struct point *c, const struct scalar *d)
{
    struct point product;
    struct point sum;

    TRY(point_multiply(&product, &peer_of(run, j)->chi, a));
    TRY(point_multiply_base(&sum, d));
    TRY(point_add(&sum, &sum, c));
    CHECK(run, fault, index_bit(j), ct_verdict(point_equal(&product, &sum)));
    return HERMES_OK;
}

static hermes_status read_round2(struct run *run, unsigned j, const struct round2 *message)
{
    static const enum run_fault input_faults[PRODUCTS] = {RUN_FAULT_NONCE_INPUT, RUN_FAULT_KEY_INPUT};
    struct secrets *own = run->secrets;
    const struct peer *peer = peer_of(run, j);
    uint8_t commitment[DERIVED_SIZE];
    struct point a[PRODUCTS];
    struct point c[PRODUCTS];
    struct scalar d[PRODUCTS];
    struct scalar psi;

    TRY(attribute(run, j, point_parse(&a[FACTOR_NONCE], message->opening.nonce_point.bytes)));
    TRY(attribute(run, j, point_parse(&a[FACTOR_KEY], message->opening.key_point.bytes)));
    for (size_t t = 0; t < PRODUCTS; t++)
        TRY(attribute(run, j, point_parse(&c[t], message->product_points[t].bytes)));
    CHECK(run, RUN_FAULT_FORM, index_bit(j), scalar_parse(&psi, message->psi));
    commit_to_nonce(commitment, run, j, peer->pledge.salt, &message->opening);
    CHECK(run, RUN_FAULT_OPENING, index_bit(j), derived_equal(commitment, peer->pledge.commitment));
    TRY(attribute(
        run, j, multiplication_receive(d, &peer->as_bob, peer->pledge.salt, peer->choices, &message->multiplication)));
    for (size_t t = 0; t < PRODUCTS; t++) {
        TRY(check_input(run, j, input_faults[t], &a[t], &c[t], &d[t]));
        TRY(point_add(&own->points[t], &own->points[t], &a[t]));
        scalar_add(&own->products[t], &own->products[t], &d[t]);
    }
    scalar_add(&own->psi, &own->psi, &psi);
    return HERMES_OK;
}

static void write_partial(uint8_t out[RUN_PARTIAL_SIZE], const struct run *run, const struct scalar *r)
{
    const struct secrets *own = run->secrets;
    struct scalar parts[PRODUCTS]; /* of the nonce and of the key, each times the sum of all phi */
    struct scalar factor;
    struct scalar w;

    scalar_add(&factor, &own->phi, &own->psi);
    for (size_t t = 0; t < PRODUCTS; t++) {
        scalar_multiply(&parts[t], &own->inputs[t], &factor);
        scalar_add(&parts[t], &parts[t], &own->products[t]);
    }
    scalar_multiply(&parts[FACTOR_KEY], &parts[FACTOR_KEY], r);
    scalar_multiply(&w, &run->digest, &own->phi);
    scalar_add(&w, &w, &parts[FACTOR_KEY]);
    memcpy(out, own->points[FACTOR_NONCE].bytes, P256_POINT_SIZE);
    scalar_write(out + P256_POINT_SIZE, &parts[FACTOR_NONCE]);
    scalar_write(out + P256_POINT_SIZE + P256_SCALAR_SIZE, &w);
    ct_publish(out, RUN_PARTIAL_SIZE);
}

static OWN_FRAME hermes_status finish(struct run *run, uint8_t partial[RUN_PARTIAL_SIZE],
                                      const struct hermes_bytes round2[RUN_SLOTS])
{
    const struct secrets *own = run->secrets;
    struct scalar r;

    TRY(enter(run, STEP_FINISH));
    CHECK_PEERS(run, RUN_FAULT_FORM, round2[j].size == sizeof(struct round2));
    /* A peer that saw other pledges may fail the later checks through no fault of its own. */
    CHECK_PEERS(run, RUN_FAULT_ECHO, derived_equal(as_round2(round2[j])->opening.echo, own->opening.echo));
    FOR_EACH_INDEX (j, run->peers)
        TRY(read_round2(run, j, as_round2(round2[j])));
    point_x(&r, &own->points[FACTOR_NONCE]);
    CHECK(run, RUN_FAULT_SUM, 0, point_equal(&own->points[FACTOR_KEY], &run->key) && !scalar_is_zero(&r));
    write_partial(partial, run, &r);
    return HERMES_OK;
}

hermes_status run_commit(struct run *run, struct hermes_buffer round1[RUN_SLOTS])
{
    return leave(run, commit(run, round1));
}

hermes_status run_receive(struct run *run, const struct hermes_bytes round1[RUN_SLOTS])
{
    return leave(run, receive(run, round1));
}

hermes_status run_judge(struct run *run)
{
    return leave(run, judge(run));
}

hermes_status run_open(struct run *run, struct hermes_buffer round2[RUN_SLOTS])
{
    return leave(run, open_nonce(run, round2));
}

hermes_status run_finish(struct run *run, uint8_t partial[RUN_PARTIAL_SIZE],
                         const struct hermes_bytes round2[RUN_SLOTS])
{
    return leave(run, finish(run, partial, round2));
}

struct run_failure run_failure(const struct run *run)
{
    return run->failure;
}

const char *run_fault_name(enum run_fault fault)
{
    return faults[fault].name;
}
