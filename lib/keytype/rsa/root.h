/* From one threshold of partials to the root of their input. */
#pragma once

#include "constants.h"

/* The partials of distinct members. */
struct subset {
    index_set members;
    const mp_limb_t *partial[INDEX_MAX + 1]; /* by index */
};

/* Computes what is x^d if the partials are right. The caller must check it. Fails with HERMES_ERR_VERIFY if a partial
 * has no inverse. */
HERMES_MUST_USE hermes_status root_from_subset_var(mp_limb_t *y, const struct scheme *scheme, const mp_limb_t *x,
                                                   const struct subset *subset);
