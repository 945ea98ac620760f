#include <cluster/generation.h>

#include <sodium.h>

#include <cluster/wire.h>
#include <hermes/bytes.h>

#define PLAN_LABEL "hermes/2 plan"
#define HIDDEN_LABEL "hermes/2 pledged contribution"
#define PLEDGE_LABEL "hermes/2 pledge"
#define PLEDGES_LABEL "hermes/2 pledges"
#define OPENING_LABEL "hermes/2 opening"

_Static_assert(BOX_KEY_SIZE == crypto_box_PUBLICKEYBYTES, "both halves of a box key have this size");

/* ---- The plan ---- */

struct generation_plan generation_plan_for(const struct roster *draft)
{
    struct generation_plan plan = {.type = draft->params.type, .shape = roster_shape(draft)};

    randombytes_buf(plan.nonce, sizeof plan.nonce);
    for (size_t i = 0; i < draft->count; i++)
        plan.members[draft->members[i].index] = draft->members[i].identity;
    return plan;
}

static void plan_write(struct hermes_buffer *out, const struct generation_plan *plan)
{
    hermes_write(out, plan->nonce, sizeof plan->nonce);
    hermes_write_u8(out, plan->type);
    hermes_write_u8(out, (uint8_t)plan->shape.threshold);
    hermes_write_u32(out, plan->shape.members);
    FOR_EACH_INDEX (member, plan->shape.members)
        hermes_write(out, &plan->members[member], sizeof(struct identity));
}

hermes_status generation_plan_read(struct generation_plan *out, struct hermes_reader *in)
{
    *out = (struct generation_plan){0};
    hermes_read(in, out->nonce, sizeof out->nonce);
    out->type = hermes_read_u8(in);
    out->shape.threshold = hermes_read_u8(in);
    out->shape.members = hermes_read_u32(in);
    FOR_EACH_INDEX (member, out->shape.members)
        hermes_read(in, &out->members[member], sizeof(struct identity));
    return hermes_reader_end(in, "the plan");
}

static hermes_status plan_check(const struct generation_plan *plan)
{
    const struct identity *members = plan->members;

    REQUIRE(key_type_can_be_generated(plan->type), HERMES_ERR_VERSION, "this release cannot generate keys of type %d",
            plan->type);
    REQUIRE(plan->shape.threshold >= 2 && plan->shape.threshold <= index_count(plan->shape.members), HERMES_ERR_INVALID,
            "the plan's threshold is impossible");
    FOR_EACH_INDEX (one, plan->shape.members)
        FOR_EACH_INDEX (earlier, plan->shape.members & (index_bit(one) - 1))
            REQUIRE(!channel_key_equal(&members[one].channel, &members[earlier].channel) &&
                        !signing_key_equal(&members[one].signing, &members[earlier].signing),
                    HERMES_ERR_INVALID, "the plan names a member twice");
    return HERMES_OK;
}

static hermes_status digest_buffer(struct digest *out, const char *label, const struct hermes_buffer *buffer)
{
    TRY(hermes_buffer_status(buffer));
    *out = digest_of(label, hermes_buffer_bytes(buffer));
    return HERMES_OK;
}

hermes_status transcript_new(struct transcript **out, const struct signing_key *root,
                             const struct generation_plan *plan)
{
    AUTO_BUFFER struct hermes_buffer encoded = {0};
    AUTO(transcript_free) struct transcript *transcript = calloc(1, sizeof *transcript);

    REQUIRE_MEMORY(transcript);
    TRY(plan_check(plan));
    transcript->plan = *plan;
    hermes_write(&encoded, root->bytes, sizeof root->bytes);
    plan_write(&encoded, plan);
    TRY(digest_buffer(&transcript->plan_digest, PLAN_LABEL, &encoded));
    *out = TAKE(transcript);
    return HERMES_OK;
}

void transcript_free(struct transcript *transcript)
{
    if (!transcript)
        return;
    FOR_EACH_INDEX (member, transcript->opened)
        hermes_buffer_free(&transcript->encoded_openings[member]);
    free(transcript);
}

