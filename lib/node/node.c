#include <stdarg.h>
#include <stdio.h>

#include "internal.h"

/* Who may ask for what. Requests that need no role are self-authenticating, or check the peer against a roster. */
static const struct {
    enum admin_role least_role;
    hermes_status (*handle)(struct node *node, struct request *request);
} handlers[] = {
    [REQUEST_SYNC] = {ROLE_NONE, handle_sync},            /* anybody: every object is signed */
    [REQUEST_LIST] = {ROLE_MONITOR, handle_list},         /* an admin too */
    [REQUEST_IMPORT] = {ROLE_ADMIN, handle_import},       /* the admin who splits a key */
    [REQUEST_PROPOSE] = {ROLE_NONE, handle_propose},      /* a member of the newest roster */
    [REQUEST_DEAL] = {ROLE_NONE, handle_deal},            /* the coordinator of that proposal */
    [REQUEST_SUBSHARE] = {ROLE_NONE, handle_subshare},    /* one of its dealers */
    [REQUEST_READY] = {ROLE_NONE, handle_ready},          /* one of its receivers */
    [REQUEST_PREPARE] = {ROLE_NONE, handle_prepare},      /* its coordinator */
    [REQUEST_FINDINGS] = {ROLE_MONITOR, handle_findings}, /* an admin too */
    [REQUEST_BALLOT] = {ROLE_MONITOR, handle_ballot},     /* the ballot is signed */
    [REQUEST_PLEDGE] = {ROLE_ADMIN, handle_pledge},       /* the admin who has a key generated */
    [REQUEST_OPEN] = {ROLE_ADMIN, handle_open},           /* the same admin */
    [REQUEST_SETTLE] = {ROLE_ADMIN, handle_settle},       /* likewise */
};

void report(const struct node *node, const struct slot *slot, enum node_event_kind kind, const char *format, ...)
{
    char text[256 + INDEX_MAX * (NAME_SIZE + 1)]; /* room for the longest roster */
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    node->io.report(node->io.context, &(struct node_event){kind, slot ? slot->state->roster->name : "", text});
}

hermes_status node_new(struct node **out, const struct secret_identity *identity, const struct signing_key *root,
                       uint32_t timeout_ms, const struct node_io *io)
{
    struct node *node = malloc(sizeof *node);

    REQUIRE_MEMORY(node);
    *node = (struct node){
        .identity = identity, .root = *root, .timeout_ms = timeout_ms, .io = *io, .disk_probe_at = HERMES_NEVER};
    STAILQ_INIT(&node->first_tries);
    STAILQ_INIT(&node->retries);
    TAILQ_INIT(&node->calls);
    TAILQ_INIT(&node->own_calls);
    *out = node;
    return HERMES_OK;
}

void node_free(struct node *node)
{
    if (!node)
        return;
    calls_free(node);
    generations_drop(node, HERMES_NEVER);
    slots_free(node);
    admins_release(node->admins);
    for (enum ballot_scope scope = 0; scope < BALLOT_SCOPES; scope++)
        ballot_release(node->ballots[scope]);
    free(node);
}

static hermes_status dispatch(struct node *node, const struct channel_key *peer, struct hermes_bytes message,
                              struct hermes_buffer *reply)
{
    const struct admin *admin = admins_find(node->admins, peer);
    struct request request = {.peer = peer, .role = admin ? admin->role : ROLE_NONE, .reply = reply};

    TRY(request_open(&request.in, &request.type, message));
    enum request_type type = request.type;
    REQUIRE(type < COUNT_OF(handlers) && handlers[type].handle, HERMES_ERR_MALFORMED,
            "request type %d does not belong here", type);
    REQUIRE(request.role >= handlers[type].least_role, HERMES_ERR_DENIED, "this identity is not a current %s",
            handlers[type].least_role == ROLE_ADMIN ? "admin" : "admin or monitor");
    reply_begin(reply);
    TRY(handlers[type].handle(node, &request));
    return hermes_buffer_status(reply);
}

hermes_status node_handle(struct node *node, struct node_time now, const struct channel_key *peer,
                          struct hermes_bytes request, struct hermes_buffer *reply)
{
    node->now = now;
    peer_heard(node, peer);

    hermes_status status = dispatch(node, peer, request, reply);
    if (status != HERMES_OK)
        failure_reply_write(reply, status);
    return status;
}

uint64_t node_tick(struct node *node, struct node_time now)
{
    uint64_t next;

    node->now = now;
    probe_slow_disk(node);
    do
        next = schedule_run(node);
    while (calls_answer_own(node));
    return earlier(earlier(next, node->disk_probe_at), generations_drop(node, now.ms));
}

size_t node_key_count(const struct node *node)
{
    return node->slot_count;
}

struct key_health node_key_health(const struct node *node, size_t position)
{
    const struct slot *slot = node->slots[position];

    return (struct key_health){
        .state = slot->state,
        .paused = slot->pause_reason[0] != '\0' || slot->state->seat.lost,
        .storage_failing = slot->failed_save_size != 0,
        .storage_slow = disk_is_slow(node),
        .findings = findings_of(node, slot),
        .holders = index_count(slot->holders),
        .unerased = index_count(slot->unerased),
        .commits = slot->commits,
        .failed_refreshes = slot->failed_refreshes,
    };
}
