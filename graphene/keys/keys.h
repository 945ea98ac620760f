/* The inside of the key server's client: keys.c has the blocking calls and subscription.c the rest. */
#pragma once

#include <hermes/graphene_keys.h>

#include "keys/protocol.h"
#include "trust/directory.h"

enum {
    MOST_LOOKUPS = 64,
    REFRESH_INTERVAL_MS = 10 * SECOND_MS
};

/* After its end it remembers, for a while, that there is no such record. */
struct lookup {
    struct graphene_keys *keys;
    uint8_t kid[GRAPHENE_KID_SIZE];
    bool running;
    uint64_t unknown_until_ms;
};

struct follower {
    TAILQ_ENTRY(follower) entry;
    struct graphene_keys *keys;
    const struct graphene_record *record;
    graphene_renewed_fn *renewed;
    void *context;
    bool asking;
};

/* Its times are the directory's uptimes. */
struct graphene_keys {
    struct graphene_directory *directory;
    struct graphene_client *client;
    uint32_t timeout_ms;
    char *serial_path;
    uint64_t saved_serial;

    uint8_t nonce[GRAPHENE_NONCE_SIZE]; /* of the latest question for the status */
    uint64_t asked_ms;
    uint64_t due_ms; /* of the next one */
    bool is_down;    /* the latest had all the time that it may, and failed */

    struct graphene_subscription subscription;
    struct event *timer;
    struct lookup lookups[MOST_LOOKUPS];
    size_t next_lookup;
    TAILQ_HEAD(, follower) followers;
};

static inline uint64_t keys_uptime(const struct graphene_keys *keys)
{
    return graphene_directory_uptime(keys->directory);
}

void graphene_keys_begin(struct hermes_buffer *request, enum keys_operation operation);
void graphene_keys_ask_name(struct hermes_buffer *request, const char *name);
void graphene_keys_ask_status(struct graphene_keys *keys, struct hermes_buffer *request);
struct graphene_request graphene_keys_request(const struct graphene_keys *keys, const struct hermes_buffer *payload);

/* Each takes a whole reply, which may be a refusal, and puts what it brings into the directory. */
HERMES_MUST_USE hermes_status graphene_keys_take_status(struct graphene_keys *keys, struct hermes_bytes reply);
HERMES_MUST_USE hermes_status graphene_keys_take_record(const struct graphene_record **out, struct graphene_keys *keys,
                                                        struct hermes_bytes reply);
