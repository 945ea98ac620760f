/* Stored test keys, and plaintexts as integers. */
#pragma once

#include <gmp.h>

#include <hermes/file.h>
#include <hermes/paillier_threshold.h>

#include "threshold.h"
#include "unit.h"

enum {
    ROOM = 4 * PAILLIER_LARGE_BITS / 8 /* for any plaintext or ciphertext */
};

#define SAMPLE(name) TESTS_DIR "/samples/paillier/" name
#define SAFE_PRIMES SAMPLE("safe-primes-2048")

static inline struct hermes_buffer load(const char *path)
{
    struct hermes_buffer contents = {0};

    assert_ok(hermes_file_read(path, 1 << 20, &contents));
    return contents;
}

static inline struct paillier_private *load_key(const char *path)
{
    AUTO_BUFFER struct hermes_buffer primes = load(path);
    struct paillier_private *key = NULL;

    assert_ok(paillier_private_new(&key, hermes_buffer_bytes(&primes)));
    return key;
}

static inline void from_bytes(mpz_t out, const uint8_t *bytes, size_t size)
{
    mpz_import(out, size, 1, 1, 0, 0, bytes);
}

static inline void to_bytes(uint8_t *out, size_t size, const mpz_t value)
{
    memset(out, 0, size);
    mpz_export(out + size - (mpz_sizeinbase(value, 2) + 7) / 8, NULL, 1, 1, 0, 0, value);
}

static inline void encrypt_value(const struct paillier_public *key, uint8_t *ciphertext, int64_t value)
{
    uint8_t plaintext[ROOM];

    assert_ok(paillier_encode_signed(key, plaintext, value));
    assert_ok(paillier_encrypt(key, ciphertext, plaintext, 1));
}
