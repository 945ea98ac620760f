#include <hermes/openssl_memory.h>

#include <openssl/crypto.h>
#include <stdint.h>
#include <string.h>

#include <hermes/cli.h>
#include <hermes/secret.h>

enum {
    SIZE_PREFIX = 16 /* keeps the alignment of the block */
};

#define CALLER __attribute__((unused)) const char *file, __attribute__((unused)) int line

static void *allocate(size_t size, CALLER)
{
    uint8_t *block = size < SIZE_MAX - SIZE_PREFIX ? hermes_secret_alloc(SIZE_PREFIX + size) : NULL;

    return block ? (uint8_t *)memcpy(block, &size, sizeof size) + SIZE_PREFIX : NULL;
}

static void release(void *pointer, CALLER)
{
    if (pointer)
        hermes_secret_free((uint8_t *)pointer - SIZE_PREFIX);
}

static void *reallocate(void *pointer, size_t size, const char *file, int line)
{
    void *moved = size ? allocate(size, file, line) : NULL;
    size_t old_size;

    if (pointer && moved) {
        memcpy(&old_size, (uint8_t *)pointer - SIZE_PREFIX, sizeof old_size);
        memcpy(moved, pointer, old_size < size ? old_size : size);
    }
    if (moved || size == 0)
        release(pointer, file, line);
    return moved;
}

/* OpenSSL's own secure heap covers the numbers of a key, but neither the buffers in which its decoders hold the same,
 * nor the copy of a scalar that it frees unwiped after multiplying a point. */
void openssl_memory_protect(void)
{
    if (!CRYPTO_set_mem_functions(allocate, reallocate, release))
        cli_warn("OpenSSL has started already, so it may leave parts of the key in memory that is not locked");
}
