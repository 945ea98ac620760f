/* The parts of a node. docs/refresh.md tells how they work together.
 *
 *   node.c         the entry points, and who may ask for what
 *   slot.c         the table of keys, and the one place where a key's state is saved
 *   governance.c   storing the admin list, and accepting ballots
 *   absorb.c       taking in signed objects and certificates; the only place where shares are erased
 *   audit.c        describing what that changed
 *   sync.c         telling others what this node has
 *   schedule.c     when each key is next due
 *   poll.c         finding out whether a refresh can work, and with whom
 *   coordinator.c  leading it
 *   disputes.c     whom to keep from dealing
 *   participant.c  which proposals to take part in
 *   dealer.c       dealing in one
 *   receiver.c     receiving in one
 *   steps.c        the messages of those steps, and their signatures
 *   seat.c         the keys that make these signatures
 *   findings.c     naming a faulty dealer, or this node's own lost seat
 *   record.c       storing a new share and acknowledging it
 *   generation.c   making a key together with the other members
 *   calls.c        requests to peers
 */
#pragma once

#include <sys/queue.h>

#include <hermes/clock.h>
#include <node/node.h>

#include "disputes.h"
#include "state_edit.h"
#include "steps.h"
#include <cluster/wire.h>

/* One key on this node. It lasts as long as the node does. */
struct slot {
    struct key_id id;
    struct key_state *state;
    struct scheme *scheme; /* the one used last */

    bool saved_since_start;
    size_t failed_save_size; /* 0 unless the latest save failed */
    char pause_reason[PAUSE_REASON_SIZE];
    index_set holders;  /* in the floor's roster */
    index_set unerased; /* likewise */
    uint64_t commits;
    uint64_t failed_refreshes;

    uint64_t polled_at; /* when it last asked its peers for news */

    uint64_t ripe_at;  /* when the floor is a refresh period old; 0 until the first attempt after a start */
    uint64_t due_at;   /* when this node starts an attempt */
    unsigned setbacks; /* attempts since it last came out of one with a share */
    bool turn_put_off; /* by a proposal */
    index_set resting; /* coordinators who have just made a floor */
    uint64_t rest_ends_at;
    uint64_t wake_at;
    size_t heap_position;
    bool waiting; /* due, but too many attempts are running */
    uint64_t waiting_since;
    STAILQ_ENTRY(slot) next_waiting;

    struct attempt *attempt;
    LIST_HEAD(, part) parts;
    struct disputes disputes;
    struct digest own_certificate; /* of the latest that it made, all of which it has checked */
};

STAILQ_HEAD(slot_queue, slot);

struct node {
    const struct secret_identity *identity;
    struct signing_key root;
    uint32_t timeout_ms;
    struct node_io io;
    struct node_time now;
    uint64_t disk_probe_at; /* HERMES_NEVER unless the latest write was too slow */

    struct admins *admins;
    struct ballot *ballots[BALLOT_SCOPES]; /* the highest that it has accepted; NULL for none */
    size_t slot_count;
    struct slot **slots; /* by rising id */
    struct slot **heap;  /* the same, earliest wake_at first */
    struct slot_queue first_tries;
    struct slot_queue retries;
    unsigned attempts_running;
    unsigned retries_running;
    unsigned awaiting_the_silent;
    uint64_t attempts_started;

    LIST_HEAD(, generation) generations;

    TAILQ_HEAD(, node_call) calls;
    TAILQ_HEAD(, node_call) own_calls; /* to itself, not yet answered */
    size_t silent_count;
    struct channel_key *silent; /* peers whose latest call failed */
};

/* A request being answered. `in` is on its fields, and the reply has been begun. */
struct request {
    const struct channel_key *peer;
    enum admin_role role;
    enum request_type type;
    struct hermes_reader in;
    struct hermes_buffer *reply;
};

static inline const struct channel_key *own_key(const struct node *node)
{
    return &node->identity->public.channel;
}

/* 0 if this node is no member. */
static inline unsigned own_index(const struct node *node, const struct roster *roster)
{
    const struct member *self = roster_find(roster, own_key(node));

    return self ? self->index : 0;
}

