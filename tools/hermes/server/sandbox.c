#include "sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>

#include <hermes/address.h>
#include <hermes/cli.h>
#include <hermes/clock.h>
#include <hermes/file.h>
#include <hermes/flow.h>

#define ERRORS_FILE "errors.txt"

enum {
    POLL_NS = 5 * 1000 * 1000,
    PATIENCE_MS = 60 * 1000,
    STOP_PATIENCE_MS = 10 * 1000,
    OUTPUT_MAX_SIZE = 1024 * 1024,
    OPEN_FOLDERS = 8,
    EXIT_NOT_STARTED = 127,
};

static sigset_t stop_signals(void)
{
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGHUP);
    return signals;
}

/* Sleeps for a moment. The signals are blocked, so this is the only place where they take effect. */
static hermes_status pause_before(uint64_t deadline_ms)
{
    sigset_t signals = stop_signals();

    REQUIRE(sigtimedwait(&signals, NULL, &(struct timespec){.tv_nsec = POLL_NS}) < 0, HERMES_ERR_SYSTEM, "interrupted");
    REQUIRE(hermes_now_ms() < deadline_ms, HERMES_ERR_TIMEOUT, "a step took over %d s", PATIENCE_MS / 1000);
    return HERMES_OK;
}

void sandbox_wait_for_signal(void)
{
    sigset_t signals = stop_signals();
    int number;

    sigwait(&signals, &number);
}

hermes_status sandbox_open(struct sandbox *sandbox)
{
    const char *temporary = getenv("TMPDIR");
    sigset_t signals = stop_signals();
    char parent[PATH_MAX];
    char folder[PATH_MAX];

    sigprocmask(SIG_BLOCK, &signals, NULL);
    if (!temporary || !*temporary)
        temporary = P_tmpdir;
    REQUIRE_ERRNO(realpath(temporary, parent), "cannot make a folder in %s", temporary);
    TRY(hermes_path_join(folder, parent, "hermes-demo-XXXXXX"));
    REQUIRE_ERRNO(mkdtemp(folder), "cannot make a folder in %s", temporary);
    memcpy(sandbox->folder, folder, sizeof folder);
    REQUIRE_ERRNO(chdir(folder) == 0, "cannot enter %s", folder);
    return HERMES_OK;
}

static bool redirect(int fd, const char *path, int flags)
{
    return dup2(open(path, flags | O_CLOEXEC, S_IRUSR | S_IWUSR), fd) == fd;
}

/* A session of its own keeps Ctrl-C from the program, and the signals that Apache sends to its group from us. */
static hermes_status spawn(pid_t *out, const char *output, const char *errors, const char *const *words)
{
    const int fresh_log = O_WRONLY | O_CREAT | O_TRUNC | O_APPEND;
    sigset_t none;

    *out = fork();
    REQUIRE_ERRNO(*out >= 0, "cannot start %s", words[0]);
    if (*out > 0)
        return HERMES_OK;
    sigemptyset(&none);
    signal(SIGPIPE, SIG_DFL);
    if (setsid() > 0 && prctl(PR_SET_PDEATHSIG, SIGTERM) == 0 && sigprocmask(SIG_SETMASK, &none, NULL) == 0 &&
        redirect(STDIN_FILENO, "/dev/null", O_RDONLY) && redirect(STDOUT_FILENO, output, fresh_log) &&
        redirect(STDERR_FILENO, errors, fresh_log))
        execvp(words[0], (char *const *)words);
    dprintf(STDERR_FILENO, "%s; is it installed?\n", strerror(errno));
    _exit(EXIT_NOT_STARTED);
}

/* Leaves it unreaped, so that its process id cannot pass to a stranger. */
static bool has_ended(pid_t child)
{
    siginfo_t about = {0};

    return waitid(P_PID, (id_t)child, &about, WEXITED | WNOHANG | WNOWAIT) != 0 || about.si_pid != 0;
}

