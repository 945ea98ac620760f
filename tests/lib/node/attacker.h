/* An attacker who holds some machines, sees every message, and keeps a copy of each machine that it has held.
 * Its machines run real nodes, whose messages it alters, drops and adds to. */
#pragma once

#include "play.h"

enum trick {
    BEHAVE,
    /* As a dealer. The first three leave evidence. */
    WRONG_VALUE,
    INEXACT_VALUE,
    WRONG_SHARE,
    TWO_DEALINGS,
    SILENT_DEALER,
    HUGE_MASKS,
    NEGATED_COMMITMENTS,
    OTHER_SEATS,
    UNINVITED_DEALER,
    /* As a receiver. */
    BAD_OFFER,
    REPEATED_REPORT,
    NO_REPORT,
    FALSE_SILENCE,
    FALSE_DEALING,
    FALSE_FAILURE,
    FORGED_EVIDENCE,
    RIGHT_EVIDENCE,
    NO_ACK,
    FALSE_PROOF,
    UNSIGNED_ACK,
    BORROWED_ACK,
    /* As a coordinator. */
    ENDLESS_PROPOSALS,
    PROPOSE_AS_OTHERS,
    FAR_EPOCH,
    FAR_ROSTER,
    USURP_SEAT,
    LEAVE_OUT,
    WITHHOLD_CERTIFICATE,
    SHORT_CERTIFICATE,
    /* With an old copy of an honest machine. */
    FORGED_OFFER,
    FRAME_DEALER,
    FRAME_RECEIVER,
    SQUAT,
    TRICKS
};

enum {
    IMAGES_MAX = 16
};

struct image {
    struct machine *of;
    struct secret_identity identity;
    struct disk disk;
    unsigned shares_gained; /* by the machine, until then */
};

/* A sub-share that one of its machines has received from an honest dealer. */
struct kept_subshare {
    struct hermes_buffer dealing;
    struct hermes_buffer opened;
    struct signed_subshare subshare;
};

struct attacker {
    struct world *world;
    machine_set held;
    enum trick tricks[MACHINES + 1];
    struct machine *target; /* of the tricks that single out one honest member */
    unsigned tricks_played;
    struct kept_subshare kept[MACHINES];
    struct play withheld; /* its state is NULL if there is none */

    size_t image_count;
    struct image images[IMAGES_MAX];
    struct machine *thief;  /* runs a copy of the victim */
    struct machine *victim; /* NULL while it does not */
    bool squatting;         /* the thief has the victim's address, and the victim is cut off */
    bool copy_is_stale;
    unsigned subshares_stolen;
};

/* ---- attacker.c ---- */

struct attacker *attacker_new(struct world *world);
void attacker_free(struct attacker *attacker);
DEFINE_AUTO(struct attacker, attacker_free)

/* Copies and gives up the machines that it holds, and takes these. */
void attacker_move(struct attacker *attacker, machine_set machines);

const struct image *attacker_copy(struct attacker *attacker, struct machine *machine);

/* Whether its machine has since taken part in two commits. */
bool image_is_stale(const struct image *image);

/* NULL stops the thief. */
void attacker_run_copy(struct attacker *attacker, const struct image *image);

/* Gives the thief the latest certificate, and makes it sign with whatever key it has. */
void update_thief(struct attacker *attacker);

/* ---- cheats.c: what its machines do in the attempts of others. Each call is for one step on its way. ---- */

struct intercepted {
    struct machine *from;
    struct machine *to;
    enum request_type type;
    struct header header;
    struct hermes_reader rest;
    struct hermes_buffer *request;
    struct hermes_buffer *reply;
};

/* False if the message is to be dropped. */
bool cheat_in_request(struct attacker *attacker, struct intercepted *step);
hermes_status cheat_in_reply(struct attacker *attacker, struct intercepted *step);
void cheat_from_aside(struct attacker *attacker, const struct intercepted *step);

/* Whether the machine has the key to a SUBSHARE. If so, `kept` has what is in it. */
bool open_subshare(struct kept_subshare *kept, const struct machine *machine, const struct intercepted *step);
void kept_subshare_free(struct kept_subshare *kept);

/* ---- plots.c: the attempts that its machines lead ---- */

/* Lets the world run for a moment, in which each machine plays its trick as a coordinator once. */
void attacker_act(struct attacker *attacker);

/* ---- sieges.c ---- */

extern const char *const trick_names[TRICKS];

/* One trick against 3-of-5 with one hostile member or, if the seed is even, 3-of-7 with two. */
void besiege_with(enum trick trick, uint64_t seed);

/* Any shape, and an attacker who moves on and changes its tricks. Returns the number of tricks played. */
unsigned besiege_at_random(uint64_t seed);

/* ---- attacks.c and old_identity.c: those that need a story of their own ---- */

struct attack {
    const char *name;
    void (*run)(void);
};

/* Ends with an empty entry. */
extern const struct attack attacks[];

void lift_share_with_old_identity(void);
