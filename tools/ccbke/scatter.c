/* ccbke scatter. Each node has one block at a time, and results are written in the order of their blocks.
 *
 * A node that has stalled may yet finish, so an overdue block is never taken from it. With --idempotent an idle node
 * runs it as well, and the first result counts. Without, the run fails once the node has stopped answering pings. */
#include <fcntl.h>
#include <inttypes.h>
#include <sys/param.h>
#include <sys/queue.h>
#include <sys/stat.h>

#include <hermes/file.h>

#include "blocks.h"
#include "commands.h"
#include "message.h"
#include "setup.h"

enum {
    OPTION_JOB = FIRST_OWN_OPTION,
    OPTION_BLOCK_SIZE,
    OPTION_LINES,
    OPTION_IDEMPOTENT,
    OPTION_JOB_TIMEOUT,
    OPTION_NODE_TIMEOUT,

    MINUTE_MS = 60 * 1000,
    USUAL_BLOCK_SIZE = 256 * 1024,
    USUAL_JOB_MS = 10 * MINUTE_MS,
    USUAL_SILENCE_MS = MINUTE_MS,
    LONGEST_JOB_MS = 30 * MINUTE_MS,
    REKEY_MS = 3 * MINUTE_MS, /* so that no session is given a block when it is old or has been idle */
    QUIET_MS = 2000,          /* a node may have stalled after this long without a word */
    OVERDUE_FACTOR = 3,       /* times the mean time of a block */
    PROBES = 2, /* quiet nodes that are rekeyed at a time; each that answers brings as many more, if there is work */
    HELD_BYTES = 1024 * 1024 * 1024,
    TRIES = 3,
    TURN_MS = 50,
    LONGEST_TURN_MS = 500 /* a longer one was held up here, by the input or the output */
};

/* Lives until it has been written and no node runs it. */
struct block {
    TAILQ_ENTRY(block) in_order, to_send;
    struct hermes_buffer order, result;
    uint64_t number, input_size;
    const struct worker *latest; /* to be given it */
    unsigned running, failures;
    bool is_queued, is_done, is_retired;
};

struct worker {
    STAILQ_ENTRY(worker) idle;
    struct scatter *scatter;
    size_t node;
    struct block *block;
    uint64_t given_ms; /* by working_ms */
    uint64_t keyed_ms, heard_ms, blocks_done;
    uint64_t alive_ms; /* by listened_ms: when it was last given a block, was pinged, or answered a ping */
    bool owes_answer;
    char *failure;
};

struct scatter {
    struct setup setup;
    const char *input_path, *jobs[MAX_REPEATS];
    size_t job_count;
    uint64_t job_ms, silence_ms;
    bool idempotent, has_explained_wait;
    uint64_t writing_ms;
    uint64_t listened_ms; /* a clock that runs only while answers can be read */
    struct worker *workers;
    size_t count;

    /* Of the step that is under way. */
    const char *job;
    struct cutter cutter;
    int output;
    STAILQ_HEAD(, worker) idle;
    TAILQ_HEAD(, block) in_order, to_send;
    uint64_t blocks_cut, blocks_done, blocks_written, bytes_done, bytes_in_all;
    uint64_t spent_ms; /* on the blocks that are done */
    char *failure;     /* ends the run */
    bool has_failed;
};

static void block_free(struct block *block)
{
    hermes_buffer_free(&block->order);
    hermes_buffer_free(&block->result);
    free(block);
}

DEFINE_AUTO(struct block, block_free)

static const char *name_of(const struct scatter *scatter, const struct worker *worker)
{
    return ccbke_roster_name(scatter->setup.roster, worker->node);
}

static void note_failure(struct worker *worker)
{
    free(worker->failure);
    worker->failure = strdup(hermes_error_message());
}

/* A clock that stands still while the output is blocked, since no result is read then. */
static uint64_t working_ms(const struct scatter *scatter)
{
    return hermes_now_ms() - scatter->writing_ms;
}

static void queue(struct scatter *scatter, struct block *block)
{
    TAILQ_INSERT_TAIL(&scatter->to_send, block, to_send);
    block->is_queued = true;
}

static void unqueue(struct scatter *scatter, struct block *block)
{
    if (block->is_queued)
        TAILQ_REMOVE(&scatter->to_send, block, to_send);
    block->is_queued = false;
}

static void retire_first(struct scatter *scatter)
{
    struct block *block = TAILQ_FIRST(&scatter->in_order);

    TAILQ_REMOVE(&scatter->in_order, block, in_order);
    block->is_retired = true;
    if (block->running == 0)
        block_free(block);
}

