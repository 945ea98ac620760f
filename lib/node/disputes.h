/* What a node holds against the other members of one key, and whom it therefore lets deal. All is in memory only. */
#pragma once

#include <node/key_state.h>

/* The lower half is an index_set of the newest roster. The upper half, by the floor's roster, has those who leave. */
typedef uint64_t party_set;

#define EVERYBODY (~(party_set)0)
#define LEAVERS (EVERYBODY << INDEX_MAX)

party_set party_of(const struct key_state *state, const struct member *member);

static inline unsigned party_count(party_set set)
{
    return (unsigned)__builtin_popcountll(set);
}

/* From the weaker to the stronger. */
enum grounds {
    GROUNDS_SIGNING,       /* it failed a check of joint signing. That is reported, and has no say in who deals */
    GROUNDS_SILENCE,       /* may be the network's doing */
    GROUNDS_CONTRADICTION, /* somebody has lied */
};

/* One of its parties is at fault. The node that keeps it is none of them. */
struct dispute {
    party_set accused;
    party_set accuser;
    enum grounds grounds;
    uint64_t expires_at;
};

struct disputes {
    party_set faulty; /* by evidence, which does not expire */
    size_t count;
    struct dispute *open; /* the oldest first */
};

void disputes_add(struct disputes *disputes, party_set accused, party_set accuser, enum grounds grounds, uint64_t now);

/* Forgets all that concerns these parties. */
void disputes_forget(struct disputes *disputes, party_set parties);

/* The fewest parties that include one of each dispute, and leave enough holders to deal. Where there are none, the
 * weaker disputes are forgotten; and a faulty dealer is tried again sooner than that refresh stops. */
party_set disputes_exclude(struct disputes *disputes, party_set holders, unsigned threshold, uint64_t now);

/* Those who are in every smallest set of liars that explains the contradictions, and those who failed a check of
 * joint signing. With one liar, that is never an honest member. */
party_set disputes_suspects(const struct disputes *disputes, uint64_t now);
