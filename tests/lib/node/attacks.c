/* Attacks that take more than one trick. Each ends in a violation if it succeeds. */
#include <hermes/bytes.h>

#include "attacker.h"
#include "node/internal.h"

static bool has_lost_seat(const struct machine *machine)
{
    return node_key_health(machine->node, 0).findings.seat_lost;
}

static void await_commit(struct world *world)
{
    unsigned before = world->certificates;

    for (uint64_t end = world->now + 20 * REFRESH_MS; world->certificates == before; world_run(world, 10))
        if (world->now > end)
            violation(world, "refresh has stopped");
    world_run(world, LATENCY_MAX_MS);
}

/* ---- A copy that is less than two commits old does take the seat, but not unseen ---- */

static void take_seat(unsigned age, enum trick trick)
{
    AUTO(world_free) struct world *world = cluster(FIVE, 3, 4);
    AUTO(attacker_free) struct attacker *attacker = attacker_new(world);
    struct machine *victim = &world->machines[2];

    await_commit(world);
    const struct image *image = attacker_copy(attacker, victim);
    if (age > 0)
        await_commit(world);
    attacker_run_copy(attacker, image);
    attacker->squatting = victim->disturbed = true;
    attacker->tricks[MACHINES] = trick;
    world->disks_lost = 1; /* the thief's ack is worth nothing */
    await_commit(world);
    attacker_run_copy(attacker, NULL);
    if (attacker->subshares_stolen == 0)
        violation(world, "the attacker never had its chance");

    unsigned shares = victim->shares_gained;
    await_commit(world);
    if (victim->alarms == 0)
        violation(world, "the theft of a seat goes unseen");
    world_run(world, 5 * REFRESH_MS);
    machine_stop(victim);
    machine_start(victim);
    if (!has_lost_seat(victim))
        violation(world, "the alarm ends without an admin");
    if (victim->shares_gained != shares)
        violation(world, "shares go to a seat that a thief may hold");
    admin_replace(victim);
    require_convergence(world);
}

static void ack_with_fresh_copy(void)
{
    take_seat(0, BEHAVE);
}

static void offer_own_seat_key(void)
{
    take_seat(1, NO_ACK);
}

/* ---- A hostile coordinator ---- */

static void flood_with_proposals(void)
{
    AUTO(world_free) struct world *world = cluster(THREE, 2, 3);
    unsigned offers = 0;

    for (unsigned ms = 0; ms < 200; ms++) {
        AUTO_PLAY struct play play = play_begin(&world->machines[0], 0x03);
        offers += play_propose_to(&play, &world->machines[1], world->now) == HERMES_OK;
        world_run(world, 1);
    }
    if (offers > 2)
        violation(world, "one coordinator has had %u offers made in a moment", offers);
}

/* It withholds every certificate, and its absence from other attempts keeps any other from clearing the shares. */
static void pile_up_shares(void)
{
    AUTO(world_free) struct world *world = cluster(THREE, 2, 2);
    struct machine *victim = &world->machines[1];

    machine_stop(&world->machines[2]);
    for (unsigned round = 0; round < 60; round++) {
        AUTO_PLAY struct play play = play_begin(&world->machines[0], 0x03);
        play_propose(&play, THREE);
        world->machines[0].side = 0;
        play_deal(&play);
        world->machines[0].side = 1;
        play_prepare(&play);
        world_run(world, 100);
    }
    if (key_state_pending(victim->published) < 16)
        violation(world, "the attacker never had its chance");
    if (key_state_pending(victim->published) > 24)
        violation(world, "shares pile up");
}

/* A member has seen an earlier proposal, and has the old identity of its honest coordinator. */
static void replay_proposal(void)
{
    AUTO(world_free) struct world *world = cluster(FIVE, 3, 4);
    AUTO_PLAY struct play abandoned = play_begin(&world->machines[0], THREE);
    AUTO_PLAY struct play current = play_begin(&world->machines[0], THREE);
    uint64_t serial = world->now;

    play_propose(&abandoned, FIVE);
    world_run(world, 150);
    play_propose(&current, FIVE);
    world_run(world, 150);
    IGNORE(play_propose_to(&abandoned, &world->machines[1], serial)); /* what counts is what follows */
    if (!play_through(&current, 0, FIVE))
        violation(world, "a replayed proposal ends an honest attempt");
}

