#include "base_transfer.h"

#include <sodium.h>

enum {
    UNIFORM_SIZE = crypto_core_ristretto255_HASHBYTES,
};

#define ELEMENT_FIELD(element) HERMES_BYTES(element, ELEMENT_SIZE)
#define REQUIRE_ELEMENT(condition) REQUIRE(condition, HERMES_ERR_MALFORMED, "a pairing message has an invalid point")

/* libsodium 1.0.18 ignores the top bit. */
static bool is_element(const uint8_t point[ELEMENT_SIZE])
{
    return point[ELEMENT_SIZE - 1] < 0x80 && !sodium_is_zero(point, ELEMENT_SIZE) &&
           crypto_core_ristretto255_is_valid_point(point);
}

static hermes_status check_elements(const uint8_t points[COLUMNS][2][ELEMENT_SIZE])
{
    for (size_t column = 0; column < COLUMNS; column++)
        REQUIRE_ELEMENT(is_element(points[column][0]) && is_element(points[column][1]));
    return HERMES_OK;
}

static void select_element(uint8_t out[ELEMENT_SIZE], ct_mask mask, const uint8_t *yes, const uint8_t *no)
{
    for (size_t i = 0; i < ELEMENT_SIZE; i++)
        out[i] = (uint8_t)ct_select(mask, yes[i], no[i]);
}

static void element_from_key(uint8_t out[ELEMENT_SIZE], const uint8_t key[DERIVED_SIZE])
{
    uint8_t uniform[UNIFORM_SIZE];

    derive_stream(uniform, sizeof uniform, key);
    crypto_core_ristretto255_from_hash(out, uniform);
}

static hermes_status key_pair(uint8_t exponent[ELEMENT_SIZE], uint8_t point[ELEMENT_SIZE],
                              const uint8_t key[DERIVED_SIZE])
{
    uint8_t uniform[UNIFORM_SIZE];

    derive_stream(uniform, sizeof uniform, key);
    crypto_core_ristretto255_scalar_reduce(exponent, uniform);
    REQUIRE(crypto_scalarmult_ristretto255_base(point, exponent) == 0, HERMES_ERR_SYSTEM, "an exponent is zero");
    return HERMES_OK;
}

static void hash_to_group(uint8_t out[ELEMENT_SIZE], const uint8_t context[DERIVED_SIZE], unsigned column,
                          unsigned branch, const uint8_t other[ELEMENT_SIZE])
{
    uint8_t key[DERIVED_SIZE];

    DERIVE(key, "base group", DERIVED_FIELD(context), NUMBER_FIELD(column), NUMBER_FIELD(branch), ELEMENT_FIELD(other));
    element_from_key(out, key);
}

/* Alice raises Bob's answer to her exponent, and Bob raises her point to his. */
static hermes_status agree(uint8_t seed[BLOCK_SIZE], const uint8_t context[DERIVED_SIZE], unsigned column,
                           unsigned branch, const uint8_t *answer, const uint8_t *exponent, const uint8_t *point)
{
    uint8_t shared[ELEMENT_SIZE];
    uint8_t hash[DERIVED_SIZE];

    REQUIRE_ELEMENT(crypto_scalarmult_ristretto255(shared, exponent, point) == 0);
    DERIVE(hash, "base seed", DERIVED_FIELD(context), NUMBER_FIELD(column), NUMBER_FIELD(branch), ELEMENT_FIELD(answer),
           ARRAY_BYTES(shared));
    memcpy(seed, hash, BLOCK_SIZE);
    return HERMES_OK;
}

hermes_status base_transfer_offer(struct base_chooser *chooser, struct base_offer *offer,
                                  const uint8_t direction[DERIVED_SIZE], const uint8_t seed[DERIVED_SIZE])
{
    uint8_t key[DERIVED_SIZE];

    DERIVE(offer->nonce, "base nonce", DERIVED_FIELD(seed));
    DERIVE(chooser->context, "base", DERIVED_FIELD(direction), ARRAY_BYTES(offer->nonce));
    DERIVE(key, "delta", DERIVED_FIELD(seed));
    memcpy(chooser->delta, key, sizeof chooser->delta);
    for (unsigned column = 0; column < COLUMNS; column++) {
        const ct_mask bit = bit_mask(chooser->delta, column);
        uint8_t chosen[ELEMENT_SIZE];
        uint8_t other[ELEMENT_SIZE];
        uint8_t hashed[ELEMENT_SIZE];

        DERIVE(key, "base exponent", DERIVED_FIELD(seed), NUMBER_FIELD(column));
        TRY(key_pair(chooser->exponents[column], chosen, key));
        DERIVE(key, "base other", DERIVED_FIELD(seed), NUMBER_FIELD(column));
        element_from_key(other, key);
        hash_to_group(hashed, chooser->context, column, bit & 1, other);
        REQUIRE(crypto_core_ristretto255_sub(chosen, chosen, hashed) == 0, HERMES_ERR_SYSTEM,
                "libsodium refused its own point");
        select_element(offer->points[column][0], bit, other, chosen);
        select_element(offer->points[column][1], bit, chosen, other);
    }
    return HERMES_OK;
}

hermes_status base_transfer_answer(struct bob_seeds *seeds, struct base_answer *answer,
                                   const uint8_t direction[DERIVED_SIZE], const uint8_t seed[DERIVED_SIZE],
                                   const struct base_offer *offer)
{
    uint8_t context[DERIVED_SIZE];
    uint8_t own_seed[DERIVED_SIZE];

    TRY(check_elements(offer->points));
    DERIVE(context, "base", DERIVED_FIELD(direction), ARRAY_BYTES(offer->nonce));
    DERIVE(own_seed, "base answers", DERIVED_FIELD(seed), HERMES_BYTES(offer, sizeof *offer));
    for (unsigned column = 0; column < COLUMNS; column++) {
        for (unsigned branch = 0; branch < 2; branch++) {
            uint8_t *own = answer->points[column][branch];
            uint8_t theirs[ELEMENT_SIZE];
            uint8_t exponent[ELEMENT_SIZE];
            uint8_t key[DERIVED_SIZE];

            hash_to_group(theirs, context, column, branch, offer->points[column][1 - branch]);
            REQUIRE_ELEMENT(crypto_core_ristretto255_add(theirs, theirs, offer->points[column][branch]) == 0);
            DERIVE(key, "base answer", ARRAY_BYTES(own_seed), NUMBER_FIELD(column), NUMBER_FIELD(branch));
            TRY(key_pair(exponent, own, key));
            TRY(agree(seeds->both[column][branch], context, column, branch, own, exponent, theirs));
        }
    }
    return HERMES_OK;
}

hermes_status base_transfer_finish(struct alice_seeds *seeds, const struct base_chooser *chooser,
                                   const struct base_answer *answer)
{
    /* Refusing only the points that she chose would tell Bob her choices. */
    TRY(check_elements(answer->points));
    memcpy(seeds->delta, chooser->delta, sizeof seeds->delta);
    for (unsigned column = 0; column < COLUMNS; column++) {
        const ct_mask bit = bit_mask(chooser->delta, column);
        uint8_t chosen[ELEMENT_SIZE];

        select_element(chosen, bit, answer->points[column][1], answer->points[column][0]);
        TRY(agree(seeds->chosen[column], chooser->context, column, bit & 1, chosen, chooser->exponents[column],
                  chosen));
    }
    return HERMES_OK;
}
