/* ccbke key, rekey and export. */
#include <hermes/file.h>

#include "commands.h"
#include "message.h"
#include "setup.h"

enum {
    OPTION_LABEL = FIRST_OWN_OPTION,
    OPTION_OUT_DIR,
    OPTION_EVERY,
    OPTION_COUNT,

    USUAL_INTERVAL_MS = 10 * 60 * 1000
};

struct keying {
    struct setup setup;
    const char *label, *folder;
    bool must_export;
    uint64_t every_ms, rekeyings;

    /* Of the round that is under way. */
    const char *success;
    size_t reported, failed;
};

struct export_call {
    struct keying *keying;
    size_t node;
};

/* On a terminal the lines themselves show the progress. */
static void report(struct keying *keying, size_t node, hermes_status status)
{
    const char *name = ccbke_roster_name(keying->setup.roster, node);

    if (status == HERMES_OK)
        printf("%s %s\n", name, keying->success);
    else
        printf("%s failed: %s\n", name, hermes_error_message());
    fflush(stdout);
    keying->failed += status != HERMES_OK;
    keying->reported++;
    if (!isatty(STDOUT_FILENO))
        cli_progress("keying", keying->reported, ccbke_roster_count(keying->setup.roster));
}

/* The node has written its copy by now. */
static hermes_status save_key(struct keying *keying, size_t node, const struct graphene_response *response)
{
    AUTO_SECRET uint8_t *key = hermes_secret_alloc(EXPORTED_KEY_SIZE);
    AUTO_BUFFER struct hermes_buffer path = {0};
    struct hermes_bytes unused;

    TRY(reply_read(&unused, response));
    REQUIRE_MEMORY(key);
    TRY(ccbke_export(keying->setup.controller, node, keying->label, key, EXPORTED_KEY_SIZE));
    hermes_write_format(&path, "%s/%s.key", keying->folder, ccbke_roster_name(keying->setup.roster, node));
    TRY(hermes_buffer_status(&path));
    return key_save(key, (const char *)path.data);
}

static void on_exported(void *context, const struct graphene_response *response)
{
    struct export_call *call = context;

    report(call->keying, call->node, save_key(call->keying, call->node, response));
    free(call);
}

static hermes_status ask_to_export(struct keying *keying, size_t node)
{
    AUTO_FREE struct export_call *call = malloc(sizeof *call);
    AUTO_BUFFER struct hermes_buffer order = {0};

    REQUIRE_MEMORY(call);
    *call = (struct export_call){keying, node};
    order_write(&order, ORDER_EXPORT, keying->label);
    TRY(hermes_buffer_status(&order));
    TRY(ccbke_send(keying->setup.controller, node,
                   &(struct graphene_request){hermes_buffer_bytes(&order), .done = on_exported, .context = call}));
    call = NULL;
    return HERMES_OK;
}

static void on_settled(void *context, size_t node)
{
    struct keying *keying = context;
    hermes_status status = keying->label ? ask_to_export(keying, node) : ccbke_status(keying->setup.controller, node);

    if (status != HERMES_OK || !keying->label)
        report(keying, node, status);
}

static hermes_status run_round(struct keying *keying, const char *success)
{
    size_t count = ccbke_roster_count(keying->setup.roster);

    keying->success = success;
    keying->reported = keying->failed = 0;
    hermes_status status = ccbke_rekey(keying->setup.controller);
    REQUIRE_ERRNO(!ferror(stdout), "cannot write the report");
    REQUIRE(keying->failed == 0, HERMES_ERR_UNREACHABLE, "%zu of %zu nodes failed", keying->failed, count);
    return status;
}

static hermes_status run(struct keying *keying)
{
    keying->setup.options.settled = on_settled;
    keying->setup.options.context = keying;
    TRY(setup_controller(&keying->setup));
    if (keying->folder)
        TRY(hermes_folder_create(keying->folder));
    if (keying->rekeyings > 0)
        TRY(setup_signals(&keying->setup));

    hermes_status status = run_round(keying, "keyed");
    for (uint64_t i = 0; i < keying->rekeyings; i++) {
        if (status != HERMES_OK)
            cli_warn("%s", hermes_error_message());
        status = setup_idle(&keying->setup, keying->every_ms);
        if (status != HERMES_ERR_TIMEOUT)
            break;
        setup_reload(&keying->setup);
        status = run_round(keying, "rekeyed");
    }
    return status;
}

static error_t parse(int key, char *text, struct argp_state *state)
{
    struct keying *keying = state->input;

    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &keying->setup;
        return 0;
    case OPTION_LABEL:
        if (!*text || strlen(text) >= MESSAGE_NAME_SIZE)
            argp_error(state, "a label has 1 to %d bytes", MESSAGE_NAME_SIZE - 1);
        keying->label = text;
        return 0;
    case OPTION_OUT_DIR:
        keying->folder = text;
        return 0;
    case OPTION_EVERY:
        keying->every_ms = cli_duration_ms(state, "--every", text);
        return 0;
    case OPTION_COUNT:
        keying->rekeyings = cli_number(state, "--count", text, 1, UINT32_MAX);
        return 0;
    case ARGP_KEY_END:
        if ((keying->must_export || keying->label || keying->folder) && !(keying->label && keying->folder))
            argp_error(state, "exporting needs both --label and --out-dir");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp_option options[] = {
    {"every", OPTION_EVERY, "TIME", 0, "The pause before each rekeying; default 10m"},
    {"count", OPTION_COUNT, "N", 0, "Stop after this many; default: at SIGTERM"},
    {"label", OPTION_LABEL, "LABEL", 0, "Export the key that the nodes know by this label"},
    {"out-dir", OPTION_OUT_DIR, "DIR", 0, "Where to write NAME.key for each node"},
    {0}};
static const struct argp_option *const export_options = options + 2;

static int command(struct keying *keying, const struct argp_option *own, const char *about, int argc, char **argv)
{
    argp_parse(&(struct argp){own, parse, "ROSTER", about, controller_children}, argc, argv, 0, NULL, keying);
    int code = cli_finish(run(keying));
    setup_free(&keying->setup);
    return code;
}

int command_key(int argc, char **argv)
{
    return command(&(struct keying){0}, NULL, "Keys every node, reports each, and forgets the keys.", argc, argv);
}

int command_rekey(int argc, char **argv)
{
    return command(&(struct keying){.every_ms = USUAL_INTERVAL_MS, .rekeyings = UINT64_MAX}, options,
                   "Keys every node, and then rekeys at intervals. With --label it exports each time.", argc, argv);
}

int command_export(int argc, char **argv)
{
    return command(&(struct keying){.must_export = true}, export_options,
                   "Keys every node. Both ends then write the same 32-byte key, in hexadecimal.", argc, argv);
}
