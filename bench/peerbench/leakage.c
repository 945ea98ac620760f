/* The mutual information, in bits, between the length of a difference d and that of r d + r'. The blinding is the
 * library's own, and the length of d is uniform. */
#include <sodium.h>

#include "compare.h"
#include "experiments.h"

enum {
    LENGTHS = PAILLIER_DEFAULT_BITS
};

/* With Miller and Madow's correction, since a sample's own entropy is too low. */
static double entropy(const unsigned *counts, size_t cells, unsigned samples)
{
    double bits = 0;

    for (size_t i = 0; i < cells; i++)
        if (counts[i] > 0)
            bits += (counts[i] * log2((double)samples / counts[i]) + 1 / (2 * M_LN2)) / samples;
    return bits;
}

static size_t blinded_length(unsigned difference_bits, unsigned blinding_bits)
{
    AUTO_WORKSPACE struct workspace space = {0};
    struct blinding blinding = paillier_draw_blinding(&space, blinding_bits);
    mp_limb_t top = (mp_limb_t)1 << (difference_bits - 1);
    mp_limb_t random;
    mpz_t view;

    randombytes_buf(&random, sizeof random);
    struct number difference = paillier_num_small(&space, top | (random & (top - 1)));
    struct number slot =
        paillier_num_add(&space, paillier_num_mul(&space, blinding.factor, difference), blinding.offset);
    MUST(space.status);
    return mpz_sizeinbase(mpz_roinit_n(view, slot.limbs, (mp_size_t)slot.size), 2);
}

void measure_leakage(const unsigned *arguments)
{
    static unsigned differences[PAILLIER_COMPARE_BITS], slots[LENGTHS], both[PAILLIER_COMPARE_BITS * LENGTHS];
    unsigned samples = arguments[1];

    MUST(paillier_layout_check((struct paillier_layout){(uint16_t)arguments[0], 1}, PAILLIER_DEFAULT_BITS));
    for (unsigned i = 0; i < samples; i++) {
        unsigned difference = i % PAILLIER_COMPARE_BITS;
        size_t length = blinded_length(difference + 1, arguments[0]);
        differences[difference]++;
        slots[length]++;
        both[difference * LENGTHS + length]++;
    }
    printf("%.4f\n", entropy(differences, COUNT_OF(differences), samples) + entropy(slots, COUNT_OF(slots), samples) -
                         entropy(both, COUNT_OF(both), samples));
}
