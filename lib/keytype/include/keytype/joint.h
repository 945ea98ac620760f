/* A node's part in signing with a key whose nodes must sign together: its runs, its pairings, and who goes next.
 *
 * It has no sockets, clock or threads. The caller brings requests, replies and the time in milliseconds, and carries
 * out struct joint_io. One thread makes all calls but joint_step_compute. After any call, take steps with
 * joint_next_step while there is CPU for them, and then call joint_tick. */
#pragma once

#include <keytype/share.h>

enum {
    JOINT_NAME_SIZE = 32,
    JOINT_NONCE_SIZE = 16,
    JOINT_BAR_MS = 60 * 1000,
    JOINT_EARLY_MS = 2000,   /* how long a peer's message waits for the client's request */
    JOINT_EARLY_LIMIT = 256, /* of such messages from one peer */
    JOINT_LINGER_MS = 2000,  /* how long a run may outlive its sharing */
    JOINT_WINDOW = 32,       /* open runs of one client, sharing and set of signers, unless a peer calls for more */
    JOINT_CLIENT_OPEN_LIMIT = 256,
    JOINT_OPEN_LIMIT = 1024,
    JOINT_CLIENT_LIMIT = 2048, /* these two count the runs that wait as well */
    JOINT_LIMIT = 8192,        /* this and JOINT_OPEN_LIMIT leave each client one window */
    JOINT_CALL_LIMIT = 4096,   /* unanswered requests to one peer, which may outlast their runs */
};

/* A key's id, a sharing's hash, or the channel key of a node or client. */
struct joint_name {
    uint8_t bytes[JOINT_NAME_SIZE];
};

struct run_name {
    struct joint_name client;
    uint8_t nonce[JOINT_NONCE_SIZE];
};

enum joint_result {
    JOINT_DONE,
    JOINT_MISMATCH,  /* this node or the peers have another sharing, set, input or pairing */
    JOINT_UNREACHED, /* the peers did not answer, or refused */
    JOINT_DEVIATED,  /* the peers failed a check, now or lately; with none named, some signer did */
    JOINT_SHED,      /* there was no room */
    JOINT_EXPIRED,   /* there was no time */
    JOINT_REPEATED,  /* the client has used this nonce */
    JOINT_FAILED,    /* there was no memory */
};

struct joint_outcome {
    enum joint_result result;
    index_set peers;
    struct hermes_bytes partial;
};

struct joint;
struct joint_step;

/* One request to a peer, from joint_io.send until joint_complete or joint_fail. */
struct joint_call;

struct joint_dispatch {
    struct joint_call *call;
    const struct joint_name *key, *peer;
    struct hermes_buffer request; /* now the receiver's */
    uint64_t deadline_ms;
    uint64_t since_ms; /* use no channel whose handshake is older */
};

/* No callback may call back into the engine. */
struct joint_io {
    void *context;

    /* Write what stands before the engine's own bytes, always as much. Strip it from what is given to the engine. */
    void (*begin_request)(struct hermes_buffer *out);
    void (*begin_reply)(struct hermes_buffer *out);

    /* Appends bytes that never repeat, even in a copy of the process. The first 8 are random. */
    void (*fresh)(void *context, struct hermes_buffer *out);

    void (*send)(void *context, const struct joint_dispatch *dispatch);

    /* These end what joint_handle and joint_begin were given, exactly once, and perhaps at once. */
    void (*respond)(void *context, void *inbound, const struct hermes_buffer *reply);
    void (*finish)(void *context, void *order, const struct joint_outcome *outcome);

    void (*paired)(void *context);

    /* The peer failed a check, and is now barred. It is NULL if any signer may have been the one. */
    void (*alarm)(void *context, const struct joint_name *key, const struct joint_name *peer, const char *check);
};

HERMES_MUST_USE hermes_status joint_new(struct joint **out, const struct joint_io *io);

/* Ends what is open. Finish every step and end every call first. */
void joint_free(struct joint *joint);

struct joint_sharing {
    struct joint_name name;
    struct scheme *scheme;
    struct share *share;
    unsigned index;
    struct sharing_shape shape;
    struct hermes_bytes commitments;
    struct joint_name members[INDEX_MAX + 1];
};

/* Gives all the sharings of a key that the node now holds. One that is left out is wiped, with its pairings, once its
 * runs have ended. After a failure some new ones are missing. */
HERMES_MUST_USE hermes_status joint_set_key(struct joint *joint, uint64_t now, const struct joint_name *key,
                                            const struct joint_sharing *sharings, size_t count);

/* Ends every run and wipes every pairing, for a process that may be a copy. */
void joint_forget(struct joint *joint, uint64_t now);

/* ---- Clients. The caller has applied the policy. ---- */

struct joint_request {
    struct run_name name;
    struct joint_name key, sharing;
    index_set signers;
    struct hermes_bytes input; /* from operation_input */
    uint64_t deadline_ms;
};

void joint_begin(struct joint *joint, uint64_t now, const struct joint_request *request, void *order);

/* The node takes no part in this run, so its peers are not to wait. A run that has begun goes on. */
void joint_decline(struct joint *joint, uint64_t now, const struct run_name *name);

/* The peers for which a run waits. None if it is unknown. */
index_set joint_awaited(const struct joint *joint, const struct run_name *name);

/* ---- Peers ---- */

/* The channel has proved `from`, which may be anybody. */
void joint_handle(struct joint *joint, uint64_t now, const struct joint_name *from, struct hermes_bytes request,
                  void *inbound);

void joint_complete(struct joint *joint, uint64_t now, struct joint_call *call, struct hermes_bytes reply);
void joint_fail(struct joint *joint, uint64_t now, struct joint_call *call);

/* ---- Arithmetic ---- */

/* The most pressing step, or NULL. A run begins only here, so take no more steps than can be computed soon. */
struct joint_step *joint_next_step(struct joint *joint, uint64_t now);

/* Whether it takes about a millisecond or less. */
bool joint_step_is_brief(const struct joint_step *step);

/* On any thread. Steps may be computed in parallel, and finished in any order. */
void joint_step_compute(struct joint_step *step);

/* Frees the step. One that was not computed fails. */
void joint_step_finish(struct joint *joint, uint64_t now, struct joint_step *step);

/* Does what is due, and returns when to call again, or HERMES_NEVER. It may leave steps to take. */
uint64_t joint_tick(struct joint *joint, uint64_t now);
