/* keep_signing KEY_FILE THREADS: signs in several threads until its input ends, or a bound is reached. For each line of
 * input it prints how many signatures it has made. The first failure ends it with the reason. */
#include <pthread.h>
#include <sodium.h>
#include <stdio.h>

#include <client/client.h>
#include <hermes/flow.h>

enum {
    THREADS_MAX = 16,
    SIGNATURES_MAX = 100000,
    PAUSE_US = 5000,
    DEADLINE_MS = 60 * 1000, /* for a busy machine */
};

static struct key_params params;
static atomic_uint signatures;
static atomic_bool ending;

static void must(hermes_status status)
{
    if (status != HERMES_OK) {
        printf("%s\n", hermes_error_message());
        exit(1);
    }
}

static void *run(void *key)
{
    uint8_t digest[crypto_hash_sha256_BYTES];
    uint8_t signature[KEY_MAX_SIZE];
    struct operation operation = operation_for_digest(&params, HASH_SHA256, HERMES_BYTES(digest, sizeof digest));

    for (; !ending && signatures < SIGNATURES_MAX; signatures++) {
        randombytes_buf(digest, sizeof digest);
        must(client_sign(key, &operation, signature, NULL));
        usleep(PAUSE_US);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    long count = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
    pthread_t threads[THREADS_MAX];
    struct client_pool *pool = NULL;
    struct key_file *file = NULL;
    struct client_key *key = NULL;

    if (count < 1 || count > THREADS_MAX)
        return 2;
    must(client_pool_new(&pool, NULL));
    must(key_file_read(&file, argv[1]));
    params = file->membership.roster->params;
    file->deadline_ms = DEADLINE_MS;
    must(client_key_new(&key, pool, file));
    for (long i = 0; i < count; i++) {
        if (pthread_create(&threads[i], NULL, run, key) != 0)
            return 1;
    }
    while (getchar() != EOF) {
        printf("%u\n", signatures);
        fflush(stdout);
    }
    ending = true;
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    client_key_release(key);
    client_pool_free(pool);
    return 0;
}
