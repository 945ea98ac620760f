#include <hermes/openssl_memory.h>

#include <openssl/crypto.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <hermes/cli.h>
#include <hermes/secret.h>

enum {
    SIZE_PREFIX = 16 /* keeps the alignment of the block */
};

static bool locked;

#define CALLER __attribute__((unused)) const char *file, __attribute__((unused)) int line

static void *allocate(size_t size, CALLER)
{
    uint8_t *block = size < SIZE_MAX - SIZE_PREFIX ? (locked ? hermes_secret_alloc : malloc)(SIZE_PREFIX + size) : NULL;

    return block ? (uint8_t *)memcpy(block, &size, sizeof size) + SIZE_PREFIX : NULL;
}

static size_t size_of(const void *pointer)
{
    size_t size;

    memcpy(&size, (const uint8_t *)pointer - SIZE_PREFIX, sizeof size);
    return size;
}

static void release(void *pointer, CALLER)
{
    if (!pointer)
        return;
    explicit_bzero(pointer, size_of(pointer));
    (locked ? hermes_secret_free : free)((uint8_t *)pointer - SIZE_PREFIX);
}

static void *reallocate(void *pointer, size_t size, const char *file, int line)
{
    void *moved = size ? allocate(size, file, line) : NULL;

    if (pointer && moved)
        memcpy(moved, pointer, size_of(pointer) < size ? size_of(pointer) : size);
    if (moved || size == 0)
        release(pointer, file, line);
    return moved;
}

static void install(void)
{
    if (!CRYPTO_set_mem_functions(allocate, reallocate, release))
        cli_warn("OpenSSL has started already, so it may leave secrets in memory that is not locked or wiped");
}

/* OpenSSL's own secure heap covers the numbers of a key, but not the buffers in which its decoders hold the same. */
void openssl_memory_protect(void)
{
    if (locked)
        return;
    locked = true;
    install();
}

/* After multiplying a point, OpenSSL frees a copy of the scalar as it is. */
void openssl_memory_wipe(void)
{
    install();
}
