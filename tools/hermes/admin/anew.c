#include "admin/anew.h"

#include <stdio.h>

#include <hermes/clock.h>

#include "admin/endorsement.h"
#include "admin/enrol.h"
#include "admin/greeting.h"

/* A removed admin may have kept an earlier list. Quick changes or a wrong clock can have taken its version ahead of the
 * time, so the new one must be further ahead. */
#define LEAD_S (UINT64_C(365) * 24 * 3600)

static hermes_status open_old_folder(struct folder *old, struct cluster *cluster, const char *home)
{
    TRY(folder_locate(old, home));
    TRY(folder_load(old));
    REQUIRE(signing_key_equal(&old->records.root, &cluster->folder.records.root), HERMES_ERR_INVALID,
            "%s belongs to another cluster than the root key", old->path);
    REQUIRE(old->records.admins, HERMES_ERR_INVALID, "%s has never been in use; leave out --old-folder", old->path);
    return cluster_absorb_admins(cluster, old->records.admins->envelope.encoded);
}

static hermes_status sign_list(struct records *records, struct heir heir)
{
    const uint64_t next = admins_next_version(records->admins ? records->admins->envelope.stamp.version : 0);
    const uint64_t ahead = hermes_unix_time() + LEAD_S;

    REQUIRE(ahead < UINT32_MAX - LEAD_S, HERMES_ERR_LIMIT, "this machine's clock is far ahead; set it right");
    return admins_revise(records, heir.root, next > ahead ? next : ahead, EVERY_ADMIN, heir.entries);
}

static hermes_status sign_copy(const struct folder *folder, const struct managed_key *key,
                               const struct secret_identity *admin)
{
    AUTO(roster_release) struct roster *roster = NULL;
    AUTO(policy_release) struct policy *policy = NULL;
    struct roster roster_draft = *key->roster;
    struct policy policy_draft = key->policy ? *key->policy : (struct policy){.key_id = key->id};

    TRY(object_next_version(&roster_draft.envelope.stamp.version, folder->records.admins, 0, hermes_unix_time()));
    policy_draft.envelope.stamp.version = roster_draft.envelope.stamp.version;
    TRY(roster_sign(&roster, &roster_draft, &folder->records.root, admin));
    TRY(policy_sign(&policy, &policy_draft, &folder->records.root, admin));
    return folder_write_copy(folder, &key->id,
                             &(struct bundle){.roster = roster->envelope.encoded, .policy = policy->envelope.encoded});
}

static hermes_status take_over_key(const struct folder *folder, const struct folder *old, const struct key_id *id,
                                   const struct secret_identity *admin)
{
    AUTO_BUFFER struct hermes_buffer storage = {0};
    AUTO(key_free) struct managed_key *key = calloc(1, sizeof *key);
    struct bundle copy;

    REQUIRE_MEMORY(key);
    key->id = *id;
    TRY(folder_read_copy(&copy, &storage, old, id));
    TRY(key_absorb(key, &copy, &(struct trust){&old->records, &(struct peers){0}}));
    if (!key->roster || key_is_deleted(key))
        return HERMES_OK;
    TRY(sign_copy(folder, key, admin));
    printf("Key %s had these clients:", key->roster->name);
    for (size_t i = 0; key->policy && i < key->policy->count; i++)
        printf(" %s", key->policy->grants[i].name);
    puts(key->policy && key->policy->count ? "." : " none.");
    return HERMES_OK;
}

static hermes_status take_over_keys(const struct folder *folder, const struct folder *old,
                                    const struct secret_identity *admin)
{
    AUTO_FREE struct key_id *ids = NULL;
    size_t count = 0;
    char id[KEY_ID_TEXT_SIZE];

    TRY(folder_list_copies(&ids, &count, old));
    for (size_t i = 0; i < count; i++)
        if (take_over_key(folder, old, &ids[i], admin) != HERMES_OK)
            cli_warn("key %s is not taken over, so its clients need new grants: %s", key_id_format(&ids[i], id),
                     hermes_error_message());
    return HERMES_OK;
}

hermes_status start_anew(struct cluster *cluster, struct heir heir, const struct member *node, const char *old_home)
{
    struct records *records = &cluster->folder.records;
    CLEANUP(folder_close) struct folder old = FOLDER_CLOSED;

    cluster->starts_anew = true;
    TRY(peers_redirect(&cluster->peers, node));
    TRY(cluster_hear(cluster));
    TRY(enrol_require_answer(cluster, node));
    if (old_home)
        TRY(open_old_folder(&old, cluster, old_home));
    TRY(sign_list(records, heir));
    TRY(records_put_node(records, node));
    TRY(node_endorse(records_node_named(records, node->name), heir.admin));
    if (old_home)
        TRY(take_over_keys(&cluster->folder, &old, heir.admin));
    return admins_publish(cluster, &(struct key_set){0});
}
