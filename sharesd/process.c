#include "process.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <hermes/cli.h>
#include <hermes/clock.h>
#include <hermes/flow.h>
#include <hermes/openssl_memory.h>

#include "report/log.h"

hermes_status process_prepare(void)
{
    REQUIRE_ERRNO(prctl(PR_SET_DUMPABLE, 0) == 0, "cannot forbid memory dumps");
    REQUIRE_ERRNO(setrlimit(RLIMIT_CORE, &(struct rlimit){0}) == 0, "cannot forbid core files"); /* suid_dumpable=2 */
    signal(SIGXFSZ, SIG_IGN); /* a file that cannot grow is a failed write like any other */
    TRY(cli_raise_limit(RLIMIT_MEMLOCK));
    openssl_memory_wipe();
    return cli_raise_limit(RLIMIT_NOFILE);
}

void process_announce_ready(void)
{
    static const char ready[] = "READY=1";
    const char *path = getenv("NOTIFY_SOCKET");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = path ? strlen(path) : 0;

    if (length == 0 || length > sizeof address.sun_path)
        return;
    memcpy(address.sun_path, path, length);
    if (*path == '@')
        *address.sun_path = '\0';

    int notifier = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (notifier < 0 || sendto(notifier, ready, strlen(ready), 0, (struct sockaddr *)&address,
                               (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length)) < 0)
        log_warning("cannot tell the service manager that the node is ready: %s", strerror(errno));
    if (notifier >= 0)
        close(notifier);
}

size_t process_descriptor_limit(void)
{
    return (size_t)sysconf(_SC_OPEN_MAX);
}

void process_check_locked_memory(void)
{
    static bool warned;

    if (warned || hermes_secret_all_locked())
        return;
    warned = true;
    log_warning("some secrets are not locked into memory and may reach swap; raise the limit with "
                "LimitMEMLOCK=infinity in the unit or 'ulimit -l', or switch swap off");
}

hermes_status thread_start(pthread_t *out, const char *name, void *(*run)(void *), void *context)
{
    sigset_t all;
    sigset_t before;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(out, NULL, run, context);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = error;
    REQUIRE_ERRNO(error == 0, "cannot start the %s thread", name);
    pthread_setname_np(*out, name);
    return HERMES_OK;
}

void condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, uint64_t deadline_ms)
{
    struct timespec deadline = {.tv_sec = (time_t)(deadline_ms / 1000),
                                .tv_nsec = (long)(deadline_ms % 1000) * 1000000};

    if (deadline_ms == HERMES_NEVER)
        pthread_cond_wait(condition, mutex); /* NOLINT(*-spuriously-wake-up-functions,cert-con*): callers loop */
    else
        pthread_cond_clockwait(condition, mutex, CLOCK_MONOTONIC, &deadline);
}

void *or_exit(void *allocated)
{
    if (!allocated) {
        cli_note("sharesd: out of memory");
        _exit(CLI_FAILURE);
    }
    return allocated;
}
