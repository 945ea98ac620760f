#include "engine/answers.h"

#include <inttypes.h>
#include <stdio.h>

#include <hermes/array.h>

_Static_assert(offsetof(struct sharing_id, verifiable) == SHARING_LABEL_SIZE, "a sharing's id, as sent, is its label");

enum {
    DETAILS_SIZE = 400 /* no new cause is begun past this, so that servers' log lines hold the message */
};

hermes_status answers_new(struct answers **out, const struct view *view)
{
    struct answers *answers = calloc(1, sizeof *answers + view->node_count * sizeof *answers->of);

    REQUIRE_MEMORY(answers);
    answers->view = view;
    answers->combined = HERMES_ERR_NOT_FOUND;
    *out = answers;
    return HERMES_OK;
}

hermes_status answers_expect_partials(struct answers *answers, const uint8_t *x, node_set suspect)
{
    answers->suspect = suspect;
    return combiner_new(&answers->combiner, answers->view->scheme, x);
}

void answers_free(struct answers *answers)
{
    if (answers)
        combiner_free(answers->combiner);
    free(answers);
}

/* ---- Taking them in ---- */

static void conclude(struct answer *answer, enum outcome outcome, hermes_status status, const char *problem)
{
    answer->outcome = outcome;
    answer->settled = outcome != OUTCOME_UNREACHED;
    answer->status = status;
    SET_TEXT(answer->problem, *problem || status == HERMES_OK ? problem : "it failed, and gave no reason");
}

void answers_unreached(struct answers *answers, unsigned node, hermes_status status, const char *problem)
{
    if (!answers->of[node].settled)
        conclude(&answers->of[node], OUTCOME_UNREACHED, status, problem);
}

/* Where the signed roster of a reply's sharing is not known, the node's word is taken: a false one gives no result. */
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

static hermes_status add_partial(struct answers *answers, unsigned node, const struct operate_reply *reply)
{
    const struct view *view = answers->view;
    struct combiner_reply partial = {
        .node = node,
        .suspect = (answers->suspect & node_bit(node)) != 0,
        .threshold = reply->threshold,
        .index = reply->index,
        .value = reply->partial,
    };

    TRY(check_against(view->membership.roster, &view->nodes[node], reply));
    TRY(check_against(view->membership.floor_roster, &view->nodes[node], reply));
    memcpy(partial.sharing, &reply->sharing, sizeof partial.sharing);
    TRY_IN(combiner_add(answers->combiner, &partial), "wrong partial");
    answers->worth_combining |= ++answers->partials >= reply->threshold;
    return HERMES_OK;
}

/* Takes in all but the partial. False if the node has refused. */
static bool take_floor(struct answers *answers, unsigned node, hermes_status status, struct hermes_bytes reply,
                       struct operate_reply *parsed)
{
    struct answer *answer = &answers->of[node];

    status = status == HERMES_OK ? operate_reply_parse(parsed, reply) : FAIL(status, "it is too busy");
    if (status != HERMES_OK) {
        conclude(answer, OUTCOME_REFUSED, status, hermes_error_message());
        return false;
    }
    if (sharing_id_compare(&answer->floor, &parsed->floor) != 0) {
        for (size_t other = 0; other < answers->view->node_count; other++)
            answers->of[other].floors_tried &= ~node_bit(node);
    }
    answer->roster_version = parsed->roster_version;
    answer->floor = parsed->floor;
    answer->sharing = parsed->sharing;
    return true;
}

void answers_take(struct answers *answers, unsigned node, hermes_status status, struct hermes_bytes reply)
{
    struct answer *answer = &answers->of[node];
    struct operate_reply parsed;

    if (!take_floor(answers, node, status, reply, &parsed))
        return;
    answer->own_floor_tried |= parsed.partial.size == 0 || sharing_id_compare(&parsed.sharing, &parsed.floor) == 0;
    if (parsed.partial.size == 0)
        conclude(answer, OUTCOME_NO_SHARE, HERMES_ERR_NOT_FOUND, "no share");
    else if (add_partial(answers, node, &parsed) != HERMES_OK)
        conclude(answer, OUTCOME_WRONG, HERMES_ERR_VERIFY, hermes_error_message());
    else
        conclude(answer, OUTCOME_PARTIAL, HERMES_OK, "");
}

