/* The host is given one epoll descriptor for each wait context, that is, for each TLS connection. During a pause it
 * holds what the operation waits for. It stays registered until the host frees the context: HAProxy does not notice a
 * descriptor that is withdrawn at the end of an operation, and aborts when its number comes up again. */
#include "async.h"

#include <openssl/async.h>
#include <sys/epoll.h>

#include <hermes/flow.h>

struct waiter {
    int epoll;
    struct client_call *paused;
};

static void waiter_free(struct waiter *waiter)
{
    close_at_exit(&waiter->epoll);
    free(waiter);
}
DEFINE_AUTO(struct waiter, waiter_free)

/* A host may free a connection during a pause, and then never resumes its job. */
static void on_context_freed(__attribute__((unused)) ASYNC_WAIT_CTX *context, __attribute__((unused)) const void *owner,
                             __attribute__((unused)) OSSL_ASYNC_FD epoll, void *data)
{
    struct waiter *waiter = data;

    if (waiter->paused)
        client_call_abandon(waiter->paused);
    waiter_free(waiter);
}

static hermes_status find_waiter(struct waiter **out, const void *owner)
{
    ASYNC_WAIT_CTX *context = ASYNC_get_wait_ctx(ASYNC_get_current_job());
    OSSL_ASYNC_FD registered;

    if (ASYNC_WAIT_CTX_get_fd(context, owner, &registered, (void **)out))
        return HERMES_OK;

    AUTO(waiter_free) struct waiter *waiter = malloc(sizeof *waiter);
    REQUIRE_MEMORY(waiter);
    *waiter = (struct waiter){.epoll = epoll_create1(EPOLL_CLOEXEC)};
    REQUIRE_ERRNO(waiter->epoll >= 0, "cannot create the descriptor of an ASYNC job");
    REQUIRE(ASYNC_WAIT_CTX_set_wait_fd(context, owner, waiter->epoll, waiter, on_context_freed), HERMES_ERR_MEMORY,
            "out of memory");
    *out = TAKE(waiter);
    return HERMES_OK;
}

static hermes_status arm(const struct waiter *waiter, const struct pollfd *fds, size_t count)
{
    for (size_t i = 0; i < count; i++)
        REQUIRE_ERRNO(epoll_ctl(waiter->epoll, EPOLL_CTL_ADD, fds[i].fd, &(struct epoll_event){.events = EPOLLIN}) == 0,
                      "cannot watch a descriptor");
    return HERMES_OK;
}

/* These calls fail only for what arm did not get to. */
static void disarm(const struct waiter *waiter, const struct pollfd *fds, size_t count)
{
    for (size_t i = 0; i < count; i++)
        epoll_ctl(waiter->epoll, EPOLL_CTL_DEL, fds[i].fd, NULL);
}

bool async_can_pause(void)
{
    ASYNC_JOB *job = ASYNC_get_current_job();

    return job && ASYNC_get_wait_ctx(job);
}

hermes_status async_wait(void *context, struct client_call *call, const struct pollfd *fds, size_t count)
{
    struct waiter *waiter;

    TRY(find_waiter(&waiter, context));
    hermes_status status = arm(waiter, fds, count);
    pid_t process = getpid();
    waiter->paused = call;
    if (status == HERMES_OK && !ASYNC_pause_job())
        status = FAIL(HERMES_ERR_SYSTEM, "cannot pause the ASYNC job");
    waiter->paused = NULL;
    if (getpid() == process) /* a forked child shares the set with its parent */
        disarm(waiter, fds, count);
    return status;
}
