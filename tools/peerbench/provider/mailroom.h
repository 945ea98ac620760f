/* Where a round's thread and the network's thread meet: one mailbox for each member who could take part. */
#pragma once

#include <hermes/graphene_server.h>

#include "common/wire.h"

struct mailroom;

/* The seats are in the order of their ids. wake_fd is an eventfd, written when mailroom_deliver has something to do. */
HERMES_MUST_USE hermes_status mailroom_new(struct mailroom **out, const struct paillier_seat *seats, size_t count,
                                           int wake_fd);

/* ---- On the network's thread. ---- */

/* Ends the polls that it still keeps: with a request to poll again, or with the message of a failure. */
void mailroom_free(struct mailroom *room, const char *failure);

/* Keeps the call until there is news for the member. After a failure the call is still the caller's. */
HERMES_MUST_USE hermes_status mailroom_receive(struct mailroom *room, const uint8_t *member, const struct poll *poll,
                                               struct graphene_call *call);

/* Answers the polls that have work waiting, or have been kept for long enough. */
void mailroom_deliver(struct mailroom *room, uint64_t roll_serial);

/* Makes the round's waits fail with HERMES_ERR_UNREACHABLE, as they also do once all members have gone. */
void mailroom_close(struct mailroom *room);

/* The same, but only while members are being gathered. Says whether the room is closed. */
bool mailroom_close_if_gathering(struct mailroom *room);

/* ---- On the round's threads. ---- */

/* Waits until all members are there or, once the deadline has passed, whole cohorts of at least this many members.
 * Appends a struct paillier_seat for each of them. */
HERMES_MUST_USE hermes_status mailroom_gather(struct mailroom *room, size_t least, uint64_t deadline_ms,
                                              struct hermes_buffer *seats);

/* Leaves the member's cohort out of later gatherings, if enough others are there. */
void mailroom_bar(struct mailroom *room, const uint8_t *member);

/* Takes over the request, and offers it until it is answered, refused or withdrawn. */
HERMES_MUST_USE hermes_status mailroom_post(struct mailroom *room, const uint8_t *member, size_t seat,
                                            struct hermes_buffer *request);

/* Drops all requests and all answers. */
void mailroom_withdraw(struct mailroom *room);

/* Waits for an answer and replaces the buffer with it. A refusal is an empty answer. */
HERMES_MUST_USE hermes_status mailroom_take(struct mailroom *room, uint64_t deadline_ms, size_t *seat,
                                            struct hermes_buffer *answer);
