/* The ways in which hosts use a key: across forks, from threads, in ASYNC jobs, and loaded again and again.
 * Usage: provider_hosting KEY-FILE ORIGINAL [TEST-PATTERN], with OPENSSL_CONF set. */
#include <dirent.h>
#include <openssl/async.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

#include "host.h"

enum {
    PROCESSES = 4,
    THREADS = 16,
    SIGNATURES_PER_THREAD = 4,
    JOBS = 8,
    LOAD_CYCLES = 100,
    NOBODY = 65534,
};

static const char *key_path;
static EVP_PKEY *split;
static EVP_PKEY *original;

/* No two calls sign the same text, so a reply that reached the wrong caller would not verify. */
static bool signs(void)
{
    static _Atomic unsigned calls;
    struct block signature;
    char text[32];

    snprintf(text, sizeof text, "%d %u", getpid(), calls++);
    if (sign_text(&signature, split, "SHA256", NO_OPTIONS, text) &&
        verify_text(&signature, original, "SHA256", NO_OPTIONS, text))
        return true;
    ERR_print_errors_fp(stderr);
    return false;
}

static size_t entries_in(const char *path)
{
    DIR *folder = opendir(path);
    size_t count = 0;

    require(folder, "cannot list %s", path);
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static void assert_child_succeeds(pid_t child)
{
    int how;

    assert_int_equal(waitpid(child, &how, 0), child);
    assert_int_equal(how, 0);
}

TEST(signing_starts_no_thread_and_sets_no_handler)
{
    size_t threads = entries_in("/proc/self/task");
    struct sigaction before[SIGSYS] = {0};
    struct sigaction after = {0};

    for (int number = 1; number < SIGSYS; number++)
        sigaction(number, NULL, &before[number]);
    assert_true(signs());
    assert_int_equal(entries_in("/proc/self/task"), threads);
    for (int number = 1; number < SIGSYS; number++) {
        sigaction(number, NULL, &after);
        assert_ptr_equal(after.sa_handler, before[number].sa_handler);
    }
}

/* The child's exit runs the provider's teardown, which must leave the parent's links alone. */
TEST(parent_and_child_both_sign_after_a_fork)
{
    assert_true(signs());
    fflush(NULL);

    pid_t child = fork();
    if (child == 0) {
        bool succeeded = (geteuid() != 0 || setuid(NOBODY) == 0) && signs();
        EVP_PKEY_free(split);
        OPENSSL_cleanup();
        _exit(!succeeded);
    }
    assert_true(signs());
    assert_child_succeeds(child);
    assert_true(signs());
}

static void *sign_several(void *succeeded)
{
    for (int i = 0; i < SIGNATURES_PER_THREAD; i++)
        if (!signs())
            *(_Atomic bool *)succeeded = false;
    return NULL;
}

static bool threads_sign(void)
{
    pthread_t threads[THREADS];
    _Atomic bool succeeded = true;

    for (int i = 0; i < THREADS; i++)
        if (pthread_create(&threads[i], NULL, sign_several, (void *)&succeeded) != 0)
            abort();
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return succeeded;
}

TEST(processes_of_many_threads_share_a_key)
{
    pid_t children[PROCESSES];

    assert_true(signs());
    for (int i = 0; i < PROCESSES; i++)
        if ((children[i] = fork()) == 0)
            _exit(!threads_sign());
    for (int i = 0; i < PROCESSES; i++)
        assert_child_succeeds(children[i]);
}

struct task {
    ASYNC_JOB *job;
    ASYNC_WAIT_CTX *waits;
    bool finished;
};

static int job_signs(__attribute__((unused)) void *nothing)
{
    return signs();
}

static void resume(struct task *task)
{
    int succeeded = 0;
    int outcome = ASYNC_start_job(&task->job, task->waits, &succeeded, job_signs, NULL, 0);

    task->finished = outcome != ASYNC_PAUSE;
    assert_true(!task->finished || (outcome == ASYNC_FINISH && succeeded));
}

static struct pollfd descriptor_of(const struct task *task)
{
    struct pollfd awaited = {.fd = -1, .events = POLLIN};
    size_t count = 0;

    if (!task->finished) {
        assert_true(ASYNC_WAIT_CTX_get_all_fds(task->waits, NULL, &count) && count == 1);
        assert_true(ASYNC_WAIT_CTX_get_all_fds(task->waits, &awaited.fd, &count));
    }
    return awaited;
}

/* A job is resumed only when its descriptor says so. */
TEST(async_jobs_overlap_in_one_thread)
{
    struct task tasks[JOBS] = {0};
    struct pollfd awaited[JOBS];
    int paused = 0;

    for (int i = 0; i < JOBS; i++) {
        tasks[i].waits = ASYNC_WAIT_CTX_new();
        resume(&tasks[i]);
        paused += !tasks[i].finished;
    }
    assert_true(paused > 1);
    while (paused > 0) {
        for (int i = 0; i < JOBS; i++)
            awaited[i] = descriptor_of(&tasks[i]);
        assert_true(poll(awaited, JOBS, -1) > 0);
        for (int i = 0; i < JOBS; i++) {
            if (awaited[i].revents) {
                resume(&tasks[i]);
                paused -= tasks[i].finished;
            }
        }
    }
    for (int i = 0; i < JOBS; i++)
        ASYNC_WAIT_CTX_free(tasks[i].waits);
    ASYNC_cleanup_thread();
}

TEST(loading_signing_and_unloading_leaves_no_descriptor)
{
    size_t descriptors = entries_in("/proc/self/fd");

    for (int i = 0; i < LOAD_CYCLES; i++) {
        OSSL_LIB_CTX *library = OSSL_LIB_CTX_new();
        assert_int_equal(OSSL_LIB_CTX_load_config(library, getenv("OPENSSL_CONF")), 1);

        EVP_PKEY *key = load_key(library, key_path);
        EVP_MD_CTX *hashing = EVP_MD_CTX_new();
        struct block signature = {.size = BLOCK_MAX};
        assert_int_equal(EVP_DigestSignInit_ex(hashing, NULL, "SHA256", library, NULL, key, NULL), 1);
        EVP_PKEY_free(key);
        assert_int_equal(EVP_DigestSign(hashing, signature.data, &signature.size, (const uint8_t *)"x", 1), 1);
        assert_true(verify_text(&signature, original, "SHA256", NO_OPTIONS, "x"));
        EVP_MD_CTX_free(hashing);
        OSSL_LIB_CTX_free(library);
    }
    assert_int_equal(entries_in("/proc/self/fd"), descriptors);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(signing_starts_no_thread_and_sets_no_handler),
        cmocka_unit_test(parent_and_child_both_sign_after_a_fork),
        cmocka_unit_test(processes_of_many_threads_share_a_key),
        cmocka_unit_test(async_jobs_overlap_in_one_thread),
        cmocka_unit_test(loading_signing_and_unloading_leaves_no_descriptor),
    };

    require(argc >= 3, "name a key file and the original key");
    key_path = argv[1];
    split = load_key(NULL, key_path);
    original = load_key(NULL, argv[2]);
    require(is_split(split), "%s is not a key file", key_path);
    cmocka_set_test_filter(argv[3]);

    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    EVP_PKEY_free(split);
    EVP_PKEY_free(original);
    return failures;
}
