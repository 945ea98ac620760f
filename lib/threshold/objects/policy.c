#include <threshold/objects.h>

#include <string.h>

#include <hermes/flow.h>

#include "envelope.h"
#include "network.h"

enum {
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

static hermes_status write_grant(struct hermes_buffer *out, const struct grant *grant)
{
    REQUIRE(grant->network_count <= NETWORKS_MAX, HERMES_ERR_LIMIT, "a client has at most %d source networks",
            NETWORKS_MAX);
    hermes_write_text(out, grant->name);
    hermes_write(out, grant->client.bytes, PUBLIC_KEY_SIZE);
    hermes_write_u8(out, (uint8_t)grant->permissions);
    hermes_write_u64(out, grant->expires);
    hermes_write_u32(out, grant->rate);
    hermes_write_u8(out, (uint8_t)grant->network_count);
    for (size_t i = 0; i < grant->network_count; i++) {
        hermes_write(out, grant->networks[i].address, sizeof grant->networks[i].address);
        hermes_write_u8(out, grant->networks[i].prefix);
    }
    return HERMES_OK;
}

static hermes_status read_grant(struct grant *grant, struct hermes_reader *in)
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

hermes_status policy_sign(struct policy **out, const struct policy *draft, const struct signing_key *root,
                          const struct secret_identity *admin)
{
    AUTO_BUFFER struct hermes_buffer encoded = {0};

    REQUIRE(draft->count <= CLIENTS_MAX, HERMES_ERR_LIMIT, "a key has at most %d clients", CLIENTS_MAX);
    AUTO_FREE struct grant *sorted = calloc(draft->count + 1, sizeof *sorted);
    REQUIRE_MEMORY(sorted);
    for (size_t i = 0; i < draft->count; i++)
        sorted[i] = draft->grants[i];
    qsort(sorted, draft->count, sizeof *sorted, compare_grants);

    envelope_begin(&encoded, OBJECT_POLICY, draft->envelope.stamp.version);
    hermes_write(&encoded, draft->key_id.bytes, HASH_SIZE);
    hermes_write_u16(&encoded, (uint16_t)draft->count);
    for (size_t i = 0; i < draft->count; i++)
        TRY(write_grant(&encoded, &sorted[i]));
    TRY(envelope_seal(&encoded, OBJECT_POLICY, root, admin));
    return policy_parse(out, root, hermes_buffer_bytes(&encoded));
}

hermes_status policy_parse(struct policy **out, const struct signing_key *root, struct hermes_bytes encoded)
{
    AUTO(policy_release) struct policy *policy = calloc(1, sizeof *policy);
    struct hermes_reader in;

    REQUIRE_MEMORY(policy);
    TRY(envelope_open(&policy->envelope, &in, OBJECT_POLICY, root, encoded));
    hermes_read(&in, policy->key_id.bytes, HASH_SIZE);
    policy->count = hermes_read_u16(&in);
    REQUIRE(policy->count <= CLIENTS_MAX, HERMES_ERR_LIMIT, "a key has at most %d clients", CLIENTS_MAX);
    policy->grants = calloc(policy->count + 1, sizeof *policy->grants);
    REQUIRE_MEMORY(policy->grants);
    for (struct grant *grant = policy->grants; grant < policy->grants + policy->count; grant++) {
        TRY(read_grant(grant, &in));
        REQUIRE(grant == policy->grants || compare_grants(grant - 1, grant) < 0, HERMES_ERR_INVALID,
                "clients %s and %s have the same credential, or are out of order", grant[-1].name, grant->name);
    }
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

void policy_release(struct policy *policy)
{
    if (!policy || !envelope_release(&policy->envelope))
        return;
    free(policy->grants);
    free(policy);
}

const struct grant *policy_find(const struct policy *policy, const struct channel_key *client)
{
    if (!policy)
        return NULL;
    return bsearch(client->bytes, policy->grants, policy->count, sizeof *policy->grants, compare_to_grant);
}
