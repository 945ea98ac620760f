/* The authority's answer to a request for keys. Each whole key exists only in locked memory, while it is split. */
#pragma once

#include "common/group_key.h"
#include "common/roll.h"

struct deal {
    const struct identity *authority;
    struct roll *roll; /* about to be published, and records the deal; keys serve the periods that end while it holds */
    uint16_t colluders; /* 0: as in the KPI's last deal, or the least */
};

/* Checks the whole request first. Appends a set of keys, and to the report who is in which group. Each key takes a
 * second or two of one core. */
HERMES_MUST_USE hermes_status dealer_answer(struct hermes_buffer *set, struct hermes_buffer *report,
                                            const struct deal *deal, struct hermes_bytes request);
