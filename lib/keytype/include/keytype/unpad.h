/* For RSA only. The client's side of decryption: blinding the ciphertext, and taking the padding off the result.
 *
 * A block is a residue at the width of the modulus. Keep decrypted blocks and messages in secret memory. Time and
 * memory accesses depend on neither. A ciphertext may lack its leading zeros. */
#pragma once

#include <keytype/operation.h>

enum {
    REJECTION_SECRET_SIZE = 32,
    PREMASTER_SIZE = 48
};

/* Serves one decryption. */
struct blinding;

/* Writes the block x = c r^e for a fresh r, to be sent as OPERATION_RAW. HERMES_ERR_INVALID unless the ciphertext is
 * below the modulus. */
HERMES_MUST_USE hermes_status blinding_new(struct blinding **out, uint8_t *x, struct scheme *scheme,
                                           struct hermes_bytes ciphertext);
void blinding_free(struct blinding *blinding);

/* Turns the combiner's y into the decrypted block, which may be the same memory. */
HERMES_MUST_USE hermes_status blinding_remove(const struct blinding *blinding, uint8_t *block, const uint8_t *y);

/* Each unpad_ works in place: the message ends up at the start of the block, and zeros follow it. */

struct oaep_params {
    enum hash_id hash;
    enum hash_id mask_hash;
    struct hermes_bytes label;
};

/* Every fault of the padding gives the same HERMES_ERR_VERIFY, and a block of zeros. */
HERMES_MUST_USE hermes_status unpad_oaep(uint8_t *block, size_t *message_size, const struct key_params *params,
                                         const struct oaep_params *oaep, struct hashes *hashes);

/* PKCS#1 v1.5 with the implicit rejection of draft-irtf-cfrg-rsa-guidance: bad padding is no failure, but gives a
 * message derived from the secret and the (unblinded) ciphertext. The secret stands in for the draft's hash of d. */
HERMES_MUST_USE hermes_status unpad_pkcs1(uint8_t *block, size_t *message_size, const struct key_params *params,
                                          struct hermes_bytes ciphertext, const uint8_t secret[REJECTION_SECRET_SIZE]);

/* TLS 1.2 key transport: the message has PREMASTER_SIZE bytes, which are random unless the padding is right and they
 * start with client_version, or with other_version if that is not 0. */
HERMES_MUST_USE hermes_status unpad_premaster(uint8_t *block, const struct key_params *params, unsigned client_version,
                                              unsigned other_version);

/* The rejection secret is stored nowhere, and is the same for all clients of a key. rejection_ciphertext writes a
 * block; decrypt it, blinded as any other, and give the decrypted block to rejection_secret. */
void rejection_ciphertext(uint8_t *ciphertext, const struct key_params *params);
void rejection_secret(uint8_t secret[REJECTION_SECRET_SIZE], const struct key_params *params, const uint8_t *block);
