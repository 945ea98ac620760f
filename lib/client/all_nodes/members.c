#include "all_nodes/members.h"

#include <stdio.h>

#include <hermes/flow.h>

enum {
    HOPS_MAX = 8 /* from the members of one list to those of a newer one */
};

struct findings {
    struct membership newest;
    bool answered;
    bool confirmed; /* some node has the roster in `newest` */
    struct silence *silence;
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

static hermes_status take_answer(struct findings *findings, const struct key_file *file, const struct arrival *arrival)
{
    CLEANUP(membership_release) struct membership offer = {0};

    TRY(arrival->status);
    TRY(membership_verify(&offer, &findings->newest, &file->root, arrival->reply));
    membership_merge(&findings->newest, &offer);
    findings->answered = true;
    findings->confirmed |= same_roster(&offer, &findings->newest);
    return HERMES_OK;
}

/* The first hop goes to all that the file names, and later ones only to the members of the newest list. */
static hermes_status ask_all(struct findings *findings, const struct key_file *file, const struct view *view)
{
    const node_set nodes = findings->answered ? view_members(view) : ~(node_set)0;
    CLEANUP(fan_out_free) struct fan_out fan_out;
    struct arrival arrival;

    TRY(fan_out_start(&fan_out, view, nodes, findings->silence, (struct hermes_bytes){0}, file->deadline_ms));
    for (;;) {
        TRY(fan_out_next(&fan_out, &arrival));
        if (!arrival.route)
            return HERMES_OK;
        if (take_answer(findings, file, &arrival) == HERMES_OK)
            fan_out.done |= node_bit(arrival.route->node);
        else
            snprintf(findings->problem, sizeof findings->problem, "%s: %.*s",
                     view->nodes[arrival.route->node].member.name, PROBLEM_SIZE - 1, hermes_error_message());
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

hermes_status members_fetch(struct key_file *file, bool *changed, struct silence *silence)
{
    CLEANUP(findings_free)
    struct findings findings = {.newest = membership_keep(&file->membership), .silence = silence};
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

hermes_status key_file_fetch_members(struct key_file *file, bool *changed)
{
    CLEANUP(silence_clear) struct silence silence = {0};

    return members_fetch(file, changed, &silence);
}