/* ---- Signatures, each of which names its signer and all that came before ---- */

struct subject {
    struct digest before;
    uint8_t signer;
};

static hermes_status write_signed(struct hermes_buffer *out, const struct hermes_buffer *body, const char *label,
                                  struct subject subject, const struct secret_identity *self)
{
    const struct hermes_bytes parts[] = {HERMES_BYTES(&subject, sizeof subject), hermes_buffer_bytes(body)};
    uint8_t signature[SIGNATURE_SIZE];

    TRY(hermes_buffer_status(body));
    identity_sign(signature, self, label, parts, COUNT_OF(parts));
    write_bytes(out, parts[1]);
    hermes_write(out, signature, sizeof signature);
    return hermes_buffer_status(out);
}

/* The caller has read a signature at the end of `encoded`. */
static bool is_signed(struct hermes_bytes encoded, const char *label, struct subject subject,
                      const struct generation_plan *plan)
{
    const size_t size = encoded.size - SIGNATURE_SIZE;
    const struct hermes_bytes parts[] = {HERMES_BYTES(&subject, sizeof subject), HERMES_BYTES(encoded.data, size)};

    return signature_valid(encoded.data + size, &plan->members[subject.signer].signing, label, parts, COUNT_OF(parts));
}

/* ---- Contributions ---- */

static hermes_status sum(struct key_params *params, struct hermes_buffer *commitments,
                         const struct generation_plan *plan, const struct hermes_bytes *contributions, size_t count)
{
    *params = (struct key_params){.type = plan->type, .mode = SHARING_THRESHOLD, .index_limit = INDEX_MAX};
    return generation_finish(params, commitments, plan->shape, contributions, count);
}

/* The key that a contribution would make by itself. */
struct lone_key {
    struct scheme *scheme;
    struct hermes_buffer commitments;
};

static void lone_key_clear(struct lone_key *key)
{
    scheme_release(key->scheme);
    hermes_buffer_free(&key->commitments);
}

/* Fails if the contribution is malformed. */
static hermes_status lone_key_of(struct lone_key *out, const struct generation_plan *plan,
                                 struct hermes_bytes contribution)
{
    struct key_params params;

    TRY(sum(&params, &out->commitments, plan, &contribution, 1));
    return scheme_new(&out->scheme, &params);
}

static index_set provers(const struct generation_plan *plan)
{
    index_set first = 0;

    FOR_EACH_INDEX (member, plan->shape.members)
        first |= index_count(first) < plan->shape.threshold ? index_bit(member) : 0;
    return first;
}

/* With the dealer's index in it, nobody can open a copy of another's pledge. */
static hermes_status hide(struct digest *out, const struct transcript *transcript, unsigned dealer,
                          struct hermes_bytes salt, struct hermes_bytes contribution)
{
    AUTO_BUFFER struct hermes_buffer all = {0};

    hermes_write(&all, transcript->plan_digest.bytes, HASH_SIZE);
    hermes_write_u8(&all, (uint8_t)dealer);
    write_bytes(&all, salt);
    write_bytes(&all, contribution);
    return digest_buffer(out, HIDDEN_LABEL, &all);
}

static hermes_status prove_subshares(struct dealer_secrets *own, const struct transcript *transcript)
{
    const struct generation_plan *plan = &transcript->plan;
    const struct hermes_bytes contribution = hermes_buffer_bytes(&own->contribution);
    CLEANUP(lone_key_clear) struct lone_key key = {0};
    struct digest hidden;

    TRY(hide(&hidden, transcript, own->dealer, ARRAY_BYTES(own->salt), contribution));
    TRY(lone_key_of(&key, plan, contribution));
    FOR_EACH_INDEX (member, provers(plan)) {
        const struct hermes_bytes subshare = hermes_buffer_bytes(&own->subshares[member]);
        AUTO(share_release) struct share *share = NULL;
        AUTO_BUFFER struct hermes_buffer proof = {0};

        TRY(share_assemble(&share, key.scheme, plan->shape.threshold, &subshare, 1));
        TRY(share_prove(&proof, share, member, ARRAY_BYTES(hidden.bytes)));
        hermes_write_field16(&own->proofs, hermes_buffer_bytes(&proof));
    }
    return hermes_buffer_status(&own->proofs);
}

