/* The arithmetic of a dealer who does not follow the rules. */
#pragma once

#include "p256/point.h"
#include "rsa/group.h"
#include "rsa/residue.h"
#include "world.h"

static inline void number_read(mpz_t out, const uint8_t *bytes, size_t size)
{
    mpz_import(out, size, 1, 1, 0, 0, bytes);
}

/* In two's complement. */
static inline void number_write(uint8_t *bytes, size_t size, const mpz_t number)
{
    AUTO_MPZ(low);

    mpz_fdiv_r_2exp(low, number, 8 * size);
    sodium_memzero(bytes, size);
    mpz_export(bytes + size - bytes_for_bits(mpz_sizeinbase(low, 2)), NULL, 1, 1, 0, 0, low);
}

/* N, g, and g to the secret. */
static inline void public_numbers(mpz_t modulus, mpz_t g, mpz_t secret_power, struct world *world)
{
    AUTO_GROUP struct group group = {0};

    number_read(modulus, world->params.modulus, world->params.size);
    MUST(world, group_open(&group, world->scheme));
    mpz_import(g, world->scheme->rsa->limbs, -1, sizeof(mp_limb_t), 0, 0, group.g);
    MUST(world, group_secret_power(group.g, &group));
    mpz_import(secret_power, world->scheme->rsa->limbs, -1, sizeof(mp_limb_t), 0, 0, group.g);
}
