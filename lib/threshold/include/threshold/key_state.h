/* All that a node has stored of one key. Immutable and counted, so threads that sign can hold one while the node moves
 * on to the next. */
#pragma once

#include <threshold/certificate.h>
#include <threshold/share.h>

struct record {
    struct sharing_id id;
    unsigned coordinator; /* who asked for it; 0 for a split */
    unsigned index;
    unsigned threshold;
    struct scheme *scheme;
    struct share *share;
    uint8_t *value; /* its test value */
};

struct key_state {
    atomic_uint references;
    struct roster *roster;       /* the newest */
    struct policy *policy;       /* NULL until one arrives */
    struct certificate *floor;   /* the highest; NULL until one arrives */
    struct roster *floor_roster; /* that of the floor */
    size_t record_count;
    struct record *records; /* the floor's share if the node holds it, and shares above the floor, which are pending */
};

struct key_state *key_state_keep(struct key_state *state);
void key_state_release(struct key_state *state);

/* NULL if there is none. */
const struct record *key_state_record(const struct key_state *state, const struct sharing_id *id);
const struct record *key_state_active(const struct key_state *state);

/* Zero if there is none. */
struct sharing_id key_state_floor(const struct key_state *state);

/* Looks in the newest roster, then in the floor's. NULL if it is in neither. */
const struct member *key_state_member(const struct key_state *state, const struct channel_key *peer);
