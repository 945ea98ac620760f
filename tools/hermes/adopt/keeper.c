#include "adopt/keeper.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <hermes/openssl_memory.h>

#include "admin/admin_commands.h"
#include "admin/cluster.h"
#include "keyfile/keyfile_commands.h"

enum {
    REQUEST_LIMIT = 128 * 1024,
    REQUEST_WORDS = 32
};

static const struct cli_command commands[] = {
    {"status", "", command_status}, {"keygen", "", command_keygen}, {"split", "", command_split},
    {"csr", "", command_csr},       {"grant", "", command_grant},   {"revoke", "", command_revoke},
    {"delete", "", command_delete},
};

/* Each command has a process of its own, since it may exit. */
static int run_command(const struct keeper *keeper, int count, char **words)
{
    pid_t child = fork();
    int status = 0;

    if (child == 0) {
        bool is_redirected = dup2(keeper->output, STDOUT_FILENO) >= 0 && dup2(keeper->errors, STDERR_FILENO) >= 0;
        int code = is_redirected ? cli_dispatch(count, words, "", commands, COUNT_OF(commands)) : CLI_FAILURE;
        _exit(fflush(stdout) == 0 ? code : CLI_FAILURE);
    }
    if (child < 0 || waitpid(child, &status, 0) != child)
        return cli_finish(FAIL_ERRNO("cannot run hermes %s", words[1]));
    return WIFEXITED(status) ? WEXITSTATUS(status) : CLI_FAILURE;
}

static int answer(const struct keeper *keeper, const struct options *options, char *request, size_t size)
{
    char *words[REQUEST_WORDS + 1] = {(char[]){"hermes"}};
    int count = 1;

    if (size > REQUEST_LIMIT || request[size - 1] != '\0')
        return cli_finish(FAIL(HERMES_ERR_LIMIT, "a command has at most %d bytes", REQUEST_LIMIT));
    for (char *word = request; word < request + size; word += strlen(word) + 1) {
        if (count == REQUEST_WORDS)
            return cli_finish(FAIL(HERMES_ERR_LIMIT, "a command has at most %d words", REQUEST_WORDS));
        words[count++] = word;
    }
    if (strcmp(request, "unlock") == 0)
        return cli_finish(cluster_stay_unlocked(options));
    return run_command(keeper, count, words);
}

static void serve(const struct keeper *keeper, const struct options *options)
{
    static char request[REQUEST_LIMIT];

    openssl_memory_protect(); /* too late for keygen and split, once the passphrase's prompt has started OpenSSL */
    for (ssize_t size; (size = recv(keeper->requests, request, sizeof request, MSG_TRUNC)) > 0;) {
        uint8_t code = (uint8_t)answer(keeper, options, request, (size_t)size);
        if (send(keeper->requests, &code, sizeof code, 0) < 0)
            break;
    }
    cluster_lock_again();
}

hermes_status keeper_start(struct keeper *out, const struct options *options)
{
    int ends[2];

    out->output = memfd_create("output", 0);
    out->errors = memfd_create("errors", 0);
    REQUIRE_ERRNO(out->output >= 0 && out->errors >= 0 && socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0,
                  "cannot prepare a process for the admin key");

    pid_t child = fork();
    REQUIRE_ERRNO(child >= 0, "cannot start a process for the admin key");
    close(ends[child != 0]);
    out->requests = ends[child == 0];
    if (child == 0) {
        serve(out, options);
        _exit(CLI_SUCCESS);
    }
    return HERMES_OK;
}
