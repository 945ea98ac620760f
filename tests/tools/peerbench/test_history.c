/* What contribute reads from a company's own sheet, on the last day of 2026. */
#include <stdio.h>

#include <hermes/bytes.h>

#include "sheet/figures.h"
#include "sheet/periods.h"
#include "unit.h"

static const uint64_t today = 1798718400;

static const struct paillier_kpi margin = {.name = "margin", .decimals = 2, .frequency = PAILLIER_QUARTERLY};
static const struct paillier_kpi percent = {
    .name = "margin", .decimals = 2, .frequency = PAILLIER_QUARTERLY, .unit = "%"};
static const struct paillier_kpi sales = {.name = "sales", .frequency = PAILLIER_QUARTERLY, .unit = "EUR"};
static const struct paillier_kpi rate = {.name = "rate", .decimals = 3, .frequency = PAILLIER_QUARTERLY};
static const struct paillier_kpi orders = {.name = "orders", .frequency = PAILLIER_MONTHLY};
static const struct paillier_kpi staff = {.name = "staff", .frequency = PAILLIER_YEARLY};
static const struct paillier_kpi size = {.name = "Größe Ü", .frequency = PAILLIER_QUARTERLY};

static struct answers none;
static struct hermes_buffer said; /* the notes, and then the reading or the error */

static void note(const char *text)
{
    hermes_write_format(&said, "%s\n", text);
}

static void check(const struct paillier_kpi *kpi, const char *sheet, const struct answers *given, const char *expected)
{
    struct history history = {0};
    struct answers answers = *given;
    char period[PAILLIER_PERIOD_TEXT_SIZE];
    char value[NUMBER_TEXT_SIZE];

    answers.note = note;
    if (figures_of_periods(TEXT_BYTES(sheet), (struct sheet_name){kpi->name, kpi->unit}, kpi, &answers, today,
                           &history) == HERMES_OK)
        hermes_write_format(&said, "=%s %s%s;", paillier_period_format(kpi, history.chosen.period, period),
                            numbers_format(kpi, history.chosen.value, value), history.rounded ? " rounded" : "");
    else
        hermes_write_format(&said, "%s", hermes_error_message());
    require(strstr((const char *)said.data, expected), "%s\ngives %s\nnot %s", sheet, said.data, expected);
    hermes_buffer_free(&history.values);
    hermes_buffer_free(&said);
}

#define GIVEN(...) (&(struct answers){__VA_ARGS__})

TEST(a_mark_that_may_be_for_thousands_is_settled_by_the_sheet_or_asked)
{
    check(&sales, "period,sales\n2026-Q3,731.000\n", &none, "Give --decimal-mark point");
    check(&sales, "period,sales\n2026-Q3,731.000\n", GIVEN(.decimal_mark = ','), "=2026-Q3 731000;");
    check(&sales, "period,sales\n2026-Q3,731.000\n", GIVEN(.decimal_mark = '.'), "=2026-Q3 731;");
    check(&sales, "period;sales\n2026-Q2;1.250.000\n2026-Q3;731.400\n", &none, "=2026-Q3 731400;");
    check(&sales, "period,days,sales\n2026-Q3,\"4,5\",731.400\n", &none, "=2026-Q3 731400;");
    check(&sales, "period,days,sales\n2026-Q3,4.5,\"731,400\"\n", &none, "=2026-Q3 731400;");
    check(&sales, "period,days,sales\n2026-Q3,4.5,731.400\n", &none, "--decimal-mark");
    check(&rate, "period,rate\n2026-Q3,1.234\n", &none, "=2026-Q3 1.234;");
    check(&rate, "period,days,rate\n2026-Q3,\"4,5\",1.234\n", &none, "=2026-Q3 1234;");
    check(&rate, "period;version;rate\n2026-Q3;1.1;1.234\n", &none, "--decimal-mark");
}

TEST(a_comma_without_quotes_shifts_nothing_unseen)
{
    check(&sales, "period,sales,x\n2026-Q2,640,100,\n2026-Q3,731,400,\n", &none, "row 2 has more cells");
    check(&sales, "period,sales,x\n2026-Q3,731,000\n", &none, "one number with a comma?");
    check(&sales, "period,sales,note\n2026-Q3,731,400\n", &none, "--keep-row 2");
    check(&sales, "period,sales,note\n2026-Q3,731,400\n", GIVEN(.kept = {{2}, 1}), "=2026-Q3 731;");
    check(&margin, "period,sales,margin,x\n2026-Q3,731,000,5.5\n", &none, "one number with a comma?");
    check(&sales, "KPI,2026-Q2,2026-Q3\nsales,640,731,400\n", &none, "row 2 has more cells");
    check(&sales, "period,sales,orders\n2026-Q3,731,400\n", &none, "=2026-Q3 731;");
    check(&sales, "period,sales\n2026-Q3,731,\n", &none, "=2026-Q3 731;");
}