static void leave_block(struct worker *worker)
{
    struct block *block = TAKE(worker->block);

    if (block && --block->running == 0 && block->is_retired)
        block_free(block);
}

static hermes_status cut_block(struct scatter *scatter)
{
    size_t most = MIN(2 * scatter->count, HELD_BYTES / scatter->cutter.block_size);

    if (scatter->blocks_cut - scatter->blocks_written >= most)
        return HERMES_OK;

    AUTO(block_free) struct block *block = calloc(1, sizeof *block);
    REQUIRE_MEMORY(block);
    order_write(&block->order, ORDER_RUN, scatter->job);
    size_t header_size = block->order.size;
    TRY(cutter_next(&scatter->cutter, &block->order));
    block->input_size = block->order.size - header_size;
    if (block->input_size == 0)
        return HERMES_OK;
    block->number = ++scatter->blocks_cut;
    TAILQ_INSERT_TAIL(&scatter->in_order, block, in_order);
    queue(scatter, TAKE(block));
    return HERMES_OK;
}

static graphene_response_fn on_response;

/* A node that cannot be sent a block drops out, and the block stays first in line. */
static void assign(struct scatter *scatter, struct worker *worker)
{
    struct block *block = TAILQ_FIRST(&scatter->to_send);
    struct graphene_request request = {hermes_buffer_bytes(&block->order), hermes_now_ms() + scatter->job_ms,
                                       .borrowed = true, .done = on_response, .context = worker};

    if (ccbke_send(scatter->setup.controller, worker->node, &request) != HERMES_OK) {
        note_failure(worker);
        return;
    }
    unqueue(scatter, block);
    block->running++;
    block->latest = worker;
    worker->block = block;
    worker->given_ms = working_ms(scatter);
    worker->alive_ms = scatter->listened_ms;
}

/* A quiet node must answer a rekeying first. If it has stalled, the block then goes to another without having run. */
static hermes_status dispatch(struct scatter *scatter)
{
    unsigned probes = 0;

    for (struct worker *worker; probes < PROBES && (worker = STAILQ_FIRST(&scatter->idle));) {
        if (TAILQ_EMPTY(&scatter->to_send))
            TRY(cut_block(scatter));
        if (TAILQ_EMPTY(&scatter->to_send))
            break;
        STAILQ_REMOVE_HEAD(&scatter->idle, idle);

        uint64_t now = hermes_now_ms();
        bool is_quiet = scatter->count > 1 && now - worker->heard_ms >= QUIET_MS;
        probes += is_quiet;
        if (is_quiet || now - worker->keyed_ms >= REKEY_MS)
            TRY(ccbke_start_rekey(scatter->setup.controller, worker->node));
        else
            assign(scatter, worker);
    }
    return HERMES_OK;
}

/* Each further copy waits twice as long, so that a block that is slow everywhere occupies few nodes. */
static bool is_overdue(const struct scatter *scatter, const struct block *block, uint64_t now)
{
    uint64_t mean_ms = scatter->spent_ms / MAX(scatter->blocks_done, 1);

    if (block->is_done || block->is_queued || block->failures >= TRIES)
        return false;
    return (now - block->latest->given_ms) >> (block->running - 1) >= MAX(OVERDUE_FACTOR * mean_ms, QUIET_MS);
}

/* Only nodes with nothing else to do run copies. */
static void queue_overdue_blocks(struct scatter *scatter)
{
    uint64_t now = working_ms(scatter);
    struct block *block;

    if (STAILQ_EMPTY(&scatter->idle) || !TAILQ_EMPTY(&scatter->to_send))
        return;
    TAILQ_FOREACH (block, &scatter->in_order, in_order) {
        if (!is_overdue(scatter, block, now))
            continue;
        if (scatter->idempotent) {
            queue(scatter, block);
        } else if (!scatter->has_explained_wait) {
            scatter->has_explained_wait = true;
            cli_note("waiting for block %" PRIu64 " on %s; with --idempotent an idle node would run it too",
                     block->number, name_of(scatter, block->latest));
        }
    }
}

/* If the session has failed, so does the block. */
static void on_ping_ended(void *context, __attribute__((unused)) const struct graphene_response *response)
{
    struct worker *worker = context;

    worker->owes_answer = false;
    worker->alive_ms = worker->scatter->listened_ms;
}

