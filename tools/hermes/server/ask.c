#include "ask.h"

#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>

#include <hermes/cli.h>
#include <hermes/flow.h>

hermes_status ask_program(struct hermes_buffer *out, const char *const *words)
{
    int ends[2];
    pid_t pid;
    int outcome;
    char part[4096];
    ssize_t size;

    REQUIRE_ERRNO(pipe2(ends, O_CLOEXEC) == 0, "cannot make a pipe");
    AUTO_CLOSE int output = ends[0];
    int error = cli_spawn(&pid, words[0], (char *const *)words, STDIN_FILENO, ends[1], false);
    close(ends[1]);
    REQUIRE(error == 0, HERMES_ERR_NOT_FOUND, "cannot run %s: %s", words[0], strerror(error));

    while ((size = read(output, part, sizeof part)) > 0)
        hermes_write(out, part, (size_t)size);
    REQUIRE_ERRNO(size == 0 && waitpid(pid, &outcome, 0) == pid, "cannot read from %s", words[0]);
    REQUIRE(outcome == 0, HERMES_ERR_SYSTEM, "%s failed", words[0]);
    hermes_write_u8(out, '\0');
    return hermes_buffer_status(out);
}
