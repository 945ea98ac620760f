/* The three signed objects that govern a cluster. The root key signs the list of admins; an admin signs each key's
 * roster (who holds it) and policy (who may use it).
 *
 * A parsed object is immutable and counted; any thread may use, keep or release it. Parsing checks its form and its
 * signature. Whether that signer is an admin is a separate question: see admins_vouch.
 *
 * Everybody takes a newer object that a current admin signed. They differ on purpose about a removed admin's:
 * - A node (node/absorb.c) keeps those that it has stored, so that keys go on working, and takes no new ones.
 * - A client (client/key_file/membership.c) takes none either, and passes over such a roster of the floor.
 * - An admin (hermes/admin/trust.c) must read them to sign them again, and believes one that most nodes have stored. */
#pragma once

#include <stdatomic.h>

#include <cluster/identity.h>
#include <hermes/address.h>
#include <hermes/flow.h>
#include <keytype/operation.h>
#include <keytype/share.h>

enum {
    HASH_SIZE = 32,
    KEY_ID_TEXT_SIZE = 2 * HASH_SIZE + 1,
    ADMINS_MAX = 64,
    CLIENTS_MAX = 1000,
    REVOCATIONS_MAX = 1000,
    POLICY_PARTS_MAX = 16,
    POLICY_MAX_SIZE = 864 * 1024, /* that a node takes; no signed one is larger */
    NETWORKS_MAX = 8,
    ADDRESS_LIST_SIZE = 256,
    REFRESH_MIN_MS = 1000,
};

/* The hash of the root key and the public key. A key's name is only a label. */
struct key_id {
    uint8_t bytes[HASH_SIZE];
};

struct key_id key_id_of(const struct signing_key *root, const struct key_params *params);
bool key_id_equal(const struct key_id *a, const struct key_id *b);
const char *key_id_format(const struct key_id *id, char text[KEY_ID_TEXT_SIZE]);

/* Orders the editions of one object: by version, then by hash. All zero stands for none. */
struct stamp {
    uint64_t version;
    uint8_t hash[HASH_SIZE];
};

int stamp_compare(const struct stamp *a, const struct stamp *b);

/* The hash leaves out the signature, so another admin can sign an object again without changing its stamp. */
struct envelope {
    atomic_uint references;
    struct stamp stamp;
    struct signing_key signer;
    struct hermes_bytes encoded;
};

/* ---- Admins ---- */

enum admin_role {
    ROLE_NONE = 0,
    ROLE_MONITOR = 1, /* may read the state of keys */
    ROLE_ADMIN = 2,
};

struct admin {
    char name[NAME_SIZE];
    enum admin_role role;
    struct identity identity;
};

/* It has no rights. The list names it so that what it once signed can be told from a forgery. */
struct former_admin {
    struct signing_key signing;
    uint32_t removed_in; /* the version of the first list without it */
};

struct admins {
    struct envelope envelope; /* the version is from 1 to 2^32-1 */
    size_t count;
    struct admin *entries;
    size_t former_count;
    struct former_admin former[ADMINS_MAX]; /* the latest first */
};

/* Each _sign takes a draft that the caller filled in, of whose envelope only stamp.version counts. */
HERMES_MUST_USE hermes_status admins_sign(struct admins **out, const struct admins *draft,
                                          const struct secret_identity *root);
HERMES_MUST_USE hermes_status admins_parse(struct admins **out, const struct signing_key *root,
                                           struct hermes_bytes encoded);
struct admins *admins_keep(struct admins *admins);
void admins_release(struct admins *admins);
DEFINE_AUTO(struct admins, admins_release)

/* NULL if there is none, or if admins is NULL. */
const struct admin *admins_find(const struct admins *admins, const struct channel_key *peer);

/* The admin who signed a roster or policy; NULL if that is no current admin. */
const struct admin *admins_signer(const struct admins *admins, const struct envelope *object);
const struct admin *admins_with_key(const struct admins *admins, const struct signing_key *key);
const struct former_admin *admins_former(const struct admins *admins, const struct signing_key *key);

/* HERMES_ERR_DENIED unless a current admin signed this roster or policy, under this list or an earlier one. */
HERMES_MUST_USE hermes_status admins_vouch(const struct admins *admins, const struct envelope *object);

/* Whether a former admin signed this roster or policy, under a list from before its removal. */
bool admins_once_vouched(const struct admins *admins, const struct envelope *object);

/* The version to give the next roster or policy, after `previous` (0 for none).
 *
 * Its upper half is the version of the admin list, so whatever is signed after an admin's removal outranks all that the
 * removed admin can sign. Its lower half follows the clock when it can, which orders even the changes that were
 * forced without a ballot from enough nodes. */