static inline bool disk_is_slow(const struct node *node)
{
    return node->disk_probe_at != HERMES_NEVER;
}

static inline uint64_t earlier(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t later(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static inline struct digest certificate_digest(const struct certificate *certificate)
{
    return digest_of("hermes/2 certificate", certificate->encoded);
}

/* ---- node.c ---- */

/* slot may be NULL. */
HERMES_PRINTF(4, 5)
void report(const struct node *node, const struct slot *slot, enum node_event_kind kind, const char *format, ...);

/* ---- slot.c ---- */

struct slot *slot_find(const struct node *node, const struct key_id *id);

/* The position of the first slot whose id is above this one. */
size_t slot_position_after(const struct node *node, const struct key_id *id);

/* node_io.save. A node whose write outlasts a step takes no new shares, which would only pile up as pending ones, until
 * probe_slow_disk finds that one is quick again. */
HERMES_MUST_USE hermes_status timed_save(struct node *node, const struct key_id *key_id, struct hermes_bytes state);
void probe_slow_disk(struct node *node);

/* Saves the state, and only then makes it current, in a new slot if *slot is NULL. */
HERMES_MUST_USE hermes_status slot_save(struct node *node, struct slot **slot, struct key_state *next);

/* After a failed save, finds out whether one of that size would work by now. */
void slot_probe_storage(struct node *node, struct slot *slot);

/* Keep track of who holds the floor's sharing: from its certificate, and from a peer's summary or (NULL) silence. */
void slot_note_floor(struct slot *slot, const struct key_state *state);
void slot_note_peer(struct slot *slot, const struct channel_key *peer, const struct summary *summary);

/* slot may be NULL. */
HERMES_MUST_USE hermes_status slot_scheme(struct scheme **out, struct slot *slot, const struct key_params *params);

void slots_free(struct node *node);

/* ---- governance.c ---- */

/* Stores the list with the node's ballots, one of which new_ballot replaces unless it is NULL. */
HERMES_MUST_USE hermes_status governance_save(struct node *node, const struct admins *admins,
                                              const struct ballot *new_ballot);
HERMES_MUST_USE hermes_status handle_ballot(struct node *node, struct request *request);

/* ---- absorb.c ---- */

/* Stores all that is new and valid in a bundle, and returns the first failure. */
HERMES_MUST_USE hermes_status absorb(struct node *node, const struct key_id *id, const struct bundle *bundle,
                                     const struct channel_key *from);

/* ---- audit.c ---- */

/* before may be NULL. */
void report_changes(const struct node *node, const struct slot *slot, const struct key_state *before);
void report_admins(const struct node *node);

/* ---- findings.c ---- */

/* With the commands that mend it. */
void describe_lost_seat(char text[PAUSE_REASON_SIZE], const struct node *node, const struct slot *slot);
void report_lost_seat(const struct node *node, const struct slot *slot);

/* Only for a member of the floor's roster whose signature is on a wrong sub-share. */
void name_faulty(const struct node *node, struct slot *slot, const struct member *dealer);

struct key_findings findings_of(const struct node *node, const struct slot *slot);
HERMES_MUST_USE hermes_status handle_findings(struct node *node, struct request *request);

/* ---- sync.c ---- */

/* slot may be NULL. */
struct summary summarize(const struct node *node, const struct slot *slot);
struct bundle bundle_beyond(const struct node *node, const struct slot *slot, const struct summary *theirs);
bool bundle_empty(const struct bundle *bundle);

HERMES_MUST_USE hermes_status handle_sync(struct node *node, struct request *request);
HERMES_MUST_USE hermes_status handle_list(struct node *node, struct request *request);

/* ---- schedule.c ---- */

/* The slot must be the last in the heap. */
void schedule_add(struct node *node, struct slot *slot);

/* Whether this node has a reason to refresh the key now. */
bool refresh_needed(const struct node *node, struct slot *slot);

/* Each sets the key's next attempt. */
void schedule_after_commit(struct node *node, struct slot *slot);
void schedule_next(struct node *node, struct slot *slot);
void schedule_after_failure(struct node *node, struct slot *slot);
void schedule_at(struct node *node, struct slot *slot, uint64_t due_at);
void schedule_after_proposal(struct node *node, struct slot *slot);
void schedule_after_certifying(struct node *node, struct slot *slot);

/* Until then this coordinator's proposals are refused. */
uint64_t rest_ends_at(const struct slot *slot, unsigned coordinator);

/* Call after changing the deadline of an attempt or a part. */
void schedule_update(struct node *node, struct slot *slot);

/* Runs the timers that are due, and returns the time of the next. */
uint64_t schedule_run(struct node *node);

/* ---- calls.c ---- */

/* Adds the peer's answer to the attempt that is running now, if it still is by then. A call that
 * cannot be made is like one that gets no answer. */
void call_send(struct node *node, struct slot *slot, const struct member *to, enum request_type type,
               struct hermes_bytes request);

/* Answers one call that the node made to itself. False if there is none. */
bool calls_answer_own(struct node *node);

bool peer_silent(const struct node *node, const struct channel_key *peer);
void peer_heard(struct node *node, const struct channel_key *peer);
void calls_free(struct node *node);

/* ---- attempt.c, poll.c and coordinator.c ---- */

void attempt_start(struct node *node, struct slot *slot);

/* Asks the members for news, and starts no attempt. Does nothing if the latest poll is recent. */
void poll_if_long_unasked(struct node *node, struct slot *slot);

/* 0 and HERMES_NEVER if no attempt is running. */
uint64_t attempt_serial(const struct slot *slot);
uint64_t attempt_deadline(const struct slot *slot);

void attempt_on_deadline(struct node *node, struct slot *slot);

/* The floor or the roster changed, so an attempt that is past polling is beside the point. */
void attempt_overtaken(struct node *node, struct slot *slot);

/* A peer's answer to the running attempt. A failure is described by the error message. */
void attempt_on_summary(struct node *node, struct slot *slot, const struct channel_key *peer,
                        const struct summary *summary);
void attempt_on_answer(struct node *node, struct slot *slot, const struct channel_key *peer, enum request_type type,
                       hermes_status status, struct hermes_reader *fields);

HERMES_MUST_USE hermes_status handle_ready(struct node *node, struct request *request);
void attempt_free(struct node *node, struct slot *slot);

/* ---- record.c ---- */

/* Appends the ack only once the record is on disk. */
HERMES_MUST_USE hermes_status store_and_ack(struct node *node, struct slot *slot, const struct record *record,
                                            struct hermes_buffer *reply);

/* Fills in all but the share, for a sharing that has no parent. Requires the roster that the header names. */
HERMES_MUST_USE hermes_status first_record_begin(struct record *record, struct slot **slot, const struct node *node,
                                                 const struct header *header, struct hermes_bytes commitments);

HERMES_MUST_USE hermes_status handle_import(struct node *node, struct request *request);

/* ---- generation.c ---- */

HERMES_MUST_USE hermes_status handle_pledge(struct node *node, struct request *request);
HERMES_MUST_USE hermes_status handle_open(struct node *node, struct request *request);
HERMES_MUST_USE hermes_status handle_settle(struct node *node, struct request *request);

/* Wipes those that end at or before the given time, or whose admin is one no longer. Returns when the next ends. */
uint64_t generations_drop(struct node *node, uint64_t until);

/* ---- participant.c, dealer.c and receiver.c ---- */

/* A request of a refresh. */
struct step {
    struct slot *slot;
    struct header header;
    struct digest digest;
    const struct member *sender;
};

/* Requires a header that builds on this node's floor and roster, and a sender who has a seat. Leaves the request on
 * the body. */
HERMES_MUST_USE hermes_status step_open(struct step *step, const struct node *node, struct request *request);

HERMES_MUST_USE hermes_status handle_propose(struct node *node, struct request *request);
HERMES_MUST_USE hermes_status handle_deal(struct node *node, struct request *request);
HERMES_MUST_USE hermes_status handle_subshare(struct node *node, struct request *request);
HERMES_MUST_USE hermes_status handle_prepare(struct node *node, struct request *request);

uint64_t parts_deadline(const struct slot *slot);
void parts_report_overdue(struct node *node, struct slot *slot);

/* Wipes the parts whose deadline is at or before the given time. */
void parts_drop(struct slot *slot, uint64_t until);
