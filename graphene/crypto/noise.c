#include "crypto/noise.h"

#include <sodium.h>
#include <stdio.h>
#include <string.h>

#include <hermes/flow.h>

enum {
    HASHLEN = GRAPHENE_NOISE_HASH_SIZE,
    BLOCKLEN = 128,
    INNER_PAD = 0x36,
    OUTER_PAD = 0x5c
};

static void hash_pair(uint8_t out[HASHLEN], struct hermes_bytes first, struct hermes_bytes second)
{
    crypto_generichash_state state;

    crypto_generichash_init(&state, NULL, 0, HASHLEN);
    crypto_generichash_update(&state, first.data, first.size);
    crypto_generichash_update(&state, second.data, second.size);
    crypto_generichash_final(&state, out, HASHLEN);
    sodium_memzero(&state, sizeof state);
}

static void hash_with_pad(uint8_t out[HASHLEN], const uint8_t key[HASHLEN], uint8_t pad, struct hermes_bytes data)
{
    uint8_t block[BLOCKLEN];

    memset(block, pad, sizeof block);
    for (size_t i = 0; i < HASHLEN; i++)
        block[i] ^= key[i];
    hash_pair(out, HERMES_BYTES(block, sizeof block), data);
    sodium_memzero(block, sizeof block);
}

/* RFC 2104. Noise asks for it rather than BLAKE2b's keyed mode, and libsodium has it for SHA-2 only. */
static void hmac(uint8_t out[HASHLEN], const uint8_t key[HASHLEN], struct hermes_bytes data)
{
    hash_with_pad(out, key, INNER_PAD, data);
    hash_with_pad(out, key, OUTER_PAD, HERMES_BYTES(out, HASHLEN));
}

/* Section 4.3. first may be the chaining key itself. */
static void hkdf(uint8_t first[HASHLEN], uint8_t second[HASHLEN], const uint8_t ck[HASHLEN], struct hermes_bytes input)
{
    uint8_t key[HASHLEN];
    uint8_t chained[HASHLEN + 1];

    hmac(key, ck, input);
    hmac(first, key, HERMES_BYTES("\x01", 1));
    memcpy(chained, first, HASHLEN);
    chained[HASHLEN] = 2;
    hmac(second, key, HERMES_BYTES(chained, sizeof chained));
    sodium_memzero(key, sizeof key);
    sodium_memzero(chained, sizeof chained);
}

static void mix_hash(struct graphene_noise *noise, struct hermes_bytes data)
{
    hash_pair(noise->h, HERMES_BYTES(noise->h, HASHLEN), data);
}

static hermes_status mix_dh(struct graphene_noise *noise, const struct graphene_dh_key *key, const uint8_t *peer)
{
    const struct graphene_group *group = noise->s->group;
    uint8_t shared[GRAPHENE_MAX_DH_SIZE];

    TRY(graphene_dh_compute(key, HERMES_BYTES(peer, group->public_size), shared));
    hkdf(noise->ck, noise->k, noise->ck, HERMES_BYTES(shared, group->shared_size));
    sodium_memzero(shared, group->shared_size);
    return HERMES_OK;
}

/* IK mixes in a new key before each of its three encryptions, so the nonce is always zero. */
static hermes_status encrypt_and_hash(struct graphene_noise *noise, struct hermes_buffer *out,
                                      struct hermes_bytes plain)
{
    size_t start = out->size;

    TRY(graphene_cipher_seal_once(out, noise->cipher, noise->k, HERMES_BYTES(noise->h, HASHLEN), plain));
    mix_hash(noise, HERMES_BYTES(out->data + start, out->size - start));
    return HERMES_OK;
}

static hermes_status decrypt_and_hash(struct graphene_noise *noise, struct hermes_buffer *out,
                                      struct hermes_bytes sealed)
{
    TRY(graphene_cipher_open_once(out, noise->cipher, noise->k, HERMES_BYTES(noise->h, HASHLEN), sealed));
    mix_hash(noise, sealed);
    return HERMES_OK;
}

static void write_ephemeral(struct graphene_noise *noise, struct hermes_buffer *out, const struct graphene_dh_key *key)
{
    struct hermes_bytes value = graphene_dh_public(key);

    noise->e = key;
    hermes_write(out, value.data, value.size);
    mix_hash(noise, value);
}

static void read_ephemeral(struct graphene_noise *noise, struct hermes_reader *in)
{
    size_t size = noise->s->group->public_size;

    hermes_read(in, noise->re, size);
    mix_hash(noise, HERMES_BYTES(noise->re, size));
}

