/* How many members must be heard before a change, and how many must store it.
 *
 * A command reads from k members, and from a majority, under its ballot. Its change is decided once so many have stored
 * it under that ballot that every later reader meets one. What takes something away also needs l-k+1, so that the rest
 * are too few to sign. While a reshare is unfinished both of its rosters count. */
#pragma once

#include "admin/cluster.h"

/* Fails unless the key is fit to change and enough members have shown all that they have. --force makes it a warning.
 */
HERMES_MUST_USE hermes_status turnout_require_read(const struct cluster *cluster, const struct managed_key *key);

/* The same without the check that no removed admin's objects are in force. */
HERMES_MUST_USE hermes_status turnout_require_heard(const struct cluster *cluster, const struct managed_key *key);

/* Whether turnout_require_read would pass without --force. */
bool turnout_has_read(const struct cluster *cluster, const struct managed_key *key);

enum reach {
    REACH_DECIDING, /* no more than any change takes */
    REACH_BLOCKING, /* l-k+1, for what takes something away */
    REACH_SERVING,  /* k, for what gives something */
    REACH_ALL,
};

/* Fails unless so many members have stored the admin list, the roster and the policy. */
HERMES_MUST_USE hermes_status turnout_require_stored(const struct cluster *cluster, const struct managed_key *key,
                                                     enum reach reach);

/* With no key to set the numbers, the admin list takes a majority of the recorded nodes under the ballot. */
HERMES_MUST_USE hermes_status turnout_require_majority_if_keyless(const struct cluster *cluster);

/* After a survey of everything: whether no key on the known nodes can have escaped it. The folder has no copy of what
 * another admin made on nodes that are silent now. But a key has two nodes at least, so one silent node hides none. */
bool turnout_knows_all_keys(const struct cluster *cluster);

/* Fails unless that is so, and --force makes it a warning. Call it last, so that the known keys are dealt with. */
HERMES_MUST_USE hermes_status turnout_require_all_keys(const struct cluster *cluster);

/* How many of a roster's members are up, and how many of the key's hold a share. */
unsigned count_up(const struct cluster *cluster, const struct roster *roster);
unsigned count_holders(const struct cluster *cluster, const struct managed_key *key);

/* Whether the nodes that are up hold too few shares to use the key. */
bool key_is_below_threshold(const struct cluster *cluster, const struct managed_key *key);

/* Nothing records whether a key was ever whole, or whether a copy was kept. */
#define ADVICE_BELOW_THRESHOLD                                                                                         \
    "bring nodes back. If the shares are lost and you have no copy of the whole key, run 'hermes delete --force' and " \
    "'hermes keygen', and get a new certificate; with a copy, run 'hermes split --replace'"

struct trouble {
    char text[600];
};

/* " (n1: why; n2: why)" for the members that failed or refused something, or "". A NULL roster stands for all nodes. */
struct trouble describe_trouble(const struct cluster *cluster, const struct roster *roster);
