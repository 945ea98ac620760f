/* In a long table some company's figure will equal some statistic of some other rows. So a match counts where summaries
 * stand, at the ends of a table or of all its groups, and elsewhere only if chance would rarely bring it about. */
#include "sheet/summaries.h"

#include <math.h>
#include <string.h>

#include "sheet/text.h"

enum statistic {
    SUM = 1,
    MEAN = 2,
    MEDIAN = 4,
    MINIMUM = 8,
    MAXIMUM = 16,
    SPREAD = 32, /* the standard deviation or the variance */
    COUNT = 64,
    CENTRAL = SUM | MEAN | MEDIAN,
    USUAL = CENTRAL | MINIMUM | MAXIMUM,
    ANY = USUAL | SPREAD | COUNT
};

enum {
    NEIGHBOURS = 4,   /* from which the density of values is estimated */
    LONGEST_FOOT = 8, /* summary rows at one end */
    MOST_STRAYS = 3,  /* rows that may stand between a table's end and its group, or its last summary */
    TELLING_TERMS = 3
};

/* The unit in which the rules say how often they may raise a needless question. */
static const double rare = 0.02;

/* Each ends with a bar. Words count only on their own, and stems also inside a word. */
static const char statistic_labels[] = "min|max|minimum|maximum|median|mediane|médiane|mediana|mediaan|minimo|mínimo|"
                                       "massimo|máximo|highest|lowest|count|anzahl|variance|varianz|stdev|";
static const char summary_words[] =
    "total|totals|totale|totales|totaal|totalt|sum|summa|suma|somme|somma|soma|avg|mean|"
    "median|overall|ytd|moyenne|média|promedio|razem|celkem|toplam|yhteensä|σ|∑|ø|⌀|";
static const char summary_stems[] =
    "subtotal|average|deviation|quartil|summe|gesamt|durchschnitt|mittelwert|abweichung|"
    "gemiddeld|średnia|итого|всего|среднее|合計|合计|总计|小計|小计|平均|합계|평균|";

enum summary_label summary_label(const char *label)
{
    AUTO_FREE char *folded = text_fold(label);
    size_t length;

    if (!folded)
        return LABEL_PLAIN;
    if (text_is_one_of(folded, statistic_labels))
        return LABEL_IS_STATISTIC;
    for (const char *stem = summary_stems; *stem; stem += length + 1)
        if (memmem(folded, strlen(folded), stem, length = strcspn(stem, "|")))
            return LABEL_HINTS;
    for (char *rest = folded, *word; (word = strsep(&rest, " :-/().,"));)
        if (text_is_one_of(word, summary_words))
            return LABEL_HINTS;
    return LABEL_PLAIN;
}

/* One pass over the table. Upward it finds summaries that stand above their rows. Indexes count in its direction. */
struct scan {
    struct table_row *rows;
    size_t count, columns;
    int decimals[MAX_COMPARED_COLUMNS]; /* to which the column's values are rounded */
    uint32_t usual_form;
    size_t odd_rows;
    bool upward;
    unsigned subtotals[2]; /* the statistics that groups were found to have, in each direction */
};

struct range {
    size_t from, to;
};

struct match {
    unsigned statistics; /* of any column that tells */
    unsigned own;        /* of the KPI's column */
    size_t column;
    double chance; /* that a company's figures match so well */
    size_t rows;
    size_t terms;  /* the KPI's values that are not zero, or 0 if one of them is the candidate's */
    size_t misses; /* other columns whose figure is no statistic */
};

static struct table_row *row_at(const struct scan *scan, size_t index)
{
    return &scan->rows[scan->upward ? scan->count - 1 - index : index];
}

static bool is_company(const struct table_row *row)
{
    return row->kept || (!row->left_out && !row->doubt);
}

static bool shows_more_decimals(const struct scan *scan, const struct table_row *row)
{
    return row->amounts[0].shown_decimals > scan->decimals[0];
}

