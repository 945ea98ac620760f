#include "unit.h"

#include <node/node.h>

#include "config.h"

static hermes_status parse(struct config *config, const char *text)
{
    return config_parse(config, "x.conf", HERMES_BYTES(text, strlen(text)));
}

TEST(only_listen_is_needed)
{
    struct config config;

    assert_ok(parse(&config, "listen = 10.0.0.1:7000"));
    assert_int_equal(config.listen_count, 1);
    assert_int_equal(config.workers, 0);
    assert_int_equal(config.timeout_ms, NODE_DEFAULT_TIMEOUT_MS);
    assert_string_equal(config.metrics, "");
    assert_string_equal(config.audit, AUDIT_STDERR);
    assert_string_equal(config.storage_key, "");
}

TEST(every_way_of_saving_a_file_reads_the_same)
{
    static const char *const files[] = {
        "listen = a:1, [::1]:2\nworkers = 3\ntimeout = 2s\nmetrics = b:3\naudit = /a b#c\nstorage_key = /k\n",
        "\xef\xbb\xbflisten=a:1\r\nlisten=[::1]:2\r\n\r\nworkers=3\r\ntimeout=2\r\nmetrics=b:3\r\naudit=/a b#c\r\n"
        "storage_key=/k",
        "\xef\xbb\xbf# note\r\tLISTEN\t=\ta:1 [::1]:2\t\r  Workers = 3 # three\r  timeout = 2000ms ; two\r"
        "\tmetrics = 'b:3'\r audit = \"/a b#c\"\rstorage_key = /k\r\r",
    };

    for (size_t i = 0; i < COUNT_OF(files); i++) {
        struct config config;
        assert_ok(parse(&config, files[i]));
        assert_int_equal(config.listen_count, 2);
        assert_string_equal(config.listen[0], "a:1");
        assert_string_equal(config.listen[1], "[::1]:2");
        assert_int_equal(config.workers, 3);
        assert_int_equal(config.timeout_ms, 2000);
        assert_string_equal(config.metrics, "b:3");
        assert_string_equal(config.audit, "/a b#c");
        assert_string_equal(config.storage_key, "/k");
    }
}

TEST(an_error_names_the_file_the_line_and_the_cause)
{
    static const struct {
        const char *text;
        const char *message;
    } cases[] = {
        {"listen = a:1\r\n\r\nwrokers = 2", "x.conf:3: there is no setting \"wrokers\""},
        {"listen = a:1\nworkers = 2x", "x.conf:2: workers: \"2x\" is neither"},
        {"workers = 0", "x.conf:1: workers"},
        {"workers = 257", "x.conf:1: workers"},
        {"workers =", "x.conf:1: workers"},
        {"workers = 1\n\nworkers = 2", "x.conf:3: workers is already set on line 1"},
        {"timeout = 5m", "x.conf:1: timeout: \"5m\" is not between"},
        {"timeout = soon", "x.conf:1: timeout"},
        {"listen = ::1:7000", "[HOST]:PORT"},
        {"listen = a:0", "needs a port"},
        {"listen =", "x.conf:1: listen: give an address"},
        {"listen = a:1 a:2 a:3 a:4 a:5 a:6 a:7 a:8 a:9", "the limit is 8"},
        {"audit = audit.log", "starts with /"},
        {"audit_handshakes = yes", "neither sum nor each"},
        {"[node]\nlisten = a:1", "x.conf:2: this file has no sections"},
        {"\nworkers\nwrong = 1", "x.conf:2: expected \"name = value\""},
        {"workers = 2", "x.conf lacks a line \"listen"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct config config = {.workers = 77};
        assert_int_not_equal(parse(&config, cases[i].text), HERMES_OK);
        require(strstr(hermes_error_message(), cases[i].message), "case %zu gave: %s", i, hermes_error_message());
        assert_int_equal(config.workers, 77);
    }
}

TEST(a_key_pasted_in_place_of_its_path_is_not_echoed)
{
    struct config config;

    assert_fails(parse(&config, "storage_key = 0123abcd"), HERMES_ERR_INVALID, "x.conf:1");
    assert_null(strstr(hermes_error_message(), "0123abcd"));
}

TEST(a_comment_may_be_long_but_a_setting_is_never_cut)
{
    AUTO_BUFFER struct hermes_buffer text = {0};
    struct config config;

    hermes_write_format(&text, "#%05000d\nlisten = a:1\n", 0);
    assert_ok(config_parse(&config, "x.conf", hermes_buffer_bytes(&text)));
    hermes_write_format(&text, "audit = /%05000d\n", 0);
    assert_fails(config_parse(&config, "x.conf", hermes_buffer_bytes(&text)), HERMES_ERR_LIMIT, "x.conf:3");
    assert_fails(config_parse(&config, "x.conf", HERMES_BYTES("l\0i\0", 4)), HERMES_ERR_MALFORMED, "UTF-8");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_listen_is_needed),
        cmocka_unit_test(every_way_of_saving_a_file_reads_the_same),
        cmocka_unit_test(an_error_names_the_file_the_line_and_the_cause),
        cmocka_unit_test(a_key_pasted_in_place_of_its_path_is_not_echoed),
        cmocka_unit_test(a_comment_may_be_long_but_a_setting_is_never_cut),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
