/* A policy as one admin signs it. */
#include "policy.h"

#include <string.h>

#include <hermes/flow.h>

#include "network.h"

enum {
    BARE_GRANTS_FORMAT = 1,
    ALL_PERMISSIONS = ALLOW_SIGN | ALLOW_DECRYPT | ALLOW_TLS
};

static int compare_to_grant(const void *client, const void *grant)
{
    return memcmp(client, ((const struct grant *)grant)->client.bytes, PUBLIC_KEY_SIZE);
}

static int compare_grants(const void *a, const void *b)
{
    return compare_to_grant(((const struct grant *)a)->client.bytes, b);
}

int compare_revocations(const void *a, const void *b)
{
    const struct revocation *first = a;
    const struct revocation *second = b;
    int order = strcmp(first->name, second->name);

    return order ? order : memcmp(&first->client, &second->client, sizeof first->client);
}

void policy_sort(struct policy *policy)
{
    qsort(policy->grants, policy->count, sizeof *policy->grants, compare_grants);
    qsort(policy->revocations, policy->revocation_count, sizeof *policy->revocations, compare_revocations);
}

static void write_authorship(struct hermes_buffer *out, const struct authorship *authorship)
{
    hermes_write_text(out, authorship->name);
    if (!authorship->name[0])
        return;
    hermes_write(out, &authorship->signer, sizeof authorship->signer);
    hermes_write(out, authorship->signature, sizeof authorship->signature);
}

static hermes_status read_authorship(struct authorship *authorship, struct hermes_reader *in)
{
    hermes_read_text(in, authorship->name, sizeof authorship->name);
    if (!authorship->name[0])
        return HERMES_OK;
    hermes_read(in, &authorship->signer, sizeof authorship->signer);
    hermes_read(in, authorship->signature, sizeof authorship->signature);
    return name_check("admin", authorship->name);
}

void grant_write_client(struct hermes_buffer *out, const struct grant *grant)
{
    hermes_write_text(out, grant->name);
    hermes_write(out, grant->client.bytes, PUBLIC_KEY_SIZE);
}

void grant_write_terms(struct hermes_buffer *out, const struct grant *grant)
{
    grant_write_client(out, grant);
    hermes_write_u8(out, (uint8_t)grant->permissions);
    hermes_write_u64(out, grant->expires);
    hermes_write_u32(out, grant->rate);
    hermes_write_u8(out, (uint8_t)grant->network_count);
    for (size_t i = 0; i < grant->network_count; i++) {
        hermes_write(out, grant->networks[i].address, sizeof grant->networks[i].address);
        hermes_write_u8(out, grant->networks[i].prefix);
    }
}

static hermes_status read_terms(struct grant *grant, struct hermes_reader *in)
{
    hermes_read_text(in, grant->name, sizeof grant->name);
    hermes_read(in, grant->client.bytes, PUBLIC_KEY_SIZE);
    grant->permissions = hermes_read_u8(in);
    grant->expires = hermes_read_u64(in);
    grant->rate = hermes_read_u32(in);
    grant->network_count = hermes_read_u8(in);
    TRY(hermes_reader_status(in, "the policy"));
    TRY(name_check("client", grant->name));
    REQUIRE(grant->permissions != 0 && !(grant->permissions & ~ALL_PERMISSIONS) && grant->network_count <= NETWORKS_MAX,
            HERMES_ERR_MALFORMED, "client %s has an impossible grant", grant->name);
    for (struct network *network = grant->networks; network < grant->networks + grant->network_count; network++) {
        hermes_read(in, network->address, sizeof network->address);
        network->prefix = hermes_read_u8(in);
        REQUIRE(network_valid(network), HERMES_ERR_MALFORMED, "client %s has an impossible network", grant->name);
    }
    return HERMES_OK;
}

void revocation_write(struct hermes_buffer *out, const struct revocation *revocation)
{
    hermes_write_text(out, revocation->name);
    hermes_write(out, revocation->client.bytes, PUBLIC_KEY_SIZE);
    hermes_write_u64(out, revocation->made_in);
}

