#include <math.h>
#include <stdio.h>

#include "report/report.h"

enum {
    TOP = 30, /* room for the unit */
    BELOW = 34,
    MARGIN = 8,
    DIGIT_WIDTH = 8,
    PERIOD_WIDTH = 76,
    ROUGH_TICKS = 5
};

struct frame {
    const char *class;
    int width, height;
    uint32_t most_periods;
};

static const struct frame frames[] = {{"wide", 880, 340, UINT32_MAX}, {"narrow", 330, 280, 8}};

/* From the back to the front. */
static const enum figure lines[] = {FIGURE_MEAN, FIGURE_BEST, FIGURE_TOP_QUARTILE, FIGURE_MEDIAN, FIGURE_OWN};

/* With buckets, these are bars, from left to right. */
static const enum figure bars[] = {FIGURE_BOTTOM_QUARTILE, FIGURE_MEDIAN, FIGURE_TOP_QUARTILE};

struct chart {
    const struct series *series;
    double low, high, tick;
    double left, right, bottom;
    uint32_t first_period;
    uint32_t slots; /* periods from the first to the last, with those that have no result */
};

const char *chart_class(enum figure figure)
{
    static const char *const classes[FIGURES] = {[FIGURE_MEAN] = "mean",
                                                 [FIGURE_VARIANCE] = "spread",
                                                 [FIGURE_BEST] = "best",
                                                 [FIGURE_MEDIAN] = "median",
                                                 [FIGURE_TOP_QUARTILE] = "quartile",
                                                 [FIGURE_OWN] = "own",
                                                 [FIGURE_BOTTOM_QUARTILE] = "bottom"};

    return classes[figure];
}

/* The mean, moved by a number of standard deviations. */
static double deviated(const struct outcome *outcome, int deviations)
{
    return figure_value(outcome, FIGURE_MEAN) + deviations * sqrt(figure_value(outcome, FIGURE_VARIANCE));
}

/* The open end of an outermost bucket, and both of a figure that is no range, are NAN. */
static double end_of(const struct outcome *outcome, enum figure figure, bool upper)
{
    struct range range = figure_range(outcome, figure);

    return (upper ? range.has_to : range.has_from) ? value_number(&outcome->summary.kpi, upper ? range.to : range.from)
                                                   : NAN;
}

/* Ticks are 1, 2 or 5 times a power of ten. fmin and fmax pass over figures that are not known. */
static struct chart lay_out(const struct series *series, const struct frame *frame)
{
    struct chart chart = {.series = series,
                          .low = INFINITY,
                          .high = -INFINITY,
                          .right = frame->width - MARGIN,
                          .bottom = frame->height - BELOW};

    for (const struct outcome *outcome = series->outcomes; outcome < series->outcomes + series->count; outcome++) {
        chart.low = fmin(chart.low, deviated(outcome, -1));
        chart.high = fmax(chart.high, deviated(outcome, 1));
        for (size_t i = 0; i < COUNT_OF(lines); i++) {
            chart.low = fmin(chart.low, figure_value(outcome, lines[i]));
            chart.high = fmax(chart.high, figure_value(outcome, lines[i]));
        }
        for (size_t i = 0; i < 2 * COUNT_OF(bars); i++) {
            chart.low = fmin(chart.low, end_of(outcome, bars[i / 2], i % 2));
            chart.high = fmax(chart.high, end_of(outcome, bars[i / 2], i % 2));
        }
    }
    double rough = fmax((chart.high - chart.low) / ROUGH_TICKS, pow(10, -series->kpi.decimals));
    double power = pow(10, floor(log10(rough)));
    chart.tick = power * (rough < 1.5 * power ? 1 : rough < 3.5 * power ? 2 : rough < 7.5 * power ? 5 : 10);
    chart.low = floor(chart.low / chart.tick - 0.1) * chart.tick;
    chart.high = ceil(chart.high / chart.tick + 0.1) * chart.tick;

    int digits = snprintf(NULL, 0, "%.0f", fmax(fabs(chart.low), fabs(chart.high)));
    int marks = (digits - 1) / 3 + (series->kpi.decimals > 0) + (chart.low < 0);
    chart.left = DIGIT_WIDTH * (digits + series->kpi.decimals + 0.6 * marks + 1.5);
    chart.first_period = series->outcomes[0].summary.period;
    chart.slots = (series->outcomes[series->count - 1].summary.period - chart.first_period) / series->kpi.frequency + 1;
    return chart;
}

static double slot_width(const struct chart *chart)
{
    return (chart->right - chart->left) / chart->slots;
}

static double x_of(const struct chart *chart, uint32_t period)
{
    uint32_t slot = (period - chart->first_period) / chart->series->kpi.frequency;

    return chart->left + (slot + 0.5) * slot_width(chart);
}

static double y_of(const struct chart *chart, double value)
{
    return chart->bottom - (value - chart->low) / (chart->high - chart->low) * (chart->bottom - TOP);
}