static void ping(struct scatter *scatter, struct worker *worker)
{
    AUTO_BUFFER struct hermes_buffer order = {0};

    order_write(&order, ORDER_PING, "");
    struct graphene_request request = {hermes_buffer_bytes(&order), hermes_now_ms() + scatter->job_ms,
                                       .done = on_ping_ended, .context = worker};
    worker->owes_answer = ccbke_send(scatter->setup.controller, worker->node, &request) == HERMES_OK;
    worker->alive_ms = scatter->listened_ms;
}

/* The session's window cannot move past an open block, so the pings of a whole --job-timeout must fit into it. */
static hermes_status check_busy_nodes(struct scatter *scatter)
{
    uint64_t pause_ms = MAX(scatter->job_ms / (GRAPHENE_WINDOW - 2), QUIET_MS);

    for (struct worker *worker = scatter->workers; worker < scatter->workers + scatter->count; worker++) {
        uint64_t quiet_ms = scatter->listened_ms - worker->alive_ms;
        if (!worker->block)
            continue;
        REQUIRE(!worker->owes_answer || quiet_ms < scatter->silence_ms, HERMES_ERR_UNKNOWN_OUTCOME,
                "%s has not answered for the --node-timeout of %g s. Block %" PRIu64
                " may have run there, and only --idempotent lets another node run it",
                name_of(scatter, worker), (double)scatter->silence_ms / 1000, worker->block->number);
        if (!worker->owes_answer && quiet_ms >= pause_ms)
            ping(scatter, worker);
    }
    return HERMES_OK;
}

static hermes_status write_results(struct scatter *scatter)
{
    for (struct block *block; (block = TAILQ_FIRST(&scatter->in_order)) && block->is_done;) {
        uint64_t start_ms = hermes_now_ms();
        TRY(hermes_file_write_all(scatter->output, "the results", hermes_buffer_bytes(&block->result)));
        scatter->writing_ms += hermes_now_ms() - start_ms;
        scatter->blocks_written++;
        scatter->bytes_done += block->input_size;
        cli_progress(scatter->job, scatter->bytes_done, scatter->bytes_in_all);
        retire_first(scatter);
    }
    return HERMES_OK;
}

static hermes_status take_failure(struct worker *worker, struct block *block)
{
    struct scatter *scatter = worker->scatter;

    REQUIRE(scatter->idempotent, HERMES_ERR_UNKNOWN_OUTCOME,
            "block %" PRIu64 " failed on %s, and only --idempotent lets another node run it", block->number,
            name_of(scatter, worker));
    block->failures++;
    if (block->running > 0)
        return HERMES_OK;
    unqueue(scatter, block);
    REQUIRE(block->failures < TRIES, HERMES_ERR_LIMIT, "block %" PRIu64 " failed on %u nodes", block->number,
            block->failures);
    TAILQ_INSERT_HEAD(&scatter->to_send, block, to_send);
    block->is_queued = true;
    return HERMES_OK;
}

static hermes_status take_result(struct worker *worker, const struct graphene_response *response)
{
    struct scatter *scatter = worker->scatter;
    struct hermes_bytes result;
    bool is_surplus = worker->block->is_done, failed = reply_read(&result, response) != HERMES_OK;

    if (failed)
        note_failure(worker);
    if (is_surplus) { /* it may be from the step before, whose keys must not be used again */
        leave_block(worker);
        return failed ? HERMES_OK : ccbke_start_rekey(scatter->setup.controller, worker->node);
    }

    struct block *block = TAKE(worker->block);
    block->running--;
    if (failed)
        return take_failure(worker, block);
    hermes_write(&block->result, result.data, result.size);
    TRY(hermes_buffer_status(&block->result));
    if (block->running == 0)
        hermes_buffer_free(&block->order);
    unqueue(scatter, block);
    block->is_done = true;
    scatter->blocks_done++;
    scatter->spent_ms += working_ms(scatter) - worker->given_ms;
    worker->blocks_done++;
    worker->heard_ms = hermes_now_ms();
    STAILQ_INSERT_TAIL(&scatter->idle, worker, idle);
    return write_results(scatter);
}

/* Callbacks cannot return a failure, so the first one waits here for the loop. */
static void go_on(struct scatter *scatter, hermes_status status)
{
    if (scatter->has_failed || (status == HERMES_OK && dispatch(scatter) == HERMES_OK))
        return;
    scatter->has_failed = true;
    scatter->failure = strdup(hermes_error_message());
}

static void on_response(void *context, const struct graphene_response *response)
{
    struct worker *worker = context;

    go_on(worker->scatter, take_result(worker, response));
}

