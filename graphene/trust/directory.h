/* What servers, clients and the key server's subscription need of a directory. */
#pragma once

#include "common.h"

/* Whether a session that began with this record may go on. Unlike a new one, it outlives the status by ten minutes. */
HERMES_MUST_USE hermes_status graphene_directory_recheck(const struct graphene_directory *directory,
                                                         const struct graphene_record *record);

/* Whether a record that arrived inside something else, such as a receipt, is trusted. Dates are left to the caller. */
HERMES_MUST_USE hermes_status graphene_directory_vouch(const struct graphene_directory *directory,
                                                       const struct graphene_record *record);

/* Says HERMES_ERR_BUSY while it is looking for the record, and HERMES_ERR_DENIED if there is none. */
typedef hermes_status graphene_fetch_fn(void *context, const uint8_t kid[GRAPHENE_KID_SIZE]);

void graphene_directory_set_fetcher(struct graphene_directory *directory, graphene_fetch_fn *fetch, void *context);

/* For a kid that graphene_directory_find does not know. Never succeeds. */
HERMES_MUST_USE hermes_status graphene_directory_fetch(struct graphene_directory *directory,
                                                       const uint8_t kid[GRAPHENE_KID_SIZE]);

/* How much a blocking call needs a new status. */
enum status_need {
    STATUS_WELCOME, /* the last one is still fresh, or the peer is pinned */
    STATUS_OVERDUE, /* it is not, but an open link may go on if the key server is down */
    STATUS_REQUIRED
};

/* May block until the deadline. Fails if the call must not go on. */
typedef hermes_status graphene_refresh_fn(void *context, enum status_need need, uint64_t deadline_ms);

/* The latest one takes over, and only it can withdraw, with a NULL function. */
void graphene_directory_set_refresher(struct graphene_directory *directory, graphene_refresh_fn *refresh,
                                      void *context);
HERMES_MUST_USE hermes_status graphene_directory_refresh(struct graphene_directory *directory, enum status_need need,
                                                         uint64_t deadline_ms);

/* As graphene_directory_set_status, with the time of the question from graphene_directory_uptime. */
HERMES_MUST_USE hermes_status graphene_directory_take_status(struct graphene_directory *directory,
                                                             struct hermes_bytes status,
                                                             const uint8_t nonce[GRAPHENE_NONCE_SIZE],
                                                             uint64_t asked_ms);
uint64_t graphene_directory_uptime(const struct graphene_directory *directory);

/* All that clients and servers ask of one: graphene_directory_find, _check, _recheck, _fetch and _refresh. */
struct graphene_lookups {
    const struct graphene_record *(*find)(const struct graphene_directory *directory,
                                          const uint8_t kid[GRAPHENE_KID_SIZE]);
    hermes_status (*check)(const struct graphene_directory *directory, const uint8_t kid[GRAPHENE_KID_SIZE]);
    hermes_status (*recheck)(const struct graphene_directory *directory, const struct graphene_record *record);
    hermes_status (*fetch)(struct graphene_directory *directory, const uint8_t kid[GRAPHENE_KID_SIZE]);
    hermes_status (*refresh)(struct graphene_directory *directory, enum status_need need, uint64_t deadline_ms);
};

void graphene_directory_raise_serial(struct graphene_directory *directory, uint64_t serial);
const struct graphene_record *graphene_directory_authority(const struct graphene_directory *directory);

/* Hands over each record of a file of pins. */
typedef hermes_status graphene_record_fn(void *context, const struct graphene_record *record);
HERMES_MUST_USE hermes_status graphene_records_read(const char *path, graphene_record_fn *take, void *context);
