#include <stdio.h>

#include <hermes/cli.h>
#include <hermes/flow.h>

#include "daemon.h"
#include "folder.h"
#include "process.h"

enum {
    OPTION_STATE = 256,
    OPTION_CONFIG,
    OPTION_STORAGE_KEY,
    OPTION_METRICS,
    OPTION_LISTEN,
    OPTION_ADMIN,
    OPTION_VERBOSE = 'v'
};

static const struct argp_option state_option = {"state", OPTION_STATE, "DIR", 0, "The node's folder (required)"};
static const struct argp_option config_option = {"config", OPTION_CONFIG, "FILE", 0,
                                                 "The configuration (default: DIR/" CONFIG_NAME ")"};
static const struct argp_option storage_key_option = {
    "storage-key", OPTION_STORAGE_KEY, "FILE", 0,
    "Encrypt the folder under the key in this file, such as the output of 'openssl rand -hex 32'"};

static void check_address(const struct argp_state *state, const char *option, hermes_status status)
{
    if (status != HERMES_OK)
        argp_error(state, "%s: %s", option, hermes_error_message());
}

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    struct options *options = state->input;
    struct config scratch = {0};

    switch (key) {
    case OPTION_STATE:
        options->state = value;
        return 0;
    case OPTION_CONFIG:
        options->config = value;
        return 0;
    case OPTION_STORAGE_KEY:
        if (!*value)
            argp_error(state, "--storage-key needs a file");
        options->storage_key = value;
        return 0;
    case OPTION_METRICS:
        check_address(state, "--metrics", config_set_metrics(&scratch, value));
        options->metrics = value;
        return 0;
    case OPTION_LISTEN:
        if (options->listen)
            argp_error(state, "give --listen once, with commas between the addresses");
        check_address(state, "--listen", config_add_listen(&scratch, value));
        options->listen = value;
        return 0;
    case OPTION_ADMIN:
        options->admin = value;
        return 0;
    case OPTION_VERBOSE:
        options->verbose = true;
        return 0;
    case ARGP_KEY_END:
        if (!options->state || !*options->state)
            argp_error(state, "--state is required");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static error_t parse_init_option(int key, char *value, struct argp_state *state)
{
    const struct options *options = state->input;

    if (key == ARGP_KEY_END && (!options->state || !options->listen || !options->admin))
        argp_error(state, "--state, --listen and --admin are required");
    return parse_option(key, value, state);
}

static int execute(int argc, char **argv, const struct argp *argp, hermes_status (*action)(const struct options *))
{
    struct options options = {0};

    if (argp_parse(argp, argc, argv, 0, NULL, &options) != 0)
        return CLI_USAGE;
    hermes_status status = process_prepare();
    return cli_finish(status == HERMES_OK ? action(&options) : status);
}

static hermes_status print_token(const struct options *options)
{
    struct token token;
    char text[TOKEN_SIZE];

    TRY(options->admin ? folder_init(&token, options) : folder_token(&token, options));
    token_format(text, &token);
    puts(text);
    return HERMES_OK;
}

static hermes_status check_config(const struct options *options)
{
    struct config config;

    TRY(folder_load_config(&config, options));
    puts("the configuration is valid");
    return HERMES_OK;
}

static int command_init(int argc, char **argv)
{
    const struct argp_option options[] = {
        state_option,
        {"listen", OPTION_LISTEN, "HOST:PORT", 0,
         "Where to listen; [HOST]:PORT for IPv6, commas for several (required)"},
        {"admin", OPTION_ADMIN, "TOKEN", 0, "The cluster token that 'hermes init' printed (required)"},
        {"metrics", OPTION_METRICS, "HOST:PORT", 0, "Where to serve /metrics for Prometheus, and /health"},
        storage_key_option,
        {0},
    };
    const struct argp argp = {options, parse_init_option, NULL,
                              "Create a node's folder, identity and configuration, and print its token for "
                              "'hermes node add'. It is safe to repeat."};

    return execute(argc, argv, &argp, print_token);
}

static int command_run(int argc, char **argv)
{
    const struct argp_option options[] = {
        state_option,
        config_option,
        storage_key_option,
        {"metrics", OPTION_METRICS, "HOST:PORT", 0, "Serve /metrics for Prometheus, and /health"},
        {"verbose", OPTION_VERBOSE, NULL, 0, "Log each step of each refresh"},
        {0},
    };
    const struct argp argp = {options, parse_option, NULL,
                              "Run the node in the foreground. SIGHUP reloads the configuration and reopens the audit "
                              "log; SIGTERM finishes the requests in flight and stops."};

    return execute(argc, argv, &argp, daemon_run);
}

static int command_token(int argc, char **argv)
{
    const struct argp_option options[] = {state_option, {0}};
    const struct argp argp = {options, parse_option, NULL, "Print the node's token again. It holds only public keys."};

    return execute(argc, argv, &argp, print_token);
}

static int command_check(int argc, char **argv)
{
    const struct argp_option options[] = {state_option, config_option, {0}};
    const struct argp argp = {options, parse_option, NULL, "Check the configuration file, and change nothing."};

    return execute(argc, argv, &argp, check_config);
}

int main(int argc, char **argv)
{
    static const struct cli_command commands[] = {
        {"init", "Create a node and print its token", command_init},
        {"run", "Run the node in the foreground", command_run},
        {"token", "Print the node's token again", command_token},
        {"check", "Check the configuration file", command_check},
    };

    return cli_main(argc, argv, "Holds shares of RSA keys for Hermes, signs with them and keeps refreshing them.",
                    commands, COUNT_OF(commands));
}
