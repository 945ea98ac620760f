#include "cluster.h"

#include <stdio.h>

#include "seeded.h"
#include <cluster/wire.h>

struct cluster *cluster_new(void)
{
    struct cluster *cluster = calloc(1, sizeof *cluster);
    struct member members[CLUSTER_SIZE] = {{.index = 1}, {.index = 2}, {.index = 5}};
    struct secret_identity admin;

    require(cluster, "out of memory");
    seed_randomness(1);
    identity_generate(&admin);
    for (size_t i = 0; i < CLUSTER_SIZE; i++) {
        identity_generate(&cluster->identities[i]);
        members[i].identity = cluster->identities[i].public;
        snprintf(members[i].name, sizeof members[i].name, "n%u", members[i].index);
        snprintf(members[i].addresses, sizeof members[i].addresses, "n%u.example:7400", members[i].index);
    }
    cluster->key = key_toy(192, 2, 65537, SHARING_THRESHOLD, INDEX_DEFAULT_LIMIT);
    cluster->key->commits = true;

    const struct roster draft = {.envelope.stamp.version = UINT64_C(1) << 32,
                                 .name = "www",
                                 .params = cluster->key->params,
                                 .threshold = 2,
                                 .quorum = 2,
                                 .refresh_ms = 60000,
                                 .count = CLUSTER_SIZE,
                                 .members = members};
    assert_ok(roster_sign(&cluster->roster, &draft, &(struct signing_key){0}, &admin));
    cluster->sharing = sharing_split(cluster->key, roster_indices(cluster->roster), draft.threshold);
    cluster->header = header_of_split(cluster->roster, 1800000000);
    cluster->seats = seats_of_split(cluster->roster);
    cluster_ack(cluster);
    return cluster;
}

void cluster_free(struct cluster *cluster)
{
    for (size_t i = 0; i < CLUSTER_SIZE; i++)
        hermes_buffer_free(&cluster->proofs[i]);
    sharing_free(cluster->sharing);
    roster_release(cluster->roster);
    key_free(cluster->key);
    free(cluster);
}

void cluster_ack(struct cluster *cluster)
{
    const struct digest seats = seats_digest(&cluster->seats);

    cluster->id = sharing_id_of(&cluster->header, &seats, hermes_buffer_bytes(&cluster->sharing->commitments));
    for (size_t i = 0; i < CLUSTER_SIZE; i++) {
        unsigned index = cluster->roster->members[i].index;
        hermes_buffer_free(&cluster->proofs[i]);
        assert_ok(
            share_prove(&cluster->proofs[i], cluster->sharing->shares[index], index, proof_context(&cluster->id)));
        cluster->acks[i] = (struct ack){.index = index, .proof = hermes_buffer_bytes(&cluster->proofs[i])};
        ack_sign(&cluster->acks[i], &cluster->id, &cluster->identities[i]);
    }
}

struct certificate *cluster_certify(const struct cluster *cluster, size_t count)
{
    struct certificate *certificate;

    assert_ok(certificate_build(&certificate, &cluster->header, &cluster->seats,
                                hermes_buffer_bytes(&cluster->sharing->commitments), cluster->acks, count));
    return certificate;
}
