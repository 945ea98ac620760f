#include "remote.h"

#include "async.h"

static void log_notice(void *context, const char *line)
{
    const struct provider *provider = context;

    log_line(provider->runtime->log, line);
}

static hermes_status prepare(struct client_hooks *hooks, const struct key *key)
{
    REQUIRE(key->split, HERMES_ERR_INVALID, "this is only a public key");
    *hooks = (struct client_hooks){
        .context = key->provider, .wait = async_can_pause() ? async_wait : NULL, .notice = log_notice};
    return HERMES_OK;
}

/* A bad request, such as a ciphertext out of range, may be a stranger's doing and says nothing about the nodes. */
static hermes_status logged(const struct key *key, hermes_status status)
{
    if (status != HERMES_OK && status != HERMES_ERR_INVALID)
        log_line(key->provider->runtime->log, hermes_error_message());
    return status;
}

static hermes_status sign_handshake(struct client_key *key, const struct operation *operation,
                                    struct hermes_bytes message, uint8_t *signature, const struct client_hooks *hooks)
{
    struct operation handshake = *operation;

    handshake.kind = operation->kind == OPERATION_PSS ? OPERATION_TLS_PSS : OPERATION_TLS_PKCS1;
    handshake.data = message;
    return client_sign(key, &handshake, signature, hooks);
}

hermes_status remote_sign(const struct key *key, const struct operation *operation, struct hermes_bytes message,
                          uint8_t *signature)
{
    struct client_hooks hooks;

    TRY(prepare(&hooks, key));
    if (is_tls_server_message(message, NULL))
        return logged(key, sign_handshake(key->split, operation, message, signature, &hooks));

    hermes_status status = client_sign(key->split, operation, signature, &hooks);
    if (status == HERMES_ERR_DENIED && is_dhe_key_exchange(message))
        hermes_error_set("%s. The server has DH parameters of its own, and \"tls\" covers only the standard groups: "
                         "remove them, or use those of 'openssl genpkey -genparam -algorithm DH -pkeyopt "
                         "group:ffdhe2048'",
                         hermes_error_message());
    return logged(key, status);
}

hermes_status remote_decrypt(const struct key *key, struct hermes_bytes ciphertext, uint8_t *block)
{
    struct client_hooks hooks;

    TRY(prepare(&hooks, key));
    return logged(key, client_decrypt(key->split, ciphertext, block, &hooks));
}

hermes_status remote_rejection_secret(const struct key *key, uint8_t secret[REJECTION_SECRET_SIZE])
{
    struct client_hooks hooks;

    TRY(prepare(&hooks, key));
    return logged(key, client_rejection_secret(key->split, secret, &hooks));
}
