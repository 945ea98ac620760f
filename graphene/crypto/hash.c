#include <hermes/graphene_toolkit.h>

#include <sodium.h>
#include <string.h>

static void absorb(crypto_generichash_state *state, const struct hermes_bytes *parts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        crypto_generichash_update(state, parts[i].data, parts[i].size);
}

void graphene_hash(uint8_t out[GRAPHENE_HASH_SIZE], const struct hermes_bytes *parts, size_t count)
{
    crypto_generichash_state state;

    crypto_generichash_init(&state, NULL, 0, GRAPHENE_HASH_SIZE);
    absorb(&state, parts, count);
    crypto_generichash_final(&state, out, GRAPHENE_HASH_SIZE);
    sodium_memzero(&state, sizeof state);
}

void graphene_prf(uint8_t *out, size_t size, struct hermes_bytes key, const char *label,
                  const struct hermes_bytes *parts, size_t count)
{
    crypto_generichash_state state;

    crypto_generichash_init(&state, key.data, key.size, size);
    crypto_generichash_update(&state, (const uint8_t *)label, strlen(label) + 1);
    absorb(&state, parts, count);
    crypto_generichash_final(&state, out, size);
    sodium_memzero(&state, sizeof state);
}
