/* Graphene's parts, for key exchanges that end in a Graphene session, as CCBKE does. Applications need none of it.
 * docs/graphene-protocol.md defines the notation and the encodings. */
#pragma once

#ifdef __cplusplus
#include <initializer_list>
#include <tuple>
#endif

#include <hermes/graphene_engine.h>
#include <hermes/graphene_receipt.h>
#include <hermes/reader.h>

HERMES_BEGIN_API

enum {
    GRAPHENE_HEADER_SIZE = 4,
    GRAPHENE_POLICY_SIZE = 5,
    GRAPHENE_SID_SIZE = 8,
    GRAPHENE_TAG_SIZE = 16,
    GRAPHENE_KEY_SIZE = 32,
    GRAPHENE_SESSION_KEY_SIZE = 64,
    GRAPHENE_MAX_DH_SIZE = 384,
    GRAPHENE_MAX_SIGNATURE_SIZE = 1024,
    GRAPHENE_FIRST_EXTENSION = 0x11,
    GRAPHENE_LAST_EXTENSION = 0x1f
};

/* For lifetimes: unlike hermes_now_ms(), it goes on while the machine is suspended. A NULL clock is the system's. */
uint64_t graphene_uptime_ms(const struct graphene_clock *clock);

/* ---- Hashing and sealing. Data comes in parts, which are joined. ---- */

/* Expands to the two arguments parts, count. */
#ifdef __cplusplus
#define GRAPHENE_PARTS(...)                                   \
    std::initializer_list<hermes_bytes>{__VA_ARGS__}.begin(), \
        std::tuple_size<decltype(std::make_tuple(__VA_ARGS__))>::value
#else
#define GRAPHENE_PARTS(...)                     \
    (const struct hermes_bytes[]){__VA_ARGS__}, \
        sizeof((struct hermes_bytes[]){__VA_ARGS__}) / sizeof(struct hermes_bytes)
#endif

void graphene_hash(uint8_t out[GRAPHENE_HASH_SIZE], const struct hermes_bytes *parts, size_t count);

/* The key and the output have 16 to 64 bytes, and may be the same memory. */
void graphene_prf(uint8_t *out, size_t size, struct hermes_bytes key, const char *label,
                  const struct hermes_bytes *parts, size_t count);

/* The handshake cipher of a policy, with a zero nonce: a key must seal only once. Both append to out, which must not
 * hold the input. */
HERMES_MUST_USE hermes_status graphene_seal_once(struct hermes_buffer *out, enum graphene_aead aead,
                                                 const uint8_t key[GRAPHENE_KEY_SIZE], struct hermes_bytes associated,
                                                 struct hermes_bytes plain);
HERMES_MUST_USE hermes_status graphene_open_once(struct hermes_buffer *out, enum graphene_aead aead,
                                                 const uint8_t key[GRAPHENE_KEY_SIZE], struct hermes_bytes associated,
                                                 struct hermes_bytes sealed);

/* ---- Diffie-Hellman. ---- */

/* Lives in secret memory that a forked child sees as zeros; agreeing with it there fails. */
struct graphene_dh_key;

size_t graphene_dh_public_size(enum graphene_dh dh);
size_t graphene_dh_shared_size(enum graphene_dh dh);

HERMES_MUST_USE hermes_status graphene_dh_generate(struct graphene_dh_key **out, enum graphene_dh dh);
void graphene_dh_free(struct graphene_dh_key *key);
struct hermes_bytes graphene_dh_public(const struct graphene_dh_key *key);

/* Validates the peer's value first: HERMES_ERR_VERIFY if it is outside the group or is the key's own. */
HERMES_MUST_USE hermes_status graphene_dh_agree(const struct graphene_dh_key *key, struct hermes_bytes peer,
                                                uint8_t *shared);

struct graphene_dh_job {
    struct hermes_bytes peer;
    uint8_t *shared;
    hermes_status status; /* set by the call */
};

