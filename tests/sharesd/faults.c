/* Preloaded into sharesd, this makes its write() calls go wrong on request, so that the daemon needs no test hooks.
 *
 * A test asks by creating a file $FAULT_FOLDER/WHO.FAULT, where WHO is $FAULT_NODE or "any":
 *   a step of a refresh   SIGKILL as `sharesd run --verbose` logs that step; once
 *   tear-a, tear-b        SIGKILL halfway through writing that copy of a stored file; once
 *   full                  writes of stored files fail, for as long as the file exists
 *   stall                 they hang, likewise; the node then creates WHO.stalled
 *   slow                  each takes 400 ms, likewise
 *   hold-STEP             the thread that logs that step hangs, likewise, and creates WHO.stalled
 *
 * The log's own thread is always slow here, so that a test which reads the log without waiting fails every time. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    TORN_SIZE = 512, /* one sector, which is less than any key takes */
    STALL_STEP_US = 10 * 1000,
    SLOW_WRITE_US = 400 * 1000,
    LOG_LAG_US = 100 * 1000
};

static ssize_t really_write(int fd, const void *data, size_t size)
{
    return writev(fd, &(struct iovec){(void *)data, size}, 1);
}

static const char *path_of(char path[PATH_MAX], const char *who, const char *fault)
{
    snprintf(path, PATH_MAX, "%s/%s.%s", getenv("FAULT_FOLDER"), who ? who : getenv("FAULT_NODE"), fault);
    return path;
}

static bool lasts(const char *fault)
{
    char path[PATH_MAX];

    return access(path_of(path, NULL, fault), F_OK) == 0;
}

/* Only one node can remove the file. */
static bool claim(const char *fault)
{
    char path[PATH_MAX];

    return unlink(path_of(path, NULL, fault)) == 0 || unlink(path_of(path, "any", fault)) == 0;
}

static void stall(const char *fault)
{
    char path[PATH_MAX];

    if (lasts(fault))
        close(creat(path_of(path, NULL, "stalled"), S_IRUSR));
    while (lasts(fault))
        usleep(STALL_STEP_US);
}

static void fail_at_step(const char *text, size_t size)
{
    static const char marker[] = "Z step: ";
    const char *start = memmem(text, size, marker, strlen(marker));
    const char *end = start ? memmem(start, size - (size_t)(start - text), ": key ", strlen(": key ")) : NULL;
    char step[32];
    char hold[sizeof "hold-" + sizeof step];

    if (!end)
        return;
    start += strlen(marker);
    snprintf(step, sizeof step, "%.*s", (int)(end - start), start);
    if (claim(step))
        raise(SIGKILL);
    snprintf(hold, sizeof hold, "hold-%s", step);
    stall(hold);
}

static void tear(int fd, const void *data)
{
    char link[64];
    char target[PATH_MAX];
    char fault[] = "tear-?";

    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    ssize_t length = readlink(link, target, sizeof target);
    if (length <= 0)
        return;
    fault[strlen(fault) - 1] = target[length - 1];
    if (claim(fault)) {
        really_write(fd, data, TORN_SIZE);
        raise(SIGKILL);
    }
}

static bool in_log_thread(void)
{
    char name[16] = "";

    prctl(PR_GET_NAME, name);
    return strcmp(name, "log") == 0;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's names are reserved */
__attribute__((visibility("default"))) ssize_t write(int fd, const void *data, size_t size)
{
    if (in_log_thread())
        usleep(LOG_LAG_US);
    if (fd != STDERR_FILENO && fcntl(fd, F_GETFL) & O_DSYNC) {
        stall("stall");
        if (lasts("slow"))
            usleep(SLOW_WRITE_US);
        tear(fd, data);
        if (lasts("full")) {
            errno = ENOSPC;
            return -1;
        }
    }

    ssize_t written = really_write(fd, data, size);
    if (fd == STDERR_FILENO)
        fail_at_step(data, size);
    return written;
}
