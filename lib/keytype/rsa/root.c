/* The partials, raised to small weights w_j, multiply to y^D. As D is prime to e and y^e is x, alpha D + beta e = 1
 * gives y = (y^D)^alpha x^beta. */
#include "root.h"

#include "residue.h"

struct exponents {
    mpz_t weight[INDEX_MAX + 1]; /* by index */
    mpz_t alpha;                 /* made positive, by moving its sign into the weights */
    mpz_t beta;
    struct hermes_power powers[INDEX_MAX + 2];
};

static void exponents_free(struct exponents *exponents)
{
    if (!exponents)
        return;
    for (unsigned i = 0; i <= INDEX_MAX; i++)
        mpz_clear(exponents->weight[i]);
    mpz_clears(exponents->alpha, exponents->beta, NULL);
    free(exponents);
}

DEFINE_AUTO(struct exponents, exponents_free)

/* On the heap, as an OpenSSL ASYNC job has little stack. */
static struct exponents *exponents_new(const struct scheme *scheme, index_set members)
{
    struct exponents *out = malloc(sizeof *out);
    AUTO_MPZ(common);
    AUTO_MPZ(degree);

    if (!out)
        return NULL;
    for (unsigned i = 0; i <= INDEX_MAX; i++)
        mpz_init(out->weight[i]);
    mpz_inits(out->alpha, out->beta, NULL);

    mpz_set(common, scheme->rsa->factor);
    FOR_EACH_INDEX (index, members) {
        scheme_weight(out->weight[index], scheme, index, members);
        mpz_gcd(common, common, out->weight[index]);
    }
    mpz_divexact(degree, scheme->rsa->factor, common);

    mpz_set_ui(out->alpha, 1);
    if (mpz_cmp_ui(degree, 1) > 0) { /* beta is taken positive, which spares inverting x */
        mpz_set_ui(out->beta, scheme->params.exponent);
        mpz_invert(out->beta, out->beta, degree);
        mpz_mul_ui(out->alpha, out->beta, scheme->params.exponent);
        mpz_sub_ui(out->alpha, out->alpha, 1);
        mpz_divexact(out->alpha, out->alpha, degree);
        mpz_neg(common, common);
    }
    FOR_EACH_INDEX (index, members)
        mpz_divexact(out->weight[index], out->weight[index], common);
    return out;
}

/* Ignores the sign of the exponent. */
static struct hermes_power power_of(const mp_limb_t *base, const mpz_t exponent)
{
    return (struct hermes_power){base, mpz_limbs_read(exponent), mpz_size(exponent)};
}

/* Lists the partials whose weights have this sign, and returns their number. */
static size_t list_powers(struct hermes_power *powers, const struct subset *subset, const struct exponents *exponents,
                          int sign)
{
    size_t count = 0;

    for (unsigned i = 1; i <= INDEX_MAX; i++)
        if (mpz_sgn(exponents->weight[i]) == sign)
            powers[count++] = power_of(subset->partial[i], exponents->weight[i]);
    return count;
}

hermes_status root_from_subset_var(mp_limb_t *y, const struct scheme *scheme, const mp_limb_t *x,
                                   const struct subset *subset)
{
    AUTO(exponents_free) struct exponents *exponents = exponents_new(scheme, subset->members);

    REQUIRE_MEMORY(exponents);
    struct hermes_power *powers = exponents->powers;
    size_t count = list_powers(powers, subset, exponents, -1);
    TRY(hermes_modexp_product_var(scheme->rsa->modulus, y, powers, count));
    TRY(residue_invert_var(y, scheme));

    for (unsigned i = 1; i <= INDEX_MAX; i++)
        if (mpz_sgn(exponents->weight[i]) > 0)
            mpz_mul(exponents->weight[i], exponents->weight[i], exponents->alpha);
    count = list_powers(powers, subset, exponents, 1);
    powers[count++] = power_of(y, exponents->alpha);
    if (mpz_sgn(exponents->beta) != 0)
        powers[count++] = power_of(x, exponents->beta);
    return hermes_modexp_product_var(scheme->rsa->modulus, y, powers, count);
}