/* Faster for the MODP groups. A bad value fails its own job and not the call. */
HERMES_MUST_USE hermes_status graphene_dh_agree_batch(const struct graphene_dh_key *key, struct graphene_dh_job *jobs,
                                                      size_t count);

/* ---- Signatures, over label | 0x00 | data. ---- */

/* sign appends the signature: Ed25519's 64 bytes, ECDSA's r | s over SHA-256, or RSA-PSS with SHA-256 and a salt of 32
 * bytes. The message already starts with the label. */
struct graphene_signer {
    hermes_status (*sign)(void *context, struct hermes_bytes message, struct hermes_buffer *signature);
    void *context;
};

/* Valid as long as the identity. */
struct graphene_signer graphene_identity_signer(struct graphene_identity *identity);

HERMES_MUST_USE hermes_status graphene_sign(struct hermes_buffer *signature, struct graphene_signer signer,
                                            const char *label, struct hermes_bytes data);
HERMES_MUST_USE hermes_status graphene_verify(const struct graphene_record *signer, const char *label,
                                              struct hermes_bytes data, struct hermes_bytes signature);

/* ---- Records, status and delegations. ---- */

void graphene_record_encode(struct hermes_buffer *out, const struct graphene_record *record);
HERMES_MUST_USE hermes_status graphene_record_decode(const struct graphene_record **out, struct hermes_bytes encoded);

/* What an authority does: signs the subject's name, keys, roles and dates. The subject may be filled by the caller. */
HERMES_MUST_USE hermes_status graphene_record_issue(const struct graphene_record **out,
                                                    const struct graphene_record *subject,
                                                    struct graphene_signer authority);

struct graphene_status {
    uint8_t nonce[GRAPHENE_NONCE_SIZE]; /* zero in a status file */
    uint64_t serial;
    uint64_t not_after;
    struct hermes_bytes revoked; /* kids, in ascending order */
};

HERMES_MUST_USE hermes_status graphene_status_issue(struct hermes_buffer *out, const struct graphene_status *status,
                                                    struct graphene_signer authority);

/* A temporary signing key, vouched for by a root key for under an hour. A counted reference. */
struct graphene_delegation;

HERMES_MUST_USE hermes_status graphene_delegation_new(struct graphene_delegation **out, enum graphene_sig sig,
                                                      const struct graphene_record *root, struct graphene_signer signer,
                                                      uint64_t unix_time);

/* A peer's: checks the algorithm, the root's signature and the dates. */
HERMES_MUST_USE hermes_status graphene_delegation_accept(struct graphene_delegation **out, struct hermes_bytes encoded,
                                                         enum graphene_sig sig, const struct graphene_record *root,
                                                         uint64_t unix_time);
struct hermes_bytes graphene_delegation_encoded(const struct graphene_delegation *delegation);
uint64_t graphene_delegation_not_after(const struct graphene_delegation *delegation);
struct graphene_delegation *graphene_delegation_retain(struct graphene_delegation *delegation);
void graphene_delegation_release(struct graphene_delegation *delegation);

/* ---- Frames: type u8 | length u24 | body. ---- */

struct graphene_frame {
    uint8_t type;
    struct hermes_bytes body;
    struct hermes_bytes whole; /* with the header */
};

/* Write the body between these two. begin returns what end takes. */
size_t graphene_frame_begin(struct hermes_buffer *out, uint8_t type);
void graphene_frame_end(struct hermes_buffer *out, size_t start);

/* Finds the frame at the start of the input; out->whole is empty if it has not all arrived. HERMES_ERR_LIMIT as soon as
 * the header announces a body over the limit. */
HERMES_MUST_USE hermes_status graphene_frame_parse(struct graphene_frame *out, struct hermes_bytes input, size_t limit);

void graphene_policy_encode(uint8_t out[GRAPHENE_POLICY_SIZE], struct graphene_policy policy);

