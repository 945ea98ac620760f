/* The private operations, as errands for the pool. */
#include <client/client.h>

#include <string.h>

#include "driver/pool.h"

/* On the heap, so that it can be freed if the call is abandoned. */
struct work {
    struct hermes_buffer operation; /* encoded */
    struct blinding *blinding;
    uint8_t x[KEY_MAX_SIZE];
    uint8_t y[KEY_MAX_SIZE];
};

static void work_free(void *memory)
{
    struct work *work = memory;

    hermes_buffer_free(&work->operation);
    if (work->blinding)
        blinding_free(work->blinding);
    free(work);
}
DEFINE_AUTO(struct work, work_free)

static hermes_status operate(struct work *work, struct client_key *key, const struct operation *operation,
                             const struct client_hooks *hooks)
{
    operation_write(&work->operation, operation);
    TRY(hermes_buffer_status(&work->operation));
    return pool_run(
        &(struct errand){key, hermes_buffer_bytes(&work->operation), work->x, work->y, hooks, work_free, work});
}

hermes_status client_sign(struct client_key *key, const struct operation *operation, uint8_t *signature,
                          const struct client_hooks *hooks)
{
    const struct key_params *params = client_key_params(key);
    AUTO(work_free) struct work *work = calloc(1, sizeof *work);

    REQUIRE_MEMORY(work);
    TRY(operation_input(work->x, operation, params, client_pool_hashes(key->pool)));
    TRY(operate(work, key, operation, hooks));
    memcpy(signature, work->y, key_result_size(params));
    return HERMES_OK;
}

/* Enters the pool. Returns NULL, with the message set, if the key cannot be used. */
static struct known_key *enter_for(struct client_key *key, hermes_status *status)
{
    struct known_key *known = NULL;

    *status = known_key_get(&known, &pool_enter(key->pool)->keys, key);
    return *status == HERMES_OK ? known : NULL;
}

/* Leaves the blinded root in the work's y. */
static hermes_status decrypt_blinded(struct work *work, struct client_key *key, struct hermes_bytes ciphertext,
                                     const struct client_hooks *hooks)
{
    struct operation operation = {.kind = OPERATION_RAW, .data = {work->x, client_key_params(key)->size}};
    hermes_status status;
    const struct known_key *known = enter_for(key, &status);
    struct view *view = known ? view_keep(known->view) : NULL;

    pool_leave(key->pool);
    if (view)
        status = blinding_new(&work->blinding, work->x, view->scheme, ciphertext);
    view_release(view);
    TRY(status);
    return operate(work, key, &operation, hooks);
}

hermes_status client_decrypt(struct client_key *key, struct hermes_bytes ciphertext, uint8_t *block,
                             const struct client_hooks *hooks)
{
    AUTO(work_free) struct work *work = calloc(1, sizeof *work);

    REQUIRE_MEMORY(work);
    TRY(decrypt_blinded(work, key, ciphertext, hooks));
    return blinding_remove(work->blinding, block, work->y);
}

static bool recall_rejection_secret(struct client_key *key, uint8_t secret[REJECTION_SECRET_SIZE])
{
    hermes_status status;
    const struct known_key *known = enter_for(key, &status);
    bool found = known && known->rejection_secret;

    if (found)
        memcpy(secret, known->rejection_secret, REJECTION_SECRET_SIZE);
    pool_leave(key->pool);
    return found;
}

static void store_rejection_secret(struct client_key *key, const uint8_t secret[REJECTION_SECRET_SIZE])
{
    hermes_status status;
    struct known_key *known = enter_for(key, &status);

    if (known && !known->rejection_secret && (known->rejection_secret = hermes_secret_alloc(REJECTION_SECRET_SIZE)))
        memcpy(known->rejection_secret, secret, REJECTION_SECRET_SIZE);
    pool_leave(key->pool);
}

hermes_status client_rejection_secret(struct client_key *key, uint8_t secret[REJECTION_SECRET_SIZE],
                                      const struct client_hooks *hooks)
{
    if (recall_rejection_secret(key, secret))
        return HERMES_OK;

    const struct key_params *params = client_key_params(key);
    AUTO(work_free) struct work *work = calloc(1, sizeof *work);

    REQUIRE_MEMORY(work);
    rejection_ciphertext(work->y, params); /* y is free until the result comes */
    TRY(decrypt_blinded(work, key, HERMES_BYTES(work->y, params->size), hooks));

    AUTO_SECRET uint8_t *block = hermes_secret_alloc(params->size);
    REQUIRE_MEMORY(block);
    TRY(blinding_remove(work->blinding, block, work->y));
    rejection_secret(secret, params, block);
    store_rejection_secret(key, secret);
    return HERMES_OK;
}
