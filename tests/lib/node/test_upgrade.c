/* Nodes that start from what release 0.1.0 has stored. */
#include "stories.h"

enum {
    FORMAT = 1,
    MEMBERS = 5
};

struct old_sharing {
    struct share *shares[INDEX_MAX + 1];
    uint8_t test_values[MEMBERS + 1][2 * PRIME_SIZE];
    struct certificate *certificate;
};

static void old_sharing_free(struct old_sharing *sharing)
{
    for (unsigned index = 1; index <= MEMBERS; index++)
        share_release(sharing->shares[index]);
    certificate_release(sharing->certificate);
}

#define AUTO_SHARING CLEANUP(old_sharing_free)

static struct certificate *certificate_of(const struct header *header, const struct ack *acks, size_t count)
{
    AUTO_BUFFER struct hermes_buffer encoded = {0};
    struct certificate *certificate;

    hermes_write_u8(&encoded, FORMAT);
    header_write(&encoded, header);
    hermes_write_u8(&encoded, (uint8_t)count);
    for (size_t i = 0; i < count; i++)
        ack_write(&encoded, &acks[i]);
    assert_ok(certificate_parse(&certificate, hermes_buffer_bytes(&encoded)));
    return certificate;
}

/* Acked by the first members, as many as the quorum. */
static struct old_sharing old_sharing_after(struct world *world, const struct sharing_id *parent)
{
    struct old_sharing sharing;
    struct header header = header_of_split(world->roster, 0);
    struct ack acks[MEMBERS];

    if (parent) {
        header.parent = *parent;
        header.dealers = THREE;
        header.coordinator = 1;
    }
    AUTO(certificate_release) struct certificate *unsigned_one = certificate_of(&header, &(struct ack){1}, 1);
    admin_make_shares(world, sharing.shares, NULL);
    for (unsigned index = 1; index <= MEMBERS; index++) {
        assert_ok(share_test(sharing.shares[index], proof_context(&unsigned_one->id), sharing.test_values[index]));
        acks[index - 1] = (struct ack){index, .proof = {sharing.test_values[index], world->params.size}};
        ack_sign(&acks[index - 1], &unsigned_one->id, &world->machines[index - 1].identity);
    }
    sharing.certificate = certificate_of(&header, acks, world->roster->quorum);
    return sharing;
}

static void write_old_record(struct hermes_buffer *out, const struct machine *machine,
                             const struct old_sharing *sharing)
{
    const struct world *world = machine->world;
    unsigned index = index_of(machine, world->roster);
    const uint8_t fields[] = {sharing->certificate->header.coordinator, index, world->roster->threshold,
                              world->params.mode, world->params.index_limit};
    AUTO_BUFFER struct hermes_buffer share = {.secret = true};

    share_encode(&share, sharing->shares[index]);
    sharing_id_write(out, &sharing->certificate->id);
    hermes_write(out, fields, sizeof fields);
    hermes_write(out, sharing->test_values[index], world->params.size);
    hermes_write_field16(out, hermes_buffer_bytes(&share));
}

/* pending may be NULL. */
static void store_old_state(struct machine *machine, const struct old_sharing *floor, const struct old_sharing *pending)
{
    struct world *world = machine->world;
    struct hermes_buffer *out = &machine->disk.key;

    machine_stop(machine);
    hermes_write(&machine->disk.admins, world->admins->envelope.encoded.data, world->admins->envelope.encoded.size);
    hermes_write_u8(out, FORMAT);
    hermes_write_field32(out, world->roster->envelope.encoded);
    hermes_write_field32(out, world->policy->envelope.encoded);
    hermes_write_u32(out, 0); /* the floor has no roster of its own */
    hermes_write_field32(out, floor->certificate->encoded);
    hermes_write_u16(out, pending ? 2 : 1);
    write_old_record(out, machine, floor);
    if (pending)
        write_old_record(out, machine, pending);
    hermes_write_u32(out, 0); /* no padding */
    assert_ok(key_state_decode(&machine->disk.state, &world->root.public.signing, hermes_buffer_bytes(out)));
}

static struct world *old_cluster(enum sharing_mode mode)
{
    struct world *world = world_new(1, mode);

    world->steady_indices = true;
    admin_sign_roster(world, FIVE, mode == SHARING_ADDITIVE ? 5 : 3, mode == SHARING_ADDITIVE ? 5 : 4);
    admin_sign_policy(world);
    return world;
}

static void start_all(struct world *world, const struct old_sharing *highest)
{
    watch_certificate(world, highest->certificate->encoded);
    FOR_EACH_MACHINE (machine, world, FIVE)
        machine_start(machine);
    check_availability(world);
}

