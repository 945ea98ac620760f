/* Results for a terminal, a program and a browser. */
#pragma once

#include "report/outcome.h"

void table_write(struct hermes_buffer *out, const struct series *series, size_t count);
void table_write_summary(struct hermes_buffer *out, const struct outcome *outcome);

HERMES_MUST_USE hermes_status json_write(struct hermes_buffer *out, const struct series *series, size_t count);
HERMES_MUST_USE hermes_status json_write_summary(struct hermes_buffer *out, const struct outcome *outcome);

void csv_write_results(struct hermes_buffer *out, const struct series *series, size_t count);

/* One page, which loads nothing and runs no script. */
void html_write(struct hermes_buffer *out, const char *member, const struct series *series, size_t count);

/* For the page: text that stays text, and numbers with commas between their thousands. */
void html_write_text(struct hermes_buffer *out, const char *text);
void html_write_numbers(struct hermes_buffer *out, const char *text);

/* The page's charts of a series that is not empty, as inline SVG: a wide one, and one of the latest periods for a
 * phone. A line's class is its figure's. */
void chart_write(struct hermes_buffer *out, const struct series *series);
const char *chart_class(enum figure figure);
