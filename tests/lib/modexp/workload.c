#include "workload.h"

#include <err.h>

#include <hermes/flow.h>

#define TOP_BIT ((mp_limb_t)1 << (GMP_LIMB_BITS - 1))

/* Marsaglia's xorshift. MemorySanitizer cannot see a library fill memory. */
mp_limb_t workload_random_limb(void)
{
    static mp_limb_t state = 88172645463325252;

    state ^= state << 13;
    state ^= state >> 7;
    state ^= state << 17;
    return state;
}

void workload_fill(struct workload *workload, mp_limb_t (*next_limb)(void))
{
    size_t top = workload->limbs - 1;

    for (size_t i = 0; i <= top; i++)
        workload->n[i] = next_limb();
    workload->n[0] |= 1;
    workload->n[top] |= TOP_BIT;
    for (size_t job = 0; job < WORKLOAD_JOBS; job++) {
        for (size_t i = 0; i < WORKLOAD_LIMBS; i++) {
            workload->bases[job][i] = next_limb();
            workload->exponents[job][i] = next_limb();
        }
        workload->bases[job][top] &= ~TOP_BIT;
        workload->exponents[job][workload->exponent_bits / GMP_LIMB_BITS] &=
            ((mp_limb_t)1 << workload->exponent_bits % GMP_LIMB_BITS) - 1;
    }
}

static hermes_status run_comb(struct workload *workload, const struct hermes_modulus *modulus)
{
    static mp_limb_t comb[HERMES_COMB_TEETH * WORKLOAD_LIMBS];
    const struct hermes_comb_job job = {workload->outputs[OUTPUT_COMB], workload->exponents[0],
                                        workload->exponent_bits / GMP_LIMB_BITS + 1};

    TRY(hermes_comb_prepare(modulus, comb, workload->bases[0], workload->exponent_bits));
    return hermes_comb_raise(modulus, comb, workload->exponent_bits, &job, 1);
}

static hermes_status run_calls(struct workload *workload, const struct hermes_modulus *modulus)
{
    static const mp_limb_t public_exponents[] = {3, 0x3ff};
    const struct hermes_power powers[] = {{workload->bases[0], &public_exponents[0], 1},
                                          {workload->bases[1], &public_exponents[1], 1}};
    struct hermes_modexp_job jobs[WORKLOAD_JOBS];
    unsigned char bytes[sizeof workload->n];
    size_t size = workload->limbs * sizeof(mp_limb_t);

    hermes_limbs_to_bytes(bytes, size, workload->bases[0], workload->limbs);
    hermes_limbs_from_bytes(workload->bases[0], workload->limbs, bytes, size);
    for (size_t i = 0; i < WORKLOAD_JOBS; i++)
        jobs[i] =
            (struct hermes_modexp_job){workload->outputs[OUTPUT_BATCH + i], workload->bases[i], workload->exponents[i]};
    TRY(hermes_modexp_batch(modulus, jobs, workload->jobs, workload->exponent_bits));
    TRY(hermes_modexp(modulus, workload->outputs[OUTPUT_SINGLE], workload->bases[0], workload->exponents[0],
                      workload->exponent_bits));
    TRY(hermes_modexp_product_var(modulus, workload->outputs[OUTPUT_PRODUCT], powers, COUNT_OF(powers)));
    TRY(run_comb(workload, modulus));
    return hermes_modmul(modulus, workload->outputs[OUTPUT_MODMUL], workload->bases[0], workload->bases[1]);
}

void workload_set_up(struct workload *workload)
{
    if (hermes_modulus_new(&workload->modulus, workload->n, workload->limbs) != HERMES_OK)
        errx(1, "%s", hermes_error_message());
    workload->path = hermes_modulus_path(workload->modulus);
    workload->jobs = hermes_modulus_batch_size(workload->modulus);
    if (workload->plant)
        plant_leak(workload->modulus, workload->plant);
}

void workload_run(struct workload *workload)
{
    if (run_calls(workload, workload->modulus) != HERMES_OK)
        errx(1, "%s", hermes_error_message());
    hermes_modulus_free(TAKE(workload->modulus));
}
