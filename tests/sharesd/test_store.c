#include "unit.h"

#include <limits.h>
#include <signal.h>
#include <sodium.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <hermes/file.h>

#include "storage/store.h"

#define OLD "the old share, which is the longer of the two by a good many bytes, and so has a tail to leave behind"
#define NEW "the new share"

enum {
    NO_KEY = 0,
    BLOCK = 4096,
    CONTENTS_AT = 12
};

static char folder[PATH_MAX];
static char paths[2][PATH_MAX];
static struct store *store;

/* The store's writes stop after this many bytes, as at a loss of power. */
static size_t write_budget = SIZE_MAX;

hermes_status __real_hermes_file_write_all(int fd, const char *path, struct hermes_bytes contents);
hermes_status __wrap_hermes_file_write_all(int fd, const char *path, struct hermes_bytes contents);

hermes_status __wrap_hermes_file_write_all(int fd, const char *path, struct hermes_bytes contents)
{
    size_t size = contents.size < write_budget ? contents.size : write_budget;

    write_budget -= size;
    TRY(__real_hermes_file_write_all(fd, path, HERMES_BYTES(contents.data, size)));
    return size == contents.size ? HERMES_OK : FAIL(HERMES_ERR_SYSTEM, "torn");
}

static void reopen(uint8_t key_byte)
{
    struct storage_key *key = key_byte == NO_KEY ? NULL : hermes_secret_alloc(sizeof *key);

    if (key)
        key->bytes[0] = key_byte;
    store_close(store);
    assert_ok(store_open(&store, folder, key));
}

static int create(__attribute__((unused)) void **state)
{
    assert_ok(hermes_path_join(folder, P_tmpdir, "store-XXXXXX"));
    assert_non_null(mkdtemp(folder));
    assert_ok(hermes_path_join(paths[0], folder, "x.a"));
    assert_ok(hermes_path_join(paths[1], folder, "x.b"));
    reopen(NO_KEY);
    return 0;
}

static int destroy(__attribute__((unused)) void **state)
{
    store_close(TAKE(store));
    unlink(paths[0]);
    unlink(paths[1]);
    return rmdir(folder);
}

static hermes_status save(const char *text)
{
    return store_save(store, "x", HERMES_BYTES(text, strlen(text) + 1));
}

static hermes_status save_within(const char *text, size_t budget)
{
    write_budget = budget;
    hermes_status status = save(text);
    write_budget = SIZE_MAX;
    return status;
}

static hermes_status try_load(void)
{
    AUTO_BUFFER struct hermes_buffer loaded = {.secret = true};

    return store_load(store, "x", &loaded);
}

static bool loads(const char *text)
{
    AUTO_BUFFER struct hermes_buffer loaded = {.secret = true};

    assert_ok(store_load(store, "x", &loaded));
    return loaded.size == strlen(text) + 1 && memcmp(loaded.data, text, loaded.size) == 0;
}

static size_t files_holding(const char *text)
{
    size_t found = 0;

    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        AUTO_BUFFER struct hermes_buffer file = {0};
        assert_ok(hermes_file_read(paths[i], SIZE_MAX, &file));
        found += memmem(file.data, file.size, text, strlen(text)) != NULL;
    }
    return found;
}

static void flip(const char *path, size_t offset)
{
    AUTO_BUFFER struct hermes_buffer file = {0};

    assert_ok(hermes_file_read(path, SIZE_MAX, &file));
    file.data[offset] ^= 1;
    assert_ok(hermes_file_rewrite(path, hermes_buffer_bytes(&file)));
}

TEST(a_save_overwrites_the_old_contents_where_they_lie)
{
    struct stat before;
    struct stat after;

    assert_int_equal(try_load(), HERMES_ERR_NOT_FOUND);
    assert_ok(save(OLD));
    assert_int_equal(files_holding("leave behind"), 2);
    assert_int_equal(stat(paths[0], &before), 0);
    assert_ok(save(NEW));
    assert_int_equal(stat(paths[0], &after), 0);
    assert_int_equal(before.st_ino, after.st_ino);
    assert_int_equal(after.st_mode & ACCESSPERMS, S_IRUSR | S_IWUSR);
    assert_int_equal(files_holding("leave behind"), 0);
    assert_true(loads(NEW));
}

/* Before, within and after the header, the body, the checksum and the old tail, of the first copy and the second. */
static const size_t tears[] = {0, 10, 15, 30, 50, 70, 100, BLOCK, BLOCK + 15, BLOCK + 30, BLOCK + 70, 2 * BLOCK - 1};

TEST(a_torn_write_leaves_the_old_or_the_new_and_the_next_load_finishes_it)
{
    for (size_t i = 0; i < COUNT_OF(tears); i++) {
        assert_ok(save(OLD));
        assert_int_not_equal(save_within(NEW, tears[i]), HERMES_OK);
        bool is_new = loads(NEW);
        assert_true(is_new || (tears[i] < BLOCK && loads(OLD)));
        assert_int_equal(files_holding(is_new ? NEW : OLD), 2);
        assert_int_equal(files_holding(is_new ? "leave behind" : NEW), 0);
    }
}