hermes_status dealer_secrets_draw(struct dealer_secrets *out, const struct transcript *transcript, unsigned dealer,
                                  const struct secret_identity *self)
{
    const struct generation_plan *plan = &transcript->plan;
    AUTO_BUFFER struct hermes_buffer hedge = {.secret = true};

    hermes_write(&hedge, self->signing_seed, sizeof self->signing_seed);
    hermes_write(&hedge, transcript->plan_digest.bytes, HASH_SIZE);
    TRY(hermes_buffer_status(&hedge));
    out->dealer = dealer;
    randombytes_buf(out->salt, sizeof out->salt);
    FOR_EACH_INDEX (member, plan->shape.members) {
        out->subshares[member].secret = true;
        out->box_secrets[member].dealer = member;
        crypto_box_keypair(out->box_keys[member], out->box_secrets[member].bytes);
    }
    TRY(generation_deal(out->subshares, &out->contribution, plan->type, plan->shape, hermes_buffer_bytes(&hedge)));
    return prove_subshares(out, transcript);
}

void dealer_secrets_clear(struct dealer_secrets *secrets)
{
    hermes_buffer_free(&secrets->contribution);
    hermes_buffer_free(&secrets->proofs);
    for (size_t i = 0; i < COUNT_OF(secrets->subshares); i++)
        hermes_buffer_free(&secrets->subshares[i]);
}

/* ---- Pledges ---- */

static void write_pledge_body(struct hermes_buffer *out, const struct pledge *pledge, index_set members)
{
    hermes_write(out, pledge->hidden.bytes, HASH_SIZE);
    FOR_EACH_INDEX (dealer, members)
        hermes_write(out, pledge->box_keys[dealer], BOX_KEY_SIZE);
}

hermes_status pledge_write(struct hermes_buffer *out, const struct transcript *transcript,
                           const struct dealer_secrets *own, const struct secret_identity *self)
{
    AUTO_BUFFER struct hermes_buffer body = {0};
    struct pledge pledge = {0};

    TRY(hide(&pledge.hidden, transcript, own->dealer, ARRAY_BYTES(own->salt), hermes_buffer_bytes(&own->contribution)));
    memcpy(pledge.box_keys, own->box_keys, sizeof pledge.box_keys);
    write_pledge_body(&body, &pledge, transcript->plan.shape.members);
    return write_signed(out, &body, PLEDGE_LABEL, (struct subject){transcript->plan_digest, (uint8_t)own->dealer},
                        self);
}

/* Or its dealer would fail to seal, and look like the one at fault. Any scalar shows a point of small order. */
static bool can_seal_to(const uint8_t box_key[BOX_KEY_SIZE])
{
    const uint8_t scalar[crypto_scalarmult_SCALARBYTES] = {0};
    uint8_t product[crypto_scalarmult_BYTES];

    return crypto_scalarmult(product, scalar, box_key) == 0;
}

hermes_status transcript_add_pledge(struct transcript *transcript, unsigned member, struct hermes_bytes encoded)
{
    const struct generation_plan *plan = &transcript->plan;
    struct hermes_reader in = hermes_reader_of(encoded);
    struct pledge pledge = {0};

    REQUIRE(plan->shape.members & index_bit(member), HERMES_ERR_INVALID, "the pledge is from no member");
    hermes_read(&in, pledge.hidden.bytes, HASH_SIZE);
    FOR_EACH_INDEX (dealer, plan->shape.members)
        hermes_read(&in, pledge.box_keys[dealer], BOX_KEY_SIZE);
    hermes_read(&in, pledge.signature, SIGNATURE_SIZE);
    TRY(hermes_reader_end(&in, "the pledge"));
    if (transcript->pledged & index_bit(member)) {
        REQUIRE(memcmp(&pledge, &transcript->pledges[member], sizeof pledge) == 0, HERMES_ERR_VERIFY,
                "the pledge differs from an earlier one");
        return HERMES_OK;
    }
    REQUIRE(is_signed(encoded, PLEDGE_LABEL, (struct subject){transcript->plan_digest, (uint8_t)member}, plan),
            HERMES_ERR_VERIFY, "the pledge is not signed by its member for this plan");
    FOR_EACH_INDEX (dealer, plan->shape.members)
        REQUIRE(can_seal_to(pledge.box_keys[dealer]), HERMES_ERR_VERIFY, "the pledge has a box key that is no key");
    transcript->pledges[member] = pledge;
    transcript->pledged |= index_bit(member);
    return HERMES_OK;
}