static void share_with_node_that_missed_revocation(void)
{
    AUTO(world_free) struct world *world = cluster(FIVE, 3, 4);
    AUTO_PLAY struct play play = play_begin(&world->machines[0], THREE);

    admin_sign_policy(world);
    admin_announce(world, FOUR);
    if (!play_through(&play, FIVE, FIVE))
        violation(world, "the attacker never had its chance");

    const struct key_state *state = world->machines[4].published;
    if (key_state_active(state) && stamp_compare(&state->policy->envelope.stamp, &world->policy->envelope.stamp) < 0)
        violation(world, "a new share serves a revoked client");
}

static void refresh_during_change_of_mode(void)
{
    AUTO(world_free) struct world *world = world_new(1, SHARING_ADDITIVE);

    admin_split(world, THREE, 3, 3);
    world->params.mode = SHARING_THRESHOLD;
    admin_sign_roster(world, THREE, 3, 3);
    admin_announce(world, THREE);

    AUTO_PLAY struct play play = play_begin(&world->machines[0], THREE);
    play_propose(&play, THREE);
    play_deal(&play);
}

/* ---- With an admin who is being removed, and whose last roster brings in machine 5 ---- */

static void deal_for_removed_admin(machine_set informed, bool before_proposal)
{
    AUTO(world_free) struct world *world = cluster(FOUR, 2, 3);
    struct secret_identity successor = stranger();
    const machine_set members = 0x2d;

    admin_sign_roster(world, members, 2, 4);
    admin_announce(world, ALL);
    MUST(world,
         send_bundle(&world->machines[5], &world->admin,
                     (struct bundle){.floor_roster = world->machines[0].published->floor_roster->envelope.encoded,
                                     .certificate = world->highest->encoded}));
    admin_name_admin(world, &successor);

    AUTO_PLAY struct play play = play_begin(&world->machines[0], 0x03);
    admin_announce(world, before_proposal ? informed : 0);
    play_propose(&play, members | FOUR);
    admin_announce(world, informed);
    if (play_deal(&play))
        violation(world, "the key is dealt to the roster of a removed admin");
}

static void deal_after_removal(void)
{
    deal_for_removed_admin(0x02, false);
}

static void deal_from_node_that_missed_removal(void)
{
    deal_for_removed_admin(0x0c, true);
}

/* ---- Forged objects ---- */

/* Certifies a split under the world's roster that no machine has received. */
static void forge_split(struct world *world, bool knows_key, bool has_identities)
{
    const struct roster *roster = world->roster;
    const struct seats seats = seats_of_split(roster);
    const struct digest digest = seats_digest(&seats);
    const struct secret_identity forger = stranger();
    struct header header = header_of_split(roster, 0);
    struct share *shares[INDEX_MAX + 1];
    struct hermes_buffer proofs[MACHINES] = {0};
    struct ack acks[MACHINES];
    AUTO_BUFFER struct hermes_buffer commitments = {0};
    AUTO(certificate_release) struct certificate *certificate = NULL;

    admin_make_shares(world, shares, &commitments);
    const struct sharing_id id = sharing_id_of(&header, &digest, hermes_buffer_bytes(&commitments));
    for (size_t i = 0; i < roster->count; i++) {
        const struct member *member = &roster->members[i];
        const struct share *share =
            knows_key ? shares[member->index] : key_state_active(world->machines[0].published)->share;
        MUST(world, share_prove(&proofs[i], share, member->index, proof_context(&id)));
        acks[i] = (struct ack){.index = member->index, .proof = hermes_buffer_bytes(&proofs[i])};
        ack_sign(&acks[i], &id, has_identities ? &machine_of(world, member)->identity : &forger);
        share_release(shares[member->index]);
    }
    MUST(world,
         certificate_build(&certificate, &header, &seats, hermes_buffer_bytes(&commitments), acks, roster->count));
    for (size_t i = 0; i < roster->count; i++)
        hermes_buffer_free(&proofs[i]);

    struct machine *victim = &world->machines[1];
    victim->disturbed = true; /* its alarm would not bring its share back */
    send_bundle(victim, &forger,
                (struct bundle){.floor_roster = roster->envelope.encoded, .certificate = certificate->encoded});
    if (!key_state_active(victim->published))
        violation(world, "a forged certificate has erased a share");
}

static void certify_under_new_roster(bool knows_key, bool has_identities)
{
    AUTO(world_free) struct world *world = cluster(THREE, 2, 3);

    admin_sign_roster(world, THREE, 2, 3);
    admin_announce(world, THREE);
    forge_split(world, knows_key, has_identities);
}

