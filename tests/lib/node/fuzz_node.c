/* Gives a node that holds a key a run of requests and replies, as any peer could. node_corpus.c makes the corpus. */
#include "fuzz.h"
#include "probe.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct world *world;

    if (!world)
        world = probe_world();
    probe_run(world, HERMES_BYTES(data, size));
    return 0;
}
