/* bench_phases KEY_FILE THREADS COUNT: each thread signs COUNT times through the client library. Prints the mean
 * milliseconds until the last partial is in, and the CPU time from there to the verified signature. */
#include <pthread.h>
#include <sodium.h>

#include <client/client.h>
#include <hermes/clock.h>

#include "measure.h"

enum {
    THREADS_MAX = 1000,
    WARM_UP = 3,
    DEADLINE_MS = 60 * 1000,
};

struct signer {
    pthread_t thread;
    pthread_barrier_t *warm; /* without it the first threads would finish before the last had begun */
    struct client_key *key;
    long count;
    uint64_t woke_us;
    double woke_cpu_us;
    double waiting_us, combining_us;
};

static hermes_status timed_wait(void *context, __attribute__((unused)) struct client_call *call,
                                const struct pollfd *fds, size_t count)
{
    struct signer *signer = context;
    struct pollfd watched[2];

    REQUIRE(count <= COUNT_OF(watched), HERMES_ERR_LIMIT, "too many descriptors");
    for (size_t i = 0; i < count; i++)
        watched[i] = fds[i];
    REQUIRE_ERRNO(poll(watched, count, -1) >= 0, "cannot wait");
    signer->woke_us = hermes_now_us();
    signer->woke_cpu_us = cpu_us();
    return HERMES_OK;
}

static void *run(void *context)
{
    struct signer *signer = context;
    struct client_hooks hooks = {.context = signer, .wait = timed_wait};
    uint8_t digest[crypto_hash_sha256_BYTES];
    uint8_t signature[KEY_MAX_SIZE];
    struct operation operation =
        operation_for_digest(client_key_params(signer->key), HASH_SHA256, HERMES_BYTES(digest, sizeof digest));

    for (long i = -WARM_UP; i < signer->count; i++) {
        if (i == 0)
            pthread_barrier_wait(signer->warm);
        randombytes_buf(digest, sizeof digest);
        uint64_t start_us = signer->woke_us = hermes_now_us(); /* an operation may never have to wait */
        signer->woke_cpu_us = cpu_us();
        MUST(client_sign(signer->key, &operation, signature, &hooks));
        if (i >= 0) {
            signer->combining_us += cpu_us() - signer->woke_cpu_us;
            signer->waiting_us += (double)(signer->woke_us - start_us);
        }
    }
    return NULL;
}

int main(int argc, char **argv)
{
    static struct signer signers[THREADS_MAX];
    long threads = argc == 4 ? strtol(argv[2], NULL, 10) : 0;
    long count = argc == 4 ? strtol(argv[3], NULL, 10) : 0;
    struct client_pool *pool = NULL;
    struct key_file *file = NULL;
    struct client_key *key = NULL;
    pthread_barrier_t warm;
    double waiting_us = 0;
    double combining_us = 0;

    if (threads < 1 || threads > THREADS_MAX || count < 1) {
        fprintf(stderr, "usage: bench_phases KEY_FILE THREADS COUNT\n");
        return 2;
    }
    MUST(client_pool_new(&pool, NULL));
    MUST(key_file_read(&file, argv[1]));
    file->deadline_ms = DEADLINE_MS;
    MUST(client_key_new(&key, pool, file));
    pthread_barrier_init(&warm, NULL, (unsigned)threads);
    for (struct signer *signer = signers; signer < signers + threads; signer++) {
        *signer = (struct signer){.warm = &warm, .key = key, .count = count};
        MUST(pthread_create(&signer->thread, NULL, run, signer) ? FAIL(HERMES_ERR_SYSTEM, "no thread") : HERMES_OK);
    }
    for (struct signer *signer = signers; signer < signers + threads; signer++) {
        pthread_join(signer->thread, NULL);
        waiting_us += signer->waiting_us;
        combining_us += signer->combining_us;
    }

    double per_ms = 1000.0 * (double)threads * (double)count;
    printf("{\"network_ms\": %.4f, \"combining_ms\": %.4f}\n", waiting_us / per_ms, combining_us / per_ms);
    client_key_release(key);
    client_pool_free(pool);
    return 0;
}
