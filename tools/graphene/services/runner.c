/* A command's input and output are files in memory, so that neither side can block the other. */
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "services/services.h"

enum {
    MOST_JOBS = 64
};

struct job {
    struct graphene_call *call; /* NULL if the place is free */
    pid_t pid;
    int output;
};

struct runner {
    char **command;
    struct event *child_ended;
    struct job jobs[MOST_JOBS];
};

DEFINE_AUTO(struct runner, runner_free)

static hermes_status collect(const struct runner *runner, int output, int wait_status, struct hermes_buffer *response)
{
    off_t size = lseek(output, 0, SEEK_END);

    REQUIRE(WIFEXITED(wait_status), HERMES_ERR_SYSTEM, "%s was ended by signal %d", runner->command[0],
            WTERMSIG(wait_status));
    REQUIRE(WEXITSTATUS(wait_status) == 0, HERMES_ERR_SYSTEM, "%s exited with %d", runner->command[0],
            WEXITSTATUS(wait_status));
    REQUIRE(size >= 0 && size <= GRAPHENE_FRAME_LIMIT, HERMES_ERR_LIMIT, "%s wrote more than 2 MiB",
            runner->command[0]);
    uint8_t *space = hermes_write_space(response, (size_t)size);
    REQUIRE_MEMORY(space);
    REQUIRE_ERRNO(pread(output, space, (size_t)size, 0) == size, "cannot read the output of %s", runner->command[0]);
    return HERMES_OK;
}

static void refuse(struct graphene_call *call, hermes_status status)
{
    cli_warn("%s", hermes_error_message());
    graphene_call_refuse(call, status);
}

static EVENT_CALLBACK(on_child_ended)
{
    struct runner *runner = context;

    for (struct job *job = runner->jobs; job < runner->jobs + MOST_JOBS; job++) {
        AUTO_BUFFER struct hermes_buffer response = {0};
        int wait_status = 0;
        if (!job->call || waitpid(job->pid, &wait_status, WNOHANG) != job->pid)
            continue;

        hermes_status status = collect(runner, job->output, wait_status, &response);
        close(job->output);
        if (status == HERMES_OK)
            graphene_call_respond(TAKE(job->call), hermes_buffer_bytes(&response));
        else
            refuse(TAKE(job->call), status);
    }
}

hermes_status runner_new(struct runner **out, struct event_base *base, char **command)
{
    AUTO(runner_free) struct runner *runner = calloc(1, sizeof *runner);

    REQUIRE_MEMORY(runner);
    runner->command = command;
    runner->child_ended = evsignal_new(base, SIGCHLD, on_child_ended, runner);
    REQUIRE(runner->child_ended && event_add(runner->child_ended, NULL) == 0, HERMES_ERR_SYSTEM,
            "cannot catch signals");
    *out = TAKE(runner);
    return HERMES_OK;
}

static hermes_status describe_peer(const struct graphene_record *peer)
{
    char roles[sizeof "4294967295"];

    snprintf(roles, sizeof roles, "%" PRIu32, peer ? peer->roles : 0);
    REQUIRE_ERRNO(setenv("GRAPHENE_PEER", peer ? peer->name : "", true) == 0 &&
                      setenv("GRAPHENE_ROLES", roles, true) == 0,
                  "cannot set the environment");
    return HERMES_OK;
}

static hermes_status start(struct runner *runner, struct graphene_call *call, struct hermes_bytes payload)
{
    AUTO_CLOSE int input = -1;
    AUTO_CLOSE int output = memfd_create("response", MFD_CLOEXEC);
    struct job *job = runner->jobs;

    REQUIRE_ERRNO(output >= 0, "cannot make room for a request");
    while (job < runner->jobs + MOST_JOBS && job->call)
        job++;
    REQUIRE(job < runner->jobs + MOST_JOBS, HERMES_ERR_BUSY, "%d commands are running already", MOST_JOBS);
    TRY(cli_input_file(&input, "the request", payload));
    TRY(describe_peer(graphene_session_record(graphene_call_session(call))));
    errno = cli_spawn(&job->pid, runner->command[0], runner->command, input, output, false);
    REQUIRE_ERRNO(errno == 0, "cannot run %s", runner->command[0]);
    job->call = call;
    job->output = output;
    output = -1;
    return HERMES_OK;
}

void runner_handle(struct runner *runner, struct graphene_call *call, struct hermes_bytes payload)
{
    hermes_status status = start(runner, call, payload);

    if (status != HERMES_OK)
        refuse(call, status);
}

void runner_free(struct runner *runner)
{
    if (!runner)
        return;
    for (struct job *job = runner->jobs; job < runner->jobs + MOST_JOBS; job++) {
        if (!job->call)
            continue;
        kill(job->pid, SIGTERM);
        close(job->output);
        graphene_call_refuse(job->call, HERMES_ERR_UNKNOWN_OUTCOME);
    }
    graphene_event_free(runner->child_ended);
    free(runner);
}
