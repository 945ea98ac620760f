/* Damages one honest message of a pairing or a run. Then the nodes must not agree on a pairing, or no signature may
 * come out, and the victim must be blamed by nobody. Random bytes would never get past the first check.
 *
 * Input: which message (1) | change of its size (1, signed) | any number of: offset (2), bits to flip (1). */
#include "fuzz.h"
#include "signers.h"

enum target {
    TARGET_OFFER,
    TARGET_ANSWER,
    TARGET_CONFIRMATION,
    TARGET_ROUND1,
    TARGET_ROUND2,
    TARGET_PARTIAL,
    TARGETS,
};

static struct members *members;
static struct hermes_bytes input;
static bool damaged;

/* The result has an allocation of its exact size, so that a sanitizer sees any read past it. */
static struct hermes_bytes pass(struct hermes_buffer *message, enum target target)
{
    if (input.data[0] % TARGETS == target) {
        const size_t size = message->size + (size_t)(int8_t)input.data[1];
        uint8_t *copy = calloc(size, 1);

        require(copy, "out of memory");
        memcpy(copy, message->data, size < message->size ? size : message->size);
        for (size_t at = 2; at + 3 <= input.size; at += 3)
            copy[(input.data[at] * 256U + input.data[at + 1]) % size] ^= input.data[at + 2];
        damaged = !same_bytes(HERMES_BYTES(copy, size), hermes_buffer_bytes(message));
        hermes_buffer_free(message);
        *message = (struct hermes_buffer){.data = copy, .size = size, .capacity = size};
    }
    return hermes_buffer_bytes(message);
}

static hermes_status pair_up(void)
{
    AUTO(pairing_draft_free) struct pairing_draft *initiator = NULL;
    AUTO(pairing_draft_free) struct pairing_draft *responder = NULL;
    AUTO(pairing_release) struct pairing *first = NULL;
    AUTO(pairing_release) struct pairing *second = NULL;
    AUTO_BUFFER struct hermes_buffer offer = {0};
    AUTO_BUFFER struct hermes_buffer answer = {0};
    AUTO_BUFFER struct hermes_buffer confirmation = {0};

    TRY(pairing_offer(&initiator, &offer, &members->signers[1], 2, NO_BYTES));
    TRY(pairing_answer(&responder, &answer, &members->signers[2], 1, NO_BYTES, pass(&offer, TARGET_OFFER)));
    TRY(pairing_confirm(&first, &confirmation, initiator, pass(&answer, TARGET_ANSWER)));
    TRY(pairing_accept(&second, responder, pass(&confirmation, TARGET_CONFIRMATION)));
    return memcmp(pairing_id(first), pairing_id(second), PAIRING_ID_SIZE) == 0 ? HERMES_OK : HERMES_ERR_VERIFY;
}

static hermes_status sign(void)
{
    AUTO(signing_free) struct signing *signing = signing_new(members, 3);
    AUTO_BUFFER struct hermes_buffer partial = {0};
    uint8_t signature[P256_SIGNATURE_SIZE];

    signing_commit_all(signing, "fresh");
    pass(&signing->round1[2][1], TARGET_ROUND1);
    TRY(signing_open(signing, 1));
    assert_ok(signing_open(signing, 2));
    pass(&signing->round2[2][1], TARGET_ROUND2);
    hermes_status honest_reply = signing_finish(signing, 2);
    require(run_failure(signing->runs[2]).blamed == 0, "the victim is blamed");
    TRY(signing_finish(signing, 1));
    TRY(honest_reply);
    hermes_write(&partial, signing->partials[2], RUN_PARTIAL_SIZE);
    const struct hermes_bytes partials[] = {pass(&partial, TARGET_PARTIAL), ARRAY_BYTES(signing->partials[1])};
    return signature_from_partials(signature, &members->key, signing->digest, partials, COUNT_OF(partials));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2)
        return 0;
    if (!members)
        members = members_new(2, 3);
    input = HERMES_BYTES(data, size);
    hermes_status status = data[0] % TARGETS < TARGET_ROUND1 ? pair_up() : sign();
    if ((status == HERMES_OK) == damaged)
        abort();
    return 0;
}
