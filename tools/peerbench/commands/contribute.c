/* contribute: reads the whole file first, and then submits to each KPI or attends its round, all at once. */
#include <stdio.h>
#include <string.h>

#include <hermes/clock.h>

#include "commands/commands.h"
#include "commands/consent.h"
#include "commands/review.h"
#include "common/threads.h"
#include "member/attend.h"
#include "member/home.h"
#include "member/results.h"
#include "member/share_keys.h"
#include "member/visit.h"

struct job {
    const struct arguments *arguments;
    struct paillier_kpi kpi;
    struct own_value chosen;
    uint8_t shown_key[PAILLIER_HASH_SIZE];
    char label[PAILLIER_NAME_SIZE + PAILLIER_PERIOD_TEXT_SIZE];
    struct home *home;
    uint16_t present; /* as last told to the user */
    bool out_of_touch;
    bool failed;
};

static hermes_status store_ledger(void *context, const struct paillier_ledger *ledger)
{
    const struct job *job = context;

    return home_store_ledger(job->home, &job->kpi, ledger, job->chosen);
}

static hermes_status observe(void *context, const struct news *news)
{
    struct job *job = context;

    if (!news && !job->out_of_touch)
        cli_note("%s: %s; trying again", job->label, hermes_error_message());
    job->out_of_touch = !news;
    if (!news)
        return HERMES_OK;
    if (news->kind == NEWS_WAIT && news->present < news->expected && news->present != job->present) {
        cli_note("%s: waiting, with %u of %u members here; keep this running", job->label, news->present,
                 news->expected);
        job->present = news->present;
    }
    return news->roll_serial > job->home->roll.serial ? home_sync(job->home) : HERMES_OK;
}

static hermes_status confirm(struct job *job, bool spent_before)
{
    struct home *home = job->home;
    struct paillier_trust trust = roll_trust(&home->roll);
    struct paillier_summary summary;
    bool contributed;
    bool known;
    int64_t value;

    TRY(results_next(home->link, &trust, home->identity->keys.sign, &job->kpi, job->chosen.period, &summary,
                     &contributed));
    REQUIRE(contributed && summary.period == job->chosen.period, HERMES_ERR_STALE, "%s",
            spent_before ? "this member has agreed to open this period or a later one, so it cannot contribute again, "
                           "and the provider has no result with its value"
                         : "the provider has no result with this member's value");
    TRY(home_recall(home, &job->kpi, job->chosen.period, &known, &value));
    REQUIRE(!known || value == job->chosen.value, HERMES_ERR_STALE,
            "another value was contributed before, and a period is computed only once");
    printf("%s: %s, with %u members\n", job->label, spent_before ? "contributed before" : "contributed", summary.count);
    return HERMES_OK;
}

static hermes_status take_part(struct job *job)
{
    AUTO_HOME struct home home = {0};
    AUTO_CLOSE int lock = -1;
    struct attendance attendance = {.kpi = job->kpi,
                                    .period = job->chosen.period,
                                    .value = job->chosen.value,
                                    .deadline_ms = hermes_now_ms() + job->arguments->wait_ms,
                                    .context = job,
                                    .store = store_ledger,
                                    .observe = observe};

    job->home = &home;
    TRY(home_open(&home, job->arguments->folder));
    TRY(home_claim_ledger(&home, &job->kpi, &attendance.ledger, &lock));
    TRY(home_sync(&home));
    attendance.link = home.link;
    attendance.identity = home.identity;
    attendance.roll = &home.roll;

    bool spent = attendance.ledger.spent_until > attendance.period;
    if (!spent)
        TRY(attend(&attendance));
    return confirm(job, spent);
}

static hermes_status submit(const struct job *job)
{
    AUTO_HOME struct home home = {0};
    AUTO_BUFFER struct hermes_buffer report = {0};

    TRY(home_open(&home, job->arguments->folder));
    TRY(home_sync(&home));
    TRY(visit_submit(&home, &job->kpi, job->chosen, job->shown_key, &report));
    return print_result(&report);
}

/* One KPI's failure does not stop the others. */
static void conclude(struct job *job, hermes_status status)
{
    job->failed = status != HERMES_OK;
    if (job->failed)
        cli_note("%s: %s", job->label, hermes_error_message());
}

static hermes_status run_job(void *context, size_t index)
{
    struct job *job = (struct job *)context + index;

    if (!job->failed)
        conclude(job, job->kpi.tallied ? submit(job) : take_part(job));
    return HERMES_OK;
}

static hermes_status prepare_jobs(const struct arguments *arguments, struct hermes_buffer *jobs)
{
    AUTO_BUFFER struct hermes_buffer reviewed = {.secret = true};
    char period[PAILLIER_PERIOD_TEXT_SIZE];

    TRY(review_file(arguments, &reviewed));
    for (size_t i = 0; i < reviewed.size / sizeof(struct contribution); i++) {
        const struct contribution *contribution = (const struct contribution *)reviewed.data + i;
        struct job job = {.arguments = arguments, .kpi = contribution->kpi, .chosen = contribution->chosen};
        memcpy(job.shown_key, contribution->shown_key, sizeof job.shown_key);
        snprintf(job.label, sizeof job.label, "%s %s", job.kpi.name,
                 paillier_period_format(&job.kpi, job.chosen.period, period));
        hermes_write(jobs, &job, sizeof job);
    }
    return hermes_buffer_status(jobs);
}

/* Whatever needs the terminal comes before the threads. A provider that cannot be reached is the jobs' to report. */
static hermes_status check_in_and_ask(const struct arguments *arguments, struct job *jobs, size_t count)
{
    AUTO_HOME struct home home = {0};

    TRY(home_open(&home, arguments->folder));
    TRY(share_keys_erase_old(&home));
    if (home_sync(&home) == HERMES_OK)
        TRY(visit_check_in_everywhere(&home));
    for (size_t i = 0; i < count; i++)
        conclude(&jobs[i], consent_require(&home, &jobs[i].kpi, arguments));
    return HERMES_OK;
}

static hermes_status contribute(const struct arguments *arguments)
{
    AUTO_BUFFER struct hermes_buffer prepared = {.secret = true};
    size_t failures = 0;

    TRY(prepare_jobs(arguments, &prepared));
    if (arguments->dry_run)
        return HERMES_OK;
    struct job *jobs = (struct job *)prepared.data;
    size_t count = prepared.size / sizeof *jobs;
    TRY(check_in_and_ask(arguments, jobs, count));
    TRY(threads_run(count, run_job, jobs, NULL));
    for (size_t i = 0; i < count; i++)
        failures += jobs[i].failed;
    REQUIRE(failures == 0, HERMES_ERR_DENIED, "%zu of %zu contributions failed", failures, count);
    return HERMES_OK;
}

COMMAND(command_contribute, contribute, "FILE.csv",
        "Contributes one period of each of your KPIs, and checks in for the periods that have closed. Run it again to "
        "correct a value. Only for a KPI with exact ranks does it wait for your peers.",
        0,
        WITH_OPTION(HOME) | WITH_OPTION(KPI) | WITH_REVIEW_OPTIONS | WITH_OPTION(WAIT) |
            WITH_OPTION(ACCEPT_EXACT_RANKS))