static void write_pledges(struct hermes_buffer *out, const struct transcript *transcript)
{
    const index_set members = transcript->plan.shape.members;

    hermes_write(out, transcript->plan_digest.bytes, HASH_SIZE);
    FOR_EACH_INDEX (member, members) {
        hermes_write_u16(out, (uint16_t)(HASH_SIZE + index_count(members) * BOX_KEY_SIZE + SIGNATURE_SIZE));
        write_pledge_body(out, &transcript->pledges[member], members);
        hermes_write(out, transcript->pledges[member].signature, SIGNATURE_SIZE);
    }
}

/* ---- Openings ---- */

/* Whoever saw an opening before making its pledge could choose its own secret to cancel the others. */
static hermes_status opening_subject(struct subject *out, const struct transcript *transcript, unsigned dealer)
{
    AUTO_BUFFER struct hermes_buffer pledges = {0};

    REQUIRE(transcript->pledged == transcript->plan.shape.members, HERMES_ERR_INVALID, "not every member has pledged");
    write_pledges(&pledges, transcript);
    out->signer = (uint8_t)dealer;
    return digest_buffer(&out->before, PLEDGES_LABEL, &pledges);
}

static hermes_status write_box(struct hermes_buffer *out, const struct hermes_buffer *value, const uint8_t *box_key)
{
    hermes_write_u16(out, (uint16_t)(crypto_box_SEALBYTES + value->size));
    uint8_t *box = hermes_write_space(out, crypto_box_SEALBYTES + value->size);

    REQUIRE_MEMORY(box);
    REQUIRE(crypto_box_seal(box, value->data, value->size, box_key) == 0, HERMES_ERR_SYSTEM, "cannot seal a sub-share");
    return HERMES_OK;
}

hermes_status opening_write(struct hermes_buffer *out, const struct transcript *transcript,
                            const struct dealer_secrets *own, const struct secret_identity *self)
{
    AUTO_BUFFER struct hermes_buffer body = {0};
    struct subject subject;

    TRY(opening_subject(&subject, transcript, own->dealer));
    hermes_write(&body, own->salt, sizeof own->salt);
    hermes_write_field16(&body, hermes_buffer_bytes(&own->contribution));
    write_bytes(&body, hermes_buffer_bytes(&own->proofs));
    FOR_EACH_INDEX (receiver, transcript->plan.shape.members)
        TRY(write_box(&body, &own->subshares[receiver], transcript->pledges[receiver].box_keys[own->dealer]));
    return write_signed(out, &body, OPENING_LABEL, subject, self);
}

static hermes_status opening_parse(struct opening *out, const struct generation_plan *plan, struct hermes_bytes encoded)
{
    struct hermes_reader in = hermes_reader_of(encoded);
    struct proof *proof = out->proofs;

    out->salt = hermes_read_view(&in, PLEDGE_SALT_SIZE);
    out->contribution = hermes_read_field16(&in);
    FOR_EACH_INDEX (member, provers(plan))
        *proof++ = (struct proof){member, hermes_read_field16(&in)};
    FOR_EACH_INDEX (receiver, plan->shape.members) {
        out->boxes[receiver] = hermes_read_field16(&in);
        REQUIRE(out->boxes[receiver].size > crypto_box_SEALBYTES &&
                    out->boxes[receiver].size <= crypto_box_SEALBYTES + SUBSHARE_MAX_SIZE,
                HERMES_ERR_MALFORMED, "the opening has a box of a length that no sub-share has");
    }
    hermes_read_view(&in, SIGNATURE_SIZE);
    return hermes_reader_end(&in, "the opening");
}

