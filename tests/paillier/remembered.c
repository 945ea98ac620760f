/* For fuzz targets whose every input replays a seeded exchange: the linker sends the costly functions here, and they
 * are computed only for arguments that are new. Their results stay what they would have been. */
#include <sodium.h>

#include <hermes/modexp.h>

#include "keys.h"

enum {
    ENTRIES = 1 << 13,
    MOST_LIMBS = 2 * PAILLIER_DEFAULT_BITS / GMP_NUMB_BITS
};

struct entry {
    uint8_t arguments[crypto_generichash_BYTES];
    bool known;
    mp_limb_t results[LANES][MOST_LIMBS];
};

/* The entry for these arguments, which takes the place of another if it is new. */
static struct entry *look_up(const struct hermes_bytes *arguments, size_t count)
{
    static struct entry entries[ENTRIES];
    uint8_t hash[crypto_generichash_BYTES];
    crypto_generichash_state state;

    crypto_generichash_init(&state, NULL, 0, sizeof hash);
    for (size_t i = 0; i < count; i++) {
        crypto_generichash_update(&state, (const uint8_t *)&arguments[i].size, sizeof arguments[i].size);
        crypto_generichash_update(&state, arguments[i].data, arguments[i].size);
    }
    crypto_generichash_final(&state, hash, sizeof hash);

    struct entry *entry = &entries[(hash[0] << 8 | hash[1]) % ENTRIES];
    entry->known &= memcmp(entry->arguments, hash, sizeof hash) == 0;
    memcpy(entry->arguments, hash, sizeof hash);
    return entry;
}

__typeof__(hermes_modexp_batch) __real_hermes_modexp_batch, __wrap_hermes_modexp_batch;
__typeof__(hermes_modexp_product_var) __real_hermes_modexp_product_var, __wrap_hermes_modexp_product_var;
__typeof__(paillier_primes_generate) __real_paillier_primes_generate, __wrap_paillier_primes_generate;

hermes_status __wrap_hermes_modexp_batch(const struct hermes_modulus *modulus, const struct hermes_modexp_job *jobs,
                                         size_t count, size_t exponent_bits)
{
    size_t size = hermes_modulus_limbs(modulus) * LIMB_SIZE;
    struct hermes_bytes arguments[1 + 2 * LANES] = {HERMES_BYTES(hermes_modulus_value(modulus), size)};

    assert_true(count <= LANES && hermes_modulus_limbs(modulus) <= MOST_LIMBS);
    for (size_t i = 0; i < count; i++) {
        arguments[1 + 2 * i] = HERMES_BYTES(jobs[i].base, size);
        arguments[2 + 2 * i] = HERMES_BYTES(jobs[i].exponent, limbs_for_bits(exponent_bits) * LIMB_SIZE);
    }

    struct entry *entry = look_up(arguments, 1 + 2 * count);
    if (!entry->known) {
        TRY(__real_hermes_modexp_batch(modulus, jobs, count, exponent_bits));
        for (size_t i = 0; i < count; i++)
            memcpy(entry->results[i], jobs[i].result, size);
        entry->known = true;
    }
    for (size_t i = 0; i < count; i++)
        memcpy(jobs[i].result, entry->results[i], size);
    return HERMES_OK;
}

hermes_status __wrap_hermes_modexp_product_var(const struct hermes_modulus *modulus, mp_limb_t *result,
                                               const struct hermes_power *powers, size_t count)
{
    size_t size = hermes_modulus_limbs(modulus) * LIMB_SIZE;

    assert_true(count == 2 && hermes_modulus_limbs(modulus) <= MOST_LIMBS);
    struct hermes_bytes arguments[] = {HERMES_BYTES(hermes_modulus_value(modulus), size),
                                       HERMES_BYTES(powers[0].base, size), HERMES_BYTES(powers[1].base, size),
                                       HERMES_BYTES(powers[0].exponent, powers[0].exponent_limbs * LIMB_SIZE),
                                       HERMES_BYTES(powers[1].exponent, powers[1].exponent_limbs * LIMB_SIZE)};

    struct entry *entry = look_up(arguments, COUNT_OF(arguments));
    if (!entry->known)
        TRY(__real_hermes_modexp_product_var(modulus, entry->results[0], powers, count));
    entry->known = true;
    memcpy(result, entry->results[0], size);
    return HERMES_OK;
}

/* No input has a say in the primes: a run's leader always draws from the same seed, and safe ones are stored. */
hermes_status __wrap_paillier_primes_generate(unsigned bits, bool safe, struct hermes_buffer *primes)
{
    static uint8_t found[PAILLIER_DEFAULT_BITS / BYTE_BITS];

    assert_true(bits == PAILLIER_DEFAULT_BITS && primes->size == 0);
    if (safe)
        return hermes_file_read(SAFE_PRIMES, sizeof found, primes);
    if (found[0]) {
        hermes_write(primes, found, sizeof found);
        return hermes_buffer_status(primes);
    }
    TRY(__real_paillier_primes_generate(bits, safe, primes));
    memcpy(found, primes->data, sizeof found);
    return HERMES_OK;
}
