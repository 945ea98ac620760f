#include "commands/arguments.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include <hermes/clock.h>
#include <hermes/file.h>
#include <hermes/paillier_groups.h>
#include <hermes/paillier_tally.h>

enum {
    FIRST_KEY = 0x100,
    MAX_GROUP_SIZE = 256, /* so that a group is split before it has too many contributors */
    MINUTE_MS = 60 * 1000,
    DAY_MS = 24 * 60 * MINUTE_MS
};

static const struct {
    const char *name, *value, *help;
} known[OPTIONS] = {
    [OPTION_HOME] = {"home", "DIR", "Your folder (default: $PEERBENCH_HOME, or ~/.peerbench)"},
    [OPTION_STATE] = {"state", "DIR", "The provider's folder"},
    [OPTION_AUTHORITY] = {"authority", "TOKEN", "The authority's token, which you got from the authority itself"},
    [OPTION_ROLL] = {"roll", "FILE", "The authority's roll; needed the first time, and if the provider moves"},
    [OPTION_KPI] = {"kpi", "NAME", "The KPI, which is also the name of its column"},
    [OPTION_TRAIT] = {"trait", "NAME=NUMBER", "A public fact by which peers are chosen; repeat it for each"},
    [OPTION_PERIOD] = {"period", "PERIOD", "Such as 2026, 2026-Q3 or 2026-07 (default: the last finished one)"},
    [OPTION_DECIMAL_MARK] = {"decimal-mark", "MARK", "point or comma, for a file that leaves it open"},
    [OPTION_ENCODING] = {"encoding", "NAME", "The file's encoding, such as windows-1252 (default: UTF-8)"},
    [OPTION_PERCENT] = {"percent", "WORD", "points if 6.25 stands for 6.25%, or fraction if 0.0625 does"},
    [OPTION_DATE_ORDER] = {"date-order", "WORD", "day-first or month-first, for a date such as 01/07/2026"},
    [OPTION_PERIOD_COLUMN] = {"period-column", "NAME", "The column that holds the periods"},
    [OPTION_SKIP_ROW] = {"skip-row", "N,N", "Leave these rows of the file out"},
    [OPTION_KEEP_ROW] = {"keep-row", "N,N", "Take these rows as they stand, although they are in doubt"},
    [OPTION_YES] = {"yes", NULL, "Send without asking first"},
    [OPTION_DRY_RUN] = {"dry-run", NULL, "Print what would be sent, and stop"},
    [OPTION_WAIT] = {"wait", "TIME", "Give up after this long (default: 7 days)"},
    [OPTION_JSON] = {"json", NULL, "Print JSON"},
    [OPTION_HTML] = {"html", "FILE", "Also write a report with charts"},
    [OPTION_DECIMALS] = {"decimals", "N", "Digits after the decimal mark, 0 to 12"},
    [OPTION_FREQUENCY] = {"frequency", "WORD", "monthly, quarterly or yearly"},
    [OPTION_LOWER_IS_BETTER] = {"lower-is-better", NULL, "Rank from the highest value down to the lowest"},
    [OPTION_QUARTILE_MEAN] = {"quartile-mean", NULL, "Give the top quarter's mean, not the value at which it starts"},
    [OPTION_TRAITS] = {"traits", "A,B", "Public facts by which members are grouped, such as employees"},
    [OPTION_GROUP_SIZE] = {"group-size", "N",
                           "The least size of groups, 8 to 120, or 256 with exact ranks (default: 12)"},
    [OPTION_THRESHOLD_KEY] = {"threshold-key", NULL, "Split each group's key among its members (the default)"},
    [OPTION_EXACT_RANKS] = {"exact-ranks", NULL, "Give exact ranks, at a risk that each member must accept"},
    [OPTION_ACCEPT_EXACT_RANKS] = {"accept-exact-ranks", NULL,
                                   "Accept the risks of a KPI with exact ranks, or from before release 0.4.0"},
    [OPTION_UNIT] = {"unit", "TEXT", "Such as % or EUR"},
    [OPTION_BUCKETS] = {"buckets", "A,B",
                        "Values at which buckets begin, which give the median and quartiles as ranges"},
    [OPTION_CLOSES_AFTER] = {"closes-after", "TIME",
                             "Whole days from a period's end to its closing date (default: 30 days)"},
    [OPTION_COLLUDERS] = {"colluders", "N",
                          "Members that each key withstands together with the provider (default: as before, or 3)"},
    [OPTION_CSV] = {"csv", NULL, "Print CSV"},
    [OPTION_BITS] = {"bits", "N", "The size of Paillier keys: 2048 (default) or 3072"},
    [OPTION_VALID] = {"valid", "TIME", "How long the new roll holds (default: 365 days)"},
    [OPTION_LISTEN] = {"listen", "HOST:PORT", "Where to serve members"},
    [OPTION_GATHER] = {"gather", "TIME", "How long a round waits for its last members (default: 1 day)"},
    [OPTION_STEP_TIMEOUT] = {"step-timeout", "TIME", "How long a step waits for its last answer (default: 2 min)"},
};

