/* hermes config */
#include <string.h>

#include <client/key_file.h>
#include <hermes/cli.h>
#include <hermes/file.h>
#include <hermes/flow.h>

#include "installation.h"
#include "server_commands.h"
#include "snippets.h"

#define TARGETS "openssl|apache|postfix|dovecot[-2.3|-2.4]|nginx|haproxy|openssh|java|gnutls"
#define USUAL_KEY "/etc/hermes/server.key"
#define USUAL_CERTIFICATE "/etc/hermes/server.crt"

enum {
    OPTION_KEY = 256,
    OPTION_CERTIFICATE,
    OPTION_OPENSSL_CONF,
    OPTION_LOG,
    OPTION_DEADLINE,
};

static const struct target {
    const char *name;
    void (*print_server)(const struct snippet_options *options);
    hermes_status (*print_or_fail)(const struct snippet_options *options);
} targets[] = {
    {"openssl", NULL, print_openssl_conf},
    {"apache", NULL, print_apache},
    {"postfix", NULL, print_postfix},
    {"dovecot", NULL, print_dovecot},
    {"dovecot-2.3", NULL, print_dovecot_2_3},
    {"dovecot-2.4", NULL, print_dovecot_2_4},
    {"nginx", print_nginx},
    {"haproxy", print_haproxy},
    {"openssh", NULL, print_openssh},
    {"java", NULL, print_java},
    {"gnutls", NULL, print_gnutls},
};

struct request {
    const struct target *target;
    struct snippet_options options;
    bool has_openssl_options;
    char key[PATH_MAX];
    char certificate[PATH_MAX];
    char openssl_conf[PATH_MAX];
};

/* Links are kept, since renewal works by changing them. */
static hermes_status plain_absolute_path(char *out, const char *path)
{
    char folder[PATH_MAX] = "";

    REQUIRE(*path, HERMES_ERR_INVALID, "the path is empty");
    REQUIRE_ERRNO(*path == '/' || getcwd(folder, sizeof folder), "cannot tell the current folder");
    TRY(hermes_path_join(out, folder, path + (*path == '/')));
    return check_plain_path(out);
}

static const char *path_option(const struct argp_state *state, const char *option, char *out, const char *path)
{
    if (plain_absolute_path(out, path) != HERMES_OK)
        argp_error(state, "%s: %s", option, hermes_error_message());
    return out;
}

static const struct target *target_named(const struct argp_state *state, const char *name)
{
    for (size_t i = 0; state->arg_num == 0 && i < COUNT_OF(targets); i++)
        if (strcmp(name, targets[i].name) == 0)
            return &targets[i];
    argp_error(state, "name one of " TARGETS);
    return NULL;
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct request *request = state->input;
    struct snippet_options *options = &request->options;

    request->has_openssl_options |= key == OPTION_LOG || key == OPTION_DEADLINE;
    switch (key) {
    case OPTION_KEY:
        options->key = path_option(state, "--key", request->key, argument);
        return 0;
    case OPTION_CERTIFICATE:
        options->certificate = path_option(state, "--certificate", request->certificate, argument);
        return 0;
    case OPTION_OPENSSL_CONF:
        options->openssl_conf = path_option(state, "--openssl-conf", request->openssl_conf, argument);
        return 0;
    case OPTION_LOG:
        if (strcmp(argument, "stderr") != 0 && strcmp(argument, "syslog") != 0 && strcmp(argument, "none") != 0)
            argp_error(state, "--log takes stderr, syslog or none");
        options->log = argument;
        return 0;
    case OPTION_DEADLINE:
        options->deadline_ms = cli_duration_ms(state, "--deadline", argument);
        if (options->deadline_ms == 0 || options->deadline_ms > DEADLINE_MAX_MS)
            argp_error(state, "--deadline takes from 1ms to %ds", DEADLINE_MAX_MS / 1000);
        return 0;
    case ARGP_KEY_ARG:
        request->target = target_named(state, argument);
        return 0;
    case ARGP_KEY_END:
        if (!request->target)
            argp_error(state, "name one of " TARGETS);
        else if (request->target->print_or_fail != print_openssl_conf && request->has_openssl_options)
            argp_error(state, "--log and --deadline belong to 'hermes config openssl'");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

int command_config(int argc, char **argv)
{
    static const struct argp_option options[] = {
        {NULL, 0, NULL, 0, "For a server:"},
        {"key", OPTION_KEY, "FILE", 0, "the key file from 'hermes grant' (default " USUAL_KEY ")"},
        {"certificate", OPTION_CERTIFICATE, "FILE", 0, "the certificate and its chain (default " USUAL_CERTIFICATE ")"},
        {"openssl-conf", OPTION_OPENSSL_CONF, "FILE", 0,
         "where you saved the output of 'hermes config openssl' (default " USUAL_OPENSSL_CONF ")"},
        {NULL, 0, NULL, 0, "For openssl:"},
        {"log", OPTION_LOG, "TARGET", 0, "where failing nodes are reported: stderr (default), syslog or none"},
        {"deadline", OPTION_DEADLINE, "TIME", 0, "how long an operation may take, overriding the key files"},
        {NULL},
    };
    static const struct argp parser = {
        options, parse_option, TARGETS,
        "Prints an OpenSSL configuration that loads the provider, or the lines with which a server uses a split key. "
        "It changes no file.\v"
        "Example:\n"
        "  hermes config openssl >" USUAL_OPENSSL_CONF "\n"
        "  hermes config apache --key web.key --certificate fullchain.pem"};
    struct request request = {.options = {USUAL_KEY, USUAL_CERTIFICATE, USUAL_OPENSSL_CONF, "stderr"}};

    if (argp_parse(&parser, argc, argv, 0, NULL, &request) != 0 || !request.target)
        return CLI_USAGE;
    if (request.target->print_or_fail)
        return cli_finish(request.target->print_or_fail(&request.options));
    request.target->print_server(&request.options);
    return CLI_SUCCESS;
}
