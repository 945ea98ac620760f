/* Prometheus's text format. */
#pragma once

#include "report/survey.h"

/* The survey may be NULL. */
void metrics_write(struct hermes_buffer *out, const struct survey *survey, bool healthy, bool encrypted);
