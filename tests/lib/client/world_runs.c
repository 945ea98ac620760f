/* Nodes that sign jointly, as the client sees them. Their arithmetic is ideal: a partial is the run's nonce and its
 * input, and a wrong one differs from the others. */
#include <hermes/clock.h>

#include "world.h"

enum {
    RUNS_KEPT = 512
};

static struct operate_request recent[RUNS_KEPT];
static size_t recent_count;

/* NOLINTBEGIN(*-reserved-identifier,cert-dcl*): the linker chooses this name */
hermes_status __wrap_joint_combine(uint8_t *result, const struct scheme *scheme, const uint8_t *input,
                                   const struct hermes_bytes *partials, size_t count);

hermes_status __wrap_joint_combine(uint8_t *result, __attribute__((unused)) const struct scheme *scheme,
                                   const uint8_t *input, const struct hermes_bytes *partials, size_t count)
{
    for (size_t i = 0; i < count; i++)
        REQUIRE(partials[i].size == RUN_NONCE_SIZE + P256_SCALAR_SIZE &&
                    memcmp(partials[i].data, partials[0].data, RUN_NONCE_SIZE) == 0 &&
                    memcmp(partials[i].data + RUN_NONCE_SIZE, input, P256_SCALAR_SIZE) == 0,
                HERMES_ERR_VERIFY, "the partials give a wrong result");
    memcpy(mempcpy(result, input, P256_SCALAR_SIZE), input, P256_SCALAR_SIZE);
    return HERMES_OK;
}
/* NOLINTEND(*-reserved-identifier,cert-dcl*) */

static index_set signers_of(const struct operate_request *request)
{
    for (size_t i = 0; i < RUNS_KEPT && !request->signers; i++) {
        if (memcmp(recent[i].nonce, request->nonce, RUN_NONCE_SIZE) == 0)
            return recent[i].signers;
    }
    return request->signers;
}

static index_set awaited_by(const struct node *node, index_set signers)
{
    index_set awaited = 0;

    foreach(index, signers & ~N(node->member.index))
    {
        const struct node *peer = &world.nodes[index];

        if (peer->manner == FROZEN || peer->manner == STUCK || (node->cut_from & N(index)) ||
            (peer->cut_from & N(node->member.index)))
            awaited |= N(index);
    }
    return awaited;
}

bool run_begins(struct node *node, const struct operate_request *request)
{
    if (!request->signers)
        return false;
    if (node->member.index == index_after(request->signers, 0)) {
        world.runs++;
        recent[recent_count++ % RUNS_KEPT] = *request;
    }
    return true;
}

bool run_is_held_up(const struct node *node, const struct operate_request *request)
{
    return request->signers && (node->manner == STUCK || awaited_by(node, request->signers));
}

static void judge_peers(struct operate_reply *reply, const struct node *node, const struct operate_request *request)
{
    const struct edition *own = edition_to_use(node, &request->wanted);

    if (index_count(request->signers) != own->roster->threshold || request->signers & ~roster_indices(own->roster))
        reply->setback = SETBACK_MISMATCH;
    foreach(index, request->signers & ~N(node->member.index))
    {
        const struct node *peer = &world.nodes[index];
        const struct edition *other = edition_to_use(peer, &request->wanted);
        enum setback setback = SETBACK_NONE;

        if (peer->manner == DOWN || peer->manner == DENYING || peer->manner == OVERLOADED || !other)
            setback = SETBACK_UNREACHED;
        else if (other != own || peer->manner == HASTY)
            setback = SETBACK_MISMATCH;
        else if (peer->manner == INVENTIVE)
            setback = SETBACK_DEVIATED;
        reply->setback = setback ? setback : reply->setback;
        reply->peers |= setback ? N(index) : 0;
    }
}

static void suffer_snubs(struct operate_reply *reply, const struct node *node, const struct operate_request *request)
{
    foreach(index, request->signers)
    {
        index_set others = request->signers & ~N(index);
        unsigned victim = index_after(others, request->nonce[0] % NODES) ?: index_after(others, 0);

        if (world.nodes[index].snubs) {
            reply->setback = SETBACK_UNREACHED;
            reply->peers = N(node->member.index == victim ? index : victim);
        }
    }
}

void run_reply(struct operate_reply *reply, uint8_t *partial, const struct node *node,
               const struct operate_request *request)
{
    reply->joint = true;
    if (!request->signers) {
        reply->peers = node->manner == STUCK ? signers_of(request) : awaited_by(node, signers_of(request));
        reply->setback = reply->peers ? SETBACK_AWAITING : SETBACK_NONE;
        return;
    }
    judge_peers(reply, node, request);
    suffer_snubs(reply, node, request);
    if (node->manner == RESTLESS || node->manner == HASTY) { /* it blames the others */
        reply->setback = node->manner == HASTY ? SETBACK_MISMATCH : SETBACK_DEVIATED;
        reply->peers = request->signers;
        reply->floor = node->manner == HASTY ? world_newest()->id : reply->floor;
    }
    if (reply->setback != SETBACK_NONE)
        return;
    memcpy(mempcpy(partial, request->nonce, RUN_NONCE_SIZE), node->last_input, P256_SCALAR_SIZE);
    partial[RUN_NONCE_SIZE] ^= node->manner == WRONG;
    reply->partial = HERMES_BYTES(partial, RUN_NONCE_SIZE + P256_SCALAR_SIZE);
}