hermes_status transcript_add_opening(struct transcript *transcript, unsigned member, struct hermes_bytes encoded)
{
    const struct generation_plan *plan = &transcript->plan;
    AUTO_BUFFER struct hermes_buffer copy = {0};
    CLEANUP(lone_key_clear) struct lone_key key = {0};
    struct opening opening = {0};
    struct subject subject;
    struct digest hidden;

    REQUIRE(plan->shape.members & index_bit(member), HERMES_ERR_INVALID, "the opening is from no member");
    if (transcript->opened & index_bit(member)) {
        REQUIRE(same_bytes(encoded, hermes_buffer_bytes(&transcript->encoded_openings[member])), HERMES_ERR_VERIFY,
                "the opening differs from an earlier one");
        return HERMES_OK;
    }
    REQUIRE(encoded.size <= UINT16_MAX, HERMES_ERR_MALFORMED, "the opening is too long");
    write_bytes(&copy, encoded);
    TRY(hermes_buffer_status(&copy));
    TRY(opening_parse(&opening, plan, hermes_buffer_bytes(&copy)));

    TRY(opening_subject(&subject, transcript, member));
    REQUIRE(is_signed(encoded, OPENING_LABEL, subject, plan), HERMES_ERR_VERIFY,
            "the opening is not signed by its member for these pledges");
    TRY(hide(&hidden, transcript, member, opening.salt, opening.contribution));
    REQUIRE(digest_equal(&hidden, &transcript->pledges[member].hidden), HERMES_ERR_VERIFY,
            "the opening breaks its pledge");
    TRY(lone_key_of(&key, plan, opening.contribution));

    transcript->openings[member] = opening;
    transcript->encoded_openings[member] = copy;
    copy = (struct hermes_buffer){0};
    transcript->opened |= index_bit(member);
    return HERMES_OK;
}

hermes_status transcript_check_proofs(const struct transcript *transcript, unsigned member)
{
    const struct generation_plan *plan = &transcript->plan;
    CLEANUP(lone_key_clear) struct lone_key key = {0};

    REQUIRE(transcript->opened & index_bit(member), HERMES_ERR_INVALID, "there is no such opening");
    const struct opening *opening = &transcript->openings[member];
    TRY(lone_key_of(&key, plan, opening->contribution));
    TRY_IN(proofs_check(key.scheme, &(struct committed){plan->shape, hermes_buffer_bytes(&key.commitments)},
                        ARRAY_BYTES(transcript->pledges[member].hidden.bytes), opening->proofs, plan->shape.threshold),
           "the opening does not show that its member knows the secret");
    return HERMES_OK;
}

/* ---- The outcome ---- */

hermes_status transcript_sum(struct key_params *params, struct hermes_buffer *commitments,
                             const struct transcript *transcript)
{
    const struct generation_plan *plan = &transcript->plan;
    struct hermes_bytes dealt[INDEX_MAX];
    size_t count = 0;

    REQUIRE(transcript->opened == plan->shape.members, HERMES_ERR_INVALID, "not every member has opened its pledge");
    FOR_EACH_INDEX (dealer, plan->shape.members)
        dealt[count++] = transcript->openings[dealer].contribution;
    return sum(params, commitments, plan, dealt, count);
}

