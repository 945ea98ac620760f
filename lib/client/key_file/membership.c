#include "key_file/membership.h"

#include <cluster/messages.h>
#include <hermes/flow.h>

struct membership membership_keep(const struct membership *membership)
{
    return (struct membership){
        .admins = admins_keep(membership->admins),
        .roster = roster_keep(membership->roster),
        .floor_roster = membership->floor_roster ? roster_keep(membership->floor_roster) : NULL,
    };
}

void membership_release(struct membership *membership)
{
    admins_release(membership->admins);
    roster_release(membership->roster);
    roster_release(membership->floor_roster);
    *membership = (struct membership){0};
}

static int compare(const struct envelope *a, const struct envelope *b)
{
    return stamp_compare(&a->stamp, &b->stamp);
}

static bool rosters_equal(const struct roster *a, const struct roster *b)
{
    if (!a || !b)
        return a == b;
    return compare(&a->envelope, &b->envelope) == 0 && signing_key_equal(&a->envelope.signer, &b->envelope.signer);
}

bool membership_equal(const struct membership *a, const struct membership *b)
{
    return compare(&a->admins->envelope, &b->admins->envelope) == 0 && rosters_equal(a->roster, b->roster) &&
           rosters_equal(a->floor_roster, b->floor_roster);
}

static void replace_admins(struct admins **slot, struct admins *admins)
{
    struct admins *old = *slot;

    *slot = admins_keep(admins);
    admins_release(old);
}

static hermes_status check_roster(const struct roster *roster, const struct admins *admins, const struct key_id *key_id)
{
    REQUIRE(key_id_equal(&roster->key_id, key_id), HERMES_ERR_VERIFY, "the member list is that of another key");
    return admins_vouch(admins, &roster->envelope);
}

hermes_status membership_verify(struct membership *out, const struct membership *known, const struct signing_key *root,
                                struct hermes_bytes reply)
{
    CLEANUP(membership_release) struct membership offer = {0};
    const struct key_id *key_id = &known->roster->key_id;
    struct bundle bundle;

    TRY(members_reply_parse(&bundle, reply));
    TRY(admins_parse(&offer.admins, root, bundle.admins));
    if (compare(&offer.admins->envelope, &known->admins->envelope) < 0)
        replace_admins(&offer.admins, known->admins);
    TRY(roster_parse(&offer.roster, root, bundle.roster));
    TRY(check_roster(offer.roster, offer.admins, key_id));

    if (bundle.floor_roster.size > 0) {
        TRY(roster_parse(&offer.floor_roster, root, bundle.floor_roster));
        /* An admin who has since been removed may have signed it. The newest roster is good without it. */
        if (check_roster(offer.floor_roster, offer.admins, key_id) != HERMES_OK ||
            compare(&offer.floor_roster->envelope, &offer.roster->envelope) >= 0)
            roster_replace(&offer.floor_roster, NULL);
    }
    *out = membership_keep(&offer);
    return HERMES_OK;
}

void membership_merge(struct membership *known, const struct membership *offer)
{
    int order = compare(&offer->roster->envelope, &known->roster->envelope);

    if (compare(&offer->admins->envelope, &known->admins->envelope) > 0)
        replace_admins(&known->admins, offer->admins);
    if (order < 0 || admins_vouch(known->admins, &offer->roster->envelope) != HERMES_OK)
        return;

    /* Removing an admin signs the same roster again. */
    if (order > 0 || admins_vouch(known->admins, &known->roster->envelope) != HERMES_OK)
        roster_replace(&known->roster, offer->roster);

    bool floor_rose = offer->floor_roster && (!known->floor_roster || compare(&offer->floor_roster->envelope,
                                                                              &known->floor_roster->envelope) > 0);
    if (order > 0 || floor_rose)
        roster_replace(&known->floor_roster, offer->floor_roster);
}
