/* Single stories in the simulated cluster, mostly about what a node must refuse. */
#include "stories.h"

#include <cluster/wire.h>

TEST(refreshes_once_a_period_and_shares_never_grow)
{
    for (enum sharing_mode mode = SHARING_THRESHOLD; mode <= SHARING_ADDITIVE; mode++) {
        AUTO(world_free) struct world *world = world_new(1, mode);
        admin_split(world, THREE, mode == SHARING_ADDITIVE ? 3 : 2, 3);
        world_run(world, 10000); /* until it has as many seat keys as it keeps */
        await_convergence(world);
        size_t size = world->machines[0].disk.key.size;

        world_run(world, 50000);
        await_convergence(world);
        assert_in_range(world->highest->id.epoch, 50, 60);
        assert_int_equal(world->forks, 0);
        assert_int_equal(world->machines[0].disk.key.size, size);
    }
}

TEST(shares_of_different_epochs_do_not_combine)
{
    AUTO(world_free) struct world *world = cluster(THREE, 2, 3);
    AUTO(key_state_release) struct key_state *stolen = key_state_keep(world->machines[0].disk.state);

    assert_true(shares_sign(world, (const struct record *[]){key_state_active(stolen), active(world, 1)}, 2));
    world_run(world, 1500);
    await_convergence(world);
    assert_false(shares_sign(world, (const struct record *[]){key_state_active(stolen), active(world, 1)}, 2));
    assert_true(shares_sign(world, (const struct record *[]){active(world, 0), active(world, 1)}, 2));
}

TEST(refresh_pauses_below_the_quorum_and_says_why)
{
    AUTO(world_free) struct world *world = cluster(THREE, 2, 3);
    AUTO_BUFFER struct hermes_buffer reply = {0};

    machine_stop(&world->machines[2]);
    world_run(world, 20000);
    assert_int_equal(world->highest->id.epoch, 0);
    assert_string_equal(fetch(&world->machines[0], &world->admin, &reply).summary.pause_reason,
                        "2 of the 3 nodes needed can store a new share; node2: unreachable");
    assert_int_equal(node_key_health(world->machines[0].node, 0).holders, 2);

    machine_start(&world->machines[2]);
    world_run(world, 500);
    assert_int_equal(world->highest->id.epoch, 1);
    assert_false(node_key_health(world->machines[0].node, 0).paused);
}

TEST(a_full_disk_pauses_refresh_without_piling_up_shares)
{
    AUTO(world_free) struct world *world = cluster(THREE, 2, 3);
    AUTO_BUFFER struct hermes_buffer reply = {0};

    world->machines[2].disk_full = true;
    world_run(world, 600000);
    struct summary summary = fetch(&world->machines[0], &world->admin, &reply).summary;
    assert_non_null(strstr(summary.pause_reason, "node2: cannot write to its disk"));
    assert_int_equal(summary.pending, 1);

    world->machines[2].disk_full = false;
    await_convergence(world);
    assert_true(world->highest->id.epoch > 0);
}

TEST(all_members_can_be_replaced_at_once)
{
    AUTO(world_free) struct world *world = cluster(THREE, 2, 3);

    admin_sign_roster(world, ALL & ~THREE, 3, 4);
    admin_announce(world, THREE);
    await_convergence(world);
    assert_int_equal(stored(world, 0)->record_count, 0);
    assert_true(shares_sign(world, (const struct record *[]){active(world, 3), active(world, 5), active(world, 6)}, 3));
}

TEST(a_removed_node_and_a_stranger_can_start_nothing)
{
    AUTO(world_free) struct world *world = cluster(FOUR, 2, 3);
    AUTO_BUFFER struct hermes_buffer reply = {0};
    const struct secret_identity outsiders[] = {world->machines[3].identity, stranger()};

    admin_sign_roster(world, THREE, 2, 3);
    admin_announce(world, FOUR);
    await_convergence(world);

    struct header header = world->highest->header;
    header.parent = world->highest->id;
    for (size_t i = 0; i < COUNT_OF(outsiders); i++) {
        AUTO_BUFFER struct hermes_buffer propose = {0};
        AUTO_BUFFER struct hermes_buffer list = {0};
        AUTO_BUFFER struct hermes_buffer import = {.secret = true};
        AUTO_BUFFER struct hermes_buffer findings = {0};
        assert_ok(step_write(&propose, stored(world, 0), &outsiders[i], REQUEST_PROPOSE, &header,
                             HERMES_BYTES("serial 1", 8)));
        findings_request_write(&findings, &(struct key_id){0});
        list_request_write(&list, &(struct key_id){0});
        import_request_write(&import, &header, world->highest->commitments, active(world, 0)->share);

        assert_fails(machine_ask(&world->machines[0], &outsiders[i], &propose, &reply), HERMES_ERR_DENIED, "no part");
        assert_fails(machine_ask(&world->machines[0], &outsiders[i], &findings, &reply), HERMES_ERR_DENIED, "monitor");
        assert_fails(machine_ask(&world->machines[0], &outsiders[i], &list, &reply), HERMES_ERR_DENIED, "monitor");
        assert_fails(machine_ask(&world->machines[0], &outsiders[i], &import, &reply), HERMES_ERR_DENIED, "admin");
        assert_int_equal(fetch(&world->machines[0], &outsiders[i], &reply).bundle.policy.size, 0);
    }
    assert_int_not_equal(fetch(&world->machines[0], &world->machines[1].identity, &reply).bundle.policy.size, 0);
}

