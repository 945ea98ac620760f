/* Giving one client its grants and key files, for several keys under one ballot. */
#pragma once

#include "admin/clients.h"
#include "admin/credential.h"
#include "admin/failures.h"

/* What is to be done for one key. */
struct plan {
    struct managed_key *key;
    struct grant grant;
    bool ends_earlier; /* so nodes that miss it must be too few to sign */
    struct credential credential;
    struct secret_identity *identity; /* borrowed; NULL if no file is written */
    bool dropped;                     /* it has failed, or there is nothing to do */
};

struct granting {
    const char *out, *out_dir; /* one of them, if files are written */
    uint32_t deadline_ms;      /* 0 keeps that of an existing file, or takes the default */

    struct secret_identity *fresh; /* room for a new credential for each plan */
    size_t count;
    struct plan *plans;
    struct key_set revised; /* the keys whose new policies are to be delivered */
    struct failures failures;
};

/* Makes an empty plan for each key. */
HERMES_MUST_USE hermes_status granting_begin(struct granting *granting, const struct key_set *keys);
void granting_clear(struct granting *granting);

/* Looks at the place of the plan's key file, once its grant has a name. */
HERMES_MUST_USE hermes_status plan_open_output(struct plan *plan, const struct granting *granting);

/* Writes the files, has the nodes store the grants, and prints those that hold. A key that fails is only noted. */
HERMES_MUST_USE hermes_status granting_commit(struct granting *granting, struct cluster *cluster);

/* The value of --deadline. */
uint32_t option_deadline_ms(const struct argp_state *state, const char *text);
