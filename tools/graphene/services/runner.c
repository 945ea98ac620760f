/* A command's input and output are files in memory, so that neither side can block the other. */
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "services/services.h"

enum {
    MAX_COMMANDS = 128,
    TIME_LIMIT_MS = 60 * SECOND_MS,
    TERM_GRACE_MS = 2 * SECOND_MS,
    SWEEP_MS = 100
};

/* A command leads a process group. It is not reaped while it is being ended, so the group's number stays its own. */
struct job {
    TAILQ_ENTRY(job) entry;
    struct claim claim;
    struct graphene_call *call; /* NULL once the group has had SIGTERM */
    uint64_t due_ms;            /* of SIGTERM, and then of SIGKILL */
    pid_t pid;
    int output;
};

struct runner {
    char **command;
    uint32_t time_limit_ms;
    struct event *child_ended, *sweep;
    struct shares shares;
    TAILQ_HEAD(, job) jobs;
};

DEFINE_AUTO(struct runner, runner_free)

static void job_free(struct job *job)
{
    shares_release(&job->claim);
    close_at_exit(&job->output);
    free(job);
}

DEFINE_AUTO(struct job, job_free)

static hermes_status measure_output(off_t *size, const struct runner *runner, int output)
{
    struct stat file;

    REQUIRE_ERRNO(fstat(output, &file) == 0, "cannot read the output of %s", runner->command[0]);
    REQUIRE(file.st_size <= GRAPHENE_FRAME_LIMIT, HERMES_ERR_LIMIT, "%s wrote more than 2 MiB", runner->command[0]);
    *size = file.st_size;
    return HERMES_OK;
}

static hermes_status collect(const struct runner *runner, int output, int wait_status, struct hermes_buffer *response)
{
    off_t size = 0;

    REQUIRE(WIFEXITED(wait_status), HERMES_ERR_SYSTEM, "%s was ended by signal %d", runner->command[0],
            WTERMSIG(wait_status));
    REQUIRE(WEXITSTATUS(wait_status) == 0, HERMES_ERR_SYSTEM, "%s exited with %d", runner->command[0],
            WEXITSTATUS(wait_status));
    TRY(measure_output(&size, runner, output));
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

static void answer(const struct runner *runner, struct job *job, int wait_status)
{
    AUTO_BUFFER struct hermes_buffer response = {0};
    hermes_status status = collect(runner, job->output, wait_status, &response);

    if (status == HERMES_OK)
        graphene_call_respond(job->call, hermes_buffer_bytes(&response));
    else
        refuse(job->call, status);
}

static hermes_status check_may_go_on(const struct runner *runner, const struct job *job)
{
    REQUIRE(graphene_call_is_wanted(job->call), HERMES_ERR_UNKNOWN_OUTCOME, "%s is ended, because its client has gone",
            runner->command[0]);
    REQUIRE(hermes_now_ms() < job->due_ms, HERMES_ERR_TIMEOUT, "%s is ended at the --time-limit of %g s",
            runner->command[0], (double)runner->time_limit_ms / SECOND_MS);
    return measure_output(&(off_t){0}, runner, job->output);
}

static void stop(struct job *job, hermes_status status)
{
    kill(-job->pid, SIGTERM);
    job->due_ms = hermes_now_ms() + TERM_GRACE_MS;
    refuse(TAKE(job->call), status);
}

/* True once the job is over. One that floods its output gets no grace, since that fills memory. */
static bool advance(const struct runner *runner, struct job *job)
{
    int wait_status = 0;

    if (!job->call) {
        if (hermes_now_ms() < job->due_ms && measure_output(&(off_t){0}, runner, job->output) == HERMES_OK)
            return false;
        kill(-job->pid, SIGKILL);
        kill(job->pid, SIGKILL); /* it may have left its group */
        return waitpid(job->pid, NULL, WNOHANG) != 0;
    }
    if (waitpid(job->pid, &wait_status, WNOHANG) == job->pid) {
        answer(runner, job, wait_status);
        return true;
    }

    hermes_status status = check_may_go_on(runner, job);
    if (status != HERMES_OK)
        stop(job, status);
    return false;
}

static void sweep(struct runner *runner)
{
    TAILQ_FOREACH_REMOVING (job, &runner->jobs, entry) {
        if (advance(runner, job)) {
            TAILQ_REMOVE(&runner->jobs, job, entry);
            job_free(job);
        }
    }
}

static EVENT_CALLBACK(on_event)
{
    struct runner *runner = context;

    sweep(runner);
    graphene_timer_set(runner->sweep, TAILQ_EMPTY(&runner->jobs) ? HERMES_NEVER : hermes_now_ms() + SWEEP_MS);
}

hermes_status runner_new(struct runner **out, struct event_base *base, const struct options *options)
{
    AUTO(runner_free) struct runner *runner = calloc(1, sizeof *runner);

    REQUIRE_MEMORY(runner);
    TAILQ_INIT(&runner->jobs);
    runner->command = options->words;
    runner->time_limit_ms = options->time_limit_ms ? options->time_limit_ms : TIME_LIMIT_MS;
    shares_init(&runner->shares, options->max_commands ? options->max_commands : MAX_COMMANDS, "commands");
    runner->sweep = evtimer_new(base, on_event, runner);
    REQUIRE_MEMORY(runner->sweep);
    runner->child_ended = evsignal_new(base, SIGCHLD, on_event, runner);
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
    const struct graphene_session *session = graphene_call_session(call);
    AUTO_CLOSE int input = -1;
    AUTO(job_free) struct job *job = calloc(1, sizeof *job);

    REQUIRE_MEMORY(job);
    job->output = memfd_create("response", MFD_CLOEXEC);
    REQUIRE_ERRNO(job->output >= 0, "cannot make room for a request");
    TRY(shares_take(&runner->shares, session, &job->claim, job));
    TRY(cli_input_file(&input, "the request", payload));
    TRY(describe_peer(graphene_session_record(session)));
    job->due_ms = hermes_now_ms() + runner->time_limit_ms;
    errno = cli_spawn(&job->pid, runner->command[0], runner->command, input, job->output, true);
    REQUIRE_ERRNO(errno == 0, "cannot run %s", runner->command[0]);
    job->call = call;
    if (TAILQ_EMPTY(&runner->jobs))
        graphene_timer_set(runner->sweep, hermes_now_ms() + SWEEP_MS);
    TAILQ_INSERT_TAIL(&runner->jobs, job, entry);
    job = NULL;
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
    TAILQ_FOREACH_REMOVING (job, &runner->jobs, entry)
        if (job->call)
            stop(job, FAIL(HERMES_ERR_UNKNOWN_OUTCOME, "%s is ended with the server", runner->command[0]));
    for (; !TAILQ_EMPTY(&runner->jobs); sweep(runner))
        poll(NULL, 0, SWEEP_MS);
    graphene_event_free(runner->sweep);
    graphene_event_free(runner->child_ended);
    free(runner);
}
