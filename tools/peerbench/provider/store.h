/* The provider's database: the roll, KPIs, members' places in groups, runs and tallies. It holds no secret. */
#pragma once

#include "common/schema.h"
#include "common/wire.h"

/* Opens the database, and creates it if asked to. */
HERMES_MUST_USE hermes_status store_open(struct database **out, const char *path, bool create);

/* Appends the first column of every row. */
HERMES_MUST_USE hermes_status store_join_blobs(struct database *store, struct hermes_buffer *out, const char *sql,
                                               const struct parameter *parameters);

/* Refuses an older roll, or one that names another provider. Members who are revoked leave their groups. */
HERMES_MUST_USE hermes_status store_set_roll(struct database *store, struct hermes_bytes encoding,
                                             const struct identity *provider);
HERMES_MUST_USE hermes_status store_roll_encoding(struct database *store, struct hermes_buffer *out);

/* Replaces the roll if the stored one is newer. */
HERMES_MUST_USE hermes_status store_refresh_roll(struct database *store, struct roll *roll,
                                                 const struct identity *provider);

struct stored_kpi {
    int64_t id;
    struct definition definition;
    uint32_t group_size;
    int64_t generation; /* grows whenever a cohort is made, moved or dissolved */
};

/* A definition never changes. Giving the same one again sets only the size of groups. */
HERMES_MUST_USE hermes_status store_define(struct database *store, const struct definition *definition,
                                           uint32_t group_size);
HERMES_MUST_USE hermes_status store_find_kpi(struct database *store, const char *name, struct stored_kpi *out);

/* One peer group's computation for one period. A run is stored from AGREE on. */
struct run_key {
    int64_t kpi;
    uint32_t period;
    uint32_t group;
};

struct standing {
    struct run_key key; /* of the run that has the member's value, or else of its group's; group 0 is none */
    bool in_cohort;
    bool seated; /* the stored run has its value */
    enum {
        RUN_NOT_STORED,
        RUN_OPENING,
        RUN_DONE
    } progress;
};

/* HERMES_ERR_DENIED if the member has not registered for the KPI. */
HERMES_MUST_USE hermes_status store_standing(struct database *store, int64_t kpi, uint32_t period,
                                             const uint8_t *member, struct standing *out);

/* Appends a struct paillier_seat for each member of the stored run or, if there is none, for each that could take part.
 * They are in the order of their ids. */
HERMES_MUST_USE hermes_status store_candidates(struct database *store, struct run_key key, struct hermes_buffer *seats);

/* Notes that members may from now on be bound to their cohorts through this period. */
HERMES_MUST_USE hermes_status store_begin_run(struct database *store, struct run_key key);

/* Appends nothing if there is none. */
HERMES_MUST_USE hermes_status store_checkpoint(struct database *store, struct run_key key, struct hermes_buffer *out);
HERMES_MUST_USE hermes_status store_save_checkpoint(struct database *store, struct run_key key,
                                                    const struct paillier_run *run);
HERMES_MUST_USE hermes_status store_drop_checkpoint(struct database *store, struct run_key key);
HERMES_MUST_USE hermes_status store_save_result(struct database *store, struct run_key key,
                                                const struct paillier_run *run);

/* Appends the first result from this period on that has the member's value or is its group's, if there is one. */
HERMES_MUST_USE hermes_status store_next_result(struct database *store, int64_t kpi, uint32_t period,
                                                const uint8_t *member, struct hermes_buffer *out);
