/* Finding and testing the primes of a key. */
#include <sodium.h>

#include "key.h"

enum {
    SIEVE_LIMIT = 1 << 13,
    /* Eight Miller-Rabin rounds exceed what FIPS 186-5, table B.1, asks of random candidates of these sizes. */
    WITNESSES = LANES
};

struct small_primes {
    uint16_t primes[SIEVE_LIMIT / 4];
    size_t count;
};

static void list_odd_primes(struct small_primes *small)
{
    bool composite[SIEVE_LIMIT] = {false};

    small->count = 0;
    for (unsigned i = 3; i < SIEVE_LIMIT; i += 2) {
        if (composite[i])
            continue;
        small->primes[small->count++] = (uint16_t)i;
        for (unsigned multiple = i * i; multiple < SIEVE_LIMIT; multiple += i)
            composite[multiple] = true;
    }
}

/* A remainder of 1 means that the small prime divides (candidate - 1) / 2. */
static bool survives_sieve(const struct small_primes *small, struct number candidate, bool safe)
{
    mp_limb_t least_remainder = safe ? 2 : 1;

    for (size_t i = 0; i < small->count; i++)
        if (mpn_mod_1(candidate.limbs, (mp_size_t)candidate.size, small->primes[i]) < least_remainder)
            return false;
    return true;
}

/* Requires a^((n-1)/2) = 1 or -1 for random a. For n = 3 mod 4, which all generated primes are, this is Miller-Rabin
 * with nothing that depends on n. For the others it is Euler's criterion, which catches a damaged or mistaken key. */
static hermes_status test(struct number n, size_t witnesses, bool *prime)
{
    AUTO_WORKSPACE struct workspace space = {0};
    AUTO(hermes_modulus_free) struct hermes_modulus *modulus = NULL;
    struct number powers[WITNESSES];
    struct number exponents[WITNESSES];

    *prime = n.limbs[0] & 1;
    if (!*prime)
        return HERMES_OK;
    TRY(hermes_modulus_new(&modulus, n.limbs, n.size));

    struct number one = paillier_num_small(&space, 1);
    struct number minus_one = paillier_num_sub(&space, n, one);
    struct number half = paillier_num_shift_right(&space, n, 1);
    for (size_t i = 0; i < witnesses; i++) {
        powers[i] = paillier_num_random_below(&space, n);
        exponents[i] = half;
    }
    paillier_num_powers(&space, modulus, powers, exponents, n.size * GMP_NUMB_BITS, witnesses);
    for (size_t i = 0; i < witnesses; i++) {
        bool is_one = paillier_num_equal(&space, powers[i], one);
        bool is_minus_one = paillier_num_equal(&space, powers[i], minus_one);
        *prime &= is_one | is_minus_one;
    }
    return space.status;
}

static hermes_status test_fully(struct number n, bool safe, bool *prime)
{
    AUTO_WORKSPACE struct workspace space = {0};
    struct number half = paillier_num_shift_right(&space, n, 1);

    TRY(space.status);
    TRY(test(n, 1, prime));
    if (*prime && safe)
        TRY(test(half, WITNESSES, prime));
    return *prime ? test(n, WITNESSES, prime) : HERMES_OK;
}

/* Every candidate is drawn afresh, so the time spent on rejected ones says nothing about the one that is kept. */
static hermes_status generate(const struct small_primes *small, size_t bits, bool safe, uint8_t *out)
{
    const mp_limb_t top_two_bits = (mp_limb_t)3 << (GMP_NUMB_BITS - 2); /* so that pq has its full length */
    const mp_limb_t low_bits = safe ? 7 : 3;                            /* 3 mod 4, and so is half of a safe prime */
    AUTO_WORKSPACE struct workspace space = {0};
    struct number candidate = paillier_num_random(&space, bits);

    TRY(space.status);
    for (bool prime = false; !prime;) {
        randombytes_buf(candidate.limbs, candidate.size * LIMB_SIZE);
        candidate.limbs[0] |= low_bits;
        candidate.limbs[candidate.size - 1] |= top_two_bits;
        if (survives_sieve(small, candidate, safe))
            TRY(test_fully(candidate, safe, &prime));
    }
    number_write(out, bits / BYTE_BITS, candidate);
    return HERMES_OK;
}

hermes_status paillier_primes_generate(unsigned bits, bool safe, struct hermes_buffer *primes)
{
    struct small_primes small;

    TRY(paillier_check_bits(bits));
    REQUIRE(primes->secret, HERMES_ERR_INVALID, "primes need a secret buffer");

    uint8_t *out = hermes_write_space(primes, bits / BYTE_BITS);
    REQUIRE_MEMORY(out);
    list_odd_primes(&small);
    TRY(generate(&small, bits / 2, safe, out));
    return generate(&small, bits / 2, safe, out + bits / 2 / BYTE_BITS);
}

hermes_status paillier_primes_read(struct workspace *space, struct hermes_bytes primes, bool safe, struct number *p,
                                   struct number *q)
{
    size_t size = primes.size / 2;
    bool p_prime = false;
    bool q_prime = false;

    TRY(paillier_check_bits(primes.size * BYTE_BITS));
    REQUIRE(primes.data[0] & primes.data[size] & 0x80, HERMES_ERR_INVALID, "the primes are not of equal length");
    *p = paillier_num_read(space, primes.data, size);
    *q = paillier_num_read(space, primes.data + size, size);
    TRY(space->status);
    TRY(test_fully(*p, safe, &p_prime));
    TRY(test_fully(*q, safe, &q_prime));
    REQUIRE(p_prime && q_prime && !paillier_num_equal(space, *p, *q), HERMES_ERR_INVALID,
            "a key needs two different %sprimes", safe ? "safe " : "");
    return space->status;
}
