#include <string.h>

#include "commands/commands.h"
#include "commands/dialogue.h"
#include "report/report.h"
#include "sheet/figures.h"
#include "sheet/text.h"
#include "simulation.h"

static hermes_status simulate_file(const struct arguments *arguments)
{
    AUTO_BUFFER struct hermes_buffer text = {0};
    AUTO_BUFFER struct hermes_buffer values = {0};
    AUTO_BUFFER struct hermes_buffer out = {0};
    struct simulation simulation = {.kpi = arguments->kpi, .show_progress = true};
    struct simulation_result result;
    struct answers answers = dialogue_answers(arguments);
    const char *path = arguments->words[0];

    REQUIRE(arguments->kpis.count == 1, HERMES_ERR_INVALID, "a simulation takes one --kpi");
    memcpy(simulation.kpi.name, "simulated", sizeof "simulated");
    TRY(text_load(&text, path, &answers));
    TRY_IN(
        figures_of_companies(hermes_buffer_bytes(&text), arguments->kpis.items[0], &answers, &simulation.kpi, &values),
        "%s", path);
    simulation.values = (const int64_t *)values.data;
    simulation.count = values.size / sizeof *simulation.values;
    TRY(simulate(&simulation, &result));

    struct outcome outcome = {.summary = result.summary};
    if (arguments->json)
        TRY(json_write_summary(&out, &outcome));
    else
        table_write_summary(&out, &outcome);
    return print_result(&out);
}

COMMAND(command_simulate, simulate_file, "FILE.csv",
        "Treats each row as a company, and runs the real protocol among them over loopback, as one peer group.",
        WITH_OPTION(KPI), WITH_OPTION(JSON) | WITH_SHEET_OPTIONS | WITH_OPTION(LOWER_IS_BETTER) | WITH_OPTION(BITS))
