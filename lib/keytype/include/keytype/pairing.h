/* A pairing is what two nodes prepare, once for each sharing of a key, so that they can sign together. It is made in
 * three messages, lives in secret memory and is never stored. docs/threshold-ecdsa.md has the arithmetic.
 *
 *     initiator: pairing_offer   ------->   responder: pairing_answer
 *                pairing_confirm <-------
 *                                ------->              pairing_accept
 *
 * The four calls take milliseconds, and belong on worker threads; calls on different drafts may run in parallel. Each
 * appends its message to `out`. HERMES_ERR_MALFORMED and HERMES_ERR_VERIFY mean that the peer's message was wrong. */
#pragma once

#include <hermes/buffer.h>
#include <keytype/scheme.h>

enum {
    PAIRING_ID_SIZE = 32,
    PAIRING_OFFER_SIZE = 8256,
    PAIRING_ANSWER_SIZE = 16448,
    PAIRING_CONFIRMATION_SIZE = 8224,
};

struct scalar;

/* A node's place in one sharing. Calls copy what they need of it. */
struct signer {
    const struct key_params *key;
    struct hermes_bytes sharing; /* names the key and this sharing of it, alike at all members */
    unsigned index;
    const struct scalar *share;
};

/* Half made. One call finishes a draft or spoils it, and then it can only be freed. */
struct pairing_draft;

/* Counted; any thread may use, keep, retire or release it. The last release wipes it. */
struct pairing;

/* `fresh` must never repeat: give it random bytes from the kernel and the CPU, both clocks and a counter. It is hashed
 * with the share, so it need not be secret. */
HERMES_MUST_USE hermes_status pairing_offer(struct pairing_draft **draft, struct hermes_buffer *out,
                                            const struct signer *self, unsigned peer, struct hermes_bytes fresh);
HERMES_MUST_USE hermes_status pairing_answer(struct pairing_draft **draft, struct hermes_buffer *out,
                                             const struct signer *self, unsigned peer, struct hermes_bytes fresh,
                                             struct hermes_bytes offer);
HERMES_MUST_USE hermes_status pairing_confirm(struct pairing **pairing, struct hermes_buffer *out,
                                              struct pairing_draft *draft, struct hermes_bytes answer);
HERMES_MUST_USE hermes_status pairing_accept(struct pairing **pairing, struct pairing_draft *draft,
                                             struct hermes_bytes confirmation);

void pairing_draft_free(struct pairing_draft *draft); /* accepts NULL */
DEFINE_AUTO(struct pairing_draft, pairing_draft_free)

struct pairing *pairing_keep(struct pairing *pairing);
void pairing_release(struct pairing *pairing); /* accepts NULL */
DEFINE_AUTO(struct pairing, pairing_release)

/* PAIRING_ID_SIZE public bytes, equal at both nodes if they saw the same three messages. */
const uint8_t *pairing_id(const struct pairing *pairing);

/* Every run that uses a retired pairing fails at its next step. A run that blames a peer retires their pairing. */
void pairing_retire(struct pairing *pairing);
bool pairing_is_retired(const struct pairing *pairing);
