/* What every Hermes program shares: subcommands, exit codes, messages, limits and child processes. For programs only,
 * since it prints. */
#pragma once

#include <argp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include <hermes/buffer.h>

enum {
    CLI_SUCCESS = 0,
    CLI_FAILURE = 1,
    CLI_USAGE = 2
};

/* run gets the words from the subcommand on, with argv[0] set to "program subcommand", ready for argp_parse. */
struct cli_command {
    const char *name;
    const char *summary;
    int (*run)(int argc, char **argv);
};

/* Readies the process (libsodium, no core dumps, no SIGPIPE, exit code 2 from argp), then calls cli_dispatch. */
int cli_main(int argc, char **argv, const char *about, const struct cli_command *commands, size_t count);

/* Runs the subcommand in argv[1], or prints the help or version. A subcommand may call it for its own subcommands. */
int cli_dispatch(int argc, char **argv, const char *about, const struct cli_command *commands, size_t count);

/* Prints the message of a failure, and returns the exit code. */
int cli_finish(hermes_status status);

/* Option values for argp parsers. A bad one is a usage error that names the option. */
uint64_t cli_number(const struct argp_state *state, const char *option, const char *text, uint64_t least,
                    uint64_t most);
uint64_t cli_duration_ms(const struct argp_state *state, const char *option, const char *text);

/* One line on standard error, with control characters replaced. Thread-safe. */
HERMES_PRINTF(1, 2) void cli_note(const char *format, ...);
HERMES_PRINTF(1, 2) void cli_warn(const char *format, ...);

/* Warns if users other than the owner and the group can read a file that holds a secret. */
void cli_warn_if_exposed(const char *path);

/* A bar on standard error if that is a terminal, and nothing otherwise. It ends its line when done reaches total. */
void cli_progress(const char *label, uint64_t done, uint64_t total);

/* Raises a soft limit to the hard one. The second form is for a program that goes on if that fails. */
HERMES_MUST_USE hermes_status cli_raise_limit(int resource);
void cli_raise_descriptor_limit(void);

/* How many CPUs this process may use. */
unsigned cli_cpu_count(void);

/* A file in memory with these bytes, to be a program's input without ever blocking its parent. */
HERMES_MUST_USE hermes_status cli_input_file(int *out, const char *what, struct hermes_bytes bytes);

/* Starts a program with that standard input and output, and returns 0 or an error number. A detached one ignores no
 * signal and leads a process group, so that a whole pipeline can be killed. */
int cli_spawn(pid_t *pid, const char *program, char *const *words, int input, int output, bool detached);
