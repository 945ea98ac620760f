#include "admin/key.h"

#include <string.h>

void key_free(struct managed_key *key)
{
    roster_release(key->roster);
    policy_release(key->policy);
    certificate_release(key->floor);
    roster_release(key->floor_roster);
    free(key);
}

void key_set_roster(struct managed_key *key, struct roster *roster)
{
    roster_replace(&key->roster, roster);
    if (key_is_deleted(key))
        key_set_floor(key, NULL, NULL);
}

void key_set_policy(struct managed_key *key, struct policy *policy)
{
    policy_keep(policy);
    policy_release(key->policy);
    key->policy = policy;
}

void key_set_floor(struct managed_key *key, struct certificate *floor, struct roster *roster)
{
    certificate_keep(floor);
    certificate_release(key->floor);
    key->floor = floor;
    roster_replace(&key->floor_roster, roster);
}

struct summary key_summary(const struct managed_key *key)
{
    struct summary summary = {0};

    if (key->roster)
        summary.roster = key->roster->envelope.stamp;
    if (key->policy)
        summary.policy = key->policy->envelope.stamp;
    if (key->floor)
        summary.floor = key->floor->id;
    return summary;
}

bool key_is_deleted(const struct managed_key *key)
{
    return key->roster->count == 0;
}

bool key_is_settled(const struct managed_key *key)
{
    return key->floor && stamp_compare(&key->floor->header.roster, &key->roster->envelope.stamp) == 0;
}

bool key_is_orphaned(const struct managed_key *key, const struct admins *admins)
{
    return !admins_signer(admins, &key->roster->envelope) ||
           (key->policy && !key_is_deleted(key) && !admins_signer(admins, &key->policy->envelope));
}

bool key_has_member(const struct managed_key *key, const struct channel_key *node)
{
    return roster_find(key->roster, node) || roster_find(key->floor_roster, node);
}

bool key_is_held_by(const struct managed_key *key, const struct peer *peer)
{
    const struct summary *summary = peer_summary(peer, &key->id);

    return key->floor && peer_is_up(peer) && summary && summary->holds_share &&
           sharing_id_compare(&summary->floor, &key->floor->id) == 0;
}

bool peer_lacks_policy(const struct peer *peer, const struct managed_key *key)
{
    const struct summary *summary = peer_summary(peer, &key->id);

    return key->policy && key->policy->envelope.encoded.size <= POLICY_MAX_SIZE &&
           key_has_member(key, &peer->member.identity.channel) &&
           (!summary || stamp_compare(&summary->policy, &key->policy->envelope.stamp) != 0);
}
