/* Preloaded into a command. It dies when it has waited for the nodes DIE_AT_POLL times, stops until SIGCONT when it has
 * waited STOP_AT_POLL times, and has a calendar that is CLOCK_AHEAD seconds ahead. With STOP_AT_EVERY_POLL it
 * stops each time, and as it exits. */
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>

static long setting(const char *name)
{
    const char *text = getenv(name);

    return text ? strtol(text, NULL, 10) : 0;
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
__attribute__((visibility("default"))) int poll(struct pollfd *fds, nfds_t count, int timeout_ms)
{
    static long calls;
    const struct timespec timeout = {timeout_ms / 1000, timeout_ms % 1000 * 1000000L};

    if (++calls == setting("DIE_AT_POLL"))
        raise(SIGKILL);
    if (calls == setting("STOP_AT_POLL") || setting("STOP_AT_EVERY_POLL"))
        raise(SIGSTOP);
    return ppoll(fds, count, timeout_ms < 0 ? NULL : &timeout, NULL);
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
__attribute__((visibility("default"))) time_t time(time_t *out)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    now.tv_sec += setting("CLOCK_AHEAD");
    if (out)
        *out = now.tv_sec;
    return now.tv_sec;
}

__attribute__((destructor)) static void stop_at_exit(void)
{
    if (setting("STOP_AT_EVERY_POLL"))
        raise(SIGSTOP);
}
