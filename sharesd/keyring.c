#include "keyring.h"

#include <search.h>
#include <string.h>

#include "process.h"

enum {
    NS_PER_US = 1000,
    NS_PER_SECOND = 1000 * 1000 * 1000
};

/* Somebody whom at least one object names. */
struct known_peer {
    struct channel_key key;
    int mentions[STANDING_GUEST];
};

/* The entries of both trees start with what they are found by. */
static int compare_ids(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct key_id));
}

static int compare_peers(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct channel_key));
}

static struct known_peer *find_peer(const struct keyring *keyring, const struct channel_key *key)
{
    struct known_peer **found = tfind(key, &keyring->peers, compare_peers);

    return found ? *found : NULL;
}

static void mention(struct keyring *keyring, const struct channel_key *key, enum standing standing, int change)
{
    struct known_peer *peer = find_peer(keyring, key);

    if (!peer) {
        peer = NEW(struct known_peer);
        peer->key = *key;
        or_exit(tsearch(peer, &keyring->peers, compare_peers));
    }
    peer->mentions[standing] += change;
    if (peer->mentions[STANDING_CLUSTER] == 0 && peer->mentions[STANDING_CLIENT] == 0) {
        tdelete(key, &keyring->peers, compare_peers);
        free(peer);
        keyring->departures++;
    }
}

static void mention_members(struct keyring *keyring, const struct roster *roster, int change)
{
    for (size_t i = 0; roster && i < roster->count; i++)
        mention(keyring, &roster->members[i].identity.channel, STANDING_CLUSTER, change);
}

static void mention_clients(struct keyring *keyring, const struct policy *policy, int change)
{
    for (size_t i = 0; policy && i < policy->count; i++)
        mention(keyring, &policy->grants[i].client, STANDING_CLIENT, change);
}

static void mention_admins(struct keyring *keyring, const struct admins *admins, int change)
{
    for (size_t i = 0; admins && i < admins->count; i++) {
        const struct admin *admin = &admins->entries[i];
        mention(keyring, &admin->identity.channel, admin->role == ROLE_ADMIN ? STANDING_CLUSTER : STANDING_CLIENT,
                change);
    }
}

static void key_free(void *entry)
{
    struct served_key *key = entry;

    key_state_release(key->state);
    free(key->paid_until_ns);
    free(key);
}

void keyring_clear(struct keyring *keyring)
{
    tdestroy(keyring->keys, key_free);
    tdestroy(keyring->peers, free);
    admins_release(keyring->admins);
    *keyring = (struct keyring){0};
}

struct served_key *keyring_find(const struct keyring *keyring, const struct key_id *id)
{
    struct served_key **found = tfind(id, &keyring->keys, compare_ids);

    return found ? *found : NULL;
}

void keyring_set_key(struct keyring *keyring, struct key_state *state)
{
    static const struct key_state nothing;
    struct served_key *key = keyring_find(keyring, &state->roster->key_id);

    if (!key) {
        key = NEW(struct served_key);
        key->id = state->roster->key_id;
        or_exit(tsearch(key, &keyring->keys, compare_ids));
    }

    const struct key_state *old = key->state ? key->state : &nothing;
    mention_members(keyring, state->roster, +1);
    mention_members(keyring, state->floor_roster, +1);
    mention_members(keyring, old->roster, -1);
    mention_members(keyring, old->floor_roster, -1);
    if (state->policy != old->policy) {
        mention_clients(keyring, state->policy, +1);
        mention_clients(keyring, old->policy, -1);
        free(key->paid_until_ns);
        key->paid_until_ns = NULL;
    }
    key_state_release(key->state);
    key->state = state;
}

void keyring_set_admins(struct keyring *keyring, struct admins *admins)
{
    mention_admins(keyring, admins, +1);
    mention_admins(keyring, keyring->admins, -1);
    admins_release(keyring->admins);
    keyring->admins = admins;
}

enum standing keyring_standing(const struct keyring *keyring, const struct channel_key *peer)
{
    const struct known_peer *known = find_peer(keyring, peer);

    if (!known)
        return STANDING_GUEST;
    return known->mentions[STANDING_CLUSTER] > 0 ? STANDING_CLUSTER : STANDING_CLIENT;
}

bool key_charge(struct served_key *key, const struct grant *grant, uint64_t now_us)
{
    const struct policy *policy = key->state->policy;

    if (grant->rate == 0)
        return true;
    if (!key->paid_until_ns)
        key->paid_until_ns = or_exit(calloc(policy->count, sizeof *key->paid_until_ns));

    uint64_t now = now_us * NS_PER_US;
    uint64_t *paid_until = &key->paid_until_ns[grant - policy->grants];
    uint64_t next = (*paid_until > now ? *paid_until : now) + NS_PER_SECOND / grant->rate;
    if (next > now + NS_PER_SECOND)
        return false;
    *paid_until = next;
    return true;
}