void policy_write_body(struct hermes_buffer *out, const struct policy *policy)
{
    envelope_begin(out, OBJECT_POLICY, policy->envelope.stamp.version);
    hermes_write(out, policy->key_id.bytes, HASH_SIZE);
    hermes_write_u16(out, (uint16_t)policy->count);
    for (size_t i = 0; i < policy->count; i++)
        grant_write_terms(out, &policy->grants[i]);

    hermes_write_u64(out, policy->void_below);
    for (size_t i = 0; i < policy->count; i++) {
        hermes_write_u64(out, policy->grants[i].made_in);
        write_authorship(out, &policy->grants[i].issued);
        write_authorship(out, &policy->grants[i].terms);
    }
    hermes_write_u16(out, (uint16_t)policy->revocation_count);
    for (size_t i = 0; i < policy->revocation_count; i++) {
        revocation_write(out, &policy->revocations[i]);
        write_authorship(out, &policy->revocations[i].author);
    }
}

hermes_status policy_sign(struct policy **out, const struct policy *draft, const struct signing_key *root,
                          const struct secret_identity *admin)
{
    REQUIRE(draft->count <= CLIENTS_MAX, HERMES_ERR_LIMIT, "a key has at most %d clients", CLIENTS_MAX);
    AUTO_FREE struct grant *grants = calloc(draft->count + 1, sizeof *grants);
    AUTO_FREE struct revocation *revocations = calloc(draft->revocation_count + 1, sizeof *revocations);
    AUTO_BUFFER struct hermes_buffer encoded = {0};
    struct policy sorted = *draft;

    REQUIRE_MEMORY(sorted.grants = grants);
    REQUIRE_MEMORY(sorted.revocations = revocations);
    for (size_t i = 0; i < draft->count; i++) {
        REQUIRE(draft->grants[i].network_count <= NETWORKS_MAX, HERMES_ERR_LIMIT,
                "a client has at most %d source networks", NETWORKS_MAX);
        grants[i] = draft->grants[i];
    }
    for (size_t i = 0; i < draft->revocation_count; i++)
        revocations[i] = draft->revocations[i];
    policy_sort(&sorted);
    policy_write_body(&encoded, &sorted);
    TRY(envelope_seal(&encoded, OBJECT_POLICY, root, admin));
    return policy_parse_signed(out, root, hermes_buffer_bytes(&encoded));
}

static hermes_status read_grants(struct policy *policy, struct hermes_reader *in)
{
    policy->count = hermes_read_u16(in);
    REQUIRE(policy->count <= CLIENTS_MAX, HERMES_ERR_LIMIT, "a key has at most %d clients", CLIENTS_MAX);
    REQUIRE_MEMORY(policy->grants = calloc(policy->count + 1, sizeof *policy->grants));
    for (struct grant *grant = policy->grants; grant < policy->grants + policy->count; grant++) {
        TRY(read_terms(grant, in));
        REQUIRE(grant == policy->grants || compare_grants(grant - 1, grant) < 0, HERMES_ERR_INVALID,
                "clients %s and %s have the same credential, or are out of order", grant[-1].name, grant->name);
    }
    return HERMES_OK;
}

static hermes_status read_revocations(struct policy *policy, struct hermes_reader *in)
{
    policy->revocation_count = hermes_read_u16(in);
    REQUIRE(policy->revocation_count <= REVOCATIONS_MAX, HERMES_ERR_LIMIT, "a policy lists at most %d revocations",
            REVOCATIONS_MAX);
    REQUIRE_MEMORY(policy->revocations = calloc(policy->revocation_count + 1, sizeof *policy->revocations));
    for (size_t i = 0; i < policy->revocation_count; i++) {
        struct revocation *revocation = &policy->revocations[i];
        hermes_read_text(in, revocation->name, sizeof revocation->name);
        hermes_read(in, revocation->client.bytes, PUBLIC_KEY_SIZE);
        revocation->made_in = hermes_read_u64(in);
        TRY(hermes_reader_status(in, "the policy"));
        TRY(name_check("client", revocation->name));
        TRY(read_authorship(&revocation->author, in));
        REQUIRE(revocation->made_in <= policy->envelope.stamp.version &&
                    (i == 0 || compare_revocations(revocation - 1, revocation) < 0),
                HERMES_ERR_MALFORMED, "the revocation of %s is out of order, or later than its policy",
                revocation->name);
    }
    return HERMES_OK;
}

