/* The event loop's view of what the node has published: the state of each key, and who is who. */
#pragma once

#include <node/key_state.h>

enum standing {
    STANDING_CLUSTER, /* an admin, or a member of some key */
    STANDING_CLIENT,  /* granted some key, or a monitor */
    STANDING_GUEST,
    STANDINGS
};

struct served_key {
    struct key_id id;
    struct key_state *state;
    uint64_t *paid_until_ns; /* for each grant, the time up to which its operations have used its rate */
};

/* Start from {0}. */
struct keyring {
    struct admins *admins;
    void *keys; /* search trees */
    void *peers;
    uint64_t departures; /* how often a peer has become a guest */
};

void keyring_clear(struct keyring *keyring);

/* These take over the reference. */
void keyring_set_key(struct keyring *keyring, struct key_state *state);
void keyring_set_admins(struct keyring *keyring, struct admins *admins);

/* NULL if there is none. */
struct served_key *keyring_find(const struct keyring *keyring, const struct key_id *id);

enum standing keyring_standing(const struct keyring *keyring, const struct channel_key *peer);

/* Charges one operation to a grant of the key's policy, unless it is over its rate. A second's worth may come at once.
 */
bool key_charge(struct served_key *key, const struct grant *grant, uint64_t now_us);
