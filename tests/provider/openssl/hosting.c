/* The ways in which hosts use a key: across forks, from threads, in ASYNC jobs, and loaded again and again.
 * Usage: provider_hosting KEY-FILE ORIGINAL [TEST-PATTERN], with OPENSSL_CONF set. */
#include <openssl/async.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "host.h"

enum {
    PROCESSES = 4,
    THREADS = 16,
    SIGNATURES_PER_THREAD = 4,
    JOBS = 200, /* more than may be with the nodes at once */
    NODES = 3,
    REUSED = 16,
    FORKS = 20,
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

static size_t sockets(void)
{
    struct stat status;
    size_t count = 0;

    for (int fd = STDERR_FILENO + 1; fd < 4 * JOBS; fd++)
        count += fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode);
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
            _exit(!threads_sign() || sockets() > NODES);
    for (int i = 0; i < PROCESSES; i++)
        assert_child_succeeds(children[i]);
}

static void *sign_until_told(void *stop)
{
    while (!*(_Atomic bool *)stop)
        if (!signs())
            abort();
    return NULL;
}

/* Such a child may find the client's lock held, and its lists half changed. It leaves out the check of its signature,
 * since OpenSSL's own locks are not safe in it. */
TEST(a_child_signs_although_other_threads_were_signing_at_the_fork)
{
    pthread_t threads[2];
    _Atomic bool stop = false;
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_pkey(NULL, split, NULL);
    struct block signature = {.size = BLOCK_MAX};
    uint8_t digest[32] = {0};

    assert_true(EVP_PKEY_sign_init(context) == 1 && EVP_PKEY_CTX_set_signature_md(context, EVP_sha256()) == 1);
    assert_int_equal(EVP_PKEY_sign(context, signature.data, &signature.size, digest, sizeof digest), 1);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, sign_until_told, (void *)&stop), 0);
    for (int i = 0; i < FORKS; i++) {
        struct block again = {.size = BLOCK_MAX};
        pid_t child = fork();

        if (child == 0)
            _exit(EVP_PKEY_sign(context, again.data, &again.size, digest, sizeof digest) != 1 ||
                  memcmp(again.data, signature.data, signature.size) != 0);
        assert_child_succeeds(child);
    }
    stop = true;
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_join(threads[i], NULL);
    EVP_PKEY_CTX_free(context);
}

/* Each pair holds one byte for the host. Reading, writing or closing would show. */
static bool reused_descriptors_are_left_alone(void)
{
    int pairs[REUSED][2];
    char bytes[2];
    bool fine = signs();

    closefrom(STDERR_FILENO + 1);
    for (int i = 0; i < REUSED; i++)
        fine &= socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pairs[i]) == 0 && write(pairs[i][0], "x", 1) == 1 &&
                write(pairs[i][1], "x", 1) == 1;
    fine &= threads_sign();
    EVP_PKEY_free(split);
    OPENSSL_cleanup();
    for (int i = 0; i < REUSED; i++)
        fine &= read(pairs[i][0], bytes, sizeof bytes) == 1 && read(pairs[i][1], bytes, sizeof bytes) == 1;
    return fine;
}

