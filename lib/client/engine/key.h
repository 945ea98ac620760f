#pragma once

#include <client/client.h>

struct client_key {
    atomic_uint references;
    struct client_pool *pool;
    struct key_file *file;
    uint8_t fingerprint[HASH_SIZE]; /* the same each time that one file is loaded; the engine knows the key by it */
};
