/* A temporary folder and the programs that run in it, all of which go away together, also after Ctrl-C. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include <hermes/buffer.h>

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

enum {
    SANDBOX_MAX_DAEMONS = 8,
    ENDPOINT_SIZE = sizeof "127.0.0.1:65535"
};

struct sandbox {
    char folder[PATH_MAX];
    size_t count;
    pid_t daemons[SANDBOX_MAX_DAEMONS]; /* 0 once ended */
};

/* Makes the folder and enters it. From here on SIGINT, SIGTERM and SIGHUP make the calls below fail. */
HERMES_MUST_USE hermes_status sandbox_open(struct sandbox *sandbox);

/* Ends the daemons and removes the folder. Accepts a zeroed sandbox. */
void sandbox_close(struct sandbox *sandbox);

/* A loopback port that stays reserved for a daemon as long as this process lives. */
HERMES_MUST_USE hermes_status sandbox_endpoint(char endpoint[ENDPOINT_SIZE]);

/* Runs a program to its end, with its standard output in that file. A failure carries its standard error. */
HERMES_MUST_USE hermes_status sandbox_run(const char *output, const char *const *words);

/* Starts a daemon, with all its output in that file, and waits until it listens. */
HERMES_MUST_USE hermes_status sandbox_start(pid_t *out, struct sandbox *sandbox, const char *log, const char *endpoint,
                                            const char *const *words);
void sandbox_stop(struct sandbox *sandbox, pid_t daemon);

/* Replaces what out holds with a file's text, terminated and without the last line break. */
HERMES_MUST_USE hermes_status sandbox_read(struct hermes_buffer *out, const char *name);

/* Returns once one of those signals comes. */
void sandbox_wait_for_signal(void);
