/* Groups 14 and 15 of RFC 3526: safe primes, in which 2 generates the squares. Exponents are short (RFC 7919, 5.2). */
#include <limits.h>
#include <pthread.h>

#include <hermes/modexp.h>

#include "crypto/dh.h"
#include "crypto/libraries.h"

enum {
    GENERATOR = 2,
    MAX_LIMBS = GRAPHENE_MAX_DH_SIZE / sizeof(mp_limb_t),
    EXPONENT_LIMBS = GRAPHENE_MAX_DH_SECRET_SIZE / sizeof(mp_limb_t),
    BATCH = 32
};

struct workspace {
    mp_limb_t exponent[EXPONENT_LIMBS];
    struct hermes_modexp_job powers[BATCH];
    uint8_t *destinations[BATCH];
    size_t count;
    mp_limb_t values[][MAX_LIMBS];
};

static struct hermes_modulus *prime14, *prime15;

static void load_prime(struct hermes_modulus **out, BIGNUM *(*published)(BIGNUM *), size_t size)
{
    AUTO(BN_clear_free) BIGNUM *prime = published(NULL);
    uint8_t bytes[GRAPHENE_MAX_DH_SIZE];
    mp_limb_t limbs[MAX_LIMBS];

    if (!prime || BN_bn2binpad(prime, bytes, (int)size) < 0)
        return;
    hermes_limbs_from_bytes(limbs, size / sizeof *limbs, bytes, size);
    IGNORE(hermes_modulus_new(out, limbs, size / sizeof *limbs)); /* a failure leaves NULL, which users report */
}

static void load_primes(void)
{
    load_prime(&prime14, BN_get_rfc3526_prime_2048, graphene_modp14.public_size);
    load_prime(&prime15, BN_get_rfc3526_prime_3072, graphene_modp15.public_size);
}

static const struct hermes_modulus *prime_of(const struct graphene_dh_key *key)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, load_primes);
    return key->group == &graphene_modp14 ? prime14 : prime15;
}

static struct workspace *workspace_new(const struct graphene_dh_key *key, size_t count)
{
    struct workspace *work = hermes_secret_alloc(sizeof *work + (count < BATCH ? count : BATCH) * sizeof *work->values);

    if (work)
        hermes_limbs_from_bytes(work->exponent, EXPONENT_LIMBS, key->secret, key->group->secret_size);
    return work;
}

/* Queues the value in the next free place. */
static void queue_power(struct workspace *work, uint8_t *destination)
{
    mp_limb_t *value = work->values[work->count];

    work->powers[work->count] = (struct hermes_modexp_job){value, value, work->exponent};
    work->destinations[work->count++] = destination;
}

/* Results keep their leading zeros, which would otherwise show in the time taken to hash them. */
static hermes_status run_powers(struct workspace *work, const struct graphene_dh_key *key)
{
    const struct hermes_modulus *prime = prime_of(key);

    if (work->count > 0)
        TRY(hermes_modexp_batch(prime, work->powers, work->count, CHAR_BIT * key->group->secret_size));
    for (size_t i = 0; i < work->count; i++)
        hermes_limbs_to_bytes(work->destinations[i], key->group->shared_size, work->values[i],
                              hermes_modulus_limbs(prime));
    work->count = 0;
    return HERMES_OK;
}

static hermes_status derive_public(struct graphene_dh_key *key)
{
    AUTO_SECRET struct workspace *work = workspace_new(key, 1);

    REQUIRE_MEMORY(prime_of(key) ? work : NULL);
    work->values[0][0] = GENERATOR;
    queue_power(work, key->public_value);
    return run_powers(work, key);
}

/* The squares are the subgroup of prime order. p - 1 is not among them, since p = 3 mod 4. */
static bool is_in_subgroup(const mp_limb_t *value, const struct hermes_modulus *prime)
{
    mp_size_t limbs = (mp_size_t)hermes_modulus_limbs(prime);
    mpz_t y, p;

    mpz_roinit_n(y, value, limbs);
    mpz_roinit_n(p, hermes_modulus_value(prime), limbs);
    return mpz_cmp_ui(y, 1) > 0 && mpz_cmp(y, p) < 0 && mpz_jacobi(y, p) == 1;
}

static hermes_status agree(const struct graphene_dh_key *key, struct graphene_dh_job *jobs, size_t count)
{
    const struct hermes_modulus *prime = prime_of(key);
    AUTO_SECRET struct workspace *work = workspace_new(key, count);

    REQUIRE_MEMORY(prime ? work : NULL);
    for (struct graphene_dh_job *job = jobs; job < jobs + count; job++) {
        if (job->status != HERMES_OK)
            continue;
        mp_limb_t *value = work->values[work->count];
        hermes_limbs_from_bytes(value, hermes_modulus_limbs(prime), job->peer.data, job->peer.size);
        if (is_in_subgroup(value, prime))
            queue_power(work, job->shared);
        else
            job->status = HERMES_ERR_VERIFY;
        if (work->count == BATCH)
            TRY(run_powers(work, key));
    }
    return run_powers(work, key);
}

const struct graphene_group graphene_modp14 = {"MODP14", 256 / 8, 2048 / 8, 2048 / 8, derive_public, agree};
const struct graphene_group graphene_modp15 = {"MODP15", 320 / 8, 3072 / 8, 3072 / 8, derive_public, agree};
