/* The command line of an administrator's command. */
#pragma once

#include <stdbool.h>

#include <hermes/cli.h>
#include <keytype/scheme.h>

enum {
    WORDS_MAX = 3,
    OPTION_OWN = 0x200 /* a command numbers its options from here */
};

struct options {
    const char *home; /* NULL for the default */
    const char *passphrase_file;
    uint32_t timeout_ms; /* for each answer of a node */
    uint32_t wait_ms;    /* for the nodes to finish a reshare */
    bool force;
    const char *words[WORDS_MAX]; /* the arguments; NULL past the last */
    size_t word_count;
};

#define FORCE_UNHEARD "go on although too few nodes answer; this can undo changes that only the others have"

struct usage {
    const char *arguments;
    const char *about;
    size_t least, most; /* how many arguments */
    const char *force;  /* what --force does, if the command has it */
    bool can_wait;
    bool parses_words;                 /* the command's parser takes the arguments */
    const struct argp_option *options; /* the command's own, if it has any */
    argp_parser_t parser;
};

/* Exits after --help or wrong usage. The command's parser finds `own` in state->input. */
void options_parse(struct options *out, const struct usage *usage, void *own, int argc, char **argv);

/* A duration from least_ms to what 32 bits hold, which is 49 days. */
uint32_t option_duration_ms(const struct argp_state *state, const char *option, const char *text, uint32_t least_ms);

/* Whether a comma-separated list has this item. */
bool list_has(const char *list, const char *item);

/* Takes the next item off a writable list, without the blanks around it. NULL at the end. */
char *list_next(char **rest);

/* For wrong usage that shows only after parsing. Returns the exit code. */
int usage_error(const char *command, const char *message);

/* The word after --type. */
enum key_type option_key_type(const struct argp_state *state, const char *word);
