/* The pool's life, and a lock that survives fork() without pthread_atfork, which a module must not use in its host. */
#include "pool.h"

#include <pthread.h>
#include <sodium.h>

#include <hermes/flow.h>

/* Lives in memory that a forked child finds zeroed, and a mutex of zeros is an unlocked one. */
struct gate {
    pthread_mutex_t mutex;
    bool entered_by_this_process;
};

struct client_pool {
    struct gate *gate;
    atomic_bool changing; /* a child that finds this set was forked while another thread was inside */
    struct pool_contents contents;
    struct hashes hashes;
};

hermes_status client_pool_new(struct client_pool **out, OSSL_LIB_CTX *library)
{
    REQUIRE(sodium_init() >= 0, HERMES_ERR_SYSTEM, "cannot start libsodium");
    AUTO_FREE struct client_pool *pool = calloc(1, sizeof *pool);
    REQUIRE_MEMORY(pool);
    pool->gate = hermes_secret_alloc_wipe_on_fork(sizeof *pool->gate);
    REQUIRE_MEMORY(pool->gate);
    pool->hashes.library = library;
    *out = TAKE(pool);
    return HERMES_OK;
}

void client_pool_free(struct client_pool *pool)
{
    if (!pool)
        return;

    struct pool_contents *contents = pool_enter(pool);
    link_list_free(contents->links);
    route_list_free(contents->routes);
    key_list_free(contents->keys);
    pool_leave(pool);

    hashes_clear(&pool->hashes);
    hermes_secret_free(pool->gate);
    free(pool);
}

struct hashes *client_pool_hashes(struct client_pool *pool)
{
    return &pool->hashes;
}

/* The parent's links are no use to a child, but what it has learnt is. Lists that may be half changed are leaked. */
static void inherit(struct client_pool *pool, bool torn)
{
    if (torn)
        pool->contents = (struct pool_contents){0};
    link_list_free(TAKE(pool->contents.links));
    pool->gate->entered_by_this_process = true;
}

struct pool_contents *pool_enter(struct client_pool *pool)
{
    pthread_mutex_lock(&pool->gate->mutex);
    bool torn = atomic_exchange(&pool->changing, true);
    if (!pool->gate->entered_by_this_process)
        inherit(pool, torn);
    return &pool->contents;
}

void pool_leave(struct client_pool *pool)
{
    atomic_store_explicit(&pool->changing, false, memory_order_release);
    pthread_mutex_unlock(&pool->gate->mutex);
}
