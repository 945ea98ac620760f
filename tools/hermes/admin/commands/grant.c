#include <string.h>

#include <hermes/array.h>
#include <hermes/clock.h>

#include "admin/admin_commands.h"
#include "admin/granting.h"
#include "admin/survey.h"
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
    OPTION_ALL,
};

struct request {
    const char *keys; /* NULL for all */
    const char *client;
    const char *out, *out_dir;
    bool all, replace;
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
        request->deadline_ms = option_deadline_ms(state, text);
        return 0;
    case OPTION_REPLACE:
        request->replace = true;
        return 0;
    case OPTION_ALL:
        request->all = true;
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct usage usage = {
    .arguments = "KEY CLIENT --out FILE\nKEY,KEY... CLIENT --out-dir DIR\n--all CLIENT [--out-dir DIR]",
    .about = "Lets a server use keys, and writes the key files that it loads in their place.\v"
             "For a client that exists, the terms that you give change and the rest stay. It keeps its credential, so "
             "name its present key file or none. Whoever has a key file can use the key until 'hermes revoke'.\n\n"
             "With --all, new terms go to the keys that the client has. With --out-dir it also gets the other keys, "
             "under the limits that it has elsewhere, but not one that was taken from it. A client with no grant left "
             "counts as new.",
    .least = 1,
    .most = 2,
    .force = FORCE_UNHEARD,
    .options =
        (const struct argp_option[]){
            {"all", OPTION_ALL, 0, 0, "for every key"},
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

static bool sets_terms(const struct request *request)
{
    return request->terms.permissions || request->has_networks || request->has_expiry || request->has_rate;
}

static struct grant merge_terms(const struct grant *base, const struct request *request)
{
    const struct grant *asked = &request->terms;
    struct grant grant = *base;

    SET_TEXT(grant.name, request->client);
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

static bool same_networks(const struct grant *a, const struct grant *b)
{
    return a->network_count == b->network_count &&
           memcmp(a->networks, b->networks, a->network_count * sizeof *a->networks) == 0;
}

/* The option that has to say which of two grants' limits a further key gets, or NULL. */
static const char *disputed_limit(const struct grant *a, const struct grant *b, const struct request *request)
{
    if (!request->has_networks && !same_networks(a, b))
        return "--from";
    if (!request->has_expiry && a->expires != b->expires)
        return "--expires";
    return !request->has_rate && a->rate != b->rate ? "--rate" : NULL;
}

/* What --all goes by for the keys that the client lacks, so that it gets none on looser terms than it has. */
struct precedent {
    bool exists;
    struct grant terms;   /* its limits elsewhere, and the default permission */
    const char *disputed; /* as disputed_limit says */
};

static struct precedent find_precedent(const struct key_set *keys, const struct request *request)
{
    struct precedent precedent = {0};

    for (size_t i = 0; request->all && i < keys->count && !precedent.disputed; i++) {
        const struct grant *grant = policy_grant_named(keys->all[i]->policy, request->client);
        if (!grant)
            continue;
        if (!precedent.exists)
            precedent = (struct precedent){.exists = true, .terms = *grant};
        precedent.disputed = disputed_limit(&precedent.terms, grant, request);
    }
    precedent.terms.permissions = ALLOW_TLS;
    return precedent;
}

/* A file whose credential was never revoked is from a run that did not finish. */
static bool was_taken_away(const struct plan *plan)
{
    const struct policy *policy = plan->key->policy;
    const struct key_file *existing = plan->credential.existing;
    bool revoked = false;

    for (size_t i = 0; policy && i < policy->revocation_count; i++) {
        const struct revocation *revocation = &policy->revocations[i];
        if (strcmp(revocation->name, plan->grant.name) != 0)
            continue;
        if (existing && channel_key_equal(&revocation->client, &existing->identity->public.channel))
            return true;
        revoked |= !channel_key_equal(&revocation->client, &(struct channel_key){0});
    }
    return revoked && !existing;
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

struct planning {
    const struct request *request;
    struct precedent precedent;
    struct granting granting;
    struct like_lines remarks; /* where --all does less than it might seem to */
};

static void planning_clear(struct planning *planning)
{
    granting_clear(&planning->granting);
    like_lines_clear(&planning->remarks);
}

static hermes_status remark(struct planning *planning, const struct plan *plan, const char *what)
{
    return like_lines_say(&planning->remarks, plan->key->roster->name, what);
}

static hermes_status leave_out(struct planning *planning, struct plan *plan, const char *why)
{
    plan->dropped = true;
    return remark(planning, plan, why);
}

static hermes_status fit_to_type(struct planning *planning, struct plan *plan)
{
    if (plan->key->roster->params.type == KEY_RSA || !(plan->grant.permissions & ALLOW_DECRYPT))
        return HERMES_OK;
    REQUIRE(planning->request->all, HERMES_ERR_INVALID,
            "key %s is a P-256 key, which only signs; leave decrypt out of --allow", plan->key->roster->name);
    plan->grant.permissions &= ~(unsigned)ALLOW_DECRYPT;
    if (!plan->grant.permissions)
        return leave_out(planning, plan, "is left out, since a P-256 key cannot decrypt");
    return remark(planning, plan, "is granted without decrypt, since a P-256 key only signs");
}

static hermes_status plan_file(struct planning *planning, struct plan *plan, const struct grant *earlier)
{
    const struct request *request = planning->request;

    TRY(plan_open_output(plan, &planning->granting));
    if (request->all && earlier && !request->replace && !plan->credential.existing) {
        plan->dropped = !sets_terms(request);
        return remark(planning, plan,
                      "gets no file, since the client has one already; 'hermes reissue' writes new ones");
    }
    if (!earlier && planning->precedent.exists && was_taken_away(plan))
        return leave_out(planning, plan,
                         "is left out, since the client was revoked from it; name it to grant it again");
    return choose_identity(plan, request, earlier, planning->granting.fresh);
}

static hermes_status check_plan(const struct planning *planning, const struct plan *plan, const struct grant *earlier)
{
    const struct managed_key *key = plan->key;
    const char *name = key->roster->name;
    const char *client = plan->grant.name;

    REQUIRE(key->floor, HERMES_ERR_NOT_FOUND, "key %s has no shares; run its 'hermes split' again", name);
    REQUIRE(earlier || !key->policy || key->policy->count < CLIENTS_MAX, HERMES_ERR_LIMIT,
            "a key has at most %d clients; revoke some of key %s first", CLIENTS_MAX, name);
    REQUIRE(earlier || !planning->precedent.disputed, HERMES_ERR_INVALID,
            "key %s is new to client %s, whose other grants differ in %s; give that option to set it for all keys, or "
            "name the new keys",
            name, client, planning->precedent.disputed);
    REQUIRE(!plan->grant.expires || plan->grant.expires > hermes_unix_time() || planning->request->has_expiry,
            HERMES_ERR_INVALID, "the grant of client %s for key %s %s expired; give a new --expires", client, name,
            earlier ? "has" : "would be like its others, which have");
    return HERMES_OK;
}

static hermes_status make_plan(struct planning *planning, struct plan *plan, const struct cluster *cluster)
{
    const struct request *request = planning->request;
    const struct grant *earlier = policy_grant_named(plan->key->policy, request->client);
    const bool writes = request->out || request->out_dir;

    TRY(turnout_require_read(cluster, plan->key));
    if (!earlier && !writes) {
        REQUIRE(request->all, HERMES_ERR_NOT_FOUND,
                "client %s is new to key %s, so it needs a key file; give --out FILE", request->client,
                plan->key->roster->name);
        plan->dropped = true;
        return HERMES_OK;
    }
    const struct grant base = earlier ? policy_latest_terms(plan->key->policy, earlier) : planning->precedent.terms;
    plan->grant = merge_terms(&base, request);
    TRY(fit_to_type(planning, plan));
    if (writes && !plan->dropped)
        TRY(plan_file(planning, plan, earlier));

    /* Terms that the newest policy has already may be those of a run that reached too few nodes. */
    plan->ends_earlier = earlier && (sets_terms(request) || !grants_equal(earlier, &plan->grant));
    return plan->dropped ? HERMES_OK : check_plan(planning, plan, earlier);
}

static hermes_status grant(struct cluster *cluster, const void *context)
{
    const struct request *request = context;
    AUTO_KEY_SET struct key_set keys = {0};
    CLEANUP(planning_clear)
    struct planning planning = {
        .request = request,
        .granting = {.out = request->out, .out_dir = request->out_dir, .deadline_ms = request->deadline_ms}};
    struct granting *granting = &planning.granting;

    TRY(name_check("client", request->client));
    TRY(survey_list(&keys, cluster, request->keys));
    REQUIRE(keys.count == 1 || !request->out, HERMES_ERR_INVALID, "each key needs a file of its own; use --out-dir");
    planning.precedent = find_precedent(&keys, request);
    TRY(granting_begin(granting, &keys));
    identity_generate(granting->fresh); /* one credential for all the keys lets a server use the same links for them */

    /* A list that cannot be granted as it was typed changes nothing. */
    for (struct plan *plan = granting->plans; plan < granting->plans + granting->count; plan++) {
        hermes_status status = make_plan(&planning, plan, cluster);
        if (!request->all)
            TRY(status);
        plan->dropped |= !key_passes(&granting->failures, plan->key, status);
    }
    if (request->all && !request->out_dir && !planning.precedent.exists && !granting->failures.count) {
        TRY(turnout_require_all_keys(cluster));
        return FAIL(HERMES_ERR_NOT_FOUND, "client %s has no grant to change; for a new client, give --out-dir DIR",
                    request->client);
    }

    TRY(granting_commit(granting, cluster));
    like_lines_warn(&planning.remarks);
    TRY(failures_conclude(&granting->failures, keys.count, "the grant failed for"));
    return request->all ? turnout_require_all_keys(cluster) : HERMES_OK;
}

int command_grant(int argc, char **argv)
{
    struct request request = {0};
    struct options options;

    options_parse(&options, &usage, &request, argc, argv);
    if (options.word_count != (request.all ? 1 : 2))
        return usage_error(argv[0], "it takes KEY CLIENT, or --all CLIENT");
    request.keys = request.all ? NULL : options.words[0];
    request.client = options.words[options.word_count - 1];
    if (request.out && request.out_dir)
        return usage_error(argv[0], "give --out or --out-dir, not both");
    if (request.out && request.all)
        return usage_error(argv[0], "each key needs a file of its own; use --out-dir");
    if (!request.out && !request.out_dir && (request.replace || request.deadline_ms || !sets_terms(&request)))
        return usage_error(argv[0], "say where to write the key file, with --out FILE or --out-dir DIR");
    return cluster_run(&options, ACCESS_ADMIN, grant, &request);
}
