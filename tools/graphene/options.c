#include "options.h"

#include "common.h"

enum {
    FIRST_KEY = 0x100, /* argp makes a short option of a key that is a character */
    MOST_REFRESH_MS = 30 * SECOND_MS,
    MOST_COMMANDS = 4096,
    MOST_TIMEOUT_MS = 24 * 60 * 60 * SECOND_MS
};

static const struct {
    const char *name, *value, *help;
} known[OPTION_KEYS] = {
    [OPTION_IDENTITY] = {"identity", "FILE", "Own identity, from 'graphene identity'"},
    [OPTION_POLICY] = {"policy", "WORDS",
                       "Changes to encrypt,x25519,aes256-gcm,unsigned; both ends need the same. Levels: clear, auth, "
                       "protect. Groups: p256, modp14, modp15. Ciphers: aes128-gcm, aes192-gcm, chacha20-poly1305. "
                       "Signatures: ed25519, ecdsa, rsa-pss"},
    [OPTION_LISTEN] = {"listen", "HOST:PORT", "Where to listen"},
    [OPTION_UDP] = {"udp", NULL, "Use UDP; a listener takes TCP as well"},
    [OPTION_SERVER] = {"server", "FILE", "The server's record"},
    [OPTION_SERVER_NAME] = {"server-name", "NAME", "Fetch the server's record from the key server instead"},
    [OPTION_TRUST] = {"trust", "FILE", "Trust the records in this file, one a line; may be repeated"},
    [OPTION_ALLOW] = {"allow", "NAME", "Of the trusted clients, admit only this one; may be repeated"},
    [OPTION_AUTHORITY] = {"authority", "FILE", "The key server's record; whoever it has enrolled is trusted"},
    [OPTION_KEYSERVER] = {"keyserver", "HOST:PORT", "Where the key server listens"},
    [OPTION_REFRESH] = {"refresh", "DURATION", "How often to ask for revocations (default 10s, at most 30s)"},
    [OPTION_SERIAL_FILE] = {"serial-file", "FILE",
                            "Remembers how many revocations were seen (default: beside the identity)"},
    [OPTION_ECHO] = {"echo", NULL, "Answer each request with itself"},
    [OPTION_FORWARD] = {"forward", "HOST:PORT", "Connect the clients of 'graphene tunnel' to this TCP service"},
    [OPTION_INSTANCE] = {"instance", "N",
                         "This server's place, from 0, in the list of a front end. It then leaves flood protection to "
                         "the front end, so nobody else must reach it"},
    [OPTION_TIME_LIMIT] = {"time-limit", "DURATION", "How long COMMAND may run (default 60s, at most 24h)"},
    [OPTION_MAX_COMMANDS] = {"max-commands", "N",
                             "How many may run at once (default 128); a client gets half of what the others leave"},
    [OPTION_TIMEOUT] = {"timeout", "DURATION", "How long to wait (default 30s)"},
    [OPTION_IDEMPOTENT] = {"idempotent", NULL, "The request may be sent again if the server restarts"},
    [OPTION_RECEIPT] = {"receipt", "FILE", "Save the receipt for the response; needs a policy that signs"},
    [OPTION_PAYLOAD] = {"payload", "FILE", "The message that the receipt must be for"},
    [OPTION_REQUEST] = {"request", "FILE", "The request that the message must answer"},
    [OPTION_NAME] = {"name", "NAME", "The name that peers will see"},
    [OPTION_KID] = {"kid", "HEX", "The identity with this kid, whether or not the database has it"},
    [OPTION_STATE] = {"state", "DIR", "The key server's folder"},
    [OPTION_TOKEN_FILE] = {"token-file", "FILE", "Holds the token from 'graphene keyserver invite'"},
    [OPTION_ROLES] = {"roles", "LIST", "Any of admin, controller, and bit numbers from 16 to 31, with commas"},
    [OPTION_LIFETIME] = {"lifetime", "DURATION", "How long the record is valid once enrolled (default: until revoked)"},
};

struct parse {
    struct options *options;
    const struct command *command;
};

static uint32_t parse_roles(const struct argp_state *state, const char *text)
{
    AUTO_FREE char *copy = strdup(text);
    uint32_t roles = 0;

    for (char *rest = copy, *word; (word = strtok_r(rest, ", ", &rest));) {
        if (strcmp(word, "admin") == 0)
            roles |= GRAPHENE_ROLE_ADMIN;
        else if (strcmp(word, "controller") == 0)
            roles |= GRAPHENE_ROLE_CONTROLLER;
        else
            roles |= UINT32_C(1) << cli_number(state, "besides admin and controller, --roles", word, 16, 31);
    }
    return roles;
}

