#include <stdio.h>

#include <hermes/array.h>
#include <hermes/clock.h>
#include <hermes/file.h>

#include "admin/admin_commands.h"
#include "admin/credential.h"
#include "admin/survey.h"
#include "admin/sync.h"
#include "admin/terms.h"

enum {
    OPTION_OUT = OPTION_OWN,
    OPTION_OUT_DIR,
    OPTION_ALLOW,
    OPTION_FROM,
    OPTION_EXPIRES,
    OPTION_RATE,
    OPTION_DEADLINE,
    OPTION_REPLACE,
};

struct request {
    const char *out, *out_dir;
    bool replace;
    uint32_t deadline_ms;
    struct grant terms;
    bool has_networks, has_expiry, has_rate;
};

static void check_option(const struct argp_state *state, const char *option, hermes_status status)
{
    if (status != HERMES_OK)
        argp_error(state, "%s: %s", option, hermes_error_message());
}

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    struct request *request = state->input;

    switch (key) {
    case OPTION_OUT:
        request->out = text;
        return 0;
    case OPTION_OUT_DIR:
        request->out_dir = text;
        return 0;
    case OPTION_ALLOW:
        check_option(state, "--allow", terms_parse_permissions(&request->terms, text));
        return 0;
    case OPTION_FROM:
        request->has_networks = true;
        check_option(state, "--from", terms_parse_networks(&request->terms, text));
        return 0;
    case OPTION_EXPIRES:
        request->has_expiry = true;
        check_option(state, "--expires", terms_parse_expiry(&request->terms, text));
        return 0;
    case OPTION_RATE:
        request->has_rate = true;
        request->terms.rate = (uint32_t)cli_number(state, "--rate", text, 0, UINT32_MAX);
        return 0;
    case OPTION_DEADLINE:
        request->deadline_ms = option_duration_ms(state, "--deadline", text, 1);
        if (request->deadline_ms > DEADLINE_MAX_MS)
            argp_error(state, "--deadline takes at most %d seconds", DEADLINE_MAX_MS / 1000);
        return 0;
    case OPTION_REPLACE:
        request->replace = true;
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct usage usage = {
    .arguments = "KEY CLIENT --out FILE\nKEY,KEY... CLIENT --out-dir DIR",
    .about = "Lets a server use keys, and writes the key files that it loads in their place.\v"
             "For a client that exists, the terms that you give change and the rest stay. It keeps its credential, so "
             "name its present key file or none. Whoever has a key file can use the key until 'hermes revoke'.",
    .least = 2,
    .most = 2,
    .force = FORCE_UNHEARD,
    .options =
        (const struct argp_option[]){
            {"out", OPTION_OUT, "FILE", 0, "where to write the key file"},
            {"out-dir", OPTION_OUT_DIR, "DIR", 0, "write DIR/KEY.key for each key"},
            {"allow", OPTION_ALLOW, "LIST", 0,
             "of tls (default: a server's handshakes only), sign (anything) and decrypt (raw RSA, which can also "
             "sign)"},
            {"from", OPTION_FROM, "NET,NET", 0, "the networks that it may connect from (default any)"},
            {"expires", OPTION_EXPIRES, "WHEN", 0, "a duration such as 90d, a date in UTC, or never (default)"},
            {"rate", OPTION_RATE, "N", 0, "operations a second on each node (default 0: no limit)"},
            {"deadline", OPTION_DEADLINE, "TIME", 0, "how long the server waits for a signature (default 2s)"},
            {"replace", OPTION_REPLACE, 0, 0, "give it a new credential; its earlier key files stop working"},
            {0},
        },
    .parser = parse_option,
};

/* What is to be done for one key. */
struct plan {
    struct managed_key *key;
    struct grant grant;
    bool ends_earlier; /* so nodes that miss it must be too few to sign */
    struct credential credential;
    struct secret_identity *identity; /* borrowed; NULL if no file is written */
};

struct plans {
    size_t count;
    struct plan *all;
};

static void plans_clear(struct plans *plans)
{
    for (size_t i = 0; i < plans->count; i++)
        credential_clear(&plans->all[i].credential);
    free(plans->all);
}

static bool sets_terms(const struct request *request)
{
    return request->terms.permissions || request->has_networks || request->has_expiry || request->has_rate;
}

static struct grant merge_terms(const struct grant *earlier, const struct request *request)
{
    const struct grant *asked = &request->terms;
    struct grant grant = earlier ? *earlier : (struct grant){.permissions = ALLOW_TLS};

    if (asked->permissions)
        grant.permissions = asked->permissions;
    if (request->has_expiry)
        grant.expires = asked->expires;
    if (request->has_rate)
        grant.rate = asked->rate;
    if (request->has_networks) {
        grant.network_count = asked->network_count;
        memcpy(grant.networks, asked->networks, sizeof grant.networks);
    }
    return grant;
}

static hermes_status open_output(struct plan *plan, const struct request *request, const char *client)
{
    char name[NAME_SIZE + sizeof ".key"];
    char path[PATH_MAX];

    if (request->out)
        return credential_open(&plan->credential, request->out, plan->key, client);
    snprintf(name, sizeof name, "%s.key", plan->key->roster->name);
    TRY(hermes_path_join(path, request->out_dir, name));
    return credential_open(&plan->credential, path, plan->key, client);
}

/* The credential in an existing file is kept only while it is in force, so a revoked one never returns. */
static hermes_status choose_identity(struct plan *plan, const struct request *request, const struct grant *earlier,
                                     struct secret_identity *fresh)
{
    const struct key_file *existing = plan->credential.existing;

    plan->identity = fresh;
    if (earlier && !request->replace) {
        REQUIRE(existing && channel_key_equal(&existing->identity->public.channel, &earlier->client), HERMES_ERR_EXISTS,
                "client %s already has a key file for key %s; leave out --out to change only its terms, give --replace "
                "to end that file and write a new one, or choose another client name",
                earlier->name, plan->key->roster->name);
        plan->identity = existing->identity;
    }
    plan->grant.client = plan->identity->public.channel;
    return HERMES_OK;
}

static hermes_status make_plan(struct plan *plan, const struct cluster *cluster, const struct request *request,
                               struct secret_identity *fresh)
{
    const char *client = cluster->options->words[1];
    const struct managed_key *key = plan->key;
    const char *name = key->roster->name;
    const struct grant *earlier = policy_grant_named(key->policy, client);

    TRY(turnout_require_read(cluster, key));
    REQUIRE(key->floor, HERMES_ERR_NOT_FOUND, "key %s has no shares; run its 'hermes split' again", name);
    REQUIRE(earlier || !key->policy || key->policy->count < CLIENTS_MAX, HERMES_ERR_LIMIT,
            "a key has at most %d clients; revoke some of key %s first", CLIENTS_MAX, name);
    plan->grant = merge_terms(earlier, request);
    SET_TEXT(plan->grant.name, client);
    REQUIRE(key->roster->params.type == KEY_RSA || !(plan->grant.permissions & ALLOW_DECRYPT), HERMES_ERR_INVALID,
            "key %s is a P-256 key, which only signs; leave decrypt out of --allow", name);
    REQUIRE(!plan->grant.expires || plan->grant.expires > hermes_unix_time() || request->has_expiry, HERMES_ERR_INVALID,
            "the grant of client %s for key %s has expired; give a new --expires", client, name);

    if (request->out || request->out_dir) {
        TRY(open_output(plan, request, client));
        TRY(choose_identity(plan, request, earlier, fresh));
    } else {
        REQUIRE(earlier, HERMES_ERR_NOT_FOUND, "client %s is new to key %s, so it needs a key file; give --out FILE",
                client, name);
    }

    /* Terms that the newest policy has already may be those of a run that reached too few nodes. */
    plan->ends_earlier = earlier && (sets_terms(request) || !grants_equal(earlier, &plan->grant));
    return HERMES_OK;
}

static hermes_status write_file(const struct plan *plan, const struct cluster *cluster, const struct request *request)
{
    AUTO(key_file_free) struct key_file *file = NULL;
    struct key_file draft = {
        .identity = plan->identity, .permissions = plan->grant.permissions, .deadline_ms = request->deadline_ms};

    if (!draft.deadline_ms && plan->credential.existing)
        draft.deadline_ms = plan->credential.existing->deadline_ms;
    SET_TEXT(draft.client, plan->grant.name);
    TRY(key_file_for(&file, cluster, plan->key, draft));
    if (request->out_dir)
        TRY(hermes_folder_create(request->out_dir));
    return credential_write(&plan->credential, file);
}

static hermes_status confirm(const struct plan *plan, const struct cluster *cluster)
{
    AUTO_BUFFER struct hermes_buffer terms = {0};

    TRY(policy_require_stored(cluster, plan->key, plan->grant.name, &plan->grant, REACH_SERVING));
    if (plan->ends_earlier)
        TRY(turnout_require_stored(cluster, plan->key, REACH_BLOCKING));
    grant_describe(&terms, &plan->grant);
    TRY(hermes_buffer_status(&terms));
    printf("Client %s may use key %s: %s.\n", plan->grant.name, plan->key->roster->name, (const char *)terms.data);
    if (plan->identity)
        printf("Wrote %s.\n", plan->credential.path);
    return HERMES_OK;
}

static hermes_status grant(struct cluster *cluster, const void *context)
{
    const struct request *request = context;
    const char *client = cluster->options->words[1];
    AUTO_KEY_SET struct key_set keys = {0};
    CLEANUP(plans_clear) struct plans plans = {0};

    /* One credential for all the keys lets a server use the same links for them. */
    AUTO_SECRET struct secret_identity *fresh = hermes_secret_alloc(sizeof *fresh);
    REQUIRE_MEMORY(fresh);
    identity_generate(fresh);

    TRY(name_check("client", client));
    TRY(survey_list(&keys, cluster, cluster->options->words[0]));
    REQUIRE(keys.count == 1 || !request->out, HERMES_ERR_INVALID, "each key needs a file of its own; use --out-dir");
    for (size_t i = 0; i < keys.count; i++) {
        struct plan *plan = ARRAY_APPEND(plans.all, plans.count);
        REQUIRE_MEMORY(plan);
        plan->key = keys.all[i];
        TRY(make_plan(plan, cluster, request, fresh));
    }

    /* Files first: a grant whose credential was never written would stand in the way of a second run. Terms that are
     * there already are signed again, since they may be those of a run that was never decided. */
    for (size_t i = 0; i < plans.count; i++) {
        const struct plan *plan = &plans.all[i];
        if (plan->identity)
            TRY(write_file(plan, cluster, request));
        TRY(policy_revise(cluster, plan->key, client, &plan->grant));
    }
    TRY(sync_commit(cluster, &keys));
    for (size_t i = 0; i < plans.count; i++)
        TRY(confirm(&plans.all[i], cluster));
    return HERMES_OK;
}

int command_grant(int argc, char **argv)
{
    struct request request = {0};
    struct options options;

    options_parse(&options, &usage, &request, argc, argv);
    if (request.out && request.out_dir)
        return usage_error(argv[0], "give --out or --out-dir, not both");
    if (!request.out && !request.out_dir && (request.replace || request.deadline_ms || !sets_terms(&request)))
        return usage_error(argv[0], "say where to write the key file, with --out FILE or --out-dir DIR");
    return cluster_run(&options, ACCESS_ADMIN, grant, &request);
}
