#include "admin/options.h"

#include <inttypes.h>
#include <string.h>

#include <hermes/flow.h>

enum {
    OPTION_HOME = 0x100,
    OPTION_PASSPHRASE_FILE,
    OPTION_TIMEOUT,
    OPTION_FORCE,
    OPTION_WAIT,
};

enum {
    DEFAULT_TIMEOUT_MS = 5000,
    DEFAULT_WAIT_MS = 60 * 1000,
    COMMON_GROUP = 1
};

#define SEPARATORS ", \t"

struct parsing {
    struct options *options;
    const struct usage *usage;
    void *own;
};

uint32_t option_duration_ms(const struct argp_state *state, const char *option, const char *text, uint32_t least_ms)
{
    uint64_t ms = cli_duration_ms(state, option, text);

    if (ms < least_ms || ms > UINT32_MAX)
        argp_error(state, "%s takes from %" PRIu32 "ms to 49 days, not \"%s\"", option, least_ms, text);
    return (uint32_t)ms;
}

static error_t parse_common(int key, char *text, struct argp_state *state)
{
    const struct parsing *parsing = state->input;
    struct options *options = parsing->options;

    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = parsing->own;
        return 0;
    case OPTION_HOME:
        options->home = text;
        return 0;
    case OPTION_PASSPHRASE_FILE:
        options->passphrase_file = text;
        return 0;
    case OPTION_TIMEOUT:
        options->timeout_ms = option_duration_ms(state, "--timeout", text, 1);
        return 0;
    case OPTION_WAIT:
        options->wait_ms = option_duration_ms(state, "--wait", text, 1);
        return 0;
    case OPTION_FORCE:
        options->force = true;
        return 0;
    case ARGP_KEY_ARG:
        if (parsing->usage->parses_words)
            return ARGP_ERR_UNKNOWN;
        if (options->word_count == parsing->usage->most)
            argp_error(state, "\"%s\" is one argument too many", text);
        options->words[options->word_count++] = text;
        return 0;
    case ARGP_KEY_END:
        if (options->word_count < parsing->usage->least)
            argp_error(state, "too few arguments; it takes %.*s", (int)strcspn(parsing->usage->arguments, "\n"),
                       parsing->usage->arguments);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

void options_parse(struct options *out, const struct usage *usage, void *own, int argc, char **argv)
{
    struct argp_option common[] = {
        {"home", OPTION_HOME, "DIR", 0, "the admin folder (default $HERMES_HOME, or ~/.hermes)", COMMON_GROUP},
        {"passphrase-file", OPTION_PASSPHRASE_FILE, "FILE", 0, "read the admin passphrase from its first line"},
        {"timeout", OPTION_TIMEOUT, "TIME", 0, "how long a node may take to answer (default 5s)"},
        {0},
        {0},
        {0},
    };
    struct argp_option *next = common;

    while (next->name)
        next++;
    if (usage->force)
        *next++ = (struct argp_option){"force", OPTION_FORCE, 0, 0, usage->force};
    if (usage->can_wait)
        *next =
            (struct argp_option){"wait", OPTION_WAIT, "TIME", 0, "how long the nodes may take to finish (default 60s)"};

    const struct argp command = {usage->options, usage->parser};
    const struct argp_child children[] = {{&command}, {0}};
    const struct argp whole = {common, parse_common, usage->arguments, usage->about, children};

    *out = (struct options){.timeout_ms = DEFAULT_TIMEOUT_MS, .wait_ms = DEFAULT_WAIT_MS};
    argp_parse(&whole, argc, argv, 0, NULL, &(struct parsing){out, usage, own});
}

bool list_has(const char *list, const char *item)
{
    while (*(list += strspn(list, SEPARATORS))) {
        size_t length = strcspn(list, SEPARATORS);
        if (length == strlen(item) && strncmp(list, item, length) == 0)
            return true;
        list += length;
    }
    return false;
}

char *list_next(char **rest)
{
    return strtok_r(*rest, SEPARATORS, rest);
}

int usage_error(const char *command, const char *message)
{
    cli_note("%s: %s; see '%s --help'", command, message, command);
    return CLI_USAGE;
}

enum key_type option_key_type(const struct argp_state *state, const char *word)
{
    for (enum key_type type = KEY_RSA; type <= KEY_P256; type++)
        if (strcmp(word, key_type_name(type)) == 0)
            return type;
    argp_error(state, "--type takes rsa, or p256 for ECDSA on the curve P-256; Hermes has no other type or curve");
    return KEY_RSA;
}
