/* Summary rows among companies. The random tables give all rows meaningless names, so only arithmetic can tell. */
#include <math.h>
#include <stdio.h>

#include <hermes/bytes.h>

#include "seeded.h"
#include "sheet/figures.h"
#include "unit.h"

enum {
    TABLES = 500,
    MOST_COMPANIES = 45
};

static bool is_summary[4 * MOST_COMPANIES]; /* by row number */
static size_t questions;

static size_t answer_truly(const char *question, const struct choice *choices, size_t count)
{
    require(count == 2 && strstr(choices[0].option, "--skip-row"), "%s", question);
    questions++;
    return !is_summary[strtoul(strchr(choices[0].option, ' '), NULL, 10)];
}

static hermes_status count_companies(const char *sheet, const struct answers *answers, size_t *count)
{
    AUTO_BUFFER struct hermes_buffer values = {0};
    struct paillier_kpi kpi = {.name = "x"};

    TRY(figures_of_companies(TEXT_BYTES(sheet), "x", answers, &kpi, &values));
    *count = values.size / sizeof(int64_t);
    return HERMES_OK;
}

enum figures {
    LONG,  /* margins around 7 with two decimals, or whole revenues from tens to tens of thousands, shown rounded */
    SCORES /* whole numbers around 7, whose summaries show up to two decimals */
};

struct table {
    enum figures figures;
    struct hermes_buffer text;
    size_t rows;
    int decimals;
    double values[MOST_COMPANIES];
    size_t count;
};

static double uniform(void)
{
    return (seeded_u32() + 0.5) / 4294967296.0;
}

static struct table table_new(enum figures figures)
{
    struct table table = {figures, .rows = 1, .decimals = 2 * (int)(seeded_u32() % 2)};

    table.count = 9 + seeded_u32() % 37;
    for (size_t i = 0; i < table.count; i++) {
        double radius = sqrt(-2 * log(uniform()));
        double normal = radius * cos(2 * M_PI * uniform());
        table.values[i] = figures == SCORES ? round(7 + 2 * normal)
                          : table.decimals  ? 7 + 4 * normal
                                            : 2000 * exp(normal);
    }
    hermes_write_format(&table.text, "company,x\n");
    return table;
}

static void add_row(struct table *table, double value, bool summary)
{
    table->rows++;
    is_summary[table->rows] = summary;
    hermes_write_format(&table->text, "x%c%c,%.*f\n", 'a' + (int)(table->rows % 26), 'a' + (int)(table->rows / 26),
                        table->figures == SCORES ? 2 * (value != round(value)) : table->decimals, value);
}

