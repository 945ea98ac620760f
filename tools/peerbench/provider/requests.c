#include "provider/requests.h"

#include <stdatomic.h>

#include <hermes/cli.h>

#include "common/threads.h"

struct batch {
    struct paillier_run *run;
    struct mailroom *room;
    atomic_size_t next_seat;
};

hermes_status requests_post_one(struct paillier_run *run, size_t seat, struct mailroom *room)
{
    AUTO_BUFFER struct hermes_buffer request = {0};

    TRY(paillier_run_request(run, seat, &request));
    return mailroom_post(room, paillier_run_id(run, seat), seat, &request);
}

static hermes_status work(void *context, __attribute__((unused)) size_t index)
{
    struct batch *batch = context;

    for (size_t seat; (seat = batch->next_seat++) < paillier_run_seats(batch->run);)
        if (paillier_run_is_due(batch->run, seat))
            TRY(requests_post_one(batch->run, seat, batch->room));
    return HERMES_OK;
}

hermes_status requests_post_all(struct paillier_run *run, struct mailroom *room)
{
    struct batch batch = {.run = run, .room = room};

    return threads_run(cli_cpu_count(), work, &batch, NULL);
}
