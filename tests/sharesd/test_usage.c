/* Which audit lines the use of a key makes. The test stands in for the log, and sets the time. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "report/log.h"
#include "report/usage.h"
#include "unit.h"

enum {
    NOON = 1798718400 /* 2026-12-31T12:00:00Z */
};

static const struct request_outcome OK = {.result = "ok", .used_share = true};
static const struct request_outcome REVOKED = {.result = "denied", .reason = "revoked", .detail = "why"};

static struct {
    char last[512];
    size_t lines;
    size_t requests; /* that the lines account for */
} seen;

HERMES_PRINTF(2, 3) void __wrap_audit(const char *detail, const char *format, ...);
void __wrap_audit(__attribute__((unused)) const char *detail, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(seen.last, sizeof seen.last, format, arguments);
    va_end(arguments);
    const char *count = strstr(seen.last, " count=") ?: strstr(seen.last, " refusals=");
    seen.lines++;
    seen.requests += count ? strtoul(strchr(count, '=') + 1, NULL, 10) : 1;
}

static struct usage_log begin(void)
{
    memset(&seen, 0, sizeof seen);
    return (struct usage_log){0};
}

static struct request_facts handshake_from(const char *address)
{
    struct request_facts facts = {.key = "web", .client = "www", .asker = ASKER_GRANTED, .use = USE_TLS};

    assert_ok(hermes_address_parse(address, &facts.from));
    return facts;
}

TEST(steady_handshakes_make_one_line_a_minute)
{
    struct usage_log log = begin();
    struct request_facts facts = handshake_from("192.0.2.7:1000");

    usage_log_add(&log, &facts, &OK, NOON);
    assert_string_equal(seen.last, "event=tls key=web client=www from=192.0.2.7 result=ok "
                                   "minute=2026-12-31T12:00:00Z count=1");
    for (unsigned second = 0; second < 600; second++) {
        for (unsigned i = 0; i < 100; i++) {
            facts.from.v4.sin_port++;
            usage_log_add(&log, &facts, &OK, NOON + second);
        }
        usage_log_sweep(&log, NOON + second + second % 2); /* on either side of the next handshake */
    }
    assert_string_equal(seen.last, "event=tls key=web client=www from=192.0.2.7 result=ok "
                                   "minute=2026-12-31T12:09:00Z count=6000");
    assert_int_equal(seen.lines, 11);
    assert_int_equal(seen.requests, 60001);
    usage_log_sweep(&log, NOON + 660);
    assert_int_equal(log.sum_count, 0);
    assert_int_equal(seen.lines, 11);
}

TEST(keys_clients_addresses_and_outcomes_are_summed_apart)
{
    struct usage_log log = begin();
    struct request_facts facts[] = {handshake_from("192.0.2.7:1"), handshake_from("192.0.2.7:1"),
                                    handshake_from("192.0.2.7:1"), handshake_from("[2001:db8::1]:1")};

    strcpy(facts[1].key, "shop");
    strcpy(facts[2].client, "mail");
    for (unsigned round = 0; round < 5; round++)
        for (size_t i = 0; i < 2 * COUNT_OF(facts); i++)
            usage_log_add(&log, &facts[i / 2], i % 2 ? &REVOKED : &OK, NOON);
    assert_int_equal(seen.lines, 8);
    assert_string_equal(seen.last, "event=tls key=web client=www from=2001:db8::1 result=denied reason=revoked "
                                   "minute=2026-12-31T12:00:00Z count=1");
    usage_log_clear(&log);
    assert_int_equal(seen.lines, 16);
    assert_int_equal(seen.requests, 40);
}

TEST(a_clock_that_is_set_back_loses_no_handshake)
{
    struct usage_log log = begin();
    struct request_facts facts = handshake_from("192.0.2.7:1");

    for (unsigned i = 0; i < 3; i++)
        usage_log_add(&log, &facts, &OK, NOON);
    usage_log_sweep(&log, NOON - 3600);
    assert_int_equal(seen.requests, 3);
    assert_int_equal(log.sum_count, 0);
}

TEST(refusals_from_many_addresses_leave_room_and_all_is_accounted_for)
{
    struct usage_log log = begin();
    struct request_facts facts = handshake_from("10.0.0.0:1");
    size_t sent = 0;

    for (; sent < SUMS_MAX; sent++) {
        facts.from.v4.sin_addr.s_addr++;
        usage_log_add(&log, &facts, &REVOKED, NOON);
        if (sent % 128 == 127)
            usage_log_sweep(&log, NOON);
    }
    assert_int_equal(log.sum_count, SUMS_MAX / 2);
    for (size_t i = 0; i < SUMS_MAX; i++, sent += 2) {
        facts.from.v4.sin_addr.s_addr++;
        usage_log_add(&log, &facts, &OK, NOON);
        usage_log_add(&log, &facts, &OK, NOON);
    }
    assert_int_equal(log.sum_count, SUMS_MAX);
    assert_non_null(strstr(seen.last, "result=ok id="));

    size_t before = seen.lines;
    usage_log_sweep(&log, NOON + 60);
    assert_in_range(seen.lines - before, 1, 2000);
    usage_log_clear(&log);
    assert_int_equal(seen.requests, sent);
}

TEST(a_revoked_thief_gets_few_lines_and_none_of_the_clients)
{
    struct usage_log log = begin();
    struct request_facts facts = handshake_from("192.0.2.7:1");

    facts.use = USE_SIGN;
    facts.asker = ASKER_REVOKED;
    for (unsigned i = 0; i < 1000; i++)
        usage_log_add(&log, &facts, &REVOKED, NOON);
    assert_int_equal(seen.lines, 10);
    facts.asker = ASKER_GRANTED;
    usage_log_add(&log, &facts, &(struct request_outcome){.result = "shed"}, NOON);
    assert_non_null(strstr(seen.last, "result=shed"));
    usage_log_clear(&log);
    assert_int_equal(seen.requests, 1001);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(steady_handshakes_make_one_line_a_minute),
        cmocka_unit_test(keys_clients_addresses_and_outcomes_are_summed_apart),
        cmocka_unit_test(a_clock_that_is_set_back_loses_no_handshake),
        cmocka_unit_test(refusals_from_many_addresses_leave_room_and_all_is_accounted_for),
        cmocka_unit_test(a_revoked_thief_gets_few_lines_and_none_of_the_clients),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
