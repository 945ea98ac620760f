/* The search for a threshold of good replies.
 *
 * Each reply answers for the subsets in which it is the latest, so a new reply brings exactly the new subsets. */
#include <keytype/combine.h>

#include <string.h>

#include <hermes/clock.h>

#include "residue.h"
#include "root.h"

struct reply {
    unsigned node;
    unsigned index;
    bool suspect;
    unsigned earlier;         /* how many replies its bucket had before it */
    unsigned earlier_trusted; /* those of them that are not suspects */

    /* The earlier replies in its next subset; 0 when none is left. The low bits stand for the trusted ones, so counting
     * upwards reaches the suspects last. */
    uint64_t partners;
    mp_limb_t value[];
};

struct bucket {
    struct bucket *next;
    uint8_t sharing[SHARING_LABEL_SIZE];
    unsigned threshold;
    node_set nodes;
    index_set indices;
    uint64_t tries;
    unsigned count;
    unsigned trusted;
    struct reply *replies[COMBINER_NODES]; /* by arrival */
};

struct combiner {
    struct scheme *scheme;
    struct bucket *buckets;
    uint8_t replies_from[COMBINER_NODES];

    /* Set once it is solved. */
    const struct bucket *winner;
    struct subset solution;
    node_set used;

    mp_limb_t *x, *y, *candidate, *power;
    mp_limb_t residues[];
};

static node_set node_bit(unsigned node)
{
    return (node_set)1 << node;
}

hermes_status combiner_new(struct combiner **out, struct scheme *scheme, const uint8_t *x)
{
    REQUIRE(scheme->params.type == KEY_RSA, HERMES_ERR_INVALID, "the nodes of this key can only sign jointly");
    REQUIRE(block_in_range_var(&scheme->params, x), HERMES_ERR_INVALID,
            "the input must be above 0 and below the modulus");
    struct combiner *combiner = calloc(1, sizeof *combiner + 4 * residue_size(scheme));
    REQUIRE_MEMORY(combiner);
    combiner->scheme = scheme_keep(scheme);
    combiner->x = combiner->residues;
    combiner->y = combiner->x + scheme->rsa->limbs;
    combiner->candidate = combiner->y + scheme->rsa->limbs;
    combiner->power = combiner->candidate + scheme->rsa->limbs;
    residue_read(combiner->x, scheme, x);
    *out = combiner;
    return HERMES_OK;
}

void combiner_free(struct combiner *combiner)
{
    if (!combiner)
        return;
    while (combiner->buckets) {
        struct bucket *bucket = combiner->buckets;
        combiner->buckets = bucket->next;
        for (unsigned i = 0; i < bucket->count; i++)
            free(bucket->replies[i]);
        free(bucket);
    }
    scheme_release(combiner->scheme);
    free(combiner);
}

/* The link that points to the reply's bucket, or else the end of the list. */
static struct bucket **find_bucket(struct combiner *combiner, const struct combiner_reply *reply)
{
    struct bucket **link = &combiner->buckets;

    while (*link && ((*link)->threshold != reply->threshold ||
                     memcmp((*link)->sharing, reply->sharing, SHARING_LABEL_SIZE) != 0))
        link = &(*link)->next;
    return link;
}

static void bucket_append(struct bucket *bucket, struct reply *reply)
{
    unsigned partners = bucket->threshold - 1;

    reply->earlier = bucket->count;
    reply->earlier_trusted = bucket->trusted;
    reply->partners = bucket->count >= partners ? ((uint64_t)1 << partners) - 1 : 0;
    bucket->replies[bucket->count++] = reply;
    bucket->trusted += !reply->suspect;
    bucket->nodes |= node_bit(reply->node);
    bucket->indices |= index_bit(reply->index);
}

