#include "handlers.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>

#include "message.h"

enum {
    MAX_RUNS = 64,
    READ_SIZE = 64 * 1024
};

/* It ends when its output has closed and then its process has exited. Till then the pid is ours to signal. */
struct run {
    struct graphene_call *call; /* NULL if the place is free */
    pid_t pid;
    struct event *output; /* NULL once closed */
    struct hermes_buffer reply;
};

struct handlers {
    struct event_base *base;
    struct event *child_exited;
    struct run runs[MAX_RUNS];
};

DEFINE_AUTO(struct handlers, handlers_free)

static void close_output(struct run *run)
{
    if (!run->output)
        return;

    int fd = event_get_fd(run->output);
    event_free(TAKE(run->output));
    close(fd);
}

static hermes_status outcome(const struct run *run, int how)
{
    TRY(hermes_buffer_status(&run->reply));
    REQUIRE(run->reply.size <= 1 + MAX_RESULT_SIZE, HERMES_ERR_LIMIT,
            "the handler wrote over %d KiB; use smaller blocks", MAX_RESULT_SIZE / 1024);
    REQUIRE(WIFEXITED(how), HERMES_ERR_SYSTEM, "the handler was killed by signal %d", WTERMSIG(how));
    REQUIRE(WEXITSTATUS(how) == 0, HERMES_ERR_SYSTEM, "the handler exited with %d", WEXITSTATUS(how));
    return HERMES_OK;
}

static void reap(struct run *run, int flags)
{
    int how = 0;

    if (!run->call || run->output || waitpid(run->pid, &how, flags) == 0)
        return;
    if (outcome(run, how) == HERMES_OK)
        graphene_call_respond(TAKE(run->call), hermes_buffer_bytes(&run->reply));
    else
        reply_failure(TAKE(run->call));
    hermes_buffer_free(&run->reply);
}

static void kill_run(struct run *run, int flags)
{
    kill(-run->pid, SIGKILL);
    close_output(run);
    reap(run, flags);
}

static void on_output(int fd, short events, void *context)
{
    struct run *run = context;
    uint8_t chunk[READ_SIZE];
    ssize_t size = read(fd, chunk, sizeof chunk);

    (void)events;
    if (size > 0) {
        hermes_write(&run->reply, chunk, (size_t)size);
        if (run->reply.size > 1 + MAX_RESULT_SIZE)
            kill_run(run, WNOHANG);
    } else if (size == 0 || errno != EINTR) {
        close_output(run);
        reap(run, WNOHANG);
    }
}

static void on_child_exited(int number, short events, void *context)
{
    struct handlers *handlers = context;

    (void)number, (void)events;
    for (size_t i = 0; i < MAX_RUNS; i++)
        reap(&handlers->runs[i], WNOHANG);
}

hermes_status handlers_run(struct handlers *handlers, const char *command, struct hermes_bytes block,
                           struct graphene_call *call)
{
    AUTO_CLOSE int input = -1;
    struct run *run = handlers->runs;
    int ends[2];

    while (run < handlers->runs + MAX_RUNS && run->call)
        run++;
    REQUIRE(run < handlers->runs + MAX_RUNS, HERMES_ERR_BUSY, "%d handlers are running already", MAX_RUNS);
    TRY(cli_input_file(&input, "the block", block));
    REQUIRE_ERRNO(pipe2(ends, O_CLOEXEC) == 0, "cannot make a pipe");

    AUTO_CLOSE int reading = ends[0];
    AUTO_CLOSE int writing = ends[1];
    AUTO(event_free) struct event *output = event_new(handlers->base, reading, EV_READ | EV_PERSIST, on_output, run);
    REQUIRE(output && event_add(output, NULL) == 0, HERMES_ERR_SYSTEM, "cannot watch a pipe");
    errno = cli_spawn(&run->pid, "/bin/sh", (char **)(const char *[]){"sh", "-c", command, NULL}, input, writing, true);
    REQUIRE_ERRNO(errno == 0, "cannot start the handler");

    run->call = call;
    run->output = TAKE(output);
    reading = -1;
    hermes_write_u8(&run->reply, REPLY_DONE);
    return HERMES_OK;
}

void handlers_drop_orphans(struct handlers *handlers)
{
    for (struct run *run = handlers->runs; run < handlers->runs + MAX_RUNS; run++)
        if (run->call && !graphene_call_is_wanted(run->call))
            kill_run(run, WNOHANG);
}

hermes_status handlers_new(struct handlers **out, struct event_base *base)
{
    AUTO(handlers_free) struct handlers *handlers = calloc(1, sizeof *handlers);

    REQUIRE_MEMORY(handlers);
    handlers->base = base;
    handlers->child_exited = evsignal_new(base, SIGCHLD, on_child_exited, handlers);
    REQUIRE(handlers->child_exited && event_add(handlers->child_exited, NULL) == 0, HERMES_ERR_SYSTEM,
            "cannot watch for SIGCHLD");
    *out = TAKE(handlers);
    return HERMES_OK;
}

void handlers_free(struct handlers *handlers)
{
    if (!handlers)
        return;
    for (struct run *run = handlers->runs; run < handlers->runs + MAX_RUNS; run++)
        if (run->call)
            kill_run(run, 0);
    if (handlers->child_exited)
        event_free(handlers->child_exited);
    free(handlers);
}
