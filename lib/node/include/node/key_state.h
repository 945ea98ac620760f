/* All that a node has stored of one key. Immutable and counted, so threads that sign can hold one while the node moves
 * on to the next. */
#pragma once

#include <cluster/certificate.h>
#include <keytype/share.h>

struct record {
    struct sharing_id id;
    unsigned coordinator; /* who asked for it; 0 for a split */
    unsigned index;
    unsigned threshold;
    struct scheme *scheme;
    struct share *share;
    struct hermes_buffer commitments; /* only where nodes sign jointly: members prove themselves by these */
    uint64_t made_at;                 /* by the monotonic clock; not stored, so 0 after a start */
};

struct seat_key {
    uint8_t seed[SEED_SIZE];
    struct signing_key public;
    uint64_t witnesses; /* members of the floor's roster for whose sake it is kept */
};

struct seat {
    bool lost;           /* a certificate showed that somebody else, or a forgotten self, has used it */
    uint64_t deleted_in; /* the version of the latest roster that deleted the key */
    size_t count;
    struct seat_key *keys; /* in secret memory: the one to offer next, then the others, the last listed first */
};

struct key_state {
    atomic_uint references;
    struct roster *roster;       /* the newest */
    struct policy *policy;       /* NULL until one arrives */
    struct certificate *floor;   /* the highest; NULL until one arrives */
    struct roster *floor_roster; /* that of the floor */
    size_t record_count;
    struct record *records; /* the floor's share if the node holds it, and shares above the floor, which are pending */
    struct seat seat;
};

struct key_state *key_state_keep(struct key_state *state);
void key_state_release(struct key_state *state);

/* NULL if there is none. The hash of an id decides alone. */
const struct record *key_state_record(const struct key_state *state, const struct sharing_id *id);
const struct record *key_state_active(const struct key_state *state);

/* Zero if there is none. */
struct sharing_id key_state_floor(const struct key_state *state);
struct stamp key_state_policy(const struct key_state *state);

/* Looks in the newest roster, then in the floor's. NULL if it is in neither. */
const struct member *key_state_member(const struct key_state *state, const struct channel_key *peer);