struct parsing {
    const struct usage *usage;
    struct arguments arguments;
    uint64_t given;
    char default_home[PATH_MAX];
};

/* Returns the index of the word among choices that end with NULL. */
static size_t choose(const struct argp_state *state, const char *option, const char *word, const char *const *choices)
{
    char list[128] = "";

    for (size_t i = 0; choices[i]; i++) {
        if (strcasecmp(word, choices[i]) == 0)
            return i;
        snprintf(list + strlen(list), sizeof list - strlen(list), "%s%s", i ? " or " : "", choices[i]);
    }
    argp_error(state, "%s takes %s, not \"%s\"", option, list, word);
    return 0;
}

#define CHOICES(...) ((const char *const[]){__VA_ARGS__, NULL})

static void append(const struct argp_state *state, const char *option, struct text_list *list, const char *text)
{
    if (list->count == MAX_REPEATS || !*text)
        argp_error(state, "%s takes a name, at most %d times", option, MAX_REPEATS);
    else
        list->items[list->count++] = text;
}

static void append_rows(const struct argp_state *state, const char *option, struct row_list *list, const char *text)
{
    AUTO_FREE char *copy = strdup(text);

    for (char *rest = copy, *number; (number = strsep(&rest, ","));) {
        if (list->count == MAX_LISTED_ROWS)
            argp_error(state, "%s takes at most %d rows", option, MAX_LISTED_ROWS);
        else
            list->numbers[list->count++] = (uint32_t)cli_number(state, option, number, 1, UINT32_MAX);
    }
}

/* False if the option is none of those that answer a question about a sheet. */
static bool take_answer(const struct argp_state *state, struct answers *to, enum option_name name, const char *option,
                        const char *text)
{
    if (name == OPTION_DECIMAL_MARK)
        to->decimal_mark = ".,"[choose(state, option, text, CHOICES("point", "comma"))];
    else if (name == OPTION_ENCODING || name == OPTION_PERIOD_COLUMN)
        *(name == OPTION_ENCODING ? &to->encoding : &to->period_column) = text;
    else if (name == OPTION_PERCENT)
        to->percent = choose(state, option, text, CHOICES("points", "fraction")) ? PERCENT_FRACTION : PERCENT_POINTS;
    else if (name == OPTION_DATE_ORDER)
        to->date_order = choose(state, option, text, CHOICES("day-first", "month-first")) ? MONTH_FIRST : DAY_FIRST;
    else if (name == OPTION_SKIP_ROW || name == OPTION_KEEP_ROW)
        append_rows(state, option, name == OPTION_SKIP_ROW ? &to->skipped : &to->kept, text);
    else
        return false;
    return true;
}

static void take_option(const struct argp_state *state, struct arguments *to, enum option_name name, const char *text)
{
    static const enum paillier_frequency frequencies[] = {PAILLIER_MONTHLY, PAILLIER_QUARTERLY, PAILLIER_YEARLY};
    const char **const texts[OPTIONS] = {
        [OPTION_HOME] = &to->folder,        [OPTION_STATE] = &to->folder,          [OPTION_AUTHORITY] = &to->authority,
        [OPTION_ROLL] = &to->roll,          [OPTION_PERIOD] = &to->answers.period, [OPTION_HTML] = &to->html,
        [OPTION_TRAITS] = &to->trait_names, [OPTION_LISTEN] = &to->listen,         [OPTION_UNIT] = &to->unit,
        [OPTION_BUCKETS] = &to->buckets};
    bool *const flags[OPTIONS] = {[OPTION_JSON] = &to->json,
                                  [OPTION_YES] = &to->yes,
                                  [OPTION_DRY_RUN] = &to->dry_run,
                                  [OPTION_LOWER_IS_BETTER] = &to->kpi.lower_is_better,
                                  [OPTION_QUARTILE_MEAN] = &to->kpi.quartile_mean,
                                  [OPTION_THRESHOLD_KEY] = &to->kpi.threshold,
                                  [OPTION_EXACT_RANKS] = &to->exact_ranks,
                                  [OPTION_ACCEPT_EXACT_RANKS] = &to->accept_exact_ranks,
                                  [OPTION_CSV] = &to->csv};
    uint64_t *const durations[OPTIONS] = {[OPTION_WAIT] = &to->wait_ms,
                                          [OPTION_VALID] = &to->valid_ms,
                                          [OPTION_CLOSES_AFTER] = &to->closes_after_ms,
                                          [OPTION_GATHER] = &to->gather_ms,
                                          [OPTION_STEP_TIMEOUT] = &to->step_ms};
    char option[32];

    snprintf(option, sizeof option, "--%s", known[name].name);
    if (take_answer(state, &to->answers, name, option, text))
        return;
    if (texts[name])
        *texts[name] = text;
    else if (flags[name])
        *flags[name] = true;
    else if (durations[name])
        *durations[name] = cli_duration_ms(state, option, text);
    else if (name == OPTION_KPI || name == OPTION_TRAIT)
        append(state, option, name == OPTION_KPI ? &to->kpis : &to->traits, text);
    else if (name == OPTION_FREQUENCY)
        to->kpi.frequency = frequencies[choose(state, option, text, CHOICES("monthly", "quarterly", "yearly"))];
    else if (name == OPTION_BITS)
        to->kpi.key_bits =
            choose(state, option, text, CHOICES("2048", "3072")) ? PAILLIER_LARGE_BITS : PAILLIER_DEFAULT_BITS;
    else if (name == OPTION_DECIMALS)
        to->kpi.decimals = (uint8_t)cli_number(state, option, text, 0, PAILLIER_MAX_DECIMALS);
    else if (name == OPTION_GROUP_SIZE)
        to->group_size = cli_number(state, option, text, PAILLIER_MIN_CONTRIBUTORS, MAX_GROUP_SIZE);
    else
        to->colluders = (uint16_t)cli_number(state, option, text, PAILLIER_MIN_COLLUDERS, PAILLIER_MAX_HOLDERS);
}

