/* All commands draw on one table of options, so that an option means the same wherever it appears. */
#pragma once

#include <hermes/cli.h>
#include <hermes/graphene.h>

enum option_key {
    OPTION_IDENTITY = 1,
    OPTION_POLICY,
    OPTION_LISTEN,
    OPTION_UDP,
    OPTION_SERVER,
    OPTION_SERVER_NAME,
    OPTION_TRUST,
    OPTION_ALLOW,
    OPTION_AUTHORITY,
    OPTION_KEYSERVER,
    OPTION_REFRESH,
    OPTION_SERIAL_FILE,
    OPTION_ECHO,
    OPTION_FORWARD,
    OPTION_INSTANCE,
    OPTION_TIME_LIMIT,
    OPTION_MAX_COMMANDS,
    OPTION_TIMEOUT,
    OPTION_IDEMPOTENT,
    OPTION_RECEIPT,
    OPTION_PAYLOAD,
    OPTION_REQUEST,
    OPTION_NAME,
    OPTION_KID,
    OPTION_STATE,
    OPTION_TOKEN_FILE,
    OPTION_ROLES,
    OPTION_LIFETIME,
    OPTION_KEYS
};

#define WITH(name) (UINT32_C(1) << OPTION_##name)
#define WITH_KEYSERVER (WITH(AUTHORITY) | WITH(KEYSERVER))

enum {
    MOST_REPEATS = 64
};

struct repeated {
    const char *values[MOST_REPEATS];
    size_t count;
};

struct options {
    const char *text[OPTION_KEYS]; /* NULL for an option that was not given, and "" for a switch that was */
    struct repeated trust, allow;
    struct graphene_policy policy;
    uint32_t timeout_ms, refresh_ms, time_limit_ms, max_commands, roles;
    uint64_t lifetime_s;
    uint16_t instance;
    char **words; /* end with NULL */
    size_t word_count;
};

struct program;

struct command {
    const char *words; /* as the usage line shows them */
    const char *about;
    size_t least_words, most_words;
    uint32_t required, optional;

    /* Optional. Returns what is wrong with a combination of options, or NULL. */
    const char *(*check)(const struct options *options);
    hermes_status (*run)(struct program *program);
};

/* Exits after wrong usage. */
void options_parse(struct options *options, const struct command *command, int argc, char **argv);
