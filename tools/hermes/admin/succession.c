#include "admin/succession.h"

#include <string.h>

#include "admin/draft.h"
#include "admin/endorsement.h"
#include "admin/reshare.h"
#include "admin/turnout.h"

struct succession {
    const char *name;
    const struct member *successor;
};

static bool names(const struct roster *roster, const char *name)
{
    for (size_t i = 0; roster && i < roster->count; i++)
        if (strcmp(roster->members[i].name, name) == 0)
            return true;
    return false;
}

static bool involves(const struct managed_key *key, const char *name)
{
    return names(key->roster, name) || names(key->floor_roster, name);
}

bool node_name_in_use(const struct cluster *cluster, const char *name)
{
    for (size_t i = 0; i < cluster->keys.count; i++)
        if (involves(cluster->keys.all[i], name))
            return true;
    return false;
}

static hermes_status draft_change(struct draft *draft, const struct cluster *cluster, const struct managed_key *key,
                                  struct succession change)
{
    draft_from(draft, key->roster);

    struct member *member = draft_member_named(draft, change.name);
    if (member && change.successor) {
        const struct member *already = roster_find(key->roster, &change.successor->identity.channel);
        REQUIRE(!already || strcmp(already->name, change.name) == 0, HERMES_ERR_EXISTS,
                "node %s already holds key %s, and cannot hold two shares; use 'hermes node remove', or a new node",
                already->name, key->roster->name);
        *member = *change.successor;
    } else if (member) {
        REQUIRE(key->roster->count > (key->roster->params.mode == SHARING_ADDITIVE ? 2 : key->roster->threshold),
                HERMES_ERR_INVALID,
                "key %s has a threshold of %u and would be left with %zu node%s; use 'hermes node replace', or first "
                "'hermes reshare' or 'hermes delete' the key",
                key->roster->name, key->roster->threshold, key->roster->count - 1, key->roster->count == 2 ? "" : "s");
        draft_remove(draft, member);
    }
    return draft_finish(draft, cluster, &(struct shape){0}, key->roster);
}

static hermes_status choose_keys(struct key_set *chosen, struct cluster *cluster, struct succession change)
{
    for (size_t i = 0; i < cluster->keys.count; i++) {
        struct managed_key *key = cluster->keys.all[i];
        struct draft draft;
        if (!involves(key, change.name))
            continue;

        TRY(draft_change(&draft, cluster, key, change));
        hermes_status status = reshare_check(cluster, key, &draft.roster);
        REQUIRE(status == HERMES_OK || cluster->options->force, status, "%s%s", hermes_error_message(),
                change.successor && key_is_below_threshold(cluster, key) ? ", after repeating this with --force" : "");
        if (status != HERMES_OK) {
            cli_warn("key %s keeps its nodes: %s", key->roster->name, hermes_error_message());
            continue;
        }
        TRY(turnout_require_read(cluster, key));
        TRY(key_set_add(chosen, key));
    }
    return HERMES_OK;
}

/* The record has to outrank the rosters that still name the node, or the next survey would bring it back. */
static hermes_status record(struct cluster *cluster, struct succession change)
{
    struct records *records = &cluster->folder.records;
    struct recorded_node *old = records_node_named(records, change.name);

    if (!change.successor || strcmp(change.successor->name, change.name) != 0) {
        if (old)
            old->former = true;
        return records_withdraw(records, WITHDRAWN_NODE, change.name);
    }

    const struct recorded_node before = old ? *old : (struct recorded_node){0};
    TRY(records_put_node(records, change.successor));
    struct recorded_node *node = records_node_named(records, change.name);
    node->seen = before.seen;
    node->seen_in = before.seen_in;
    return node_endorse(node, cluster->identity);
}

/* A change that failed, and lies on a node that is away, may name the departing node in any key. It must be outranked.
 */
static hermes_status sign_bystanders(struct key_set *signed_keys, struct cluster *cluster, const char *name)
{
    for (size_t i = 0; i < cluster->keys.count; i++) {
        struct managed_key *key = cluster->keys.all[i];
        if (!key->floor || involves(key, name))
            continue;
        if (!turnout_has_read(cluster, key)) {
            cli_warn("key %s cannot be read now; look over its members once its nodes are back", key->roster->name);
            continue;
        }
        TRY(cluster_sign_roster(cluster, key, key->roster));
        TRY(key_set_add(signed_keys, key));
    }
    return HERMES_OK;
}

hermes_status succeed_node(struct cluster *cluster, const char *name, const struct member *successor)
{
    const struct succession change = {name, successor};
    AUTO_KEY_SET struct key_set keys = {0};
    AUTO_KEY_SET struct key_set signed_keys = {0};

    TRY(choose_keys(&keys, cluster, change));
    TRY(record(cluster, change));
    TRY(sign_bystanders(&signed_keys, cluster, name));
    for (size_t i = 0; i < keys.count; i++) {
        struct draft draft;
        TRY(draft_change(&draft, cluster, keys.all[i], change));
        TRY(cluster_sign_roster(cluster, keys.all[i], &draft.roster));
        TRY(key_set_add(&signed_keys, keys.all[i]));
    }
    TRY(cluster_save(cluster));
    TRY(reshare_commit(cluster, &signed_keys));
    TRY(reshare_await(cluster, &keys));
    return reshare_report(cluster, &keys);
}
