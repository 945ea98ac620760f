/* The provider's side of tallied KPIs. All of it is in the database, so a restart loses nothing.
 *
 * A period stays with the edition of keys of its first submission. */
#pragma once

#include "provider/store.h"

enum {
    LATE_CLOSING_DAYS = 7 /* from when enough have submitted, if that is after the closing date */
};

/* Withdraws the open submissions of those who have left, sets closing times, and closes what is due. */
HERMES_MUST_USE hermes_status tallies_tend(struct database *store, const struct stored_kpi *kpi);

/* Closes a period that is open past its closing date, in every group where enough have submitted. */
HERMES_MUST_USE hermes_status tallies_close(struct database *store, const struct stored_kpi *kpi, uint32_t period);

/* Appends an encoded struct progress for each period of the member's groups, ascending. */
HERMES_MUST_USE hermes_status tallies_agenda(struct database *store, const struct stored_kpi *kpi,
                                             const uint8_t *member, struct hermes_buffer *out);

/* The member may be NULL. */
HERMES_MUST_USE hermes_status tallies_progress(struct database *store, int64_t tally, const uint8_t *member,
                                               struct progress *out);

struct tally_request {
    const struct stored_kpi *kpi;
    const uint8_t *member;
    uint32_t period;
    struct hermes_bytes body;
};

/* Each appends its reply, which starts with the tally's progress. tallies_show goes on with <<group key>> |
 * <<submissions>> | check-ins, of which the last two are empty until the tally has passed that stage. */
typedef hermes_status tally_action(struct database *store, const struct tally_request *request,
                                   struct hermes_buffer *reply);
tally_action tallies_show, tallies_submit, tallies_check_in;
