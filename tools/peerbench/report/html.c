#include <string.h>

#include "report/report.h"

static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
    "<style>\n"
    ":root{color-scheme:light dark;--page:#f4f5f7;--card:#fff;--ink:#1c2430;--soft:#5b6675;--rule:#e1e5ea;"
    "--own:#c8480b;--median:#1d5fb4;--quartile:#11866f;--best:#8558b8;--spread:#e8ecf2}\n"
    "@media screen and (prefers-color-scheme:dark){:root{--page:#12161c;--card:#1b212a;--ink:#e8ecf1;--soft:#9aa6b5;"
    "--rule:#303946;--own:#ff9152;--median:#6aa9f7;--quartile:#42c4a8;--best:#bb97e6;--spread:#29323e}}\n"
    "body{margin:0 auto;padding:2rem 1rem;max-width:66rem;background:var(--page);color:var(--ink);"
    "font:15px/1.5 system-ui,sans-serif}\n"
    "h1,h2{margin:0;line-height:1.25;overflow-wrap:anywhere}h1{font-size:1.7rem}h2{font-size:1.3rem}\n"
    "p{margin:.3rem 0}.soft,dt,th,footer{color:var(--soft)}footer{font-size:.85rem}\n"
    "section{margin:1.5rem 0;padding:1.5rem;border:1px solid var(--rule);border-radius:10px;background:var(--card);"
    "break-inside:avoid}\n"
    "dl{display:flex;flex-wrap:wrap;gap:.8rem 2rem;margin:1.1rem 0}dt{font-size:.85rem}\n"
    "dd{margin:0;font-size:1.25rem;font-weight:600}dt svg{width:24px;height:12px;margin-right:.4rem}\n"
    ".own{color:var(--own)}.median{color:var(--median)}.quartile{color:var(--quartile)}"
    ".best,.bottom{color:var(--best)}.mean{color:var(--soft)}.spread{fill:var(--spread)}"
    ".bar{fill:currentColor;opacity:.6}\n"
    "g path{fill:none;stroke:currentColor;stroke-width:1.6}circle{fill:currentColor}.own path{stroke-width:3.2}\n"
    ".quartile path{stroke-dasharray:7 3}.best path{stroke-dasharray:9 3 2 3}.mean path{stroke-dasharray:2 3}\n"
    ".grid{stroke:var(--rule)}text{fill:var(--soft);font-size:13px}\n"
    ".scroll{overflow-x:auto}.chart{display:block;width:100%}.narrow{display:none}\n"
    "small{font-size:.8em;font-weight:400}.terms{margin-top:1rem;font-size:.85rem}\n"
    "table{width:100%;margin-top:1rem;border-collapse:collapse;font-size:.9rem;font-variant-numeric:tabular-nums}\n"
    "th,td{padding:.35rem .45rem;border-bottom:1px solid var(--rule);text-align:right;white-space:nowrap}\n"
    "th{font-weight:500;vertical-align:top}th,td:last-child{white-space:normal}"
    "tr>:last-child{padding-left:1rem}tr>:first-child,tr>:last-child{text-align:left}\n"
    "td.own{font-weight:600}\n"
    /* On a phone each period is a card, so nothing scrolls sideways. */
    "@media screen and (max-width:44rem){body{padding:1rem .6rem}section{margin:1rem 0;padding:1rem .8rem}"
    "h1{font-size:1.4rem}dl{gap:.6rem 1.4rem}.wide,.titles{display:none}.narrow{display:block;max-width:28rem}\n"
    "table,tbody{display:block}tr{display:flex;flex-wrap:wrap;justify-content:space-between;padding:.6rem 0;"
    "border-top:1px solid var(--rule)}\n"
    "td{padding:.1rem 0;border:0}td:first-child{order:-2;font-weight:600}td:last-child{order:-1;padding-left:0}\n"
    "td[data-title]{display:flex;flex-basis:100%;justify-content:space-between}"
    "td[data-title]::before{content:attr(data-title);color:var(--soft);font-weight:400}}\n"
    "@media print{body{background:none}}\n"
    "</style>\n";