/* A summary often shows more decimals than the companies do, or lacks a cell or a number that they all have. */
static bool looks_odd(const struct scan *scan, const struct table_row *row)
{
    return row->form != scan->usual_form || shows_more_decimals(scan, row);
}

/* NAN unless the row is another company with a number there. */
static double peer_value(const struct scan *scan, size_t index, size_t candidate, size_t column)
{
    return index != candidate && is_company(row_at(scan, index)) ? row_at(scan, index)->amounts[column].value : NAN;
}

/* How likely a company's value is to fall into a window of this width at the candidate's. */
static double chance_of(const struct scan *scan, size_t candidate, size_t column, double width)
{
    double nearest[NEIGHBOURS] = {INFINITY, INFINITY, INFINITY, INFINITY};
    double value = row_at(scan, candidate)->amounts[column].value;
    double peers = 0;

    for (size_t i = 0; i < scan->count; i++) {
        double distance = fabs(peer_value(scan, i, candidate, column) - value);
        if (isnan(distance))
            continue;
        peers++;
        for (size_t rank = 0; rank < NEIGHBOURS && distance < nearest[NEIGHBOURS - 1]; rank++) {
            double farther = fmax(nearest[rank], distance);
            nearest[rank] = fmin(nearest[rank], distance);
            distance = farther;
        }
    }
    double reach = nearest[NEIGHBOURS - 1];
    return isinf(reach) || reach <= width ? 1 : fmin(1, width * NEIGHBOURS / (2 * reach * peers));
}

struct sample {
    double count, terms, sum, squares, least, most;
    double lower, higher; /* how many lie below and above the candidate */
    double below, above;  /* the nearest of those */
};

static struct sample sample_of(const struct scan *scan, size_t candidate, struct range range, size_t column)
{
    struct sample sample = {.least = INFINITY, .most = -INFINITY, .below = -INFINITY, .above = INFINITY};
    double own = row_at(scan, candidate)->amounts[column].value;

    for (size_t i = range.from; i < range.to; i++) {
        double value = peer_value(scan, i, candidate, column);
        if (isnan(value))
            continue;
        sample.count++;
        sample.terms += value != 0;
        sample.sum += value;
        sample.squares += value * value;
        sample.least = value < sample.least ? value : sample.least;
        sample.most = value > sample.most ? value : sample.most;
        sample.lower += value < own;
        sample.higher += value > own;
        sample.below = value < own && value > sample.below ? value : sample.below;
        sample.above = value > own && value < sample.above ? value : sample.above;
    }
    return sample;
}

/* Which statistics the amount is, and within how wide a window. A summary is rounded itself, and was computed from
 * figures that the sheet may show rounded. Either is allowed for only where it is a small part of the amount. */
static unsigned statistics_of(struct amount amount, const struct sample *sample, int decimals, double *width)
{
    const double step = pow(10, -decimals);
    const double value = amount.value;
    const double count = sample->count;
    const double last_place = amount.shown_decimals == decimals ? step : pow(10, -amount.shown_decimals);
    const double rounding = fmin(last_place / 2, fmax(step / 2, fabs(value) / 50)) + fabs(value) * 1e-14;
    const double in_sum = fmin(step * count / 2, fabs(value) / 100);
    const double in_mean = fmin(step * fmin(0.5, 1 / sqrt(count)), fabs(value) / 100);
    const double mean = sample->sum / count;
    const double variance = (sample->squares - sample->sum * mean) / (count - 1);
    unsigned found = 0;

    *width = fmax(step, last_place);
    if (count == 0 || (sample->least == sample->most && (value == 0 || (count > 1 && value == mean))))
        return 0;
    if (fabs(value - sample->sum) <= rounding + in_sum && (count == 1 || sample->terms > 1))
        found |= SUM;
    if (fabs(value - mean) <= rounding + in_mean)
        found |= MEAN;
    if (found)
        *width = last_place + 2 * (found & SUM ? in_sum : in_mean);
    if (count == 1)
        return value == mean ? found : 0;

    bool is_a_value = sample->lower + sample->higher < count;
    if (2 * fmax(sample->lower, sample->higher) <= count &&
        (is_a_value || fabs(value - (sample->below + sample->above) / 2) <= rounding + in_mean))
        found |= MEDIAN;
    found |=
        (value == sample->least ? MINIMUM : 0) | (value == sample->most ? MAXIMUM : 0) | (value == count ? COUNT : 0);
    for (int of_sample = 0; of_sample <= 1; of_sample++) {
        double square = of_sample ? variance : variance * (count - 1) / count;
        double slack = 2 * in_mean;
        if (fabs(value - square) <= rounding + 2 * sqrt(square) * slack ||
            fabs(value - sqrt(square)) <= rounding + slack)
            found |= SPREAD;
    }
    return found;
}

