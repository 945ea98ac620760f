/* What the pool has learnt about each key file. It outlives the key objects, which Postfix makes for every handshake.
 */
#include <string.h>

#include <hermes/clock.h>
#include <hermes/flow.h>

#include "pool.h"

enum {
    SHUN_UNHELPFUL_US = 1 * US_PER_S, /* a node that is behind usually catches up within moments */
    SHUN_WRONG_US = 30 * US_PER_S,
};

struct key_entry {
    struct key_entry *next;
    uint8_t fingerprint[HASH_SIZE];
    struct view *view;
    uint64_t shunned_until_us[COMBINER_NODES];
    node_set suspect;
    uint8_t *rejection_secret; /* NULL until it is needed */
};

void key_list_free(struct key_entry *keys)
{
    while (keys) {
        struct key_entry *next = keys->next;

        view_release(keys->view);
        hermes_secret_free(keys->rejection_secret);
        free(keys);
        keys = next;
    }
}

/* Moves the entry to the front. NULL if there is none. */
static struct key_entry *find(struct pool_contents *contents, const struct client_key *key)
{
    for (struct key_entry **slot = &contents->keys; *slot; slot = &(*slot)->next) {
        struct key_entry *entry = *slot;

        if (memcmp(entry->fingerprint, key->fingerprint, HASH_SIZE) == 0) {
            *slot = entry->next;
            entry->next = contents->keys;
            contents->keys = entry;
            return entry;
        }
    }
    return NULL;
}

static void insert(struct pool_contents *contents, const struct client_key *key, struct view *view)
{
    struct key_entry *entry = calloc(1, sizeof *entry);

    if (!entry)
        return;
    memcpy(entry->fingerprint, key->fingerprint, HASH_SIZE);
    entry->view = view_keep(view);
    entry->next = contents->keys;
    contents->keys = entry;
    for (size_t kept = 1; entry->next && kept < POOL_KEYS_MAX; kept++)
        entry = entry->next;
    key_list_free(TAKE(entry->next));
}

static struct key_knowledge knowledge_of(const struct key_entry *entry, uint64_t now_us)
{
    struct key_knowledge known = {.view = view_keep(entry->view), .suspect = entry->suspect, .used_before = true};

    for (unsigned node = 0; node < entry->view->node_count; node++) {
        if (entry->shunned_until_us[node] > now_us)
            known.shunned |= node_bit(node);
    }
    return known;
}

hermes_status pool_recall(struct key_knowledge *out, const struct client_key *key)
{
    uint64_t now_us = hermes_now_us();
    const struct key_entry *entry = find(pool_enter(key->pool), key);

    *out = entry ? knowledge_of(entry, now_us) : (struct key_knowledge){0};
    pool_leave(key->pool);
    if (out->view)
        return HERMES_OK;

    TRY(view_new(&out->view, key->file, &key->file->membership, NULL));
    struct pool_contents *contents = pool_enter(key->pool);
    if (!find(contents, key))
        insert(contents, key, out->view);
    pool_leave(key->pool);
    return HERMES_OK;
}

/* False if another thread has changed the view meanwhile. */
static bool replace_view(const struct client_key *key, const struct view *old, struct view *view)
{
    struct key_entry *entry = find(pool_enter(key->pool), key);
    bool overtaken = entry && entry->view != old;

    if (entry && !overtaken) {
        view_release(entry->view);
        entry->view = view_keep(view);
        entry->suspect = 0;
        memset(entry->shunned_until_us, 0, sizeof entry->shunned_until_us);
    }
    pool_leave(key->pool);
    return !overtaken;
}

hermes_status pool_adopt(const struct client_key *key, const struct membership *offer)
{
    for (;;) {
        struct key_knowledge known;

        TRY(pool_recall(&known, key));
        AUTO(view_release) struct view *old = known.view;
        AUTO(view_release) struct view *view = NULL;
        CLEANUP(membership_release) struct membership merged = membership_keep(&old->membership);

        membership_merge(&merged, offer);
        if (membership_equal(&merged, &old->membership))
            return HERMES_OK;
        TRY(view_new(&view, key->file, &merged, old));
        if (replace_view(key, old, view))
            return HERMES_OK;
    }
}

void pool_judge(const struct client_key *key, const struct view *view, struct conduct conduct)
{
    uint64_t now_us = hermes_now_us();
    struct key_entry *entry = find(pool_enter(key->pool), key);

    if (entry && entry->view == view) {
        entry->suspect = (entry->suspect & ~conduct.helpful) | conduct.wrong;
        for (unsigned node = 0; node < view->node_count; node++) {
            uint64_t *until_us = &entry->shunned_until_us[node];

            if (conduct.wrong & node_bit(node))
                *until_us = now_us + SHUN_WRONG_US;
            else if (conduct.helpful & node_bit(node))
                *until_us = 0;
            else if ((conduct.unhelpful & node_bit(node)) && *until_us < now_us + SHUN_UNHELPFUL_US)
                *until_us = now_us + SHUN_UNHELPFUL_US;
        }
    }
    pool_leave(key->pool);
}

bool pool_recall_secret(const struct client_key *key, uint8_t secret[REJECTION_SECRET_SIZE])
{
    const struct key_entry *entry = find(pool_enter(key->pool), key);
    bool known = entry && entry->rejection_secret;

    if (known)
        memcpy(secret, entry->rejection_secret, REJECTION_SECRET_SIZE);
    pool_leave(key->pool);
    return known;
}

void pool_store_secret(const struct client_key *key, const uint8_t secret[REJECTION_SECRET_SIZE])
{
    AUTO_SECRET uint8_t *copy = hermes_secret_alloc(REJECTION_SECRET_SIZE);

    if (!copy)
        return;
    memcpy(copy, secret, REJECTION_SECRET_SIZE);

    struct key_entry *entry = find(pool_enter(key->pool), key);
    if (entry && !entry->rejection_secret)
        entry->rejection_secret = TAKE(copy);
    pool_leave(key->pool);
}
