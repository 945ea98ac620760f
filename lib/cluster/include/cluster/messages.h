/* What clients and admins say to a node, each as one Graphene request and its response. docs/protocol.md has the bytes.
 *
 * A request is version | type | fields. A reply is version | hermes_status | fields, or the message of the failure in
 * place of the fields. Every _reply_parse returns such a failure as its own. Parsed messages point into their input. */
#pragma once

#include <cluster/certificate.h>
#include <keytype/share.h>

enum {
    PROTOCOL_VERSION = 1,
    PAUSE_REASON_SIZE = 200,
    LIST_PAGE = 500,
    RUN_NONCE_SIZE = 16,
};

enum request_type {
    REQUEST_OPERATE = 1, /* client or admin; answered by the daemon. Everything else goes to node_handle */
    REQUEST_SYNC = 2,    /* anybody */
    REQUEST_LIST = 3,    /* admin or monitor */
    /* 4 to 9 were the split and the reshare of format 1. They are refused, and never to be used again. */
    REQUEST_MEMBERS = 10, /* anybody, as a plain query; answered by the daemon */
    REQUEST_IMPORT = 11,  /* admin */
    REQUEST_PROPOSE = 12, /* this and the next four pass between nodes */
    REQUEST_DEAL = 13,
    REQUEST_SUBSHARE = 14,
    REQUEST_READY = 15,
    REQUEST_PREPARE = 16,
    REQUEST_FINDINGS = 17, /* admin or monitor */
    REQUEST_BALLOT = 18,   /* admin, or monitor with the root key */
    REQUEST_PLEDGE = 19,   /* admin, as are the next two; see generation.h */
    REQUEST_OPEN = 20,
    REQUEST_SETTLE = 21,
    REQUEST_JOINT = 22, /* between nodes that sign together; answered by the daemon, with keytype/joint.h */
};

HERMES_MUST_USE hermes_status request_type_of(enum request_type *type, struct hermes_bytes request);

/* Replaces what out holds with a reply that carries the status and this thread's error message. */
void failure_reply_write(struct hermes_buffer *out, hermes_status status);

/* ---- OPERATE: one partial. Sharings travel without their format here, so find a wanted one by its hash. ---- */

struct operate_request {
    struct key_id key_id;
    struct sharing_id wanted;      /* used if the node holds it; otherwise, or if zero, its active share is */
    uint32_t patience_ms;          /* after this long the client no longer wants the answer */
    struct hermes_bytes operation; /* see operation.h */

    /* Only for a key whose nodes sign jointly. The nonce names one run among exactly a threshold of signers, who are
     * members of the sharing's roster. A request with a nonce and no signers starts nothing and has no operation: it
     * asks how that run stands, and is answered at once. */
    bool joint;
    index_set signers;
    uint8_t nonce[RUN_NONCE_SIZE];
};

/* Why a node of a joint run has no partial. The numbers are on the wire. */
enum setback {
    SETBACK_NONE = 0,      /* it has one, or has no share; or, asked how a run stands, it waits for no peer */
    SETBACK_AWAITING = 1,  /* asked how a run stands: it still waits for these peers */
    SETBACK_MISMATCH = 2,  /* it or these peers have another sharing, set, operation or pairing. A new run may work */
    SETBACK_UNREACHED = 3, /* these peers did not answer it, or refused the run */
    SETBACK_DEVIATED = 4,  /* these peers failed a check, now or lately; with none named, somebody in the run did */
};

/* The node's word for sharing, threshold and index is only a hint: what counts is that the result verifies. */
struct operate_reply {
    uint64_t roster_version; /* the newest that the node has */
    struct sharing_id floor; /* its highest certificate */
    struct sharing_id sharing;
    unsigned threshold;
    unsigned index;
    struct hermes_bytes partial; /* empty, and the three fields above zero, if the node has no share */

    /* Only in answer to a joint request. With a setback the partial is empty, and the fields above are filled in. */
    bool joint;
    enum setback setback;
    index_set peers;
};

void operate_request_write(struct hermes_buffer *out, const struct operate_request *request);
HERMES_MUST_USE hermes_status operate_request_parse(struct operate_request *out, struct hermes_bytes message);
void operate_reply_write(struct hermes_buffer *out, const struct operate_reply *reply);
HERMES_MUST_USE hermes_status operate_reply_parse(struct operate_reply *out, struct hermes_bytes message);