/* Other columns matter because a total's margin is often a weighted mean, which matches nothing. */
static struct match compare(const struct scan *scan, size_t candidate, struct range range, unsigned wanted)
{
    struct match match = {.chance = 1};

    for (size_t column = 0; column < scan->columns; column++) {
        struct amount amount = row_at(scan, candidate)->amounts[column];
        if (isnan(amount.value))
            continue;

        struct sample sample = sample_of(scan, candidate, range, column);
        double width;
        unsigned found = statistics_of(amount, &sample, scan->decimals[column], &width);
        match.misses += column > 0 && !found && sample.least < sample.most;
        found &= wanted;
        if (column == 0) {
            match.own = found;
            match.terms = sample.lower + sample.higher == sample.count ? (size_t)sample.terms : 0;
        }
        double chance =
            found ? chance_of(scan, candidate, column, width) * (double)(column ? 2 * scan->columns : 1) : 1;
        if (!found || (column > 0 && chance >= 1))
            continue;
        if (!match.statistics) {
            match.statistics = found;
            match.column = column;
            match.rows = (size_t)sample.count;
        }
        match.chance *= chance;
    }
    if (looks_odd(scan, row_at(scan, candidate)))
        match.chance *= (double)scan->odd_rows / (double)scan->count;
    return match;
}

/* Whether an empty row, a heading or a summary lies between this row and the one before. */
static bool follows_break(const struct scan *scan, size_t index)
{
    if (index == 0 || index == scan->count)
        return true;

    const struct table_row *before = row_at(scan, index - 1);
    size_t number = row_at(scan, index)->number;
    return !is_company(before) || (before->number + 1 != number && number + 1 != before->number);
}

/* Whether the rows from the candidate to the table's end are each another statistic of the range. */
static bool starts_foot(const struct scan *scan, size_t candidate, struct range range)
{
    unsigned seen = 0;
    double chance = 1;
    size_t matched = 0;

    if (scan->count - candidate > LONGEST_FOOT)
        return false;
    for (size_t i = candidate; i < scan->count; i++) {
        if (i > candidate && !is_company(row_at(scan, i)))
            continue;

        struct match match = compare(scan, i, range, ANY);
        unsigned fresh = match.own & ~seen;
        bool is_refuted = row_at(scan, i)->named_like_others || (match.misses >= 2 && match.chance > rare);
        if (!fresh || match.rows < TELLING_TERMS || (is_refuted && !(fresh & SUM)))
            return false;
        seen |= fresh & -fresh;
        chance *= match.chance;
        matched++;
    }
    return !(seen & ~USUAL) || (matched > 1 && chance < rare / 4);
}

/* Whether the rest of the table falls into groups that each end with the same statistic as the candidate's does. */
static bool starts_subtotals(const struct scan *scan, size_t candidate, struct match first)
{
    double chance = first.chance * (double)(first.rows + 1);
    size_t from = candidate + 1;

    for (size_t i = from + 1; chance < 1 && i < scan->count; i++) {
        /* The last group is tried first, since a company in it may match by chance. */
        for (size_t last = scan->count - 1; i == from + 1 && last >= i && scan->count - last <= MOST_STRAYS; last--) {
            struct match match = compare(scan, last, (struct range){from, last}, first.statistics);
            if (match.statistics && chance * match.chance * (double)(match.rows + 1) < rare / 4)
                return true;
        }

        struct match match = compare(scan, i, (struct range){from, i}, first.statistics);
        if (match.statistics) {
            chance *= match.chance * (double)(match.rows + 1);
            from = ++i;
        }
        if (chance * (double)scan->count < rare / 20) /* a chance match may yet break the chain */
            return true;
    }
    return false;
}

