/* Merging policies that were signed without knowledge of each other. docs/several-admins.md says when that happens. */
#include <sodium.h>
#include <sys/param.h>

#include <hermes/bytes.h>
#include <hermes/flow.h>

#include "policy.h"

enum {
    MERGER_MARK = 0 /* where a signed policy has its format */
};

/* Signed policies, which it does not own. */
struct parts {
    size_t count;
    struct policy *all[2 * POLICY_PARTS_MAX];
};

/* Without `admins` it takes every part. */
static void gather(struct parts *parts, struct policy *policy, const struct admins *admins)
{
    for (size_t i = 0; policy && i < MAX(policy->part_count, 1); i++) {
        struct policy *part = policy->part_count ? policy->parts[i] : policy;
        if (!admins || admins_vouch(admins, &part->envelope) == HERMES_OK)
            parts->all[parts->count++] = part;
    }
}

/* A policy of format 1 can void grants, but its signer knew of no revocations. */
static void add_revocations(struct policy *sum, const struct policy *newer, const struct policy *older)
{
    for (; sum->revocation_count < newer->revocation_count; sum->revocation_count++)
        sum->revocations[sum->revocation_count] = newer->revocations[sum->revocation_count];
    for (size_t i = 0; i < older->revocation_count; i++) {
        const struct revocation *revocation = &older->revocations[i];
        if (newer->has_history && revocation->made_in < newer->void_below)
            continue;
        struct revocation *same =
            bsearch(revocation, sum->revocations, newer->revocation_count, sizeof *same, compare_revocations);
        if (!same)
            sum->revocations[sum->revocation_count++] = *revocation;
        else if (revocation->made_in > same->made_in)
            *same = *revocation;
    }
}

static bool stands(const struct grant *grant, const struct policy *sum)
{
    return grant->made_in >= sum->void_below && !policy_revocation_of(sum, grant);
}

static bool are_rivals(const struct grant *a, const struct grant *b)
{
    return memcmp(&a->client, &b->client, sizeof a->client) == 0 || strcmp(a->name, b->name) == 0;
}

static bool outranks_its_rivals(const struct grant *grant, const struct policy *sum)
{
    for (size_t i = 0; i < sum->count; i++)
        if (sum->grants[i].made_in >= grant->made_in && are_rivals(&sum->grants[i], grant))
            return false;
    return true;
}

static void add_grants(struct policy *sum, const struct policy *newer, const struct policy *older)
{
    for (size_t i = 0; i < newer->count; i++)
        if (stands(&newer->grants[i], sum))
            sum->grants[sum->count++] = newer->grants[i];
    for (const struct grant *grant = older->grants; grant < older->grants + older->count; grant++) {
        const struct grant *same = policy_find(newer, &grant->client); /* nearly always there, and quick to find */
        if ((same && same->made_in >= grant->made_in) || !stands(grant, sum) || !outranks_its_rivals(grant, sum))
            continue;
        for (size_t i = sum->count; i-- > 0;)
            if (are_rivals(&sum->grants[i], grant))
                sum->grants[i] = sum->grants[--sum->count];
        if (sum->count < CLIENTS_MAX)
            sum->grants[sum->count++] = *grant;
    }
}

static hermes_status hash_content(uint8_t hash[HASH_SIZE], const struct policy *policy)
{
    AUTO_BUFFER struct hermes_buffer body = {0};

    policy_write_body(&body, policy);
    TRY(hermes_buffer_status(&body));
    crypto_generichash(hash, HASH_SIZE, body.data, body.size, NULL, 0);
    return HERMES_OK;
}

/* Gives the result its content and its stamp. */
static hermes_status combine(struct policy **out, const struct policy *newer, const struct policy *older)
{
    struct policy *sum = *out = calloc(1, sizeof *sum);

    REQUIRE_MEMORY(sum);
    atomic_init(&sum->envelope.references, 1);
    sum->envelope.stamp.version = newer->envelope.stamp.version;
    sum->envelope.signer = newer->envelope.signer;
    sum->key_id = newer->key_id;
    sum->has_history = newer->has_history;
    sum->void_below = MAX(newer->void_below, older->void_below);
    REQUIRE_MEMORY(sum->grants = calloc(newer->count + older->count + 1, sizeof *sum->grants));
    REQUIRE_MEMORY(sum->revocations =
                       calloc(newer->revocation_count + older->revocation_count + 1, sizeof *sum->revocations));
    add_revocations(sum, newer, older);
    add_grants(sum, newer, older);
    policy_sort(sum);
    return hash_content(sum->envelope.stamp.hash, sum);
}

