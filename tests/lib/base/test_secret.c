#include "unit.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/wait.h>

/* Sanitizers turn mlock into nothing. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SANITIZED 1
#elif defined(__has_feature)
#define SANITIZED (__has_feature(address_sanitizer) || __has_feature(thread_sanitizer))
#else
#define SANITIZED 0
#endif

/* Asks the kernel whether the mapping that holds the address has a flag of VmFlags. */
static bool mapping_has(const void *address, const char *flag)
{
    FILE *maps = fopen("/proc/self/smaps", "r");
    char line[512];
    bool inside = false;
    bool found = false;

    while (maps && fgets(line, sizeof line, maps)) {
        char *rest;
        uintptr_t start = strtoull(line, &rest, 16);
        if (*rest == '-')
            inside = (uintptr_t)address >= start && (uintptr_t)address < strtoull(rest + 1, NULL, 16);
        else if (inside && strncmp(line, "VmFlags:", 8) == 0)
            found = strstr(line, flag) != NULL;
    }
    if (maps)
        fclose(maps);
    return found;
}

static bool locked(const void *address)
{
    return SANITIZED || mapping_has(address, " lo");
}

static void assert_child(bool (*holds)(void *), void *argument)
{
    int status;
    pid_t child = fork();

    if (child == 0) {
        alarm(20);
        _exit(holds(argument) ? 0 : 1);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

TEST(blocks_of_any_size_are_locked_undumpable_and_zero_when_reused)
{
    needs_real_madvise();

    const size_t sizes[] = {0, 1, 48, 49, 4096, 100000, 1 << 20};

    for (size_t i = 0; i < 2 * COUNT_OF(sizes); i++) {
        size_t size = sizes[i / 2];
        uint8_t *block = hermes_secret_alloc(size);
        require(block, "no block of %zu bytes", size);
        assert_true(locked(block) && mapping_has(block, " dd"));
        for (size_t at = 0; at < size; at++)
            require(block[at] == 0, "byte %zu of %zu is left over", at, size);
        memset(block, 0xa5, size);
        hermes_secret_free(block);
    }
    assert_true(hermes_secret_all_locked());
    assert_null(hermes_secret_alloc(SIZE_MAX));
}

static bool keeps_one_and_loses_the_other(void *argument)
{
    uint8_t **blocks = argument;
    bool right = *blocks[0] == 1 && *blocks[1] == 0;

    hermes_secret_free(blocks[1]);
    return right && hermes_secret_alloc_wipe_on_fork(1) && locked(blocks[0]);
}

TEST(a_child_locks_what_it_inherits_and_sees_no_wiped_block)
{
    needs_real_madvise();

    uint8_t *blocks[] = {hermes_secret_alloc(1), hermes_secret_alloc_wipe_on_fork(1)};

    require(blocks[0] && blocks[1], "no memory");
    *blocks[0] = *blocks[1] = 1;
    assert_child(keeps_one_and_loses_the_other, blocks);
    assert_int_equal(*blocks[1], 1);
    hermes_secret_free(blocks[0]);
    hermes_secret_free(blocks[1]);
}

static atomic_bool stop;

static bool gets_own_block(void *mark)
{
    void **block = hermes_secret_alloc(sizeof *block);
    bool own = block && !*block;

    if (own) {
        *(void *volatile *)block = mark;
        own = *(void *volatile *)block == mark;
    }
    hermes_secret_free(block);
    return own;
}

static void *churn(void *mark)
{
    while (!stop)
        if (!gets_own_block(mark))
            return NULL;
    return mark;
}

TEST(forking_while_threads_allocate_never_deadlocks)
{
    pthread_t threads[2];
    char marks[COUNT_OF(threads)];

    for (size_t i = 0; i < COUNT_OF(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, churn, &marks[i]), 0);
    for (int i = 0; i < 100; i++)
        assert_child(gets_own_block, &stop);
    stop = true;
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        void *result;
        pthread_join(threads[i], &result);
        assert_ptr_equal(result, &marks[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocks_of_any_size_are_locked_undumpable_and_zero_when_reused),
        cmocka_unit_test(a_child_locks_what_it_inherits_and_sees_no_wiped_block),
        cmocka_unit_test(forking_while_threads_allocate_never_deadlocks),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
