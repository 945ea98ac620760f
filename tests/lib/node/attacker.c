#include "attacker.h"

#include "node/internal.h"

static void eavesdrop(struct attacker *attacker, const struct intercepted *step)
{
    CLEANUP(kept_subshare_free) struct kept_subshare loot = {0};

    if (step->type != REQUEST_SUBSHARE || step->to != attacker->victim || step->from == attacker->thief ||
        attacker->held & bit_of(step->from) || !open_subshare(&loot, attacker->thief, step))
        return;
    attacker->subshares_stolen++;
    if (attacker->copy_is_stale)
        violation(attacker->world, "an old copy of node%u opens its sub-share", step->to->number);
}

static hermes_status meddle(struct machine *from, struct machine *to, struct hermes_buffer *request,
                            struct hermes_buffer *reply)
{
    struct attacker *attacker = to->world->meddler;
    struct intercepted step = {.from = from, .to = to, .request = request, .reply = reply};
    bool is_step = step_peek(&step.type, &step.header, &step.rest, hermes_buffer_bytes(request));

    if (attacker->squatting && from == attacker->victim)
        return FAIL(HERMES_ERR_UNREACHABLE, "cut off");
    if (is_step)
        eavesdrop(attacker, &step);
    if (attacker->squatting && to == attacker->victim) {
        update_thief(attacker);
        attacker->tricks_played++;
        step.to = attacker->thief;
    }
    if (!is_step)
        return machine_ask(step.to, &from->identity, request, reply);
    cheat_from_aside(attacker, &step);
    if (!cheat_in_request(attacker, &step))
        return FAIL(HERMES_ERR_UNREACHABLE, "dropped");
    return cheat_in_reply(attacker, &step);
}

struct attacker *attacker_new(struct world *world)
{
    struct attacker *attacker = calloc(1, sizeof *attacker);

    if (!attacker)
        abort();
    attacker->world = world;
    attacker->thief = &world->machines[MACHINES];
    world->meddle = meddle;
    world->meddler = attacker;
    return attacker;
}

void attacker_free(struct attacker *attacker)
{
    attacker->world->meddle = NULL;
    for (size_t i = 0; i < attacker->image_count; i++)
        disk_clear(&attacker->images[i].disk);
    for (unsigned m = 0; m < MACHINES; m++)
        kept_subshare_free(&attacker->kept[m]);
    play_end(&attacker->withheld);
    free(attacker);
}

const struct image *attacker_copy(struct attacker *attacker, struct machine *machine)
{
    if (attacker->image_count == IMAGES_MAX)
        abort();

    struct image *image = &attacker->images[attacker->image_count++];
    *image = (struct image){machine, machine->identity, .shares_gained = machine->shares_gained};
    disk_copy(&image->disk, &machine->disk);
    return image;
}

void attacker_move(struct attacker *attacker, machine_set machines)
{
    FOR_EACH_MACHINE (machine, attacker->world, attacker->held) {
        attacker_copy(attacker, machine);
        attacker->tricks[machine->number] = BEHAVE;
    }
    attacker->held = machines;
    attacker->world->liars |= machines;
}

bool image_is_stale(const struct image *image)
{
    return image->of->shares_gained >= image->shares_gained + 2;
}

void attacker_run_copy(struct attacker *attacker, const struct image *image)
{
    struct machine *thief = attacker->thief;

    machine_stop(thief);
    attacker->squatting = false;
    attacker->victim = image ? image->of : NULL;
    if (!image)
        return;
    attacker->copy_is_stale = image_is_stale(image);
    thief->identity = image->identity;
    disk_copy(&thief->disk, &image->disk);
    machine_start(thief);
    update_thief(attacker);
}

/* The thief's node is real, so it is talked out of its scruples by editing what it has in memory. */
void update_thief(struct attacker *attacker)
{
    struct world *world = attacker->world;
    struct machine *thief = attacker->thief;

    if (sharing_id_compare(&thief->published->floor->id, &world->highest->id) < 0)
        MUST(world, send_bundle(thief, &world->admin,
                                (struct bundle){.roster = world->roster->envelope.encoded,
                                                .certificate = world->highest->encoded}));

    struct key_state *state = thief->published;
    const struct member *self = roster_find(state->floor_roster, &thief->identity.public.channel);
    struct signing_key *listed = &state->floor->seats.keys[self - state->floor_roster->members];
    bool has_it = signing_key_equal(listed, &thief->identity.public.signing);

    for (size_t i = 0; i < state->seat.count; i++)
        has_it |= signing_key_equal(listed, &state->seat.keys[i].public);
    if (!has_it)
        *listed = chance(500) ? state->seat.keys[0].public : thief->identity.public.signing;
    state->seat.lost = false;
}
