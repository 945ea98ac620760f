#include "joint/sharings.h"

#include <search.h>
#include <string.h>

#include <hermes/bytes.h>

struct held_key {
    struct joint_name name;
    struct sharing_list sharings;
};

/* The entries of both trees start with their names. */
static int compare_names(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct joint_name));
}

bool joint_name_equal(const struct joint_name *a, const struct joint_name *b)
{
    return compare_names(a, b) == 0;
}

static void *find(void *const *tree, const struct joint_name *name)
{
    void **found = tfind(name, tree, compare_names);

    return found ? *found : NULL;
}

static void *find_or_add(void **tree, const struct joint_name *name, size_t size)
{
    void *found = find(tree, name);
    if (found)
        return found;

    AUTO_FREE struct joint_name *entry = calloc(1, size);
    if (!entry)
        return NULL;
    *entry = *name;
    return tsearch(entry, tree, compare_names) ? TAKE(entry) : NULL;
}

hermes_status sharings_add(struct held_sharing **out, struct sharings *sharings, uint64_t now,
                           const struct joint_name *key, const struct joint_sharing *given)
{
    REQUIRE(given->shape.members & index_bit(given->index), HERMES_ERR_INVALID, "the node is no member of the sharing");
    size_t slots = INDEX_MAX + 1 - (size_t)__builtin_clz(given->shape.members);
    struct held_key *held = find_or_add(&sharings->keys, key, sizeof *held);
    AUTO_FREE struct held_sharing *sharing = calloc(1, sizeof *sharing + slots * sizeof *sharing->bonds);
    REQUIRE_MEMORY(held);
    REQUIRE_MEMORY(sharing);

    sharing->others = given->shape.members & ~index_bit(given->index);
    FOR_EACH_INDEX (i, sharing->others) {
        struct peer *peer = find_or_add(&sharings->peers, &given->members[i], sizeof *peer);
        REQUIRE_MEMORY(peer);
        sharing->bonds[i] = (struct bond){.sharing = sharing, .index = i, .peer = peer};
    }
    write_bytes(&sharing->commitments, given->commitments);
    TRY(hermes_buffer_status(&sharing->commitments));
    sharing->references = 1;
    sharing->key = *key;
    sharing->name = given->name;
    sharing->since_ms = now;
    sharing->scheme = scheme_keep(given->scheme);
    sharing->share = share_keep(given->share);
    sharing->index = given->index;
    sharing->shape = given->shape;
    LIST_INSERT_HEAD(&held->sharings, sharing, of_key);
    LIST_INSERT_HEAD(&sharings->all, sharing, of_node);
    *out = TAKE(sharing);
    return HERMES_OK;
}

void sharings_clear(struct sharings *sharings)
{
    tdestroy(sharings->keys, free);
    tdestroy(sharings->peers, free);
    *sharings = (struct sharings){0};
}

struct held_sharing *sharings_first(const struct sharings *sharings, const struct joint_name *key)
{
    const struct held_key *held = find(&sharings->keys, key);

    return held ? LIST_FIRST(&held->sharings) : NULL;
}

struct held_sharing *sharings_find(const struct sharings *sharings, const struct joint_name *key,
                                   const struct joint_name *name)
{
    struct held_sharing *sharing = sharings_first(sharings, key);

    while (sharing && !joint_name_equal(&sharing->name, name))
        sharing = LIST_NEXT(sharing, of_key);
    return sharing;
}

struct held_sharing *held_sharing_keep(struct held_sharing *sharing)
{
    sharing->references++;
    return sharing;
}

void held_sharing_release(struct held_sharing *sharing)
{
    if (!sharing || --sharing->references > 0)
        return;
    LIST_REMOVE(sharing, of_key);
    LIST_REMOVE(sharing, of_node);
    FOR_EACH_INDEX (i, sharing->others) {
        pairing_release(sharing->bonds[i].pairing);
        hermes_secret_free(sharing->bonds[i].tag_key);
    }
    hermes_buffer_free(&sharing->commitments);
    share_release(sharing->share);
    scheme_release(sharing->scheme);
    free(sharing);
}

bool held_sharing_is(const struct held_sharing *sharing, const struct joint_sharing *given)
{
    if (!joint_name_equal(&sharing->name, &given->name) || sharing->shape.members != given->shape.members)
        return false;
    FOR_EACH_INDEX (i, sharing->others)
        if (!joint_name_equal(&sharing->bonds[i].peer->name, &given->members[i]))
            return false;
    return true;
}

struct bond *held_sharing_bond(struct held_sharing *sharing, const struct joint_name *peer)
{
    if (!sharing)
        return NULL;
    FOR_EACH_INDEX (i, sharing->others)
        if (joint_name_equal(&sharing->bonds[i].peer->name, peer))
            return &sharing->bonds[i];
    return NULL;
}

const struct tag_key *bond_tag_key(const struct bond *bond)
{
    struct held_sharing *sharing = bond->sharing;
    struct committed committed = {sharing->shape, hermes_buffer_bytes(&sharing->commitments)};
    struct tag_key **key = &sharing->bonds[bond->index].tag_key;

    if (!*key && tag_key_new(key, sharing->share, &committed, &sharing->name, bond->index) != HERMES_OK)
        return NULL;
    return *key;
}

index_set held_sharing_unpaired(const struct held_sharing *sharing, index_set peers)
{
    index_set unpaired = 0;

    FOR_EACH_INDEX (i, peers)
        if (!sharing->bonds[i].pairing)
            unpaired |= index_bit(i);
    return unpaired;
}
