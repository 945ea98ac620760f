#include "steps.h"

#include <hermes/bytes.h>

#include "seat.h"
#include <cluster/wire.h>

#define STEP_LABEL "hermes/2 step"
#define OFFER_LABEL "hermes/2 offer"
#define SUBSHARE_LABEL "hermes/2 subshare"

_Static_assert(sizeof(struct offer) == 2 * PUBLIC_KEY_SIZE + SIGNATURE_SIZE, "an offer must have no padding");

/* Whatever is signed names its signer: a member may list another's seat key as its own. */
struct step_subject {
    struct digest header;
    struct channel_key sender;
    uint8_t type;
};

hermes_status step_write(struct hermes_buffer *out, const struct key_state *state, const struct secret_identity *self,
                         enum request_type type, const struct header *header, struct hermes_bytes body)
{
    const struct step_subject subject = {header_digest(header), self->public.channel, type};
    const struct hermes_bytes parts[] = {HERMES_BYTES(&subject, sizeof subject), body};
    uint8_t signature[SIGNATURE_SIZE];

    TRY(seat_sign(signature, state, self, STEP_LABEL, parts, COUNT_OF(parts)));
    request_begin(out, type);
    header_write(out, header);
    write_bytes(out, body);
    hermes_write(out, signature, sizeof signature);
    return hermes_buffer_status(out);
}

hermes_status step_check(struct hermes_reader *in, const struct key_state *state, const struct member *sender,
                         enum request_type type, const struct digest *digest)
{
    struct hermes_bytes body = hermes_read_view(in, in->rest.size - SIGNATURE_SIZE);
    struct hermes_bytes signature = hermes_read_view(in, SIGNATURE_SIZE);
    const struct step_subject subject = {*digest, sender->identity.channel, type};
    const struct hermes_bytes parts[] = {HERMES_BYTES(&subject, sizeof subject), body};

    TRY(hermes_reader_end(in, "the request"));
    REQUIRE(seat_signed(signature.data, state, sender, STEP_LABEL, parts, COUNT_OF(parts)), HERMES_ERR_DENIED,
            "the step is not signed with the sender's seat key");
    *in = hermes_reader_of(body);
    return HERMES_OK;
}

struct offer_subject {
    struct digest header;
    struct channel_key receiver;
};

hermes_status offer_sign(struct offer *offer, const struct key_state *state, const struct secret_identity *self,
                         const struct digest *digest)
{
    const struct offer_subject subject = {*digest, self->public.channel};
    const struct hermes_bytes parts[] = {HERMES_BYTES(&subject, sizeof subject),
                                         HERMES_BYTES(offer, offsetof(struct offer, signature))};

    return seat_sign(offer->signature, state, self, OFFER_LABEL, parts, COUNT_OF(parts));
}

hermes_status offer_check(const struct offer *offer, const struct key_state *state, const struct member *receiver,
                          const struct digest *digest)
{
    const struct offer_subject subject = {*digest, receiver->identity.channel};
    const struct hermes_bytes parts[] = {HERMES_BYTES(&subject, sizeof subject),
                                         HERMES_BYTES(offer, offsetof(struct offer, signature))};

    REQUIRE(seat_signed(offer->signature, state, receiver, OFFER_LABEL, parts, COUNT_OF(parts)), HERMES_ERR_VERIFY,
            "an offer is not signed with its receiver's seat key");
    return HERMES_OK;
}

void offers_write(struct hermes_buffer *out, const struct offers *offers)
{
    hermes_write_u32(out, offers->from);
    FOR_EACH_INDEX (index, offers->from)
        hermes_write(out, &offers->at[index], sizeof(struct offer));
}

void offers_read(struct offers *out, struct hermes_reader *in)
{
    out->from = hermes_read_u32(in);
    FOR_EACH_INDEX (index, out->from)
        hermes_read(in, &out->at[index], sizeof(struct offer));
}

struct seats seats_after(const struct key_state *state, const struct offers *offers)
{
    struct seats seats = {.count = state->roster->count};

