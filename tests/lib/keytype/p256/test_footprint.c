/* Pairings and runs leave no secret on the stack, which is neither locked nor kept out of core dumps. */
#include <pthread.h>

#include "signers.h"

static _Alignas(4096) uint8_t stack[512 * 1024];
static struct members *members;
static struct signing *signing;
static unsigned next_step;

static void *take_step(__attribute__((unused)) void *unused)
{
    uint8_t depth[8 * 1024]; /* keeps the thread's exit from overwriting the evidence */

    explicit_bzero(depth, sizeof depth);
    if (next_step == 0)
        signing = signing_new(members, 3);
    else if (next_step == 1)
        signing_commit_all(signing, "fresh");
    else if (next_step == 2)
        signing_open_all(signing);
    else
        signing_finish_all(signing);
    explicit_bzero(depth, sizeof depth);
    return NULL;
}

/* Secrets look random, and so do some public values, but return addresses, pointers and counters do not. */
static bool looks_random(const uint8_t window[32])
{
    bool seen[256] = {0};
    unsigned distinct = 0;

    for (size_t i = 0; i < 32; i++) {
        distinct += !seen[window[i]];
        seen[window[i]] = true;
    }
    return distinct >= 27;
}

TEST(no_step_leaves_random_looking_bytes_on_the_stack)
{
    members = members_new(2, 3);
    for (next_step = 0; next_step < 4; next_step++) {
        pthread_attr_t attributes;
        pthread_t thread;

        memset(stack, 0, sizeof stack);
        assert_true(pthread_attr_init(&attributes) == 0 &&
                    pthread_attr_setstack(&attributes, stack, sizeof stack) == 0 &&
                    pthread_create(&thread, &attributes, take_step, NULL) == 0 && pthread_join(thread, NULL) == 0);
        pthread_attr_destroy(&attributes);
        for (size_t at = 0; at + 32 <= sizeof stack; at += 8)
            require(!looks_random(stack + at), "step %u left bytes at depth %zu", next_step, sizeof stack - at);
    }
    signing_free(signing);
    members_free(members);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(no_step_leaves_random_looking_bytes_on_the_stack)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