TEST(a_dealer_cannot_park_more_than_a_sub_share_in_locked_memory)
{
    AUTO(world_free) struct world *world = cluster(THREE, 2, 3);
    AUTO_PLAY struct play play = play_begin(&world->machines[1], 0x06);
    AUTO_BUFFER struct hermes_buffer dealing = {0};
    AUTO_BUFFER struct hermes_buffer request = {0};
    AUTO_BUFFER struct hermes_buffer reply = {0};
    static const uint8_t oversized[UINT16_MAX];

    play_propose(&play, THREE);
    dealing_begin(&dealing, &world->policy->envelope.stamp, &world->highest->seats);
    hermes_write(&dealing, world->highest->commitments.data, world->highest->commitments.size);

    struct signed_subshare subshare = {.dealing.encoded = hermes_buffer_bytes(&dealing),
                                       .value = {oversized, sizeof oversized}};
    assert_ok(subshare_seal(&request, &subshare, &play.header, &play.offers.at[1]));
    assert_fails(world_deliver(play.leader, &world->machines[0], &request, &reply), HERMES_ERR_MALFORMED,
                 "of that length");
}

/* With the old shares of k - 1 members, the removed node's would go on signing for clients that are revoked later. */
TEST(proposals_cannot_keep_a_removed_node_from_erasing)
{
    AUTO(world_free) struct world *world = cluster(FOUR, 2, 3);

    admin_sign_roster(world, THREE, 2, 3);
    admin_announce(world, FOUR);
    AUTO_PLAY struct play play = play_begin(&world->machines[0], 0x03);
    world->machines[3].side = 1; /* as if the coordinator kept the certificate from it */
    for (unsigned step = 0; stored(world, 3)->record_count > 0; step++) {
        require(step < 130, "the removed node still has its share");
        randombytes_buf(play.header.nonce, sizeof play.header.nonce);
        assert_ok(play_propose_to(&play, &world->machines[3], world->now));
        world_run(world, 500);
        world->machines[3].side = step < 10;
    }
}

TEST(proposals_cannot_keep_a_revocation_from_spreading)
{
    AUTO(world_free) struct world *world = cluster(THREE, 2, 3);
    AUTO_PLAY struct play play = play_begin(&world->machines[0], 0x03);

    machine_stop(&world->machines[0]);
    admin_sign_policy(world);
    admin_announce(world, 1 << 1);
    for (unsigned step = 0; stored(world, 2)->policy->envelope.stamp.version < world->version; step++) {
        require(step < 130, "node2 still has the old policy");
        randombytes_buf(play.header.nonce, sizeof play.header.nonce);
        assert_ok(play_propose_to(&play, &world->machines[1], world->now));
        assert_ok(play_propose_to(&play, &world->machines[2], world->now));
        world_run(world, 500);
    }
}

TEST(a_stranger_cannot_plant_a_key_on_a_node_outside_its_roster)
{
    AUTO(world_free) struct world *world = cluster(THREE, 2, 3);
    struct secret_identity who = stranger();

    assert_ok(send_bundle(&world->machines[5], &who,
                          (struct bundle){world->admins->envelope.encoded, world->roster->envelope.encoded}));
    assert_null(world->machines[5].disk.state);
}

