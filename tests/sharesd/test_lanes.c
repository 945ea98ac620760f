#include "unit.h"

#include "control/lanes.h"

enum {
    PLENTY = 10000,
    LARGE = 500 * 1024
};

static const struct channel_key flooder = {{1}};
static const struct channel_key other = {{2}};

struct request {
    struct letter letter;
    struct lane *lane;
    size_t size;
};

static struct request requests[PLENTY];
static size_t used;

/* NULL if its lane is full. */
static struct request *push(struct lanes *lanes, enum standing standing, const struct channel_key *peer, size_t size)
{
    require(used < PLENTY, "a lane has no bound");
    struct request *request = &requests[used++];

    request->size = size;
    request->lane = lanes_push(lanes, standing, peer, &request->letter, size);
    return request->lane ? request : NULL;
}

static size_t fill(struct lanes *lanes, enum standing standing, size_t size)
{
    size_t admitted = 0;

    while (push(lanes, standing, &flooder, size))
        admitted++;
    return admitted;
}

static struct request *serve(struct lanes *lanes)
{
    struct request *request = (struct request *)lanes_pop(lanes);

    if (request)
        lanes_release(lanes, request->lane, request->size);
    return request;
}

static void serve_all(struct lanes *lanes)
{
    while (serve(lanes))
        ;
    assert_true(TAILQ_EMPTY(&lanes->open));
    used = 0;
}

TEST(guests_and_clients_each_share_one_lane)
{
    struct lanes lanes;

    lanes_init(&lanes);
    assert_int_not_equal(fill(&lanes, STANDING_GUEST, 0), 0);
    assert_in_range(fill(&lanes, STANDING_CLIENT, LARGE), 1, 10);
    assert_null(push(&lanes, STANDING_GUEST, &other, 0));
    assert_null(push(&lanes, STANDING_CLIENT, &other, LARGE));
    assert_non_null(push(&lanes, STANDING_CLUSTER, &other, LARGE));
    serve(&lanes);
    assert_int_equal(fill(&lanes, STANDING_GUEST, 0), 1);
    serve_all(&lanes);
}

TEST(no_flood_delays_an_admin_by_more_than_one_request)
{
    for (enum standing standing = 0; standing < STANDINGS; standing++) {
        struct lanes lanes;

        lanes_init(&lanes);
        fill(&lanes, standing, 0);
        const struct request *eviction = push(&lanes, STANDING_CLUSTER, &other, LARGE);
        assert_non_null(eviction);
        assert_ptr_equal(serve(&lanes), &requests[0]);
        assert_ptr_equal(serve(&lanes), eviction);
        assert_ptr_equal(serve(&lanes), &requests[1]);
        serve_all(&lanes);
    }
}

TEST(only_a_peer_that_does_not_flood_is_modest)
{
    for (enum standing standing = 0; standing < STANDINGS; standing++) {
        struct lanes lanes;

        lanes_init(&lanes);
        const struct lane *lane = push(&lanes, standing, &flooder, 0)->lane;
        assert_int_equal(lane_is_modest_peer(lane), standing == STANDING_CLUSTER);
        fill(&lanes, standing, 0);
        assert_false(lane_is_modest_peer(lane));
        assert_true(lane_is_modest_peer(push(&lanes, STANDING_CLUSTER, &other, 0)->lane));
        serve_all(&lanes);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(guests_and_clients_each_share_one_lane),
        cmocka_unit_test(no_flood_delays_an_admin_by_more_than_one_request),
        cmocka_unit_test(only_a_peer_that_does_not_flood_is_modest),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
