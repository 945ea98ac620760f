#include "engine/view.h"

#include <string.h>

#include <dial/dial.h>
#include <hermes/flow.h>

_Static_assert(sizeof(struct route_id) == sizeof(struct identity) + sizeof(struct sockaddr_in6) + sizeof(uint32_t),
               "a route's id must have no padding");

bool route_id_equal(const struct route_id *a, const struct route_id *b)
{
    return memcmp(a, b, sizeof *a) == 0; /* NOLINT(*-memory-comparison,cert-exp42-c,cert-flp37-c): ids start zeroed */
}

struct view *view_keep(struct view *view)
{
    view->references++;
    return view;
}

void view_release(struct view *view)
{
    if (!view || --view->references > 0)
        return;
    graphene_identity_release(view->identity);
    scheme_release(view->scheme);
    membership_release(&view->membership);
    free(view->nodes);
    free(view->routes);
    free(view);
}

static bool has_node(const struct view *view, const struct member *member)
{
    for (size_t i = 0; i < view->node_count; i++) {
        if (channel_key_equal(&view->nodes[i].member.identity.channel, &member->identity.channel))
            return true;
    }
    return false;
}

static void add_node(struct view *view, const struct member *member, const struct key_file *file)
{
    struct view_node *node = &view->nodes[view->node_count];
    struct hermes_address addresses[MEMBER_ADDRESSES_MAX];
    size_t count = member_addresses(addresses, member, file);

    node->member = *member;
    node->former = !roster_find(view->membership.roster, &member->identity.channel);
    for (size_t i = 0; i < count; i++) {
        struct route *route = &view->routes[view->route_count++];

        route->node = (unsigned)view->node_count;
        route->id.node = member->identity;
        memcpy(&route->id.address, &addresses[i], hermes_address_size(&addresses[i]));
        route->id.key_size = (uint32_t)view->membership.roster->params.size;
    }
    view->node_count++;
}

static hermes_status add_nodes(struct view *view, const struct key_file *file, const struct view *previous)
{
    const struct roster *rosters[] = {view->membership.roster, view->membership.floor_roster,
                                      previous ? previous->membership.roster : NULL, file->membership.roster,
                                      file->membership.floor_roster};
    size_t capacity = 0;

    for (size_t i = 0; i < COUNT_OF(rosters); i++)
        capacity += rosters[i] ? rosters[i]->count : 0;
    capacity = capacity < COMBINER_NODES ? capacity : COMBINER_NODES;
    REQUIRE(capacity > 0, HERMES_ERR_INVALID, "the key has no nodes");
    view->nodes = calloc(capacity, sizeof *view->nodes);
    view->routes = calloc(capacity * MEMBER_ADDRESSES_MAX, sizeof *view->routes);
    REQUIRE_MEMORY(view->nodes);
    REQUIRE_MEMORY(view->routes);

    for (size_t i = 0; i < COUNT_OF(rosters); i++) {
        for (size_t j = 0; rosters[i] && j < rosters[i]->count && view->node_count < capacity; j++) {
            if (!has_node(view, &rosters[i]->members[j]))
                add_node(view, &rosters[i]->members[j], file);
        }
    }
    REQUIRE(view->route_count > 0, HERMES_ERR_UNREACHABLE, "no node has a numeric address; run `hermes update`");
    return HERMES_OK;
}

hermes_status view_new(struct view **out, const struct key_file *file, const struct membership *membership,
                       const struct view *previous)
{
    AUTO(view_release) struct view *view = calloc(1, sizeof *view);

    REQUIRE_MEMORY(view);
    view->references = 1;
    view->membership = membership_keep(membership);
    view->client = file->identity->public.channel;
    TRY(scheme_new(&view->scheme, &membership->roster->params));
    TRY(dial_identity_new(&view->identity, file->identity));
    TRY(add_nodes(view, file, previous));
    *out = TAKE(view);
    return HERMES_OK;
}
