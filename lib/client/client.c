#include <client/client.h>

#include <string.h>

#include <hermes/clock.h>
#include <hermes/flow.h>

#include "attempt.h"

static void call_free(struct client_call *call)
{
    hermes_buffer_free(&call->operation);
    free(call->x);
    free(call->y);
    if (call->blinding)
        blinding_free(call->blinding);
}

void client_call_abandon(struct client_call *call)
{
    attempt_free(call->attempt);
    call_free(call);
}

static hermes_status call_start(struct client_call *call, const struct client_key *key,
                                const struct client_hooks *hooks)
{
    uint64_t now = hermes_now_us();

    *call = (struct client_call){
        .key = key,
        .hooks = hooks,
        .x = malloc(client_key_params(key)->size),
        .y = malloc(client_key_params(key)->size),
        .started = now,
        .deadline = now + (uint64_t)key->file->deadline_ms * US_PER_MS,
    };
    REQUIRE(call->x && call->y, HERMES_ERR_MEMORY, "out of memory");
    return HERMES_OK;
}

static hermes_status operate(struct client_call *call, const struct operation *operation)
{
    operation_write(&call->operation, operation);
    TRY(hermes_buffer_status(&call->operation));
    return call_run(call);
}

hermes_status client_sign(struct client_key *key, const struct operation *operation, uint8_t *signature,
                          const struct client_hooks *hooks)
{
    const struct key_params *params = client_key_params(key);
    CLEANUP(call_free) struct client_call call;

    TRY(call_start(&call, key, hooks));
    TRY(operation_input(call.x, operation, params, client_pool_hashes(key->pool)));
    TRY(operate(&call, operation));
    memcpy(signature, call.y, params->size);
    return HERMES_OK;
}

/* Leaves the blinded root in the call's y. */
static hermes_status decrypt_blinded(struct client_call *call, struct hermes_bytes ciphertext)
{
    struct operation operation = {.kind = OPERATION_RAW, .data = {call->x, client_key_params(call->key)->size}};
    struct key_knowledge known;

    TRY(pool_recall(&known, call->key));
    hermes_status status = blinding_new(&call->blinding, call->x, known.view->scheme, ciphertext);
    view_release(known.view);
    TRY(status);
    return operate(call, &operation);
}

hermes_status client_decrypt(struct client_key *key, struct hermes_bytes ciphertext, uint8_t *block,
                             const struct client_hooks *hooks)
{
    CLEANUP(call_free) struct client_call call;

    TRY(call_start(&call, key, hooks));
    TRY(decrypt_blinded(&call, ciphertext));
    return blinding_remove(call.blinding, block, call.y);
}

hermes_status client_rejection_secret(struct client_key *key, uint8_t secret[REJECTION_SECRET_SIZE],
                                      const struct client_hooks *hooks)
{
    if (pool_recall_secret(key, secret))
        return HERMES_OK;

    const struct key_params *params = client_key_params(key);
    CLEANUP(call_free) struct client_call call;

    TRY(call_start(&call, key, hooks));
    rejection_ciphertext(call.y, params); /* y is free until the result comes */
    TRY(decrypt_blinded(&call, HERMES_BYTES(call.y, params->size)));

    AUTO_SECRET uint8_t *block = hermes_secret_alloc(params->size);
    REQUIRE_MEMORY(block);
    TRY(blinding_remove(call.blinding, block, call.y));
    rejection_secret(secret, params, block);
    pool_store_secret(key, secret);
    return HERMES_OK;
}