TEST(old_and_foreign_objects_change_nothing)
{
    AUTO(world_free) struct world *world = cluster(THREE, 2, 3);
    AUTO(policy_release) struct policy *old_policy = policy_keep(world->policy);
    AUTO(roster_release) struct roster *old_roster = roster_keep(world->roster);
    struct secret_identity admin = world->admin;
    struct machine *machine = &world->machines[0];

    admin_sign_policy(world);
    admin_sign_roster(world, THREE, 3, 3);
    admin_announce(world, THREE);
    const struct key_state *before = stored(world, 0);
    assert_ok(
        send_bundle(machine, &admin,
                    (struct bundle){.roster = old_roster->envelope.encoded, .policy = old_policy->envelope.encoded}));

    world->admin = stranger();
    admin_sign_roster(world, FOUR, 2, 3);
    admin_sign_policy(world);
    assert_fails(send_bundle(machine, &admin, (struct bundle){.roster = world->roster->envelope.encoded}),
                 HERMES_ERR_DENIED, "not signed by a current admin");
    assert_fails(send_bundle(machine, &admin, (struct bundle){.policy = world->policy->envelope.encoded}),
                 HERMES_ERR_DENIED, "not signed by a current admin");
    assert_ptr_equal(stored(world, 0), before);
}

TEST(a_removed_admin_cannot_use_a_node_that_was_away)
{
    AUTO(world_free) struct world *world = cluster(FIVE, 3, 4);
    struct secret_identity removed = world->admin;
    struct secret_identity successor = stranger();

    /* Its own machines, under the highest version that it can sign. */
    world->version = (world->version | UINT32_MAX) - 1;
    admin_sign_roster(world, 0x70, 2, 2);
    AUTO(roster_release) struct roster *theft = roster_keep(world->roster);

    world->machines[4].side = 1;
    admin_name_admin(world, &successor);
    admin_sign_roster(world, FIVE, 3, 4);
    admin_sign_policy(world);
    admin_announce(world, FOUR);
    assert_ok(send_bundle(&world->machines[4], &removed, (struct bundle){.roster = theft->envelope.encoded}));
    assert_ok(send_bundle(&world->machines[0], &removed, (struct bundle){.roster = theft->envelope.encoded}));
    assert_int_equal(stamp_compare(&stored(world, 0)->roster->envelope.stamp, &world->roster->envelope.stamp), 0);

    world->machines[4].side = 0;
    await_convergence(world);
    assert_true(!world->machines[5].disk.state || stored(world, 5)->record_count == 0);
}

TEST(nobody_deals_to_a_roster_whose_signer_has_been_removed)
{
    AUTO(world_free) struct world *world = cluster(THREE, 2, 3);
    AUTO(roster_release) struct roster *again = NULL;
    struct secret_identity successor = stranger();

    admin_name_admin(world, &successor);
    admin_announce(world, THREE);
    world_run(world, 10000);
    assert_int_equal(world->highest->id.epoch, 0);

    assert_ok(roster_sign(&again, world->roster, &world->root.public.signing, &successor));
    for (unsigned m = 0; m < 3; m++)
        assert_ok(send_bundle(&world->machines[m], &successor, (struct bundle){.roster = again->envelope.encoded}));
    world_run(world, 5000);
    assert_true(world->highest->id.epoch > 0);
}

TEST(a_returning_node_cannot_bring_back_a_deleted_key)
{
    AUTO(world_free) struct world *world = cluster(THREE, 2, 3);

    machine_stop(&world->machines[2]);
    admin_sign_roster(world, 0, 0, 0);
    admin_announce(world, THREE);
    machine_stop(&world->machines[0]);
    machine_start(&world->machines[0]);
    assert_int_equal(stored(world, 2)->record_count, 1);

    machine_start(&world->machines[2]);
    world_run(world, 10000);
    for (unsigned m = 0; m < 3; m++) {
        assert_int_equal(stored(world, m)->roster->count, 0);
        assert_int_equal(stored(world, m)->record_count, 0);
        assert_true(world->machines[m].wake_at == HERMES_NEVER);
    }
}

TEST(a_certificate_from_before_a_deletion_costs_no_seat)
{
    AUTO(world_free) struct world *world = cluster(THREE, 2, 3);
    const struct secret_identity anybody = stranger();

    world_run(world, 3000);
    AUTO(key_state_release) struct key_state *old = key_state_keep(world->machines[0].disk.state);
    world_run(world, 20000);
    admin_sign_roster(world, 0, 0, 0);
    admin_announce(world, THREE);
    certificate_release(TAKE(world->highest));
    admin_sign_roster(world, THREE, 2, 3);
    admin_announce(world, THREE);

    const struct bundle replayed = {.certificate = old->floor->encoded, .floor_roster = old->roster->envelope.encoded};
    world->disks_lost = 3; /* as far as that certificate goes */
    assert_ok(send_bundle(&world->machines[1], &anybody, replayed));
    assert_non_null(stored(world, 1)->floor);
    assert_false(stored(world, 1)->seat.lost);
}

