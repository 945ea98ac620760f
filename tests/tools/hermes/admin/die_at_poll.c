/* Preloaded into a command, kills it when it has waited for the nodes DIE_AT_POLL times. */
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
__attribute__((visibility("default"))) int poll(struct pollfd *fds, nfds_t count, int timeout_ms)
{
    static long calls;
    const char *limit = getenv("DIE_AT_POLL");
    const struct timespec timeout = {timeout_ms / 1000, timeout_ms % 1000 * 1000000L};

    if (limit && ++calls >= strtol(limit, NULL, 10))
        raise(SIGKILL);
    return ppoll(fds, count, timeout_ms < 0 ? NULL : &timeout, NULL);
}
