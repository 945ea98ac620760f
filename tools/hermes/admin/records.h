/* What an admin folder knows of its cluster, apart from keys. None of it is secret. */
#pragma once

#include <cluster/objects.h>

struct recorded_node {
    struct member member; /* its name, identity and addresses */
    bool former;          /* removed or replaced, and kept while it has leftovers; its name may be in use again */
    uint64_t seen;        /* the version of the newest roster that was seen to name it; 0 for none */
    struct key_id seen_in;
    uint8_t endorsement[SIGNATURE_SIZE]; /* see endorsement.h */
};

/* A share that a node should erase, and has not been seen to. */
struct leftover {
    struct channel_key node;
    struct key_id key_id;
    uint64_t roster_version; /* the first without the node */
    unsigned threshold;      /* of the sharing that it had */
};

/* The numbers are stored. */
enum withdrawal_kind {
    WITHDRAWN_CLIENT = 1,
    WITHDRAWN_NODE = 2,
    WITHDRAWN_ADMIN = 3,
};

/* A name that was revoked or removed from this folder. It tells a repeated command from a mistyped one. */
struct withdrawal {
    enum withdrawal_kind kind;
    char name[NAME_SIZE];
};

struct records {
    struct signing_key root;
    struct admins *admins; /* NULL in a folder that has joined a cluster and met no node yet */
    bool admins_published; /* a node has been seen to have a list, so there may be a later one than this */
    size_t node_count;
    struct recorded_node *nodes;
    size_t leftover_count;
    struct leftover *leftovers;
    size_t withdrawal_count;
    struct withdrawal *withdrawals;
};

void records_clear(struct records *records);

HERMES_MUST_USE hermes_status records_encode(struct hermes_buffer *out, const struct records *records);

/* Clear *out after a failure too. */
HERMES_MUST_USE hermes_status records_decode(struct records *out, struct hermes_bytes encoded);

/* NULL if there is none. Only records_node_with finds former nodes. */
struct recorded_node *records_node_named(const struct records *records, const char *name);
struct recorded_node *records_node_with(const struct records *records, const struct channel_key *identity);

/* Records a node or its new addresses. Another node of that name becomes a former one. */
HERMES_MUST_USE hermes_status records_put_node(struct records *records, const struct member *member);

/* Takes over what a trusted roster says of its members, unless a newer one has said otherwise. */
HERMES_MUST_USE hermes_status records_learn(struct records *records, const struct roster *roster);

/* Notes a leftover for each member of `old` that `next` lacks. `old` may be NULL. */
HERMES_MUST_USE hermes_status records_note_departures(struct records *records, const struct roster *old,
                                                      const struct roster *next);

/* Drops the former nodes that have no leftovers. */
void records_prune(struct records *records);

HERMES_MUST_USE hermes_status records_withdraw(struct records *records, enum withdrawal_kind kind, const char *name);
bool records_withdrawn(const struct records *records, enum withdrawal_kind kind, const char *name);
