#include "common/threads.h"

#include <pthread.h>
#include <stdio.h>
#include <time.h>

#include <hermes/flow.h>

enum {
    STACK_SIZE = 512 * 1024
};

struct crew {
    hermes_status (*work)(void *context, size_t index);
    void *context;
    atomic_size_t next_index;
    atomic_bool *failed;
    hermes_status status;
    char message[1024];
};

static void note_failure(struct crew *crew, hermes_status status)
{
    if (status == HERMES_OK || atomic_exchange(crew->failed, true))
        return;
    crew->status = status;
    snprintf(crew->message, sizeof crew->message, "%s", hermes_error_message());
}

static void *run_one(void *argument)
{
    struct crew *crew = argument;

    note_failure(crew, crew->work(crew->context, crew->next_index++));
    return NULL;
}

hermes_status threads_run(size_t count, hermes_status (*work)(void *context, size_t index), void *context,
                          atomic_bool *failed)
{
    atomic_bool unwatched = false;
    struct crew crew = {.work = work, .context = context, .failed = failed ? failed : &unwatched};
    AUTO_FREE pthread_t *threads = calloc(count, sizeof *threads);
    pthread_attr_t attributes;
    size_t started = 0;

    REQUIRE_MEMORY(threads);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    while (started < count && pthread_create(&threads[started], &attributes, run_one, &crew) == 0)
        started++;
    pthread_attr_destroy(&attributes);
    if (started < count)
        note_failure(&crew, FAIL(HERMES_ERR_SYSTEM, "cannot start %zu threads", count));
    while (started > 0)
        pthread_join(threads[--started], NULL);
    return crew.status == HERMES_OK ? HERMES_OK : FAIL(crew.status, "%s", crew.message);
}

void threads_sleep(unsigned ms)
{
    nanosleep(&(struct timespec){ms / 1000, (long)(ms % 1000) * 1000000}, NULL);
}