TEST(the_last_finished_period_is_taken)
{
    const char *sheet = "period,margin\n2026-Q4,9\n2026-Q3,5.5\n2027-Q1,8\n2026-Q2,4\n";

    check(&margin, sheet, &none, "=2026-Q3 5.5;");
    check(&margin, sheet, GIVEN(.period = "2026-Q4"), "=2026-Q4 9;");
    check(&margin, sheet, GIVEN(.period = "2027-Q1"), "has not begun");
    check(&margin, "period,margin\n2026-Q4,9\n", &none, "Give --period 2026-Q4");
    check(&margin, "period,margin\n2026-Q1,9\n", &none, "no figure for 2026-Q3, the last finished period\n=2026-Q1 9;");
    check(&margin, "period,margin\n2026-Q2,9\n2026-Q3,\n", &none, "row 3: margin is empty");
    check(&staff, "period,staff\n2025,40\n2026,50\n", &none, "=2025 40;");
    assert_int_equal(paillier_period_ended(&margin, 1798761599), 2026 * 12 + 6);
    assert_int_equal(paillier_period_ended(&margin, 1798761600), 2026 * 12 + 9);
}

static void check_label(const struct paillier_kpi *kpi, const char *label, const char *expected)
{
    char sheet[128];

    snprintf(sheet, sizeof sheet, "period;%s\n%s;5\n", kpi->name, label);
    check(kpi, sheet, &none, expected);
}

TEST(periods_are_read_as_spreadsheets_write_them)
{
    const char *quarters[] = {"Q3 2026",          "q3/26",    "2026Q3",       "3Q26",       "3. Quartal 2026",
                              "3rd quarter 2026", "T3 2026",  "2026\u2013Q3", "2026-09-30", "9/30/2026",
                              "01.07.2026",       "30-Sep-26"};
    const char *months[] = {"Jul-26",   "July 2026",  "juil. 2026",          "07/2026",      "2026.07",
                            "01.07.26", "31/07/2026", "2026-07-01 00:00:00", "Jul 31, 2026", "2026-7"};
    const char *neither[] = {"26-Jul", "7/26", "2026-07-15", "jui 2026", "FY2026", "2026/27", "Q5 2026", "46204", "Q3"};

    for (size_t i = 0; i < COUNT_OF(quarters); i++)
        check_label(&margin, quarters[i], "=2026-Q3 5;");
    for (size_t i = 0; i < COUNT_OF(months); i++)
        check_label(&orders, months[i], "=2026-07 5;");
    for (size_t i = 0; i < COUNT_OF(neither); i++) {
        check_label(&margin, neither[i], "is not a period");
        check_label(&orders, neither[i], "is not a period");
    }
    check_label(&orders, "MÄRZ 26", "=2026-03 5;");
    check_label(&margin, "2026-08-31", "is not a period");
    check_label(&orders, "01/07/2026", "--date-order day-first");
    check(&orders, "period;orders\n01/07/2026;5\n", GIVEN(.date_order = DAY_FIRST), "=2026-07 5;");
    check(&orders, "period;orders\n6/1/2026;4\n7/1/2026;5\n", &none, "=2026-07 5;");
}

TEST(periods_are_found_under_other_headers_and_across)
{
    check(&margin, "Kvartal,margin\n2026-Q3,5.5\n", &none, "=2026-Q3 5.5;");
    check(&margin, "Year,Quarter,margin\n2026,2,4\n2026,3,5.5\n", &none, "=2026-Q3 5.5;");
    check(&orders, "Jahr;Monat;orders\n2026;Okt;4\n2026;Nov;5\n", &none, "=2026-11 5;");
    check(&staff, "Year,founded,staff\n2025,1990,40\n", &none, "=2025 40;");
    check(&staff, "founded,staff\n1990,40\n", &none, "--period-column \"founded\"");
    check(&margin, "from,to,margin\n2026-04-01,2026-09-30,5\n", &none, "which column holds the periods");
    check(&margin, "from,to,margin\n2026-04-01,2026-09-30,5\n", GIVEN(.period_column = "To"), "=2026-Q3 5;");
    check(&margin, "sent,margin\n2026-10-01,5\n", GIVEN(.period = "2026-Q3"), "=2026-Q3 5;");
    check(&margin, "Quarter,margin\n2026-Q2,5\n", GIVEN(.period = "2026-Q3"), "no row for 2026-Q3");
    check(&margin, "Report;2026-Q2\n\nQuarter;margin\n2026-Q3;5\n", &none, "=2026-Q3 5;");

    check(&margin, "Figures\n;Unit;Q2 26;Q3 26;Q4 26;2026;Change\nsales;EUR;1;2;3;6;1\nMargin;%;4;5,5;9;6;1\n", &none,
          "=2026-Q3 5.5;");
    check(&staff, "KPI,2024,2025\nsales,1990,2010\nstaff,40,50\n", &none, "=2025 50;");
    check(&margin, "KPI,2026-Q3\nmargin,5\nmargin,6\n", &none, "rows 2 and 3 are both named margin");
    check(&margin, "KPI,2026-Q3\nmargin,5\nmargin,6\n", GIVEN(.skipped = {{2}, 1}), "=2026-Q3 6;");
    check(&margin, "KPI,2026-Q3,Q3 2026\nmargin,5,6\n", &none, "row 2, column C: margin has a value for 2026-Q3");
}

