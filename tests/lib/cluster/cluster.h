/* A toy key split among members 1, 2 and 5, with all that they would sign. A failure fails the test. */
#pragma once

#include <cluster/messages.h>

#include "../keytype/rsa/fixture.h"

enum {
    CLUSTER_SIZE = 3
};

/* The root key is all zeros, as in the fuzzer. */
struct cluster {
    struct test_key *key;
    struct secret_identity identities[CLUSTER_SIZE];
    struct roster *roster; /* 2-of-3, with a quorum of 2 */
    struct sharing *sharing;
    struct header header;
    struct seats seats;

    struct sharing_id id;
    struct hermes_buffer proofs[CLUSTER_SIZE];
    struct ack acks[CLUSTER_SIZE];
};

struct cluster *cluster_new(void);
void cluster_free(struct cluster *cluster);
DEFINE_AUTO(struct cluster, cluster_free)

/* Names the sharing and makes its acks. Call it again after changing the header, the seats or a share. */
void cluster_ack(struct cluster *cluster);

/* With the first `count` acks. */
struct certificate *cluster_certify(const struct cluster *cluster, size_t count);
