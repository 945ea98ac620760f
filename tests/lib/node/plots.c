#include "attacker.h"

enum {
    PAUSE_MS = 30
};

/* The leader itself if it can deal, and then the holders that follow it in a circle. */
static machine_set pick_dealers(const struct machine *leader, machine_set candidates)
{
    const struct key_state *state = leader->published;
    machine_set dealers = 0;

    for (unsigned i = 0; i < MACHINES && index_count(dealers) < state->floor_roster->threshold; i++) {
        const struct machine *machine = &leader->world->machines[(leader->number + i) % MACHINES];
        if (state->floor->holders & index_bit(index_of(machine, state->floor_roster)))
            dealers |= bit_of(machine) & candidates;
    }
    return dealers;
}

static void propose_as_others(struct play *play, machine_set members)
{
    FOR_EACH_INDEX (index, roster_indices(play->state->roster)) {
        play->header.coordinator = index;
        FOR_EACH_MACHINE (machine, play->leader->world, members)
            IGNORE(play_propose_to(play, machine, UINT64_MAX)); /* what counts is what it does to true proposals */
    }
}

static void usurp_seat(struct play *play, machine_set members, const struct machine *target)
{
    play_propose(play, members);
    play_deal(play);
    play_prepare(play);
    play->offers.at[index_of(target, play->state->roster)].next_seat.bytes[0] ^= 1;
    play_certify(play, members);
}

/* It comes out late, to some, and often as the rival of another. */
static void withhold_certificate(struct attacker *attacker, struct play *play, machine_set members)
{
    play_propose(play, members);
    play_deal(play);
    play_prepare(play);
    if (attacker->withheld.state && chance(900))
        return;
    if (attacker->withheld.state)
        play_certify(&attacker->withheld, members & randombytes_random());

    struct play older = attacker->withheld;
    attacker->withheld = *play;
    *play = older;
}

static void certify_too_few(struct play *play, machine_set members)
{
    play_propose(play, members);
    play_deal(play);

    index_set offered = play->offers.from;
    while (index_count(play->offers.from) >= play->state->roster->quorum)
        play->offers.from &= play->offers.from - 1;
    play_prepare(play);
    play->offers.from = offered;
    play_certify(play, members);
}

static void forge_offer(struct attacker *attacker, struct play *play, machine_set members)
{
    update_thief(attacker);
    play_propose(play, members);
    if (play_propose_to(play, attacker->thief, attacker->world->now) == HERMES_OK)
        play_deal(play);
}

static void plot(struct attacker *attacker, struct machine *leader, enum trick trick)
{
    machine_set members = members_of(leader->world, leader->published->roster);
    machine_set others = members & ~bit_of(attacker->target);
    AUTO_PLAY struct play play = play_begin(leader, pick_dealers(leader, trick == LEAVE_OUT ? others : members));

    attacker->tricks_played++;
    switch (trick) {
    case ENDLESS_PROPOSALS:
        play_propose(&play, members);
        break;
    case PROPOSE_AS_OTHERS:
        propose_as_others(&play, members);
        break;
    case FAR_EPOCH:
        play.header.parent.epoch = INT64_MAX - 1; /* no later sharing could outrank it */
        play_through(&play, members, members);
        break;
    case FAR_ROSTER:
        play.header.roster.version = UINT64_MAX; /* no certificate could erase its shares */
        play_through(&play, members, members);
        break;
    case USURP_SEAT:
        usurp_seat(&play, members, attacker->target);
        break;
    case LEAVE_OUT:
        play_through(&play, others, others);
        break;
    case WITHHOLD_CERTIFICATE:
        withhold_certificate(attacker, &play, members);
        break;
    case SHORT_CERTIFICATE:
        certify_too_few(&play, members);
        break;
    default:
        if (attacker->victim)
            forge_offer(attacker, &play, members);
    }
}

void attacker_act(struct attacker *attacker)
{
    FOR_EACH_MACHINE (machine, attacker->world, attacker->held) {
        enum trick trick = attacker->tricks[machine->number];
        if (trick >= ENDLESS_PROPOSALS && trick <= FORGED_OFFER)
            plot(attacker, machine, trick);
    }
    world_run(attacker->world, PAUSE_MS);
}
