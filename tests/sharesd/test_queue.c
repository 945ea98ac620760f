#include "unit.h"

#include <hermes/clock.h>

#include "signing/queue.h"

enum {
    JOBS = 2 * QUEUE_LIMIT,
    SIZE = 256
};

/* The queue only compares shares. */
static char shares[2];
static struct job jobs[JOBS];
static size_t used;
static struct queue queue;
static struct letters ended;

static int reset(__attribute__((unused)) void **state)
{
    used = 0;
    queue_init(&queue, 1);
    STAILQ_INIT(&ended);
    return 0;
}

static struct job *add(uint8_t client, size_t share, uint64_t deadline_us)
{
    struct job *job = &jobs[used++];

    *job = (struct job){
        .client = {{client}}, .share = (struct share *)&shares[share], .size = SIZE, .deadline_us = deadline_us};
    queue_add(&queue, job, 0, &ended);
    return job;
}

static struct job *take_one(void)
{
    return queue_take(&queue, 1, 0, &ended).jobs[0];
}

TEST(a_batch_is_what_waits_for_one_share)
{
    for (size_t i = 0; i < 2 * (BATCH_LIMIT + 1); i++)
        add((uint8_t)i, i % 2, HERMES_NEVER);

    const size_t sizes[] = {BATCH_LIMIT, BATCH_LIMIT, 1, 1, 0};
    for (size_t round = 0; round < COUNT_OF(sizes); round++) {
        struct batch batch = queue_take(&queue, BATCH_LIMIT, 0, &ended);
        assert_int_equal(batch.count, sizes[round]);
        for (size_t i = 0; i < batch.count; i++)
            assert_ptr_equal(batch.jobs[i]->share, &shares[round % 2]);
    }
    assert_true(STAILQ_EMPTY(&ended));
}

TEST(a_modest_client_does_not_wait_behind_a_flood)
{
    for (size_t i = 0; i < 100; i++)
        add(1, 0, HERMES_NEVER);
    struct job *modest = add(2, 0, HERMES_NEVER);

    assert_ptr_equal(take_one(), &jobs[0]);
    assert_ptr_equal(take_one(), modest);
    assert_ptr_equal(take_one(), &jobs[1]);
}

TEST(modest_clients_cannot_starve_a_busy_one)
{
    size_t served[3] = {0};

    for (size_t i = 0; i < 100; i++)
        add(0, 0, HERMES_NEVER);
    add(1, 0, HERMES_NEVER);
    add(2, 0, HERMES_NEVER);
    for (size_t i = 0; i < 90; i++) {
        uint8_t client = take_one()->client.bytes[0];
        served[client]++;
        if (client != 0)
            add(client, 0, HERMES_NEVER);
    }
    for (size_t client = 0; client < COUNT_OF(served); client++)
        assert_int_equal(served[client], 30);
}

TEST(a_full_queue_sheds_the_greediest_client)
{
    for (size_t i = 0; i < QUEUE_LIMIT; i++)
        add(1, 0, HERMES_NEVER);
    assert_true(STAILQ_EMPTY(&ended));
    for (size_t i = 0; i < QUEUE_LIMIT / 4; i++)
        add(2, 0, HERMES_NEVER);

    size_t shed = 0;
    for (struct letter *letter = STAILQ_FIRST(&ended); letter; letter = STAILQ_NEXT(letter, link), shed++) {
        assert_int_equal(((struct job *)letter)->client.bytes[0], 1);
        assert_int_equal(((struct job *)letter)->outcome, JOB_SHED);
    }
    assert_int_equal(shed, QUEUE_LIMIT / 4);
    assert_int_equal(queue.count, QUEUE_LIMIT);
}

static void teach(uint64_t us_per_job)
{
    struct job job = {.size = SIZE};

    queue_learn(&queue, &(struct batch){.count = 1, .jobs = {&job}}, us_per_job);
}

TEST(what_cannot_be_answered_in_time_is_shed_at_once)
{
    teach(1000);
    for (size_t i = 0; i < 20; i++)
        add(1, 0, 9500);
    assert_int_equal(queue.count, 10);
    add(2, 0, 9500);
    assert_int_equal(queue.count, 11);
}

TEST(one_long_pause_does_not_look_like_overload)
{
    teach(1000);
    teach(10 * 1000 * 1000);
    for (size_t i = 0; i < 20; i++)
        add(1, 0, 30000);
    assert_int_equal(queue.count, 20);
}

TEST(only_a_lone_job_that_is_known_to_be_quick_is_brief)
{
    struct batch sample = {.count = 1, .jobs = {add(1, 0, HERMES_NEVER)}};

    assert_false(queue_holds_one_brief_job(&queue));
    queue_learn(&queue, &sample, BRIEF_US / 2);
    assert_true(queue_holds_one_brief_job(&queue));

    struct job *second = add(1, 0, HERMES_NEVER);
    assert_false(queue_holds_one_brief_job(&queue));
    take_one();
    assert_true(queue_holds_one_brief_job(&queue));
    second->size *= 2;
    assert_false(queue_holds_one_brief_job(&queue));
    take_one();
    assert_false(queue_holds_one_brief_job(&queue));
}

TEST(expired_jobs_are_not_computed)
{
    struct job *late = add(1, 0, 100);
    struct job *timely = add(1, 0, 300);
    struct batch batch = queue_take(&queue, BATCH_LIMIT, 200, &ended);

    assert_int_equal(batch.count, 1);
    assert_ptr_equal(batch.jobs[0], timely);
    assert_ptr_equal(STAILQ_FIRST(&ended), &late->letter);
    assert_int_equal(late->outcome, JOB_EXPIRED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_batch_is_what_waits_for_one_share, reset),
        cmocka_unit_test_setup(a_modest_client_does_not_wait_behind_a_flood, reset),
        cmocka_unit_test_setup(modest_clients_cannot_starve_a_busy_one, reset),
        cmocka_unit_test_setup(a_full_queue_sheds_the_greediest_client, reset),
        cmocka_unit_test_setup(what_cannot_be_answered_in_time_is_shed_at_once, reset),
        cmocka_unit_test_setup(one_long_pause_does_not_look_like_overload, reset),
        cmocka_unit_test_setup(only_a_lone_job_that_is_known_to_be_quick_is_brief, reset),
        cmocka_unit_test_setup(expired_jobs_are_not_computed, reset),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
