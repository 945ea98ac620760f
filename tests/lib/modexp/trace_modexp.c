/* Steps through the library as it ships, and checks that very different secrets run the very same instructions.
 * MemorySanitizer checks a build of its own, so this is what shows that the compiler put no branch in the IFMA kernels.
 *
 * Usage: trace_modexp [plant LEAK]. Prints the path that ran, and exits with FOUND_LEAK if the traces differ. */
#include <err.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <x86intrin.h>

#include <hermes/flow.h>

#include "workload.h"

enum {
    FOUND_LEAK = 99,
    TRAP_FLAG = 0x100,
    RSA_2048_LIMBS = 32,
    SMALL_LIMBS = 2,
    EXPONENT_BITS = 3
};

static struct workload workload;
static volatile uint64_t steps, digest;

static void record_step(__attribute__((unused)) int signal, __attribute__((unused)) siginfo_t *info, void *context)
{
    const uint64_t fnv_prime = 0x100000001b3;

    steps++;
    digest = (digest ^ (uint64_t)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP]) * fnv_prime;
}

/* While the trap flag is set, every instruction raises SIGTRAP. */
__attribute__((noinline)) static void step_through(void (*function)(struct workload *))
{
    __writeeflags(__readeflags() | TRAP_FLAG);
    function(&workload);
    __writeeflags(__readeflags() & ~(uint64_t)TRAP_FLAG);
}

static uint64_t trace(mp_limb_t (*next_limb)(void))
{
    workload_fill(&workload, next_limb);
    steps = digest = 0;
    if (workload.limbs == SMALL_LIMBS) /* steps are slow, and the set-up is the same code at every size */
        step_through(workload_set_up);
    else
        workload_set_up(&workload);
    step_through(workload_run);
    if (steps == 0)
        errx(1, "no instruction was traced");
    return digest;
}

static mp_limb_t no_bits(void)
{
    return 0;
}

static mp_limb_t all_bits(void)
{
    return ~(mp_limb_t)0;
}

static bool traces_agree(size_t limbs, const char *plant)
{
    workload = (struct workload){.limbs = limbs, .exponent_bits = EXPONENT_BITS, .plant = plant};
    workload_fill(&workload, workload_random_limb);
    workload_set_up(&workload);
    workload_run(&workload); /* the first run fills the memory pool */

    uint64_t expected = trace(workload_random_limb);
    return trace(no_bits) == expected && trace(all_bits) == expected;
}

int main(int argc, char **argv)
{
    if (sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = record_step, .sa_flags = SA_SIGINFO}, NULL) != 0)
        err(1, "sigaction");
    const char *plant = argc > 2 ? argv[2] : NULL;
    bool agree = traces_agree(SMALL_LIMBS, plant) && traces_agree(RSA_2048_LIMBS, plant);
    printf("path %s\n", workload.path);
    return agree ? 0 : FOUND_LEAK;
}