static void on_settled(void *context, size_t node)
{
    struct scatter *scatter = context;
    struct worker *worker = &scatter->workers[node];

    if (ccbke_status(scatter->setup.controller, node) != HERMES_OK) {
        note_failure(worker);
        return;
    }
    worker->keyed_ms = worker->heard_ms = hermes_now_ms();

    bool may_have_work = STAILQ_EMPTY(&scatter->idle) || !TAILQ_EMPTY(&scatter->to_send);
    STAILQ_INSERT_HEAD(&scatter->idle, worker, idle);
    if (may_have_work)
        go_on(scatter, HERMES_OK);
}

/* Work starts on each node as it is keyed, and the step does not wait for those that are silent. */
static hermes_status run_step(struct scatter *scatter, const char *job, int input, int output)
{
    struct stat info;

    scatter->job = job;
    scatter->cutter.fd = input;
    scatter->cutter.at_end = false;
    scatter->output = output;
    scatter->blocks_cut = scatter->blocks_done = scatter->blocks_written = scatter->bytes_done = scatter->spent_ms = 0;
    scatter->bytes_in_all = fstat(input, &info) == 0 && S_ISREG(info.st_mode) ? (uint64_t)info.st_size : 0;
    STAILQ_INIT(&scatter->idle);
    for (size_t node = 0; node < scatter->count; node++)
        TRY(ccbke_start_rekey(scatter->setup.controller, node));

    while (!cutter_is_done(&scatter->cutter) || !TAILQ_EMPTY(&scatter->in_order)) {
        uint64_t turn_ms = hermes_now_ms();

        /* While input is slow nothing waits on the loop, but revocations still arrive there. */
        REQUIRE(event_base_loop(scatter->setup.base, EVLOOP_NONBLOCK) >= 0, HERMES_ERR_SYSTEM,
                "cannot run the event loop");
        hermes_status status = ccbke_wait(scatter->setup.controller, hermes_now_ms() + TURN_MS);
        if (status != HERMES_ERR_TIMEOUT)
            TRY(status);
        bool stranded = status == HERMES_OK && STAILQ_EMPTY(&scatter->idle);
        if (!scatter->has_failed)
            queue_overdue_blocks(scatter);
        scatter->listened_ms += MIN(hermes_now_ms() - turn_ms, LONGEST_TURN_MS);
        go_on(scatter, scatter->idempotent ? HERMES_OK : check_busy_nodes(scatter));
        REQUIRE(!scatter->has_failed, HERMES_ERR_SYSTEM, "%s", scatter->failure ? scatter->failure : "out of memory");
        REQUIRE(!stranded, HERMES_ERR_UNREACHABLE, "every node has failed");
    }
    return HERMES_OK;
}

