#include "admin/granting.h"

#include <stdio.h>

#include <hermes/array.h>
#include <hermes/clock.h>
#include <hermes/file.h>

#include "admin/sync.h"

hermes_status granting_begin(struct granting *granting, const struct key_set *keys)
{
    REQUIRE_MEMORY(granting->fresh = hermes_secret_alloc(keys->count * sizeof *granting->fresh));
    REQUIRE_MEMORY(granting->plans = calloc(keys->count, sizeof *granting->plans));
    for (; granting->count < keys->count; granting->count++)
        granting->plans[granting->count].key = keys->all[granting->count];
    return HERMES_OK;
}

void granting_clear(struct granting *granting)
{
    for (size_t i = 0; i < granting->count; i++)
        credential_clear(&granting->plans[i].credential);
    free(granting->plans);
    hermes_secret_free(granting->fresh);
    key_set_clear(&granting->revised);
    failures_clear(&granting->failures);
}

hermes_status plan_open_output(struct plan *plan, const struct granting *granting)
{
    const char *key_name = plan->key->roster->name;
    char name[NAME_SIZE + sizeof ".key"];
    char path[PATH_MAX];

    if (granting->out)
        return credential_open(&plan->credential, granting->out, plan->key, plan->grant.name);
    for (const struct plan *other = granting->plans; other < granting->plans + granting->count; other++)
        REQUIRE(other == plan || strcmp(other->key->roster->name, key_name) != 0, HERMES_ERR_EXISTS,
                "several keys are named %s; give the id of one instead, as 'hermes status --json' shows it", key_name);
    snprintf(name, sizeof name, "%s.key", key_name);
    TRY(hermes_path_join(path, granting->out_dir, name));
    return credential_open(&plan->credential, path, plan->key, plan->grant.name);
}

static hermes_status write_file(const struct plan *plan, const struct granting *granting, const struct cluster *cluster)
{
    AUTO(key_file_free) struct key_file *file = NULL;
    struct key_file draft = {
        .identity = plan->identity, .permissions = plan->grant.permissions, .deadline_ms = granting->deadline_ms};

    if (!draft.deadline_ms && plan->credential.existing)
        draft.deadline_ms = plan->credential.existing->deadline_ms;
    SET_TEXT(draft.client, plan->grant.name);
    TRY(key_file_for(&file, cluster, plan->key, draft));
    if (granting->out_dir)
        TRY(hermes_folder_create(granting->out_dir));
    return credential_write(&plan->credential, file);
}

static hermes_status confirm(const struct plan *plan, const struct cluster *cluster)
{
    const bool expired = plan->grant.expires && plan->grant.expires <= hermes_unix_time();
    AUTO_BUFFER struct hermes_buffer terms = {0};

    TRY(policy_require_stored(cluster, plan->key, plan->grant.name, &plan->grant, REACH_SERVING));
    if (plan->ends_earlier)
        TRY(turnout_require_stored(cluster, plan->key, REACH_BLOCKING));
    grant_describe(&terms, &plan->grant);
    TRY(hermes_buffer_status(&terms));
    printf("Client %s %s key %s: %s.\n", plan->grant.name, expired ? "still has an EXPIRED grant for" : "may use",
           plan->key->roster->name, (const char *)terms.data);
    if (plan->identity)
        printf("Wrote %s.\n", plan->credential.path);
    return HERMES_OK;
}

/* Files first: a grant whose credential was never written would stand in the way of a second run. Terms that are there
 * already are signed again, since they may be those of a run that was never decided. */
hermes_status granting_commit(struct granting *granting, struct cluster *cluster)
{
    const struct plan *end = granting->plans + granting->count;

    for (struct plan *plan = granting->plans; plan < end; plan++) {
        if (!plan->dropped && plan->identity)
            plan->dropped = !key_passes(&granting->failures, plan->key, write_file(plan, granting, cluster));
        if (plan->dropped)
            continue;
        TRY(policy_revise(cluster, plan->key, plan->grant.name, &plan->grant));
        TRY(key_set_add(&granting->revised, plan->key));
    }
    TRY(sync_commit(cluster, &granting->revised));
    for (struct plan *plan = granting->plans; plan < end; plan++)
        plan->dropped = plan->dropped || !key_passes(&granting->failures, plan->key, confirm(plan, cluster));
    return HERMES_OK;
}

uint32_t option_deadline_ms(const struct argp_state *state, const char *text)
{
    uint32_t ms = option_duration_ms(state, "--deadline", text, 1);

    if (ms > DEADLINE_MAX_MS)
        argp_error(state, "--deadline takes at most %d seconds", DEADLINE_MAX_MS / 1000);
    return ms;
}
