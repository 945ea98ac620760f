/* Prometheus's text format. */
#pragma once

#include "addresses/book.h"
#include "report/survey.h"

/* The survey may be NULL. */
void metrics_write(struct hermes_buffer *out, const struct survey *survey, const struct address_book *addresses,
                   bool healthy, bool encrypted);
