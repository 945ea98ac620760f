/* One key as an administrator sees it: the newest objects that anybody could prove. */
#pragma once

#include <hermes/flow.h>

#include "admin/peers.h"

struct managed_key {
    struct key_id id;
    struct roster *roster;       /* never NULL once a survey is over */
    struct policy *policy;       /* may be NULL */
    struct certificate *floor;   /* NULL if the key is deleted, or no node has a finished split of it */
    struct roster *floor_roster; /* NULL exactly if the floor is */

    struct stamp copied_roster, copied_policy; /* what the folder's copy holds */
    bool floor_roster_signed_again;            /* so nodes need it although they have its stamp */
    bool written_off;                          /* deleted by force, though no node may know */
};

void key_free(struct managed_key *key);
DEFINE_AUTO(struct managed_key, key_free)

/* These keep their arguments. */
void key_set_roster(struct managed_key *key, struct roster *roster);
void key_set_policy(struct managed_key *key, struct policy *policy);
void key_set_floor(struct managed_key *key, struct certificate *floor, struct roster *roster);

/* The stamps of what it has. */
struct summary key_summary(const struct managed_key *key);

bool key_is_deleted(const struct managed_key *key);

/* Whether the members of the newest roster hold the shares. */
bool key_is_settled(const struct managed_key *key);

/* Whether a removed admin signed its roster or policy, which is so while 'hermes admin remove' is unfinished. */
bool key_is_orphaned(const struct managed_key *key, const struct admins *admins);

bool key_has_member(const struct managed_key *key, const struct channel_key *node);

/* Whether the peer is up and has a share of the floor's sharing. Accepts a NULL peer. */
bool key_is_held_by(const struct managed_key *key, const struct peer *peer);

/* Whether the peer is a member, and has not been seen with all that the policy says. A merger that is too large for
 * a node has to be signed as one policy first. */
bool peer_lacks_policy(const struct peer *peer, const struct managed_key *key);