HERMES_MUST_USE hermes_status object_next_version(uint64_t *version, const struct admins *admins, uint64_t previous,
                                                  uint64_t unix_time);

/* ---- Ballots ---- */

enum ballot_scope {
    BALLOT_FOR_KEYS,   /* signed by an admin, for rosters and policies */
    BALLOT_FOR_ADMINS, /* signed by the root key, for the admin list */
    BALLOT_SCOPES
};

/* One command's claim to the version under which it will sign. */
struct ballot {
    struct envelope envelope;
    enum ballot_scope scope;
};

HERMES_MUST_USE hermes_status ballot_sign(struct ballot **out, uint64_t version, const struct signing_key *root,
                                          const struct secret_identity *signer);
HERMES_MUST_USE hermes_status ballot_parse(struct ballot **out, const struct signing_key *root,
                                           struct hermes_bytes encoded);
void ballot_release(struct ballot *ballot);
DEFINE_AUTO(struct ballot, ballot_release)

/* HERMES_ERR_DENIED unless the root key or a current admin signed it. */
HERMES_MUST_USE hermes_status ballot_vouch(const struct ballot *ballot, const struct admins *admins);

/* ---- Roster ---- */

struct member {
    unsigned index;
    char name[NAME_SIZE];
    struct identity identity;
    char addresses[ADDRESS_LIST_SIZE]; /* HOST:PORT[,HOST:PORT], as the admin wrote them */
    char resolved[ADDRESS_LIST_SIZE];  /* the same in numbers at signing, for clients that have no resolver */
};

/* A roster without members, threshold and quorum deletes its key. Nodes keep it for ever. */
struct roster {
    struct envelope envelope;
    struct key_id key_id; /* derived; ignored in a draft */
    char name[NAME_SIZE];
    struct key_params params;
    unsigned threshold; /* k */
    unsigned quorum;    /* q: how many must have stored a new sharing before the old one is erased */
    uint32_t refresh_ms;
    size_t count;
    struct member *members; /* by rising index */
};

/* Signing a parsed roster as it stands gives the same stamp under a new signature. */
HERMES_MUST_USE hermes_status roster_sign(struct roster **out, const struct roster *draft,
                                          const struct signing_key *root, const struct secret_identity *admin);
HERMES_MUST_USE hermes_status roster_parse(struct roster **out, const struct signing_key *root,
                                           struct hermes_bytes encoded);
struct roster *roster_keep(struct roster *roster);
void roster_release(struct roster *roster);
DEFINE_AUTO(struct roster, roster_release)

/* Keeps the new one, and releases the one that was there. Either may be NULL. */
void roster_replace(struct roster **place, struct roster *roster);

/* False if roster is NULL. */
bool roster_has_stamp(const struct roster *roster, const struct stamp *stamp);

/* NULL if there is none, or if roster is NULL. */
const struct member *roster_find(const struct roster *roster, const struct channel_key *peer);
const struct member *roster_at(const struct roster *roster, unsigned index);

index_set roster_indices(const struct roster *roster);
struct sharing_shape roster_shape(const struct roster *roster);

/* A majority, and one more than the threshold, where the members allow. */
unsigned roster_default_quorum(unsigned threshold, unsigned members);

/* ---- Policy ---- */

/* The name of one bit. NULL for anything else. */
const char *permission_name(unsigned permission);

/* IPv4 is kept as ::ffff:a.b.c.d, with 96 added to its prefix. */
struct network {
    uint8_t address[16];
    uint8_t prefix;
};

HERMES_MUST_USE hermes_status network_parse(struct network *out, const char *text);
const char *network_format(const struct network *network, char text[HERMES_ADDRESS_TEXT_SIZE]);

/* What counts as one host. With IPv6 it changes the lower half of its address by itself (RFC 8981). */
struct network network_of_host(const uint8_t address[16]);

/* An admin's own signature on one entry of a policy, which stays when others sign the policy. */
struct authorship {
    char name[NAME_SIZE]; /* empty, and the rest zero, for what release 0.1.0 made */
    struct signing_key signer;
    uint8_t signature[SIGNATURE_SIZE];
};

struct grant {
    char name[NAME_SIZE];
    struct channel_key client;
    unsigned permissions;
    uint64_t expires;     /* Unix time; 0 for never */
    uint32_t rate;        /* operations a second on each node; 0 for no limit */
    size_t network_count; /* 0 for anywhere */
    struct network networks[NETWORKS_MAX];
    uint64_t made_in;         /* the version of the policy that set these terms */
    struct authorship issued; /* by the admin who made the credential, and so has seen it */
    struct authorship terms;  /* by the one who set the terms */
};

