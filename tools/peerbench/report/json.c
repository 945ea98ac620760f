#include <jansson.h>
#include <math.h>

#include "report/report.h"

/* Fifteen digits print every member's value exactly. */
static const size_t format = JSON_INDENT(2) | JSON_REAL_PRECISION(15);

static json_t *number_or_null(double value)
{
    return isnan(value) ? json_null() : json_real(value);
}

static json_t *range_json(const struct paillier_kpi *kpi, struct range range)
{
    return json_pack("{so so}", "from", number_or_null(range.has_from ? value_number(kpi, range.from) : NAN), "to",
                     number_or_null(range.has_to ? value_number(kpi, range.to) : NAN));
}

/* Returns 0 on success, as Jansson does. */
static int add_buckets(json_t *object, const struct outcome *outcome)
{
    const struct paillier_kpi *kpi = &outcome->summary.kpi;
    json_t *ranges = json_object(), *buckets = json_array();
    int failed = 0;

    for (enum figure figure = 0; figure < FIGURES; figure++)
        if (figure_is_range(kpi, figure))
            failed |=
                json_object_set_new(ranges, figure_key(kpi, figure), range_json(kpi, figure_range(outcome, figure)));
    for (size_t i = 0; i <= kpi->edge_count; i++) {
        json_t *bucket = range_json(kpi, bucket_range(kpi, i));
        failed |= json_object_set_new(bucket, "count",
                                      json_integer((json_int_t)paillier_summary_in_bucket(&outcome->summary, i)));
        failed |= json_array_append_new(buckets, bucket);
    }
    failed |= json_object_set_new(object, "ranges", ranges);
    return failed | json_object_set_new(object, "buckets", buckets);
}

/* Takes over the object, and returns it with the statistics added, or NULL. */
static json_t *with_statistics(json_t *object, const struct outcome *outcome)
{
    json_t *exact = json_object();
    char text[FIGURE_TEXT_SIZE];
    int failed = json_object_set_new(object, "count", json_integer(outcome->summary.count));

    for (enum figure figure = 0; figure < FIGURE_OWN; figure++) {
        const char *key = figure_key(&outcome->summary.kpi, figure);
        failed |= json_object_set_new(object, key, number_or_null(figure_value(outcome, figure)));
        if (!isnan(figure_value(outcome, figure)))
            failed |= json_object_set_new(exact, key, json_string(figure_fraction(outcome, figure, text)));
    }
    failed |= json_object_set_new(object, "exact", exact);
    if (outcome->summary.kpi.edge_count > 0)
        failed |= add_buckets(object, outcome);
    if (failed)
        json_decref(TAKE(object));
    return object;
}

static json_t *series_json(const struct series *series)
{
    json_t *periods = json_array();
    char period[PAILLIER_PERIOD_TEXT_SIZE];

    for (const struct outcome *outcome = series->outcomes; outcome < series->outcomes + series->count; outcome++) {
        paillier_period_format(&series->kpi, outcome->summary.period, period);
        json_t *object = outcome->group ? json_pack("{ss si}", "period", period, "group", (int)outcome->group)
                                        : json_pack("{ss sb so}", "period", period, "contributed", outcome->contributed,
                                                    "own", number_or_null(figure_value(outcome, FIGURE_OWN)));
        if (json_array_append_new(periods, with_statistics(object, outcome)) != 0)
            json_decref(TAKE(periods));
    }
    return json_pack("{ss ss sb so}", "name", series->kpi.name, "unit", series->kpi.unit, "lower_is_better",
                     series->kpi.lower_is_better, "periods", periods);
}

/* Takes over the document. */
static hermes_status dump(struct hermes_buffer *out, json_t *document)
{
    AUTO_FREE char *text = json_dumps(document, format);

    json_decref(document);
    REQUIRE_MEMORY(text);
    hermes_write_format(out, "%s\n", text);
    return hermes_buffer_status(out);
}

hermes_status json_write(struct hermes_buffer *out, const struct series *series, size_t count)
{
    json_t *kpis = json_array();

    for (size_t i = 0; i < count; i++)
        if (json_array_append_new(kpis, series_json(&series[i])) != 0)
            json_decref(TAKE(kpis));
    return dump(out, json_pack("{so}", "kpis", kpis));
}

hermes_status json_write_summary(struct hermes_buffer *out, const struct outcome *outcome)
{
    return dump(out, with_statistics(json_object(), outcome));
}