/* A holder is asked again and again. What it has said of a run stays until it says something else. */
bool answers_take_joint(struct answers *answers, unsigned node, hermes_status status, struct hermes_bytes reply,
                        struct operate_reply *parsed)
{
    struct answer *answer = &answers->of[node];

    if (!take_floor(answers, node, status, reply, parsed))
        return false;
    if (parsed->threshold == 0) {
        conclude(answer, OUTCOME_NO_SHARE, HERMES_ERR_NOT_FOUND, "no share");
        return false;
    }
    if (answer->outcome != OUTCOME_HOLDER)
        conclude(answer, OUTCOME_HOLDER, HERMES_OK, "");
    answer->settled = false;
    return true;
}

void answers_note_setback(struct answers *answers, unsigned node, enum setback setback, node_set peers)
{
    static const char *const WORDS[] = {
        [SETBACK_NONE] = "gave no partial in its run with",
        [SETBACK_AWAITING] = "waits for",
        [SETBACK_MISMATCH] = "has another epoch or member list than",
        [SETBACK_UNREACHED] = "got no help from",
        [SETBACK_DEVIATED] = "saw a wrong message from",
    };
    struct answer *answer = &answers->of[node];
    const char *peer = peers ? answers->view->nodes[__builtin_ctzll(peers)].member.name : "another signer";

    answer->status = setback == SETBACK_DEVIATED   ? HERMES_ERR_VERIFY
                     : setback == SETBACK_AWAITING ? HERMES_ERR_TIMEOUT
                                                   : HERMES_ERR_UNREACHABLE;
    snprintf(answer->problem, sizeof answer->problem, "%s %s%s", WORDS[setback], peer,
             node_count_of(peers) > 1 ? " and others" : "");
}

void answers_note_wrong_result(struct answers *answers, node_set signers)
{
    answers->had_wrong_result = true;
    for (unsigned node = 0; node < answers->view->node_count; node++) {
        if (signers & node_bit(node))
            SET_TEXT(answers->of[node].problem, "was in a run that gave no signature");
    }
}

void answers_forget_no_share(struct answers *answers, unsigned node)
{
    if (answers->of[node].outcome == OUTCOME_NO_SHARE)
        answers->of[node].outcome = OUTCOME_NONE;
}

hermes_status answers_combine(struct answers *answers, uint8_t *y, uint64_t until_ms)
{
    hermes_status status = combiner_solve(answers->combiner, y, until_ms);

    answers->combined = status;
    answers->worth_combining = status == HERMES_ERR_TIMEOUT;
    if (status == HERMES_OK) {
        answers->used = combiner_used(answers->combiner);
        IGNORE(combiner_blame(answers->combiner, &answers->blamed)); /* only a hint, and the result stands */
    }
    return status == HERMES_ERR_NOT_FOUND || status == HERMES_ERR_VERIFY || status == HERMES_ERR_TIMEOUT ? HERMES_OK
                                                                                                         : status;
}

/* ---- What to ask for next ---- */

static bool has_floor(const struct answer *answer)
{
    return answer->outcome == OUTCOME_NO_SHARE || answer->outcome == OUTCOME_PARTIAL ||
           answer->outcome == OUTCOME_HOLDER;
}

unsigned answers_missing(const struct answers *answers)
{
    unsigned threshold = view_threshold(answers->view);
    unsigned nodes = 0;

    for (unsigned node = 0; node < answers->view->node_count; node++)
        nodes += answers->of[node].outcome == OUTCOME_PARTIAL;

    /* The combiner goes by the thresholds that replies claim, and a low one would have us ask node after node. */
    unsigned claimed = answers->partials > 0 ? combiner_missing(answers->combiner) : 0;
    return nodes + claimed < threshold ? threshold - nodes : claimed;
}

