/* What the tests that tell single stories have in common. */
#pragma once

#include "unit.h"

#include "node/internal.h"
#include "play.h"

static inline const struct key_state *stored(const struct world *world, unsigned machine)
{
    require(world->machines[machine].disk.state, "node%u has not stored the key", machine);
    return world->machines[machine].disk.state;
}

static inline const struct record *active(const struct world *world, unsigned machine)
{
    const struct record *record = key_state_active(stored(world, machine));

    require(record, "node%u has no active share", machine);
    return record;
}

static inline void await_convergence(struct world *world)
{
    for (unsigned step = 0; !converged(world); step++) {
        require(step < 300, "no convergence");
        world_run(world, 50);
    }
}

static inline struct sync fetch(struct machine *machine, const struct secret_identity *as, struct hermes_buffer *reply)
{
    AUTO_BUFFER struct hermes_buffer request = {0};
    struct sync answer;

    sync_request_write(&request, &(struct sync){.key_id = machine->world->key_id});
    hermes_buffer_free(reply);
    assert_ok(machine_ask(machine, as, &request, reply));
    assert_ok(sync_reply_parse(&answer, hermes_buffer_bytes(reply)));
    return answer;
}
