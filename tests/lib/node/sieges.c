/* Schedules with an attacker. Besides the invariants, they require that refresh goes on wherever the shape allows. */
#include "attacker.h"

enum {
    SHARES_EXPECTED = 3,
    SIEGE_MAX_MS = 40 * REFRESH_MS,
    STALEMATE_MS = 4 * REFRESH_MS,
    MOVES = 3
};

const char *const trick_names[TRICKS] = {
    [BEHAVE] = "behave",
    [WRONG_VALUE] = "wrong_value",
    [INEXACT_VALUE] = "inexact_value",
    [WRONG_SHARE] = "wrong_share",
    [TWO_DEALINGS] = "two_dealings",
    [SILENT_DEALER] = "silent_dealer",
    [HUGE_MASKS] = "huge_masks",
    [NEGATED_COMMITMENTS] = "negated_commitments",
    [OTHER_SEATS] = "other_seats",
    [UNINVITED_DEALER] = "uninvited_dealer",
    [BAD_OFFER] = "bad_offer",
    [REPEATED_REPORT] = "repeated_report",
    [NO_REPORT] = "no_report",
    [FALSE_SILENCE] = "false_silence",
    [FALSE_DEALING] = "false_dealing",
    [FALSE_FAILURE] = "false_failure",
    [FORGED_EVIDENCE] = "forged_evidence",
    [RIGHT_EVIDENCE] = "right_evidence",
    [NO_ACK] = "no_ack",
    [FALSE_PROOF] = "false_proof",
    [UNSIGNED_ACK] = "unsigned_ack",
    [BORROWED_ACK] = "borrowed_ack",
    [ENDLESS_PROPOSALS] = "endless_proposals",
    [PROPOSE_AS_OTHERS] = "propose_as_others",
    [FAR_EPOCH] = "far_epoch",
    [FAR_ROSTER] = "far_roster",
    [USURP_SEAT] = "usurp_seat",
    [LEAVE_OUT] = "leave_out",
    [WITHHOLD_CERTIFICATE] = "withhold_certificate",
    [SHORT_CERTIFICATE] = "short_certificate",
    [FORGED_OFFER] = "forged_offer",
    [FRAME_DEALER] = "frame_dealer",
    [FRAME_RECEIVER] = "frame_receiver",
    [SQUAT] = "squat",
};

static struct machine *any_of(struct world *world, machine_set machines)
{
    for (;;) {
        struct machine *machine = &world->machines[randombytes_uniform(MACHINES)];
        if (bit_of(machine) & machines)
            return machine;
    }
}

static machine_set fed_since(struct world *world, const unsigned before[MACHINES])
{
    machine_set fed = 0;

    FOR_EACH_MACHINE (machine, world, ALL)
        fed |= machine->shares_gained >= before[machine->number] + SHARES_EXPECTED ? bit_of(machine) : 0;
    return fed;
}

/* What the honest members have yet to achieve, or NULL. */
static const char *shortfall(struct attacker *attacker, const unsigned before[MACHINES], enum trick only_trick)
{
    struct world *world = attacker->world;
    machine_set absent = attacker->held | (attacker->squatting ? bit_of(attacker->victim) : 0);

    if (members_of(world, world->roster) & ~absent & ~fed_since(world, before))
        return "an honest member gets no shares";
    if (only_trick != BEHAVE && attacker->tricks_played == 0)
        return "the attacker never had its chance";
    if (only_trick >= WRONG_VALUE && only_trick <= WRONG_SHARE && attacker->held & ~named(world, false))
        return "a wrong dealer is not named";
    return NULL;
}

static void withstand(struct attacker *attacker, enum trick only_trick, bool keep_changing)
{
    struct world *world = attacker->world;
    const struct roster *roster = world->roster;
    bool can_go_on = index_count(attacker->held) + attacker->squatting <= roster->count - roster->quorum || only_trick;
    uint64_t end = world->now + (can_go_on ? SIEGE_MAX_MS : STALEMATE_MS);
    unsigned before[MACHINES];
    const char *lack;

    FOR_EACH_MACHINE (machine, world, ALL)
        before[machine->number] = machine->shares_gained;
    while ((lack = shortfall(attacker, before, only_trick)) && world->now < end) {
        FOR_EACH_MACHINE (machine, world, attacker->held)
            if (keep_changing && chance(100))
                attacker->tricks[machine->number] = randombytes_uniform(SQUAT);
        attacker_act(attacker);
        check_availability(world);
    }
    if (lack && can_go_on)
        violation(world, "%s", lack);
}

