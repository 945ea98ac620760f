#include "extension.h"
#include "pairing_secrets.h"

_Static_assert(sizeof(struct offer_message) == PAIRING_OFFER_SIZE &&
                   sizeof(struct answer_message) == PAIRING_ANSWER_SIZE &&
                   sizeof(struct confirmation_message) == PAIRING_CONFIRMATION_SIZE,
               "the messages have no padding");

enum awaited {
    AWAITS_NOTHING,
    AWAITS_ANSWER,
    AWAITS_CONFIRMATION,
};

struct pairing_draft {
    enum awaited awaited;
    struct pairing *pairing;
    uint8_t peer_direction[DERIVED_SIZE];
    uint8_t seed[DERIVED_SIZE];
    uint8_t half[DERIVED_SIZE];
    struct base_chooser chooser;
    struct offer_message offer;
    struct answer_message answer;
};

void pairing_direction(uint8_t out[DERIVED_SIZE], struct hermes_bytes sharing, unsigned alice, unsigned bob)
{
    DERIVE(out, "pair", sharing, NUMBER_FIELD(alice), NUMBER_FIELD(bob));
}

struct pairing *pairing_keep(struct pairing *pairing)
{
    atomic_fetch_add(&pairing->references, 1);
    return pairing;
}

void pairing_release(struct pairing *pairing)
{
    if (pairing && atomic_fetch_sub(&pairing->references, 1) == 1)
        hermes_secret_free(pairing);
}

const uint8_t *pairing_id(const struct pairing *pairing)
{
    return pairing->id;
}

void pairing_retire(struct pairing *pairing)
{
    atomic_store(&pairing->retired, true);
}

bool pairing_is_retired(const struct pairing *pairing)
{
    return atomic_load(&pairing->retired);
}

static void draft_spoil(struct pairing_draft *draft)
{
    pairing_release(draft->pairing);
    explicit_bzero(draft, sizeof *draft);
}

void pairing_draft_free(struct pairing_draft *draft)
{
    if (draft)
        pairing_release(draft->pairing);
    hermes_secret_free(draft);
}

/* The share keeps the seed secret even if `fresh` is not. */
static hermes_status draft_new(struct pairing_draft **out, const struct signer *self, unsigned peer,
                               struct hermes_bytes fresh, struct hermes_bytes received)
{
    uint8_t share[P256_SCALAR_SIZE];

    REQUIRE(index_count(index_bit(self->index) | index_bit(peer)) == 2, HERMES_ERR_INVALID,
            "members %u and %u cannot pair up", self->index, peer);
    AUTO(pairing_draft_free) struct pairing_draft *draft = hermes_secret_alloc(sizeof *draft);
    REQUIRE_MEMORY(draft);
    draft->pairing = hermes_secret_alloc(sizeof *draft->pairing);
    REQUIRE_MEMORY(draft->pairing);
    atomic_init(&draft->pairing->references, 1);
    pairing_direction(draft->pairing->direction, self->sharing, self->index, peer);
    pairing_direction(draft->peer_direction, self->sharing, peer, self->index);
    scalar_write(share, self->share);
    DERIVE(draft->seed, "pairing seed", fresh, ARRAY_BYTES(share), ARRAY_BYTES(draft->pairing->direction), received);
    DERIVE(draft->half, "half", ARRAY_BYTES(draft->seed));
    *out = TAKE(draft);
    return HERMES_OK;
}

static void commit_to_half(uint8_t out[DERIVED_SIZE], const uint8_t *initiator_direction, const uint8_t *half)
{
    DERIVE(out, "zero commitment", DERIVED_FIELD(initiator_direction), DERIVED_FIELD(half));
}

static struct pairing *draft_complete(struct pairing_draft *draft, const uint8_t *initiator_direction,
                                      const struct confirmation_message *confirmation)
{
    DERIVE(draft->pairing->id, "pairing", DERIVED_FIELD(initiator_direction), NUMBER_FIELD(TRANSFERS),
           OBJECT_FIELD(draft->offer), OBJECT_FIELD(draft->answer), OBJECT_FIELD(*confirmation));
    DERIVE(draft->pairing->zero_seed, "zero seed", ARRAY_BYTES(confirmation->half), ARRAY_BYTES(draft->answer.half));
    return TAKE(draft->pairing);
}

static hermes_status check_size(struct hermes_bytes message, size_t size)
{
    REQUIRE(message.size == size, HERMES_ERR_MALFORMED, "a pairing message has %zu bytes instead of %zu", message.size,
            size);
    return HERMES_OK;
}

static hermes_status emit(struct hermes_buffer *out, const void *message, size_t size)
{
    ct_publish(message, size);
    hermes_write(out, message, size);
    return hermes_buffer_status(out);
}