static void assert_first_new_sharing_follows(struct world *world, const struct old_sharing *parent)
{
    for (unsigned step = 0; !world->highest->id.verifiable; step++) {
        require(step < 1000, "no sharing of format 2");
        world_run(world, 10);
    }
    assert_int_equal(sharing_id_compare(&world->highest->header.parent, &parent->certificate->id), 0);
    require_convergence(world);
}

TEST(the_first_verifiable_sharing_is_dealt_from_old_shares)
{
    for (enum sharing_mode mode = SHARING_THRESHOLD; mode <= SHARING_ADDITIVE; mode++) {
        AUTO(world_free) struct world *world = old_cluster(mode);
        AUTO_SHARING struct old_sharing split = old_sharing_after(world, NULL);

        FOR_EACH_MACHINE (machine, world, FIVE)
            store_old_state(machine, &split, NULL);
        start_all(world, &split);
        assert_first_new_sharing_follows(world, &split);
    }
}

TEST(old_pending_shares_are_erased_if_nobody_has_their_certificate)
{
    AUTO(world_free) struct world *world = old_cluster(SHARING_THRESHOLD);
    AUTO_SHARING struct old_sharing split = old_sharing_after(world, NULL);
    AUTO_SHARING struct old_sharing pending = old_sharing_after(world, &split.certificate->id);

    FOR_EACH_MACHINE (machine, world, FIVE)
        store_old_state(machine, &split, &pending);
    start_all(world, &split);
    assert_first_new_sharing_follows(world, &split);
}

/* Machine 0 alone has committed. Machine 4 is outside the certificate. */
static void finish_old_commit(bool odd_share_fits)
{
    AUTO(world_free) struct world *world = old_cluster(SHARING_THRESHOLD);
    AUTO_SHARING struct old_sharing split = old_sharing_after(world, NULL);
    AUTO_SHARING struct old_sharing pending = old_sharing_after(world, &split.certificate->id);
    struct machine *odd_one = &world->machines[4];

    if (!odd_share_fits) {
        share_release(pending.shares[5]);
        pending.shares[5] = share_keep(split.shares[5]);
        odd_one->disturbed = true;
    }
    store_old_state(&world->machines[0], &pending, NULL);
    FOR_EACH_MACHINE (machine, world, FIVE & ~1U)
        store_old_state(machine, &split, &pending);
    start_all(world, &pending);
    assert_ok(send_bundle(odd_one, &world->admin, (struct bundle){.certificate = pending.certificate->encoded}));
    assert_int_equal(stored(world, 4)->record_count, odd_share_fits);
    assert_int_equal(odd_one->alarms, !odd_share_fits);
    assert_first_new_sharing_follows(world, &pending);
}

TEST(a_commit_that_the_upgrade_interrupts_is_finished)
{
    finish_old_commit(true);
}

TEST(an_old_share_outside_the_certificate_is_kept_only_if_it_fits)
{
    finish_old_commit(false);
}

TEST(an_old_certificate_erases_nothing_after_a_verifiable_one)
{
    AUTO(world_free) struct world *world = cluster(FIVE, 3, 4);

    admin_sign_roster(world, FIVE, 3, 4);
    admin_announce(world, FIVE);

    AUTO_SHARING struct old_sharing later = old_sharing_after(world, &(struct sharing_id){.epoch = 1000});
    const struct key_state *before = stored(world, 0);
    assert_ok(certificate_verify(later.certificate, world->roster, world->scheme));
    assert_ok(
        send_bundle(&world->machines[0], &world->admin, (struct bundle){.certificate = later.certificate->encoded}));
    assert_ptr_equal(stored(world, 0), before);
}

TEST(the_steps_of_the_old_reshare_are_refused)
{
    AUTO(world_free) struct world *world = cluster(THREE, 2, 3);

    for (unsigned type = REQUEST_LIST + 1; type < REQUEST_MEMBERS; type++) {
        AUTO_BUFFER struct hermes_buffer request = {0};
        AUTO_BUFFER struct hermes_buffer reply = {0};
        request_begin(&request, type);
        header_write(&request, &world->highest->header);
        assert_fails(world_deliver(&world->machines[1], &world->machines[0], &request, &reply), HERMES_ERR_VERSION,
                     "upgrade the sender");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_verifiable_sharing_is_dealt_from_old_shares),
        cmocka_unit_test(old_pending_shares_are_erased_if_nobody_has_their_certificate),
        cmocka_unit_test(a_commit_that_the_upgrade_interrupts_is_finished),
        cmocka_unit_test(an_old_share_outside_the_certificate_is_kept_only_if_it_fits),
        cmocka_unit_test(an_old_certificate_erases_nothing_after_a_verifiable_one),
        cmocka_unit_test(the_steps_of_the_old_reshare_are_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
