/* Replaces libsodium's randomness with a seeded stream, so that a failing run can be repeated. One thread only. */
#pragma once

#include <sodium.h>
#include <stdlib.h>
#include <string.h>

static struct {
    uint64_t seed, draws, unused[2];
} seeded_state;

static inline void seeded_fill(void *out, size_t size)
{
    seeded_state.draws++;
    randombytes_buf_deterministic(out, size, (const unsigned char *)&seeded_state);
}

static inline uint32_t seeded_u32(void)
{
    uint32_t value;

    seeded_fill(&value, sizeof value);
    return value;
}

static inline const char *seeded_name(void)
{
    return "seeded";
}

static inline void seed_randomness(uint64_t seed)
{
    static randombytes_implementation stream = {
        .implementation_name = seeded_name, .random = seeded_u32, .buf = seeded_fill};

    if (randombytes_set_implementation(&stream) != 0 || sodium_init() < 0)
        abort();
    seeded_state.seed = seed;
    seeded_state.draws = 0;
}
