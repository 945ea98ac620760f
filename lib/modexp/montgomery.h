/* The working memory of one call, and the way between limbs and a kernel's elements. */
#pragma once

#include <string.h>

#include <hermes/flow.h>

#include "modulus.h"

struct montgomery {
    const struct hermes_modulus *modulus;
    const struct kernel *kernel;
    struct field field;
    word *r_squared; /* an element; a product with it puts a number in Montgomery form */
    word *one;       /* an element; a product with it takes a number out again */
    word *wide;      /* room for one limb more than the modulus has */
    word *elements;
    void *block;
};

/* Makes room for count elements, all zero. The kernel is one of the two on the modulus's path. */
HERMES_MUST_USE hermes_status hermes_montgomery_open(struct montgomery *work, const struct hermes_modulus *modulus,
                                                     const struct kernel *kernel, size_t count);

/* Wipes the memory, and the stack that the kernel has used. */
void hermes_montgomery_close(struct montgomery *work);
#define AUTO_MONTGOMERY CLEANUP(hermes_montgomery_close)

/* These change the radix, not the Montgomery form. Export takes a number below 3n and reduces it fully. */
void hermes_montgomery_import(const struct montgomery *work, word *element, size_t lane, const word *value);
void hermes_montgomery_export(const struct montgomery *work, word *value, const word *element, size_t lane);

/* Subtracts n unless that would go below zero. The value has one limb more than n. */
void hermes_montgomery_reduce_once(const struct hermes_modulus *modulus, word *value);

static inline word *montgomery_element(const struct montgomery *work, size_t index)
{
    return work->elements + index * work->field.layout.element_words;
}

static inline void montgomery_copy(const struct montgomery *work, word *result, const word *a)
{
    memcpy(result, a, work->field.layout.element_words * sizeof *a);
}

static inline void montgomery_multiply(const struct montgomery *work, word *result, const word *a, const word *b)
{
    work->kernel->multiply(&work->field, result, a, b);
}

static inline void montgomery_square(const struct montgomery *work, word *result, const word *a)
{
    work->kernel->square(&work->field, result, a);
}

/* Variable time. */
static inline unsigned bit_length(word value)
{
    return value ? GMP_LIMB_BITS - (unsigned)__builtin_clzl(value) : 0;
}