hermes_status combiner_add(struct combiner *combiner, const struct combiner_reply *reply)
{
    const struct scheme *scheme = combiner->scheme;

    REQUIRE(reply->node < COMBINER_NODES, HERMES_ERR_INVALID, "node tag %u is too high", reply->node);
    if (check_threshold(&scheme->params, reply->threshold) != HERMES_OK ||
        check_index(&scheme->params, reply->index) != HERMES_OK)
        return HERMES_ERR_MALFORMED;
    REQUIRE(reply->value.size == scheme->params.size && block_in_range_var(&scheme->params, reply->value.data),
            HERMES_ERR_MALFORMED, "the partial is not a number modulo this key");

    struct bucket **bucket = find_bucket(combiner, reply);
    if (*bucket && ((*bucket)->nodes & node_bit(reply->node)))
        return HERMES_OK;
    REQUIRE(combiner->replies_from[reply->node] < COMBINER_REPLIES_PER_NODE, HERMES_ERR_LIMIT,
            "the node has answered for more than %d sharings", COMBINER_REPLIES_PER_NODE);
    if (!*bucket) {
        *bucket = calloc(1, sizeof **bucket);
        REQUIRE_MEMORY(*bucket);
        memcpy((*bucket)->sharing, reply->sharing, SHARING_LABEL_SIZE);
        (*bucket)->threshold = reply->threshold;
    }

    struct reply *copy = malloc(sizeof *copy + residue_size(scheme));
    REQUIRE_MEMORY(copy);
    *copy = (struct reply){.node = reply->node, .index = reply->index, .suspect = reply->suspect};
    residue_read(copy->value, scheme, reply->value.data);
    bucket_append(*bucket, copy);
    combiner->replies_from[reply->node]++;
    return HERMES_OK;
}

/* The reply whose subset is next: the earliest that can offer one without suspects, or else the earliest. */
static struct reply *next_reply(const struct bucket *bucket)
{
    struct reply *fallback = NULL;

    for (unsigned i = 0; i < bucket->count; i++) {
        struct reply *reply = bucket->replies[i];
        if (reply->partners == 0)
            continue;
        if (!reply->suspect && reply->partners >> reply->earlier_trusted == 0)
            return reply;
        if (!fallback)
            fallback = reply;
    }
    return fallback;
}

/* Buckets take turns, so that liars cannot use up the time with one of their own. */
static struct bucket *next_bucket(const struct combiner *combiner)
{
    struct bucket *next = NULL;

    for (struct bucket *bucket = combiner->buckets; bucket; bucket = bucket->next)
        if ((!next || bucket->tries < next->tries) && next_reply(bucket))
            next = bucket;
    return next;
}

/* The next higher number with as many bits set, or 0 if that takes more than `width` bits, which is below 64. */
static uint64_t next_combination(uint64_t bits, unsigned width)
{
    uint64_t carried = bits + (bits & -bits);
    uint64_t next = carried | ((bits ^ carried) >> 2 >> __builtin_ctzll(bits));

    return next >> width == 0 ? next : 0;
}

static void subset_add(struct subset *subset, const struct reply *reply)
{
    subset->members |= index_bit(reply->index);
    subset->partial[reply->index] = reply->value;
}

/* Moves the bucket past its next subset, and returns the nodes of that. */
static node_set take_subset(struct subset *subset, struct bucket *bucket)
{
    struct reply *latest = next_reply(bucket);
    node_set nodes = node_bit(latest->node);
    unsigned trusted_bit = 0;
    unsigned suspect_bit = latest->earlier_trusted;

    subset_add(subset, latest);
    for (unsigned i = 0; i < latest->earlier; i++) {
        const struct reply *reply = bucket->replies[i];
        unsigned bit = reply->suspect ? suspect_bit++ : trusted_bit++;
        if (latest->partners >> bit & 1) {
            subset_add(subset, reply);
            nodes |= node_bit(reply->node);
        }
    }
    latest->partners = next_combination(latest->partners, latest->earlier);
    bucket->tries++;
    return nodes;
}

