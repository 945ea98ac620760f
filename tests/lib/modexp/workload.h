/* What the constant-time checks watch: every call that takes a secret, with or without a planted leak. */
#pragma once

#include <hermes/modexp.h>

enum {
    WORKLOAD_LIMBS = HERMES_MODEXP_MAX_BITS / GMP_LIMB_BITS,
    WORKLOAD_JOBS = 8
};

enum output {
    OUTPUT_SINGLE,
    OUTPUT_PRODUCT,
    OUTPUT_MODMUL,
    OUTPUT_COMB,
    OUTPUT_BATCH, /* the first of WORKLOAD_JOBS */
    OUTPUTS = OUTPUT_BATCH + WORKLOAD_JOBS
};

struct workload {
    size_t limbs;
    size_t exponent_bits;
    const char *plant; /* the name of a leak, or NULL */
    mp_limb_t n[WORKLOAD_LIMBS];
    mp_limb_t bases[WORKLOAD_JOBS][WORKLOAD_LIMBS];
    mp_limb_t exponents[WORKLOAD_JOBS][WORKLOAD_LIMBS];
    mp_limb_t outputs[OUTPUTS][WORKLOAD_LIMBS];
    struct hermes_modulus *modulus;
    const char *path; /* the one that ran */
    size_t jobs;      /* that its batch held */
};

/* Makes valid operands of the workload's sizes from a source of limbs. The modulus's lowest and highest bits are set.
 */
void workload_fill(struct workload *workload, mp_limb_t (*next_limb)(void));
mp_limb_t workload_random_limb(void);

/* The first makes the modulus; the second uses and frees it. They exit if a call fails. */
void workload_set_up(struct workload *workload);
void workload_run(struct workload *workload);

/* Gives the modulus kernels with one of these leaks, and exits on any other name:
 *   table-index    a table entry is read at a secret address
 *   table-branch   the scan of the table stops at the secret entry
 *   digit-branch   a branch on a product, as a careless final subtraction would be */
void plant_leak(struct hermes_modulus *modulus, const char *name);
