/* How a tallied KPI's keys travel. Each member offers a key that its share can be sealed to. The provider puts the
 * offers of each group into a request, and the authority answers with a set of group keys.
 *
 * Offer:      KPI | share key, signed by the member
 * Request:    (<<KPI | group u32 | (id | <offer>)...>>)..., signed by the provider
 * Group key:  edition u64 | group u32 | <<charter>> | <<the ids in all of the KPI's groups>> |
 *             (share key | sealed share)..., signed by the authority
 * Set:        <<roll>> | <<group key>>..., signed by the authority */
#pragma once

#include <hermes/paillier_tally.h>

#include "common/document.h"

enum {
    KEY_FILE_MAX_SIZE = 256 * 1024 * 1024,
    MAX_TALLIED_GROUP_SIZE = 120 /* groups reach twice their least size, and a key has at most 256 holders */
};

extern const struct document_type key_request_type, group_key_type, key_set_type;

HERMES_MUST_USE hermes_status offer_write(struct hermes_buffer *out, const struct paillier_kpi *kpi,
                                          const uint8_t share_key[KEY_SIZE], const struct identity *member);
HERMES_MUST_USE hermes_status offer_read(uint8_t share_key[KEY_SIZE], struct hermes_bytes encoding,
                                         const struct paillier_kpi *kpi, const uint8_t *member);

/* Start from {0}. It points into its encoding. */
struct group_key {
    uint64_t edition; /* the serial of the roll that it was dealt with */
    uint32_t group;
    struct paillier_charter charter;
    struct hermes_bytes dealt_ids, boxes;
};

/* The authority is NULL for a key that was verified when it was stored. Free the key even after a failure. */
HERMES_MUST_USE hermes_status group_key_read(struct group_key *out, struct hermes_bytes encoding,
                                             const uint8_t *authority);
void group_key_free(struct group_key *key);
#define AUTO_GROUP_KEY CLEANUP(group_key_free) struct group_key

/* A holder's share key, and after it the share that is sealed to it. */
struct hermes_bytes group_key_box(const struct group_key *key, unsigned holder);

/* Whether the member holds this key, or that of another group from the same deal. */
bool group_key_was_dealt_with(const struct group_key *key, const uint8_t *member);
