/* What the vector kernels share. A vector is as wide as the including file's compiler flags allow. */
#pragma once

#include <immintrin.h>

#include "../kernel.h"

/* Kernels are written as loops over small arrays. With the bounds known and the loops unrolled, those are registers. */
#define INLINE static inline __attribute__((always_inline))
#ifdef __clang__
#define UNROLLED _Pragma("clang loop unroll(full)")
#else
#define UNROLLED _Pragma("GCC unroll 40")
#endif

#ifdef __AVX512IFMA__
typedef word vector __attribute__((vector_size(64)));

enum {
    IFMA_BITS = 52
};

/* The sum plus one half of the 104-bit product of each lane. Bits of a and b above the 52nd are ignored. */
INLINE vector add_low_half(vector sum, vector a, vector b)
{
    return (vector)_mm512_madd52lo_epu64((__m512i)sum, (__m512i)a, (__m512i)b);
}

INLINE vector add_high_half(vector sum, vector a, vector b)
{
    return (vector)_mm512_madd52hi_epu64((__m512i)sum, (__m512i)a, (__m512i)b);
}
#else
typedef word vector __attribute__((vector_size(32)));
#endif

enum {
    LANES = sizeof(vector) / sizeof(word),
    MAX_VECTORS = 40 /* that the largest modulus fills with 52-bit digits, laid across the lanes */
};

#define ZERO ((vector){0})

INLINE vector broadcast(word value)
{
    return ZERO + value;
}

/* Makes the compiler load operands anew. It would otherwise keep more of them than it has registers for, and copy the
 * rest to the stack. */
INLINE void forget_loads(void)
{
    __asm__ volatile("" ::: "memory");
}

/* Reads width vectors from every entry of a table, and keeps in each lane those of the entry at that lane's index. */
INLINE void select_vectors(vector *result, const vector *table, size_t stride, size_t entries, vector indices,
                           size_t width)
{
    const vector hidden_zero = broadcast(opaque_zero());
    vector kept[MAX_VECTORS];

    UNROLLED
    for (size_t i = 0; i < width; i++)
        kept[i] = ZERO;
    for (size_t entry = 0; entry < entries; entry++) {
        vector mask = (vector)(indices == ZERO) ^ hidden_zero;
        UNROLLED
        for (size_t i = 0; i < width; i++)
            kept[i] |= table[entry * stride + i] & mask;
        indices -= 1;
    }
    UNROLLED
    for (size_t i = 0; i < width; i++)
        result[i] = kept[i];
}
