#include "admin/deletion.h"

#include "admin/sync.h"
#include "admin/turnout.h"

static hermes_status sign_deletion(struct cluster *cluster, struct managed_key *key)
{
    struct roster draft = *key->roster;

    draft.count = draft.threshold = draft.quorum = 0;
    TRY(cluster_sign_roster(cluster, key, &draft));
    return cluster_save(cluster);
}

hermes_status delete_key(struct cluster *cluster, struct managed_key *key)
{
    const struct records *records = &cluster->folder.records;
    unsigned unconfirmed = 0;

    key->written_off = cluster->options->force;
    if (!key_is_deleted(key))
        TRY(sign_deletion(cluster, key));
    TRY(sync_commit(cluster, &(struct key_set){1, &key}));
    REQUIRE(key_is_deleted(key), HERMES_ERR_STALE, "another admin has just changed key %s; see 'hermes status'",
            key->roster->name);

    for (size_t i = 0; i < records->leftover_count; i++) {
        const struct leftover *leftover = &records->leftovers[i];
        if (!key_id_equal(&leftover->key_id, &key->id) ||
            leftover->roster_version != key->roster->envelope.stamp.version)
            continue;
        if (++unconfirmed < leftover->threshold)
            continue;
        hermes_status status =
            FAIL(HERMES_ERR_UNREACHABLE,
                 "the nodes that have not erased key %s are enough to use it%s; run the command again once they answer",
                 key->roster->name, describe_trouble(cluster, NULL).text);
        if (!key->written_off)
            return status;
        cli_warn("%s", hermes_error_message());
        break;
    }
    return HERMES_OK;
}