/* A hint is a refusal sent without keys, so it can be forged. */
enum graphene_hint {
    GRAPHENE_HINT_POLICY = 1,
    GRAPHENE_HINT_DENIED = 2,
    GRAPHENE_HINT_BUSY = 3,
    GRAPHENE_HINT_MALFORMED = 4,
    GRAPHENE_HINT_COOKIE = 5,
    GRAPHENE_HINT_IDENTITY = 6 /* the message was not made for this server's key */
};

/* HERMES_OK if the frame is no hint. Otherwise its meaning, with a message: HERMES_ERR_NOT_FOUND for an unknown
 * session, and VERSION, DENIED, BUSY, MALFORMED or VERIFY as in graphene_client.h. */
HERMES_MUST_USE hermes_status graphene_hint_status(const struct graphene_frame *frame);

/* ---- Sessions from another key exchange. ---- */

struct graphene_import {
    const uint8_t *key;             /* K_0, of GRAPHENE_SESSION_KEY_SIZE bytes */
    struct hermes_bytes transcript; /* h */
    uint8_t sid[GRAPHENE_SID_SIZE];
    uint32_t lifetime_s;
    const struct graphene_record *peer;
    struct graphene_delegation *own_delegation, *peer_delegation; /* if the policy signs */
};

/* Replaces the session; the next link starts with RECON. A client made without an identity can use imported sessions
 * only, and without one its requests fail with HERMES_ERR_NOT_FOUND. Its option server is then not needed either. */
HERMES_MUST_USE hermes_status graphene_channel_import(struct graphene_channel *channel,
                                                      const struct graphene_import *import);

/* Chooses the sid and lifetime for a session that is about to be imported. */
void graphene_server_propose(const struct graphene_server *server, uint8_t sid[GRAPHENE_SID_SIZE],
                             uint32_t *lifetime_s);

/* Makes a pending session, which a RECON on this or another link opens. The peer must be trusted in the server's
 * directory, if it has one, and goes through its admit callback. out may be NULL. */
HERMES_MUST_USE hermes_status graphene_link_import(struct graphene_link *link, const struct graphene_import *import,
                                                   struct graphene_session **out);

/* NULL if it has ended. */
struct graphene_session *graphene_server_find_session(struct graphene_server *server,
                                                      const uint8_t sid[GRAPHENE_SID_SIZE]);
const uint8_t *graphene_session_sid(const struct graphene_session *session);

/* Ends the session as soon as no call of it is running. */
void graphene_session_retire(struct graphene_session *session);

/* ---- Extension frames on a server's streams. They share the limits of a handshake. On an open link such a frame
 * starts the stream afresh, and the session is treated as if it had lost its link. ---- */

struct graphene_extension {
    /* A failure closes the link with the hint that graphene_hint_status maps to it, and counts against the source. */
    hermes_status (*frame)(void *context, struct graphene_link *link, const struct graphene_frame *frame);

    /* Optional. A link whose data is not NULL is being freed. */
    void (*link_freed)(void *context, struct graphene_link *link);

    /* Optional. A session has had its first valid RECON. */
    void (*session_opened)(void *context, struct graphene_session *session);
    void *context;
};

void graphene_server_extend(struct graphene_server *server, const struct graphene_extension *extension);

/* Queues whole frames, at any time. */
void graphene_link_write(struct graphene_link *link, struct hermes_bytes frames);

/* Closes once the output has been sent. */
void graphene_link_close(struct graphene_link *link);

/* For a link that will never carry a session itself, such as a relay's: lifts the handshake's deadline and frame limit.
 * It is closed after the server's idle time without input, and may be shed as a stranger is. */
void graphene_link_hold(struct graphene_link *link, size_t frame_limit);

/* On a link that is not held, data marks an unfinished exchange: hanging up then counts against the source. */
void graphene_link_set_data(struct graphene_link *link, void *data);
void *graphene_link_data(const struct graphene_link *link);
const struct hermes_address *graphene_link_address(const struct graphene_link *link);

HERMES_END_API
