/* The threads that apply shares. Call these on the event loop. */
#pragma once

#include "signing/queue.h"

struct workers;

HERMES_MUST_USE hermes_status workers_start(struct workers **out, unsigned count, struct event_base *base,
                                            struct mailbox *mailbox);

/* Jobs that still wait end as expired. */
void workers_stop(struct workers *workers);

unsigned workers_count(const struct workers *workers);

/* Whether none has anything to do. */
bool workers_are_idle(struct workers *workers);

/* Work that its owner has already admitted and put in order. Chores and jobs take turns. */
struct chore {
    struct letter letter; /* posted afterwards, or without the work if the workers stop first */
    void (*compute)(struct chore *chore);
};

void workers_submit_chore(struct workers *workers, struct chore *chore);

/* The job's letter comes back through the mailbox. */
void workers_submit(struct workers *workers, struct job *job);
