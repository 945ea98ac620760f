#include "admin/trust.h"

#include <hermes/bytes.h>

enum {
    WITNESSES_MIN = 2
};

enum part {
    PART_ROSTER,
    PART_POLICY,
    PART_FLOOR_ROSTER,
};

static bool has_stored(const struct summary *summary, enum part part, const struct stamp *stamp)
{
    if (part == PART_FLOOR_ROSTER)
        return summary->floor.roster_version == stamp->version;
    return stamp_compare(part == PART_ROSTER ? &summary->roster : &summary->policy, stamp) == 0;
}

/* Nodes keep what an admin signed before being removed, until it is signed again. That admin can still make such
 * objects, so one counts only if most of the recorded nodes that know the key have stored it. */
static hermes_status believe(const struct managed_key *key, const struct envelope *object, enum part part,
                             const struct trust *trust)
{
    const struct records *records = trust->records;
    size_t asked = 0;
    size_t witnesses = 0;

    if (admins_vouch(records->admins, object) == HERMES_OK)
        return HERMES_OK;
    for (size_t i = 0; i < records->node_count; i++) {
        const struct peer *peer = peers_find(trust->peers, &records->nodes[i].member.identity.channel);
        const struct summary *summary = records->nodes[i].former ? NULL : peer_summary(peer, &key->id);
        asked += summary != NULL;
        witnesses += summary && has_stored(summary, part, &object->stamp);
    }

    REQUIRE(admins_once_vouched(records->admins, object) && witnesses >= WITNESSES_MIN && 2 * witnesses > asked,
            HERMES_ERR_DENIED, "it has a %s that no current admin signed", part == PART_POLICY ? "policy" : "roster");
    return HERMES_OK;
}

static bool is_encoding_of(const struct envelope *object, struct hermes_bytes encoded)
{
    return same_bytes(object->encoded, encoded);
}

static hermes_status open_roster(struct roster **out, const struct managed_key *key, struct hermes_bytes encoded,
                                 const struct trust *trust)
{
    if (key->roster && is_encoding_of(&key->roster->envelope, encoded))
        *out = roster_keep(key->roster);
    else
        TRY(roster_parse(out, &trust->records->root, encoded));
    REQUIRE(key_id_equal(&(*out)->key_id, &key->id), HERMES_ERR_VERIFY, "it has the roster of another key");
    return HERMES_OK;
}

static hermes_status absorb_roster(struct managed_key *key, struct hermes_bytes encoded, const struct trust *trust)
{
    AUTO(roster_release) struct roster *roster = NULL;
    const struct stamp known = key_summary(key).roster;

    TRY(open_roster(&roster, key, encoded, trust));
    if (stamp_compare(&roster->envelope.stamp, &known) <= 0)
        return HERMES_OK;
    TRY(believe(key, &roster->envelope, PART_ROSTER, trust));
    key_set_roster(key, roster);
    return HERMES_OK;
}

static hermes_status absorb_policy(struct managed_key *key, struct hermes_bytes encoded, const struct trust *trust)
{
    AUTO(policy_release) struct policy *policy = NULL;
    AUTO(policy_release) struct policy *merged = NULL;
    const struct admins *admins = trust->records->admins;

    TRY(policy_parse(&policy, &trust->records->root, encoded));
    REQUIRE(key_id_equal(&policy->key_id, &key->id), HERMES_ERR_VERIFY, "it has the policy of another key");
    if (policy->envelope.stamp.version <= key_summary(key).policy.version ||
        admins_vouch(admins, &policy->envelope) == HERMES_OK) {
        TRY(policy_update(&merged, key->policy, policy, admins));
    } else {
        TRY(believe(key, &policy->envelope, PART_POLICY, trust)); /* the witnesses speak for the whole of it */
        TRY(policy_merge(&merged, policy, key->policy, admins));
    }
    key_set_policy(key, merged);
    return HERMES_OK;
}

static hermes_status check_floor(const struct managed_key *key, const struct certificate *floor,
                                 const struct roster *roster, const struct trust *trust)
{
    AUTO(scheme_release) struct scheme *scheme = NULL;
    size_t witnesses = 0;

    for (size_t i = 0; trust->display_only && i < roster->count; i++) {
        const struct summary *summary =
            peer_summary(peers_find(trust->peers, &roster->members[i].identity.channel), &key->id);
        witnesses += summary && sharing_id_compare(&summary->floor, &floor->id) == 0;
    }
    if (witnesses >= WITNESSES_MIN && witnesses >= roster->threshold && roster_has_stamp(roster, &floor->header.roster))
        return HERMES_OK;
    TRY(scheme_new(&scheme, &roster->params));
    return certificate_verify(floor, roster, scheme);
}

static hermes_status absorb_floor(struct managed_key *key, const struct bundle *bundle, const struct trust *trust)
{
    AUTO(certificate_release) struct certificate *floor = NULL;
    AUTO(roster_release) struct roster *roster = NULL;
    const struct sharing_id known = key_summary(key).floor;

    TRY(certificate_parse(&floor, bundle->certificate));
    if (sharing_id_compare(&floor->id, &known) <= 0)
        return HERMES_OK;

    if (roster_has_stamp(key->roster, &floor->header.roster)) {
        roster = roster_keep(key->roster);
    } else if (key->floor && stamp_compare(&floor->header.roster, &key->floor->header.roster) == 0) {
        roster = roster_keep(key->floor_roster);
    } else {
        TRY(open_roster(&roster, key, bundle->floor_roster.size ? bundle->floor_roster : bundle->roster, trust));
        TRY(believe(key, &roster->envelope, PART_FLOOR_ROSTER, trust));
    }
    TRY(check_floor(key, floor, roster, trust));
    key_set_floor(key, floor, roster);
    return HERMES_OK;
}

hermes_status key_absorb(struct managed_key *key, const struct bundle *bundle, const struct trust *trust)
{
    if (bundle->roster.size)
        TRY(absorb_roster(key, bundle->roster, trust));
    if (!key->roster)
        return HERMES_OK;
    if (key_is_deleted(key)) {
        /* Only its version matters, for a later split to outrank. That of a removed admin is outranked anyway. */
        if (bundle->policy.size)
            IGNORE(absorb_policy(key, bundle->policy, trust));
        return HERMES_OK;
    }
    if (bundle->policy.size)
        TRY(absorb_policy(key, bundle->policy, trust));
    if (bundle->certificate.size)
        TRY(absorb_floor(key, bundle, trust));
    return HERMES_OK;
}
