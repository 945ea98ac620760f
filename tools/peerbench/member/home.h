/* A member's folder: its identity, and a database of the roll, its KPIs, their ledgers and its own values. */
#pragma once

#include "common/schema.h"
#include "member/link.h"
#include "sheet/figures.h"

/* Start from {0}. It serves one thread. */
struct home {
    const char *folder;
    struct identity *identity;
    struct database *database;
    struct roll roll;
    struct graphene_client *link; /* once connected */
};

HERMES_MUST_USE hermes_status home_open(struct home *home, const char *folder);
void home_close(struct home *home);
#define AUTO_HOME CLEANUP(home_close)

/* Keeps a roll, unless a newer one is known. */
HERMES_MUST_USE hermes_status home_take_roll(struct home *home, struct hermes_bytes encoding);

/* Connects if need be, and asks the provider for a newer roll. */
HERMES_MUST_USE hermes_status home_sync(struct home *home);

/* A KPI keeps the definition that it was first registered with, and its ledger outlives leaving. */
HERMES_MUST_USE hermes_status home_register(struct home *home, const struct paillier_kpi *kpi);
HERMES_MUST_USE hermes_status home_leave(struct home *home, const struct paillier_kpi *kpi);

/* Appends a struct paillier_kpi for each name or, with no names, for each KPI that is registered. */
HERMES_MUST_USE hermes_status home_kpis(struct home *home, const char *const *names, size_t count,
                                        struct hermes_buffer *kpis);

/* Reads a ledger, and keeps other processes from it until the descriptor is closed. */
HERMES_MUST_USE hermes_status home_claim_ledger(struct home *home, const struct paillier_kpi *kpi,
                                                struct paillier_ledger *ledger, int *lock);
HERMES_MUST_USE hermes_status home_store_ledger(struct home *home, const struct paillier_kpi *kpi,
                                                const struct paillier_ledger *ledger, struct own_value submitted);

/* A value that was submitted may be in a result, so only submitting another replaces it. */
HERMES_MUST_USE hermes_status home_remember(struct home *home, const struct paillier_kpi *kpi,
                                            const struct own_value *values, size_t count);

/* Replaces even a submitted value, once the period's result is known to be without it. */
HERMES_MUST_USE hermes_status home_correct(struct home *home, const struct paillier_kpi *kpi, struct own_value own);

HERMES_MUST_USE hermes_status home_recall(struct home *home, const struct paillier_kpi *kpi, uint32_t period,
                                          bool *known, int64_t *value);
