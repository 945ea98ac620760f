#include "engine/key.h"

#include <sodium.h>
#include <string.h>

#include <hermes/flow.h>

static void take_fingerprint(uint8_t out[HASH_SIZE], const struct key_file *file)
{
    const struct membership *membership = &file->membership;
    crypto_generichash_state state;

    crypto_generichash_init(&state, NULL, 0, HASH_SIZE);
    crypto_generichash_update(&state, file->identity->public.channel.bytes, PUBLIC_KEY_SIZE);
    crypto_generichash_update(&state, membership->roster->key_id.bytes, HASH_SIZE);
    crypto_generichash_update(&state, membership->roster->envelope.stamp.hash, HASH_SIZE);
    crypto_generichash_update(&state, membership->admins->envelope.stamp.hash, HASH_SIZE);
    for (size_t i = 0; i < file->resolution_count; i++) {
        const char *numeric = file->resolutions[i].numeric;

        crypto_generichash_update(&state, (const uint8_t *)numeric, strlen(numeric) + 1);
    }
    crypto_generichash_final(&state, out, HASH_SIZE);
}

hermes_status client_key_new(struct client_key **out, struct client_pool *pool, struct key_file *file)
{
    AUTO(key_file_free) struct key_file *owned = file;
    struct client_key *key = malloc(sizeof *key);

    REQUIRE_MEMORY(key);
    *key = (struct client_key){.references = 1, .pool = pool, .file = TAKE(owned)};
    take_fingerprint(key->fingerprint, key->file);
    *out = key;
    return HERMES_OK;
}

struct client_key *client_key_keep(struct client_key *key)
{
    key->references++;
    return key;
}

void client_key_release(struct client_key *key)
{
    if (!key || --key->references > 0)
        return;
    key_file_free(key->file);
    free(key);
}

const struct key_file *client_key_file(const struct client_key *key)
{
    return key->file;
}

const struct key_params *client_key_params(const struct client_key *key)
{
    return &key->file->membership.roster->params;
}