TEST(two_torn_writes_in_a_row_lose_nothing)
{
    for (size_t first = 0; first < COUNT_OF(tears); first++) {
        assert_ok(save(OLD));
        assert_int_not_equal(save_within(NEW, tears[first]), HERMES_OK);
        assert_int_not_equal(save_within("a third", 30), HERMES_OK);
        assert_true(loads(OLD) || loads(NEW));
    }
}

TEST(a_damaged_copy_is_written_first_and_mended_at_a_load)
{
    for (size_t side = 0; side < COUNT_OF(paths); side++) {
        assert_ok(save(OLD));
        flip(paths[side], 40);
        assert_int_not_equal(save_within(NEW, 30), HERMES_OK);
        assert_true(loads(OLD));
        assert_int_equal(unlink(paths[1 - side]), 0);
        assert_true(loads(OLD));
        assert_int_equal(files_holding(OLD), 2);
    }
}

TEST(two_damaged_copies_are_reported_and_can_be_replaced)
{
    assert_ok(save(OLD));
    flip(paths[0], CONTENTS_AT);
    assert_int_equal(truncate(paths[1], 20), 0);
    assert_fails(try_load(), HERMES_ERR_VERIFY, "x.a: its checksum is wrong");
    assert_ok(save(NEW));
    assert_true(loads(NEW));
}

TEST(a_file_that_cannot_grow_damages_neither_copy)
{
    static char large[2 * BLOCK];
    struct rlimit limit;

    memset(large, 'x', sizeof large - 1);
    assert_ok(save(OLD));
    signal(SIGXFSZ, SIG_IGN);
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &limit), 0);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){BLOCK, limit.rlim_max}), 0);
    hermes_status grown = save(large);
    size_t intact = files_holding(OLD);
    hermes_status overwritten = save(NEW);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &limit), 0);

    assert_int_equal(grown, HERMES_ERR_SYSTEM);
    assert_int_equal(intact, 2);
    assert_int_equal(overwritten, HERMES_OK);
}

TEST(a_key_encrypts_what_was_clear_and_only_that_key_opens_it)
{
    assert_ok(save(OLD));
    reopen(1);
    write_budget = BLOCK;
    assert_fails(try_load(), HERMES_ERR_SYSTEM, "cannot encrypt");
    write_budget = SIZE_MAX;
    assert_int_equal(files_holding(OLD), 1);
    assert_true(loads(OLD));
    assert_int_equal(files_holding("old share"), 0);

    reopen(NO_KEY);
    assert_fails(try_load(), HERMES_ERR_DENIED, "--storage-key");
    reopen(2);
    assert_fails(try_load(), HERMES_ERR_DENIED, "another storage key");
    reopen(1);
    assert_true(loads(OLD));
}

TEST(a_later_releases_file_is_neither_used_nor_overwritten)
{
    static const uint8_t hashed[] = {'x', 0, 2};
    AUTO_BUFFER struct hermes_buffer file = {0};
    uint8_t checksum[32];

    crypto_generichash(checksum, sizeof checksum, hashed, sizeof hashed, NULL, 0);
    hermes_write_format(&file, "sharesd\n");
    hermes_write_field32(&file, HERMES_BYTES(&hashed[2], 1));
    hermes_write(&file, checksum, sizeof checksum);
    assert_ok(save(OLD));
    assert_ok(hermes_file_rewrite(paths[1], hermes_buffer_bytes(&file)));
    assert_fails(try_load(), HERMES_ERR_VERSION, "later release");
    assert_fails(save(NEW), HERMES_ERR_VERSION, "later release");
}

TEST(a_folder_has_one_user_at_a_time)
{
    struct store *second;

    assert_fails(store_open(&second, folder, NULL), HERMES_ERR_BUSY, "another sharesd");
}

#define WITH_STORE(test) cmocka_unit_test_setup_teardown(test, create, destroy)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_STORE(a_save_overwrites_the_old_contents_where_they_lie),
        WITH_STORE(a_torn_write_leaves_the_old_or_the_new_and_the_next_load_finishes_it),
        WITH_STORE(two_torn_writes_in_a_row_lose_nothing),
        WITH_STORE(a_damaged_copy_is_written_first_and_mended_at_a_load),
        WITH_STORE(two_damaged_copies_are_reported_and_can_be_replaced),
        WITH_STORE(a_file_that_cannot_grow_damages_neither_copy),
        WITH_STORE(a_key_encrypts_what_was_clear_and_only_that_key_opens_it),
        WITH_STORE(a_later_releases_file_is_neither_used_nor_overwritten),
        WITH_STORE(a_folder_has_one_user_at_a_time),
    };

    return sodium_init() < 0 ? 1 : cmocka_run_group_tests(tests, NULL, NULL);
}
