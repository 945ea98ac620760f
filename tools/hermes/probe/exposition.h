/* The probe's findings in Prometheus's text format. */
#pragma once

#include "examine.h"

void exposition_write(struct hermes_buffer *out, const struct examination *examinations, size_t count);
