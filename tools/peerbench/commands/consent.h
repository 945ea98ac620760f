/* A member takes part in a KPI that is not tallied only after it has been told what that risks, and has agreed. */
#pragma once

#include "commands/arguments.h"
#include "member/home.h"

/* Asks once for each KPI: on a terminal, or else through --accept-exact-ranks. */
HERMES_MUST_USE hermes_status consent_require(struct home *home, const struct paillier_kpi *kpi,
                                              const struct arguments *arguments);
