/* A node's part in generating a key. Nothing of it is stored until the share is, as that of a split. */
#include <cluster/generation.h>
#include <hermes/bytes.h>

#include "internal.h"

/* In secret memory. An admin has one at a time, so a command that is run again ends what the earlier run left. */
struct generation {
    LIST_ENTRY(generation) next;
    struct channel_key admin;
    uint64_t ends_at;
    struct transcript *transcript;
    struct hermes_buffer pledge;
    struct dealer_secrets own;
};

static void generation_free(struct generation *generation)
{
    dealer_secrets_clear(&generation->own);
    hermes_buffer_free(&generation->pledge);
    transcript_free(generation->transcript);
    hermes_secret_free(generation);
    hermes_secret_wipe_stack();
}
DEFINE_AUTO(struct generation, generation_free)

static struct generation *unlist(struct generation *generation)
{
    LIST_REMOVE(generation, next);
    return generation;
}

uint64_t generations_drop(struct node *node, uint64_t until)
{
    uint64_t earliest = HERMES_NEVER;

    for (struct generation *generation = LIST_FIRST(&node->generations), *next; generation; generation = next) {
        const struct admin *admin = admins_find(node->admins, &generation->admin);

        next = LIST_NEXT(generation, next);
        if (generation->ends_at <= until || !admin || admin->role != ROLE_ADMIN)
            generation_free(unlist(generation));
        else
            earliest = earlier(earliest, generation->ends_at);
    }
    return earliest;
}

/* NULL if the admin has none. */
static struct generation *generation_of(struct node *node, const struct channel_key *admin)
{
    struct generation *generation;

    generations_drop(node, node->now.ms);
    LIST_FOREACH (generation, &node->generations, next)
        if (channel_key_equal(&generation->admin, admin))
            break;
    return generation;
}

static hermes_status generation_named(struct generation **out, struct node *node, struct request *request)
{
    struct digest plan;

    hermes_read(&request->in, plan.bytes, sizeof plan.bytes);
    TRY(hermes_reader_status(&request->in, "the request"));
    *out = generation_of(node, request->peer);
    REQUIRE(*out && digest_equal(&plan, &(*out)->transcript->plan_digest), HERMES_ERR_NOT_FOUND,
            "this node is not generating that key: it has restarted, waited too long, or been given another plan");
    return HERMES_OK;
}

static hermes_status make_pledge(const struct node *node, struct generation *generation)
{
    struct transcript *transcript = generation->transcript;
    unsigned self = 0;

    FOR_EACH_INDEX (member, transcript->plan.shape.members)
        if (memcmp(&transcript->plan.members[member], &node->identity->public, sizeof(struct identity)) == 0)
            self = member;
    REQUIRE(self != 0, HERMES_ERR_INVALID, "the plan does not name this node");
    TRY(dealer_secrets_draw(&generation->own, transcript, self, node->identity));
    TRY(pledge_write(&generation->pledge, transcript, &generation->own, node->identity));
    return transcript_add_pledge(transcript, self, hermes_buffer_bytes(&generation->pledge));
}

hermes_status handle_pledge(struct node *node, struct request *request)
{
    struct generation *held = generation_of(node, request->peer);
    AUTO(generation_free) struct generation *fresh = hermes_secret_alloc(sizeof *fresh);
    struct generation_plan plan;

    REQUIRE_MEMORY(fresh);
    TRY(generation_plan_read(&plan, &request->in));
    TRY(transcript_new(&fresh->transcript, &node->root, &plan));
    if (!held || !digest_equal(&held->transcript->plan_digest, &fresh->transcript->plan_digest)) {
        fresh->admin = *request->peer;
        fresh->ends_at = node->now.ms + NODE_GENERATION_MS;
        TRY(make_pledge(node, fresh));
        hermes_secret_wipe_stack();
        if (held)
            generation_free(unlist(held));
        held = TAKE(fresh);
        LIST_INSERT_HEAD(&node->generations, held, next);
    }
    write_bytes(request->reply, hermes_buffer_bytes(&held->pledge));
    return HERMES_OK;
}

