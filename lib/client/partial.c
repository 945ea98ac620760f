#include "partial.h"

#include <string.h>

#include <hermes/flow.h>

_Static_assert(offsetof(struct sharing_id, verifiable) == SHARING_LABEL_SIZE, "a sharing's id, as sent, is its label");

static hermes_status check_against(const struct roster *roster, const struct view_node *node,
                                   const struct operate_reply *reply)
{
    if (!roster || roster->envelope.stamp.version != reply->sharing.roster_version)
        return HERMES_OK;

    const struct member *member = roster_find(roster, &node->member.identity.channel);
    REQUIRE(member && member->index == reply->index && roster->threshold == reply->threshold, HERMES_ERR_VERIFY,
            "wrong partial: its index or threshold is not that of the member list");
    return HERMES_OK;
}

hermes_status partial_add(struct combiner *combiner, const struct view *view, unsigned node, bool suspect,
                          const struct operate_reply *reply)
{
    struct combiner_reply partial = {
        .node = node,
        .suspect = suspect,
        .threshold = reply->threshold,
        .index = reply->index,
        .value = reply->partial,
    };

    TRY(check_against(view->membership.roster, &view->nodes[node], reply));
    TRY(check_against(view->membership.floor_roster, &view->nodes[node], reply));
    memcpy(partial.sharing, &reply->sharing, sizeof partial.sharing);
    TRY_IN(combiner_add(combiner, &partial), "wrong partial");
    return HERMES_OK;
}
