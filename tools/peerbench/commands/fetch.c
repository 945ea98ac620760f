#include <hermes/file.h>

#include "commands/commands.h"
#include "member/home.h"
#include "member/results.h"
#include "member/share_keys.h"
#include "member/visit.h"
#include "report/report.h"

static hermes_status fetch_series(struct home *home, struct series *series)
{
    struct paillier_trust trust = roll_trust(&home->roll);

    if (series->kpi.tallied) {
        TRY(visit_collect(home, &series->kpi));
        return visit_results(home, series);
    }
    for (uint32_t period = 0;;) {
        struct outcome outcome = {0};
        TRY(results_next(home->link, &trust, home->identity->keys.sign, &series->kpi, period, &outcome.summary,
                         &outcome.contributed));
        if (outcome.summary.count == 0)
            return HERMES_OK;
        TRY(home_recall(home, &series->kpi, outcome.summary.period, &outcome.has_own, &outcome.own));
        TRY(series_append(series, &outcome));
        period = outcome.summary.period + 1;
    }
}

static hermes_status save_page(const struct home *home, const struct collection *collection, const char *path)
{
    const struct roll_member *member = roll_find(&home->roll, home->identity->keys.sign);
    AUTO_BUFFER struct hermes_buffer page = {0};

    html_write(&page, member ? member->name : "This member", collection->series, collection->count);
    TRY(hermes_buffer_status(&page));
    return hermes_file_replace(path, hermes_buffer_bytes(&page), 0600);
}

static hermes_status fetch(const struct arguments *arguments)
{
    AUTO_HOME struct home home = {0};
    AUTO_BUFFER struct hermes_buffer found = {0};
    AUTO_BUFFER struct hermes_buffer result = {0};
    CLEANUP(collection_free) struct collection collection = {0};

    TRY(home_open(&home, arguments->folder));
    TRY(share_keys_erase_old(&home));
    TRY(home_kpis(&home, arguments->kpis.items, arguments->kpis.count, &found));
    TRY(home_sync(&home));
    TRY(visit_check_in_everywhere(&home));

    const struct paillier_kpi *kpis = (const struct paillier_kpi *)found.data;
    size_t count = found.size / sizeof *kpis;
    collection.series = calloc(count, sizeof *collection.series);
    REQUIRE_MEMORY(collection.series);
    collection.count = count;
    for (size_t i = 0; i < count; i++) {
        collection.series[i].kpi = kpis[i];
        TRY(fetch_series(&home, &collection.series[i]));
    }

    if (arguments->html)
        TRY(save_page(&home, &collection, arguments->html));
    if (arguments->json)
        TRY(json_write(&result, collection.series, count));
    else
        table_write(&result, collection.series, count);
    return print_result(&result);
}

COMMAND(command_fetch, fetch, NULL,
        "Checks in for the periods that have closed, and fetches and verifies your peer groups' statistics. No other "
        "member need be online.",
        0, WITH_OPTION(HOME) | WITH_OPTION(KPI) | WITH_OPTION(JSON) | WITH_OPTION(HTML))
