#include <inttypes.h>
#include <string.h>

#include "internal.h"

static const char *text_of(const struct hermes_buffer *text)
{
    return text->size > 0 && text->failure == HERMES_OK ? (const char *)text->data : "?";
}

static const char *signer_name(const struct node *node, const struct envelope *object)
{
    const struct admin *signer = admins_signer(node->admins, object);

    return signer ? signer->name : "a former admin";
}

/* Long lists get a line for each entry, so that none is cut off. */
void report_admins(const struct node *node)
{
    const struct admins *admins = node->admins;

    for (size_t i = 0; i < admins->count; i++)
        report(node, NULL, NODE_NEW_ADMINS, "admin list %" PRIu64 " signed by the root key; entry %zu of %zu: %s %s",
               admins->envelope.stamp.version, i + 1, admins->count,
               admins->entries[i].role == ROLE_ADMIN ? "admin" : "monitor", admins->entries[i].name);
}

static void report_roster(const struct node *node, const struct slot *slot)
{
    const struct roster *roster = slot->state->roster;
    const char *signer = signer_name(node, &roster->envelope);
    AUTO_BUFFER struct hermes_buffer members = {0};

    for (size_t i = 0; i < roster->count; i++)
        hermes_write_format(&members, "%s%s", i > 0 ? ", " : "", roster->members[i].name);
    if (roster->count == 0)
        report(node, slot, NODE_DELETED, "deleted by %s", signer);
    else
        report(node, slot, NODE_NEW_ROSTER, "roster %" PRIu64 " signed by %s; any %u of: %s",
               roster->envelope.stamp.version, signer, roster->threshold, text_of(&members));
}

static const char *name_of(struct author author)
{
    return author.name ? author.name : "an unknown admin";
}

static const char *standing_of(struct author author)
{
    return author.removed ? " (removed)" : "";
}

static struct author who_ended(const struct grant *grant, const struct policy *policy, const struct admins *admins)
{
    const struct revocation *revocation = policy_revocation_of(policy, grant);

    if (revocation)
        return revocation_author(revocation, &policy->key_id, admins);

    const struct grant *successor = policy_grant_named(policy, grant->name);
    return successor ? grant_issuer(successor, &policy->key_id, admins) : (struct author){0};
}

/* A node that was away sees the changes of several admins at once, so each is credited by its own signature. */
static void report_policy(const struct node *node, const struct slot *slot, const struct policy *before)
{
    const struct policy *policy = slot->state->policy;

    report(node, slot, NODE_NEW_POLICY, "policy %" PRIu64 " signed by %s%s; clients: %zu",
           policy->envelope.stamp.version, signer_name(node, &policy->envelope),
           policy->part_count ? ", merged with changes that it lacked" : "", policy->count);
    for (size_t i = 0; before && i < before->count; i++) {
        if (policy_find(policy, &before->grants[i].client))
            continue;
        const struct author author = who_ended(&before->grants[i], policy, node->admins);
        report(node, slot, NODE_REVOKED, "%s, signed by %s%s", before->grants[i].name, name_of(author),
               standing_of(author));
    }
    for (const struct grant *grant = policy->grants; grant < policy->grants + policy->count; grant++) {
        AUTO_BUFFER struct hermes_buffer terms = {0};
        if (grants_equal(policy_find(before, &grant->client), grant))
            continue;
        const struct author author = grant_terms_author(grant, &slot->id, node->admins);
        grant_describe(&terms, grant);
        report(node, slot, NODE_GRANTED, "%s, signed by %s%s: %s", grant->name, name_of(author), standing_of(author),
               text_of(&terms));
    }
}

void report_changes(const struct node *node, const struct slot *slot, const struct key_state *before)
{
    const struct key_state *state = slot->state;
    const struct key_state nothing = {0};

    if (!before)
        before = &nothing;
    if (state->roster != before->roster)
        report_roster(node, slot);
    if (state->policy != before->policy)
        report_policy(node, slot, before->policy);
    if (state->floor && state->floor != before->floor)
        report(node, slot, NODE_COMMITTED, "epoch %" PRIu64 " is on %zu nodes%s", state->floor->id.epoch,
               state->floor->count, key_state_active(state) ? "" : ", without this one");
    if (state->seat.lost && !before->seat.lost)
        report_lost_seat(node, slot);
}
