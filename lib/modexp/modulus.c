/* Setting up a modulus. GMP's division is not used, because it looks the divisor's top bits up in a table. */
#include "modulus.h"

#include <string.h>

#include "montgomery.h"

DEFINE_AUTO(struct hermes_modulus, hermes_modulus_free)

/* Newton's iteration. An odd number is its own inverse modulo 8, and each step doubles the bits that are right. */
static word negated_inverse(word odd)
{
    word inverse = odd;

    for (unsigned bits = 3; bits < GMP_LIMB_BITS; bits *= 2)
        inverse *= 2 - odd * inverse;
    return -inverse;
}

static size_t r_bits(const struct kernel *kernel, size_t limbs)
{
    struct layout layout = kernel->layout(limbs);

    return layout.digits * layout.digit_bits;
}

/* 2R modulo n, by doubling the largest power of two that the length alone shows to be below n. */
static void import_two(const struct montgomery *work, word *two)
{
    size_t limbs = work->modulus->limbs;
    size_t last_bit = r_bits(work->kernel, limbs);
    word *value = work->wide;

    memset(value, 0, (limbs + 1) * sizeof *value);
    value[limbs - 1] = 1;
    for (size_t bit = (limbs - 1) * GMP_LIMB_BITS; bit <= last_bit; bit++) {
        for (size_t i = limbs; i > 0; i--)
            value[i] = value[i] << 1 | value[i - 1] >> (GMP_LIMB_BITS - 1);
        value[0] <<= 1;
        hermes_montgomery_reduce_once(work->modulus, value);
    }
    hermes_montgomery_import(work, two, 0, value);
}

/* 2^exponent modulo n. */
static void power_of_two(const struct montgomery *work, word *result, const word *two, size_t exponent)
{
    word *power = montgomery_element(work, 1);

    montgomery_copy(work, power, two);
    for (int bit = (int)bit_length(exponent) - 2; bit >= 0; bit--) { /* the copy stands for the top bit */
        montgomery_square(work, power, power);
        if (exponent >> bit & 1)
            montgomery_multiply(work, power, power, two);
    }
    montgomery_multiply(work, power, power, work->one);
    hermes_montgomery_export(work, result, power, 0);
}

static hermes_status compute_r_squared(struct hermes_modulus *modulus)
{
    const struct path *path = modulus->path;
    AUTO_MONTGOMERY struct montgomery work = {0};

    TRY(hermes_montgomery_open(&work, modulus, path->single, 2));
    word *two = montgomery_element(&work, 0);
    import_two(&work, two);
    power_of_two(&work, modulus->single_r_squared, two, 2 * r_bits(path->single, modulus->limbs));
    power_of_two(&work, modulus->batch_r_squared, two, 2 * r_bits(path->batch, modulus->limbs));
    return HERMES_OK;
}

hermes_status hermes_modulus_new(struct hermes_modulus **out, const mp_limb_t *value, size_t limbs)
{
    const struct path *path = NULL;

    REQUIRE(limbs <= MAX_LIMBS, HERMES_ERR_LIMIT, "the modulus has more than %d bits", HERMES_MODEXP_MAX_BITS);
    REQUIRE(limbs > 0 && value[limbs - 1] != 0, HERMES_ERR_INVALID, "the modulus is empty or has a leading zero limb");
    REQUIRE(value[0] % 2 == 1, HERMES_ERR_INVALID, "the modulus is even");
    /* One comparison, because a compiler may reorder two, and so branch on the lowest limb of a long secret. */
    REQUIRE(value[limbs - 1] != (limbs == 1), HERMES_ERR_INVALID, "the modulus is 1");
    TRY(hermes_modexp_choose_path(&path));

    AUTO(hermes_modulus_free) struct hermes_modulus *modulus = NULL;
    modulus = hermes_secret_alloc(sizeof *modulus + 3 * limbs * sizeof *value);
    REQUIRE_MEMORY(modulus);
    modulus->path = path;
    modulus->limbs = limbs;
    modulus->inverse = negated_inverse(value[0]);
    modulus->single_r_squared = modulus->value + limbs;
    modulus->batch_r_squared = modulus->value + 2 * limbs;
    memcpy(modulus->value, value, limbs * sizeof *value);
    TRY(compute_r_squared(modulus));
    *out = TAKE(modulus);
    return HERMES_OK;
}

void hermes_modulus_free(struct hermes_modulus *modulus)
{
    hermes_secret_free(modulus);
}

size_t hermes_modulus_limbs(const struct hermes_modulus *modulus)
{
    return modulus->limbs;
}

const mp_limb_t *hermes_modulus_value(const struct hermes_modulus *modulus)
{
    return modulus->value;
}

const char *hermes_modulus_path(const struct hermes_modulus *modulus)
{
    return modulus->path->name;
}

size_t hermes_modulus_batch_size(const struct hermes_modulus *modulus)
{
    return modulus->path->batch->lanes;
}
