#include "unit.h"

#include "control/lanes.h"

enum {
    PLENTY = 100000
};

static size_t fill(struct lanes *lanes, enum standing standing, size_t size)
{
    size_t admitted = 0;

    while (admitted < PLENTY && lanes_admit(lanes, standing, size))
        admitted++;
    return admitted;
}

TEST(a_full_lane_leaves_the_others_open)
{
    struct lanes lanes;

    lanes_init(&lanes);
    assert_in_range(fill(&lanes, STANDING_GUEST, 0), 1, PLENTY - 1);
    assert_in_range(fill(&lanes, STANDING_CLIENT, 500 * 1024), 1, 10);
    assert_true(lanes_admit(&lanes, STANDING_CLUSTER, 2 * 1024 * 1024));
    lanes_release(&lanes, STANDING_GUEST, 0);
    assert_int_equal(fill(&lanes, STANDING_GUEST, 0), 1);
}

TEST(lanes_take_turns)
{
    struct lanes lanes;
    struct letter flood[10];
    struct letter revocation;

    lanes_init(&lanes);
    for (size_t i = 0; i < COUNT_OF(flood); i++)
        lanes_push(&lanes, STANDING_CLIENT, &flood[i]);
    assert_ptr_equal(lanes_pop(&lanes), &flood[0]);
    lanes_push(&lanes, STANDING_CLUSTER, &revocation);
    assert_ptr_equal(lanes_pop(&lanes), &revocation);
    for (size_t i = 1; i < COUNT_OF(flood); i++)
        assert_ptr_equal(lanes_pop(&lanes), &flood[i]);
    assert_null(lanes_pop(&lanes));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_full_lane_leaves_the_others_open),
        cmocka_unit_test(lanes_take_turns),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
