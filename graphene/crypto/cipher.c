#include "crypto/cipher.h"

#include <endian.h>
#include <sodium.h>
#include <string.h>

#include <hermes/flow.h>

size_t graphene_parts_size(const struct hermes_bytes *parts, size_t count)
{
    size_t size = 0;

    for (size_t i = 0; i < count; i++)
        size += parts[i].size;
    return size;
}

void graphene_parts_join(uint8_t *out, const struct hermes_bytes *parts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (parts[i].size > 0)
            out = mempcpy(out, parts[i].data, parts[i].size);
}

static hermes_status chacha_seal(struct graphene_cipher *cipher, uint8_t *out, const uint8_t *key, const uint8_t *nonce,
                                 struct hermes_bytes associated, const struct hermes_bytes *parts, size_t count)
{
    (void)cipher;
    graphene_parts_join(out, parts, count);
    crypto_aead_chacha20poly1305_ietf_encrypt(out, NULL, out, graphene_parts_size(parts, count), associated.data,
                                              associated.size, NULL, nonce, key);
    return HERMES_OK;
}

static hermes_status chacha_open(struct graphene_cipher *cipher, uint8_t *out, const uint8_t *key, const uint8_t *nonce,
                                 struct hermes_bytes associated, struct hermes_bytes sealed)
{
    (void)cipher;
    REQUIRE(crypto_aead_chacha20poly1305_ietf_decrypt(out, NULL, NULL, sealed.data, sealed.size, associated.data,
                                                      associated.size, nonce, key) == 0,
            HERMES_ERR_VERIFY, GRAPHENE_ALTERED);
    return HERMES_OK;
}

const struct graphene_cipher_type graphene_chacha20_poly1305 = {
    .noise_name = "ChaChaPoly",
    .key_size = crypto_aead_chacha20poly1305_ietf_KEYBYTES,
    .for_handshake = &graphene_chacha20_poly1305,
    .seal = chacha_seal,
    .open = chacha_open,
};

void graphene_cipher_free(struct graphene_cipher *cipher)
{
    if (cipher->type && cipher->type->release)
        cipher->type->release(cipher);
}

void graphene_cipher_forget(struct graphene_cipher *cipher)
{
    if (cipher->type->forget)
        cipher->type->forget(cipher);
}

static void make_nonce(uint8_t nonce[CIPHER_NONCE_SIZE], uint64_t counter)
{
    uint64_t big_endian = htobe64(counter);

    memset(nonce, 0, CIPHER_NONCE_SIZE);
    memcpy(nonce + CIPHER_NONCE_SIZE - sizeof big_endian, &big_endian, sizeof big_endian);
}

hermes_status graphene_cipher_seal(struct graphene_cipher *cipher, uint8_t *out, const uint8_t *key, uint64_t counter,
                                   struct hermes_bytes associated, const struct hermes_bytes *parts, size_t count)
{
    uint8_t nonce[CIPHER_NONCE_SIZE];

    make_nonce(nonce, counter);
    return cipher->type->seal(cipher, out, key, nonce, associated, parts, count);
}

hermes_status graphene_cipher_open(struct graphene_cipher *cipher, uint8_t *out, const uint8_t *key, uint64_t counter,
                                   struct hermes_bytes associated, struct hermes_bytes sealed)
{
    uint8_t nonce[CIPHER_NONCE_SIZE];

    make_nonce(nonce, counter);
    return cipher->type->open(cipher, out, key, nonce, associated, sealed);
}

hermes_status graphene_cipher_seal_once(struct hermes_buffer *out, const struct graphene_cipher_type *type,
                                        const uint8_t key[GRAPHENE_KEY_SIZE], struct hermes_bytes associated,
                                        struct hermes_bytes plain)
{
    CLEANUP(graphene_cipher_free) struct graphene_cipher cipher = {.type = type->for_handshake};
    uint8_t *space = hermes_write_space(out, plain.size + GRAPHENE_TAG_SIZE);

    REQUIRE_MEMORY(space);
    return graphene_cipher_seal(&cipher, space, key, 0, associated, &plain, 1);
}

hermes_status graphene_cipher_open_once(struct hermes_buffer *out, const struct graphene_cipher_type *type,
                                        const uint8_t key[GRAPHENE_KEY_SIZE], struct hermes_bytes associated,
                                        struct hermes_bytes sealed)
{
    CLEANUP(graphene_cipher_free) struct graphene_cipher cipher = {.type = type->for_handshake};
    size_t start = out->size;

    REQUIRE(sealed.size >= GRAPHENE_TAG_SIZE, HERMES_ERR_MALFORMED, "a sealed message is cut short");
    uint8_t *space = hermes_write_space(out, sealed.size - GRAPHENE_TAG_SIZE);
    REQUIRE_MEMORY(space);

    hermes_status status = graphene_cipher_open(&cipher, space, key, 0, associated, sealed);
    if (status != HERMES_OK)
        hermes_buffer_truncate(out, start);
    return status;
}

static const struct graphene_cipher_type *handshake_type(enum graphene_aead aead)
{
    return aead == GRAPHENE_CHACHA20_POLY1305 ? &graphene_chacha20_poly1305 : &graphene_aes256_gcm;
}

hermes_status graphene_seal_once(struct hermes_buffer *out, enum graphene_aead aead,
                                 const uint8_t key[GRAPHENE_KEY_SIZE], struct hermes_bytes associated,
                                 struct hermes_bytes plain)
{
    return graphene_cipher_seal_once(out, handshake_type(aead), key, associated, plain);
}

hermes_status graphene_open_once(struct hermes_buffer *out, enum graphene_aead aead,
                                 const uint8_t key[GRAPHENE_KEY_SIZE], struct hermes_bytes associated,
                                 struct hermes_bytes sealed)
{
    return graphene_cipher_open_once(out, handshake_type(aead), key, associated, sealed);
}
