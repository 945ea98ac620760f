/* What the whole process counts, for metrics. Any thread may add or read. */
#pragma once

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#include <cluster/messages.h>

#include "keyring.h"

typedef atomic_uint_least64_t counter;

enum use {
    USE_SIGN,
    USE_TLS,
    USE_DECRYPT,
    USES
};

enum denial {
    DENIAL_UNKNOWN_KEY,
    DENIAL_DELETED,
    DENIAL_NOT_GRANTED,
    DENIAL_OPERATION,
    DENIAL_EXPIRED,
    DENIAL_NETWORK,
    DENIAL_RATE,
    DENIAL_INVALID,
    DENIALS
};

enum shed {
    SHED_OVERLOAD,
    SHED_DEADLINE,
    SHED_CONTROL, /* a request other than OPERATE */
    SHED_GUEST,   /* a guest's session */
    SHEDS
};

enum {
    SETBACKS = SETBACK_DEVIATED - SETBACK_MISMATCH + 1 /* those that end a run */
};

extern const char *const setback_names[SETBACKS];
extern const char *const use_names[USES];
extern const char *const denial_names[DENIALS];
extern const char *const shed_names[SHEDS];
extern const char *const standing_names[STANDINGS];

enum {
    BUCKETS_MAX = 16
};

struct histogram {
    uint64_t bounds[BUCKETS_MAX]; /* rising, and then zeros */
    counter counts[BUCKETS_MAX];  /* the first zero's is for what is above every bound */
    counter sum;
};

extern struct counters {
    counter operations[USES];
    counter denials[DENIALS];
    counter shed[SHEDS];
    counter no_share;
    counter setbacks[SETBACKS];
    counter pairings;
    counter clock_jumps;
    struct histogram latencies_us;
    struct histogram batch_sizes;
    counter sessions[STANDINGS]; /* open now */
    counter refused_handshakes;  /* these two are copied from the channel every second */
    counter throttled_handshakes;
    counter alarms;
    counter damaged_files;
    counter failed_writes;
    counter failed_reloads;
    counter dropped_audit_lines;
    counter dropped_log_lines;
} counters;

static inline void count(counter *what)
{
    atomic_fetch_add_explicit(what, 1, memory_order_relaxed);
}

void observe(struct histogram *histogram, uint64_t value);
