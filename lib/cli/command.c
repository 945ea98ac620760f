#include <hermes/cli.h>

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#include <hermes/clock.h>
#include <hermes/flow.h>

static void print_help(FILE *to, const char *program, const char *about, const struct cli_command *commands,
                       size_t count)
{
    fprintf(to, "Usage: %s COMMAND [OPTION...]\n%s\n\nCommands:\n", program, about);
    for (size_t i = 0; i < count; i++)
        fprintf(to, "  %-12s %s\n", commands[i].name, commands[i].summary);
    fprintf(to, "\n'%s COMMAND --help' describes a command.\n", program);
}

int cli_dispatch(int argc, char **argv, const char *about, const struct cli_command *commands, size_t count)
{
    const char *program = basename(argv[0]);

    if (argc < 2) {
        print_help(stderr, program, about, commands, count);
        return CLI_USAGE;
    }
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0 || strcmp(argv[1], "help") == 0) {
        print_help(stdout, program, about, commands, count);
        return CLI_SUCCESS;
    }
    if (strcmp(argv[1], "--version") == 0) {
        printf("%s %s\n", program_invocation_short_name, HERMES_VERSION);
        return CLI_SUCCESS;
    }
    for (size_t i = 0; i < count; i++) {
        if (strcmp(argv[1], commands[i].name) != 0)
            continue;
        char name[128];
        char *word = argv[1];
        snprintf(name, sizeof name, "%s %s", program, commands[i].name);
        argv[1] = name;
        int code = commands[i].run(argc - 1, argv + 1);
        argv[1] = word;
        return code;
    }
    cli_note("%s: there is no command \"%s\"; '%s --help' lists them", program, argv[1], program);
    return CLI_USAGE;
}

int cli_main(int argc, char **argv, const char *about, const struct cli_command *commands, size_t count)
{
    argp_err_exit_status = CLI_USAGE;
    signal(SIGPIPE, SIG_IGN);
    if (setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}) != 0)
        return cli_finish(FAIL_ERRNO("cannot switch core dumps off"));
    if (sodium_init() < 0)
        return cli_finish(FAIL(HERMES_ERR_SYSTEM, "cannot start libsodium"));

    int code = cli_dispatch(argc, argv, about, commands, count);
    if ((fflush(stdout) != 0 || ferror(stdout)) && code == CLI_SUCCESS)
        return cli_finish(FAIL_ERRNO("cannot write the result"));
    return code;
}

int cli_finish(hermes_status status)
{
    if (status == HERMES_OK)
        return CLI_SUCCESS;
    cli_note("%s: %s", program_invocation_short_name, hermes_error_message());
    return CLI_FAILURE;
}

uint64_t cli_number(const struct argp_state *state, const char *option, const char *text, uint64_t least, uint64_t most)
{
    errno = 0;
    uint64_t value = strtoull(text, NULL, 10);

    if (!*text || text[strspn(text, "0123456789")] || errno != 0 || value < least || value > most)
        argp_error(state, "%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not \"%s\"", option, least, most,
                   text);
    return value;
}

uint64_t cli_duration_ms(const struct argp_state *state, const char *option, const char *text)
{
    uint64_t ms = 0;

    if (hermes_duration_parse(text, &ms) != HERMES_OK)
        argp_error(state, "%s: %s", option, hermes_error_message());
    return ms;
}
