/* The one moment at which the whole key is needed. */
#include "dealing.h"
#include "residue.h"

enum {
    PRIMES_MAX = 16,
    FERMAT_ROUNDS = 2
};

struct split {
    struct wide phi, product, prime, one;
    struct wide scratch[3];
    struct wide secret; /* d' */
    struct wide w;      /* Delta s */
};

static void multiply(struct wide *product, const struct wide *factor, struct wide *scratch)
{
    *scratch = *product;
    mpn_zero(product->limb, WIDE_LIMBS);
    wide_add_product(product, scratch, factor);
}

static hermes_status compute_phi(struct split *split, const struct key_params *params,
                                 const struct hermes_bytes *primes, size_t count)
{
    REQUIRE(count >= 2 && count <= PRIMES_MAX, HERMES_ERR_INVALID, "the key must have 2 to %d primes, not %zu",
            PRIMES_MAX, count);
    split->one.limb[0] = split->phi.limb[0] = split->product.limb[0] = 1;
    for (size_t i = 0; i < count; i++) {
        REQUIRE(primes[i].size <= KEY_MAX_SIZE, HERMES_ERR_INVALID, "the key is damaged: a prime exceeds its modulus");
        wide_read(&split->prime, primes[i]);
        multiply(&split->product, &split->prime, split->scratch);
        wide_subtract(&split->prime, &split->one);
        multiply(&split->phi, &split->prime, split->scratch);
    }
    wide_read(split->scratch, HERMES_BYTES(params->modulus, params->size));
    wide_subtract(&split->product, split->scratch);
    REQUIRE(ct_verdict(wide_is_zero(&split->product) & wide_fits(&split->phi, modulus_bits(params))),
            HERMES_ERR_INVALID, "the key is damaged: the product of its primes is not its modulus");
    return HERMES_OK;
}

/* x^phi = 1 is all that the sharing needs of the primes. It fails for a composite or a repeated one. */
static hermes_status check_phi(struct split *split, const struct scheme *scheme)
{
    struct wide *power = split->scratch;
    ct_mask passed = ~wide_is_zero(&split->phi);

    for (int round = 0; round < FERMAT_ROUNDS; round++) {
        mpn_zero(power->limb, WIDE_LIMBS);
        residue_random(power->limb, scheme);
        TRY(hermes_modexp(scheme->rsa->modulus, power->limb, power->limb, split->phi.limb,
                          modulus_bits(&scheme->params)));
        wide_subtract(power, &split->one);
        passed &= wide_is_zero(power);
    }
    REQUIRE(ct_verdict(passed), HERMES_ERR_INVALID, "the key is damaged: its factors are not distinct primes");
    return HERMES_OK;
}

/* d' = (a + t phi) / E, for the t below E that makes this exact. So the only divisor and modulus is the public E. */
static hermes_status compute_secret(struct split *split, const struct scheme *scheme)
{
    struct wide *t = &split->scratch[0], *inverse = &split->scratch[1], *value = &split->scratch[2];
    AUTO_MPZ(a);
    AUTO_MPZ(divisor);
    AUTO_MPZ(minus_a);
    ct_mask invertible;

    scheme_secret_ratio(a, divisor, scheme);
    *value = split->phi;
    TRY(wide_divide(t, value, divisor));
    TRY(wide_invert(inverse, &invertible, value, divisor));
    REQUIRE(ct_verdict(invertible), HERMES_ERR_INVALID, "the key is damaged: its public exponent has no inverse");

    mpz_neg(minus_a, a);
    mpz_mod(minus_a, minus_a, divisor);
    mpn_zero(t->limb, WIDE_LIMBS);
    wide_add_multiple(t, inverse, minus_a);
    TRY(wide_divide(value, t, divisor));

    wide_set(value, a);
    wide_add_product(value, &split->phi, t);
    return wide_divide(&split->secret, value, divisor);
}

hermes_status rsa_deal_key(struct hermes_buffer *subshares, struct hermes_buffer *commitments,
                           const struct scheme *scheme, const struct hermes_bytes *primes, size_t prime_count,
                           struct sharing_shape shape)
{
    AUTO_SECRET struct split *split = hermes_secret_alloc(sizeof *split);
    AUTO_MPZ(scale);

    REQUIRE_MEMORY(split);
    TRY(compute_phi(split, &scheme->params, primes, prime_count));
    TRY(check_phi(split, scheme));
    TRY(compute_secret(split, scheme));
    mpz_pow_ui(scale, scheme->rsa->delta, 4);
    wide_add_multiple(&split->w, &split->secret, scale);
    return deal_subshares(subshares, commitments, scheme, &split->w, shape);
}
