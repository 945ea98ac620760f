#include "admin/admin_list.h"

#include <hermes/array.h>
#include <hermes/clock.h>

#include "admin/ballots.h"
#include "admin/greeting.h"
#include "admin/sync.h"
#include "admin/turnout.h"

enum {
    TENTATIVE_VERSIONS = ADMINS_MAX /* lie between two lists; each adds to the last, so there cannot be more */
};

/* A clock that is far ahead must leave versions to spare. */
#define CLOCK_VERSION_MAX (UINT32_MAX - 1000000)

error_t root_parse_option(struct root_source *source, int key, const char *text)
{
    if (key == OPTION_ROOT_KEY)
        source->path = text;
    else if (key == OPTION_ROOT_PASSPHRASE_FILE)
        source->passphrase_file = text;
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

hermes_status root_unlock(struct secret_identity **out, struct cluster *cluster, const struct root_source *source)
{
    CLEANUP(passphrase_clear)
    struct passphrase own = {source->passphrase_file, "--root-passphrase-file", "the root key"};
    AUTO_SECRET struct vault *vault = NULL;

    TRY(folder_read_vault(&vault, &cluster->folder, VAULT_ROOT, source->path));
    if (!own.file && (cluster->passphrase.text || cluster->passphrase.file)) {
        hermes_status status = vault_unlock(out, vault, &cluster->passphrase);
        if (status != HERMES_ERR_VERIFY)
            return status;
    }
    return vault_unlock(out, vault, &own);
}

hermes_status newcomer_add(struct newcomer *newcomer, const char *name, enum admin_role role,
                           const struct identity *identity)
{
    struct admin *entry = &newcomer->entries[newcomer->count++];

    TRY(name_check("admin", name));
    *entry = (struct admin){.role = role, .identity = *identity};
    SET_TEXT(entry->name, name);
    return HERMES_OK;
}

hermes_status newcomer_of_folder(struct newcomer *out, const struct folder *folder, const char *name,
                                 struct passphrase *passphrase)
{
    struct identity identity;

    *out = (struct newcomer){0};
    TRY(folder_ensure_vault(&identity, folder, VAULT_ADMIN, passphrase));
    TRY(newcomer_add(out, name, ROLE_ADMIN, &identity));
    TRY(folder_ensure_vault(&identity, folder, VAULT_MONITOR, NULL));
    return newcomer_add(out, name, ROLE_MONITOR, &identity);
}

bool admins_have_name(const struct admins *admins, const char *name)
{
    for (size_t i = 0; i < admins->count; i++)
        if (strcmp(admins->entries[i].name, name) == 0)
            return true;
    return false;
}

hermes_status admins_revise(struct records *records, const struct secret_identity *root, uint64_t version,
                            const char *removed, const struct newcomer *added)
{
    const struct admins *base = records->admins;
    struct admin entries[ADMINS_MAX];
    struct admins draft = {.envelope.stamp.version = version, .entries = entries};
    struct admins *revised;

    for (size_t i = 0; base && i < base->count; i++) {
        const struct admin *entry = &base->entries[i];
        if (!removed || (strcmp(entry->name, removed) != 0 && strcmp(removed, EVERY_ADMIN) != 0))
            entries[draft.count++] = *entry;
        else if (entry->role == ROLE_ADMIN)
            draft.former[draft.former_count++] = (struct former_admin){entry->identity.signing, (uint32_t)version};
    }
    for (size_t i = 0; base && i < base->former_count && draft.former_count < ADMINS_MAX; i++)
        draft.former[draft.former_count++] = base->former[i];
    for (size_t i = 0; added && i < added->count; i++) {
        REQUIRE(draft.count < ADMINS_MAX, HERMES_ERR_LIMIT,
                "a cluster has at most %d admins and monitors, an admin counting twice; remove some first", ADMINS_MAX);
        entries[draft.count++] = added->entries[i];
    }

    TRY(admins_sign(&revised, &draft, root));
    admins_release(records->admins);
    records->admins = revised;
    return HERMES_OK;
}

uint64_t admins_next_version(uint64_t previous)
{
    uint64_t least = previous + TENTATIVE_VERSIONS + 1;
    uint64_t now = hermes_unix_time();

    return now > least && now < CLOCK_VERSION_MAX ? now : least;
}

hermes_status admins_revise_tentatively(struct records *records, const struct secret_identity *root,
                                        const struct newcomer *added)
{
    return admins_revise(records, root, records->admins->envelope.stamp.version + 1, NULL, added);
}

hermes_status admins_publish(struct cluster *cluster, const struct key_set *changed)
{
    const struct records *records = &cluster->folder.records;
    const struct stamp published = records->admins->envelope.stamp;
    size_t stored = 0;

    TRY(cluster_save(cluster));
    TRY(sync_deliver(cluster, changed));
    TRY(cluster_greet(cluster));
    TRY(ballot_confirm(cluster));
    REQUIRE(stamp_compare(&records->admins->envelope.stamp, &published) == 0, HERMES_ERR_STALE,
            "somebody else has just changed the admin list; run the command again");

    for (size_t i = 0; i < cluster->peers.count; i++)
        stored += stamp_compare(&cluster->peers.all[i]->admins, &published) == 0;
    REQUIRE(stored > 0 || cluster->peers.count == 0, HERMES_ERR_UNREACHABLE,
            "no node has stored the admin list%s; run the command again once they answer",
            describe_trouble(cluster, NULL).text);
    for (size_t i = 0; i < cluster->keys.count; i++)
        if (cluster->keys.all[i]->floor || !cluster->options->force) /* a lost key must not stand in the way for ever */
            TRY(turnout_require_stored(cluster, cluster->keys.all[i], REACH_BLOCKING));
    return HERMES_OK;
}

hermes_status admins_decide(struct cluster *cluster, const struct secret_identity *root, const char *removed,
                            const struct newcomer *added)
{
    struct records *records = &cluster->folder.records;
    uint64_t version;

    TRY(ballot_version(&version, cluster, records->admins->envelope.stamp.version));
    TRY(admins_revise(records, root, version, removed, added));
    TRY(admins_publish(cluster, &(struct key_set){0}));
    return turnout_require_majority_if_keyless(cluster);
}
