#include "point.h"

#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/obj_mac.h>
#include <stdatomic.h>
#include <string.h>

DEFINE_AUTO(BIGNUM, BN_clear_free)
DEFINE_AUTO(BN_CTX, BN_CTX_free)
DEFINE_AUTO(EC_POINT, EC_POINT_clear_free)

#define REQUIRE_OPENSSL(condition) REQUIRE(condition, HERMES_ERR_SYSTEM, "OpenSSL failed to compute on P-256")

/* Made once and kept, because making it costs more than a multiplication. */
static const EC_GROUP *curve(void)
{
    static EC_GROUP *_Atomic kept;

    if (!atomic_load(&kept)) {
        EC_GROUP *none = NULL;
        EC_GROUP *made = EC_GROUP_new_by_curve_name(NID_X9_62_prime256v1);
        if (!atomic_compare_exchange_strong(&kept, &none, made))
            EC_GROUP_free(made);
    }
    return atomic_load(&kept);
}

/* A new point is the identity. */
static EC_POINT *new_point(void)
{
    return curve() ? EC_POINT_new(curve()) : NULL;
}

static bool load(EC_POINT *out, const struct point *a, BN_CTX *scratch)
{
    if (point_is_identity(a))
        return out && EC_POINT_set_to_infinity(curve(), out);
    return out && EC_POINT_oct2point(curve(), out, a->bytes, sizeof a->bytes, scratch);
}

static bool store(struct point *out, const EC_POINT *a, BN_CTX *scratch)
{
    *out = (struct point){0};
    return EC_POINT_point2oct(curve(), a, POINT_CONVERSION_UNCOMPRESSED, out->bytes, sizeof out->bytes, scratch) != 0;
}

hermes_status point_parse(struct point *out, const uint8_t bytes[P256_POINT_SIZE])
{
    AUTO(EC_POINT_clear_free) EC_POINT *point = new_point();

    REQUIRE_OPENSSL(point);
    ERR_set_mark();
    bool valid =
        bytes[0] == POINT_CONVERSION_UNCOMPRESSED && EC_POINT_oct2point(curve(), point, bytes, P256_POINT_SIZE, NULL);
    ERR_pop_to_mark();
    REQUIRE(valid, HERMES_ERR_MALFORMED, "a point is not an uncompressed point of P-256");
    memmove(out->bytes, bytes, sizeof out->bytes);
    return HERMES_OK;
}

bool point_is_identity(const struct point *a)
{
    return a->bytes[0] == 0;
}

ct_mask point_equal(const struct point *a, const struct point *b)
{
    uint64_t difference = 0;

    for (size_t i = 0; i < sizeof a->bytes; i++)
        difference |= a->bytes[i] ^ b->bytes[i];
    return ct_is_zero(difference);
}

void point_x(struct scalar *out, const struct point *a)
{
    scalar_reduce(out, a->bytes + 1);
}

/* BN_bin2bn skips leading zero bytes, and a few dozen nonces that are known to have one give away the key. So it gets a
 * bit in front, whose removal shows only whether all of the top 64 bits are zero. */
static BIGNUM *secret_number(const struct scalar *k)
{
    uint8_t bytes[1 + P256_SCALAR_SIZE] = {1};

    scalar_write(bytes + 1, k);
    BIGNUM *number = BN_bin2bn(bytes, sizeof bytes, NULL);
    explicit_bzero(bytes, sizeof bytes);
    if (number) {
        BN_set_flags(number, BN_FLG_CONSTTIME);
        BN_clear_bit(number, 8 * P256_SCALAR_SIZE);
    }
    return number;
}

/* OpenSSL gets one scalar a call, because its portable code for two does not take constant time. */
hermes_status point_multiply_base(struct point *out, const struct scalar *k)
{
    AUTO(BN_CTX_free) BN_CTX *scratch = BN_CTX_new();
    AUTO(BN_clear_free) BIGNUM *number = secret_number(k);
    AUTO(EC_POINT_clear_free) EC_POINT *product = new_point();

    REQUIRE_OPENSSL(number && product && EC_POINT_mul(curve(), product, number, NULL, NULL, scratch) &&
                    store(out, product, scratch));
    return HERMES_OK;
}

hermes_status point_multiply(struct point *out, const struct scalar *k, const struct point *a)
{
    AUTO(BN_CTX_free) BN_CTX *scratch = BN_CTX_new();
    AUTO(BN_clear_free) BIGNUM *number = secret_number(k);
    AUTO(EC_POINT_clear_free) EC_POINT *factor = new_point();
    AUTO(EC_POINT_clear_free) EC_POINT *product = new_point();

    REQUIRE_OPENSSL(number && product && load(factor, a, scratch) &&
                    EC_POINT_mul(curve(), product, NULL, factor, number, scratch) && store(out, product, scratch));
    return HERMES_OK;
}

hermes_status point_add(struct point *out, const struct point *a, const struct point *b)
{
    AUTO(BN_CTX_free) BN_CTX *scratch = BN_CTX_new();
    AUTO(EC_POINT_clear_free) EC_POINT *sum = new_point();
    AUTO(EC_POINT_clear_free) EC_POINT *term = new_point();

    REQUIRE_OPENSSL(load(sum, a, scratch) && load(term, b, scratch) && EC_POINT_add(curve(), sum, sum, term, scratch) &&
                    store(out, sum, scratch));
    return HERMES_OK;
}

hermes_status point_evaluate(struct point *out, const struct point *coefficients, size_t count, unsigned index)
{
    const struct scalar at = scalar_of(index);
    struct point value = {0};

    while (count-- > 0) {
        if (!point_is_identity(&value))
            TRY(point_multiply(&value, &at, &value));
        TRY(point_add(&value, &value, &coefficients[count]));
    }
    *out = value;
    return HERMES_OK;
}