static void add_companies(struct table *table, size_t from, size_t to)
{
    for (size_t i = from; i < to; i++)
        add_row(table, table->values[i], false);
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Each letter is a statistic: sum, average, median, lowest, highest, deviation, number. */
static void add_summaries(struct table *table, const char *letters, size_t from, size_t to)
{
    double sorted[MOST_COMPANIES] = {0};
    size_t count = to - from;
    double sum = 0;
    double squares = 0;

    memcpy(sorted, table->values + from, count * sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, ascending);
    for (size_t i = 0; i < count; i++)
        sum += sorted[i];
    for (size_t i = 0; i < count; i++)
        squares += pow(sorted[i] - sum / (double)count, 2);

    static const char order[] = "samlhdn";
    const double statistics[] = {sum,          sum / (double)count, (sorted[(count - 1) / 2] + sorted[count / 2]) / 2,
                                 sorted[0],    sorted[count - 1],   sqrt(squares / (double)(count - 1)),
                                 (double)count};
    for (; *letters; letters++)
        add_row(table, statistics[strchr(order, *letters) - order], true);
}

struct shape {
    const char *head, *before_group, *after_group, *middle, *foot;
};

static void fill(struct table *table, const struct shape *shape)
{
    size_t groups = *shape->before_group || *shape->after_group ? 2 + seeded_u32() % (table->count / 4) : 1;

    add_summaries(table, shape->head, 0, table->count);
    for (size_t group = 0; group < groups; group++) {
        size_t from = group * table->count / groups;
        size_t to = (group + 1) * table->count / groups;
        add_summaries(table, shape->before_group, from, to);
        add_companies(table, from, (from + to) / 2);
        add_summaries(table, shape->middle, from, to);
        add_companies(table, (from + to) / 2, to);
        add_summaries(table, shape->after_group, from, to);
    }
    add_summaries(table, shape->foot, 0, table->count);
}

/* Returns in how many tables a summary was counted, and sets in how many anything was asked. */
static unsigned try_shape(const struct shape *shape, enum figures figures, unsigned tables, unsigned *asked)
{
    unsigned missed = 0;

    seed_randomness(1);
    *asked = 0;
    for (unsigned i = 0; i < tables; i++) {
        struct table table = table_new(figures);
        size_t count = 0;
        questions = 0;
        fill(&table, shape);
        assert_ok(count_companies((const char *)table.text.data, &(struct answers){.ask = answer_truly}, &count));
        assert_true(count >= table.count);
        missed += count > table.count;
        *asked += questions > 0;
        hermes_buffer_free(&table.text);
    }
    return missed;
}

TEST(summaries_are_found_by_arithmetic_alone)
{
    static const struct shape shapes[] = {
        {"", "", "", "", "s"},  {"", "", "", "", "a"},    {"", "", "", "", "m"},       {"", "", "", "", "l"},
        {"", "", "", "", "h"},  {"s", "", "", "", ""},    {"a", "", "", "", ""},       {"hl", "", "", "", ""},
        {"a", "", "", "", "s"}, {"", "", "", "", "am"},   {"", "", "", "", "nsadmlh"}, {"", "", "s", "", ""},
        {"", "", "s", "", "s"}, {"s", "s", "", "", ""},   {"s", "", "s", "", ""},      {"", "", "a", "", ""},
        {"", "", "a", "", "a"}, {"", "", "sa", "", "sa"}, {"", "", "m", "", ""},       {"", "", "", "a", ""},
        {"", "", "", "m", ""},  {"a", "", "", "", "m"},   {"", "", "h", "", ""}};
    const unsigned tables = getenv("HERMES_UNDER_QEMU") ? TABLES / 50 : TABLES / 5; /* it emulates each float */
    unsigned asked;

    for (const struct shape *shape = shapes; shape < shapes + COUNT_OF(shapes); shape++) {
        unsigned missed = try_shape(shape, LONG, tables, &asked);
        require(missed == 0, "shape %td: missed in %u of %u tables", shape - shapes, missed, tables);
    }
}

TEST(few_ordinary_tables_raise_a_question)
{
    unsigned asked;

    assert_int_equal(try_shape(&(struct shape){"", "", "", "", ""}, LONG, TABLES, &asked), 0);
    print_message("a question in %u of %d tables\n", asked, TABLES);
    assert_true(asked <= TABLES / 20);
}

/* A mean that happens to be whole looks like any other score. */
TEST(a_mean_among_small_whole_numbers_is_found_by_its_decimals)
{
    unsigned asked;
    unsigned missed = try_shape(&(struct shape){"", "", "", "a", ""}, SCORES, TABLES / 5, &asked);

    print_message("missed in %u of %d tables\n", missed, TABLES / 5);
    assert_true(missed <= TABLES / 50);
}

#define EIGHT "A,12\nB,340\nC,95\nD,411\nE,77\nF,230\nG,58\nH,313\n"

static void expect_count(const char *sheet, const struct answers *answers, size_t expected)
{
    size_t count = 0;

    assert_ok(count_companies(sheet, answers, &count));
    assert_int_equal(count, expected);
}

static void expect_question(const char *sheet, const char *text)
{
    assert_fails(count_companies(sheet, &(struct answers){0}, &(size_t){0}), HERMES_ERR_MALFORMED, text);
}

TEST(a_row_is_left_out_unasked_only_if_label_and_arithmetic_agree)
{
    expect_count("name,x\n" EIGHT "GESAMT,1536\nBranchendurchschnitt,192\nMax,411\n", &(struct answers){0}, 8);
    expect_count("name,x\n" EIGHT "Max Meier,150\n", &(struct answers){0}, 9);
    expect_question("name,x\n" EIGHT "Összesen,1536\n", "row 10: x is the sum of the rows above");
    expect_question("name,x\n" EIGHT "Total Energies,700\n", "--skip-row 10 (a summary) or --keep-row 10 (a company)");
    expect_question("name,x\n" EIGHT "Total Energies,411\n", "--keep-row 10");
    expect_count("name,x\n" EIGHT "Total Energies,700\n", &(struct answers){.kept = {{10}, 1}}, 9);
    expect_count("name,x\n" EIGHT "Összesen,1536\n", &(struct answers){.skipped = {{10}, 1}}, 8);
    expect_question("name,x\n" EIGHT "Total,1536\nHajonta,140\n", "row 11");
}

TEST(a_weighted_mean_is_found_by_the_sum_beside_it)
{
    expect_question("name,sales,x\nA,120,4.1\nB,340,7.9\nC,95,3.4\nD,410,12\nE,77,5.1\nF,230,8.2\nG,58,1.7\nH,310,6.3\n"
                    "Kaikki,1640,7.75\n",
                    "row 10: sales is the sum");
}

TEST(ties_among_numbered_companies_are_no_summaries)
{
    expect_count("name,x\nP1,5\nP2,3\nP3,4\nP4,5\nP5,2\nP6,3\nP7,4\nP8,4\nP9,2\n", &(struct answers){0}, 9);
}

#define AROUND(row) "name,town,x\nP1,a,9\nP2,b,2\nP3,a,14\nP4,c,6\n" row "\nP5,b,1\nP6,c,8\nP7,a,12\nP8,b,4\n"

TEST(a_whole_mean_is_found_in_a_row_that_looks_unlike_the_others)
{
    expect_count(AROUND("P9,d,7"), &(struct answers){0}, 9);
    expect_question(AROUND("Keskiarvo,d,7"), "row 6: x is the mean");
    expect_question(AROUND("P9,,7"), "row 6: x is the mean");
}

/* A summary has a star. Returns how many rows are counted. */
static size_t count_after_true_answers(int decimals, const char *values)
{
    struct table table = {.rows = 1, .decimals = decimals};
    size_t count = 0;

    hermes_write_format(&table.text, "company,x\n");
    for (char *end; *values; values = end + (*end == '*')) {
        double value = strtod(values, &end);
        add_row(&table, value, *end == '*');
    }
    assert_ok(count_companies((const char *)table.text.data, &(struct answers){.ask = answer_truly}, &count));
    hermes_buffer_free(&table.text);
    return count;
}

TEST(a_company_that_matches_by_chance_hides_no_subtotal)
{
    assert_int_equal(count_after_true_answers(0, "895 417 887 1238 251 1331 426 624 758* 678 153 1295 1072 397 719 "
                                                 "5295 1300 2049 1440* 1119*"),
                     17);
    assert_int_equal(count_after_true_answers(2, "2.46 -1.59 6.56 2.47* 8.99 7.45 9.91 10.64 9.25* 4.27 9.63 10.14 "
                                                 "8.03 8.02* 3.34 9.94 9.5 7.59* 4.59 11.86 7.72 13.53 9.42* 1.98 5.99 "
                                                 "9.67 5.88 5.88* 10.48 10.04 6.71 5.28 8.13*"),
                     26);
}

TEST(all_rows_in_doubt_are_named_at_once)
{
    expect_question("name,x\nNorth\n" EIGHT "Kaikki,1536\nSource: a survey\n", "Also in doubt: row 11,12");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(summaries_are_found_by_arithmetic_alone),
        cmocka_unit_test(few_ordinary_tables_raise_a_question),
        cmocka_unit_test(a_mean_among_small_whole_numbers_is_found_by_its_decimals),
        cmocka_unit_test(a_row_is_left_out_unasked_only_if_label_and_arithmetic_agree),
        cmocka_unit_test(a_weighted_mean_is_found_by_the_sum_beside_it),
        cmocka_unit_test(ties_among_numbered_companies_are_no_summaries),
        cmocka_unit_test(a_whole_mean_is_found_in_a_row_that_looks_unlike_the_others),
        cmocka_unit_test(a_company_that_matches_by_chance_hides_no_subtotal),
        cmocka_unit_test(all_rows_in_doubt_are_named_at_once),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
