#include <client/survey.h>

#include <stdio.h>

#include <hermes/flow.h>

#include "canvass.h"

enum {
    HOPS_MAX = 8 /* from the members of one list to those of a newer one */
};

struct findings {
    struct membership newest;
    bool answered;
    bool confirmed; /* some node has the roster in `newest` */
    char problem[NAME_SIZE + sizeof ": " + PROBLEM_SIZE];
};

static void findings_free(struct findings *findings)
{
    membership_release(&findings->newest);
}

static bool same_roster(const struct membership *a, const struct membership *b)
{
    return stamp_compare(&a->roster->envelope.stamp, &b->roster->envelope.stamp) == 0;
}

static hermes_status take_answer(struct findings *findings, const struct key_file *file, const struct link *link)
{
    CLEANUP(membership_release) struct membership offer = {0};

    REQUIRE(link->status == HERMES_OK, link->status, "%s", link->problem);
    TRY(membership_verify(&offer, &findings->newest, &file->root, hermes_buffer_bytes(&link->reply)));
    membership_merge(&findings->newest, &offer);
    findings->answered = true;
    findings->confirmed |= same_roster(&offer, &findings->newest);
    return HERMES_OK;
}

/* The first hop goes to all that the file names, and later ones only to the members of the newest list. */
static hermes_status ask_all(struct findings *findings, const struct key_file *file, const struct view *view)
{
    CLEANUP(canvass_free) struct canvass canvass;
    const struct route *route = NULL;
    struct link *link = NULL;
    bool first_hop = !findings->answered;

    TRY(canvass_start(&canvass, view, file->deadline_ms));
    for (size_t i = 0; i < view->route_count; i++) {
        if (first_hop || !view->nodes[view->routes[i].node].former)
            TRY(link_new_query(&canvass.links[i], view, &view->routes[i]));
    }
    for (;;) {
        TRY(canvass_next(&canvass, &route, &link));
        if (!route)
            return HERMES_OK;
        if (take_answer(findings, file, link) == HERMES_OK)
            canvass.done |= node_bit(route->node);
        else
            snprintf(findings->problem, sizeof findings->problem, "%s: %.*s", view->nodes[route->node].member.name,
                     PROBLEM_SIZE - 1, hermes_error_message());
    }
}

static hermes_status follow(struct findings *findings, const struct key_file *file)
{
    for (unsigned hop = 0; hop < HOPS_MAX; hop++) {
        AUTO(view_release) struct view *view = NULL;

        TRY(view_new(&view, file, &findings->newest, NULL));
        TRY(ask_all(findings, file, view));
        if (same_roster(&findings->newest, &view->membership))
            break;
    }
    return HERMES_OK;
}

hermes_status survey_membership(struct key_file *file, bool *changed)
{
    CLEANUP(findings_free) struct findings findings = {.newest = membership_keep(&file->membership)};
    const char *name = file->membership.roster->name;

    /* The floor's roster stays only while some node still names it. */
    roster_release(TAKE(findings.newest.floor_roster));
    snprintf(findings.problem, sizeof findings.problem, "no answer in %u ms", file->deadline_ms);
    TRY(follow(&findings, file));
    REQUIRE(findings.answered, HERMES_ERR_UNREACHABLE, "no node of key %s gave its member list (%s)", name,
            findings.problem);
    REQUIRE(findings.newest.roster->count > 0, HERMES_ERR_NOT_FOUND, "key %s has been deleted from its nodes", name);

    *changed = findings.confirmed && !membership_equal(&findings.newest, &file->membership);
    if (*changed) {
        membership_release(&file->membership);
        file->membership = membership_keep(&findings.newest);
    }
    return HERMES_OK;
}
