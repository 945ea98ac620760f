/* What a kernel provides: Montgomery products and table look-ups, in constant time, on its own form of numbers.
 *
 * An element holds one number per lane, as digits of digit_bits bits. Digit d of lane l is word d * lanes + l, and any
 * words past the last digit are zero. With R = 2^(digit_bits * digits), a product is a * b / R modulo n. It need not be
 * fully reduced, but it is a valid input to the next, and it is below 3n if one factor was below n. */
#pragma once

#include <stdint.h>

#include <hermes/modexp.h>

_Static_assert(GMP_NUMB_BITS == 64, "limbs must have 64 bits");

typedef mp_limb_t word;
typedef unsigned __int128 double_word;

enum {
    MAX_LIMBS = HERMES_MODEXP_MAX_BITS / GMP_LIMB_BITS,
    MAX_LANES = 8,
    /* The vector kernels keep R above 16n. Products of numbers below 3n then stay below 3n with no subtraction. */
    HEADROOM_BITS = 4
};

struct layout {
    unsigned digit_bits;
    size_t digits;
    size_t element_words;
    size_t scratch_words;
};

/* The modulus as a kernel sees it during one call. Arrays are aligned for any vector. */
struct field {
    struct layout layout;
    const word *n; /* an element with the modulus in every lane */
    word inverse;  /* -1/n modulo 2^digit_bits */
    word *scratch;
};

/* A result may be one of the inputs. */
struct kernel {
    size_t lanes;
    struct layout (*layout)(size_t limbs);
    void (*prepare)(const struct field *field); /* optional: puts constants in the scratch space */
    void (*multiply)(const struct field *field, word *result, const word *a, const word *b);
    void (*square)(const struct field *field, word *result, const word *a);
    /* Gives each lane the table entry at that lane's index, and reads every entry to do so. */
    void (*select)(const struct field *field, word *result, const word *table, size_t entries, const word *indices);
};

extern const struct kernel hermes_kernel_portable;
extern const struct kernel hermes_kernel_ifma_single;
extern const struct kernel hermes_kernel_ifma_batch;
extern const struct kernel hermes_kernel_adx_single;
extern const struct kernel hermes_kernel_avx2_batch;

static inline size_t divide_up(size_t value, size_t divisor)
{
    return (value + divisor - 1) / divisor;
}

static inline size_t round_up(size_t value, size_t multiple)
{
    return divide_up(value, multiple) * multiple;
}

static inline size_t digits_with_headroom(size_t limbs, unsigned digit_bits)
{
    return divide_up(limbs * GMP_LIMB_BITS + HEADROOM_BITS, digit_bits);
}

/* Takes 1 to 64. */
static inline word low_bits(unsigned count)
{
    return ~(word)0 >> (GMP_LIMB_BITS - count);
}

/* The count bits from position upwards. Those past the last limb are zero. */
static inline word bits_at(const word *value, size_t limbs, size_t position, unsigned count)
{
    size_t limb = position / GMP_LIMB_BITS;
    double_word low = limb < limbs ? value[limb] : 0;
    double_word high = limb + 1 < limbs ? value[limb + 1] : 0;

    return (word)((high << GMP_LIMB_BITS | low) >> position % GMP_LIMB_BITS) & low_bits(count);
}

/* A compiler that knows a mask to be all ones or all zeros may turn it into a branch or a masked load. Mixing this in
 * keeps it from knowing. */
static inline word opaque_zero(void)
{
    volatile word zero = 0;

    return zero;
}