static const char foot[] =
    "<footer>\n<p>Grey bars reach one standard deviation either side of the mean. Each period was verified as the work "
    "of a majority of its group.</p>\n<p>This file holds your own confidential values. The provider "
    "knows the group's statistics.</p>\n</footer>\n</html>\n";

void html_write_text(struct hermes_buffer *out, const char *text)
{
    for (; *text; text++) {
        if (strchr("<>&\"'", *text))
            hermes_write_format(out, "&#%d;", *text);
        else
            hermes_write_u8(out, (uint8_t)*text);
    }
}

void html_write_numbers(struct hermes_buffer *out, const char *text)
{
    for (bool in_fraction = false; *text; text++) {
        size_t digits_left = strspn(text, "0123456789");
        in_fraction = *text == '.' || (in_fraction && digits_left > 0);
        hermes_write_format(out, "%c%s", *text, !in_fraction && digits_left > 1 && digits_left % 3 == 1 ? "," : "");
    }
}

/* Nothing if the KPI has no unit. The variance is in its square. */
static void write_unit(struct hermes_buffer *out, const struct paillier_kpi *kpi, enum figure figure,
                       const char *before, const char *after)
{
    bool is_squared = figure == FIGURE_VARIANCE;
    bool needs_brackets = is_squared && strpbrk(kpi->unit, " /");

    if (!*kpi->unit)
        return;
    hermes_write_format(out, "%s%s", before, needs_brackets ? "(" : "");
    html_write_text(out, kpi->unit);
    hermes_write_format(out, "%s%s%s", needs_brackets ? ")" : "", is_squared ? "\u00b2" : "", after);
}

static void write_figure(struct hermes_buffer *out, const struct outcome *outcome, enum figure figure)
{
    char text[FIGURE_TEXT_SIZE];

    html_write_numbers(out, figure_text(outcome, figure, text));
}

/* The latest figures, which are also the chart's legend. */
static void write_latest(struct hermes_buffer *out, const struct outcome *latest)
{
    static const char line[] = "<path d=\"M0 7H24\"/>";
    static const char bar[] = "<rect class=\"bar\" x=\"14\" width=\"10\" height=\"12\"/>";
    const struct paillier_kpi *kpi = &latest->summary.kpi;
    char period[PAILLIER_PERIOD_TEXT_SIZE];

    hermes_write_format(out, "<p>In %s, in a group of %u", paillier_period_format(kpi, latest->summary.period, period),
                        latest->summary.count);
    if (latest->has_own)
        hermes_write_format(out, ", you are <strong>%s</strong>", outcome_position(latest));
    hermes_write_format(out, ". <span class=\"soft\">%s is better.</span></p>\n<dl>\n",
                        kpi->lower_is_better ? "Lower" : "Higher");
    for (const enum figure *figure = figure_order; figure < figure_order + FIGURES; figure++) {
        if (!figure_exists(kpi, *figure) || *figure == FIGURE_VARIANCE)
            continue;
        hermes_write_format(out,
                            "<div><dt><svg aria-hidden=\"true\"><g class=\"%s\">%s</g></svg>%s</dt><dd class=\"%s\">",
                            chart_class(*figure), figure_is_range(kpi, *figure) ? bar : line,
                            figure_title(kpi, *figure), chart_class(*figure));
        write_figure(out, latest, *figure);
        if (*figure != FIGURE_OWN || latest->has_own)
            write_unit(out, kpi, *figure, "<small>&nbsp;", "</small>");
        hermes_write_format(out, "</dd></div>\n");
    }
    hermes_write_format(out, "</dl>\n");
}

