#include "rejection.h"

#include <endian.h>
#include <sodium.h>
#include <string.h>

#include "padding.h"
#include "residue.h"

enum {
    LENGTH_CANDIDATES = 128
};

struct derivation {
    crypto_auth_hmacsha256_state hmac;
    uint8_t key[crypto_auth_hmacsha256_BYTES]; /* KDK */
    uint8_t output[crypto_auth_hmacsha256_BYTES];
    uint16_t candidates[LENGTH_CANDIDATES];
};

static void derive_key(struct derivation *work, size_t block_size, struct hermes_bytes ciphertext,
                       const uint8_t *secret)
{
    crypto_auth_hmacsha256_init(&work->hmac, secret, REJECTION_SECRET_SIZE);
    for (size_t i = ciphertext.size; i < block_size; i++)
        crypto_auth_hmacsha256_update(&work->hmac, &(uint8_t){0}, 1);
    crypto_auth_hmacsha256_update(&work->hmac, ciphertext.data, ciphertext.size);
    crypto_auth_hmacsha256_final(&work->hmac, work->key);
}

/* IRPRF */
static void expand(struct derivation *work, const char *label, uint8_t *out, size_t size)
{
    uint16_t bits = htobe16((uint16_t)(8 * size));
    size_t step = sizeof work->output;

    for (size_t offset = 0; offset < size; offset += step) {
        uint16_t counter = htobe16((uint16_t)(offset / step));
        crypto_auth_hmacsha256_init(&work->hmac, work->key, sizeof work->key);
        crypto_auth_hmacsha256_update(&work->hmac, (const uint8_t *)&counter, sizeof counter);
        crypto_auth_hmacsha256_update(&work->hmac, (const uint8_t *)label, strlen(label));
        crypto_auth_hmacsha256_update(&work->hmac, (const uint8_t *)&bits, sizeof bits);
        crypto_auth_hmacsha256_final(&work->hmac, work->output);
        memcpy(out + offset, work->output, size - offset < step ? size - offset : step);
    }
}

/* The last candidate that is below the bound, once cut to as many bits as that has. */
static size_t pick_length(const uint16_t *candidates, size_t bound)
{
    size_t bits = 0;
    size_t length = 0;

    while (bits < bound)
        bits = bits << 1 | 1;
    for (size_t i = 0; i < LENGTH_CANDIDATES; i++) {
        size_t candidate = be16toh(candidates[i]) & bits;
        length = ct_select(ct_less(candidate, bound), candidate, length);
    }
    return length;
}

hermes_status rejection_message(uint8_t *block, size_t *message_size, const struct key_params *params,
                                struct hermes_bytes ciphertext, const uint8_t secret[REJECTION_SECRET_SIZE])
{
    AUTO_SECRET struct derivation *work = hermes_secret_alloc(sizeof *work);

    REQUIRE_MEMORY(work);
    derive_key(work, params->size, ciphertext, secret);
    expand(work, "message", block, params->size);
    expand(work, "length", (uint8_t *)work->candidates, sizeof work->candidates);
    *message_size = pick_length(work->candidates, params->size - PKCS1_OVERHEAD + 1);
    return HERMES_OK;
}

void rejection_ciphertext(uint8_t *ciphertext, const struct key_params *params)
{
    block_derive(ciphertext, params, "hermes/1 rejection secret", HERMES_BYTES("", 0));
}

void rejection_secret(uint8_t secret[REJECTION_SECRET_SIZE], const struct key_params *params, const uint8_t *block)
{
    crypto_hash_sha256(secret, block, params->size);
}
