/* Control-flow shorthand for Hermes's own sources. The names are too short to install. */
#pragma once

#include <stdlib.h>
#include <unistd.h>

#include <hermes/buffer.h>
#include <hermes/secret.h>
#include <hermes/status.h>

/* Returns a failure to the caller. */
#define TRY(call)                           \
    do {                                    \
        hermes_status try_status_ = (call); \
        if (try_status_ != HERMES_OK)       \
            return try_status_;             \
    } while (0)

/* As TRY, and puts "context: " before the message. */
#define TRY_IN(call, ...)                     \
    do {                                      \
        hermes_status try_status_ = (call);   \
        if (try_status_ != HERMES_OK) {       \
            hermes_error_prefix(__VA_ARGS__); \
            return try_status_;               \
        }                                     \
    } while (0)

/* Sets the message and yields the status: return FAIL(HERMES_ERR_LIMIT, "over %d", limit). */
#define FAIL(status, ...) (hermes_error_set(__VA_ARGS__), (hermes_status)(status))

/* As FAIL with HERMES_ERR_SYSTEM, and appends the text of errno. */
#define FAIL_ERRNO(...) (hermes_error_set_errno(__VA_ARGS__), HERMES_ERR_SYSTEM)

#define REQUIRE(condition, status, ...)       \
    do {                                      \
        if (!(condition))                     \
            return FAIL(status, __VA_ARGS__); \
    } while (0)

#define REQUIRE_ERRNO(condition, ...)       \
    do {                                    \
        if (!(condition))                   \
            return FAIL_ERRNO(__VA_ARGS__); \
    } while (0)

#define REQUIRE_MEMORY(pointer) REQUIRE((pointer) != NULL, HERMES_ERR_MEMORY, "out of memory")

/* Drops a status on purpose. Say why beside it. */
#define IGNORE(call) ((void)!(call))

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Runs function(&variable) when the variable leaves scope. */
#define CLEANUP(function) __attribute__((cleanup(function)))

/* Lets a type with a destructor be declared as AUTO(thing_free) struct thing *thing = NULL. */
#define DEFINE_AUTO(type, destructor)                                                                                 \
    __attribute__((unused)) static inline void destructor##_at_exit(type **pointer) /* NOLINT(*-macro-parentheses) */ \
    {                                                                                                                 \
        if (*pointer)                                                                                                 \
            destructor(*pointer);                                                                                     \
    }
#define AUTO(destructor) CLEANUP(destructor##_at_exit)

/* Moves a pointer out of its AUTO variable. */
#define TAKE(pointer)                           \
    ({                                          \
        __typeof__(pointer) taken_ = (pointer); \
        (pointer) = NULL;                       \
        taken_;                                 \
    })

static inline void free_at_exit(void *pointer)
{
    free(*(void **)pointer);
}

static inline void secret_free_at_exit(void *pointer)
{
    hermes_secret_free(*(void **)pointer);
}

static inline void close_at_exit(const int *fd)
{
    if (*fd >= 0)
        close(*fd);
}

#define AUTO_FREE CLEANUP(free_at_exit)
#define AUTO_SECRET CLEANUP(secret_free_at_exit)
#define AUTO_CLOSE CLEANUP(close_at_exit)
#define AUTO_BUFFER CLEANUP(hermes_buffer_free)