hermes_status transcript_check_roster(const struct transcript *transcript, const struct key_params *summed,
                                      const struct roster *roster)
{
    const struct generation_plan *plan = &transcript->plan;
    struct key_params params = *summed;

    params.index_limit = roster->params.index_limit;
    REQUIRE(key_params_equal(&params, &roster->params), HERMES_ERR_VERIFY, "the roster is not of the generated key");
    REQUIRE(roster->threshold == plan->shape.threshold, HERMES_ERR_VERIFY, "the roster's threshold is not the plan's");

    bool same_members = roster_indices(roster) == plan->shape.members;
    for (const struct member *member = roster->members; member < roster->members + roster->count; member++)
        same_members &= memcmp(&member->identity, &plan->members[member->index], sizeof member->identity) == 0;
    REQUIRE(same_members, HERMES_ERR_VERIFY, "the roster's members are not the plan's");
    return HERMES_OK;
}

hermes_status transcript_unseal(struct hermes_buffer *value, bool *wrong, const struct transcript *transcript,
                                unsigned receiver, const struct box_secret *secret)
{
    REQUIRE(transcript->opened & index_bit(secret->dealer) && transcript->pledged & index_bit(receiver),
            HERMES_ERR_INVALID, "there is no such box");

    const struct opening *opening = &transcript->openings[secret->dealer];
    const struct hermes_bytes box = opening->boxes[receiver];
    const uint8_t *box_key = transcript->pledges[receiver].box_keys[secret->dealer];
    uint8_t *plain = hermes_write_space(value, box.size - crypto_box_SEALBYTES);

    REQUIRE_MEMORY(plain);
    *wrong = crypto_box_seal_open(plain, box.data, box.size, box_key, secret->bytes) != 0;
    if (*wrong)
        return HERMES_OK;

    hermes_status status = generation_check(transcript->plan.type, transcript->plan.shape, opening->contribution,
                                            receiver, hermes_buffer_bytes(value));
    *wrong = status == HERMES_ERR_VERIFY;
    return *wrong ? HERMES_OK : status;
}

hermes_status transcript_judge(unsigned *liar, const struct transcript *transcript, unsigned receiver,
                               const struct box_secret *complaint)
{
    AUTO_BUFFER struct hermes_buffer value = {.secret = true};
    uint8_t box_key[BOX_KEY_SIZE];
    bool dealer_is_wrong = false;

    crypto_scalarmult_base(box_key, complaint->bytes);
    if (transcript->opened & index_bit(complaint->dealer) &&
        memcmp(box_key, transcript->pledges[receiver].box_keys[complaint->dealer], sizeof box_key) == 0)
        TRY(transcript_unseal(&value, &dealer_is_wrong, transcript, receiver, complaint));
    *liar = dealer_is_wrong ? complaint->dealer : receiver;
    return HERMES_OK;
}

/* ---- The requests ---- */

void pledge_request_write(struct hermes_buffer *out, const struct transcript *transcript)
{
    request_begin(out, REQUEST_PLEDGE);
    plan_write(out, &transcript->plan);
}

void open_request_write(struct hermes_buffer *out, const struct transcript *transcript)
{
    request_begin(out, REQUEST_OPEN);
    write_pledges(out, transcript);
}

void settle_request_write(struct hermes_buffer *out, const struct transcript *transcript, const struct header *header)
{
    request_begin(out, REQUEST_SETTLE);
    hermes_write(out, transcript->plan_digest.bytes, HASH_SIZE);
    header_write(out, header);
    FOR_EACH_INDEX (member, transcript->plan.shape.members)
        hermes_write_field16(out, hermes_buffer_bytes(&transcript->encoded_openings[member]));
}

void complaint_write(struct hermes_buffer *out, const struct box_secret *complaint)
{
    hermes_write_u8(out, complaint ? (uint8_t)complaint->dealer : 0);
    if (complaint)
        hermes_write(out, complaint->bytes, sizeof complaint->bytes);
}

hermes_status settle_reply_parse(struct ack *ack, struct box_secret *complaint, struct hermes_bytes message)
{
    struct hermes_reader in;

    TRY(reply_open(&in, message));
    complaint->dealer = hermes_read_u8(&in);
    if (complaint->dealer != 0)
        hermes_read(&in, complaint->bytes, sizeof complaint->bytes);
    else
        *ack = ack_read(&in);
    return hermes_reader_end(&in, "the answer");
}
