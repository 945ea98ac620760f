/* Fetching results, which are believed only with the signatures of a majority of their contributors. */
#pragma once

#include "member/link.h"

/* The first result from this period on. Its count is 0 if there is none. */
HERMES_MUST_USE hermes_status results_next(struct graphene_client *link, const struct paillier_trust *trust,
                                           const uint8_t *member, const struct paillier_kpi *kpi, uint32_t period,
                                           struct paillier_summary *summary, bool *contributed);
