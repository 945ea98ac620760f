#include "remote.h"

#include "async.h"
#include "decryption.h"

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

hermes_status remote_sign(const struct provider_key *key, const struct signing *signing, uint8_t *signature)
{
    struct client_hooks hooks;

    TRY(prepare(&hooks, key));
    return log_failure(key->provider->runtime->log, signing_perform(signature, key->split, signing, &hooks));
}

hermes_status remote_decrypt(const struct provider_key *key, struct hermes_bytes ciphertext, uint8_t *block)
{
    struct client_hooks hooks;

    TRY(prepare(&hooks, key));
    return log_failure(key->provider->runtime->log, client_decrypt(key->split, ciphertext, block, &hooks));
}

hermes_status remote_decrypt_pkcs1(const struct provider_key *key, struct hermes_bytes ciphertext, uint8_t *block,
                                   size_t *message_size)
{
    struct client_hooks hooks;

    TRY(prepare(&hooks, key));
    return log_failure(key->provider->runtime->log, decrypt_pkcs1(key->split, ciphertext, block, message_size, &hooks));
}
