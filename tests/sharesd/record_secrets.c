/* Preloaded into sharesd, this writes down short-lived secrets as they are made, so that a test can look for them
 * later.
 *
 * Each is appended to $FAULT_FOLDER/$FAULT_NODE.KIND as a size and bytes, straight from where it lies: no copy is made.
 *   box    the secret half of an X25519 pair
 *   long   a random number as long as a share: the nonce of a proof, or a dealer's mask */
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <sodium.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    LONG_SIZE = 256
};

static void record(const char *kind, void *secret, size_t size)
{
    char path[PATH_MAX];
    uint64_t header = size;

    snprintf(path, sizeof path, "%s/%s.%s", getenv("FAULT_FOLDER"), getenv("FAULT_NODE"), kind);
    int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (writev(fd, (struct iovec[]){{&header, sizeof header}, {secret, size}}, 2) < 0)
        abort();
    close(fd);
}

__attribute__((visibility("default"))) int crypto_box_keypair(unsigned char *pk, unsigned char *sk)
{
    int result = crypto_box_curve25519xsalsa20poly1305_keypair(pk, sk);

    record("box", sk, crypto_box_SECRETKEYBYTES);
    return result;
}

/* A generation's box keys, at both ends, are the hashes that have such a label. */
static _Thread_local bool hashing_box_key;

__attribute__((visibility("default"))) int crypto_generichash_update(crypto_generichash_state *state,
                                                                     const unsigned char *in, unsigned long long inlen)
{
    static const char label[] = "hermes/2 box ";

    hashing_box_key |= inlen >= strlen(label) && memcmp(in, label, strlen(label)) == 0;
    return crypto_generichash_blake2b_update(state, in, inlen);
}

__attribute__((visibility("default"))) int crypto_generichash_final(crypto_generichash_state *state, unsigned char *out,
                                                                    const size_t outlen)
{
    int result = crypto_generichash_blake2b_final(state, out, outlen);

    if (hashing_box_key)
        record("box", out, outlen);
    hashing_box_key = false;
    return result;
}

__attribute__((visibility("default"))) void randombytes_buf(void *const buf, const size_t size)
{
    void (*real)(void *, size_t);

    *(void **)&real = dlsym(RTLD_NEXT, "randombytes_buf");
    real(buf, size);
    if (size > LONG_SIZE)
        record("long", buf, size);
}