static void write_table(struct hermes_buffer *out, const struct series *series)
{
    const struct paillier_kpi *kpi = &series->kpi;
    char period[PAILLIER_PERIOD_TEXT_SIZE];

    hermes_write_format(out, "<table>\n<tr class=\"titles\"><th>Period</th><th>Peers</th>");
    for (const enum figure *figure = figure_order; figure < figure_order + FIGURES; figure++) {
        if (!figure_exists(kpi, *figure))
            continue;
        hermes_write_format(out, "<th>%s", figure_title(kpi, *figure));
        write_unit(out, kpi, *figure, "<br><small>", "</small>");
        hermes_write_format(out, "</th>");
    }
    hermes_write_format(out, "<th>Your position</th></tr>\n");

    for (size_t i = series->count; i-- > 0;) {
        const struct outcome *outcome = &series->outcomes[i];
        hermes_write_format(out, "<tr><td>%s</td><td data-title=\"Peers\">%u</td>",
                            paillier_period_format(kpi, outcome->summary.period, period), outcome->summary.count);
        for (const enum figure *figure = figure_order; figure < figure_order + FIGURES; figure++) {
            if (!figure_exists(kpi, *figure))
                continue;
            hermes_write_format(out, "<td%s data-title=\"%s", *figure == FIGURE_OWN ? " class=\"own\"" : "",
                                figure_title(kpi, *figure));
            write_unit(out, kpi, *figure, ", ", "");
            hermes_write_format(out, "\">");
            write_figure(out, outcome, *figure);
            hermes_write_format(out, "</td>");
        }
        hermes_write_format(out, "<td>%s%s</td></tr>\n", outcome_position(outcome),
                            outcome->contributed ? "" : " <span class=\"soft\">(without your value)</span>");
    }
    hermes_write_format(out, "</table>\n");
}

/* Spreadsheets define these otherwise, and a reader who checks them would find other numbers. */
static void write_terms(struct hermes_buffer *out, const struct outcome *latest)
{
    const struct paillier_kpi *kpi = &latest->summary.kpi;
    unsigned count = latest->summary.count;

    hermes_write_format(out, "<p class=\"soft terms\">");
    if (figure_exists(kpi, FIGURE_MEDIAN))
        hermes_write_format(
            out,
            "The n values are ranked from the worst (1) to the best (n). The <b>median</b> is the value at "
            "rank n/2, rounded up: rank %u of %u in the latest period. The <b>top quartile</b> starts at "
            "the first rank above 3n/4: rank %u of %u. %sA spreadsheet's MEDIAN and QUARTILE "
            "interpolate between two values, so they can differ. ",
            (count + 1) / 2, count, 3 * count / 4 + 1, count,
            kpi->quartile_mean ? "The top quarter's mean is that of this rank and all above. " : "");
    if (figure_exists(kpi, FIGURE_BOTTOM_QUARTILE))
        hermes_write_format(out,
                            "The <b>bottom quartile</b> ends at rank %u. Each of the three is known only as the range "
                            "that it lies in. ",
                            count - 3 * count / 4);
    hermes_write_format(out,
                        "The <b>variance</b> is that of a sample, divided by one less than the number of peers.</p>\n");
}

static void write_section(struct hermes_buffer *out, const struct series *series)
{
    hermes_write_format(out, "<section>\n<h2>");
    html_write_text(out, series->kpi.name);
    write_unit(out, &series->kpi, FIGURE_OWN, " <small class=\"soft\">in ", "</small>");
    hermes_write_format(out, "</h2>\n");
    if (series->count == 0) {
        hermes_write_format(out, "<p class=\"soft\">No results yet.</p>\n</section>\n");
        return;
    }
    write_latest(out, &series->outcomes[series->count - 1]);
    chart_write(out, series);
    hermes_write_format(out, "<div class=\"scroll\">\n");
    write_table(out, series);
    hermes_write_format(out, "</div>\n");
    write_terms(out, &series->outcomes[series->count - 1]);
    hermes_write_format(out, "</section>\n");
}

void html_write(struct hermes_buffer *out, const char *member, const struct series *series, size_t count)
{
    hermes_write_format(out, "%s<title>", head);
    html_write_text(out, member);
    hermes_write_format(out, " against its peers</title>\n<h1>");
    html_write_text(out, member);
    hermes_write_format(out, " against its peers</h1>\n");
    for (size_t i = 0; i < count; i++)
        write_section(out, &series[i]);
    hermes_write_format(out, "%s", foot);
}
