/* A client of the key server, which `graphene keyserver` runs. Everything that it returns has been checked against the
 * authority's signature.
 *
 * The directory's status must be kept fresh. graphene_client_call sees to that for as long as the keys exist, and a
 * loop does after graphene_keys_subscribe. A program that only polls calls graphene_keys_refresh every 10 s. */
#pragma once

#include <hermes/address.h>
#include <hermes/graphene_directory.h>

HERMES_BEGIN_API

struct event_base;
struct graphene_keys;

struct graphene_keys_options {
    struct graphene_directory *directory; /* has the key server's record as its authority, and receives the answers */
    const struct hermes_address *addresses;
    size_t address_count;
    uint32_t timeout_ms; /* default 10 s */

    /* Optional. Keeps the highest status serial from run to run, so that a key server restored from an old backup
     * cannot take a revocation back. */
    const char *serial_path;
};

HERMES_MUST_USE hermes_status graphene_keys_new(struct graphene_keys **out,
                                                const struct graphene_keys_options *options);

/* Before the directory, and before the event base if it has subscribed. */
void graphene_keys_free(struct graphene_keys *keys);

/* These four block, and are not for use after graphene_keys_subscribe. */

/* The token is text from `graphene keyserver invite`. It enrols one identity, which may ask again. */
HERMES_MUST_USE hermes_status graphene_keys_enrol(const struct graphene_record **out, struct graphene_keys *keys,
                                                  struct graphene_identity *identity, struct hermes_bytes token);
HERMES_MUST_USE hermes_status graphene_keys_lookup(const struct graphene_record **out, struct graphene_keys *keys,
                                                   const char *name);

/* The revoker is the record's owner, or has GRAPHENE_ROLE_ADMIN. */
HERMES_MUST_USE hermes_status graphene_keys_revoke(struct graphene_keys *keys, struct graphene_identity *revoker,
                                                   const uint8_t kid[GRAPHENE_KID_SIZE]);
HERMES_MUST_USE hermes_status graphene_keys_refresh(struct graphene_keys *keys);

struct graphene_subscription {
    uint32_t interval_ms; /* between two refreshes, and so the longest that a revocation takes; default 10 s */
    void (*refreshed)(void *context, hermes_status status); /* optional; must not free the keys */
    void *context;
};

/* From now on the loop keeps the directory's status fresh, and fetches the record of each unknown client that calls
 * one of the directory's servers. subscription may be NULL. */
HERMES_MUST_USE hermes_status graphene_keys_subscribe(struct graphene_keys *keys, struct event_base *base,
                                                      const struct graphene_subscription *subscription);

/* Retain the record to keep it. It must not free the keys. */
typedef void graphene_renewed_fn(void *context, const struct graphene_record *record);

/* Follows a name to its new keys. Once the record is revoked or has expired, each refresh of the subscription looks the
 * name up, until it has a record that is trusted. That one goes to the callback, and is followed in turn. */
HERMES_MUST_USE hermes_status graphene_keys_follow(struct graphene_keys *keys, const struct graphene_record *record,
                                                   graphene_renewed_fn *renewed, void *context);

HERMES_END_API
