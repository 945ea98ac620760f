#include "unit.h"

#include <sodium.h>

#include <hermes/bytes.h>

#include "seeded.h"
#include "signing/freshness.h"

TEST(fresh_bytes_differ_even_if_the_kernels_repeat)
{
    AUTO_BUFFER struct hermes_buffer first = {0};
    AUTO_BUFFER struct hermes_buffer second = {0};

    seed_randomness(1);
    freshness_write(&first);
    seed_randomness(1);
    freshness_write(&second);
    assert_memory_equal(first.data, second.data, 32);
    assert_false(same_bytes(hermes_buffer_bytes(&first), hermes_buffer_bytes(&second)));
}

static bool jumped(int64_t monotonic_ms, int64_t boot_ms, int64_t wall_ms)
{
    struct clock_reading before = clocks_read();
    struct clock_reading after = {before.monotonic_ms + monotonic_ms, before.boot_ms + boot_ms,
                                  before.wall_ms + wall_ms};

    return clocks_jumped(&before, &after);
}

TEST(a_step_a_suspension_and_a_pause_are_jumps_and_drift_is_not)
{
    assert_false(jumped(0, 0, 0));
    assert_false(jumped(1000, 1001, 990));
    assert_true(jumped(10, 10, 2000));
    assert_true(jumped(10, 10, -2000));
    assert_true(jumped(10, 2000, 10));
    assert_true(jumped(9000, 9000, 9000));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fresh_bytes_differ_even_if_the_kernels_repeat),
        cmocka_unit_test(a_step_a_suspension_and_a_pause_are_jumps_and_drift_is_not),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