/* The transcript keeps each member's first pledge, so the secret is dealt to one set of box keys only. */
hermes_status handle_open(struct node *node, struct request *request)
{
    struct generation *generation;

    TRY(generation_named(&generation, node, request));
    struct transcript *transcript = generation->transcript;
    const unsigned self = generation->own.dealer;

    FOR_EACH_INDEX (member, transcript->plan.shape.members)
        TRY_IN(transcript_add_pledge(transcript, member, hermes_read_field16(&request->in)), "member %u", member);
    TRY(hermes_reader_end(&request->in, "the request"));
    if (!(transcript->opened & index_bit(self))) {
        AUTO_BUFFER struct hermes_buffer opening = {0};
        TRY(opening_write(&opening, transcript, &generation->own, node->identity));
        TRY(transcript_add_opening(transcript, self, hermes_buffer_bytes(&opening)));
        dealer_secrets_clear(&generation->own);
        hermes_secret_wipe_stack();
    }
    write_bytes(request->reply, hermes_buffer_bytes(&transcript->encoded_openings[self]));
    return HERMES_OK;
}

struct subshares {
    size_t count;
    struct hermes_buffer values[INDEX_MAX];
    struct hermes_bytes views[INDEX_MAX];
    const struct box_secret *complaint; /* NULL if all are right */
};

static void subshares_clear(struct subshares *subshares)
{
    for (size_t i = 0; i < subshares->count; i++)
        hermes_buffer_free(&subshares->values[i]);
}

static hermes_status unseal_all(struct subshares *out, const struct generation *generation)
{
    FOR_EACH_INDEX (dealer, generation->transcript->plan.shape.members) {
        const struct box_secret *secret = &generation->own.box_secrets[dealer];
        struct hermes_buffer *value = &out->values[out->count++];
        bool wrong;

        value->secret = true;
        TRY(transcript_unseal(value, &wrong, generation->transcript, generation->own.dealer, secret));
        out->views[out->count - 1] = hermes_buffer_bytes(value);
        if (wrong && !out->complaint)
            out->complaint = secret;
    }
    return HERMES_OK;
}

static hermes_status settle(struct node *node, struct request *request, const struct generation *generation,
                            const struct header *header)
{
    AUTO_BUFFER struct hermes_buffer commitments = {0};
    CLEANUP(subshares_clear) struct subshares subshares = {0};
    AUTO_RECORD struct record record = {0};
    struct key_params params;
    struct slot *slot;

    TRY(transcript_sum(&params, &commitments, generation->transcript));
    TRY(first_record_begin(&record, &slot, node, header, hermes_buffer_bytes(&commitments)));
    const struct roster *roster = slot->state->roster;
    TRY(transcript_check_roster(generation->transcript, &params, roster));

    TRY(unseal_all(&subshares, generation));
    complaint_write(request->reply, subshares.complaint);
    if (subshares.complaint) {
        report(node, slot, NODE_ALARM, "%s signed a wrong sub-share, so it is faulty or in hostile hands; replace it",
               roster_at(roster, subshares.complaint->dealer)->name);
        return HERMES_OK;
    }
    TRY(share_assemble(&record.share, record.scheme, record.threshold, subshares.views, subshares.count));
    TRY(share_check(record.share, record.index,
                    &(struct committed){roster_shape(roster), hermes_buffer_bytes(&commitments)}));
    TRY(store_and_ack(node, slot, &record, request->reply));
    report(node, slot, NODE_GENERATED, "share %u made with the other members, at the request of %s", record.index,
           admins_find(node->admins, request->peer)->name);
    return HERMES_OK;
}

/* It ends the generation whatever comes of it, so a node shows at most one box secret, and then has no share. */
hermes_status handle_settle(struct node *node, struct request *request)
{
    struct generation *named;

    TRY(generation_named(&named, node, request));
    AUTO(generation_free) struct generation *generation = unlist(named);
    struct transcript *transcript = generation->transcript;
    const struct header header = header_read(&request->in);

    REQUIRE(transcript->opened & index_bit(generation->own.dealer), HERMES_ERR_INVALID,
            "this node has not opened its pledge");
    FOR_EACH_INDEX (member, transcript->plan.shape.members)
        TRY_IN(transcript_add_opening(transcript, member, hermes_read_field16(&request->in)), "member %u", member);
    TRY(hermes_reader_end(&request->in, "the request"));
    return settle(node, request, generation, &header);
}