static hermes_status list_parts(struct policy *merger, struct policy *newer, struct policy *older)
{
    AUTO_BUFFER struct hermes_buffer encoded = {0};
    struct parts parts = {0};

    gather(&parts, newer, NULL);
    gather(&parts, older, NULL);
    hermes_write_u8(&encoded, MERGER_MARK);
    for (size_t i = 0; i < parts.count; i++) {
        merger->parts[merger->part_count++] = policy_keep(parts.all[i]);
        hermes_write_field32(&encoded, parts.all[i]->envelope.encoded);
    }
    TRY(hermes_buffer_status(&encoded));

    uint8_t *copy = malloc(encoded.size);
    REQUIRE_MEMORY(copy);
    merger->envelope.encoded = HERMES_BYTES(memcpy(copy, encoded.data, encoded.size), encoded.size);
    return HERMES_OK;
}

/* Leaves *sum as it is if the part changes nothing, which is so for each policy that a later one was built on. */
static hermes_status add_part(struct policy **sum, struct policy *part)
{
    AUTO(policy_release) struct policy *merger = NULL;
    uint8_t before[HASH_SIZE];

    TRY(hash_content(before, *sum));
    TRY(combine(&merger, *sum, part));
    if (memcmp(before, merger->envelope.stamp.hash, HASH_SIZE) == 0)
        return HERMES_OK;
    REQUIRE((*sum)->part_count < POLICY_PARTS_MAX, HERMES_ERR_LIMIT,
            "more than %d policies would have to be merged; any 'hermes grant' for the key joins them",
            POLICY_PARTS_MAX);
    TRY(list_parts(merger, *sum, part));
    policy_release(*sum);
    *sum = TAKE(merger);
    return HERMES_OK;
}

static int newest_first(const void *a, const void *b)
{
    return stamp_compare(&(*(struct policy *const *)b)->envelope.stamp, &(*(struct policy *const *)a)->envelope.stamp);
}

static hermes_status fold(struct policy **out, struct parts *parts)
{
    qsort((void *)parts->all, parts->count, sizeof(struct policy *), newest_first);

    AUTO(policy_release) struct policy *sum = policy_keep(parts->all[0]);
    for (size_t i = 1; i < parts->count; i++)
        TRY(add_part(&sum, parts->all[i]));
    *out = TAKE(sum);
    return HERMES_OK;
}

hermes_status policy_merge(struct policy **out, struct policy *base, struct policy *other, const struct admins *admins)
{
    struct parts parts = {0};

    gather(&parts, base, NULL);
    gather(&parts, admins ? other : NULL, admins);
    return fold(out, &parts);
}

hermes_status policy_update(struct policy **out, struct policy *held, struct policy *offered,
                            const struct admins *admins)
{
    AUTO(policy_release) struct policy *vouched = NULL;

    if (held && offered->envelope.stamp.version <= held->envelope.stamp.version)
        return policy_merge(out, held, offered, admins);
    if (offered->part_count == 0)
        return policy_merge(out, offered, held, admins);
    TRY(policy_merge(&vouched, offered->parts[0], offered, admins));
    return policy_merge(out, vouched, held, admins);
}

static void parts_release(struct parts *parts)
{
    for (size_t i = 0; i < parts->count; i++)
        policy_release(parts->all[i]);
}

static hermes_status read_parts(struct parts *parts, const struct signing_key *root, struct hermes_bytes encoded)
{
    struct hermes_reader in = hermes_reader_of(encoded);
    const bool is_merger = encoded.size > 0 && hermes_read_u8(&in) == MERGER_MARK;

    do {
        struct policy **part = &parts->all[parts->count];
        REQUIRE(parts->count < POLICY_PARTS_MAX, HERMES_ERR_LIMIT, "a policy has at most %d parts", POLICY_PARTS_MAX);
        TRY(policy_parse_signed(part, root, is_merger ? hermes_read_field32(&in) : encoded));
        parts->count++;
        REQUIRE(key_id_equal(&(*part)->key_id, &parts->all[0]->key_id), HERMES_ERR_INVALID,
                "the policy has a part that is of another key");
    } while (is_merger && in.rest.size > 0);
    return HERMES_OK;
}

hermes_status policy_parse(struct policy **out, const struct signing_key *root, struct hermes_bytes encoded)
{
    CLEANUP(parts_release) struct parts parts = {0};

    TRY(read_parts(&parts, root, encoded));
    return fold(out, &parts);
}

hermes_status policy_parse_warily(struct policy **out, const struct signing_key *root, const struct admins *admins,
                                  struct hermes_bytes encoded)
{
    CLEANUP(parts_release) struct parts parts = {0};
    struct parts chosen = {0};

    TRY(read_parts(&parts, root, encoded));
    for (size_t i = 0; i < parts.count; i++)
        if (i == 0 || admins_vouch(admins, &parts.all[i]->envelope) == HERMES_OK)
            chosen.all[chosen.count++] = parts.all[i];
    return fold(out, &chosen);
}