void graphene_noise_start(struct graphene_noise *noise, const struct graphene_cipher_type *cipher,
                          struct hermes_bytes prologue, const struct graphene_dh_key *own_static,
                          struct hermes_bytes responder_static)
{
    *noise = (struct graphene_noise){.cipher = cipher, .s = own_static};
    snprintf((char *)noise->h, HASHLEN, "Noise_IK_%s_%s_BLAKE2b", own_static->group->noise_name, cipher->noise_name);
    memcpy(noise->ck, noise->h, HASHLEN);
    memcpy(noise->rs, responder_static.data, responder_static.size);
    mix_hash(noise, prologue);
    mix_hash(noise, responder_static);
}

hermes_status graphene_noise_write_first(struct graphene_noise *noise, struct hermes_buffer *out,
                                         const struct graphene_dh_key *ephemeral, struct hermes_bytes payload)
{
    write_ephemeral(noise, out, ephemeral);
    TRY(mix_dh(noise, noise->e, noise->rs));
    TRY(encrypt_and_hash(noise, out, graphene_dh_public(noise->s)));
    TRY(mix_dh(noise, noise->s, noise->rs));
    return encrypt_and_hash(noise, out, payload);
}

/* ss is the same at every visit of a peer, and whoever has the static key can compute it anyway, so keeping it costs no
 * forward secrecy. A place in the memo is: used u8 | the peer's key | ss. Only a peer that proves its key gets one. */
static hermes_status read_payload_after_ss(struct graphene_noise *noise, struct hermes_buffer *payload,
                                           struct hermes_bytes sealed)
{
    const struct graphene_group *group = noise->s->group;
    size_t place_size = 1 + group->public_size + group->shared_size;
    size_t index = (size_t)(noise->rs[1] << 8 | noise->rs[2]) % (GRAPHENE_NOISE_MEMO_SIZE / place_size);
    uint8_t *place = noise->memo ? noise->memo + index * place_size : NULL;
    uint8_t shared[GRAPHENE_MAX_DH_SIZE];

    if (place && place[0] && sodium_memcmp(place + 1, noise->rs, group->public_size) == 0)
        memcpy(shared, place + 1 + group->public_size, group->shared_size);
    else
        TRY(graphene_dh_compute(noise->s, graphene_noise_peer(noise), shared));
    hkdf(noise->ck, noise->k, noise->ck, HERMES_BYTES(shared, group->shared_size));

    hermes_status status = decrypt_and_hash(noise, payload, sealed);
    if (place && status == HERMES_OK) {
        place[0] = true;
        memcpy(mempcpy(place + 1, noise->rs, group->public_size), shared, group->shared_size);
    }
    sodium_memzero(shared, group->shared_size);
    return status;
}

hermes_status graphene_noise_read_first(struct graphene_noise *noise, struct hermes_buffer *payload,
                                        struct hermes_bytes message)
{
    struct hermes_reader in = hermes_reader_of(message);
    AUTO_BUFFER struct hermes_buffer peer = {0};

    read_ephemeral(noise, &in);
    struct hermes_bytes sealed_static = hermes_read_view(&in, noise->s->group->public_size + GRAPHENE_TAG_SIZE);
    TRY(hermes_reader_status(&in, "the handshake"));
    TRY(mix_dh(noise, noise->s, noise->re));
    TRY(decrypt_and_hash(noise, &peer, sealed_static));
    memcpy(noise->rs, peer.data, peer.size);
    return read_payload_after_ss(noise, payload, in.rest);
}

hermes_status graphene_noise_write_second(struct graphene_noise *noise, struct hermes_buffer *out,
                                          const struct graphene_dh_key *ephemeral, struct hermes_bytes payload)
{
    write_ephemeral(noise, out, ephemeral);
    TRY(mix_dh(noise, noise->e, noise->re));
    TRY(mix_dh(noise, noise->e, noise->rs));
    return encrypt_and_hash(noise, out, payload);
}

hermes_status graphene_noise_read_second(struct graphene_noise *noise, struct hermes_buffer *payload,
                                         struct hermes_bytes message)
{
    struct hermes_reader in = hermes_reader_of(message);

    read_ephemeral(noise, &in);
    TRY(hermes_reader_status(&in, "the handshake"));
    TRY(mix_dh(noise, noise->e, noise->re));
    TRY(mix_dh(noise, noise->s, noise->re));
    return decrypt_and_hash(noise, payload, in.rest);
}

struct hermes_bytes graphene_noise_peer(const struct graphene_noise *noise)
{
    return HERMES_BYTES(noise->rs, noise->s->group->public_size);
}

void graphene_noise_split(const struct graphene_noise *noise, uint8_t out[2 * GRAPHENE_KEY_SIZE])
{
    uint8_t keys[2][HASHLEN];

    hkdf(keys[0], keys[1], noise->ck, HERMES_BYTES(NULL, 0));
    memcpy(out, keys[0], GRAPHENE_KEY_SIZE);
    memcpy(out + GRAPHENE_KEY_SIZE, keys[1], GRAPHENE_KEY_SIZE);
    sodium_memzero(keys, sizeof keys);
}
