/* hermes adopt: reads the command line, and becomes the program of tools/adopt, with a keeper beside it. */
#include "adopt/adopt.h"

#include <jansson.h>
#include <string.h>

#include <cluster/objects.h>
#include <hermes/flow.h>

#include "adopt/keeper.h"
#include "server/installation.h"

enum {
    OPTION_DRY_RUN = OPTION_OWN,
    OPTION_UNDO,
    OPTION_FINISH,
    OPTION_NEW_KEYS,
    OPTION_UNPIN,
    OPTION_CLIENT,
    OPTION_IGNORE,
    OPTION_KEEP_KEY,
    OPTION_TYPE,
    OPTION_THRESHOLD,
    OPTION_NODES,
};

DEFINE_AUTO(json_t, json_decref)

/* `settings` becomes the Settings of tools/adopt/hermes_adopt/admin/settings.py. */
struct request {
    json_t *settings, *certificates, *ignored;
    bool shapes_keys;
};

static bool has(const struct request *request, const char *name)
{
    return json_object_get(request->settings, name) != NULL;
}

static void check_request(const struct request *request, const struct argp_state *state)
{
    if (!has(request, "host"))
        argp_error(state, "name the server, as you would for ssh");
    if (has(request, "undo") + has(request, "finish") + has(request, "new_keys") + has(request, "keep_key") > 1)
        argp_error(state, "give only one of --undo, --finish, --new-keys and --keep-key");
    if (request->shapes_keys && (has(request, "undo") || has(request, "finish")))
        argp_error(state, "--undo and --finish make no key, so leave out --type, --threshold and --nodes");
    if (has(request, "keep_key") && has(request, "key_type"))
        argp_error(state, "a key that is kept has its type already; give --keep-key or --type, not both");
}

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    struct request *request = state->input;
    const char *name = NULL;
    json_t *list = NULL;

    switch (key) {
    case OPTION_DRY_RUN:
        return json_object_set_new(request->settings, "dry_run", json_true());
    case OPTION_UNDO:
        return json_object_set_new(request->settings, "undo", json_true());
    case OPTION_FINISH:
        return json_object_set_new(request->settings, "finish", json_true());
    case OPTION_NEW_KEYS:
        return json_object_set_new(request->settings, "new_keys", json_true());
    case OPTION_UNPIN:
        return json_object_set_new(request->settings, "unpin", json_true());
    case OPTION_KEEP_KEY:
        return json_object_set_new(request->settings, "keep_key", json_true());
    case OPTION_THRESHOLD:
        request->shapes_keys = true;
        return json_object_set_new(request->settings, "threshold",
                                   json_integer((json_int_t)cli_number(state, "--threshold", text, 2, INDEX_MAX)));
    case OPTION_TYPE:
        request->shapes_keys = true;
        return json_object_set_new(request->settings, "key_type",
                                   json_string(key_type_name(option_key_type(state, text))));
    case OPTION_NODES:
        request->shapes_keys = true;
        name = "nodes";
        break;
    case OPTION_CLIENT:
        name = "client";
        break;
    case OPTION_IGNORE:
        list = request->ignored;
        break;
    case ARGP_KEY_ARG:
        name = "host";
        list = has(request, name) ? request->certificates : NULL;
        break;
    case ARGP_KEY_END:
        check_request(request, state);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }

    json_t *word = json_string(text);
    if (!word || !*text)
        argp_error(state, "an argument is empty, or not UTF-8");
    return list ? json_array_append_new(list, word) : json_object_set_new(request->settings, name, word);
}

static const struct usage usage = {
    .arguments = "HOST [CERTIFICATE...]",
    .about = "Moves a server's certbot certificates, or those named, onto split keys.\v"
             "It works over ssh, as root or with sudo, and the server needs hermes-provider. Each certificate gets a "
             "new key of its own type, and is ordered with its own renewal settings. The servers are reloaded, each "
             "site is checked with a handshake, and one that fails is put back. The old keys stay until --finish. If "
             "the command fails or is interrupted, run it again.",
    .can_wait = true,
    .parses_words = true,
    .options =
        (const struct argp_option[]){
            {"dry-run", OPTION_DRY_RUN, 0, 0, "show the plan, and change nothing"},
            {"undo", OPTION_UNDO, 0, 0, "go back to certbot and ordinary keys; this works without the nodes"},
            {"finish", OPTION_FINISH, 0, 0, "destroy the old keys of the certificates that have been moved"},
            {"new-keys", OPTION_NEW_KEYS, 0, 0, "replace the split keys of moved certificates; the old may be lost"},
            {"keep-key", OPTION_KEEP_KEY, 0, 0, "split the present keys, instead of making new ones"},
            {"unpin", OPTION_UNPIN, 0, 0, "let a key change although it was kept, or certbot reuses it"},
            {"type", OPTION_TYPE, "TYPE", 0, "make all new keys rsa, which signs faster, or p256"},
            {"threshold", OPTION_THRESHOLD, "K", 0, "how many nodes it takes to sign (default: a majority)"},
            {"nodes", OPTION_NODES, "A,B,C", 0, "the nodes that hold the keys (default: all that are recorded)"},
            {"client", OPTION_CLIENT, "NAME", 0, "the server's name in grants and logs (default: HOST)"},
            {"ignore", OPTION_IGNORE, "WHAT", 0, "a file, folder or program that a refusal names wrongly; repeat it"},
            {0},
        },
    .parser = parse_option,
};

static hermes_status adopt(json_t *settings, const struct options *options)
{
    char program[PATH_MAX];
    struct keeper keeper;

    TRY(find_adopt(program));
    REQUIRE_ERRNO(!options->home || setenv("HERMES_HOME", options->home, true) == 0, "cannot pass --home on");
    TRY(keeper_start(&keeper, options));

    json_t *more = json_pack("{s[iii] sI sI}", "keeper", keeper.requests, keeper.output, keeper.errors, "timeout_ms",
                             (json_int_t)options->timeout_ms, "wait_ms", (json_int_t)options->wait_ms);
    AUTO_FREE char *text = json_object_update_new(settings, more) == 0 ? json_dumps(settings, JSON_COMPACT) : NULL;
    REQUIRE_MEMORY(text);
    execl(program, program, text, NULL);
    return FAIL_ERRNO("cannot run %s, which needs python3", program);
}

int command_adopt(int argc, char **argv)
{
    AUTO(json_decref) json_t *settings = json_pack("{s:[], s:[]}", "certificates", "ignored");
    struct request request = {settings, json_object_get(settings, "certificates"),
                              json_object_get(settings, "ignored")};
    struct options options;

    if (!settings)
        return cli_finish(FAIL(HERMES_ERR_MEMORY, "out of memory"));
    options_parse(&options, &usage, &request, argc, argv);
    return cli_finish(adopt(settings, &options));
}