/* Results between steps go to a file without a name. */
static hermes_status run_steps(struct scatter *scatter)
{
    const char *chosen = getenv("TMPDIR"), *folder = chosen && *chosen ? chosen : "/tmp";
    const char *path = scatter->input_path && strcmp(scatter->input_path, "-") != 0 ? scatter->input_path : NULL;
    AUTO_CLOSE int input = path ? open(path, O_RDONLY | O_CLOEXEC) : dup(STDIN_FILENO);

    REQUIRE_ERRNO(input >= 0, "cannot open %s", path ? path : "the standard input");
    for (size_t i = 0; i + 1 < scatter->job_count; i++) {
        AUTO_CLOSE int results = open(folder, O_TMPFILE | O_RDWR | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
        REQUIRE_ERRNO(results >= 0, "cannot make a file in %s", folder);
        TRY(run_step(scatter, scatter->jobs[i], input, results));
        REQUIRE_ERRNO(lseek(results, 0, SEEK_SET) == 0 && dup2(results, input) == input, "cannot reread the results");
    }
    return run_step(scatter, scatter->jobs[scatter->job_count - 1], input, STDOUT_FILENO);
}

static hermes_status run(struct scatter *scatter)
{
    scatter->setup.options.settled = on_settled;
    scatter->setup.options.context = scatter;
    TRY(setup_controller(&scatter->setup));
    scatter->workers = calloc(ccbke_roster_count(scatter->setup.roster), sizeof *scatter->workers);
    REQUIRE_MEMORY(scatter->workers);
    for (; scatter->count < ccbke_roster_count(scatter->setup.roster); scatter->count++)
        scatter->workers[scatter->count] = (struct worker){.scatter = scatter, .node = scatter->count};
    return run_steps(scatter);
}

/* Keeps the thread's message, which is for the last line. */
static void report(const struct scatter *scatter)
{
    AUTO_FREE char *message = strdup(hermes_error_message());

    for (const struct worker *worker = scatter->workers; worker < scatter->workers + scatter->count; worker++) {
        const char *failure = worker->failure;
        if (!failure && !worker->keyed_ms && scatter->blocks_cut > 0 &&
            ccbke_status(scatter->setup.controller, worker->node) != HERMES_OK)
            failure = hermes_error_message();
        bool is_overtaken = worker->block && worker->block->is_done;
        cli_note("%s ran %" PRIu64 " block%s%s%s%s", name_of(scatter, worker), worker->blocks_done,
                 worker->blocks_done == 1 ? "" : "s",
                 is_overtaken ? "; has not answered for one that another node finished" : "",
                 failure ? "; failed: " : "", failure ? failure : "");
    }
    hermes_error_set("%s", message ? message : "out of memory");
}

static void scatter_free(struct scatter *scatter)
{
    setup_free(&scatter->setup);
    while (!TAILQ_EMPTY(&scatter->in_order))
        retire_first(scatter);
    for (size_t i = 0; i < scatter->count; i++) {
        leave_block(&scatter->workers[i]);
        free(scatter->workers[i].failure);
    }
    hermes_buffer_free(&scatter->cutter.held);
    free(scatter->workers);
    free(scatter->failure);
}

static error_t parse(int key, char *text, struct argp_state *state)
{
    struct scatter *scatter = state->input;

    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &scatter->setup;
        return 0;
    case OPTION_JOB:
        if (scatter->job_count == MAX_REPEATS || strlen(text) >= MESSAGE_NAME_SIZE)
            argp_error(state, "there are at most %d jobs, with names under %d bytes", MAX_REPEATS, MESSAGE_NAME_SIZE);
        scatter->jobs[scatter->job_count++] = text;
        return 0;
    case OPTION_BLOCK_SIZE:
        scatter->cutter.block_size = cli_number(state, "--block-size", text, 1, MAX_BLOCK_SIZE);
        return 0;
    case OPTION_LINES:
        scatter->cutter.at_lines = true;
        return 0;
    case OPTION_IDEMPOTENT:
        scatter->idempotent = true;
        return 0;
    case OPTION_JOB_TIMEOUT:
        scatter->job_ms = cli_duration_ms(state, "--job-timeout", text);
        if (scatter->job_ms == 0 || scatter->job_ms > LONGEST_JOB_MS)
            argp_error(state, "--job-timeout must be from 1ms to %dm", LONGEST_JOB_MS / MINUTE_MS);
        return 0;
    case OPTION_NODE_TIMEOUT:
        scatter->silence_ms = cli_duration_ms(state, "--node-timeout", text);
        if (scatter->silence_ms == 0)
            argp_error(state, "--node-timeout must be at least 1ms");
        return 0;
    case ARGP_KEY_ARG:
        if (!scatter->setup.roster_path || scatter->input_path)
            return ARGP_ERR_UNKNOWN;
        scatter->input_path = text;
        return 0;
    case ARGP_KEY_END:
        if (scatter->job_count == 0)
            argp_error(state, "--job is needed");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

int command_scatter(int argc, char **argv)
{
    static const struct argp_option options[] = {
        {"job", OPTION_JOB, "NAME", 0, "The nodes' handler. Given again, it adds a step that takes the results"},
        {"block-size", OPTION_BLOCK_SIZE, "BYTES", 0, "Default 262144, and at most 1048576"},
        {"lines", OPTION_LINES, NULL, 0, "End blocks at line ends"},
        {"idempotent", OPTION_IDEMPOTENT, NULL, 0,
         "A block may run twice, so a failed or stalled node's goes to another"},
        {"job-timeout", OPTION_JOB_TIMEOUT, "TIME", 0, "For each block; default 10m"},
        {"node-timeout", OPTION_NODE_TIMEOUT, "TIME", 0,
         "Without --idempotent, how long a node that has a block may give no sign of life; default 1m"},
        {0}};
    static const struct argp argp = {options, parse, "ROSTER [FILE]",
                                     "Sends the blocks of FILE, or of the standard input, to the nodes' handlers, and "
                                     "writes the results to the standard output in order.",
                                     controller_children};
    CLEANUP(scatter_free)
    struct scatter scatter = {
        .job_ms = USUAL_JOB_MS, .silence_ms = USUAL_SILENCE_MS, .cutter.block_size = USUAL_BLOCK_SIZE};

    TAILQ_INIT(&scatter.in_order);
    TAILQ_INIT(&scatter.to_send);
    argp_parse(&argp, argc, argv, 0, NULL, &scatter);
    hermes_status status = run(&scatter);
    report(&scatter);
    return cli_finish(status);
}