static uint64_t parse_duration(const struct argp_state *state, const char *option, const char *text, uint64_t most_ms)
{
    uint64_t ms = cli_duration_ms(state, option, text);

    if (ms == 0 || ms > most_ms)
        argp_error(state, "%s of %s is too %s", option, text, ms == 0 ? "short" : "long");
    return ms;
}

static void take_option(const struct argp_state *state, struct options *options, enum option_key key, const char *text)
{
    bool repeats = key == OPTION_TRUST || key == OPTION_ALLOW;
    struct repeated *list = key == OPTION_TRUST ? &options->trust : &options->allow;

    if (repeats ? list->count == MOST_REPEATS : options->text[key] != NULL)
        argp_error(state, "--%s is given too often", known[key].name);
    options->text[key] = text;
    if (repeats)
        list->values[list->count++] = text;
    else if (key == OPTION_POLICY && graphene_policy_parse(text, &options->policy) != HERMES_OK)
        argp_error(state, "%s", hermes_error_message());
    else if (key == OPTION_TIMEOUT)
        options->timeout_ms = (uint32_t)parse_duration(state, "--timeout", text, MOST_TIMEOUT_MS);
    else if (key == OPTION_TIME_LIMIT)
        options->time_limit_ms = (uint32_t)parse_duration(state, "--time-limit", text, MOST_TIMEOUT_MS);
    else if (key == OPTION_MAX_COMMANDS)
        options->max_commands = (uint32_t)cli_number(state, "--max-commands", text, 1, MOST_COMMANDS);
    else if (key == OPTION_REFRESH)
        options->refresh_ms = (uint32_t)parse_duration(state, "--refresh", text, MOST_REFRESH_MS);
    else if (key == OPTION_LIFETIME)
        options->lifetime_s = howmany(parse_duration(state, "--lifetime", text, INT64_MAX), SECOND_MS);
    else if (key == OPTION_INSTANCE)
        options->instance = (uint16_t)cli_number(state, "--instance", text, 0, UINT16_MAX);
    else if (key == OPTION_ROLES)
        options->roles = parse_roles(state, text);
}

static void check_whole(const struct argp_state *state, const struct options *options, const struct command *command)
{
    if (options->word_count < command->least_words)
        argp_error(state, "%s is missing", command->words);
    if (options->word_count > command->most_words)
        argp_error(state, "\"%s\" is not expected", options->words[command->most_words]);
    for (unsigned key = 1; key < OPTION_KEYS; key++)
        if ((command->required >> key & 1) && !options->text[key])
            argp_error(state, "--%s is required", known[key].name);
    if (options->text[OPTION_KEYSERVER] && !options->text[OPTION_AUTHORITY])
        argp_error(state, "--keyserver needs --authority, the key server's record");

    const char *problem = command->check ? command->check(options) : NULL;
    if (problem)
        argp_error(state, "%s", problem);
}

static error_t parse_one(int key, char *text, struct argp_state *state)
{
    struct parse *parse = state->input;

    if (key > FIRST_KEY && key < FIRST_KEY + OPTION_KEYS) {
        take_option(state, parse->options, key - FIRST_KEY, text ? text : "");
    } else if (key == ARGP_KEY_ARGS) {
        parse->options->words = state->argv + state->next;
        parse->options->word_count = (size_t)(state->argc - state->next);
    } else if (key == ARGP_KEY_SUCCESS) {
        check_whole(state, parse->options, parse->command);
    } else {
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

void options_parse(struct options *options, const struct command *command, int argc, char **argv)
{
    struct argp_option table[OPTION_KEYS] = {0};
    size_t count = 0;

    for (int key = 1; key < OPTION_KEYS; key++)
        if ((command->required | command->optional) >> key & 1)
            table[count++] =
                (struct argp_option){known[key].name, FIRST_KEY + key, known[key].value, 0, known[key].help};
    *options = (struct options){.policy = GRAPHENE_POLICY_DEFAULT};
    argp_parse(&(struct argp){table, parse_one, command->words, command->about}, argc, argv, 0, NULL,
               &(struct parse){options, command});
}
