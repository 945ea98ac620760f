/* Curve arithmetic would be most of a simulation's time, so the linker puts ideal signatures and sealed boxes in its
 * place. They hold against the simulated attacker, who makes and opens them only by these calls, with the secrets that
 * it has. test_node and test_upgrade use libsodium's. */
#include <sodium.h>
#include <string.h>

enum {
    KEY_SIZE = 32,
    TAG_SIZE = crypto_box_SEALBYTES
};

int __wrap_crypto_sign_seed_keypair(uint8_t *public, uint8_t *secret, const uint8_t *seed);
int __wrap_crypto_sign_detached(uint8_t *signature, const unsigned long long *signature_size, const uint8_t *message,
                                unsigned long long size, const uint8_t *secret);
int __wrap_crypto_sign_verify_detached(const uint8_t *signature, const uint8_t *message, unsigned long long size,
                                       const uint8_t *public);
int __wrap_crypto_box_keypair(uint8_t *public, uint8_t *secret);
int __wrap_crypto_box_seal(uint8_t *sealed, const uint8_t *plain, unsigned long long size, const uint8_t *public);
int __wrap_crypto_box_seal_open(uint8_t *plain, const uint8_t *sealed, unsigned long long size, const uint8_t *public,
                                const uint8_t *secret);

static int derive_public(uint8_t *public, const uint8_t *secret)
{
    return crypto_generichash(public, KEY_SIZE, secret, KEY_SIZE, NULL, 0);
}

int __wrap_crypto_sign_seed_keypair(uint8_t *public, uint8_t *secret, const uint8_t *seed)
{
    memcpy(secret, seed, KEY_SIZE);
    return derive_public(public, seed);
}

int __wrap_crypto_sign_detached(uint8_t *signature, __attribute__((unused)) const unsigned long long *signature_size,
                                const uint8_t *message, unsigned long long size, const uint8_t *secret)
{
    uint8_t public[KEY_SIZE];

    derive_public(public, secret);
    return crypto_generichash(signature, crypto_sign_BYTES, message, size, public, KEY_SIZE);
}

int __wrap_crypto_sign_verify_detached(const uint8_t *signature, const uint8_t *message, unsigned long long size,
                                       const uint8_t *public)
{
    uint8_t expected[crypto_sign_BYTES];

    crypto_generichash(expected, sizeof expected, message, size, public, KEY_SIZE);
    return memcmp(expected, signature, sizeof expected) == 0 ? 0 : -1;
}

int __wrap_crypto_box_keypair(uint8_t *public, uint8_t *secret)
{
    randombytes_buf(secret, KEY_SIZE);
    return derive_public(public, secret);
}

int __wrap_crypto_box_seal(uint8_t *sealed, const uint8_t *plain, unsigned long long size, const uint8_t *public)
{
    memcpy(sealed + TAG_SIZE, plain, size);
    return crypto_generichash(sealed, TAG_SIZE, plain, size, public, KEY_SIZE);
}

int __wrap_crypto_box_seal_open(uint8_t *plain, const uint8_t *sealed, unsigned long long size,
                                __attribute__((unused)) const uint8_t *public, const uint8_t *secret)
{
    uint8_t own_public[KEY_SIZE];
    uint8_t tag[TAG_SIZE];

    derive_public(own_public, secret);
    crypto_generichash(tag, sizeof tag, sealed + TAG_SIZE, size - TAG_SIZE, own_public, KEY_SIZE);
    if (memcmp(tag, sealed, sizeof tag) != 0)
        return -1;
    memcpy(plain, sealed + TAG_SIZE, size - TAG_SIZE);
    return 0;
}