/* ---- SYNC: each side gives the other what it lacks ---- */

/* What somebody has of one key. */
struct summary {
    struct stamp admins;
    struct stamp roster;
    struct stamp policy;
    struct sharing_id floor;
    bool holds_share;                     /* of the floor's sharing */
    bool storage_failing;                 /* its latest write failed, or took longer than a step of a refresh may */
    uint16_t pending;                     /* shares that await a certificate */
    char pause_reason[PAUSE_REASON_SIZE]; /* why its latest attempt at a refresh failed; empty after a commit */
};

/* Encoded objects, any of which may be empty. floor_roster is the certificate's roster, where that is not the newest.
 */
struct bundle {
    struct hermes_bytes admins;
    struct hermes_bytes roster;
    struct hermes_bytes policy;
    struct hermes_bytes floor_roster;
    struct hermes_bytes certificate;
};

/* What one side can give. Any may be NULL. */
struct holdings {
    const struct admins *admins;
    const struct roster *roster;
    const struct policy *policy;
    const struct certificate *floor;
};

/* Those that the summary lacks. The floor's roster is left to the caller. */
struct bundle bundle_lacked(struct holdings ours, const struct summary *theirs);

/* The node stores what is new in the request's bundle, or fails; older objects are passed over, but policies merge. It
 * replies with its summary after that, and with what the request's summary lacks: a zero summary fetches everything.
 * Only admins, monitors and members get the policy. With a zero key id only the admin list is exchanged. */
struct sync {
    struct key_id key_id;
    struct summary summary;
    struct bundle bundle;
};

void sync_request_write(struct hermes_buffer *out, const struct sync *request);
HERMES_MUST_USE hermes_status sync_reply_parse(struct sync *out, struct hermes_bytes message);

/* ---- LIST: a node's keys, deleted ones too, by rising id ---- */

struct list_entry {
    struct key_id key_id;
    char name[NAME_SIZE];
    bool deleted;
    struct summary summary;
};

/* Starts after the given id, or at the beginning if that is zero. A page of fewer than LIST_PAGE is the last. */
void list_request_write(struct hermes_buffer *out, const struct key_id *after);

/* The caller frees *entries. */
HERMES_MUST_USE hermes_status list_reply_parse(struct list_entry **entries, size_t *count, struct hermes_bytes message);

/* ---- FINDINGS: what a node holds against itself or others, for each key where it holds anything ---- */

struct key_findings {
    struct key_id key_id;
    struct stamp roster; /* the node's newest, to which the sets refer */
    bool seat_lost;      /* it was restored, emptied or impersonated, and takes no part until an admin acts */
    index_set faulty;    /* it has seen a wrong sub-share that they signed */
    index_set suspected; /* they failed a check of joint signing, or their lying best explains a failed refresh */
};

/* Paged as LIST is. A node of release 0.1.0 answers with HERMES_ERR_VERSION. The caller frees *entries. */
void findings_request_write(struct hermes_buffer *out, const struct key_id *after);
HERMES_MUST_USE hermes_status findings_reply_parse(struct key_findings **entries, size_t *count,
                                                   struct hermes_bytes message);

/* ---- BALLOT: the node stores the ballot if its version is the highest yet, and replies with the highest ---- */

void ballot_request_write(struct hermes_buffer *out, const struct ballot *ballot);
HERMES_MUST_USE hermes_status ballot_reply_parse(struct ballot **out, const struct signing_key *root,
                                                 struct hermes_bytes message);

/* ---- IMPORT: a node's share of a split ---- */

/* Send the admin list, roster and policy by SYNC first. Gather a quorum of acks into a certificate, and SYNC that.
 * out must be a secret buffer. */
void import_request_write(struct hermes_buffer *out, const struct header *header, struct hermes_bytes commitments,
                          const struct share *share);
HERMES_MUST_USE hermes_status ack_reply_parse(struct ack *out, struct hermes_bytes message);

/* ---- The member list: a plain query, for a client whose idea of a node's identity may be out of date ---- */

void members_request_write(struct hermes_buffer *out, const struct key_id *key_id);
HERMES_MUST_USE hermes_status members_request_parse(struct key_id *out, struct hermes_bytes message);

/* Carries the bundle's admins, roster and floor_roster. */
void members_reply_write(struct hermes_buffer *out, const struct bundle *bundle);
HERMES_MUST_USE hermes_status members_reply_parse(struct bundle *out, struct hermes_bytes message);
