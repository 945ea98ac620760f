/* Prometheus's text format. */
#pragma once

#include "addresses/book.h"
#include "report/snapshot.h"

/* The snapshot may be NULL. */
void metrics_write(struct hermes_buffer *out, const struct snapshot *snapshot, const struct address_book *addresses,
                   bool healthy, bool encrypted);