static void write_axes(struct hermes_buffer *out, const struct chart *chart)
{
    const struct paillier_kpi *kpi = &chart->series->kpi;
    uint32_t stride = (uint32_t)ceil(PERIOD_WIDTH / slot_width(chart));
    char text[FIGURE_TEXT_SIZE];

    hermes_write_format(out, "<text x=\"2\" y=\"13\">");
    html_write_text(out, kpi->unit);
    hermes_write_format(out, "</text>\n");
    for (long long step = llround(chart->low / chart->tick); step <= llround(chart->high / chart->tick); step++) {
        double value = (double)step * chart->tick;
        hermes_write_format(out, "<path class=\"grid\" d=\"M%.1f %.1fH%.1f\"/>", chart->left, y_of(chart, value),
                            chart->right);
        hermes_write_format(out, "<text x=\"%.1f\" y=\"%.1f\" dy=\".35em\" text-anchor=\"end\">",
                            chart->left - DIGIT_WIDTH, y_of(chart, value));
        snprintf(text, sizeof text, "%.*f", kpi->decimals, value);
        html_write_numbers(out, text);
        hermes_write_format(out, "</text>\n");
    }
    /* The latest period always has a label, which must not leave the picture. */
    for (uint32_t slot = (chart->slots - 1) % stride; slot < chart->slots; slot += stride) {
        uint32_t period = chart->first_period + slot * kpi->frequency;
        hermes_write_format(out, "<text x=\"%.1f\" y=\"%.1f\" text-anchor=\"middle\">%s</text>\n",
                            fmin(x_of(chart, period), chart->right + MARGIN - 0.4 * PERIOD_WIDTH),
                            chart->bottom + BELOW - 10, paillier_period_format(kpi, period, text));
    }
}

static void write_spread(struct hermes_buffer *out, const struct chart *chart, const struct outcome *outcome)
{
    double width = fmin(0.5 * slot_width(chart), 44);
    double top = y_of(chart, deviated(outcome, 1));

    hermes_write_format(out, "<rect class=\"%s\" x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\" rx=\"4\"/>\n",
                        chart_class(FIGURE_VARIANCE), x_of(chart, outcome->summary.period) - width / 2, top, width,
                        y_of(chart, deviated(outcome, -1)) - top);
}

/* An open end reaches the edge of the chart. */
static void write_bars(struct hermes_buffer *out, const struct chart *chart, const struct outcome *outcome)
{
    double step = fmin(slot_width(chart) / 6, 14);

    for (size_t i = 0; i < COUNT_OF(bars); i++) {
        double top = y_of(chart, fmin(end_of(outcome, bars[i], true), chart->high));
        double bottom = y_of(chart, fmax(end_of(outcome, bars[i], false), chart->low));
        hermes_write_format(out, "<rect class=\"bar %s\" x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\"/>\n",
                            chart_class(bars[i]), x_of(chart, outcome->summary.period) + ((double)i - 1.35) * step, top,
                            0.7 * step, fmax(bottom - top, 2));
    }
}

/* A line breaks where its figure is not known, and where a period has no result. */
static void write_line(struct hermes_buffer *out, const struct chart *chart, enum figure figure)
{
    const struct series *series = chart->series;
    const struct outcome *end = series->outcomes + series->count;
    char period[PAILLIER_PERIOD_TEXT_SIZE];
    char text[FIGURE_TEXT_SIZE];
    uint32_t continues_at = 0;

    hermes_write_format(out, "<g class=\"%s\"><path d=\"", chart_class(figure));
    for (const struct outcome *outcome = series->outcomes; outcome < end; outcome++) {
        if (isnan(figure_value(outcome, figure)))
            continue;
        hermes_write_format(out, "%c%.1f %.1f", outcome->summary.period == continues_at ? 'L' : 'M',
                            x_of(chart, outcome->summary.period), y_of(chart, figure_value(outcome, figure)));
        continues_at = outcome->summary.period + series->kpi.frequency;
    }
    hermes_write_format(out, "\"/>\n");
    for (const struct outcome *outcome = series->outcomes; outcome < end; outcome++) {
        if (isnan(figure_value(outcome, figure)))
            continue;
        hermes_write_format(
            out, "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"%d\"><title>%s, %s: ", x_of(chart, outcome->summary.period),
            y_of(chart, figure_value(outcome, figure)), figure == FIGURE_OWN ? 5 : 3,
            figure_title(&series->kpi, figure), paillier_period_format(&series->kpi, outcome->summary.period, period));
        html_write_numbers(out, figure_text(outcome, figure, text));
        hermes_write_format(out, "%s", *series->kpi.unit ? " " : "");
        html_write_text(out, series->kpi.unit);
        hermes_write_format(out, "</title></circle>\n");
    }
    hermes_write_format(out, "</g>\n");
}

static void write_framed(struct hermes_buffer *out, const struct series *series, const struct frame *frame)
{
    struct chart chart = lay_out(series, frame);

    hermes_write_format(
        out,
        "<svg class=\"chart %s\" viewBox=\"0 0 %d %d\" role=\"img\" aria-label=\"Your value against your "
        "peers over the periods. The table below has the same figures.\">\n",
        frame->class, frame->width, frame->height);
    write_axes(out, &chart);
    for (size_t i = 0; i < series->count; i++)
        write_spread(out, &chart, &series->outcomes[i]);
    for (size_t i = 0; i < series->count && series->kpi.edge_count > 0; i++)
        write_bars(out, &chart, &series->outcomes[i]);
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        if (figure_exists(&series->kpi, lines[i]) && !figure_is_range(&series->kpi, lines[i]))
            write_line(out, &chart, lines[i]);
    hermes_write_format(out, "</svg>\n");
}

void chart_write(struct hermes_buffer *out, const struct series *series)
{
    uint32_t latest = series->outcomes[series->count - 1].summary.period;

    for (const struct frame *frame = frames; frame < frames + COUNT_OF(frames); frame++) {
        struct series shown = *series;
        while ((latest - shown.outcomes->summary.period) / series->kpi.frequency >= frame->most_periods) {
            shown.outcomes++;
            shown.count--;
        }
        write_framed(out, &shown, frame);
    }
}
