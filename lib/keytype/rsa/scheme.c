/* The public half of an RSA key, the constants that follow from it, and the type's table. */
#include "constants.h"

#include <string.h>

#include <keytype/rsa.h>

#include "entries.h"

enum {
    TOY_MIN_BITS = 128,
    STATISTICAL_BITS = 128, /* by how much a mask exceeds what it hides */
    DER_INTEGER = 2,
    DER_BIT_STRING = 3,
    DER_SEQUENCE = 0x30,
};

size_t modulus_bits(const struct key_params *params)
{
    size_t bits = 8 * (params->size - 1);

    for (unsigned top = params->modulus[0]; top != 0; top >>= 1)
        bits++;
    return bits;
}

static hermes_status params_check(const struct key_params *params)
{
    REQUIRE(params->exponent >= 3 && params->exponent % 2 == 1, HERMES_ERR_INVALID,
            "the public exponent must be odd and at least 3");
    REQUIRE(params->size <= KEY_MAX_SIZE, HERMES_ERR_LIMIT, "the modulus has more than %d bits", KEY_MAX_BITS);
    REQUIRE(params->size > 0 && params->modulus[0] != 0 && params->modulus[params->size - 1] % 2 == 1,
            HERMES_ERR_INVALID, "the modulus must be odd, with no leading zero");
    REQUIRE(params->size >= TOY_MIN_BITS / 8, HERMES_ERR_INVALID, "a modulus of %zu bits is too short",
            modulus_bits(params));
    return HERMES_OK;
}

static struct public_half public_half(const struct key_params *params)
{
    return (struct public_half){params->exponent, {params->modulus, params->size}};
}

static hermes_status set_public_half(struct key_params *params, struct public_half half)
{
    REQUIRE(half.bytes.size <= KEY_MAX_SIZE, HERMES_ERR_LIMIT, "the key has more than %d bits", KEY_MAX_BITS);
    params->exponent = half.number;
    params->size = half.bytes.size;
    if (half.bytes.size > 0)
        memcpy(params->modulus, half.bytes.data, half.bytes.size);
    return HERMES_OK;
}

static size_t der_size(size_t content)
{
    return content + 2 + (content >= 0x80) + (content >= 0x100);
}

static void write_der_header(struct hermes_buffer *out, uint8_t tag, size_t content)
{
    hermes_write_u8(out, tag);
    if (content >= 0x80)
        hermes_write_u8(out, content >= 0x100 ? 0x82 : 0x81);
    if (content >= 0x100)
        hermes_write_u8(out, (uint8_t)(content >> 8));
    hermes_write_u8(out, (uint8_t)content);
}

/* Each integer has room for a sign bit. */
static void public_der(struct hermes_buffer *out, const struct key_params *params)
{
    static const uint8_t algorithm[] = {0x30, 13, 6, 9, 0x2a, 0x86, 0x48, 0x86, 0xf7, 0x0d, 1, 1, 1, 5, 0};
    size_t n_size = modulus_bits(params) / 8 + 1;
    size_t e_size = (size_t)(64 - __builtin_clzll(params->exponent)) / 8 + 1;
    size_t integers = der_size(n_size) + der_size(e_size);
    size_t bit_string = 1 + der_size(integers);

    write_der_header(out, DER_SEQUENCE, sizeof algorithm + der_size(bit_string));
    hermes_write(out, algorithm, sizeof algorithm);
    write_der_header(out, DER_BIT_STRING, bit_string);
    hermes_write_u8(out, 0);
    write_der_header(out, DER_SEQUENCE, integers);
    write_der_header(out, DER_INTEGER, n_size);
    if (n_size > params->size)
        hermes_write_u8(out, 0);
    hermes_write(out, params->modulus, params->size);
    write_der_header(out, DER_INTEGER, e_size);
    while (e_size-- > 0)
        hermes_write_u8(out, e_size < sizeof params->exponent ? (uint8_t)(params->exponent >> 8 * e_size) : 0);
}

static unsigned size_in_bits(const struct key_params *params)
{
    return (unsigned)modulus_bits(params);
}

/* An exponentiation's cost grows with the cube of the modulus. */
static double price(const struct key_params *params, __attribute__((unused)) unsigned threshold)
{
    double ratio = 8.0 * (double)params->size / 2048;

    return ratio * ratio * ratio;
}

bool key_params_exponent_is_risky(const struct key_params *params)
{
    if (params->type != KEY_RSA || params->mode != SHARING_THRESHOLD)
        return false;
    for (unsigned divisor = 2; divisor <= params->index_limit; divisor++)
        if (params->exponent % divisor == 0)
            return true;
    return false;
}

/* F is Delta without the prime factors of e, and B is the inverse of e Delta / F modulo F^4. */
static void derive_exponent_constants(struct scheme *scheme)
{
    AUTO_MPZ(multiplier);
    AUTO_MPZ(power);
    unsigned long common;

    mpz_set(scheme->rsa->factor, scheme->rsa->delta);
    while ((common = mpz_gcd_ui(NULL, scheme->rsa->factor, scheme->params.exponent)) > 1)
        mpz_divexact_ui(scheme->rsa->factor, scheme->rsa->factor, common);

    mpz_divexact(multiplier, scheme->rsa->delta, scheme->rsa->factor);
    mpz_mul_ui(multiplier, multiplier, scheme->params.exponent);
    mpz_pow_ui(power, scheme->rsa->factor, 4);
    if (mpz_cmp_ui(power, 1) > 0)
        mpz_invert(scheme->rsa->addend, multiplier, power);
}

