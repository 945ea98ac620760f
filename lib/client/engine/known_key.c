#include "engine/known_key.h"

#include <string.h>

enum {
    KNOWN_KEYS_MAX = 1024,
    SHUN_UNHELPFUL_US = 1 * US_PER_S, /* a node that is behind usually catches up within moments */
    SHUN_WRONG_US = 30 * US_PER_S,
};

void known_keys_free(struct known_key *list)
{
    while (list) {
        struct known_key *next = list->next;

        view_release(list->view);
        client_key_release(list->key);
        hermes_secret_free(list->rejection_secret);
        free(list);
        list = next;
    }
}

static hermes_status known_key_new(struct known_key **out, struct client_key *key)
{
    AUTO_FREE struct known_key *known = calloc(1, sizeof *known);

    REQUIRE_MEMORY(known);
    TRY(view_new(&known->view, key->file, &key->file->membership, NULL));
    known->key = client_key_keep(key);
    known->window = WINDOW_FIRST;
    TAILQ_INIT(&known->queue);
    *out = TAKE(known);
    return HERMES_OK;
}

static struct known_key *detach(struct known_key **slot)
{
    struct known_key *known = *slot;

    *slot = TAKE(known->next);
    return known;
}

hermes_status known_key_get(struct known_key **out, struct known_key **list, struct client_key *key)
{
    struct known_key **slot = list;
    struct known_key **oldest_idle = NULL;
    size_t count = 0;

    for (; *slot && memcmp((*slot)->key->fingerprint, key->fingerprint, HASH_SIZE) != 0; slot = &(*slot)->next) {
        count++;
        if ((*slot)->calls == 0 && TAILQ_EMPTY(&(*slot)->queue))
            oldest_idle = slot;
    }
    if (*slot) {
        *out = detach(slot);
    } else {
        TRY(known_key_new(out, key));
        if (count >= KNOWN_KEYS_MAX && oldest_idle)
            known_keys_free(detach(oldest_idle));
    }
    (*out)->next = *list;
    *list = *out;
    return HERMES_OK;
}

hermes_status known_key_learn_members(struct known_key *known, struct hermes_bytes reply)
{
    const struct key_file *file = known->key->file;
    struct view *old = known->view;
    CLEANUP(membership_release) struct membership offer = {0};
    CLEANUP(membership_release) struct membership merged = membership_keep(&old->membership);

    TRY(membership_verify(&offer, &old->membership, &file->root, reply));
    membership_merge(&merged, &offer);
    REQUIRE(!membership_equal(&merged, &old->membership), HERMES_ERR_STALE, "the member list is not newer");
    TRY(view_new(&known->view, file, &merged, old));
    view_release(old);
    known->suspect = 0;
    known->disputes = (struct disputes){0};
    known->runs.outage.down = false;
    memset(known->shunned_until_us, 0, sizeof known->shunned_until_us);
    return HERMES_OK;
}

node_set known_key_shunned(const struct known_key *known, uint64_t now_us)
{
    node_set shunned = 0;

    for (unsigned node = 0; node < known->view->node_count; node++) {
        if (known->shunned_until_us[node] > now_us)
            shunned |= node_bit(node);
    }
    return shunned;
}

void known_key_judge(struct known_key *known, struct conduct conduct, uint64_t now_us)
{
    known->suspect = (known->suspect & ~conduct.helpful) | conduct.wrong;
    for (unsigned node = 0; node < known->view->node_count; node++) {
        uint64_t *until_us = &known->shunned_until_us[node];

        if (conduct.wrong & node_bit(node))
            *until_us = now_us + SHUN_WRONG_US;
        else if (conduct.helpful & node_bit(node))
            *until_us = 0;
        else if ((conduct.unhelpful & node_bit(node)) && *until_us < now_us + SHUN_UNHELPFUL_US)
            *until_us = now_us + SHUN_UNHELPFUL_US;
    }
}

/* The window can double before the effect shows, so it stops growing at half the limit. */
void known_key_pace(struct known_key *known, uint64_t queued_us, uint64_t limit_us, bool waited_here)
{
    if (queued_us > limit_us)
        known->window -= known->window > WINDOW_MIN;
    else if (queued_us <= limit_us / 2 && (waited_here || !TAILQ_EMPTY(&known->queue)))
        known->window += known->window < WINDOW_MAX;
}