static bool accept(struct scan *scan, size_t candidate, struct match match, const char *const doubts[])
{
    struct table_row *row = row_at(scan, candidate);

    row->doubt = doubts[__builtin_ctz(match.statistics)];
    row->column = match.column;
    row->certain = row->label == LABEL_IS_STATISTIC ||
                   (row->label == LABEL_HINTS && match.statistics & (SUM | MEAN) && match.chance < rare);
    return true;
}

#define DOUBTS(rows)                                                                                        \
    {                                                                                                       \
        "is the sum of " rows, "is the mean of " rows, "is the median of " rows, "is the minimum of " rows, \
            "is the maximum of " rows, "is the spread of " rows, "is the number of " rows                   \
    }

/* Tests a row against a range before it. Tries is how many such ranges it is given. */
static bool sums_up(struct scan *scan, size_t candidate, struct range range, double tries)
{
    static const char *const doubts[2][7] = {DOUBTS("the rows above"), DOUBTS("the rows below")};
    struct table_row *row = row_at(scan, candidate);
    bool is_labelled = row->label != LABEL_PLAIN;
    bool at_break = follows_break(scan, candidate) || follows_break(scan, candidate + 1);
    bool near_end = scan->count - candidate <= LONGEST_FOOT;
    struct match match = compare(scan, candidate, range, is_labelled || near_end ? ANY : USUAL);
    unsigned *subtotals = &scan->subtotals[scan->upward];

    if (!match.statistics)
        return false;

    /* Few running sums are as small as a company's value, while every running mean is. */
    double places = at_break || match.statistics & SUM ? 2 : 4 * (double)scan->count;
    bool is_rare = match.rows > 1 && match.statistics & (at_break ? USUAL : CENTRAL) &&
                   match.chance * places * tries < rare &&
                   (match.rows >= TELLING_TERMS || match.chance * (double)scan->count * 4 < rare);
    bool is_finer_mean = match.own & MEAN && shows_more_decimals(scan, row);
    bool is_expected =
        tries == 1 && (is_labelled || is_finer_mean || (match.own & SUM && match.terms >= TELLING_TERMS) ||
                       starts_foot(scan, candidate, range));
    bool is_first_of_many = match.statistics & (tries == 1 ? USUAL : SUM) && starts_subtotals(scan, candidate, match);
    bool is_like_others = match.statistics & *subtotals && match.chance < 10 * rare / tries;
    if (!is_rare && !is_expected && !is_first_of_many && !is_like_others)
        return false;

    bool is_of_whole_table = range.from == 0 && near_end && match.rows >= PAILLIER_MIN_CONTRIBUTORS;
    row->subtotals[scan->upward] = is_of_whole_table ? 0 : match.statistics & (is_first_of_many ? USUAL : SUM | MEAN);
    *subtotals |= row->subtotals[scan->upward];
    return accept(scan, candidate, match, doubts[scan->upward]);
}

/* A table that is sorted may have its mean or median in the middle. */
static bool stands_among_others(struct scan *scan, size_t candidate)
{
    static const char *const doubts[] = DOUBTS("the other rows");
    const struct table_row *row = row_at(scan, candidate);
    bool is_labelled = row->label != LABEL_PLAIN;
    struct match match = compare(scan, candidate, (struct range){0, scan->count}, is_labelled ? ANY : CENTRAL);
    double tolerated = row->named_like_others ? 0 : match.misses > 0 ? rare : 15 * rare;
    bool stands_out = is_labelled || (looks_odd(scan, row) && scan->odd_rows <= MOST_STRAYS && match.misses == 0);

    return match.statistics && match.rows >= TELLING_TERMS &&
           (stands_out || (match.chance < rare / 2 && match.chance * (double)scan->count < tolerated)) &&
           accept(scan, candidate, match, doubts);
}