static size_t count_words(const struct usage *usage)
{
    return !usage->words ? 0 : strchr(usage->words, ' ') ? MAX_WORDS : 1;
}

static void finish(const struct argp_state *state, struct parsing *parsing)
{
    const struct usage *usage = parsing->usage;
    const char *user_home = getenv("HOME");

    if (state->arg_num < count_words(usage))
        argp_error(state, "it needs %s", usage->words);
    for (enum option_name name = 0; name < OPTIONS; name++)
        if ((usage->required & ~parsing->given) >> name & 1)
            argp_error(state, "it needs --%s %s", known[name].name, known[name].value);
    if (parsing->arguments.folder || !(usage->optional & WITH_OPTION(HOME)))
        return;
    parsing->arguments.folder = getenv("PEERBENCH_HOME");
    if (parsing->arguments.folder)
        return;
    if (!user_home || hermes_path_join(parsing->default_home, user_home, ".peerbench") != HERMES_OK)
        argp_error(state, "it needs --home DIR");
    parsing->arguments.folder = parsing->default_home;
}

static error_t parse(int key, char *text, struct argp_state *state)
{
    struct parsing *parsing = state->input;

    if (key >= FIRST_KEY && key < FIRST_KEY + OPTIONS) {
        parsing->given |= UINT64_C(1) << (key - FIRST_KEY);
        take_option(state, &parsing->arguments, key - FIRST_KEY, text);
    } else if (key == ARGP_KEY_ARG && state->arg_num < count_words(parsing->usage)) {
        parsing->arguments.words[state->arg_num] = text;
    } else if (key == ARGP_KEY_END) {
        finish(state, parsing);
    } else {
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

int arguments_run(int argc, char **argv, const struct usage *usage)
{
    struct argp_option options[OPTIONS + 1] = {0};
    struct argp argp = {options, parse, usage->words, usage->about};
    struct parsing parsing = {.usage = usage,
                              .arguments = {.kpi = {.frequency = PAILLIER_YEARLY, .key_bits = PAILLIER_DEFAULT_BITS},
                                            .trait_names = "",
                                            .unit = "",
                                            .closes_after_ms = HERMES_NEVER,
                                            .group_size = PAILLIER_DEFAULT_GROUP_SIZE,
                                            .wait_ms = 7ULL * DAY_MS,
                                            .valid_ms = 365ULL * DAY_MS,
                                            .gather_ms = DAY_MS,
                                            .step_ms = 2ULL * MINUTE_MS}};
    size_t count = 0;

    for (int name = 0; name < OPTIONS; name++)
        if ((usage->required | usage->optional) >> name & 1)
            options[count++] =
                (struct argp_option){known[name].name, FIRST_KEY + name, known[name].value, 0, known[name].help};
    if (argp_parse(&argp, argc, argv, 0, NULL, &parsing) != 0)
        return CLI_USAGE;
    return cli_finish(usage->run(&parsing.arguments));
}

hermes_status print_result(const struct hermes_buffer *result)
{
    TRY(hermes_buffer_status(result));
    return hermes_file_write_all(STDOUT_FILENO, "the result", hermes_buffer_bytes(result));
}
