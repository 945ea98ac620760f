/* A member's part in one round: polls the provider and answers its requests until the result is stored. */
#pragma once

#include "member/link.h"

struct attendance {
    struct graphene_client *link;
    const struct identity *identity;
    struct roll *roll;
    struct paillier_kpi kpi;
    uint32_t period;
    int64_t value;
    struct paillier_ledger ledger;
    uint64_t deadline_ms;
    uint16_t least_contributors; /* for experiments; leave it zero */

    void *context;
    hermes_status (*store)(void *context, const struct paillier_ledger *ledger);

    /* Sees each reply before it is acted on, and may refresh the roll. The news is NULL if the provider cannot be
     * reached or is busy, and then hermes_error_message() says why. A failure ends the attendance, unless it is of that
     * kind. */
    hermes_status (*observe)(void *context, const struct news *news);
};

HERMES_MUST_USE hermes_status attend(struct attendance *attendance);
