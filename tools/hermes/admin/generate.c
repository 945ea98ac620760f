#include "admin/generate.h"

#include <cluster/generation.h>
#include <cluster/wire.h>
#include <hermes/array.h>
#include <hermes/clock.h>

#include "admin/ballots.h"
#include "admin/deletion.h"
#include "admin/first_sharing.h"
#include "admin/survey.h"
#include "admin/turnout.h"

struct relay {
    const struct roster *draft;
    struct transcript *transcript;
    const struct member *liar; /* NULL unless a member has said what no honest one would */
    char lie[TROUBLE_SIZE];
    struct receipts receipts;
};

static void relay_free(struct relay *relay)
{
    transcript_free(relay->transcript);
    free(relay);
}
DEFINE_AUTO(struct relay, relay_free)

/* Passes on the outcome of checking what the member said. */
static hermes_status hold_against(struct relay *relay, const struct member *member, hermes_status status)
{
    if (status == HERMES_ERR_VERIFY || status == HERMES_ERR_MALFORMED) {
        relay->liar = member;
        SET_TEXT(relay->lie, hermes_error_message());
    }
    return status;
}

static hermes_status on_pledge(void *context, __attribute__((unused)) struct peer *peer, void *subject,
                               struct hermes_bytes reply)
{
    struct relay *relay = context;
    const struct member *member = subject;
    struct hermes_reader in;

    TRY(reply_open(&in, reply));
    return hold_against(relay, member, transcript_add_pledge(relay->transcript, member->index, in.rest));
}

static hermes_status on_opening(void *context, __attribute__((unused)) struct peer *peer, void *subject,
                                struct hermes_bytes reply)
{
    struct relay *relay = context;
    const struct member *member = subject;
    struct hermes_reader in;

    TRY(reply_open(&in, reply));
    return hold_against(relay, member, transcript_add_opening(relay->transcript, member->index, in.rest));
}

static hermes_status on_settled(void *context, __attribute__((unused)) struct peer *peer, void *subject,
                                struct hermes_bytes reply)
{
    struct relay *relay = context;
    const struct member *member = subject;
    struct box_secret complaint;
    struct ack ack;
    unsigned liar;

    TRY(settle_reply_parse(&ack, &complaint, reply));
    if (complaint.dealer == 0)
        return receipts_add(&relay->receipts, member, ack);
    TRY(transcript_judge(&liar, relay->transcript, member->index, &complaint));
    return hold_against(relay, roster_at(relay->draft, liar),
                        liar == complaint.dealer
                            ? FAIL(HERMES_ERR_VERIFY, "it dealt a wrong sub-share to node %s", member->name)
                            : FAIL(HERMES_ERR_VERIFY, "it made a false complaint of a dealer"));
}

static hermes_status ask_all(struct relay *relay, struct cluster *cluster, const struct hermes_buffer *request,
                             reply_fn *on_reply)
{
    const struct roster *draft = relay->draft;

    TRY(hermes_buffer_status(request));
    for (struct member *member = draft->members; member < draft->members + draft->count; member++) {
        AUTO_BUFFER struct hermes_buffer copy = {0};
        hermes_write(&copy, request->data, request->size);
        TRY(peer_queue(cluster_peer(cluster, member), member, &copy));
    }
    return peers_run(&cluster->peers, on_reply, relay);
}

static hermes_status require_no_liar(const struct relay *relay)
{
    REQUIRE(
        !relay->liar, HERMES_ERR_VERIFY,
        "node %s is faulty or in hostile hands: %s. No key was made; replace that node, or leave it out with --nodes",
        relay->liar->name, relay->lie);
    return HERMES_OK;
}

static hermes_status require_all(const struct relay *relay, const struct cluster *cluster, index_set answered)
{
    TRY(require_no_liar(relay));
    REQUIRE(answered == roster_indices(relay->draft), HERMES_ERR_UNREACHABLE,
            "only %u of %zu nodes have done their part in making the key%s; mend that, and run the command again",
            index_count(answered), relay->draft->count, describe_trouble(cluster, relay->draft).text);
    return HERMES_OK;
}

static hermes_status gather_openings(struct relay *relay, struct cluster *cluster)
{
    const struct roster *draft = relay->draft;
    const struct generation_plan plan = generation_plan_for(draft);
    AUTO_BUFFER struct hermes_buffer pledge_request = {0};
    AUTO_BUFFER struct hermes_buffer open_request = {0};

    TRY(transcript_new(&relay->transcript, &cluster->folder.records.root, &plan));
    pledge_request_write(&pledge_request, relay->transcript);
    TRY(ask_all(relay, cluster, &pledge_request, on_pledge));
    TRY(require_all(relay, cluster, relay->transcript->pledged));

    open_request_write(&open_request, relay->transcript);
    TRY(ask_all(relay, cluster, &open_request, on_opening));
    TRY(require_all(relay, cluster, relay->transcript->opened));
    for (const struct member *member = draft->members; member < draft->members + draft->count; member++) {
        hermes_status status = hold_against(relay, member, transcript_check_proofs(relay->transcript, member->index));
        TRY(require_no_liar(relay));
        TRY(status);
    }
    return HERMES_OK;
}

/* A second run would free the name only while the liar still answers. The survey takes a ballot above the roster's. */
static hermes_status abandon(struct cluster *cluster, struct key_id id)
{
    TRY(survey(cluster, (struct selection){.id = &id}));
    struct managed_key *key = cluster_key(cluster, &id);
    return key ? delete_key(cluster, key) : HERMES_OK;
}

static hermes_status settle(struct relay *relay, struct cluster *cluster, struct managed_key *key,
                            struct hermes_bytes commitments)
{
    const struct header header = header_of_split(key->roster, hermes_unix_time());
    AUTO_BUFFER struct hermes_buffer request = {0};

    settle_request_write(&request, relay->transcript, &header);
    TRY(ask_all(relay, cluster, &request, on_settled));

    if (relay->liar && abandon(cluster, key->id) != HERMES_OK) {
        cli_warn("cannot delete the unfinished key: %s", hermes_error_message());
        ballots_begin(cluster, NULL); /* or a lost ballot would start the command again, and hide the lie */
    }
    TRY(require_no_liar(relay));
    return first_sharing_certify(cluster, key, &header, commitments, &relay->receipts);
}

hermes_status generate_key(struct managed_key **out, struct cluster *cluster, const struct roster *draft)
{
    AUTO(relay_free) struct relay *relay = calloc(1, sizeof *relay);
    AUTO_BUFFER struct hermes_buffer commitments = {0};
    struct roster completed = *draft;

    REQUIRE_MEMORY(relay);
    relay->draft = draft;
    TRY(gather_openings(relay, cluster));
    TRY(transcript_sum(&completed.params, &commitments, relay->transcript));
    completed.params.index_limit = draft->params.index_limit;

    const struct key_id id = key_id_of(&cluster->folder.records.root, &completed.params);
    TRY(cluster_add_key(out, cluster, &id));
    TRY(first_sharing_announce(cluster, *out, &completed));
    TRY(settle(relay, cluster, *out, hermes_buffer_bytes(&commitments)));
    return first_sharing_commit(cluster, *out);
}