/* Ends the credential for good, and any earlier grant to that name. */
struct revocation {
    char name[NAME_SIZE];
    struct channel_key client; /* zero if the admin knew of no grant */
    uint64_t made_in;
    struct authorship author;
};

/* The same client on the same terms. Either may be NULL. */
bool grants_equal(const struct grant *a, const struct grant *b);

/* "sign,decrypt from 10.0.0.0/8 until ..." */
void grant_describe(struct hermes_buffer *out, const struct grant *grant);

/* Either what one admin signed, or a merger of several such. A merger has the version and the signer of its newest
 * part, and the hash that a signed policy of that version and content would have. */
struct policy {
    struct envelope envelope;
    struct key_id key_id;
    uint64_t void_below; /* entries of other policies that were made in a lower version do not count */
    bool has_history;    /* false in format 1 */
    size_t count;
    struct grant *grants; /* in any order in a draft; by rising client key once parsed */
    size_t revocation_count;
    struct revocation *revocations; /* likewise, by name and then by client key */
    size_t part_count;              /* 0 unless it is a merger */
    struct policy *parts[POLICY_PARTS_MAX];
};

HERMES_MUST_USE hermes_status policy_sign(struct policy **out, const struct policy *draft,
                                          const struct signing_key *root, const struct secret_identity *admin);
HERMES_MUST_USE hermes_status policy_parse(struct policy **out, const struct signing_key *root,
                                           struct hermes_bytes encoded);

/* The same, but spends no work on the further parts of a merger unless a current admin signed them. */
HERMES_MUST_USE hermes_status policy_parse_warily(struct policy **out, const struct signing_key *root,
                                                  const struct admins *admins, struct hermes_bytes encoded);
struct policy *policy_keep(struct policy *policy);
void policy_release(struct policy *policy);
DEFINE_AUTO(struct policy, policy_release)

/* All of `base`, and those parts of `other` that a current admin signed. `other` is of the same key, or NULL. A revoked
 * credential stays so, and otherwise the latest grant or revocation of each name holds. */
HERMES_MUST_USE hermes_status policy_merge(struct policy **out, struct policy *base, struct policy *other,
                                           const struct admins *admins);

/* Merges what a peer offers with what is held, which may be NULL. If the offer has the higher version, the caller must
 * have vouched for it, and what removed admins signed before it falls away. */
HERMES_MUST_USE hermes_status policy_update(struct policy **out, struct policy *held, struct policy *offered,
                                            const struct admins *admins);

/* NULL if there is none, or if policy is NULL. */
const struct grant *policy_find(const struct policy *policy, const struct channel_key *client);
const struct grant *policy_grant_named(const struct policy *policy, const char *name);
const struct revocation *policy_revocation_of(const struct policy *policy, const struct grant *grant);

/* Each signs an entry of this key's policy as it stands. Only a new credential gets an issuer. */
HERMES_MUST_USE hermes_status grant_attest(struct grant *grant, bool is_new, const struct key_id *key_id,
                                           const char *admin_name, const struct secret_identity *admin);
HERMES_MUST_USE hermes_status revocation_attest(struct revocation *revocation, const struct key_id *key_id,
                                                const char *admin_name, const struct secret_identity *admin);

struct author {
    const char *name; /* NULL unless the signature is good, and by an admin whom the list has or once had */
    bool removed;     /* the name is then that admin's own word */
};

struct author grant_issuer(const struct grant *grant, const struct key_id *key_id, const struct admins *admins);
struct author grant_terms_author(const struct grant *grant, const struct key_id *key_id, const struct admins *admins);
struct author revocation_author(const struct revocation *revocation, const struct key_id *key_id,
                                const struct admins *admins);

enum objection {
    OBJECTION_NONE,
    OBJECTION_OPERATION,
    OBJECTION_EXPIRED,
    OBJECTION_NETWORK,
};

/* Why the grant does not allow this now and from there. The caller enforces the rate. */
HERMES_MUST_USE enum objection grant_objection(const struct grant *grant, enum permission needed,
                                               const struct hermes_address *source, uint64_t unix_time);

/* HERMES_ERR_DENIED, with the objection in words for the client. */
HERMES_MUST_USE hermes_status grant_refuse(const struct grant *grant, const char *key_name, enum objection objection,
                                           enum permission needed, const struct hermes_address *source);
