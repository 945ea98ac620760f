/* Shared by the files of the control thread. */
#pragma once

#include <pthread.h>

#include "control/control.h"
#include "control/lanes.h"

struct control {
    struct control_options options;
    struct node *node;
    pthread_t thread;
    bool running;
    size_t in_flight;                   /* the event loop's */
    atomic_uint_least64_t step_started; /* 0 between steps */
    atomic_uint_least64_t behind_until;

    pthread_mutex_t mutex; /* for the rest */
    pthread_cond_t has_work;
    pthread_cond_t has_snapshot;
    struct lanes requests;
    struct letters answers; /* to the node's own calls, which bound their number; and one suspicion for each bar */
    bool stopping;
    bool snapshot_wanted;
    struct snapshot *snapshot;
};

struct node_time node_time_now(void);
struct node_io node_io_for(struct control *control);

/* Has the control thread open a letter. Once it has stopped, control_free does, with control->node set to NULL. */
void control_post_answer(struct control *control, struct letter *answer);
