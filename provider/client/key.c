#include "key.h"

#include <hermes/flow.h>

DEFINE_AUTO(struct key_file, key_file_free)

hermes_status client_key_new(struct client_key **out, struct client_pool *pool, struct key_file *file)
{
    AUTO(key_file_free) struct key_file *owned = file;
    struct client_key *key = malloc(sizeof *key);

    REQUIRE_MEMORY(key);
    *key = (struct client_key){.references = 1, .pool = pool, .file = TAKE(owned)};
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

bool client_key_is_tls_only(const struct client_key *key)
{
    return (key->file->permissions & (ALLOW_TLS | ALLOW_SIGN | ALLOW_DECRYPT)) == ALLOW_TLS;
}