static void derive_constants(struct scheme *scheme)
{
    const struct key_params *params = &scheme->params;

    mpz_set_ui(scheme->rsa->delta, 1);
    scheme->rsa->mask_bits = modulus_bits(params) + STATISTICAL_BITS;
    if (params->mode == SHARING_THRESHOLD) {
        AUTO_MPZ(cube);
        mpz_fac_ui(scheme->rsa->delta, params->index_limit);
        mpz_pow_ui(cube, scheme->rsa->delta, 3);
        scheme->rsa->mask_bits += mpz_sizeinbase(cube, 2) + 3 * (size_t)params->index_limit;
    }
    derive_exponent_constants(scheme);
}

static hermes_status scheme_open(struct scheme *scheme)
{
    const struct key_params *params = &scheme->params;
    mp_limb_t modulus[KEY_MAX_BITS / GMP_NUMB_BITS];
    struct rsa_constants *rsa = scheme->rsa = calloc(1, sizeof *rsa);

    REQUIRE_MEMORY(rsa);
    mpz_inits(rsa->delta, rsa->factor, rsa->addend, NULL);
    rsa->limbs = limbs_for_bits(modulus_bits(params));
    hermes_limbs_from_bytes(modulus, rsa->limbs, params->modulus, params->size);
    TRY(hermes_modulus_new(&rsa->modulus, modulus, rsa->limbs));
    derive_constants(scheme);
    return HERMES_OK;
}

static void scheme_close(struct scheme *scheme)
{
    struct rsa_constants *rsa = scheme->rsa;

    if (!rsa)
        return;
    hermes_modulus_free(rsa->modulus);
    mpz_clears(rsa->delta, rsa->factor, rsa->addend, NULL);
    free(rsa->comb_of_g);
    free(rsa);
}

size_t scheme_share_bits(const struct scheme *scheme, unsigned threshold)
{
    size_t index_bits = 0;

    while ((1U << index_bits) < scheme->params.index_limit)
        index_bits++;
    if (scheme->params.mode == SHARING_ADDITIVE)
        return scheme->rsa->mask_bits + 1 + 2 * index_bits;
    return scheme->rsa->mask_bits + 2 + threshold * index_bits;
}

size_t scheme_subshare_size(const struct scheme *scheme)
{
    unsigned limit = scheme->params.index_limit;
    size_t magnitude_bits =
        scheme_share_bits(scheme, limit) + mpz_sizeinbase(scheme->rsa->delta, 2) + 2 * (size_t)limit;

    return bytes_for_bits(magnitude_bits + 1);
}

void scheme_weight(mpz_t weight, const struct scheme *scheme, unsigned index, index_set set)
{
    if (scheme->params.mode == SHARING_ADDITIVE) {
        mpz_set_si(weight, index == highest_index(set) ? -1 : 1);
        return;
    }

    AUTO_MPZ(denominator);
    mpz_set(weight, scheme->rsa->delta);
    mpz_set_ui(denominator, 1);
    FOR_EACH_INDEX (other, set & ~index_bit(index)) {
        mpz_mul_ui(weight, weight, other);
        mpz_mul_si(denominator, denominator, (long)other - (long)index);
    }
    mpz_divexact(weight, weight, denominator);
}

/* With C = Delta / F, the numerator is (1 - e C B) / F^4 and the divisor is e C^4. */
void scheme_secret_ratio(mpz_t numerator, mpz_t divisor, const struct scheme *scheme)
{
    AUTO_MPZ(cofactor);
    AUTO_MPZ(power);

    mpz_divexact(cofactor, scheme->rsa->delta, scheme->rsa->factor);
    mpz_mul(numerator, cofactor, scheme->rsa->addend);
    mpz_mul_ui(numerator, numerator, scheme->params.exponent);
    mpz_ui_sub(numerator, 1, numerator);
    mpz_pow_ui(power, scheme->rsa->factor, 4);
    mpz_divexact(numerator, numerator, power);

    mpz_pow_ui(divisor, cofactor, 4);
    mpz_mul_ui(divisor, divisor, scheme->params.exponent);
}

const struct key_type_table rsa_table = {
    .name = "rsa",
    .algorithm = "RSA",
    .family = "RSA",
    .can_be_additive = true,
    .params_check = params_check,
    .public_half = public_half,
    .set_public_half = set_public_half,
    .public_der = public_der,
    .bits = size_in_bits,
    .scheme_open = scheme_open,
    .scheme_close = scheme_close,
    .digest_kind = OPERATION_PKCS1,
    .handshake_kind = OPERATION_TLS_PKCS1,
    .numbers_in_result = 1,
    .operation_price = price,
    .operation_input = rsa_operation_input,
    .deal_key = rsa_deal_key,
    .share_deal = rsa_share_deal,
    .share_assemble = rsa_share_assemble,
    .share_encode = rsa_share_encode,
    .share_decode = rsa_share_decode,
    .commitments_check_form = rsa_commitments_check_form,
    .commitments_combine = rsa_commitments_combine,
    .share_fits = rsa_share_fits,
    .subshare_fits = rsa_subshare_fits,
    .share_prove = rsa_share_prove,
    .proofs_check = rsa_proofs_check,
    .share_test = rsa_share_test,
    .sharing_check = rsa_sharing_check,
};
