/* The threads that apply shares. Call these on the event loop. */
#pragma once

#include "signing/queue.h"

struct workers;

HERMES_MUST_USE hermes_status workers_start(struct workers **out, unsigned count, struct event_base *base,
                                            struct mailbox *mailbox);

/* Jobs that still wait end as expired. */
void workers_stop(struct workers *workers);

/* The job's letter comes back through the mailbox. */
void workers_submit(struct workers *workers, struct job *job);