    for (size_t i = 0; i < seats.count; i++) {
        const struct member *member = &state->roster->members[i];
        seats.keys[i] = offers->from & index_bit(member->index)
                            ? offers->at[member->index].next_seat
                            : certificate_seat(state->floor, state->floor_roster, member);
    }
    return seats;
}

void dealing_begin(struct hermes_buffer *out, const struct stamp *policy, const struct seats *seats)
{
    struct digest digest = seats_digest(seats);

    stamp_write(out, policy);
    hermes_write(out, digest.bytes, sizeof digest.bytes);
}

hermes_status dealing_parse(struct dealing *out, const struct key_state *state, const struct scheme *scheme,
                            struct hermes_bytes encoded)
{
    struct hermes_reader in = hermes_reader_of(encoded);

    out->encoded = encoded;
    out->policy = stamp_read(&in);
    hermes_read(&in, out->seats.bytes, sizeof out->seats.bytes);
    out->commitments = hermes_read_rest(&in);
    TRY(hermes_reader_end(&in, "the dealing"));
    return commitments_check_form(scheme, &(struct committed){roster_shape(state->roster), out->commitments});
}

struct digest dealing_digest(const struct dealing *dealing)
{
    return digest_of("hermes/2 dealing", dealing->encoded);
}

hermes_status dealings_combine(struct sharing_id *id, struct hermes_buffer *commitments, const struct key_state *state,
                               const struct scheme *scheme, const struct header *header,
                               const struct dealing dealings[INDEX_MAX + 1])
{
    const struct digest *seats = &dealings[index_after(header->dealers, 0)].seats;
    struct hermes_bytes dealt[INDEX_MAX];
    size_t count = 0;

    /* Of k dealers one is honest, and has checked every offer. */
    FOR_EACH_INDEX (dealer, header->dealers) {
        REQUIRE(digest_equal(&dealings[dealer].seats, seats), HERMES_ERR_VERIFY, "the dealers name different seats");
        dealt[count++] = dealings[dealer].commitments;
    }
    TRY(commitments_combine(commitments, scheme, roster_shape(state->roster), dealt, count));
    *id = sharing_id_of(header, seats, hermes_buffer_bytes(commitments));
    return HERMES_OK;
}

struct subshare_subject {
    struct digest header;
    struct digest dealing;
    uint8_t dealer;
    uint8_t receiver;
};

static struct subshare_subject subject_of(const struct signed_subshare *subshare, struct digest header)
{
    return (struct subshare_subject){header, dealing_digest(&subshare->dealing), (uint8_t)subshare->dealer,
                                     (uint8_t)subshare->receiver};
}

hermes_status subshare_sign(struct signed_subshare *subshare, const struct key_state *state,
                            const struct secret_identity *self, const struct digest *digest)
{
    const struct subshare_subject subject = subject_of(subshare, *digest);
    const struct hermes_bytes parts[] = {HERMES_BYTES(&subject, sizeof subject), subshare->value};

    return seat_sign(subshare->signature, state, self, SUBSHARE_LABEL, parts, COUNT_OF(parts));
}

hermes_status subshare_check_signature(const struct signed_subshare *subshare, const struct key_state *state,
                                       const struct header *header)
{
    const struct subshare_subject subject = subject_of(subshare, header_digest(header));
    const struct hermes_bytes parts[] = {HERMES_BYTES(&subject, sizeof subject), subshare->value};

    REQUIRE(header->dealers & index_bit(subshare->dealer), HERMES_ERR_DENIED, "the sub-share is from no dealer");
    REQUIRE(seat_signed(subshare->signature, state, roster_at(state->floor_roster, subshare->dealer), SUBSHARE_LABEL,
                        parts, COUNT_OF(parts)),
            HERMES_ERR_VERIFY, "the sub-share is not signed with its dealer's seat key");
    return HERMES_OK;
}

static void write_signed_value(struct hermes_buffer *out, const struct signed_subshare *subshare)
{
    hermes_write(out, subshare->signature, sizeof subshare->signature);
    write_bytes(out, subshare->value);
}