TEST(closing_every_descriptor_harms_neither_side)
{
    fflush(NULL);
    pid_t child = fork();
    if (child == 0)
        _exit(!reused_descriptors_are_left_alone());
    assert_child_succeeds(child);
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

static void start_jobs(struct task *tasks, int count)
{
    for (int i = 0; i < count; i++) {
        tasks[i] = (struct task){.waits = ASYNC_WAIT_CTX_new()};
        resume(&tasks[i]);
    }
}

static int count_paused(const struct task *tasks, int count)
{
    int paused = 0;

    for (int i = 0; i < count; i++)
        paused += !tasks[i].finished;
    return paused;
}

/* A job is resumed only when its descriptor says so. */
static void finish_jobs(struct task *tasks, int count)
{
    struct pollfd awaited[JOBS];

    while (count_paused(tasks, count) > 0) {
        for (int i = 0; i < count; i++)
            awaited[i] = descriptor_of(&tasks[i]);
        assert_true(poll(awaited, (nfds_t)count, -1) > 0);
        for (int i = 0; i < count; i++)
            if (awaited[i].revents)
                resume(&tasks[i]);
    }
    for (int i = 0; i < count; i++)
        ASYNC_WAIT_CTX_free(tasks[i].waits);
}

TEST(async_jobs_overlap_in_one_thread_on_one_link_to_each_node)
{
    struct task tasks[JOBS];
    size_t descriptors = entries_in("/proc/self/fd") - sockets();

    start_jobs(tasks, JOBS);
    assert_true(count_paused(tasks, JOBS) > 1);
    assert_in_range(sockets(), 2, NODES);
    assert_in_range(entries_in("/proc/self/fd"), 0, descriptors + NODES + 1 + 2 * JOBS);
    finish_jobs(tasks, JOBS);
    assert_int_equal(entries_in("/proc/self/fd") - sockets(), descriptors);
    ASYNC_cleanup_thread();
}

/* Nobody resumes the jobs meanwhile, and one of them was reading for the others. */
TEST(blocking_calls_get_past_paused_jobs)
{
    struct task tasks[JOBS];

    start_jobs(tasks, JOBS);
    assert_true(signs());
    assert_true(threads_sign());
    finish_jobs(tasks, JOBS);
    ASYNC_cleanup_thread();
}

static void *run_jobs(__attribute__((unused)) void *nothing)
{
    struct task tasks[THREADS];

    start_jobs(tasks, THREADS);
    finish_jobs(tasks, THREADS);
    ASYNC_cleanup_thread();
    return NULL;
}

TEST(jobs_of_several_threads_share_the_links)
{
    pthread_t threads[PROCESSES];

    for (int i = 0; i < PROCESSES; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, run_jobs, NULL), 0);
    for (int i = 0; i < PROCESSES; i++)
        pthread_join(threads[i], NULL);
    assert_in_range(sockets(), 2, NODES);
}

static pthread_barrier_t all_paused;
static _Atomic int refused;

/* Each thread is an event loop with one paused job. */
static void *watch_one_job(__attribute__((unused)) void *nothing)
{
    struct task task;
    int loop = epoll_create1(0);

    start_jobs(&task, 1);
    if (!task.finished &&
        epoll_ctl(loop, EPOLL_CTL_ADD, descriptor_of(&task).fd, &(struct epoll_event){.events = EPOLLIN}) != 0)
        refused++;
    pthread_barrier_wait(&all_paused);
    finish_jobs(&task, 1);
    ASYNC_cleanup_thread();
    close(loop);
    return NULL;
}

TEST(many_event_loops_can_watch_their_jobs)
{
    pthread_t threads[128];

    pthread_barrier_init(&all_paused, NULL, COUNT_OF(threads));
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, watch_one_job, NULL), 0);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(refused, 0);
}

/* As HAProxy does. OpenSSL loses each such job, so this runs in a child, whose leaks are not counted. */
TEST(dropped_jobs_hold_up_no_other_and_leave_no_descriptor)
{
    pid_t child = fork();

    if (child == 0) {
        struct task tasks[JOBS];
        size_t descriptors = entries_in("/proc/self/fd") - sockets();

        start_jobs(tasks, JOBS);
        for (int i = 0; i < JOBS / 2; i++)
            ASYNC_WAIT_CTX_free(tasks[i].waits);
        finish_jobs(tasks + JOBS / 2, JOBS / 2);
        _exit(entries_in("/proc/self/fd") - sockets() != descriptors);
    }
    assert_child_succeeds(child);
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
        cmocka_unit_test(a_child_signs_although_other_threads_were_signing_at_the_fork),
        cmocka_unit_test(closing_every_descriptor_harms_neither_side),
        cmocka_unit_test(async_jobs_overlap_in_one_thread_on_one_link_to_each_node),
        cmocka_unit_test(blocking_calls_get_past_paused_jobs),
        cmocka_unit_test(jobs_of_several_threads_share_the_links),
        cmocka_unit_test(many_event_loops_can_watch_their_jobs),
        cmocka_unit_test(dropped_jobs_hold_up_no_other_and_leave_no_descriptor),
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
