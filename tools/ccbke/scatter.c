/* ccbke scatter. Each node has one block at a time, and results are written in the order of their blocks. */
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

    MINUTE_MS = 60 * 1000,
    USUAL_BLOCK_SIZE = 256 * 1024,
    USUAL_JOB_MS = 10 * MINUTE_MS,
    LONGEST_JOB_MS = 30 * MINUTE_MS,
    REKEY_MS = 3 * MINUTE_MS, /* so that no session is given a block when it is old or has been idle */
    HELD_BYTES = 1024 * 1024 * 1024,
    TRIES = 3,
    TURN_MS = 50
};

struct block {
    STAILQ_ENTRY(block) in_order, to_send;
    struct hermes_buffer bytes; /* the order, and then the result */
    uint64_t number, input_size;
    unsigned tries;
    bool is_done;
};

struct worker {
    STAILQ_ENTRY(worker) idle;
    struct scatter *scatter;
    size_t node;
    struct block *block;
    uint64_t keyed_ms, blocks_done;
    char *failure;
};

struct scatter {
    struct setup setup;
    const char *input_path, *jobs[MAX_REPEATS];
    size_t job_count;
    uint64_t job_ms;
    bool idempotent;
    struct worker *workers;
    size_t count;

    /* Of the step that is under way. */
    const char *job;
    struct cutter cutter;
    int output;
    STAILQ_HEAD(, worker) idle;
    STAILQ_HEAD(, block) in_order, to_send;
    uint64_t blocks_cut, blocks_written, bytes_done, bytes_in_all;
    char *failure; /* ends the run */
    bool has_failed;
};