/* An entry that claimed a later version than its policy would outrank changes yet to be made. */
static hermes_status read_history(struct policy *policy, struct hermes_reader *in)
{
    const uint64_t version = policy->envelope.stamp.version;

    policy->has_history = true;
    policy->void_below = hermes_read_u64(in);
    REQUIRE(policy->void_below <= version, HERMES_ERR_MALFORMED, "the policy voids later ones");
    for (struct grant *grant = policy->grants; grant < policy->grants + policy->count; grant++) {
        grant->made_in = hermes_read_u64(in);
        REQUIRE(grant->made_in <= version, HERMES_ERR_MALFORMED, "the grant of %s is later than its policy",
                grant->name);
        TRY(read_authorship(&grant->issued, in));
        TRY(read_authorship(&grant->terms, in));
    }
    return read_revocations(policy, in);
}

/* Format 1 revokes by leaving out, so nothing from before it may be merged in. */
static void assume_history(struct policy *policy)
{
    policy->void_below = policy->envelope.stamp.version;
    for (size_t i = 0; i < policy->count; i++)
        policy->grants[i].made_in = policy->void_below;
}

hermes_status policy_parse_signed(struct policy **out, const struct signing_key *root, struct hermes_bytes encoded)
{
    AUTO(policy_release) struct policy *policy = calloc(1, sizeof *policy);
    struct hermes_reader in;

    REQUIRE_MEMORY(policy);
    TRY(envelope_open(&policy->envelope, &in, OBJECT_POLICY, root, encoded));
    hermes_read(&in, policy->key_id.bytes, HASH_SIZE);
    TRY(read_grants(policy, &in));
    if (encoded.data[0] == BARE_GRANTS_FORMAT)
        assume_history(policy);
    else
        TRY(read_history(policy, &in));
    TRY(hermes_reader_end(&in, "the policy"));
    *out = TAKE(policy);
    return HERMES_OK;
}

struct policy *policy_keep(struct policy *policy)
{
    if (policy)
        envelope_keep(&policy->envelope);
    return policy;
}

static void free_entries(struct policy *policy)
{
    free(policy->grants);
    free(policy->revocations);
    free(policy);
}

void policy_release(struct policy *policy)
{
    if (!policy || !envelope_release(&policy->envelope))
        return;
    for (size_t i = 0; i < policy->part_count; i++)
        if (envelope_release(&policy->parts[i]->envelope))
            free_entries(policy->parts[i]);
    free_entries(policy);
}

const struct grant *policy_grant_named(const struct policy *policy, const char *name)
{
    for (size_t i = 0; policy && i < policy->count; i++)
        if (strcmp(policy->grants[i].name, name) == 0)
            return &policy->grants[i];
    return NULL;
}

const struct grant *policy_find(const struct policy *policy, const struct channel_key *client)
{
    if (!policy)
        return NULL;
    return bsearch(client->bytes, policy->grants, policy->count, sizeof *policy->grants, compare_to_grant);
}

const struct revocation *policy_revocation_of(const struct policy *policy, const struct grant *grant)
{
    const struct revocation *by_name = NULL;

    for (size_t i = 0; policy && i < policy->revocation_count; i++) {
        const struct revocation *revocation = &policy->revocations[i];
        if (memcmp(&revocation->client, &grant->client, sizeof grant->client) == 0)
            return revocation;
        if (revocation->made_in > grant->made_in && strcmp(revocation->name, grant->name) == 0)
            by_name = revocation;
    }
    return by_name;
}