static OWN_FRAME hermes_status make_offer(struct pairing_draft **made, struct hermes_buffer *out,
                                          const struct signer *self, unsigned peer, struct hermes_bytes fresh)
{
    AUTO(pairing_draft_free) struct pairing_draft *draft = NULL;

    TRY(draft_new(&draft, self, peer, fresh, NO_BYTES));
    commit_to_half(draft->offer.commitment, draft->pairing->direction, draft->half);
    TRY(base_transfer_offer(&draft->chooser, &draft->offer.offer, draft->pairing->direction, draft->seed));
    TRY(emit(out, &draft->offer, sizeof draft->offer));
    draft->awaited = AWAITS_ANSWER;
    *made = TAKE(draft);
    return HERMES_OK;
}

static OWN_FRAME hermes_status make_answer(struct pairing_draft **made, struct hermes_buffer *out,
                                           const struct signer *self, unsigned peer, struct hermes_bytes fresh,
                                           struct hermes_bytes offer)
{
    AUTO(pairing_draft_free) struct pairing_draft *draft = NULL;

    TRY(check_size(offer, sizeof draft->offer));
    TRY(draft_new(&draft, self, peer, fresh, offer));
    memcpy(&draft->offer, offer.data, offer.size);
    memcpy(draft->answer.half, draft->half, sizeof draft->half);
    TRY(base_transfer_answer(&draft->pairing->bob, &draft->answer.answer, draft->peer_direction, draft->seed,
                             &draft->offer.offer));
    TRY(base_transfer_offer(&draft->chooser, &draft->answer.offer, draft->pairing->direction, draft->seed));
    TRY(emit(out, &draft->answer, sizeof draft->answer));
    draft->awaited = AWAITS_CONFIRMATION;
    *made = TAKE(draft);
    return HERMES_OK;
}

static OWN_FRAME hermes_status take_answer(struct pairing **pairing, struct hermes_buffer *out,
                                           struct pairing_draft *draft, struct hermes_bytes answer)
{
    REQUIRE(draft->awaited == AWAITS_ANSWER, HERMES_ERR_INVALID, "the pairing awaits no answer");
    TRY(check_size(answer, sizeof draft->answer));
    AUTO_SECRET struct confirmation_message *confirmation = hermes_secret_alloc(sizeof *confirmation);
    REQUIRE_MEMORY(confirmation);
    memcpy(&draft->answer, answer.data, answer.size);
    memcpy(confirmation->half, draft->half, sizeof draft->half);
    TRY(base_transfer_finish(&draft->pairing->alice, &draft->chooser, &draft->answer.answer));
    TRY(base_transfer_answer(&draft->pairing->bob, &confirmation->answer, draft->peer_direction, draft->seed,
                             &draft->answer.offer));
    TRY(emit(out, confirmation, sizeof *confirmation));
    *pairing = draft_complete(draft, draft->pairing->direction, confirmation);
    return HERMES_OK;
}

static OWN_FRAME hermes_status take_confirmation(struct pairing **pairing, struct pairing_draft *draft,
                                                 struct hermes_bytes message)
{
    const struct confirmation_message *confirmation = (const void *)message.data;
    uint8_t commitment[DERIVED_SIZE];

    REQUIRE(draft->awaited == AWAITS_CONFIRMATION, HERMES_ERR_INVALID, "the pairing awaits no confirmation");
    TRY(check_size(message, sizeof *confirmation));
    commit_to_half(commitment, draft->peer_direction, confirmation->half);
    REQUIRE(derived_equal(commitment, draft->offer.commitment), HERMES_ERR_VERIFY,
            "a pairing's confirmation does not open its offer");
    TRY(base_transfer_finish(&draft->pairing->alice, &draft->chooser, &confirmation->answer));
    *pairing = draft_complete(draft, draft->peer_direction, confirmation);
    return HERMES_OK;
}

hermes_status pairing_offer(struct pairing_draft **draft, struct hermes_buffer *out, const struct signer *self,
                            unsigned peer, struct hermes_bytes fresh)
{
    hermes_status status = make_offer(draft, out, self, peer, fresh);

    hermes_secret_wipe_stack();
    return status;
}

hermes_status pairing_answer(struct pairing_draft **draft, struct hermes_buffer *out, const struct signer *self,
                             unsigned peer, struct hermes_bytes fresh, struct hermes_bytes offer)
{
    hermes_status status = make_answer(draft, out, self, peer, fresh, offer);

    hermes_secret_wipe_stack();
    return status;
}

hermes_status pairing_confirm(struct pairing **pairing, struct hermes_buffer *out, struct pairing_draft *draft,
                              struct hermes_bytes answer)
{
    hermes_status status = take_answer(pairing, out, draft, answer);

    draft_spoil(draft);
    hermes_secret_wipe_stack();
    return status;
}

hermes_status pairing_accept(struct pairing **pairing, struct pairing_draft *draft, struct hermes_bytes confirmation)
{
    hermes_status status = take_confirmation(pairing, draft, confirmation);

    draft_spoil(draft);
    hermes_secret_wipe_stack();
    return status;
}
