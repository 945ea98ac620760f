/* Put before each source of the protocol in the program attack_without, so that any one check can be switched off.
 * A check is known by its function and by a piece of its text: the message of a REQUIRE, or the call in a TRY. */
#pragma once

#include <stdbool.h>

#include <hermes/flow.h>

bool check_is_skipped(const char *function, const char *text);

#undef REQUIRE
#define REQUIRE(condition, status, ...)                                \
    do {                                                               \
        if (!(condition) && !check_is_skipped(__func__, #__VA_ARGS__)) \
            return FAIL(status, __VA_ARGS__);                          \
    } while (0)

#undef TRY
#define TRY(call)                                                           \
    do {                                                                    \
        hermes_status try_status_ = (call);                                 \
        if (try_status_ != HERMES_OK && !check_is_skipped(__func__, #call)) \
            return try_status_;                                             \
    } while (0)

#undef TRY_IN
#define TRY_IN(call, ...) TRY(call)
