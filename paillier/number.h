/* Unsigned numbers in secret memory, with arithmetic whose time depends on their sizes alone.
 *
 * Every result lives in a workspace, which wipes them all at once. The first failure sticks and later operations
 * yield an empty number, so a formula is written out whole and checked once. */
#pragma once

#include <hermes/flow.h>
#include <hermes/modexp.h>

enum {
    BYTE_BITS = 8,
    LIMB_SIZE = sizeof(mp_limb_t),
    LANES = 8 /* the batch that fills the widest vector kernel */
};

struct number {
    mp_limb_t *limbs;
    size_t size;
};

/* Start from {0}. */
struct workspace {
    struct workspace_block *blocks;
    hermes_status status;
};

void paillier_workspace_free(struct workspace *space);
#define AUTO_WORKSPACE CLEANUP(paillier_workspace_free)

/* Zeroed memory, or NULL after a failure. */
void *paillier_workspace_take(struct workspace *space, size_t size);

static inline size_t limbs_for_bits(size_t bits)
{
    return (bits + GMP_NUMB_BITS - 1) / GMP_NUMB_BITS;
}

static inline size_t bytes_for_bits(size_t bits)
{
    return (bits + BYTE_BITS - 1) / BYTE_BITS;
}

static inline size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline struct number number_of_modulus(const struct hermes_modulus *modulus)
{
    return (struct number){(mp_limb_t *)hermes_modulus_value(modulus), hermes_modulus_limbs(modulus)};
}

static inline void number_write(uint8_t *out, size_t size, struct number a)
{
    hermes_limbs_to_bytes(out, size, a.limbs, a.size);
}

struct number paillier_num_small(struct workspace *space, mp_limb_t value);
struct number paillier_num_read(struct workspace *space, const uint8_t *bytes, size_t size);
struct number paillier_num_random(struct workspace *space, size_t bits);
struct number paillier_num_random_below(struct workspace *space, struct number bound);

/* Pads with zeros or cuts off the top. */
struct number paillier_num_resize(struct workspace *space, struct number a, size_t limbs);
struct number paillier_num_shift_left(struct workspace *space, struct number a, size_t bits);
struct number paillier_num_shift_right(struct workspace *space, struct number a, size_t bits);

/* Sums and products grow as needed. A difference has the size of a, and wraps. */
struct number paillier_num_add(struct workspace *space, struct number a, struct number b);
struct number paillier_num_sub(struct workspace *space, struct number a, struct number b);
struct number paillier_num_mul(struct workspace *space, struct number a, struct number b);

/* The top limb of a divisor is not zero. */
struct number paillier_num_mod(struct workspace *space, struct number a, struct number divisor);
struct number paillier_num_div(struct workspace *space, struct number a, struct number divisor);

/* Modulo an odd number. Having no inverse is a failure. */
struct number paillier_num_invert(struct workspace *space, struct number a, struct number modulus);

/* The base is below the modulus. */
struct number paillier_num_power(struct workspace *space, const struct hermes_modulus *modulus, struct number base,
                                 struct number exponent);

/* Raises each base, in place, to its exponent. The bases have the size of the modulus. */
void paillier_num_powers(struct workspace *space, const struct hermes_modulus *modulus, const struct number *bases,
                         const struct number *exponents, size_t exponent_bits, size_t count);

bool paillier_num_less(struct workspace *space, struct number a, struct number b);
bool paillier_num_equal(struct workspace *space, struct number a, struct number b);

/* For public values only: GMP keeps them in ordinary memory and takes its time by their value. */
static inline void integer_clear(mpz_t *integer)
{
    mpz_clear(*integer);
}

#define INTEGER(name)                  \
    CLEANUP(integer_clear) mpz_t name; \
    mpz_init(name)

static inline void integer_read(mpz_t out, const uint8_t *bytes, size_t size)
{
    mpz_import(out, size, 1, 1, 0, 0, bytes);
}

/* A view, valid until the integer changes. */
static inline struct number number_of_integer(const mpz_t integer)
{
    return (struct number){(mp_limb_t *)mpz_limbs_read(integer), mpz_size(integer)};
}