static void retreat(struct attacker *attacker)
{
    attacker_move(attacker, 0);
    attacker_run_copy(attacker, NULL);
    require_convergence(attacker->world);
}

/* Stops at the second commit, so that the copy is no older than it must be. */
static void let_copy_age(struct world *world, const struct image *image)
{
    for (uint64_t end = world->now + SIEGE_MAX_MS; !image_is_stale(image) || !converged(world); world_run(world, 10))
        if (world->now > end)
            violation(world, "refresh has stopped");
}

static void squat(struct attacker *attacker)
{
    attacker->squatting = true;
    attacker->world->impersonated |= bit_of(attacker->victim);
}

void besiege_with(enum trick trick, uint64_t seed)
{
    AUTO(world_free) struct world *world = world_new(seed, SHARING_THRESHOLD);
    AUTO(attacker_free) struct attacker *attacker = attacker_new(world);
    machine_set members = seed % 2 ? FIVE : ALL;
    machine_set held = seed % 2 ? 0x01 : 0x03;

    world->steady_indices = true;
    admin_split(world, members, 3, seed % 2 ? 4 : 5);
    attacker->target = any_of(world, members & ~held);
    if (trick >= FORGED_OFFER) {
        world_run(world, 2 * REFRESH_MS);
        const struct image *image = attacker_copy(attacker, attacker->target);
        let_copy_age(world, image);
        attacker_run_copy(attacker, image);
    }
    attacker_move(attacker, held);
    FOR_EACH_MACHINE (machine, world, held)
        attacker->tricks[machine->number] = trick;
    if (trick == SQUAT)
        squat(attacker);
    withstand(attacker, trick, false);
    retreat(attacker);
}

/* An admin answers the alarms with a new roster, which also ends all disputes. */
static void answer_alarms(struct world *world)
{
    admin_sign_roster(world, members_of(world, world->roster), world->roster->threshold, world->roster->quorum);
    admin_announce(world, ALL);
    require_convergence(world);
    world->liars = world->impersonated = 0;
    FOR_EACH_MACHINE (machine, world, ALL)
        machine->alarms = 0;
}

unsigned besiege_at_random(uint64_t seed)
{
    static const struct shape {
        machine_set members;
        unsigned threshold, quorum, hostile;
        enum sharing_mode mode;
    } shapes[] = {
        {FIVE, 3, 4, 1, SHARING_THRESHOLD}, {ALL, 3, 5, 2, SHARING_THRESHOLD},  {FIVE, 3, 4, 2, SHARING_THRESHOLD},
        {FIVE, 3, 4, 1, SHARING_THRESHOLD}, {FOUR, 2, 3, 1, SHARING_THRESHOLD}, {THREE, 2, 3, 1, SHARING_THRESHOLD},
        {THREE, 3, 3, 2, SHARING_ADDITIVE},
    };
    const struct shape *shape = &shapes[seed % COUNT_OF(shapes)];
    AUTO(world_free) struct world *world = world_new(seed, shape->mode);
    AUTO(attacker_free) struct attacker *attacker = attacker_new(world);

    admin_split(world, shape->members, shape->threshold, shape->quorum);
    world->weather.repeat = randombytes_uniform(50);
    for (unsigned move = 0; move < MOVES; move++) {
        const struct image *image =
            move ? &attacker->images[randombytes_uniform((uint32_t)attacker->image_count)] : NULL;
        machine_set held = 0;
        if (image) {
            let_copy_age(world, image);
            attacker_run_copy(attacker, image);
        }
        bool squats = image && chance(200);
        while (index_count(held) + squats < shape->hostile)
            held |= bit_of(any_of(world, shape->members & ~(image ? bit_of(image->of) : 0)));
        attacker_move(attacker, held);
        attacker->target = any_of(world, shape->members & ~held);
        FOR_EACH_MACHINE (machine, world, held)
            attacker->tricks[machine->number] = randombytes_uniform(SQUAT);
        if (squats)
            squat(attacker);
        withstand(attacker, BEHAVE, chance(500));
        retreat(attacker);
        if (named(world, false) || chance(300))
            answer_alarms(world);
    }
    return attacker->tricks_played;
}
