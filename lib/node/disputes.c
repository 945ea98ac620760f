#include "disputes.h"

#include <hermes/array.h>

enum {
    DISPUTE_MS = 60 * 60 * 1000,
    DISPUTES_MAX = 128,
    SEARCH_STEPS = 4000, /* the search is exponential, and liars choose its input */
};

party_set party_of(const struct key_state *state, const struct member *member)
{
    const struct member *staying = roster_find(state->roster, &member->identity.channel);

    return staying ? index_bit(staying->index) : (party_set)index_bit(member->index) << INDEX_MAX;
}

static party_set parties_in(const struct dispute *dispute)
{
    return dispute->accused | dispute->accuser;
}

static void remove_at(struct disputes *disputes, size_t position)
{
    ARRAY_REMOVE(disputes->open, disputes->count, position);
    if (disputes->count == 0)
        free(TAKE(disputes->open));
}

void disputes_add(struct disputes *disputes, party_set accused, party_set accuser, enum grounds grounds, uint64_t now)
{
    const struct dispute fresh = {accused, accuser, grounds, now + DISPUTE_MS};

    if (parties_in(&fresh) == 0)
        return;
    for (size_t i = disputes->count; i-- > 0;) {
        const struct dispute *old = &disputes->open[i];
        if (old->expires_at <= now || (parties_in(old) == parties_in(&fresh) && old->grounds == grounds))
            remove_at(disputes, i);
    }
    if (disputes->count == DISPUTES_MAX)
        remove_at(disputes, 0);

    struct dispute *added = ARRAY_APPEND(disputes->open, disputes->count);
    if (added)
        *added = fresh;
}

void disputes_forget(struct disputes *disputes, party_set parties)
{
    disputes->faulty &= ~parties;
    for (size_t i = disputes->count; i-- > 0;)
        if (parties_in(&disputes->open[i]) & parties)
            remove_at(disputes, i);
}

/* For a set of parties that includes one of each dispute. */
struct search {
    const struct disputes *disputes;
    uint64_t now;
    enum grounds weakest;
    party_set spared;   /* may not be in the set */
    party_set holders;  /* of these, */
    unsigned threshold; /* so many must stay outside it */
    unsigned steps;
    party_set found;
};

static const struct dispute *first_unexplained(const struct search *search, party_set set)
{
    for (size_t i = 0; i < search->disputes->count; i++) {
        const struct dispute *dispute = &search->disputes->open[i];
        if (dispute->grounds >= search->weakest && dispute->expires_at > search->now && !(parties_in(dispute) & set))
            return dispute;
    }
    return NULL;
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than there are parties */
static bool extend(struct search *search, party_set set, unsigned additions)
{
    if (search->steps++ >= SEARCH_STEPS || party_count(search->holders & ~set) < search->threshold)
        return false;

    const struct dispute *dispute = first_unexplained(search, set);
    if (!dispute) {
        search->found = set;
        return true;
    }

    const party_set in_turn[] = {dispute->accused, dispute->accuser};
    for (size_t i = 0; additions > 0 && i < COUNT_OF(in_turn); i++)
        for (party_set rest = in_turn[i] & ~search->spared; rest != 0; rest &= rest - 1)
            if (extend(search, set | (rest & -rest), additions - 1))
                return true;
    return false;
}

static bool find_smallest(struct search *search)
{
    for (unsigned additions = 0; additions <= search->disputes->count; additions++)
        if (extend(search, search->disputes->faulty, additions))
            return true;
    return false;
}

party_set disputes_exclude(struct disputes *disputes, party_set holders, unsigned threshold, uint64_t now)
{
    for (enum grounds weakest = GROUNDS_SILENCE; weakest <= GROUNDS_CONTRADICTION; weakest++) {
        struct search search = {disputes, now, weakest, .holders = holders, .threshold = threshold};
        if (find_smallest(&search))
            return search.found;
        for (size_t i = disputes->count; i-- > 0;)
            if (disputes->open[i].grounds == weakest)
                remove_at(disputes, i);
    }
    return party_count(holders & ~disputes->faulty) >= threshold ? disputes->faulty : 0;
}

party_set disputes_suspects(const struct disputes *disputes, uint64_t now)
{
    struct search search = {disputes, now, .weakest = GROUNDS_CONTRADICTION};
    party_set suspects = 0;

    for (size_t i = 0; i < disputes->count; i++)
        if (disputes->open[i].grounds == GROUNDS_SIGNING && disputes->open[i].expires_at > now)
            suspects |= disputes->open[i].accused;
    if (!find_smallest(&search))
        return suspects;

    party_set liars = search.found & ~disputes->faulty;
    for (party_set rest = liars; rest != 0; rest &= rest - 1) {
        search.spared = rest & -rest;
        if (!extend(&search, disputes->faulty, party_count(liars)) && search.steps < SEARCH_STEPS)
            suspects |= search.spared;
    }
    return suspects;
}
