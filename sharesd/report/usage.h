/* The audit lines that say who used a key. It runs on the event loop.
 *
 * A named client's handshakes are summed for each key, address, outcome and minute. Anything else has a line of its
 * own. */
#pragma once

#include <hermes/address.h>
#include <hermes/list.h>
#include <keytype/operation.h>

#include "report/counters.h"

enum {
    REQUEST_ID_SIZE = 12,
    SUMS_MAX = 32768
};

/* Each kind has its own ration of refusal lines, so that a thief cannot use up that of the clients. */
enum asker {
    ASKER_STRANGER,
    ASKER_REVOKED,
    ASKER_GRANTED, /* or an admin */
    ASKERS
};

/* Who asked for what. */
struct request_facts {
    char key[NAME_SIZE];
    char client[NAME_SIZE];
    enum asker asker;
    struct hermes_address from;
    enum use use;
    uint8_t id[REQUEST_ID_SIZE];
    enum hash_id hash;
    size_t digest_size; /* 0 unless the client sent a digest */
    uint8_t digest[DIGEST_MAX_SIZE];
};

/* The words must outlive the log. */
struct request_outcome {
    const char *result;
    const char *reason; /* of a denial, or NULL */
    const char *detail; /* free text, which is copied; or NULL */
    bool used_share;    /* anything else costs the client nothing to earn, and so its lines are rationed */
};

/* Start from zero. */
struct usage_log {
    bool lists_each_handshake;
    void *sums;
    size_t sum_count;
    LIST_HEAD(, sum) all_sums;
    struct { /* in this second */
        unsigned of[ASKERS];
        unsigned unlisted;
    } refusals;
};

/* Fills in what the request itself tells. Every node that gets this request derives the same id. */
void request_facts_read(struct request_facts *facts, const struct channel_key *client,
                        const struct operate_request *request, const struct operation *operation);

void usage_log_add(struct usage_log *log, const struct request_facts *facts, const struct request_outcome *outcome,
                   uint64_t unix_time);

/* Call it once a second. */
void usage_log_sweep(struct usage_log *log, uint64_t unix_time);

/* Writes every sum that is still open. */
void usage_log_clear(struct usage_log *log);