static bool keeps_seat_key(const struct key_state *state, const struct signing_key *key)
{
    for (size_t i = 0; i < state->seat.count; i++)
        if (signing_key_equal(&state->seat.keys[i].public, key))
            return true;
    return false;
}

/* The absent node would still deal to that key, so a later copy of the node must not have it without need. */
TEST(a_seat_key_is_kept_for_an_absent_member_only_where_a_rival_can_come_about)
{
    for (unsigned threshold = 2; threshold <= 3; threshold++) {
        AUTO(world_free) struct world *world = cluster(0x1f, threshold, threshold + 1);

        world_run(world, 5000);
        await_convergence(world);
        machine_stop(&world->machines[4]);
        const struct key_state *absent = stored(world, 4);
        const struct signing_key last_seen = certificate_seat(
            absent->floor, absent->roster, roster_find(absent->roster, &world->machines[0].identity.public.channel));
        world_run(world, 60000);
        assert_int_equal(keeps_seat_key(stored(world, 0), &last_seen), threshold == 2);
    }
}

TEST(a_restart_does_not_refresh_a_fresh_sharing)
{
    AUTO(world_free) struct world *world = cluster(THREE, 2, 3);

    world_run(world, 1200);
    await_convergence(world);
    world_run(world, 1000 - world->now % 1000); /* certificates are dated in whole seconds */
    for (uint64_t epoch = world->highest->id.epoch; world->highest->id.epoch == epoch || !converged(world);)
        world_run(world, 1);

    uint64_t epoch = world->highest->id.epoch;
    machine_stop(&world->machines[1]);
    machine_start(&world->machines[1]);
    world_run(world, 400);
    assert_int_equal(world->highest->id.epoch, epoch);
}

/* A second split of a running key, taken as far as the acks. */
struct second_split {
    struct header header;
    struct hermes_buffer commitments;
    struct share *shares[INDEX_MAX + 1];
    struct imported imported[5];
    struct ack acks[5];
};

static struct second_split split_again(struct world *world, size_t imports)
{
    struct second_split split = {0};

    admin_sign_roster(world, FIVE, 3, 4);
    admin_announce(world, FIVE);
    admin_make_shares(world, split.shares, &split.commitments);
    split.header = header_of_split(world->roster, 0);
    for (size_t i = 0; i < imports; i++) {
        const struct member *member = &world->roster->members[i];
        split.imported[i] = admin_import(world, member, &split.header, hermes_buffer_bytes(&split.commitments),
                                         split.shares[member->index]);
        split.acks[i] = split.imported[i].ack;
    }
    return split;
}

static void second_split_free(struct second_split *split)
{
    for (size_t i = 0; i < COUNT_OF(split->imported); i++) {
        hermes_buffer_free(&split->imported[i].reply);
        share_release(split->shares[i + 1]);
    }
    hermes_buffer_free(&split->commitments);
}

static struct sharing_id id_of(const struct world *world, const struct second_split *split)
{
    const struct seats seats = seats_of_split(world->roster);
    const struct digest digest = seats_digest(&seats);

    return sharing_id_of(&split->header, &digest, hermes_buffer_bytes(&split->commitments));
}

static hermes_status offer(struct machine *machine, const struct second_split *split, const struct ack *acks,
                           size_t count)
{
    const struct seats seats = seats_of_split(machine->world->roster);
    AUTO(certificate_release) struct certificate *certificate = NULL;

    TRY(certificate_build(&certificate, &split->header, &seats, hermes_buffer_bytes(&split->commitments), acks, count));
    return send_bundle(machine, &machine->world->admin, (struct bundle){.certificate = certificate->encoded});
}

TEST(bad_certificates_erase_nothing)
{
    AUTO(world_free) struct world *world = cluster(FIVE, 3, 4);
    CLEANUP(second_split_free) struct second_split split = split_again(world, 5);
    struct machine *machine = &world->machines[0];
    const struct key_state *before = stored(world, 0);
    const struct ack *good = split.acks;
    struct sharing_id id = id_of(world, &split);

    assert_fails(offer(machine, &split, good, 3), HERMES_ERR_VERIFY, "has 3 acks and needs 4");
    assert_fails(offer(machine, &split, (struct ack[]){good[0], good[1], good[2], good[2]}, 4), HERMES_ERR_MALFORMED,
                 "repeated");

    struct ack forged = {.index = good[4].index, .proof = good[3].proof};
    ack_sign(&forged, &id, &world->machines[4].identity);
    assert_fails(offer(machine, &split, (struct ack[]){good[0], good[1], good[2], good[3], forged}, 5),
                 HERMES_ERR_VERIFY, "does not hold");
    forged = good[3];
    ack_sign(&forged, &id, &world->machines[6].identity);
    assert_fails(offer(machine, &split, (struct ack[]){good[0], good[1], good[2], forged}, 4), HERMES_ERR_VERIFY,
                 "not signed by it");
    forged.index = INDEX_MAX;
    ack_sign(&forged, &id, &world->machines[6].identity);
    assert_fails(offer(machine, &split, (struct ack[]){good[0], good[1], good[2], forged}, 4), HERMES_ERR_VERIFY,
                 "no member");

    struct second_split other = split;
    other.header.nonce[0] ^= 1;
    assert_fails(offer(machine, &other, good, 4), HERMES_ERR_VERIFY, "not signed by it");
    assert_ptr_equal(stored(world, 0), before);

    assert_ok(offer(machine, &split, good, 4));
    assert_int_equal(stored(world, 0)->record_count, 1);
}

