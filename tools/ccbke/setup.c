#include "setup.h"

#include <signal.h>

enum {
    OPTION_IDENTITY = 0x100,
    OPTION_RECORD,
    OPTION_TRUST,
    OPTION_AUTHORITY,
    OPTION_KEYSERVER,
    OPTION_SERIAL_FILE,
    OPTION_POLICY,
    OPTION_TIMEOUT,
    OPTION_WAVE,

    MAX_ADDRESSES = 8
};

static error_t parse_identity(int key, char *text, struct argp_state *state)
{
    struct setup *setup = state->input;

    switch (key) {
    case ARGP_KEY_INIT:
        setup->options.credentials.policy = GRAPHENE_POLICY_DEFAULT;
        return 0;
    case OPTION_IDENTITY:
        setup->identity_path = text;
        return 0;
    case OPTION_RECORD:
        setup->record_path = text;
        return 0;
    case OPTION_AUTHORITY:
        setup->authority_path = text;
        return 0;
    case OPTION_KEYSERVER:
        setup->keyserver = text;
        return 0;
    case OPTION_SERIAL_FILE:
        setup->serial_path = text;
        return 0;
    case OPTION_TRUST:
        if (setup->pin_count == MAX_REPEATS)
            argp_error(state, "--trust is given over %d times; one file may hold many records", MAX_REPEATS);
        setup->pin_paths[setup->pin_count++] = text;
        return 0;
    case OPTION_POLICY:
        if (graphene_policy_parse(text, &setup->options.credentials.policy) != HERMES_OK)
            argp_error(state, "--policy: %s", hermes_error_message());
        return 0;
    case ARGP_KEY_END:
        if (!setup->identity_path)
            argp_error(state, "--identity is needed");
        if (!setup->authority_path != !setup->keyserver)
            argp_error(state, "--authority and --keyserver go together");
        if (setup->pin_count == 0 && !setup->authority_path)
            argp_error(state, "say whom to trust, with --trust or --authority");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp identity_argp = {
    (const struct argp_option[]){
        {"identity", OPTION_IDENTITY, "FILE", 0, "This end's secret identity"},
        {"record", OPTION_RECORD, "FILE", 0, "Its record from 'graphene enrol', which is shown to peers"},
        {"trust", OPTION_TRUST, "FILE", 0, "Trust the records in this file; may be repeated"},
        {"authority", OPTION_AUTHORITY, "FILE", 0, "Trust whomever this key server has enrolled"},
        {"keyserver", OPTION_KEYSERVER, "HOST:PORT", 0, "Where it tells of revocations"},
        {"serial-file", OPTION_SERIAL_FILE, "FILE", 0, "Remembers the revocations seen; default: beside the identity"},
        {"policy", OPTION_POLICY, "WORDS", 0, "The same on every end; default encrypt,x25519,aes256-gcm"},
        {0}},
    parse_identity};

const struct argp_child identity_children[] = {{&identity_argp, 0, "Identity and trust:", 2}, {0}};

static error_t parse_controller(int key, char *text, struct argp_state *state)
{
    struct setup *setup = state->input;
    uint64_t ms;

    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = setup;
        return 0;
    case OPTION_TIMEOUT:
        ms = cli_duration_ms(state, "--timeout", text);
        if (ms == 0 || ms > CCBKE_MAX_TIMEOUT_MS)
            argp_error(state, "--timeout must be from 1ms to %ds", CCBKE_MAX_TIMEOUT_MS / 1000);
        setup->options.timeout_ms = (uint32_t)ms;
        return 0;
    case OPTION_WAVE:
        setup->options.wave = (uint32_t)cli_number(state, "--wave", text, 1, CCBKE_MAX_WAVE);
        return 0;
    case ARGP_KEY_ARG:
        if (setup->roster_path)
            return ARGP_ERR_UNKNOWN;
        setup->roster_path = text;
        return 0;
    case ARGP_KEY_END:
        if (!setup->roster_path)
            argp_error(state, "name the roster");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp controller_argp = {
    (const struct argp_option[]){
        {"timeout", OPTION_TIMEOUT, "TIME", 0, "For each answer in a key exchange; default 5s"},
        {"wave", OPTION_WAVE, "N", 0, "Nodes that may share a signature; default 256"},
        {0}},
    parse_controller, .children = identity_children};

const struct argp_child controller_children[] = {{&controller_argp}, {0}};

hermes_status setup_loop(struct setup *setup)
{
    cli_raise_descriptor_limit();
    setup->base = event_base_new();
    REQUIRE(setup->base, HERMES_ERR_SYSTEM, "cannot make an event loop");
    return HERMES_OK;
}

static hermes_status load_pins(struct setup *setup)
{
    return graphene_directory_load_pins(setup->options.credentials.directory, setup->pin_paths, setup->pin_count);
}

void setup_reload(struct setup *setup)
{
    if (setup->options.credentials.directory && load_pins(setup) != HERMES_OK)
        cli_warn("%s", hermes_error_message());
}

static void on_refreshed(void *context, hermes_status status)
{
    (void)context;
    if (status != HERMES_OK)
        cli_warn("%s", hermes_error_message());
}

/* A node starts even while the key server is down, and refuses controllers until it is back. */
static hermes_status follow_keyserver(struct setup *setup, const struct graphene_record *authority)
{
    struct hermes_address addresses[MAX_ADDRESSES];
    struct graphene_keys_options options = {setup->options.credentials.directory, addresses};

    if (!setup->serial_path) /* the graphene program's file: each authority counts for itself */
        hermes_write_format(&setup->usual_serial_path, "%s.serial-%02x%02x%02x%02x", setup->identity_path,
                            authority->kid[0], authority->kid[1], authority->kid[2], authority->kid[3]);
    TRY(hermes_buffer_status(&setup->usual_serial_path));
    options.serial_path = setup->serial_path ? setup->serial_path : (const char *)setup->usual_serial_path.data;
    TRY(hermes_address_resolve(setup->keyserver, addresses, MAX_ADDRESSES, &options.address_count));
    TRY(graphene_keys_new(&setup->keys, &options));

    hermes_status status = graphene_keys_refresh(setup->keys);
    if (setup->roster)
        TRY(status);
    on_refreshed(NULL, status);
    return graphene_keys_subscribe(setup->keys, setup->base,
                                   &(struct graphene_subscription){.refreshed = on_refreshed});
}

hermes_status setup_identity(struct setup *setup)
{
    struct ccbke_credentials *own = &setup->options.credentials;
    AUTO(graphene_record_release) const struct graphene_record *authority = NULL;

    TRY(setup_loop(setup));
    TRY(graphene_identity_load(&own->identity, setup->identity_path));
    cli_warn_if_exposed(setup->identity_path);
    if (setup->record_path)
        TRY(graphene_record_load(&own->record, setup->record_path));
    if (setup->authority_path)
        TRY(graphene_record_load(&authority, setup->authority_path));
    TRY(graphene_directory_new(&own->directory, &(struct graphene_directory_options){authority}));
    TRY(load_pins(setup));
    return authority ? follow_keyserver(setup, authority) : HERMES_OK;
}

hermes_status setup_controller(struct setup *setup)
{
    TRY(ccbke_roster_load(&setup->roster, setup->roster_path));
    TRY(setup_identity(setup));
    setup->options.roster = setup->roster;
    setup->options.base = setup->base;
    return ccbke_controller_new(&setup->controller, &setup->options);
}

static void on_reload(int number, short events, void *setup)
{
    (void)number, (void)events;
    setup_reload(setup);
}

/* A second signal has its usual effect. */
static void on_stop(int number, short events, void *context)
{
    struct setup *setup = context;

    (void)number, (void)events;
    setup->must_stop = true;
    event_del(event_base_get_running_event(setup->base));
    event_base_loopbreak(setup->base);
}

hermes_status setup_signals(struct setup *setup)
{
    static const int numbers[COUNT_OF(setup->signals)] = {SIGINT, SIGTERM, SIGHUP};

    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        setup->signals[i] = evsignal_new(setup->base, numbers[i], numbers[i] == SIGHUP ? on_reload : on_stop, setup);
        REQUIRE(setup->signals[i] && event_add(setup->signals[i], NULL) == 0, HERMES_ERR_SYSTEM,
                "cannot watch for signals");
    }
    return HERMES_OK;
}

hermes_status setup_idle(struct setup *setup, uint64_t ms)
{
    struct timeval limit = {(time_t)(ms / 1000), (suseconds_t)(ms % 1000 * 1000)};

    if (setup->must_stop)
        return HERMES_OK;
    REQUIRE((ms == HERMES_NEVER || event_base_loopexit(setup->base, &limit) == 0) &&
                event_base_dispatch(setup->base) >= 0,
            HERMES_ERR_SYSTEM, "cannot run the event loop");
    return setup->must_stop ? HERMES_OK : HERMES_ERR_TIMEOUT;
}

void setup_free(struct setup *setup)
{
    ccbke_controller_free(setup->controller);
    ccbke_roster_free(setup->roster);
    graphene_keys_free(setup->keys);
    hermes_buffer_free(&setup->usual_serial_path);
    graphene_directory_free(setup->options.credentials.directory);
    graphene_record_release(setup->options.credentials.record);
    graphene_identity_release(setup->options.credentials.identity);
    for (size_t i = 0; i < COUNT_OF(setup->signals) && setup->signals[i]; i++)
        event_free(setup->signals[i]);
    if (setup->base)
        event_base_free(setup->base);
}
