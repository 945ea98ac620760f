#include <string.h>

#include "report/report.h"

static int column_width(const struct series *series, enum figure figure)
{
    size_t width = strlen(figure_title(&series->kpi, figure));
    char text[FIGURE_TEXT_SIZE];

    for (size_t i = 0; i < series->count; i++) {
        size_t length = strlen(figure_text(&series->outcomes[i], figure, text));
        width = length > width ? length : width;
    }
    return (int)width;
}

static bool is_providers(const struct series *series)
{
    return series->outcomes[0].group != 0;
}

/* The titles, if the outcome is NULL. */
static void write_figures(struct hermes_buffer *out, const struct series *series, const int *widths,
                          const struct outcome *outcome)
{
    char text[FIGURE_TEXT_SIZE];

    for (const enum figure *figure = figure_order; figure < figure_order + FIGURES; figure++)
        if (figure_exists(&series->kpi, *figure) && (*figure != FIGURE_OWN || !is_providers(series)))
            hermes_write_format(out, "  %*s", widths[*figure],
                                outcome ? figure_text(outcome, *figure, text) : figure_title(&series->kpi, *figure));
}

static void write_series(struct hermes_buffer *out, const struct series *series)
{
    char period[PAILLIER_PERIOD_TEXT_SIZE];
    int widths[FIGURES];

    hermes_write_format(out, "%s%s%s (%s is better)\n", series->kpi.name, *series->kpi.unit ? " in " : "",
                        series->kpi.unit, series->kpi.lower_is_better ? "lower" : "higher");
    if (series->count == 0) {
        hermes_write_format(out, "No results yet.\n");
        return;
    }
    for (enum figure figure = 0; figure < FIGURES; figure++)
        widths[figure] = column_width(series, figure);
    hermes_write_format(out, "Period%s   Peers", is_providers(series) ? "   Group" : "");
    write_figures(out, series, widths, NULL);
    hermes_write_format(out, "\n");
    for (const struct outcome *outcome = series->outcomes; outcome < series->outcomes + series->count; outcome++) {
        hermes_write_format(out, "%-7s", paillier_period_format(&series->kpi, outcome->summary.period, period));
        if (is_providers(series))
            hermes_write_format(out, "  %5u ", outcome->group);
        hermes_write_format(out, "  %5u", outcome->summary.count);
        write_figures(out, series, widths, outcome);
        hermes_write_format(out, "%s%s%s\n", outcome->has_own ? "  " : "", outcome_position(outcome),
                            outcome->contributed || is_providers(series) ? "" : "  (without your value)");
    }
}

void table_write(struct hermes_buffer *out, const struct series *series, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        hermes_write_format(out, "%s", i > 0 ? "\n" : "");
        write_series(out, &series[i]);
    }
}

void table_write_summary(struct hermes_buffer *out, const struct outcome *outcome)
{
    char text[FIGURE_TEXT_SIZE];

    hermes_write_format(out, "%-13s %u\n", "Companies", outcome->summary.count);
    for (enum figure figure = 0; figure < FIGURE_OWN; figure++)
        hermes_write_format(out, "%-13s %s\n", figure_title(&outcome->summary.kpi, figure),
                            figure_text(outcome, figure, text));
}