static node_set reporters_of(const struct answers *answers, const struct sharing_id *floor)
{
    node_set nodes = 0;

    for (unsigned node = 0; node < answers->view->node_count; node++) {
        if (has_floor(&answers->of[node]) && sharing_id_compare(&answers->of[node].floor, floor) == 0)
            nodes |= node_bit(node);
    }
    return nodes;
}

/* The floor to name to a node: the most reported one above its own that it has not been asked for. A node stores a new
 * share before anybody commits to it, so one that is behind most likely holds it. NULL if there is none. */
static const struct sharing_id *floor_to_try(const struct answers *answers, const struct answer *answer)
{
    const struct sharing_id *best = NULL;
    unsigned best_count = 0;

    for (unsigned node = 0; node < answers->view->node_count; node++) {
        const struct sharing_id *floor = &answers->of[node].floor;

        if (!has_floor(&answers->of[node]) || sharing_id_compare(floor, &answer->floor) <= 0)
            continue;

        node_set reporters = reporters_of(answers, floor);
        unsigned count = node_count_of(reporters);
        if (reporters & answer->floors_tried)
            continue;
        if (!best || count > best_count || (count == best_count && sharing_id_compare(floor, best) > 0)) {
            best = floor;
            best_count = count;
        }
    }
    return best;
}

/* The floors that others report may be lies. So a node is in the end also asked for its own, and liars who keep raising
 * theirs get no more turns than there are nodes. */
bool answers_have_more_from(const struct answers *answers, unsigned node)
{
    const struct answer *answer = &answers->of[node];

    return has_floor(answer) && answer->redirections <= answers->view->node_count &&
           (!answer->own_floor_tried || floor_to_try(answers, answer));
}

/* A node's own floor comes second at the latest, or liars could spend all its turns on stalled sharings. */
struct sharing_id answers_choose_sharing(struct answers *answers, unsigned node)
{
    struct answer *answer = &answers->of[node];
    bool own_floor_is_due = has_floor(answer) && !answer->own_floor_tried;
    const struct sharing_id *wanted = own_floor_is_due ? NULL : floor_to_try(answers, answer);

    if (!wanted) {
        answer->own_floor_tried = true;
        return (struct sharing_id){0};
    }
    answer->floors_tried |= reporters_of(answers, wanted);
    answer->redirections++;
    return *wanted;
}

bool answers_may_settle(const struct answers *answers)
{
    unsigned answering = 0;

    for (unsigned node = 0; node < answers->view->node_count; node++)
        answering += has_floor(&answers->of[node]) && !answers->view->nodes[node].former;
    return answers->combined == HERMES_ERR_NOT_FOUND && answering >= view_threshold(answers->view);
}

bool answers_reopen(struct answers *answers, unsigned node)
{
    struct answer *answer = &answers->of[node];

    if (!has_floor(answer))
        return false;
    answer->settled = false;
    answer->floors_tried = 0;
    answer->redirections = 0;
    return true;
}

bool answers_hint_at_newer_roster(const struct answers *answers, unsigned node)
{
    return answers->of[node].roster_version > answers->view->membership.roster->envelope.stamp.version;
}

/* ---- What they come to ---- */

struct conduct answers_conduct(const struct answers *answers)
{
    struct conduct conduct = {.wrong = answers->blamed};
    const struct sharing_id *winner = NULL;

    if (answers->combined == HERMES_OK) {
        conduct.helpful = answers->used;
        winner = &answers->of[__builtin_ctzll(conduct.helpful)].sharing;
    }
    for (unsigned node = 0; node < answers->view->node_count; node++) {
        const struct answer *answer = &answers->of[node];
        bool apart = answer->outcome == OUTCOME_PARTIAL && winner && sharing_id_compare(&answer->sharing, winner) != 0;
        bool refused = answer->outcome == OUTCOME_REFUSED && answer->status != HERMES_ERR_BUSY;

        if (answer->outcome == OUTCOME_WRONG)
            conduct.wrong |= node_bit(node);
        else if (apart || refused || answer->outcome == OUTCOME_NO_SHARE)
            conduct.unhelpful |= node_bit(node);
    }
    return conduct;
}