static hermes_status read_signed_value(struct signed_subshare *subshare, struct hermes_reader *in)
{
    hermes_read(in, subshare->signature, sizeof subshare->signature);
    subshare->value = hermes_read_rest(in);
    return hermes_reader_end(in, "the sub-share");
}

hermes_status subshare_seal(struct hermes_buffer *out, const struct signed_subshare *subshare,
                            const struct header *header, const struct offer *offer)
{
    AUTO_BUFFER struct hermes_buffer plain = {.secret = true};

    write_signed_value(&plain, subshare);
    TRY(hermes_buffer_status(&plain));
    request_begin(out, REQUEST_SUBSHARE);
    header_write(out, header);
    hermes_write_field16(out, subshare->dealing.encoded);

    uint8_t *sealed = hermes_write_space(out, crypto_box_SEALBYTES + plain.size);
    if (sealed && crypto_box_seal(sealed, plain.data, plain.size, offer->box_key) != 0)
        return FAIL(HERMES_ERR_INVALID, "nothing can be sealed to the offered key");
    return hermes_buffer_status(out);
}

hermes_status subshare_open(struct signed_subshare *subshare, struct hermes_buffer *opened, struct hermes_bytes sealed,
                            const struct offer *offer, const uint8_t box_secret[crypto_box_SECRETKEYBYTES])
{
    size_t size = sealed.size - crypto_box_SEALBYTES;

    if (sealed.size <= crypto_box_SEALBYTES || size > SIGNATURE_SIZE + SUBSHARE_MAX_SIZE)
        return FAIL(HERMES_ERR_MALFORMED, "no key has sub-shares of that length");
    uint8_t *plain = hermes_write_space(opened, size);
    REQUIRE_MEMORY(plain);
    if (crypto_box_seal_open(plain, sealed.data, sealed.size, offer->box_key, box_secret) != 0)
        return FAIL(HERMES_ERR_VERIFY, "the sub-share is not sealed to this node's offer");

    struct hermes_reader in = hermes_reader_of(hermes_buffer_bytes(opened));
    return read_signed_value(subshare, &in);
}

bool subshare_is_wrong(const struct signed_subshare *subshare, const struct key_state *state,
                       const struct scheme *scheme, const struct header *header)
{
    const struct subshare judged = {
        .parent = &(struct committed){roster_shape(state->floor_roster), state->floor->commitments},
        .dealers = header->dealers,
        .dealer = subshare->dealer,
        .dealt = {roster_shape(state->roster), subshare->dealing.commitments},
        .receiver = subshare->receiver,
        .value = subshare->value,
    };
    bool wrong;

    return state->floor->id.verifiable && subshare_judge(&wrong, scheme, &judged) == HERMES_OK && wrong;
}

void readiness_write(struct hermes_buffer *out, const struct readiness *readiness,
                     const struct signed_subshare *evidence)
{
    hermes_write_u8(out, readiness->has_share);
    hermes_write_u32(out, readiness->heard);
    FOR_EACH_INDEX (dealer, readiness->heard)
        hermes_write(out, readiness->dealings[dealer].bytes, HASH_SIZE);
    if (!evidence)
        return;
    hermes_write_u8(out, (uint8_t)evidence->dealer);
    hermes_write_field16(out, evidence->dealing.encoded);
    write_signed_value(out, evidence);
}

void readiness_read(struct readiness *out, struct hermes_reader *in)
{
    out->has_share = hermes_read_bool(in);
    out->heard = hermes_read_u32(in);
    FOR_EACH_INDEX (dealer, out->heard)
        hermes_read(in, out->dealings[dealer].bytes, HASH_SIZE);
}

hermes_status evidence_read(struct signed_subshare *out, const struct key_state *state, const struct scheme *scheme,
                            struct hermes_reader *in)
{
    out->dealer = hermes_read_u8(in);
    TRY(dealing_parse(&out->dealing, state, scheme, hermes_read_field16(in)));
    return read_signed_value(out, in);
}
