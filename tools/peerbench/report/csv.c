/* The provider's results as one table, with the same columns for every kind of KPI. */
#include <math.h>
#include <string.h>

#include "report/report.h"

/* Quoted, and behind an apostrophe if a spreadsheet would take it for a formula. */
static void write_text(struct hermes_buffer *out, const char *text)
{
    hermes_write_format(out, "\"%s", text[0] && strchr("=+-@", text[0]) ? "'" : "");
    for (; *text; text++)
        hermes_write(out, *text == '"' ? "\"\"" : text, *text == '"' ? 2 : 1);
    hermes_write_format(out, "\"");
}

static void write_row(struct hermes_buffer *out, const struct outcome *outcome)
{
    static const enum figure ranged[] = {FIGURE_BOTTOM_QUARTILE, FIGURE_MEDIAN, FIGURE_TOP_QUARTILE};
    const struct paillier_kpi *kpi = &outcome->summary.kpi;
    char text[FIGURE_TEXT_SIZE];

    write_text(out, kpi->name);
    hermes_write_format(out, ",");
    write_text(out, kpi->unit);
    hermes_write_format(out, ",%s,%u,%u", paillier_period_format(kpi, outcome->summary.period, text), outcome->group,
                        outcome->summary.count);
    for (enum figure figure = 0; figure < FIGURE_OWN; figure++)
        hermes_write_format(out, ",%s", isnan(figure_value(outcome, figure)) ? "" : figure_text(outcome, figure, text));
    for (size_t i = 0; i < COUNT_OF(ranged); i++) {
        struct range range = figure_range(outcome, ranged[i]);
        hermes_write_format(out, ",%s", range.has_from ? value_text(kpi, range.from, text) : "");
        hermes_write_format(out, ",%s", range.has_to ? value_text(kpi, range.to, text) : "");
    }
    hermes_write_format(out, "\r\n");
}

void csv_write_results(struct hermes_buffer *out, const struct series *series, size_t count)
{
    hermes_write_format(out, "kpi,unit,period,group,count,mean,variance,best,median,top_quartile,bottom_quartile_from,"
                             "bottom_quartile_to,median_from,median_to,top_quartile_from,top_quartile_to\r\n");
    for (size_t i = 0; i < count; i++)
        for (size_t period = 0; period < series[i].count; period++)
            write_row(out, &series[i].outcomes[period]);
}
