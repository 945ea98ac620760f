#include "report/counters.h"

const char *const use_names[USES] = {[USE_SIGN] = "sign", [USE_TLS] = "tls", [USE_DECRYPT] = "decrypt"};

const char *const denial_names[DENIALS] = {
    [DENIAL_UNKNOWN_KEY] = "unknown_key",
    [DENIAL_DELETED] = "deleted",
    [DENIAL_NOT_GRANTED] = "not_granted",
    [DENIAL_OPERATION] = "operation",
    [DENIAL_EXPIRED] = "expired",
    [DENIAL_NETWORK] = "network",
    [DENIAL_RATE] = "rate",
    [DENIAL_INVALID] = "invalid",
};

const char *const shed_names[SHEDS] = {
    [SHED_OVERLOAD] = "overload",
    [SHED_DEADLINE] = "deadline",
    [SHED_CONTROL] = "control",
    [SHED_GUEST] = "guest",
};

const char *const setback_names[SETBACKS] = {"mismatch", "unreached", "deviated"};

const char *const standing_names[STANDINGS] = {
    [STANDING_CLUSTER] = "cluster",
    [STANDING_CLIENT] = "client",
    [STANDING_GUEST] = "guest",
};

struct counters counters = {
    .latencies_us.bounds = {500, 1000, 2500, 5000, 10000, 25000, 50000, 100000, 250000, 500000, 1000000, 2500000},
    .batch_sizes.bounds = {1, 2, 4, 7, 8},
};

void observe(struct histogram *histogram, uint64_t value)
{
    size_t bucket = 0;

    while (histogram->bounds[bucket] != 0 && value > histogram->bounds[bucket])
        bucket++;
    count(&histogram->counts[bucket]);
    atomic_fetch_add_explicit(&histogram->sum, value, memory_order_relaxed);
}
