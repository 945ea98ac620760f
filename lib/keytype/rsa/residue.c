#include "residue.h"

#include <endian.h>
#include <sodium.h>
#include <string.h>

hermes_status residue_raise_to_e(mp_limb_t *out, const struct scheme *scheme, const mp_limb_t *value)
{
    mp_limb_t exponent = scheme->params.exponent;

    return hermes_modexp_product_var(scheme->rsa->modulus, out, &(struct hermes_power){value, &exponent, 1}, 1);
}

ct_mask residue_is_reduced(const struct scheme *scheme, const mp_limb_t *value)
{
    const mp_limb_t *modulus = hermes_modulus_value(scheme->rsa->modulus);
    ct_mask borrow = 0;

    for (size_t i = 0; i < scheme->rsa->limbs; i++) {
        mp_limb_t difference = value[i] - modulus[i] + borrow;
        borrow = ct_top_bit((~value[i] & modulus[i]) | (~(value[i] ^ modulus[i]) & difference));
    }
    return borrow;
}

void residue_random(mp_limb_t *out, const struct scheme *scheme)
{
    size_t spare_bits = scheme->rsa->limbs * GMP_NUMB_BITS - modulus_bits(&scheme->params);

    do {
        randombytes_buf(out, residue_size(scheme));
        out[scheme->rsa->limbs - 1] >>= spare_bits;
    } while (!ct_verdict(residue_is_reduced(scheme, out))); /* tells only of draws that are thrown away */
}

/* mpz_invert would put all of these on the stack. */
hermes_status residue_invert_var(mp_limb_t *value, const struct scheme *scheme)
{
    const mp_limb_t *modulus = hermes_modulus_value(scheme->rsa->modulus);
    mp_size_t limbs = (mp_size_t)scheme->rsa->limbs;
    mp_size_t room = limbs + 1;
    AUTO_FREE mp_limb_t *work = calloc(4 * room, sizeof *work);

    REQUIRE_MEMORY(work);
    REQUIRE(!mpn_zero_p(value, limbs), HERMES_ERR_VERIFY, "zero has no inverse");
    mp_limb_t *left = work, *right = work + room, *gcd = work + 2 * room, *cofactor = work + 3 * room;
    mp_size_t signed_length;
    mpn_copyi(left, value, limbs);
    mpn_copyi(right, modulus, limbs);
    mp_size_t gcd_length = mpn_gcdext(gcd, cofactor, &signed_length, left, limbs, right, limbs);
    REQUIRE(gcd_length == 1 && gcd[0] == 1, HERMES_ERR_VERIFY, "a value has a factor in common with the modulus");

    mpn_zero(value, limbs);
    mpn_copyi(value, cofactor, labs(signed_length));
    if (signed_length < 0)
        mpn_sub_n(value, modulus, value, limbs);
    return HERMES_OK;
}

bool block_in_range_var(const struct key_params *params, const uint8_t *block)
{
    return memcmp(block, params->modulus, params->size) < 0 && !sodium_is_zero(block, params->size);
}

void block_derive(uint8_t *block, const struct key_params *params, const char *label, struct hermes_bytes context)
{
    static const uint8_t nonce[crypto_stream_chacha20_ietf_NONCEBYTES];
    uint8_t seed[crypto_stream_chacha20_ietf_KEYBYTES];
    uint64_t numbers[] = {htobe64(params->exponent), htobe64(params->size)};
    crypto_generichash_state hash;

    crypto_generichash_init(&hash, NULL, 0, sizeof seed);
    crypto_generichash_update(&hash, (const uint8_t *)label, strlen(label) + 1);
    crypto_generichash_update(&hash, (const uint8_t *)numbers, sizeof numbers);
    crypto_generichash_update(&hash, params->modulus, params->size);
    crypto_generichash_update(&hash, context.data, context.size);
    crypto_generichash_final(&hash, seed, sizeof seed);
    block[0] = 0;
    crypto_stream_chacha20_ietf(block + 1, params->size - 1, nonce, seed);
}