TEST(a_share_that_does_not_fit_is_not_imported)
{
    AUTO(world_free) struct world *world = cluster(FIVE, 3, 4);
    CLEANUP(second_split_free) struct second_split split = split_again(world, 4);
    struct machine *odd_one = &world->machines[4];
    AUTO_BUFFER struct hermes_buffer request = {.secret = true};
    AUTO_BUFFER struct hermes_buffer reply = {0};

    import_request_write(&request, &split.header, hermes_buffer_bytes(&split.commitments), active(world, 4)->share);
    assert_fails(machine_ask(odd_one, &world->admin, &request, &reply), HERMES_ERR_VERIFY, "does not fit");
    assert_ok(offer(odd_one, &split, split.acks, 4));
    assert_int_equal(stored(world, 4)->record_count, 0);
    await_convergence(world);
}

TEST(an_ack_is_repeated_after_a_failed_write_only_with_the_share_on_disk)
{
    AUTO(world_free) struct world *world = cluster(FIVE, 3, 4);
    CLEANUP(second_split_free) struct second_split split = split_again(world, 0);
    CLEANUP(disk_clear) struct disk without_share = {0};
    const struct member *member = &world->roster->members[0];
    struct machine *machine = machine_of(world, member);
    struct hermes_bytes commitments = hermes_buffer_bytes(&split.commitments);
    struct sharing_id id = id_of(world, &split);

    disk_copy(&without_share, &machine->disk);
    split.imported[0] = admin_import(world, member, &split.header, commitments, split.shares[member->index]);

    /* A write reports a failure, yet replaces the file with one that lacks the share. */
    machine->disk_full = true;
    admin_sign_policy(world);
    admin_announce(world, THREE);
    machine->disk_full = false;
    disk_copy(&machine->disk, &without_share);

    split.imported[1] = admin_import(world, member, &split.header, commitments, split.shares[member->index]);
    assert_non_null(key_state_record(machine->disk.state, &id));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(refreshes_once_a_period_and_shares_never_grow),
        cmocka_unit_test(shares_of_different_epochs_do_not_combine),
        cmocka_unit_test(refresh_pauses_below_the_quorum_and_says_why),
        cmocka_unit_test(a_full_disk_pauses_refresh_without_piling_up_shares),
        cmocka_unit_test(all_members_can_be_replaced_at_once),
        cmocka_unit_test(a_removed_node_and_a_stranger_can_start_nothing),
        cmocka_unit_test(a_dealer_cannot_park_more_than_a_sub_share_in_locked_memory),
        cmocka_unit_test(proposals_cannot_keep_a_removed_node_from_erasing),
        cmocka_unit_test(proposals_cannot_keep_a_revocation_from_spreading),
        cmocka_unit_test(a_stranger_cannot_plant_a_key_on_a_node_outside_its_roster),
        cmocka_unit_test(old_and_foreign_objects_change_nothing),
        cmocka_unit_test(a_removed_admin_cannot_use_a_node_that_was_away),
        cmocka_unit_test(nobody_deals_to_a_roster_whose_signer_has_been_removed),
        cmocka_unit_test(a_returning_node_cannot_bring_back_a_deleted_key),
        cmocka_unit_test(a_certificate_from_before_a_deletion_costs_no_seat),
        cmocka_unit_test(a_seat_key_is_kept_for_an_absent_member_only_where_a_rival_can_come_about),
        cmocka_unit_test(a_restart_does_not_refresh_a_fresh_sharing),
        cmocka_unit_test(bad_certificates_erase_nothing),
        cmocka_unit_test(a_share_that_does_not_fit_is_not_imported),
        cmocka_unit_test(an_ack_is_repeated_after_a_failed_write_only_with_the_share_on_disk),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
