/* The public half of a P-256 key, its operations, and the type's table. */
#include <string.h>

#include "entries.h"
#include "signature.h"

static hermes_status params_check(const struct key_params *params)
{
    struct point key;

    REQUIRE(params->size == P256_SCALAR_SIZE, HERMES_ERR_INVALID, "a P-256 key has %d bytes, not %zu", P256_SCALAR_SIZE,
            params->size);
    TRY_IN(point_parse(&key, params->point), "the public key");
    return HERMES_OK;
}

/* No RSA key has 0 for its number. */
static struct public_half public_half(const struct key_params *params)
{
    return (struct public_half){0, {params->point, sizeof params->point}};
}

static hermes_status set_public_half(struct key_params *params, struct public_half half)
{
    REQUIRE(half.number == 0 && half.bytes.size == sizeof params->point, HERMES_ERR_MALFORMED,
            "the public key is not a point of P-256");
    params->size = P256_SCALAR_SIZE;
    memcpy(params->point, half.bytes.data, sizeof params->point);
    return HERMES_OK;
}

/* RFC 5480: id-ecPublicKey, secp256r1, and the start of a bit string. */
static void public_der(struct hermes_buffer *out, const struct key_params *params)
{
    static const uint8_t start[] = {0x30, 89, 0x30, 19,   6,    7,    0x2a, 0x86, 0x48, 0xce, 0x3d, 2,  1,
                                    6,    8,  0x2a, 0x86, 0x48, 0xce, 0x3d, 3,    1,    7,    3,    66, 0};

    hermes_write(out, start, sizeof start);
    hermes_write(out, params->point, sizeof params->point);
}

static unsigned size_in_bits(const struct key_params *params)
{
    return 8 * (unsigned)params->size;
}

/* Nearly all of a signer's work is the multiplications with each of the others. */
static double price(__attribute__((unused)) const struct key_params *params, unsigned threshold)
{
    return 3.5 * (threshold - 1);
}

/* FIPS 186-5, 6.4.1: the leftmost 256 bits, as a number. */
static hermes_status digest_as_scalar(uint8_t *x, __attribute__((unused)) const struct operation *operation,
                                      struct hermes_bytes digest,
                                      __attribute__((unused)) const struct key_params *params,
                                      __attribute__((unused)) struct hashes *hashes)
{
    size_t size = digest.size < P256_SCALAR_SIZE ? digest.size : P256_SCALAR_SIZE;
    uint8_t number[P256_SCALAR_SIZE] = {0};
    struct scalar h;

    REQUIRE(digest.size >= 1 && digest.size <= DIGEST_MAX_SIZE, HERMES_ERR_INVALID,
            "a digest has 1 to %d bytes, not %zu", DIGEST_MAX_SIZE, digest.size);
    memcpy(number + sizeof number - size, digest.data, size);
    scalar_reduce(&h, number);
    scalar_write(x, &h);
    return HERMES_OK;
}

static hermes_status combine(uint8_t *result, const struct scheme *scheme, const uint8_t *input,
                             const struct hermes_bytes *partials, size_t count)
{
    return signature_from_partials(result, &scheme->params, input, partials, count);
}

const struct key_type_table p256_table = {
    .name = "p256",
    .algorithm = "ECDSA",
    .family = "P",
    .signs_jointly = true,
    .params_check = params_check,
    .public_half = public_half,
    .set_public_half = set_public_half,
    .public_der = public_der,
    .bits = size_in_bits,
    .digest_kind = OPERATION_ECDSA,
    .handshake_kind = OPERATION_TLS_ECDSA,
    .numbers_in_result = 2,
    .operation_price = price,
    .operation_input = digest_as_scalar,
    .joint_combine = combine,
    .deal_key = p256_deal_key,
    .share_deal = p256_share_deal,
    .share_assemble = p256_share_assemble,
    .share_encode = p256_share_encode,
    .share_decode = p256_share_decode,
    .commitments_check_form = p256_commitments_check_form,
    .commitments_combine = p256_commitments_combine,
    .share_fits = p256_share_fits,
    .subshare_fits = p256_subshare_fits,
    .share_prove = p256_share_prove,
    .proofs_check = p256_proofs_check,
    .generation_deal = p256_generation_deal,
    .generation_check = p256_generation_check,
    .generation_finish = p256_generation_finish,
};
