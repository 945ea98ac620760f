#include <stdio.h>

#include <hermes/clock.h>

#include "admin/admin_commands.h"
#include "admin/status/report.h"
#include "admin/survey.h"

enum {
    OPTION_JSON = OPTION_OWN,
    OPTION_CHECK,
    OPTION_WARN_EXPIRY,
    OPTION_ALL,
};

enum {
    DEFAULT_NOTICE_S = 14 * 24 * 3600
};

struct request {
    struct hermes_buffer keys; /* a list of names; empty for all */
    bool all;
    bool json;
    bool check;
    uint64_t expiry_notice;
};

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    struct request *request = state->input;

    if (key == ARGP_KEY_ARG)
        hermes_write_format(&request->keys, "%s,", text);
    else if (key == OPTION_ALL)
        request->all = true;
    else if (key == OPTION_JSON)
        request->json = true;
    else if (key == OPTION_CHECK)
        request->check = true;
    else if (key == OPTION_WARN_EXPIRY)
        request->expiry_notice = cli_duration_ms(state, "--warn-expiry", text) / 1000;
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static const struct usage usage = {
    .arguments = "[KEY...]",
    .about =
        "Shows what needs attention, and sums up the nodes, keys and clients. For the keys that you name, it shows "
        "their shares and grants. Needs no passphrase.\v"
        "With --check, the exit code is 0 if all is well, 1 for a warning, 2 if it is critical, and 3 if the state "
        "is unknown. Otherwise it is 0 whenever there is a report.",
    .parses_words = true,
    .options =
        (const struct argp_option[]){
            {"all", OPTION_ALL, 0, 0, "show the shares and grants of every key"},
            {"json", OPTION_JSON, 0, 0, "print JSON"},
            {"check", OPTION_CHECK, 0, 0, "act as a Nagios plugin"},
            {"warn-expiry", OPTION_WARN_EXPIRY, "TIME", 0, "warn so long before a grant expires (default 14d)"},
            {0},
        },
    .parser = parse_option,
};

static hermes_status show(enum severity *worst, const struct options *options, const struct request *request)
{
    const char *names = (const char *)request->keys.data;
    AUTO_KEY_SET struct key_set chosen = {0};
    CLUSTER(cluster);

    TRY(hermes_buffer_status(&request->keys));
    TRY(cluster_open(&cluster, options, ACCESS_READ));

    /* Also for one key: what may be done to a node depends on all that it holds. */
    TRY(survey(&cluster, (struct selection){.everything = true}));
    if (names)
        TRY(survey_pick(&chosen, &cluster, names));

    CLEANUP(findings_clear)
    struct findings findings = {.now = hermes_unix_time(), .expiry_notice = request->expiry_notice};
    AUTO(json_decref) json_t *report = report_cluster(&cluster, names ? &chosen : NULL, &findings);
    REQUIRE(report && !findings.short_of_memory, HERMES_ERR_MEMORY, "out of memory");
    *worst = findings.worst;
    if (request->json) {
        json_dumpf(report, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(10));
        putchar('\n');
    } else if (request->check) {
        report_print_check(report, &findings);
    } else if (names || request->all) {
        report_print_detail(report);
    } else {
        TRY(report_print_summary(report, &findings));
    }

    /* Remembering new nodes lets the folder outlive all that it was made with. */
    if (folder_try_lock(&cluster.folder) && cluster_save(&cluster) != HERMES_OK)
        cli_warn("%s", hermes_error_message());
    return HERMES_OK;
}

int command_status(int argc, char **argv)
{
    struct request request = {.expiry_notice = DEFAULT_NOTICE_S};
    enum severity worst = SEVERITY_UNKNOWN;
    struct options options;

    options_parse(&options, &usage, &request, argc, argv);
    AUTO_BUFFER struct hermes_buffer keys = request.keys;
    if (request.all && keys.size)
        return usage_error(argv[0], "name keys or give --all, not both");

    hermes_status status = show(&worst, &options, &request);
    if (!request.check)
        return cli_finish(status);
    if (status != HERMES_OK)
        printf("HERMES UNKNOWN - %s\n", hermes_error_message());
    return (int)worst;
}