TEST(only_the_chosen_period_must_be_flawless)
{
    check(&margin, "period,margin\n2025-Q1,tbd\n2026-Q3,5\n", &none,
          "2025-Q1 is left out: row 2: margin is not a number");
    check(&margin, "period,margin\n2025-Q1,1\n2025-Q1,2\n2026-Q3,5\n", &none, "two values for it\n=2026-Q3 5;");
    check(&margin, "period,margin\n2026-Q3,5\n2026,7\nTotal,9\n", &none, "=2026-Q3 5;");
    check(&margin, "period,margin\n2026-Q2,5\n2O26-Q3,7\n", &none, "--skip-row 3");
    check(&margin, "period,margin\n2026-Q2,5\n2026-Q3,tbd\n", &none, "row 3: margin is not a number");
    check(&margin, "period,margin\n2026-Q3,5\n2026-Q3,7\n", &none, "--skip-row 3 (row 2 holds) or --skip-row 2");
    check(&margin, "period,margin\n2026-Q3,5\n2026-Q3,7\n", GIVEN(.skipped = {{2}, 1}), "=2026-Q3 7;");
}

TEST(units_must_agree_and_long_results_are_rounded)
{
    check(&percent, "period;Margin (%)\n2026-Q3;5,5\u00a0%\n", &none, "=2026-Q3 5.5;");
    check(&margin, "period,margin\n2026-Q3,5%\n", &none, "--percent points");
    check(&margin, "period,margin\n2026-Q3,5%\n", GIVEN(.percent = PERCENT_POINTS), "=2026-Q3 5;");
    check(&margin, "period,margin\n2026-Q3,5%\n", GIVEN(.percent = PERCENT_FRACTION), "=2026-Q3 0.05;");
    check(&percent, "period,margin\n2026-Q3,0.0575\n", &none, "looks like a fraction");
    check(&percent, "period,margin\n2026-Q3,0.0575\n", GIVEN(.percent = PERCENT_FRACTION), "=2026-Q3 5.75;");
    check(&percent, "period,margin\n2026-Q3,0.4\n", &none, "=2026-Q3 0.4;");
    check(&sales, "period;sales in EUR\n2026-Q3;-1 200 \u20ac\n", &none, "=2026-Q3 -1200;");
    check(&sales, "period;sales\n2026-Q3;1200-\n", &none, "=2026-Q3 -1200;");
    check(&sales, "period,sales\n2026-Q3,$12\n", &none, "sales is in USD, but the KPI is in EUR");
    check(&sales, "period,sales\n,T\u20ac\n2026-Q3,12\n", &none,
          "row 2: sales is in \"T\u20ac\", but the KPI is in EUR");
    check(&sales, "KPI,Unit,2026-Q3\nsales,kEUR,12\n", &none, "row 2, column B: sales is in \"kEUR\"");
    check(&sales, "period,sales\n,[in \u20ac]\n2026-Q3,12\n", &none, "=2026-Q3 12;");
    check(&sales, "period,sales (kEUR)\n2026-Q3,12\n", &none, "if \"sales (kEUR)\" in row 1 holds it in EUR");
    check(&margin, "period,margin\n2026-Q3,5.33333333333333\n", &none, "=2026-Q3 5.33 rounded;");
    check(&margin, "period,margin\n2026-Q3,-9.9950\n", &none, "=2026-Q3 -10 rounded;");
    check(&margin, "period,margin\n2026-Q3,1407374883553.2750\n", &none, "out of range");
}

TEST(names_match_in_any_case_and_spelling)
{
    check(&size, "period,GRÖSSE\u00a0ü\n2026-Q3,5\n", &none, "=2026-Q3 5;");
    check(&size, "period,\"gro\u0308ße\nU\u0308\"\n2026-Q3,5\n", &none, "=2026-Q3 5;");
    check(&size, "period,Grosse U\n2026-Q3,5\n", &none, "there is no column");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_mark_that_may_be_for_thousands_is_settled_by_the_sheet_or_asked),
        cmocka_unit_test(a_comma_without_quotes_shifts_nothing_unseen),
        cmocka_unit_test(the_last_finished_period_is_taken),
        cmocka_unit_test(periods_are_read_as_spreadsheets_write_them),
        cmocka_unit_test(periods_are_found_under_other_headers_and_across),
        cmocka_unit_test(only_the_chosen_period_must_be_flawless),
        cmocka_unit_test(units_must_agree_and_long_results_are_rounded),
        cmocka_unit_test(names_match_in_any_case_and_spelling),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
