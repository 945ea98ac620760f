#include "signature.h"

#include <string.h>

static hermes_status add_partials(struct scalar *u, struct scalar *w, const struct hermes_bytes *partials, size_t count)
{
    *u = *w = scalar_of(0);
    for (size_t i = 0; i < count; i++) {
        const uint8_t *partial = partials[i].data;
        struct scalar u_i;
        struct scalar w_i;

        REQUIRE(partials[i].size == P256_PARTIAL_SIZE && scalar_parse(&u_i, partial + P256_POINT_SIZE) &&
                    scalar_parse(&w_i, partial + P256_POINT_SIZE + P256_SCALAR_SIZE),
                HERMES_ERR_VERIFY, "a signer's partial signature is malformed");
        REQUIRE(memcmp(partial, partials[0].data, P256_POINT_SIZE) == 0, HERMES_ERR_VERIFY,
                "the signers disagree about the signature's nonce");
        scalar_add(u, u, &u_i);
        scalar_add(w, w, &w_i);
    }
    return HERMES_OK;
}

/* FIPS 186-5, 6.4.2. */
static hermes_status verify(const struct key_params *key, const uint8_t digest[P256_SCALAR_SIZE],
                            const struct scalar *r, const struct scalar *s)
{
    struct scalar inverse;
    struct scalar factor;
    struct scalar x;
    struct point sum;
    struct point term;

    REQUIRE(!scalar_is_zero(r) && !scalar_is_zero(s), HERMES_ERR_VERIFY, "the partial signatures add up to zero");
    scalar_invert_public(&inverse, s);
    scalar_reduce(&factor, digest);
    scalar_multiply(&factor, &factor, &inverse);
    TRY(point_multiply_base(&sum, &factor));
    scalar_multiply(&factor, r, &inverse);
    TRY(point_parse(&term, key->point));
    TRY(point_multiply(&term, &factor, &term));
    TRY(point_add(&sum, &sum, &term));
    point_x(&x, &sum);
    REQUIRE(scalar_equal(&x, r), HERMES_ERR_VERIFY, "the partial signatures do not add up to a valid signature");
    return HERMES_OK;
}

static void write_lower(uint8_t out[P256_SCALAR_SIZE], const struct scalar *s)
{
    uint8_t other[P256_SCALAR_SIZE];
    struct scalar negated;

    scalar_negate(&negated, s);
    scalar_write(other, &negated);
    scalar_write(out, s);
    if (memcmp(other, out, sizeof other) < 0)
        memcpy(out, other, sizeof other);
}

hermes_status signature_from_partials(uint8_t out[P256_SIGNATURE_SIZE], const struct key_params *key,
                                      const uint8_t digest[P256_SCALAR_SIZE], const struct hermes_bytes *partials,
                                      size_t count)
{
    struct point nonce;
    struct scalar u;
    struct scalar w;
    struct scalar r;
    struct scalar s;

    REQUIRE(count > 0, HERMES_ERR_INVALID, "there are no partial signatures");
    TRY(add_partials(&u, &w, partials, count));
    hermes_status status = point_parse(&nonce, partials[0].data);
    if (status != HERMES_OK)
        return status == HERMES_ERR_MALFORMED ? HERMES_ERR_VERIFY : status;
    point_x(&r, &nonce);
    scalar_invert_public(&s, &u);
    scalar_multiply(&s, &s, &w);
    TRY(verify(key, digest, &r, &s));
    scalar_write(out, &r);
    write_lower(out + P256_SCALAR_SIZE, &s);
    return HERMES_OK;
}
