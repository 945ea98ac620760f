#pragma once

#include <client/client.h>

struct client_key {
    atomic_uint references;
    struct client_pool *pool;
    struct key_file *file;
};
