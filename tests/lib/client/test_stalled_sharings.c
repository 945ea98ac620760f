/* Dishonest members can leave many sharings pending on one honest node, and claim each in turn as their floor. */
#include <sodium.h>

#include "world.h"

enum {
    STALLED = 16,
    VICTIM = 3,
    FIRST_LIAR = 4
};

static size_t claimed;

/* NOLINTBEGIN(*-reserved-identifier,cert-dcl*): the linker chooses these names */
void __real_node_reply(struct hermes_buffer *out, struct node *node, struct hermes_bytes message);
void __wrap_node_reply(struct hermes_buffer *out, struct node *node, struct hermes_bytes message);

void __wrap_node_reply(struct hermes_buffer *out, struct node *node, struct hermes_bytes message)
{
    struct operate_request request;

    assert_ok(operate_request_parse(&request, message));
    if (node->member.index >= FIRST_LIAR) {
        claimed += claimed < STALLED;
        operate_reply_write(out, &(struct operate_reply){.floor = world.editions[claimed].id});
        return;
    }
    node->pending = node->member.index == VICTIM ? &world.editions[request.wanted.epoch] : NULL;
    __real_node_reply(out, node, message);
}
/* NOLINTEND(*-reserved-identifier,cert-dcl*) */

TEST(liars_cannot_keep_an_honest_node_from_its_active_share)
{
    world_start(3, 5, SHARING_THRESHOLD);
    for (unsigned i = 0; i < STALLED; i++)
        world_prepare(NULL);
    for (unsigned i = 0; i < 100; i++) {
        foreach(index, first_members(5)) world.nodes[index].latency_ms = 1 + randombytes_uniform(LATENCY_MS);
        claimed = 0;
        world_restart_client();
        world_sign_times(1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {WORLD_TEST(liars_cannot_keep_an_honest_node_from_its_active_share)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
