/* CMocka, and assertions on hermes_status. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>
#include <string.h>

#include <hermes/flow.h>

#define TEST(name) static void name(__attribute__((unused)) void **state)

/* fail_msg does not return, but is not declared so; abort tells the compiler and the analyzer. */
#define require(condition, ...)    \
    do {                           \
        if (!(condition)) {        \
            fail_msg(__VA_ARGS__); \
            abort();               \
        }                          \
    } while (0)

/* For tests of MADV_WIPEONFORK and MADV_DONTDUMP, which qemu-user accepts and ignores. */
static inline void needs_real_madvise(void)
{
    if (getenv("HERMES_UNDER_QEMU"))
        skip();
}

#define assert_ok(call) require((call) == HERMES_OK, "%s: %s", #call, hermes_error_message())

/* The call fails with this status, and its message holds the text. */
#define assert_fails(call, status, text)                                                                        \
    do {                                                                                                        \
        assert_int_equal((call), (status));                                                                     \
        require(strstr(hermes_error_message(), (text)), "\"%s\" lacks \"%s\"", hermes_error_message(), (text)); \
    } while (0)