static bool examine(struct scan *scan, size_t candidate, size_t group)
{
    if (sums_up(scan, candidate, (struct range){group, candidate}, 1) ||
        (group > 0 && sums_up(scan, candidate, (struct range){0, candidate}, 1)))
        return true;
    /* The group may start with summaries that are yet to be found. */
    for (size_t from = group + 1; from <= group + MOST_STRAYS && from < candidate; from++)
        if (sums_up(scan, candidate, (struct range){from, candidate}, MOST_STRAYS))
            return true;
    return false;
}

static const char by_label[] = "has the label of a summary";

static bool is_open(const struct table_row *row)
{
    return !row->kept && !row->left_out && (!row->doubt || row->doubt == by_label);
}

static bool pass(struct scan *scan, bool upward)
{
    bool found = false;
    size_t group = 0;

    scan->upward = upward;
    for (size_t i = 0; i < scan->count; i++) {
        if (is_open(row_at(scan, i)))
            found |= examine(scan, i, group);
        if (is_company(row_at(scan, i)) && follows_break(scan, i))
            group = i;
    }
    return found;
}

/* What follows the summary of a whole table is more often a further statistic than a company. */
static void doubt_strays(struct scan *scan)
{
    size_t first = scan->count;
    size_t before = 0;

    while (first > 0 && is_company(&scan->rows[first - 1]))
        first--;
    while (before < first && !is_company(&scan->rows[before]))
        before++;

    size_t body = before;
    while (body < first && is_company(&scan->rows[body]))
        body++;
    if (scan->count - first > MOST_STRAYS || body - before < PAILLIER_MIN_CONTRIBUTORS || first - body > LONGEST_FOOT)
        return;
    for (size_t i = first; i < scan->count; i++)
        if (!scan->rows[i].kept)
            scan->rows[i].doubt = "stands below the table's summary";
}

/* Most rows' last decimal place, since a mean may show many more. */
static int decimals_of(const struct table_row *rows, size_t count, size_t column)
{
    size_t finer = count;
    int decimals = -1;

    while (3 * finer > count) {
        decimals++;
        finer = 0;
        for (size_t i = 0; i < count; i++)
            finer += rows[i].amounts[column].shown_decimals > decimals;
    }
    return decimals;
}

/* The form of most rows, if there is one, by Boyer and Moore's vote. */
static uint32_t usual_form(const struct table_row *rows, size_t count)
{
    uint32_t form = 0;
    size_t lead = 0;

    for (const struct table_row *row = rows; row < rows + count; row++) {
        form = lead == 0 ? row->form : form;
        lead = row->form == form ? lead + 1 : lead - 1;
    }
    return form;
}

void summaries_find(struct table_row *rows, size_t count, size_t columns)
{
    struct scan scan = {.rows = rows, .count = count, .columns = columns, .usual_form = usual_form(rows, count)};

    for (size_t column = 0; column < columns; column++)
        scan.decimals[column] = decimals_of(rows, count, column);
    for (struct table_row *row = rows; row < rows + count; row++) {
        row->doubt = row->label != LABEL_PLAIN && !row->kept ? by_label : NULL;
        row->column = 0;
        row->certain = false;
        scan.odd_rows += looks_odd(&scan, row);
        for (size_t way = 0; row->left_out && way < COUNT_OF(scan.subtotals); way++)
            scan.subtotals[way] |= row->subtotals[way];
    }

    /* Each summary that is found lays open those that it disturbed. */
    bool found = true;
    for (int round = 0; found && round < LONGEST_FOOT; round++) {
        found = pass(&scan, false);
        found |= pass(&scan, true);
        for (size_t i = 0; !found && i < count; i++)
            found = is_open(row_at(&scan, i)) && stands_among_others(&scan, i);
    }
    doubt_strays(&scan);
}
