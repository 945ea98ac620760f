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

/* All that clients and servers ask of one: graphene_directory_find, _check, _recheck and _fetch. */
struct graphene_lookups {
    const struct graphene_record *(*find)(const struct graphene_directory *directory,
                                          const uint8_t kid[GRAPHENE_KID_SIZE]);
    hermes_status (*check)(const struct graphene_directory *directory, const uint8_t kid[GRAPHENE_KID_SIZE]);
    hermes_status (*recheck)(const struct graphene_directory *directory, const struct graphene_record *record);
    hermes_status (*fetch)(struct graphene_directory *directory, const uint8_t kid[GRAPHENE_KID_SIZE]);
};

void graphene_directory_raise_serial(struct graphene_directory *directory, uint64_t serial);
const struct graphene_record *graphene_directory_authority(const struct graphene_directory *directory);

/* Hands over each record of a file of pins. */
typedef hermes_status graphene_record_fn(void *context, const struct graphene_record *record);
HERMES_MUST_USE hermes_status graphene_records_read(const char *path, graphene_record_fn *take, void *context);
