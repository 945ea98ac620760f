/* The state folders in tests/samples/sharesd, which every later release must open. */
#include "unit.h"

#include <ftw.h>
#include <limits.h>
#include <sodium.h>
#include <stdio.h>
#include <sys/stat.h>

#include <hermes/bytes.h>
#include <hermes/file.h>

#include "folder.h"
#include "report/counters.h"

#define SAMPLES TESTS_DIR "/samples/sharesd"

enum {
    FILE_LIMIT = 64 * 1024,
    OPEN_FOLDERS = 4
};

static char scratch[PATH_MAX];

static int copy_entry(const char *path, __attribute__((unused)) const struct stat *info, int type,
                      __attribute__((unused)) struct FTW *place)
{
    AUTO_BUFFER struct hermes_buffer contents = {0};
    char copy[PATH_MAX];

    assert_ok(hermes_path_join(copy, scratch, path + strlen(SAMPLES)));
    if (type == FTW_D) {
        assert_ok(hermes_folder_create(copy));
    } else {
        assert_ok(hermes_file_read(path, FILE_LIMIT, &contents));
        assert_ok(hermes_file_create(copy, hermes_buffer_bytes(&contents), S_IRUSR | S_IWUSR));
    }
    return 0;
}

static int remove_entry(const char *path, __attribute__((unused)) const struct stat *info,
                        __attribute__((unused)) int type, __attribute__((unused)) struct FTW *place)
{
    return remove(path);
}

/* Opening a folder may write to it. */
static int copy_samples(__attribute__((unused)) void **state)
{
    assert_ok(hermes_path_join(scratch, P_tmpdir, "samples-XXXXXX"));
    assert_non_null(mkdtemp(scratch));
    return nftw(SAMPLES, copy_entry, OPEN_FOLDERS, 0);
}

static int remove_copy(__attribute__((unused)) void **state)
{
    return nftw(scratch, remove_entry, OPEN_FOLDERS, FTW_DEPTH);
}

static void take_key(void *context, struct key_state *state)
{
    *(struct key_state **)context = key_state_keep(state);
}

static void check_admins(__attribute__((unused)) void *context, struct admins *admins)
{
    function_called();
    assert_true(admins->count > 0);
}

static struct key_state *open_sample(const char *name, const char *key_name)
{
    struct key_state *state = NULL;
    struct node_io io = {.context = (void *)&state, .publish_key = take_key, .publish_admins = check_admins};
    AUTO_SECRET struct self *self = NULL;
    struct storage_key *key;
    struct store *store;
    struct node *node;
    struct token token;
    struct config config;
    char path[PATH_MAX];

    assert_ok(hermes_path_join(path, scratch, key_name));
    assert_ok(storage_key_find(&key, *key_name ? path : NULL, NULL));
    assert_ok(hermes_path_join(path, scratch, name));
    assert_ok(folder_load_config(&config, &(struct options){.state = path}));
    assert_ok(state_read_token(&token, path));
    assert_ok(store_open(&store, path, key));
    assert_ok(state_load_self(&self, store));
    assert_memory_equal(&token.identity, &self->identity.public, sizeof token.identity);
    assert_ok(node_new(&node, &self->identity, &self->root, config.timeout_ms, &io));
    expect_function_call(check_admins);
    assert_ok(state_load_node(node, store));
    require(state, "%s holds no key", name);
    assert_string_equal(key_state_member(state, &token.identity.channel)->name, name);
    node_free(node);
    store_close(store);
    return state;
}

static void check_seat(const struct key_state *state, const struct record *record)
{
    struct signing_key listed = certificate_seat(state->floor, state->roster, roster_at(state->roster, record->index));

    /* The key to offer next, and the listed one. */
    assert_int_equal(state->seat.count, 2);
    struct signing_key held = signing_key_of(state->seat.keys[1].seed);
    assert_true(signing_key_equal(&held, &listed));
    assert_false(state->seat.lost);
}

static void check_pair(const char *clear, const char *sealed, bool verifiable)
{
    struct key_state *states[] = {open_sample(clear, ""), open_sample(sealed, "storage-key")};
    const struct hermes_bytes context = HERMES_BYTES("any", 3);
    uint8_t values[2][KEY_MAX_SIZE];
    struct partial partials[2];

    for (size_t i = 0; i < 2; i++) {
        const struct record *record = key_state_active(states[i]);
        require(record, "there is no active share");
        assert_int_equal(record->id.epoch, 1);
        assert_int_equal(record->id.verifiable, verifiable);
        assert_string_equal(states[i]->roster->name, "web");
        assert_string_equal(states[i]->policy->grants[0].name, "www");
        assert_ok(certificate_verify(states[i]->floor, states[i]->floor_roster, record->scheme));
        if (verifiable)
            check_seat(states[i], record);
        assert_ok(share_test(record->share, context, values[i]));
        partials[i] = (struct partial){record->index, values[i]};
    }
    assert_ok(sharing_check(states[0]->records[0].scheme, context, 2, partials, 2));
    assert_int_equal(counters.damaged_files, 0);
    key_state_release(states[0]);
    key_state_release(states[1]);
}

TEST(a_clear_and_a_sealed_folder_of_format_1_hold_shares_of_one_key)
{
    check_pair("clear", "sealed", false);
}

TEST(those_of_format_2_also_hold_their_seat_keys)
{
    check_pair("clear-2", "sealed-2", true);
}

/* A share that fits a certificate's commitments is a share of the roster's key. */
TEST(a_clear_and_a_sealed_folder_hold_shares_of_a_p256_key)
{
    struct key_state *states[] = {open_sample("clear-p256", ""), open_sample("sealed-p256", "storage-key")};

    for (size_t i = 0; i < COUNT_OF(states); i++) {
        const struct roster *roster = states[i]->roster;
        const struct record *record = key_state_active(states[i]);
        require(record, "there is no active share");
        assert_int_equal(roster->params.type, KEY_P256);
        assert_int_equal(record->id.epoch, 1);
        assert_ok(certificate_verify(states[i]->floor, roster, record->scheme));
        assert_ok(share_check(record->share, record->index,
                              &(struct committed){roster_shape(roster), hermes_buffer_bytes(&record->commitments)}));
        assert_true(same_bytes(hermes_buffer_bytes(&record->commitments), states[i]->floor->commitments));
        check_seat(states[i], record);
        key_state_release(states[i]);
    }
    assert_int_equal(counters.damaged_files, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_clear_and_a_sealed_folder_of_format_1_hold_shares_of_one_key),
        cmocka_unit_test(those_of_format_2_also_hold_their_seat_keys),
        cmocka_unit_test(a_clear_and_a_sealed_folder_hold_shares_of_a_p256_key),
    };

    return sodium_init() < 0 || cmocka_run_group_tests(tests, copy_samples, remove_copy);
}