static void block_free(struct block *block)
{
    hermes_buffer_free(&block->bytes);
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

static hermes_status cut_block(struct scatter *scatter)
{
    size_t most = MIN(2 * scatter->count, HELD_BYTES / scatter->cutter.block_size);

    if (scatter->blocks_cut - scatter->blocks_written >= most)
        return HERMES_OK;

    AUTO(block_free) struct block *block = calloc(1, sizeof *block);
    REQUIRE_MEMORY(block);
    order_write(&block->bytes, ORDER_RUN, scatter->job);
    size_t header_size = block->bytes.size;
    TRY(cutter_next(&scatter->cutter, &block->bytes));
    block->input_size = block->bytes.size - header_size;
    if (block->input_size == 0)
        return HERMES_OK;
    block->number = ++scatter->blocks_cut;
    STAILQ_INSERT_TAIL(&scatter->in_order, block, in_order);
    STAILQ_INSERT_TAIL(&scatter->to_send, block, to_send);
    block = NULL;
    return HERMES_OK;
}

static graphene_response_fn on_response;

/* A node that cannot be sent a block drops out, and the block stays first in line. */
static void assign(struct scatter *scatter, struct worker *worker)
{
    struct block *block = STAILQ_FIRST(&scatter->to_send);
    struct graphene_request request = {hermes_buffer_bytes(&block->bytes), hermes_now_ms() + scatter->job_ms,
                                       .borrowed = true, .done = on_response, .context = worker};

    if (ccbke_send(scatter->setup.controller, worker->node, &request) != HERMES_OK) {
        note_failure(worker);
        return;
    }
    STAILQ_REMOVE_HEAD(&scatter->to_send, to_send);
    worker->block = block;
}

static hermes_status dispatch(struct scatter *scatter)
{
    for (struct worker *worker; (worker = STAILQ_FIRST(&scatter->idle));) {
        if (STAILQ_EMPTY(&scatter->to_send))
            TRY(cut_block(scatter));
        if (STAILQ_EMPTY(&scatter->to_send))
            break;
        STAILQ_REMOVE_HEAD(&scatter->idle, idle);
        if (hermes_now_ms() - worker->keyed_ms < REKEY_MS)
            assign(scatter, worker);
        else
            TRY(ccbke_start_rekey(scatter->setup.controller, worker->node));
    }
    return HERMES_OK;
}

static hermes_status write_results(struct scatter *scatter)
{
    for (struct block *block; (block = STAILQ_FIRST(&scatter->in_order)) && block->is_done;) {
        TRY(hermes_file_write_all(scatter->output, "the results", hermes_buffer_bytes(&block->bytes)));
        scatter->blocks_written++;
        scatter->bytes_done += block->input_size;
        cli_progress(scatter->job, scatter->bytes_done, scatter->bytes_in_all);
        STAILQ_REMOVE_HEAD(&scatter->in_order, in_order);
        block_free(block);
    }
    return HERMES_OK;
}

static hermes_status take_result(struct worker *worker, const struct graphene_response *response)
{
    struct scatter *scatter = worker->scatter;
    struct block *block = TAKE(worker->block);
    struct hermes_bytes result;

    if (reply_read(&result, response) != HERMES_OK) {
        note_failure(worker);
        REQUIRE(scatter->idempotent, HERMES_ERR_UNKNOWN_OUTCOME,
                "block %" PRIu64 " failed on %s, and only --idempotent lets another node run it", block->number,
                name_of(scatter, worker));
        REQUIRE(++block->tries < TRIES, HERMES_ERR_LIMIT, "block %" PRIu64 " failed on %d nodes", block->number, TRIES);
        STAILQ_INSERT_HEAD(&scatter->to_send, block, to_send);
        return HERMES_OK;
    }
    hermes_buffer_free(&block->bytes);
    hermes_write(&block->bytes, result.data, result.size);
    TRY(hermes_buffer_status(&block->bytes));
    block->is_done = true;
    worker->blocks_done++;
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
    worker->keyed_ms = hermes_now_ms();
    STAILQ_INSERT_TAIL(&scatter->idle, worker, idle);
    if (STAILQ_FIRST(&scatter->idle) == worker) /* otherwise there is nothing to hand out yet */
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
    scatter->blocks_cut = scatter->blocks_written = scatter->bytes_done = 0;
    scatter->bytes_in_all = fstat(input, &info) == 0 && S_ISREG(info.st_mode) ? (uint64_t)info.st_size : 0;
    STAILQ_INIT(&scatter->idle);
    for (size_t node = 0; node < scatter->count; node++)
        TRY(ccbke_start_rekey(scatter->setup.controller, node));

    while (!cutter_is_done(&scatter->cutter) || !STAILQ_EMPTY(&scatter->in_order)) {
        /* While input is slow nothing waits on the loop, but revocations still arrive there. */
        REQUIRE(event_base_loop(scatter->setup.base, EVLOOP_NONBLOCK) >= 0, HERMES_ERR_SYSTEM,
                "cannot run the event loop");
        hermes_status status = ccbke_wait(scatter->setup.controller, hermes_now_ms() + TURN_MS);
        if (status != HERMES_ERR_TIMEOUT)
            TRY(status);
        bool stranded = status == HERMES_OK && STAILQ_EMPTY(&scatter->idle);
        go_on(scatter, HERMES_OK);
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
        cli_note("%s ran %" PRIu64 " block%s%s%s", name_of(scatter, worker), worker->blocks_done,
                 worker->blocks_done == 1 ? "" : "s", failure ? "; failed: " : "", failure ? failure : "");
    }
    hermes_error_set("%s", message ? message : "out of memory");
}

static void scatter_free(struct scatter *scatter)
{
    setup_free(&scatter->setup);
    for (struct block *block; (block = STAILQ_FIRST(&scatter->in_order));) {
        STAILQ_REMOVE_HEAD(&scatter->in_order, in_order);
        block_free(block);
    }
    for (size_t i = 0; i < scatter->count; i++)
        free(scatter->workers[i].failure);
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
        {"idempotent", OPTION_IDEMPOTENT, NULL, 0, "A block may run twice, so a failed node's goes to another"},
        {"job-timeout", OPTION_JOB_TIMEOUT, "TIME", 0, "For each block; default 10m"},
        {0}};
    static const struct argp argp = {options, parse, "ROSTER [FILE]",
                                     "Sends the blocks of FILE, or of the standard input, to the nodes' handlers, and "
                                     "writes the results to the standard output in order.",
                                     controller_children};
    CLEANUP(scatter_free) struct scatter scatter = {.job_ms = USUAL_JOB_MS, .cutter.block_size = USUAL_BLOCK_SIZE};

    STAILQ_INIT(&scatter.in_order);
    STAILQ_INIT(&scatter.to_send);
    argp_parse(&argp, argc, argv, 0, NULL, &scatter);
    hermes_status status = run(&scatter);
    report(&scatter);
    return cli_finish(status);
}