/* Leaves the root in `candidate`, or fails with HERMES_ERR_VERIFY. */
static hermes_status try_subset(struct combiner *combiner, const struct subset *subset)
{
    const struct scheme *scheme = combiner->scheme;
    mp_size_t limbs = (mp_size_t)scheme->rsa->limbs;

    TRY(root_from_subset_var(combiner->candidate, scheme, combiner->x, subset));

    /* A negated partial spoils only the subsets in which its weight is odd, and the blame would fall on its partner. */
    for (int sign = 0; sign < 2; sign++) {
        TRY(residue_raise_to_e(combiner->power, scheme, combiner->candidate));
        if (mpn_cmp(combiner->power, combiner->x, limbs) == 0)
            return HERMES_OK;
        mpn_sub_n(combiner->candidate, hermes_modulus_value(scheme->rsa->modulus), combiner->candidate, limbs);
    }
    return FAIL(HERMES_ERR_VERIFY, "the partials give a wrong result");
}

static hermes_status search_step(struct combiner *combiner, struct bucket *bucket)
{
    struct subset subset = {0};
    node_set nodes = take_subset(&subset, bucket);

    if (index_count(subset.members) < bucket->threshold) /* two of the nodes claim one index */
        return HERMES_OK;
    hermes_status status = try_subset(combiner, &subset);
    if (status != HERMES_OK)
        return status == HERMES_ERR_VERIFY ? HERMES_OK : status;
    mpn_copyi(combiner->y, combiner->candidate, (mp_size_t)combiner->scheme->rsa->limbs);
    combiner->winner = bucket;
    combiner->solution = subset;
    combiner->used = nodes;
    return HERMES_OK;
}

static hermes_status explain_failure(const struct combiner *combiner)
{
    for (const struct bucket *bucket = combiner->buckets; bucket; bucket = bucket->next)
        REQUIRE(bucket->tries == 0, HERMES_ERR_VERIFY, "no %u of the %u partials give the right result",
                bucket->threshold, bucket->count);
    return FAIL(HERMES_ERR_NOT_FOUND, "too few partials of one sharing have arrived");
}

hermes_status combiner_solve(struct combiner *combiner, uint8_t *y, uint64_t deadline_ms)
{
    for (bool first = true; !combiner->winner; first = false) {
        struct bucket *bucket = next_bucket(combiner);
        if (!bucket)
            return explain_failure(combiner);
        REQUIRE(first || hermes_now_ms() < deadline_ms, HERMES_ERR_TIMEOUT,
                "time ran out in the search for partials that give the right result");
        TRY(search_step(combiner, bucket));
    }
    residue_write(y, combiner->scheme, combiner->y);
    return HERMES_OK;
}

unsigned combiner_missing(const struct combiner *combiner)
{
    unsigned fewest = combiner->buckets ? INDEX_MAX : THRESHOLD_MIN;

    if (combiner->winner)
        return 0;
    for (const struct bucket *bucket = combiner->buckets; bucket; bucket = bucket->next) {
        unsigned present = index_count(bucket->indices);
        unsigned missing = present < bucket->threshold ? bucket->threshold - present : 1;
        if (missing < fewest)
            fewest = missing;
    }
    return fewest;
}

node_set combiner_used(const struct combiner *combiner)
{
    return combiner->used;
}

/* Tries the solution with this reply in place of one of its own. */
static hermes_status try_swapping_in(struct combiner *combiner, const struct reply *reply)
{
    struct subset subset = combiner->solution;

    if (!(subset.members & index_bit(reply->index)))
        subset.members &= subset.members - 1;
    subset_add(&subset, reply);
    return try_subset(combiner, &subset);
}

hermes_status combiner_blame(struct combiner *combiner, node_set *wrong)
{
    const struct bucket *winner = combiner->winner;

    *wrong = 0;
    REQUIRE(winner, HERMES_ERR_INVALID, "nobody can be blamed before there is a result");
    for (const struct bucket *bucket = combiner->buckets; bucket; bucket = bucket->next)
        if (bucket != winner && memcmp(bucket->sharing, winner->sharing, SHARING_LABEL_SIZE) == 0)
            *wrong |= bucket->nodes; /* they named another threshold */

    for (unsigned i = 0; i < winner->count; i++) {
        const struct reply *reply = winner->replies[i];
        if (combiner->used & node_bit(reply->node))
            continue;
        hermes_status status = try_swapping_in(combiner, reply);
        if (status == HERMES_ERR_VERIFY)
            *wrong |= node_bit(reply->node);
        else
            TRY(status);
    }
    return HERMES_OK;
}
