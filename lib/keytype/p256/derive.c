/* A signature takes thousands of one-block hashes. The plain SHA-256 calls keep their state on our stack, cannot fail
 * and need no library context, and EVP offers none of that. */
#undef OPENSSL_NO_DEPRECATED
#define OPENSSL_SUPPRESS_DEPRECATED

#include "derive.h"

#include <endian.h>
#include <openssl/sha.h>
#include <sodium.h>

static const char label_prefix[] = "hermes/1 ecdsa ";
static const uint8_t zero_nonce[crypto_stream_chacha20_ietf_NONCEBYTES];

static void hash_length(SHA256_CTX *state, size_t size)
{
    uint32_t length = htobe32((uint32_t)size);

    SHA256_Update(state, &length, sizeof length);
}

void derive_hash(uint8_t out[DERIVED_SIZE], const char *label, const struct hermes_bytes *fields, size_t count)
{
    SHA256_CTX state;

    SHA256_Init(&state);
    hash_length(&state, strlen(label_prefix) + strlen(label));
    SHA256_Update(&state, label_prefix, strlen(label_prefix));
    SHA256_Update(&state, label, strlen(label));
    for (size_t i = 0; i < count; i++) {
        hash_length(&state, fields[i].size);
        SHA256_Update(&state, fields[i].data, fields[i].size);
    }
    SHA256_Final(out, &state);
    explicit_bzero(&state, sizeof state);
}

bool derived_equal(const uint8_t a[DERIVED_SIZE], const uint8_t b[DERIVED_SIZE])
{
    return ct_verdict(ct_is_zero((unsigned)crypto_verify_32(a, b)));
}

void derive_stream(uint8_t *out, size_t size, const uint8_t key[DERIVED_SIZE])
{
    crypto_stream_chacha20_ietf(out, size, zero_nonce, key);
}

void derive_scalars(struct scalar *out, size_t count, const uint8_t key[DERIVED_SIZE])
{
    enum {
        BATCH = 4,
        BATCH_BLOCKS = 3, /* of ChaCha20 */
    };
    static const uint8_t zeros[BATCH * SCALAR_WIDE_SIZE];
    uint8_t stream[sizeof zeros];

    for (size_t i = 0; i < count; i++) {
        if (i % BATCH == 0)
            crypto_stream_chacha20_ietf_xor_ic(stream, zeros, sizeof stream, zero_nonce,
                                               (uint32_t)(i / BATCH * BATCH_BLOCKS), key);
        scalar_from_wide(&out[i], stream + i % BATCH * SCALAR_WIDE_SIZE);
    }
    explicit_bzero(stream, sizeof stream);
}

void derive_expansion(uint8_t *out, size_t size, const uint8_t key[DERIVED_SIZE], unsigned index,
                      const uint8_t block[BLOCK_SIZE])
{
    uint8_t input[DERIVED_SIZE + 2 + BLOCK_SIZE];
    uint8_t stream_key[DERIVED_SIZE];
    uint8_t stream[EXPANSION_MAX_SIZE]; /* libsodium makes four blocks side by side, in less time than two in turn */
    SHA256_CTX state;

    memcpy(input, key, DERIVED_SIZE);
    input[DERIVED_SIZE] = (uint8_t)(index >> 8);
    input[DERIVED_SIZE + 1] = (uint8_t)index;
    memcpy(input + DERIVED_SIZE + 2, block, BLOCK_SIZE);
    SHA256_Init(&state);
    SHA256_Update(&state, input, sizeof input);
    SHA256_Final(stream_key, &state);
    derive_stream(stream, sizeof stream, stream_key);
    memcpy(out, stream, size);
}
