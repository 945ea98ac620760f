/* The one error type. A status says what kind of thing went wrong; the thread's message says what exactly. */
#pragma once

#define HERMES_MUST_USE __attribute__((warn_unused_result))
#define HERMES_PRINTF(string, first) __attribute__((format(printf, string, first)))

/* Around the declarations of each installed header: C linkage, and visibility outside a shared library. */
#ifdef __cplusplus
#define HERMES_BEGIN_API \
    extern "C" {         \
    _Pragma("GCC visibility push(default)")
#define HERMES_END_API            \
    _Pragma("GCC visibility pop") \
    }
#else
#define HERMES_BEGIN_API _Pragma("GCC visibility push(default)")
#define HERMES_END_API _Pragma("GCC visibility pop")
#endif

HERMES_BEGIN_API

/* The numbers are stable, and some protocols carry them. */
typedef enum hermes_status {
    HERMES_OK = 0,
    HERMES_ERR_MEMORY = 1,
    HERMES_ERR_SYSTEM = 2,    /* a system or library call failed */
    HERMES_ERR_INVALID = 3,   /* the caller asked for something impossible */
    HERMES_ERR_MALFORMED = 4, /* input does not parse */
    HERMES_ERR_VERSION = 5,   /* input comes from a later release */
    HERMES_ERR_LIMIT = 6,     /* a stated limit is exceeded */
    HERMES_ERR_VERIFY = 7,    /* a signature, tag, checksum or result is wrong */
    HERMES_ERR_DENIED = 8,    /* the peer is known, or not, and may not do this */
    HERMES_ERR_NOT_FOUND = 9,
    HERMES_ERR_EXISTS = 10,
    HERMES_ERR_STALE = 11, /* something newer has replaced it */
    HERMES_ERR_BUSY = 12,  /* try again later */
    HERMES_ERR_TIMEOUT = 13,
    HERMES_ERR_UNREACHABLE = 14,     /* no connection, or it was lost */
    HERMES_ERR_UNKNOWN_OUTCOME = 15, /* the request may or may not have run */
} hermes_status;

/* Describes the latest failure on this thread. Valid until the next call into a Hermes library. Never holds a secret,
 * and control characters are replaced, so it can be logged as it is. */
const char *hermes_error_message(void);

/* These set the message. An argument may be hermes_error_message() itself. */
HERMES_PRINTF(1, 2) void hermes_error_set(const char *format, ...);
HERMES_PRINTF(1, 2) void hermes_error_set_errno(const char *format, ...);
HERMES_PRINTF(1, 2) void hermes_error_prefix(const char *format, ...);

/* Replaces control characters with '?', so that text from a peer cannot forge log lines or drive a terminal. */
void hermes_text_sanitize(char *text);

HERMES_END_API
