/* The HTML report. With a file name as its argument, this also saves the page, to be looked at in a browser. */
#include <hermes/file.h>

#include "report/report.h"
#include "unit.h"

enum {
    PERIODS = 14,
    PEERS = 12,
    SLOT_SIZE = 16
};

typedef unsigned __int128 slot_value;

static struct hermes_buffer page;

/* The peers' values rise in equal steps. The totals are laid out as a run opens them. */
static struct outcome outcome_of(const struct paillier_kpi *kpi, uint32_t period, int64_t lowest, int64_t step)
{
    struct outcome outcome = {{*kpi, period, PEERS}, true, true, lowest + step * (period % 5 + 4)};
    slot_value inputs[PEERS];
    slot_value slots[5] = {0};

    for (int i = 0; i < PEERS; i++) {
        int64_t input = (INT64_C(1) << (PAILLIER_VALUE_BITS - 1)) + lowest + i * step;
        inputs[i] = (slot_value)input;
        slots[0] += inputs[i];
        slots[1] += inputs[i] * inputs[i];
    }
    slots[2] = inputs[11];
    slots[3] = inputs[5];
    slots[4] = inputs[9];
    for (size_t i = 0; i < sizeof slots; i++)
        outcome.summary.totals[PAILLIER_TOTALS_SIZE - 1 - i] = (uint8_t)(slots[i / SLOT_SIZE] >> 8 * (i % SLOT_SIZE));
    return outcome;
}

static void write_page(void)
{
    static struct outcome outcomes[3][PERIODS];
    struct series series[] = {
        {{.name = "margin", .decimals = 2, .frequency = PAILLIER_QUARTERLY, .unit = "%"}, outcomes[0], 4},
        {{.name = "revenue", .frequency = PAILLIER_MONTHLY, .unit = "EUR"}, outcomes[1], PERIODS},
        {{.name = "wage", .decimals = 2, .frequency = PAILLIER_YEARLY, .threshold = true, .unit = "<b>\"/h"},
         outcomes[2],
         1}};
    const int64_t lowest[] = {-250, 850000, 1900};
    const int64_t step[] = {115, 310000, 75};

    for (size_t kpi = 0; kpi < COUNT_OF(series); kpi++)
        for (uint32_t i = 0; i < series[kpi].count; i++)
            outcomes[kpi][i] = outcome_of(&series[kpi].kpi, 2025 * 12 + i * series[kpi].kpi.frequency,
                                          lowest[kpi] + i * step[kpi] / 3, step[kpi]);
    outcomes[0][1].contributed = outcomes[0][1].has_own = false;
    html_write(&page, "Example Ltd", series, COUNT_OF(series));
}

static const char *find(const char *from, const char *text)
{
    const char *found = strstr(from ? from : (const char *)page.data, text);

    require(found, "the page lacks %s", text);
    return found;
}

TEST(figures_have_units_that_stay_text)
{
    find(NULL, "revenue <small class=\"soft\">in EUR</small>");
    find(NULL, "<th>Variance<br><small>EUR\u00b2</small>");
    find(NULL, "Median, 2025-Q1: 3.25 %</title>");
    find(NULL, "data-title=\"Variance, (&#60;b&#62;&#34;/h)\u00b2\"");
    assert_null(strstr((const char *)page.data, "<b>\"/h"));
}

TEST(axes_are_formatted_like_tables)
{
    find(NULL, "\"end\">4.00</text>");
    find(NULL, "\"Median, %\">3.25</td>");
    find(NULL, "\"end\">2,000,000</text>");
    find(NULL, "\"Median, EUR\">2,400,000</td>");
}

TEST(ranks_are_defined_where_there_are_any)
{
    find(find(NULL, "rank 6 of 12"), "rank 10 of 12");
    assert_null(strstr(find(NULL, "<h2>wage"), "<b>median</b>"));
}

TEST(a_phone_gets_the_latest_periods)
{
    const char *narrow = find(find(NULL, "<h2>revenue"), "chart narrow");

    assert_true(find(narrow, "You, 2026-02") < find(narrow, "</svg>"));
    assert_true(find(narrow, "2025-06") > find(narrow, "</svg>"));
    assert_true(find(narrow, "<td>2026-02") < find(narrow, "<td>2026-01"));
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(figures_have_units_that_stay_text),
        cmocka_unit_test(axes_are_formatted_like_tables),
        cmocka_unit_test(ranks_are_defined_where_there_are_any),
        cmocka_unit_test(a_phone_gets_the_latest_periods),
    };

    write_page();
    if (argc > 1 && hermes_file_replace(argv[1], hermes_buffer_bytes(&page), 0600) != HERMES_OK)
        return 1;
    return cmocka_run_group_tests(tests, NULL, NULL);
}