/* Ends a child and whatever it started. Returns whether it had exited with success. */
static bool end(pid_t child)
{
    uint64_t deadline_ms = hermes_now_ms() + STOP_PATIENCE_MS;
    int how;

    kill(child, SIGTERM);
    kill(child, SIGCONT);
    while (!has_ended(child) && hermes_now_ms() < deadline_ms)
        nanosleep(&(struct timespec){.tv_nsec = POLL_NS}, NULL);
    kill(-child, SIGKILL);
    return waitpid(child, &how, 0) == child && how == 0;
}

hermes_status sandbox_read(struct hermes_buffer *out, const char *name)
{
    hermes_buffer_truncate(out, 0);
    TRY(hermes_file_read(name, OUTPUT_MAX_SIZE, out));
    if (out->size > 0 && out->data[out->size - 1] == '\n')
        hermes_buffer_truncate(out, out->size - 1);
    hermes_write_u8(out, '\0');
    return hermes_buffer_status(out);
}

static hermes_status failure_of(const char *program, const char *errors)
{
    AUTO_BUFFER struct hermes_buffer text = {0};

    TRY(sandbox_read(&text, errors));
    for (char *at = (char *)text.data; (at = strchr(at, '\n'));)
        *at = ' ';
    return FAIL(HERMES_ERR_SYSTEM, "%s failed: %s", program, (const char *)text.data);
}

hermes_status sandbox_run(const char *output, const char *const *words)
{
    uint64_t deadline_ms = hermes_now_ms() + PATIENCE_MS;
    hermes_status status;
    pid_t child;

    TRY(spawn(&child, output, ERRORS_FILE, words));
    do
        status = pause_before(deadline_ms);
    while (status == HERMES_OK && !has_ended(child));

    bool succeeded = end(child);
    TRY(status);
    return succeeded ? HERMES_OK : failure_of(words[0], ERRORS_FILE);
}

/* The socket stays open and bound. It never listens, so a daemon that also sets SO_REUSEADDR can take the port. */
hermes_status sandbox_endpoint(char endpoint[ENDPOINT_SIZE])
{
    struct hermes_address address = {.v4 = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}}};
    socklen_t size = sizeof address.v4;
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

    REQUIRE_ERRNO(fd >= 0 && bind(fd, &address.any, size) == 0 && getsockname(fd, &address.any, &size) == 0 &&
                      setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0,
                  "cannot reserve a port on loopback");
    snprintf(endpoint, ENDPOINT_SIZE, "127.0.0.1:%u", ntohs(address.v4.sin_port));
    return HERMES_OK;
}

static bool accepts(const struct hermes_address *address)
{
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

    return fd >= 0 && connect(fd, &address->any, hermes_address_size(address)) == 0;
}

hermes_status sandbox_start(pid_t *out, struct sandbox *sandbox, const char *log, const char *endpoint,
                            const char *const *words)
{
    uint64_t deadline_ms = hermes_now_ms() + PATIENCE_MS;
    struct hermes_address address;

    REQUIRE(sandbox->count < SANDBOX_MAX_DAEMONS, HERMES_ERR_LIMIT, "over %d daemons", SANDBOX_MAX_DAEMONS);
    TRY(hermes_address_parse(endpoint, &address));
    TRY(spawn(out, log, log, words));
    sandbox->daemons[sandbox->count++] = *out;
    while (!accepts(&address)) {
        if (has_ended(*out))
            return failure_of(words[0], log);
        TRY(pause_before(deadline_ms));
    }
    return HERMES_OK;
}

void sandbox_stop(struct sandbox *sandbox, pid_t daemon)
{
    for (size_t i = 0; daemon != 0 && i < sandbox->count; i++) {
        if (sandbox->daemons[i] == daemon) {
            end(daemon);
            sandbox->daemons[i] = 0;
        }
    }
}

static int remove_entry(const char *path, __attribute__((unused)) const struct stat *about,
                        __attribute__((unused)) int kind, __attribute__((unused)) struct FTW *place)
{
    return remove(path);
}

void sandbox_close(struct sandbox *sandbox)
{
    for (size_t i = sandbox->count; i-- > 0;)
        sandbox_stop(sandbox, sandbox->daemons[i]);
    if (*sandbox->folder && nftw(sandbox->folder, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS) != 0)
        cli_warn("cannot remove %s: %s", sandbox->folder, strerror(errno));
}
