/* What operations leave for later ones. Callers get copies and references, never pointers into the pool, so it may
 * forget anything at any time: when it is full, out of memory, or torn by a fork. */
#pragma once

#include "health.h"
#include "key.h"
#include "link.h"

enum {
    POOL_LINKS_MAX = 256, /* idle ones */
    POOL_ROUTES_MAX = 1024,
    POOL_KEYS_MAX = 1024,
};

/* ---- The lock, in pool.c ---- */

struct pool_contents {
    struct link *links; /* each list has the most recently used first */
    struct route_entry *routes;
    struct key_entry *keys;
};

struct pool_contents *pool_enter(struct client_pool *pool);
void pool_leave(struct client_pool *pool);

/* ---- Links and health, in pool_routes.c ---- */

/* A kept link of this client, or NULL. */
struct link *pool_take_link(struct client_pool *pool, const struct route_id *route, const struct channel_key *client);
void pool_park_link(struct client_pool *pool, struct link *link);

/* For when one link shows that the others on its route are dead too. */
void pool_drop_links(struct client_pool *pool, const struct route_id *route);

struct health pool_health(struct client_pool *pool, const struct route_id *route);

/* See health_record. */
bool pool_record(struct client_pool *pool, const struct route_id *route, enum health_event event, uint64_t latency_us);

void link_list_free(struct link *links);
void route_list_free(struct route_entry *routes);

/* ---- Keys, in pool_keys.c ---- */

struct key_knowledge {
    struct view *view; /* the caller's to release */
    node_set shunned;  /* they lately refused this key, had no current share of it, or were wrong */
    node_set suspect;  /* they have been suspected of a wrong partial */
    bool used_before;
};

HERMES_MUST_USE hermes_status pool_recall(struct key_knowledge *out, const struct client_key *key);

/* Makes a verified member list the key's view, as far as it is newer. */
HERMES_MUST_USE hermes_status pool_adopt(const struct client_key *key, const struct membership *offer);

/* The nodes are those of `view`. Helpful ones are forgiven. */
struct conduct {
    node_set helpful;
    node_set unhelpful;
    node_set wrong;
};

void pool_judge(const struct client_key *key, const struct view *view, struct conduct conduct);

bool pool_recall_secret(const struct client_key *key, uint8_t secret[REJECTION_SECRET_SIZE]);
void pool_store_secret(const struct client_key *key, const uint8_t secret[REJECTION_SECRET_SIZE]);

void key_list_free(struct key_entry *keys);