static bool is_content(const struct answer *answer)
{
    return answer->outcome == OUTCOME_PARTIAL || (answer->outcome == OUTCOME_HOLDER && !answer->problem[0]);
}

static void describe(char text[PROBLEM_SIZE], const struct answer *answer)
{
    if (is_content(answer))
        snprintf(text, PROBLEM_SIZE, "answered for epoch %" PRIu64, answer->sharing.epoch);
    else
        memcpy(text, answer->problem, PROBLEM_SIZE);
}

/* Appends "n1, n2: cause" for the first of these nodes and all that fared the same, and returns the others. */
static node_set write_group(struct hermes_buffer *out, const struct answers *answers, node_set nodes)
{
    const char *separator = out->size ? "; " : "";
    char cause[PROBLEM_SIZE];
    char other[PROBLEM_SIZE];

    describe(cause, &answers->of[__builtin_ctzll(nodes)]);
    for (unsigned node = 0; node < answers->view->node_count; node++) {
        describe(other, &answers->of[node]);
        if (!(nodes & node_bit(node)) || strcmp(cause, other) != 0)
            continue;
        hermes_write_format(out, "%s%s", separator, answers->view->nodes[node].member.name);
        separator = ", ";
        nodes &= ~node_bit(node);
    }
    hermes_write_format(out, ": %s", cause);
    return nodes;
}

/* Leaves out the nodes that were not tried, and former members that had nothing to give. */
static void write_details(struct hermes_buffer *out, const struct answers *answers)
{
    node_set failed = 0;
    node_set answered = 0;

    for (unsigned node = 0; node < answers->view->node_count; node++) {
        if (is_content(&answers->of[node]))
            answered |= node_bit(node);
        else if (answers->of[node].outcome != OUTCOME_NONE && !answers->view->nodes[node].former)
            failed |= node_bit(node);
    }
    if (!failed && !answered)
        hermes_write_format(out, "the deadline passed before any was asked");
    while (failed && out->size < DETAILS_SIZE)
        failed = write_group(out, answers, failed);
    while (answered && out->size < DETAILS_SIZE)
        answered = write_group(out, answers, answered);
    if (failed || answered)
        hermes_write_format(out, "; and more");
}

/* The cause that the administrator most needs to act on. */
static hermes_status status_of(const struct answers *answers, bool timed_out)
{
    static const hermes_status BY_WEIGHT[] = {HERMES_ERR_DENIED, HERMES_ERR_BUSY, HERMES_ERR_VERIFY,
                                              HERMES_ERR_TIMEOUT};

    for (size_t i = 0; i < COUNT_OF(BY_WEIGHT); i++) {
        for (unsigned node = 0; node < answers->view->node_count; node++) {
            if (answers->of[node].status == BY_WEIGHT[i] && !answers->view->nodes[node].former)
                return BY_WEIGHT[i];
        }
    }
    return timed_out ? HERMES_ERR_TIMEOUT : HERMES_ERR_UNREACHABLE;
}

hermes_status answers_explain(const struct answers *answers, bool timed_out)
{
    const struct roster *roster = answers->view->membership.roster;
    AUTO_BUFFER struct hermes_buffer details = {0};

    REQUIRE(roster->count > 0, HERMES_ERR_NOT_FOUND, "key %s has been deleted from its nodes", roster->name);
    write_details(&details, answers);
    TRY(hermes_buffer_status(&details));
    if (answers->combined != HERMES_ERR_NOT_FOUND || answers->had_wrong_result)
        return FAIL(HERMES_ERR_VERIFY, "key %s: a node sent a wrong partial, and too few others are left: %s",
                    roster->name, (const char *)details.data);
    return FAIL(status_of(answers, timed_out), "key %s needs %u of %zu nodes: %s", roster->name, roster->threshold,
                roster->count, (const char *)details.data);
}
