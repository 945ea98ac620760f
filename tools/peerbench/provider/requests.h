/* Computes a step's requests, which is most of the provider's work, and posts each as soon as it is ready. */
#pragma once

#include "provider/mailroom.h"

HERMES_MUST_USE hermes_status requests_post_one(struct paillier_run *run, size_t seat, struct mailroom *room);

/* For all seats that are due, on every core. */
HERMES_MUST_USE hermes_status requests_post_all(struct paillier_run *run, struct mailroom *room);
