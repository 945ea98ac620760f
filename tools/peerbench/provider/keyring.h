/* The provider's group keys, and who is placed under which.
 *
 * The keys of one deal are an edition. In each edition of a KPI a member has one place: as a holder or, if it came
 * later, in the nearest group without a share. A holder that leaves erases its share, and so has none if it returns. */
#pragma once

#include "common/group_key.h"
#include "provider/store.h"

/* Keeps the member's latest offer, for the next request. */
HERMES_MUST_USE hermes_status keyring_take_offer(struct database *store, const struct stored_kpi *kpi,
                                                 const uint8_t *member, struct hermes_bytes offer);

/* Groups the KPI's members afresh, and appends the groups to the body of a request. Fewer than 8 members make none. */
HERMES_MUST_USE hermes_status keyring_request(struct database *store, const struct stored_kpi *kpi,
                                              struct hermes_buffer *body, size_t *groups);

/* Takes a set of keys, and its roll unless a newer one is stored. Loading it again changes nothing. */
HERMES_MUST_USE hermes_status keyring_load(struct database *store, struct hermes_bytes set,
                                           const struct identity *provider);

/* Gives a member a place in each edition where it has none. HERMES_ERR_DENIED if it has not registered. */
HERMES_MUST_USE hermes_status keyring_place(struct database *store, const struct stored_kpi *kpi,
                                            const uint8_t *member);

/* The same for all who have registered. */
HERMES_MUST_USE hermes_status keyring_place_all(struct database *store, const struct stored_kpi *kpi);
