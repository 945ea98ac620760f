/* The keys that a member's shares are sealed to, each in a file of its own.
 *
 * The provider keeps every sealed share, so a share is erased by erasing the key that opens it. The member offers a
 * fresh key as soon as it sees the last one used, and erases that when its group key retires. */
#pragma once

#include "common/group_key.h"
#include "member/home.h"

/* Appends an offer of a key that is not known to have been used. */
HERMES_MUST_USE hermes_status share_keys_offer(struct home *home, const struct paillier_kpi *kpi,
                                               struct hermes_buffer *offer);

/* If the member is a holder, notes until when its share is needed. The time is never put off, or a provider could keep
 * a key alive by replaying its offer in every request. */
HERMES_MUST_USE hermes_status share_keys_note_use(struct home *home, const struct group_key *key);

/* Appends the member's share to a secret buffer. */
HERMES_MUST_USE hermes_status share_keys_open(struct home *home, const struct group_key *key,
                                              struct hermes_buffer *share);

/* Erases those whose group keys have retired, and all of the KPIs that the member has left. It needs no
 * provider, so that none can put it off. */
HERMES_MUST_USE hermes_status share_keys_erase_old(struct home *home);
