#include "admin/leaver.h"

#include <stdio.h>
#include <string.h>

#include "admin/clients.h"
#include "admin/sync.h"

enum maker {
    MADE_BY_OTHERS,
    MADE_BY_UNKNOWN,
    MADE_BY_LEAVER,
};

static enum maker judge(struct author author, const struct authorship *claim, const struct leaver *leaver)
{
    if (!author.name)
        return MADE_BY_UNKNOWN;
    return author.removed && (signing_key_equal(&claim->signer, &leaver->key) || strcmp(author.name, leaver->name) == 0)
               ? MADE_BY_LEAVER
               : MADE_BY_OTHERS;
}

static enum maker maker_of(const struct cluster *cluster, const struct managed_key *key, const struct grant *grant,
                           const struct leaver *leaver)
{
    const struct admins *admins = cluster->folder.records.admins;
    enum maker issuer = judge(grant_issuer(grant, &key->id, admins), &grant->issued, leaver);
    enum maker terms = judge(grant_terms_author(grant, &key->id, admins), &grant->terms, leaver);

    return issuer > terms ? issuer : terms;
}

static size_t grant_count(const struct managed_key *key)
{
    return key->policy && !key_is_deleted(key) ? key->policy->count : 0;
}

size_t leaver_list_grants(const struct cluster *cluster, const struct leaver *leaver)
{
    size_t count = 0;

    for (size_t k = 0; k < cluster->keys.count; k++) {
        const struct managed_key *key = cluster->keys.all[k];
        for (size_t i = 0; i < grant_count(key); i++) {
            const struct grant *grant = &key->policy->grants[i];
            const enum maker maker = maker_of(cluster, key, grant, leaver);
            if (maker != MADE_BY_OTHERS)
                printf("Client %s of key %s was granted by %s.\n", grant->name, key->roster->name,
                       maker == MADE_BY_LEAVER ? leaver->name : "an unknown admin");
            count += maker == MADE_BY_LEAVER;
        }
    }
    return count;
}

static hermes_status revoke_in(struct key_set *changed, struct cluster *cluster, struct managed_key *key,
                               const struct leaver *leaver)
{
    const struct grant *made[CLIENTS_MAX];
    size_t count = 0;

    for (size_t i = 0; i < grant_count(key); i++)
        if (maker_of(cluster, key, &key->policy->grants[i], leaver) == MADE_BY_LEAVER)
            made[count++] = &key->policy->grants[i];
    if (count == 0)
        return HERMES_OK;
    TRY(policy_revoke_all(cluster, key, made, count));
    return key_set_add(changed, key);
}

hermes_status leaver_revoke_grants(struct cluster *cluster, const struct leaver *leaver)
{
    AUTO_KEY_SET struct key_set changed = {0};

    for (size_t i = 0; i < cluster->keys.count; i++)
        TRY(revoke_in(&changed, cluster, cluster->keys.all[i], leaver));
    TRY(sync_commit(cluster, &changed));
    for (size_t i = 0; i < changed.count; i++)
        TRY(turnout_require_stored(cluster, changed.all[i], REACH_BLOCKING));
    return HERMES_OK;
}
