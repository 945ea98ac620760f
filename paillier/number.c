#include "number.h"

#include <sodium.h>
#include <string.h>

enum {
    BLOCK_LIMBS = 1000,
    SURPLUS_BITS = 128 /* makes the bias of a reduced random number negligible */
};

struct workspace_block {
    struct workspace_block *next;
    size_t free_limbs;
    mp_limb_t limbs[];
};

static const struct number nothing;

void paillier_workspace_free(struct workspace *space)
{
    while (space->blocks) {
        struct workspace_block *block = space->blocks;
        space->blocks = block->next;
        hermes_secret_free(block);
    }
}

void *paillier_workspace_take(struct workspace *space, size_t size)
{
    size_t limbs = (size + LIMB_SIZE - 1) / LIMB_SIZE;
    struct workspace_block *block = space->blocks;

    if (space->status != HERMES_OK)
        return NULL;
    if (!block || block->free_limbs < limbs) {
        size_t capacity = limbs > BLOCK_LIMBS ? limbs : BLOCK_LIMBS;
        block = hermes_secret_alloc(sizeof *block + capacity * LIMB_SIZE);
        if (!block) {
            space->status = FAIL(HERMES_ERR_MEMORY, "out of memory");
            return NULL;
        }
        block->next = space->blocks;
        block->free_limbs = capacity;
        space->blocks = block;
    }
    block->free_limbs -= limbs;
    return block->limbs + block->free_limbs;
}

static struct number zero(struct workspace *space, size_t size)
{
    mp_limb_t *limbs = paillier_workspace_take(space, size * LIMB_SIZE);

    return limbs ? (struct number){limbs, size} : nothing;
}

static size_t larger(size_t a, size_t b)
{
    return a > b ? a : b;
}

struct number paillier_num_small(struct workspace *space, mp_limb_t value)
{
    return paillier_num_resize(space, (struct number){&value, 1}, 1);
}

struct number paillier_num_read(struct workspace *space, const uint8_t *bytes, size_t size)
{
    struct number result = zero(space, larger(limbs_for_bits(size * BYTE_BITS), 1));

    if (result.limbs)
        hermes_limbs_from_bytes(result.limbs, result.size, bytes, size);
    return result;
}

struct number paillier_num_random(struct workspace *space, size_t bits)
{
    struct number result = zero(space, limbs_for_bits(bits));

    if (result.limbs) {
        randombytes_buf(result.limbs, result.size * LIMB_SIZE);
        result.limbs[result.size - 1] >>= result.size * GMP_NUMB_BITS - bits;
    }
    return result;
}

struct number paillier_num_random_below(struct workspace *space, struct number bound)
{
    return paillier_num_mod(space, paillier_num_random(space, bound.size * GMP_NUMB_BITS + SURPLUS_BITS), bound);
}

struct number paillier_num_resize(struct workspace *space, struct number a, size_t limbs)
{
    struct number result = zero(space, limbs);

    if (result.limbs && a.limbs)
        memcpy(result.limbs, a.limbs, smaller(a.size, limbs) * LIMB_SIZE);
    return result;
}

struct number paillier_num_shift_left(struct workspace *space, struct number a, size_t bits)
{
    size_t whole = bits / GMP_NUMB_BITS;
    struct number result = zero(space, a.size + whole + 1);

    if (!result.limbs || !a.limbs)
        return nothing;
    memcpy(result.limbs + whole, a.limbs, a.size * LIMB_SIZE);
    if (bits % GMP_NUMB_BITS)
        mpn_lshift(result.limbs, result.limbs, (mp_size_t)result.size, bits % GMP_NUMB_BITS);
    return result;
}

struct number paillier_num_shift_right(struct workspace *space, struct number a, size_t bits)
{
    size_t whole = bits / GMP_NUMB_BITS;

    if (whole >= a.size)
        return zero(space, 1);

    struct number result = paillier_num_resize(space, (struct number){a.limbs + whole, a.size - whole}, a.size - whole);
    if (result.limbs && bits % GMP_NUMB_BITS)
        mpn_rshift(result.limbs, result.limbs, (mp_size_t)result.size, bits % GMP_NUMB_BITS);
    return result;
}

struct number paillier_num_add(struct workspace *space, struct number a, struct number b)
{
    struct number sum = paillier_num_resize(space, a, larger(a.size, b.size) + 1);
    struct number term = paillier_num_resize(space, b, sum.size);

    if (!term.limbs)
        return nothing;
    mpn_add_n(sum.limbs, sum.limbs, term.limbs, (mp_size_t)sum.size);
    return sum;
}

