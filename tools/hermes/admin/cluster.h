/* One command's dealings with a cluster: its folder, its identity, the nodes and the keys that it has fetched. */
#pragma once

#include "admin/folder.h"
#include "admin/options.h"
#include "admin/trust.h"

struct key_set {
    size_t count;
    struct managed_key **all;
};

/* A set owns only its array. */
HERMES_MUST_USE hermes_status key_set_add(struct key_set *set, struct managed_key *key);
void key_set_sort_by_name(struct key_set *set);
void key_set_clear(struct key_set *set);

#define AUTO_KEY_SET CLEANUP(key_set_clear)

enum access {
    ACCESS_READ,   /* as the monitor, without the folder's lock */
    ACCESS_RECORD, /* as the monitor */
    ACCESS_ADMIN,
};

/* See ballots.h. */
struct ballots {
    const struct secret_identity *signer; /* NULL if the command takes none */
    struct ballot *own;
    uint64_t highest_other[BALLOT_SCOPES]; /* kept across tries, or a node could show the same one late each time */
    unsigned renewals;
    bool lost;
};

struct cluster {
    const struct options *options;
    struct folder folder;
    struct passphrase passphrase;
    struct secret_identity *identity;
    struct peers peers;
    struct trust trust;
    struct ballots ballots;
    bool starts_anew;    /* its admin list replaces all earlier ones, so no node need confirm it */
    struct key_set keys; /* owned; by rising id */
    size_t passed_over;  /* keys that nodes list, but whose roster no known admin signed */
};

/* Declares a variable that is ready for cluster_open. */
#define CLUSTER(name) CLEANUP(cluster_close) struct cluster name = {.folder = FOLDER_CLOSED}

/* Opens the folder and unlocks the identity. Contacts nobody. */
HERMES_MUST_USE hermes_status cluster_open(struct cluster *cluster, const struct options *options, enum access access);
void cluster_close(struct cluster *cluster);

/* Unlocks the admin key for all later commands of this process and its children, until cluster_lock_again. */
HERMES_MUST_USE hermes_status cluster_stay_unlocked(const struct options *options);
void cluster_lock_again(void);

/* Stores what was learned: the records, and a copy of each key whose objects have reached a node. */
HERMES_MUST_USE hermes_status cluster_save(struct cluster *cluster);

typedef hermes_status command_fn(struct cluster *cluster, const void *request);

/* Opens the cluster, runs a command, saves whatever its outcome, and returns the exit code. A command that
 * loses its ballot is run again, so it must print nothing before ballot_confirm. */
int cluster_run(const struct options *options, enum access access, command_fn *command, const void *request);

/* This folder's entry in the admin list. NULL if it has none, which a survey does not let pass. */
const struct admin *cluster_self(const struct cluster *cluster);

struct peer *cluster_peer(const struct cluster *cluster, const struct member *member);

/* NULL if it has not been fetched, or nobody has it. */
struct managed_key *cluster_key(const struct cluster *cluster, const struct key_id *id);

/* Finds the key or adds it with nothing in it. */
HERMES_MUST_USE hermes_status cluster_add_key(struct managed_key **out, struct cluster *cluster,
                                              const struct key_id *id);

/* Signs a draft under the ballot's version, and makes the result the key's. */
HERMES_MUST_USE hermes_status cluster_sign_roster(struct cluster *cluster, struct managed_key *key,
                                                  const struct roster *draft);
