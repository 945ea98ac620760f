#include "ceremony.h"

#include <stdio.h>

#include <cluster/wire.h>
#include <hermes/bytes.h>

void must(hermes_status status)
{
    if (status != HERMES_OK) {
        fprintf(stderr, "%s\n", hermes_error_message());
        abort();
    }
}

#define UNUSED __attribute__((unused))

static hermes_status save(UNUSED void *context, UNUSED const struct key_id *key_id, UNUSED struct hermes_bytes state,
                          uint64_t *took_ms)
{
    *took_ms = 0;
    return HERMES_OK;
}

static void send_nowhere(UNUSED void *context, UNUSED struct node_call *call, UNUSED const struct member *to,
                         UNUSED struct hermes_bytes request)
{
}

static void publish_key(void *context, struct key_state *state)
{
    struct host *host = context;

    key_state_keep(state);
    key_state_release(host->state);
    host->state = state;
}

static void publish_admins(UNUSED void *context, UNUSED struct admins *admins)
{
}

static void note(void *context, const struct node_event *event)
{
    struct host *host = context;

    if (event->kind == NODE_ALARM)
        snprintf(host->alarm, sizeof host->alarm, "%s", event->text);
}

static void sync_all(struct ceremony *ceremony, const struct sync *sync)
{
    hermes_buffer_free(&ceremony->request);
    sync_request_write(&ceremony->request, sync);
    FOR_EACH_INDEX (member, EVERY_MEMBER)
        must(ceremony_ask(ceremony, member));
}

void ceremony_name_admin(struct ceremony *ceremony, const struct secret_identity *admin)
{
    struct admin entry = {.name = "ann", .role = ROLE_ADMIN, .identity = admin->public};
    struct admins draft = {.count = 1, .entries = &entry};

    draft.envelope.stamp.version = ++ceremony->admin_lists;
    admins_release(ceremony->admins);
    must(admins_sign(&ceremony->admins, &draft, &ceremony->root));
    sync_all(ceremony, &(struct sync){.bundle.admins = ceremony->admins->envelope.encoded});
}

struct ceremony *ceremony_new(void)
{
    struct ceremony *ceremony = calloc(1, sizeof *ceremony);

    if (!ceremony)
        abort();
    ceremony->draft = (struct roster){.name = "web",
                                      .params.type = KEY_P256,
                                      .threshold = 2,
                                      .quorum = 2,
                                      .refresh_ms = REFRESH_MIN_MS,
                                      .members = ceremony->members};
    identity_generate(&ceremony->root);
    identity_generate(&ceremony->admin);
    FOR_EACH_INDEX (index, EVERY_MEMBER) {
        struct host *host = &ceremony->hosts[index];
        struct member *member = &ceremony->members[ceremony->draft.count++];

        identity_generate(&host->identity);
        must(node_new(&host->node, &host->identity, &ceremony->root.public.signing, NODE_DEFAULT_TIMEOUT_MS,
                      &(struct node_io){host, save, send_nowhere, publish_key, publish_admins, note}));
        *member = (struct member){.index = index, .identity = host->identity.public, .addresses = "a:1"};
        snprintf(member->name, sizeof member->name, "n%u", index);
    }
    ceremony_name_admin(ceremony, &ceremony->admin);
    ceremony_plan(ceremony, generation_plan_for(&ceremony->draft));
    return ceremony;
}

void ceremony_free(struct ceremony *ceremony)
{
    FOR_EACH_INDEX (member, EVERY_MEMBER) {
        node_free(ceremony->hosts[member].node);
        key_state_release(ceremony->hosts[member].state);
    }
    admins_release(ceremony->admins);
    transcript_free(ceremony->transcript);
    dealer_secrets_clear(&ceremony->played);
    roster_release(ceremony->roster);
    hermes_buffer_free(&ceremony->commitments);
    hermes_buffer_free(&ceremony->request);
    hermes_buffer_free(&ceremony->reply);
    free(ceremony);
}

