#include "probe.h"

#include <string.h>

#include <hermes/cli.h>
#include <hermes/file.h>

#include "exposition.h"
#include "keyfile/public_key.h"

enum {
    OPTION_OUT = 256,
    OPTION_STATE
};

struct options {
    const char *out;
    const char *state;
};

static bool is_listed(const struct examination *examinations, size_t count, const char *path)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(examinations[i].path, path) == 0)
            return true;
    return false;
}

static hermes_status probe(const struct options *options, char **paths, size_t path_count)
{
    AUTO_FREE struct examination *examinations = calloc(path_count + 1, sizeof *examinations);
    AUTO_BUFFER struct hermes_buffer text = {0};
    size_t count = 0;

    REQUIRE_MEMORY(examinations);
    /* Prometheus refuses a series that comes twice. */
    for (size_t i = 0; i < path_count; i++)
        if (!is_listed(examinations, count, paths[i]))
            examinations[count++].path = paths[i];

    cli_raise_descriptor_limit();
    TRY(openssl_start_unconfigured());
    TRY(examine_all(examinations, count, options->state));
    exposition_write(&text, examinations, count);
    TRY(hermes_buffer_status(&text));
    if (options->out)
        return hermes_file_replace(options->out, hermes_buffer_bytes(&text), 0644);
    return hermes_file_write_all(STDOUT_FILENO, "standard output", hermes_buffer_bytes(&text));
}

static error_t parse_option(int key, char *word, struct argp_state *state)
{
    struct options *options = state->input;

    if (key == OPTION_OUT)
        options->out = word;
    else if (key == OPTION_STATE)
        options->state = word;
    else if (key == ARGP_KEY_NO_ARGS && !options->out)
        argp_error(state, "name one or more key files");
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

int command_probe(int argc, char **argv)
{
    static const struct argp_option known[] = {
        {"out", OPTION_OUT, "FILE", 0, "replace this file in one step, instead of printing"},
        {"state", OPTION_STATE, "FOLDER", 0, "where hermes-renew.service leaves its results (/var/lib/hermes)"},
        {0},
    };
    static const struct argp parser = {
        known, parse_option, "FILE...",
        "Makes a signature with each key file, and prints Prometheus metrics: whether that worked, how many nodes are "
        "in reach, when the certificate expires and how its renewal went. The certificate of NAME.key is the one in "
        "that file, or else NAME.crt.\v"
        "A file that cannot be read or cannot sign is reported in the metrics, and its cause on standard error. The "
        "exit code is 0 whenever the metrics were written."};
    struct options options = {.state = "/var/lib/hermes"};
    int first = argc;

    argp_parse(&parser, argc, argv, 0, &first, &options);
    return cli_finish(probe(&options, argv + first, (size_t)(argc - first)));
}
