/* What a sheet leaves open is put to the user, who answers with an option or at a terminal. */
#pragma once

#include <hermes/flow.h>

enum {
    MAX_LISTED_ROWS = 1024,
    MAX_CHOICES = 4,
    CHOICE_SIZE = 160
};

struct row_list {
    uint32_t numbers[MAX_LISTED_ROWS];
    size_t count;
};

enum percent {
    PERCENT_OPEN,
    PERCENT_POINTS,  /* 6.25% is the number 6.25 */
    PERCENT_FRACTION /* 6.25% is the number 0.0625 */
};

enum date_order {
    DATE_ORDER_OPEN,
    DAY_FIRST,
    MONTH_FIRST
};

struct choice {
    char meaning[CHOICE_SIZE];
    char option[CHOICE_SIZE]; /* what gives this answer on the command line */
};

/* Start from {0}, which leaves everything open. */
struct answers {
    const char *encoding;
    const char *period;
    const char *period_column;
    char decimal_mark;
    enum percent percent;
    enum date_order date_order;
    struct row_list skipped, kept;

    /* Returns the index of the choice, or count for none. NULL if nobody can be asked. */
    size_t (*ask)(const char *question, const struct choice *choices, size_t count);
    void (*note)(const char *text); /* may be NULL */
};

bool row_list_has(const struct row_list *list, size_t number);

HERMES_PRINTF(3, 4) struct choice choice_with_row(const char *option, size_t row, const char *meaning, ...);

/* Without an answer this fails, with a message that holds the question and each choice's option. Neither questions nor
 * notes quote a value, which is confidential. */
HERMES_MUST_USE HERMES_PRINTF(5, 6) hermes_status
    answers_ask(const struct answers *answers, const struct choice *choices, size_t count, size_t *chosen,
                const char *question, ...);

HERMES_PRINTF(2, 3) void answers_note(const struct answers *answers, const char *format, ...);