static void certify_without_shares(void)
{
    certify_under_new_roster(false, true);
}

/* As a former admin might, who has kept the key. */
static void certify_without_identities(void)
{
    certify_under_new_roster(true, false);
}

static void certify_under_own_roster(void)
{
    AUTO(world_free) struct world *world = cluster(THREE, 2, 3);

    world->version++;
    admin_sign_roster(world, THREE, 2, 3);
    admin_announce(world, THREE);
    world->version -= 2;
    world->admin = stranger();
    admin_sign_roster(world, 0x60, 2, 2);
    forge_split(world, true, true);
}

static void offer_foreign_objects(bool of_another_key)
{
    AUTO(world_free) struct world *world = cluster(THREE, 2, 3);
    struct machine *victim = &world->machines[0];
    AUTO(key_state_release) struct key_state *before = key_state_keep(victim->published);
    const struct key_id key_id = world->key_id;

    if (of_another_key)
        admin_make_key(world, SHARING_THRESHOLD);
    else
        world->admin = stranger();
    admin_sign_policy(world);
    admin_sign_roster(world, FIVE, 2, 3);
    world->key_id = key_id;
    send_bundle(victim, &world->machines[1].identity,
                (struct bundle){.roster = world->roster->envelope.encoded, .policy = world->policy->envelope.encoded});
    if (node_key_health(victim->node, 0).state != before)
        violation(world, "a node obeys what no admin has signed for its key");
}

static void sign_as_stranger(void)
{
    offer_foreign_objects(false);
}

static void pass_off_another_key(void)
{
    offer_foreign_objects(true);
}

static void list_as_stranger(void)
{
    AUTO(world_free) struct world *world = cluster(THREE, 2, 3);
    const struct secret_identity who = stranger();
    AUTO_BUFFER struct hermes_buffer request = {0};
    AUTO_BUFFER struct hermes_buffer reply = {0};

    list_request_write(&request, &(struct key_id){0});
    if (machine_ask(&world->machines[0], &who, &request, &reply) == HERMES_OK)
        violation(world, "a stranger is served as an admin");
}

static void import_wrong_share(void)
{
    AUTO(world_free) struct world *world = cluster(THREE, 2, 3);
    struct machine *victim = &world->machines[0];
    AUTO_BUFFER struct hermes_buffer request = {.secret = true};
    AUTO_BUFFER struct hermes_buffer reply = {0};

    admin_sign_roster(world, THREE, 2, 3);
    admin_announce(world, THREE);

    struct header header = header_of_split(world->roster, 0);
    import_request_write(&request, &header, world->highest->commitments,
                         key_state_active(world->machines[1].published)->share);
    machine_ask(victim, &world->admin, &request, &reply);
    if (key_state_pending(victim->published) > 0)
        violation(world, "a wrong share is stored");
}

static void replay_import(void)
{
    AUTO(world_free) struct world *world = cluster(THREE, 2, 3);
    struct machine *victim = &world->machines[0];
    AUTO_BUFFER struct hermes_buffer request = {.secret = true};
    AUTO_BUFFER struct hermes_buffer reply = {0};

    import_request_write(&request, &world->highest->header, world->highest->commitments,
                         key_state_active(victim->published)->share);
    await_commit(world);
    machine_ask(victim, &world->admin, &request, &reply);
}

const struct attack attacks[] = {
    {"lift_share_with_old_identity", lift_share_with_old_identity},
    {"ack_with_fresh_copy", ack_with_fresh_copy},
    {"offer_own_seat_key", offer_own_seat_key},
    {"flood_with_proposals", flood_with_proposals},
    {"pile_up_shares", pile_up_shares},
    {"replay_proposal", replay_proposal},
    {"share_with_node_that_missed_revocation", share_with_node_that_missed_revocation},
    {"refresh_during_change_of_mode", refresh_during_change_of_mode},
    {"deal_after_removal", deal_after_removal},
    {"deal_from_node_that_missed_removal", deal_from_node_that_missed_removal},
    {"certify_without_shares", certify_without_shares},
    {"certify_without_identities", certify_without_identities},
    {"certify_under_own_roster", certify_under_own_roster},
    {"sign_as_stranger", sign_as_stranger},
    {"pass_off_another_key", pass_off_another_key},
    {"list_as_stranger", list_as_stranger},
    {"import_wrong_share", import_wrong_share},
    {"replay_import", replay_import},
    {0},
};
