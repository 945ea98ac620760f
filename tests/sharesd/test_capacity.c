#include "unit.h"

#include <sodium.h>

#include <node/node.h>

enum {
    MODULUS_SIZE = 256
};

static struct secret_identity root, admin, self;
static struct admins *admins;
static size_t keys_saved;

static hermes_status count_save(__attribute__((unused)) void *context, const struct key_id *key_id,
                                __attribute__((unused)) struct hermes_bytes state, uint64_t *took_ms)
{
    *took_ms = 0;
    keys_saved += key_id != NULL;
    return HERMES_OK;
}

static void ignore_key(__attribute__((unused)) void *context, __attribute__((unused)) struct key_state *state)
{
}

static void ignore_admins(__attribute__((unused)) void *context, __attribute__((unused)) struct admins *published)
{
}

static void ignore_event(__attribute__((unused)) void *context, __attribute__((unused)) const struct node_event *event)
{
}

/* A deleted key takes a place like any other, and is the quickest to make. */
static hermes_status offer_key(struct node *node, uint32_t number, uint64_t unix_time)
{
    AUTO_BUFFER struct hermes_buffer request = {0};
    AUTO_BUFFER struct hermes_buffer reply = {0};
    struct roster draft = {
        .name = "key",
        .params = {.mode = SHARING_THRESHOLD, .index_limit = 16, .size = MODULUS_SIZE, .exponent = 65537}};
    struct roster *roster;

    memset(draft.params.modulus, 0xff, MODULUS_SIZE);
    memcpy(draft.params.modulus + 1, &number, sizeof number);
    assert_ok(object_next_version(&draft.envelope.stamp.version, admins, 0, unix_time));
    assert_ok(roster_sign(&roster, &draft, &root.public.signing, &admin));
    struct sync sync = {roster->key_id, .bundle = {admins->envelope.encoded, roster->envelope.encoded}};
    sync_request_write(&request, &sync);
    roster_release(roster);
    node_handle(node, (struct node_time){1, 1}, &admin.public.channel, hermes_buffer_bytes(&request), &reply);
    return sync_reply_parse(&sync, hermes_buffer_bytes(&reply));
}

TEST(a_full_node_refuses_another_key_by_name_and_still_takes_changes)
{
    const struct node_io io = {
        .save = count_save, .publish_key = ignore_key, .publish_admins = ignore_admins, .report = ignore_event};
    const uint64_t now = 2000000000;
    struct node *node;

    identity_generate(&root);
    identity_generate(&admin);
    identity_generate(&self);
    struct admin entry = {"admin", ROLE_ADMIN, admin.public};
    assert_ok(
        admins_sign(&admins, &(struct admins){.envelope.stamp.version = 1, .count = 1, .entries = &entry}, &root));
    assert_ok(node_new(&node, &self, &root.public.signing, NODE_DEFAULT_TIMEOUT_MS, &io));

    for (uint32_t number = 0; number < NODE_KEYS_MAX; number++)
        assert_ok(offer_key(node, number, now));
    assert_fails(offer_key(node, NODE_KEYS_MAX, now), HERMES_ERR_LIMIT, "at most 10000 keys");
    assert_int_equal(keys_saved, NODE_KEYS_MAX);
    assert_ok(offer_key(node, 0, now + 1));
    assert_int_equal(keys_saved, NODE_KEYS_MAX + 1);
    node_free(node);
    admins_release(admins);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_full_node_refuses_another_key_by_name_and_still_takes_changes),
    };

    return sodium_init() < 0 || cmocka_run_group_tests(tests, NULL, NULL);
}
