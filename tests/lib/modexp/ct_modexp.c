/* Marks secrets as undefined, so that valgrind or MemorySanitizer reports any branch or address that depends on them.
 *
 * Usage: ct_modexp [plant [LEAK]]. Prints the path that ran. */
#include <err.h>
#include <stdio.h>
#include <string.h>

#include <hermes/flow.h>

#include "taint.h"
#include "workload.h"

enum secret {
    SECRET_MODULUS = 1,
    SECRET_BASES = 2,
    SECRET_EXPONENTS = 4,
    EVERY_SECRET = SECRET_MODULUS | SECRET_BASES | SECRET_EXPONENTS
};

enum {
    SHORT_EXPONENT_BITS = 9,
    LONG_EXPONENT_BITS = 700, /* takes the widest window */
    SMALL_LIMBS = 7,
    LIMBS_PER_VECTOR = 6 /* rounded down */
};

static struct workload workload;

static void run(size_t limbs, size_t exponent_bits, unsigned secrets)
{
    workload.limbs = limbs;
    workload.exponent_bits = exponent_bits;
    workload_fill(&workload, workload_random_limb);
    if (secrets & SECRET_MODULUS) {
        taint(workload.n, sizeof workload.n);
        /* That it is odd, and its length, are public. Setting a bit makes that bit defined. */
        workload.n[0] |= 1;
        workload.n[limbs - 1] |= (mp_limb_t)1 << (GMP_LIMB_BITS - 1);
    }
    if (secrets & SECRET_BASES)
        taint(workload.bases, sizeof workload.bases);
    if (secrets & SECRET_EXPONENTS)
        taint(workload.exponents, sizeof workload.exponents);
    workload_set_up(&workload);
    workload_run(&workload);
}

/* A tool that loses track of a secret on the way would stay silent, whatever the code did with it afterwards. */
static void check_taint_arrives(unsigned secrets)
{
    run(SMALL_LIMBS, SHORT_EXPONENT_BITS, secrets);
    for (size_t output = 0; output < OUTPUT_BATCH + workload.jobs; output++) {
        bool uses_exponent = output != OUTPUT_PRODUCT && output != OUTPUT_MODMUL;
        bool expected = secrets & (uses_exponent ? EVERY_SECRET : SECRET_MODULUS | SECRET_BASES);
        for (size_t i = 0; i < SMALL_LIMBS; i++) {
            if (is_tainted(&workload.outputs[output][i]) != expected)
                errx(1, "with secrets %u, output %zu is %s", secrets, output, expected ? "not tainted" : "tainted");
        }
    }
}

static void check_everything(void)
{
    static const size_t usual_bits[] = {1024, 2048, 3072, 4096, 8192, HERMES_MODEXP_MAX_BITS};

    check_taint_arrives(SECRET_MODULUS);
    check_taint_arrives(SECRET_BASES);
    check_taint_arrives(SECRET_EXPONENTS);
    check_taint_arrives(0);
    run(SMALL_LIMBS, LONG_EXPONENT_BITS, EVERY_SECRET);
    for (size_t i = 0; i < COUNT_OF(usual_bits); i++)
        run(usual_bits[i] / GMP_LIMB_BITS, SHORT_EXPONENT_BITS, EVERY_SECRET);
    if (strcmp(workload.path, "ifma-single") == 0) { /* which is compiled once for each width */
        for (size_t limbs = 2; limbs <= WORKLOAD_LIMBS; limbs += LIMBS_PER_VECTOR)
            run(limbs, SHORT_EXPONENT_BITS, EVERY_SECRET);
    }
}

int main(int argc, char **argv)
{
    if (argc > 1) {
        workload.plant = argc > 2 ? argv[2] : "digit-branch";
        run(SMALL_LIMBS, SHORT_EXPONENT_BITS, SECRET_EXPONENTS);
    } else {
        check_everything();
    }
    printf("path %s\n", workload.path);
    return 0;
}
