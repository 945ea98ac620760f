#include <inttypes.h>
#include <string.h>

#include "internal.h"

static const char *text_of(const struct hermes_buffer *list)
{
    return list->size > 0 && list->failure == HERMES_OK ? (const char *)list->data : "none";
}

static void list_add(struct hermes_buffer *list, const char *name)
{
    hermes_write_format(list, "%s%s", list->size > 0 ? ", " : "", name);
}

static const char *signer_name(const struct node *node, const struct envelope *object)
{
    const struct admin *signer = admins_signer(node->admins, object);

    return signer ? signer->name : "a former admin";
}

void report_admins(const struct node *node)
{
    AUTO_BUFFER struct hermes_buffer admins = {0};
    AUTO_BUFFER struct hermes_buffer monitors = {0};

    for (size_t i = 0; i < node->admins->count; i++)
        list_add(node->admins->entries[i].role == ROLE_ADMIN ? &admins : &monitors, node->admins->entries[i].name);
    report(node, NULL, NODE_NEW_ADMINS, "admin list %" PRIu64 " signed by the root key; admins: %s; monitors: %s",
           node->admins->envelope.stamp.version, text_of(&admins), text_of(&monitors));
}

static void report_roster(const struct node *node, const struct slot *slot)
{
    const struct roster *roster = slot->state->roster;
    const char *signer = signer_name(node, &roster->envelope);
    AUTO_BUFFER struct hermes_buffer members = {0};

    for (size_t i = 0; i < roster->count; i++)
        list_add(&members, roster->members[i].name);
    if (roster->count == 0)
        report(node, slot, NODE_DELETED, "deleted by %s", signer);
    else
        report(node, slot, NODE_NEW_ROSTER, "roster %" PRIu64 " signed by %s; any %u of: %s",
               roster->envelope.stamp.version, signer, roster->threshold, text_of(&members));
}

static bool same_terms(const struct grant *a, const struct grant *b)
{
    return a->permissions == b->permissions && a->expires == b->expires && a->rate == b->rate &&
           a->network_count == b->network_count && memcmp(a->networks, b->networks, sizeof a->networks) == 0;
}

static void report_policy(const struct node *node, const struct slot *slot, const struct policy *before)
{
    const struct policy *policy = slot->state->policy;
    AUTO_BUFFER struct hermes_buffer granted = {0};
    AUTO_BUFFER struct hermes_buffer revoked = {0};

    for (size_t i = 0; i < policy->count; i++) {
        const struct grant *earlier = policy_find(before, &policy->grants[i].client);
        if (!earlier || !same_terms(earlier, &policy->grants[i]))
            list_add(&granted, policy->grants[i].name);
    }
    for (size_t i = 0; before && i < before->count; i++)
        if (!policy_find(policy, &before->grants[i].client))
            list_add(&revoked, before->grants[i].name);
    report(node, slot, NODE_NEW_POLICY, "policy %" PRIu64 " signed by %s; revoked: %s; granted: %s",
           policy->envelope.stamp.version, signer_name(node, &policy->envelope), text_of(&revoked), text_of(&granted));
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
}
