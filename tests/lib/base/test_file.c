#include "unit.h"

#include <limits.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <hermes/file.h>

static char folder[PATH_MAX];
static char path[PATH_MAX];

static int make_folder(__attribute__((unused)) void **state)
{
    return hermes_path_join(folder, "/tmp", "hermes-test-XXXXXX") || !mkdtemp(folder) ||
           hermes_path_join(path, folder, "file");
}

/* Fails if a temporary file was left behind. */
static int remove_folder(__attribute__((unused)) void **state)
{
    unlink(path);
    return rmdir(folder);
}

static void assert_holds(const char *text, mode_t mode)
{
    AUTO_BUFFER struct hermes_buffer contents = {0};
    struct stat info;

    assert_ok(hermes_file_read(path, strlen(text), &contents));
    assert_int_equal(contents.size, strlen(text));
    assert_memory_equal(contents.data, text, contents.size);
    assert_int_equal(stat(path, &info), 0);
    assert_int_equal(info.st_mode & ACCESSPERMS, mode);
}

TEST(create_never_replaces)
{
    assert_ok(hermes_file_create(path, HERMES_BYTES("old", 3), 0600));
    assert_fails(hermes_file_create(path, HERMES_BYTES("new", 3), 0644), HERMES_ERR_EXISTS, "already exists");
    assert_holds("old", 0600);
    assert_ok(hermes_file_replace(path, HERMES_BYTES("newer", 5), 0644));
    assert_holds("newer", 0644);
}

TEST(rename_never_replaces)
{
    char other[PATH_MAX];

    assert_ok(hermes_path_join(other, folder, "other"));
    assert_ok(hermes_file_create(other, HERMES_BYTES("one", 3), 0600));
    assert_ok(hermes_file_rename(other, path));
    assert_ok(hermes_file_create(other, HERMES_BYTES("two", 3), 0600));
    assert_fails(hermes_file_rename(other, path), HERMES_ERR_EXISTS, "already exists");
    assert_holds("one", 0600);
    assert_int_equal(unlink(other), 0);
}

TEST(rewrite_keeps_the_mode_and_the_link)
{
    char link[PATH_MAX];

    assert_ok(hermes_path_join(link, folder, "link"));
    assert_ok(hermes_file_create(path, HERMES_BYTES("old", 3), 0640));
    assert_int_equal(symlink(path, link), 0);
    assert_ok(hermes_file_rewrite(link, HERMES_BYTES("new", 3)));
    assert_int_equal(unlink(link), 0);
    assert_holds("new", 0640);
}

TEST(a_failed_write_leaves_the_old_contents)
{
    struct rlimit usual;

    assert_ok(hermes_file_create(path, HERMES_BYTES("old", 3), 0600));
    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &usual);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){4, usual.rlim_max});
    hermes_status status = hermes_file_replace(path, HERMES_BYTES("too long", 8), 0600);
    setrlimit(RLIMIT_FSIZE, &usual);
    assert_fails(status, HERMES_ERR_SYSTEM, "File too large");
    assert_holds("old", 0600);
}

TEST(reading_names_what_is_wrong)
{
    AUTO_BUFFER struct hermes_buffer contents = {0};

    assert_fails(hermes_file_read(path, 10, &contents), HERMES_ERR_NOT_FOUND, "does not exist");
    assert_fails(hermes_file_read(folder, 1 << 20, &contents), HERMES_ERR_SYSTEM, "Is a directory");
    assert_fails(hermes_file_read("/dev/zero", 10000, &contents), HERMES_ERR_LIMIT, "limit of 10000 bytes");
    assert_ok(hermes_file_create(path, HERMES_BYTES("four", 4), 0600));
    assert_fails(hermes_file_read(path, 3, &contents), HERMES_ERR_LIMIT, "limit of 3 bytes");
    assert_fails(hermes_folder_create(path), HERMES_ERR_EXISTS, "not a folder");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(create_never_replaces, make_folder, remove_folder),
        cmocka_unit_test_setup_teardown(rename_never_replaces, make_folder, remove_folder),
        cmocka_unit_test_setup_teardown(rewrite_keeps_the_mode_and_the_link, make_folder, remove_folder),
        cmocka_unit_test_setup_teardown(a_failed_write_leaves_the_old_contents, make_folder, remove_folder),
        cmocka_unit_test_setup_teardown(reading_names_what_is_wrong, make_folder, remove_folder),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
