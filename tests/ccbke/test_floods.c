/* What strangers can cost a node. */
#include "world.h"

TEST(first_rounds_that_are_hung_up_on_count_against_their_source)
{
    WORLD *world = world_of(1);
    AUTO(graphene_dh_free) struct graphene_dh_key *x = NULL;
    AUTO_BUFFER struct hermes_buffer r1 = {0};
    const uint8_t batch[CCBKE_ID_SIZE] = {0};
    size_t answered = 0;

    assert_ok(graphene_dh_generate(&x, world->policy.dh));
    ccbke_r1_write(&r1, world->policy, &(struct ccbke_hello){ARRAY_BYTES(batch), graphene_dh_public(x)});
    for (int i = 0; i < 600; i++) {
        AUTO_BUFFER struct hermes_buffer reply = {0};
        host_poke(world->hosts, hermes_buffer_bytes(&r1), &reply);
        answered += reply.data[0] == CCBKE_R2;
    }
    assert_in_range(answered, 500, 520);
}

TEST(exchanges_that_finish_are_free)
{
    WORLD *world = world_of(1);

    for (int i = 0; i < 600; i++)
        assert_ok(ccbke_key(world->controller));
    assert_int_equal(graphene_server_stats(world->hosts[0].server).throttled, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(first_rounds_that_are_hung_up_on_count_against_their_source),
                                       cmocka_unit_test(exchanges_that_finish_are_free)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