void ceremony_plan(struct ceremony *ceremony, struct generation_plan plan)
{
    transcript_free(ceremony->transcript);
    dealer_secrets_clear(&ceremony->played);
    must(transcript_new(&ceremony->transcript, &ceremony->root.public.signing, &plan));
    must(dealer_secrets_draw(&ceremony->played, ceremony->transcript, LAST, &ceremony->hosts[LAST].identity));
}

void ceremony_write(struct ceremony *ceremony, enum request_type step)
{
    hermes_buffer_free(&ceremony->request);
    if (step == REQUEST_PLEDGE)
        pledge_request_write(&ceremony->request, ceremony->transcript);
    else if (step == REQUEST_OPEN)
        open_request_write(&ceremony->request, ceremony->transcript);
    else
        settle_request_write(&ceremony->request, ceremony->transcript, &ceremony->header);
}

hermes_status ceremony_ask(struct ceremony *ceremony, unsigned member)
{
    hermes_buffer_free(&ceremony->reply);
    return node_handle(ceremony->hosts[member].node, (struct node_time){.ms = ceremony->now},
                       &ceremony->admin.public.channel, hermes_buffer_bytes(&ceremony->request), &ceremony->reply);
}

struct hermes_bytes ceremony_fields(const struct ceremony *ceremony)
{
    struct hermes_reader in;

    must(reply_open(&in, hermes_buffer_bytes(&ceremony->reply)));
    return in.rest;
}

void ceremony_pledge(struct ceremony *ceremony, index_set members)
{
    ceremony_write(ceremony, REQUEST_PLEDGE);
    FOR_EACH_INDEX (member, members) {
        must(ceremony_ask(ceremony, member));
        must(transcript_add_pledge(ceremony->transcript, member, ceremony_fields(ceremony)));
    }
}

void ceremony_open(struct ceremony *ceremony, index_set members)
{
    ceremony_write(ceremony, REQUEST_OPEN);
    FOR_EACH_INDEX (member, members) {
        must(ceremony_ask(ceremony, member));
        must(transcript_add_opening(ceremony->transcript, member, ceremony_fields(ceremony)));
    }
}

hermes_status ceremony_play_pledge(struct ceremony *ceremony)
{
    hermes_buffer_free(&ceremony->reply);
    reply_begin(&ceremony->reply);
    TRY(pledge_write(&ceremony->reply, ceremony->transcript, &ceremony->played, &ceremony->hosts[LAST].identity));
    return transcript_add_pledge(ceremony->transcript, LAST, ceremony_fields(ceremony));
}

hermes_status ceremony_play_opening(struct ceremony *ceremony)
{
    hermes_buffer_free(&ceremony->reply);
    reply_begin(&ceremony->reply);
    TRY(opening_write(&ceremony->reply, ceremony->transcript, &ceremony->played, &ceremony->hosts[LAST].identity));
    return transcript_add_opening(ceremony->transcript, LAST, ceremony_fields(ceremony));
}

void ceremony_sum(struct ceremony *ceremony)
{
    hermes_buffer_free(&ceremony->commitments);
    must(transcript_sum(&ceremony->draft.params, &ceremony->commitments, ceremony->transcript));
    ceremony->draft.params.index_limit = INDEX_DEFAULT_LIMIT;
}

void ceremony_announce(struct ceremony *ceremony)
{
    uint64_t *version = &ceremony->draft.envelope.stamp.version;

    must(object_next_version(version, ceremony->admins, *version, 0));
    roster_release(ceremony->roster);
    must(roster_sign(&ceremony->roster, &ceremony->draft, &ceremony->root.public.signing, &ceremony->admin));
    ceremony->header = header_of_split(ceremony->roster, 0);
    sync_all(ceremony,
             &(struct sync){.key_id = ceremony->roster->key_id, .bundle.roster = ceremony->roster->envelope.encoded});
}
