#include "remote.h"

#include "async.h"

static void log_notice(void *context, const char *line)
{
    const struct provider *provider = context;

    log_line(provider->runtime->log, line);
}

static hermes_status prepare(struct client_hooks *hooks, const struct provider_key *key)
{
    REQUIRE(key->split, HERMES_ERR_INVALID, "this is only a public key");
    *hooks = (struct client_hooks){
        .context = key->provider, .wait = async_can_pause() ? async_wait : NULL, .notice = log_notice};
    return HERMES_OK;
}

/* A bad request, such as a ciphertext out of range, may be a stranger's doing and says nothing about the nodes. */
static hermes_status logged(const struct provider_key *key, hermes_status status)
{
    if (status != HERMES_OK && status != HERMES_ERR_INVALID)
        log_line(key->provider->runtime->log, hermes_error_message());
    return status;
}

hermes_status remote_sign(const struct provider_key *key, const struct signing *signing, uint8_t *signature)
{
    struct client_hooks hooks;

    TRY(prepare(&hooks, key));
    return logged(key, signing_perform(signature, key->split, signing, &hooks));
}

hermes_status remote_decrypt(const struct provider_key *key, struct hermes_bytes ciphertext, uint8_t *block)
{
    struct client_hooks hooks;

    TRY(prepare(&hooks, key));
    return logged(key, client_decrypt(key->split, ciphertext, block, &hooks));
}

hermes_status remote_rejection_secret(const struct provider_key *key, uint8_t secret[REJECTION_SECRET_SIZE])
{
    struct client_hooks hooks;

    TRY(prepare(&hooks, key));
    return logged(key, client_rejection_secret(key->split, secret, &hooks));
}