struct number paillier_num_sub(struct workspace *space, struct number a, struct number b)
{
    struct number result = paillier_num_resize(space, b, a.size);

    if (result.limbs)
        mpn_sub_n(result.limbs, a.limbs, result.limbs, (mp_size_t)a.size);
    return result;
}

struct number paillier_num_mul(struct workspace *space, struct number a, struct number b)
{
    struct number longer = a.size >= b.size ? a : b;
    struct number shorter = a.size >= b.size ? b : a;
    struct number product = zero(space, a.size + b.size);
    struct number scratch = zero(space, mpn_sec_mul_itch((mp_size_t)longer.size, (mp_size_t)shorter.size));

    if (!scratch.limbs)
        return nothing;
    mpn_sec_mul(product.limbs, longer.limbs, (mp_size_t)longer.size, shorter.limbs, (mp_size_t)shorter.size,
                scratch.limbs);
    return product;
}

struct number paillier_num_mod(struct workspace *space, struct number a, struct number divisor)
{
    struct number rest = paillier_num_resize(space, a, larger(a.size, divisor.size));
    struct number scratch = zero(space, mpn_sec_div_r_itch((mp_size_t)rest.size, (mp_size_t)divisor.size));

    if (!scratch.limbs)
        return nothing;
    mpn_sec_div_r(rest.limbs, (mp_size_t)rest.size, divisor.limbs, (mp_size_t)divisor.size, scratch.limbs);
    return (struct number){rest.limbs, divisor.size};
}

struct number paillier_num_div(struct workspace *space, struct number a, struct number divisor)
{
    size_t size = larger(a.size, divisor.size);
    struct number rest = paillier_num_resize(space, a, size);
    struct number quotient = zero(space, size - divisor.size + 1);
    struct number scratch = zero(space, mpn_sec_div_qr_itch((mp_size_t)size, (mp_size_t)divisor.size));

    if (!scratch.limbs || !quotient.limbs)
        return nothing;
    quotient.limbs[quotient.size - 1] = mpn_sec_div_qr(quotient.limbs, rest.limbs, (mp_size_t)size, divisor.limbs,
                                                       (mp_size_t)divisor.size, scratch.limbs);
    return quotient;
}

struct number paillier_num_invert(struct workspace *space, struct number a, struct number modulus)
{
    struct number reduced = paillier_num_mod(space, a, modulus);
    struct number inverse = zero(space, modulus.size);
    struct number scratch = zero(space, mpn_sec_invert_itch((mp_size_t)modulus.size));

    if (!scratch.limbs)
        return nothing;
    if (!mpn_sec_invert(inverse.limbs, reduced.limbs, modulus.limbs, (mp_size_t)modulus.size,
                        2 * modulus.size * GMP_NUMB_BITS, scratch.limbs)) {
        space->status = FAIL(HERMES_ERR_INVALID, "the numbers have a common factor");
        return nothing;
    }
    return inverse;
}

struct number paillier_num_power(struct workspace *space, const struct hermes_modulus *modulus, struct number base,
                                 struct number exponent)
{
    struct number result = paillier_num_resize(space, base, hermes_modulus_limbs(modulus));

    paillier_num_powers(space, modulus, &result, &exponent, exponent.size * GMP_NUMB_BITS, 1);
    return result;
}

void paillier_num_powers(struct workspace *space, const struct hermes_modulus *modulus, const struct number *bases,
                         const struct number *exponents, size_t exponent_bits, size_t count)
{
    struct hermes_modexp_job *jobs = paillier_workspace_take(space, count * sizeof *jobs);

    if (!jobs)
        return;
    for (size_t i = 0; i < count; i++)
        jobs[i] = (struct hermes_modexp_job){bases[i].limbs, bases[i].limbs, exponents[i].limbs};
    space->status = hermes_modexp_batch(modulus, jobs, count, exponent_bits);
}

bool paillier_num_less(struct workspace *space, struct number a, struct number b)
{
    size_t size = larger(a.size, b.size);
    struct number left = paillier_num_resize(space, a, size);
    struct number right = paillier_num_resize(space, b, size);

    return right.limbs && mpn_sub_n(left.limbs, left.limbs, right.limbs, (mp_size_t)size);
}

bool paillier_num_equal(struct workspace *space, struct number a, struct number b)
{
    size_t size = larger(a.size, b.size);
    struct number left = paillier_num_resize(space, a, size);
    struct number right = paillier_num_resize(space, b, size);

    return right.limbs && sodium_memcmp(left.limbs, right.limbs, size * LIMB_SIZE) == 0;
}
