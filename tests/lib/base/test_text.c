#include "unit.h"

#include <errno.h>

#include <hermes/address.h>
#include <hermes/clock.h>

TEST(durations_as_people_write_them)
{
    const struct {
        const char *text;
        uint64_t ms;
    } cases[] = {{"90", 90000},       {"90s", 90000}, {" 90 S ", 90000},      {"5m", 300000},
                 {"5 min", 300000},   {"250ms", 250}, {"1.5h", 5400000},      {"1h30m", 5400000},
                 {"1h 30m", 5400000}, {"0.1", 100},   {"30 days", 2592000000}};
    const char *const wrong[] = {"", "s", "-1", "1e3", "1,5h", "1h30", "5 parsecs", "inf", "1:30"};
    uint64_t ms;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_ok(hermes_duration_parse(cases[i].text, &ms));
        assert_int_equal(ms, cases[i].ms);
    }
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_fails(hermes_duration_parse(wrong[i], &ms), HERMES_ERR_MALFORMED, "not a duration");
    assert_fails(hermes_duration_parse("99999999999999999999999", &ms), HERMES_ERR_LIMIT, "100 years");
}

TEST(addresses)
{
    const char *const right[] = {"192.0.2.1:7450", "[2001:db8::1]:65535", "[::]:0"};
    const char *const wrong[] = {"192.0.2.1",  ":80",         "2001:db8::1:80", "[::1]",       "a b:1",
                                 "192.0.2.1:", "[::1]:65536", "192.0.2.1:-1",   "localhost:80"};
    struct hermes_address address;
    char text[HERMES_ADDRESS_TEXT_SIZE];
    size_t count;

    for (size_t i = 0; i < COUNT_OF(right); i++) {
        assert_ok(hermes_address_parse(right[i], &address));
        assert_string_equal(hermes_address_format(&address, text), right[i]);
    }
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_fails(hermes_address_parse(wrong[i], &address), HERMES_ERR_MALFORMED, wrong[i]);
    assert_ok(hermes_address_resolve("localhost:80", &address, 1, &count));
    assert_int_equal(count, 1);
    hermes_address_format(&address, text);
    assert_true(strcmp(text, "127.0.0.1:80") == 0 || strcmp(text, "[::1]:80") == 0);
}

TEST(messages_nest_and_stay_on_one_line)
{
    errno = ENOSPC;
    hermes_error_set_errno("cannot write %s", "a\nb\xc2\x9b\xc3\xa9");
    hermes_error_prefix("key %s", "www");
    hermes_error_set("%s!", hermes_error_message());
    assert_string_equal(hermes_error_message(), "key www: cannot write a?b??\xc3\xa9: No space left on device!");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(durations_as_people_write_them),
        cmocka_unit_test(addresses),
        cmocka_unit_test(messages_nest_and_stay_on_one_line),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
