#include "all_nodes/fan_out.h"

#include <hermes/array.h>

void silence_clear(struct silence *silence)
{
    free(silence->routes);
}

static bool was_silent(const struct silence *silence, const struct route *route)
{
    for (size_t i = 0; i < silence->count; i++)
        if (route_id_equal(&silence->routes[i], &route->id))
            return true;
    return false;
}

static hermes_status note_silent(const struct fan_out *fan_out)
{
    for (size_t i = 0; i < fan_out->view->route_count; i++) {
        if (!fan_out->branches[i].route)
            continue;
        struct route_id *id = ARRAY_APPEND(fan_out->silence->routes, fan_out->silence->count);
        REQUIRE_MEMORY(id);
        *id = fan_out->branches[i].route->id;
    }
    return HERMES_OK;
}

hermes_status fan_out_start(struct fan_out *fan_out, const struct view *view, node_set nodes, struct silence *silence,
                            struct hermes_bytes message, uint32_t deadline_ms)
{
    struct links *links = &fan_out->links;

    *fan_out = (struct fan_out){.view = view, .silence = silence, .message = message};
    wires_init(&fan_out->wires);
    links_init(links, &fan_out->wires.transport);
    fan_out->branches = calloc(view->route_count, sizeof *fan_out->branches);
    REQUIRE_MEMORY(fan_out->branches);
    TRY(wires_watch(&fan_out->wires));
    TRY(wires_wait(&fan_out->wires, links, 0));
    fan_out->deadline_us = links->now_us + (uint64_t)deadline_ms * US_PER_MS;

    for (size_t i = 0; i < view->route_count; i++) {
        struct branch *branch = &fan_out->branches[i];

        if (!(nodes & node_bit(view->routes[i].node)) || was_silent(silence, &view->routes[i]))
            continue;
        branch->route = &view->routes[i];
        branch->link = (message.size ? link_get : link_get_query)(links, view, branch->route);
        REQUIRE_MEMORY(branch->link);
    }
    return HERMES_OK;
}

static void prune(struct branch *branch)
{
    request_release(branch->request);
    link_release(branch->link);
    *branch = (struct branch){0};
}

void fan_out_free(struct fan_out *fan_out)
{
    for (size_t i = 0; fan_out->branches && i < fan_out->view->route_count; i++)
        prune(&fan_out->branches[i]);
    free(fan_out->branches);
    links_free(&fan_out->links);
    wires_unwatch(&fan_out->wires);
}

/* Returns whether the branch has come to its end. */
static bool advance(struct fan_out *fan_out, struct branch *branch, struct arrival *out)
{
    const struct link *link = branch->link;

    if (link->state == LINK_OPEN && !branch->request) {
        branch->asked_us = fan_out->links.now_us;
        branch->request = link_ask(branch->link, fan_out->message, &fan_out->links.changed);
    }

    const struct request *request = branch->request;
    if (request && request->answered)
        *out = (struct arrival){branch->route, request->status, true, hermes_buffer_bytes(&request->reply),
                                fan_out->links.now_us - branch->asked_us};
    else if (link->state == LINK_ANSWERED)
        *out = (struct arrival){branch->route, HERMES_OK, true, hermes_buffer_bytes(&link->reply)};
    else if (link->state == LINK_FAILED)
        *out = (struct arrival){branch->route, FAIL(link->status, "%s", link->problem)};
    return out->route != NULL;
}

hermes_status fan_out_next(struct fan_out *fan_out, struct arrival *out)
{
    for (*out = (struct arrival){0};;) {
        bool waiting = false;

        for (size_t i = 0; i < fan_out->view->route_count; i++) {
            struct branch *branch = &fan_out->branches[i];

            if (!branch->route || (fan_out->done & node_bit(branch->route->node))) {
                prune(branch);
            } else if (advance(fan_out, branch, out)) {
                branch->route = NULL;
                return HERMES_OK;
            } else {
                waiting = true;
            }
        }
        if (!waiting || fan_out->links.now_us >= fan_out->deadline_us)
            return note_silent(fan_out);
        TRY(wires_wait(&fan_out->wires, &fan_out->links, fan_out->deadline_us));
    }
}
