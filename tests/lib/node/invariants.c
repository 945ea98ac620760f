#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <hermes/clock.h>
#include <keytype/combine.h>
#include <keytype/rsa.h>

#include "node/internal.h"
#include "p256/scalar.h"
#include "type.h"
#include "world.h"

enum {
    HEALING_STEP_MS = 100,
    HEALING_MAX_MS = 60000
};

void violation(const struct world *world, const char *format, ...)
{
    va_list arguments;

    printf("violation in schedule %" PRIu64 " at %" PRIu64 " ms: ", world->seed, world->now);
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
    puts("");
    fflush(stdout);
    _Exit(1);
}

static bool shares_give_scalar(struct world *world, const struct record *const *records, size_t count)
{
    struct scalar sum = {0};
    struct scalar term;
    uint8_t bytes[P256_SCALAR_SIZE];
    index_set set = 0;

    for (size_t i = 0; i < count; i++)
        set |= index_bit(records[i]->index);
    for (size_t i = 0; i < count; i++) {
        scalar_lagrange(&term, records[i]->index, set);
        scalar_multiply(&term, &term, records[i]->share->p256);
        scalar_add(&sum, &sum, &term);
    }
    scalar_write(bytes, &sum);
    return memcmp(bytes, world->private_scalar, sizeof bytes) == 0;
}

bool shares_sign(struct world *world, const struct record *const *records, size_t count)
{
    uint8_t x[KEY_MAX_SIZE] = {0};
    uint8_t value[KEY_MAX_SIZE];
    struct combiner *combiner;

    if (world->params.type == KEY_P256)
        return shares_give_scalar(world, records, count);
    randombytes_buf(x + 1, world->params.size - 1);
    MUST(world, combiner_new(&combiner, world->scheme, x));
    for (unsigned i = 0; i < count; i++) {
        MUST(world, share_apply(records[i]->share, (uint8_t *[]){value}, (const uint8_t *[]){x}, 1));
        MUST(world, combiner_add(combiner, &(struct combiner_reply){.node = i,
                                                                    .threshold = records[i]->threshold,
                                                                    .index = records[i]->index,
                                                                    .value = {value, world->params.size}}));
    }

    bool valid = combiner_solve(combiner, value, HERMES_NEVER) == HERMES_OK;
    combiner_free(combiner);
    return valid;
}

/* Those of the highest certificate. Starts at a random machine, so that the first k are a different subset each time.
 */
static size_t find_holders(struct world *world, const struct record *found[MACHINES])
{
    unsigned start = randombytes_uniform(MACHINES);
    size_t count = 0;

    for (unsigned m = 0; m < MACHINES; m++) {
        const struct key_state *state = world->machines[(start + m) % MACHINES].disk.state;
        const struct record *record = state ? key_state_record(state, &world->highest->id) : NULL;
        if (record && world->highest->holders & index_bit(record->index))
            found[count++] = record;
    }
    return count;
}

void watch_certificate(struct world *world, struct hermes_bytes encoded)
{
    struct certificate *certificate;

    if (encoded.size == 0)
        return;
    MUST(world, certificate_parse(&certificate, encoded));

    int order = world->highest ? sharing_id_compare(&certificate->id, &world->highest->id) : 1;
    if (order <= 0 || !key_id_equal(&certificate->header.key_id, &world->key_id)) {
        certificate_release(certificate);
        return;
    }
    world->certificates++;
    world->forks += world->highest && sharing_id_compare(&certificate->header.parent, &world->highest->id) != 0;
    certificate_release(world->highest);
    world->highest = certificate;

    const struct record *records[MACHINES];
    size_t count = find_holders(world, records);
    if (count > 0 && count >= records[0]->threshold && !shares_sign(world, records, records[0]->threshold))
        violation(world, "a threshold of the shares of epoch %" PRIu64 " do not sign", certificate->id.epoch);
}

void check_durability(struct world *world)
{
    const struct record *records[MACHINES];

    if (!world->highest || world->roster->count == 0)
        return;

    size_t count = find_holders(world, records);
    unsigned quorum = world->quorums[world->highest->id.roster_version % COUNT_OF(world->quorums)];
    if (count + world->disks_lost < quorum)
        violation(world, "the highest certificate has %zu durable holders, and needs %u", count, quorum);
}

static bool same_share(const struct record *a, const struct record *b)
{
    AUTO_BUFFER struct hermes_buffer first = {.secret = true};
    AUTO_BUFFER struct hermes_buffer second = {.secret = true};

    share_encode(&first, a->share);
    share_encode(&second, b->share);
    return a->index == b->index && first.size == second.size && memcmp(first.data, second.data, first.size) == 0;
}

static bool share_fits_floor(const struct key_state *state)
{
    const struct record *own = key_state_active(state);

    return share_check(own->share, own->index,
                       &(struct committed){roster_shape(state->floor_roster), state->floor->commitments}) == HERMES_OK;
}

void check_write(struct machine *machine, const struct key_state *next)
{
    struct world *world = machine->world;
    const struct key_state *last = machine->disk.state;
    struct sharing_id floor = key_state_floor(next);
    struct sharing_id last_floor = last ? key_state_floor(last) : (struct sharing_id){0};
    int step = sharing_id_compare(&floor, &last_floor);

    for (size_t i = 0; i < next->record_count; i++)
        if (next->roster->count == 0 || sharing_id_compare(&next->records[i].id, &floor) < 0)
            violation(world, "node%u keeps a share that it should have erased", machine->number);
    if (next->seat.lost && !machine->disturbed)
        violation(world, "node%u has lost its seat for no cause", machine->number);
    if (step > 0 && floor.verifiable && key_state_active(next) && !share_fits_floor(next))
        violation(world, "a wrong share became active on node%u", machine->number);

    /* A write that was reported as failed may be undone by the next. */
    if (!last || machine->disk_in_doubt || next->roster->count == 0)
        return;
    if (step < 0 || stamp_compare(&next->roster->envelope.stamp, &last->roster->envelope.stamp) < 0 ||
        (last->policy &&
         (!next->policy || stamp_compare(&next->policy->envelope.stamp, &last->policy->envelope.stamp) < 0)))
        violation(world, "the floor, roster or policy of node%u fell", machine->number);
    for (const struct record *record = last->records; record < last->records + last->record_count; record++) {
        const struct record *kept = key_state_record(next, &record->id);
        if (kept && !same_share(record, kept))
            violation(world, "a record of node%u changed", machine->number);
        if (!kept && sharing_id_compare(&record->id, &floor) >= 0 && (floor.verifiable || machine->alarms == 0))
            violation(world, "node%u erased a share without a higher certificate", machine->number);
    }
}

void check_ack(const struct machine *machine, struct hermes_bytes reply)
{
    const struct key_state *state = machine->disk.state;
    struct ack ack;

    MUST(machine->world, ack_reply_parse(&ack, reply));
    for (size_t i = 0; state && i < state->record_count; i++)
        if (ack_check_signature(&ack, &state->records[i].id, state->roster) == HERMES_OK)
            return;
    violation(machine->world, "node%u acked a share that is not on its disk", machine->number);
}

/* A client's second round names the highest floor that a node reported. That must work whenever the holders that are
 * down or lost are no more than the quorum has to spare. */
void check_availability(struct world *world)
{
    const struct key_state *ahead = NULL;
    const struct record *records[MACHINES];
    unsigned missing = world->disks_lost;
    size_t count = 0;

    for (struct machine *machine = world->machines; machine < world->machines + MACHINES; machine++) {
        const struct key_state *state = machine->published;
        if (state && state->floor && (!ahead || sharing_id_compare(&state->floor->id, &ahead->floor->id) > 0))
            ahead = state;
    }
    if (!ahead)
        return;
    for (const struct ack *ack = ahead->floor->acks; ack < ahead->floor->acks + ahead->floor->count; ack++) {
        const struct machine *machine = machine_of(world, roster_at(ahead->floor_roster, ack->index));
        const struct record *record =
            machine->published ? key_state_record(machine->published, &ahead->floor->id) : NULL;
        missing += !machine->node;
        if (record)
            records[count++] = record;
    }
    if (ahead->floor->count >= ahead->floor_roster->threshold + missing && !shares_sign(world, records, count))
        violation(world, "the running nodes cannot sign");
}

static machine_set named_by(const struct machine *machine, bool suspected_too)
{
    machine_set machines = 0;

    for (size_t key = 0; machine->node && key < node_key_count(machine->node); key++) {
        struct key_health health = node_key_health(machine->node, key);
        FOR_EACH_INDEX (index, health.findings.faulty | (suspected_too ? health.findings.suspected : 0))
            machines |= bit_of(machine_of(machine->world, roster_at(health.state->roster, index)));
    }
    return machines;
}

machine_set named(struct world *world, bool suspected_too)
{
    machine_set machines = 0;

    FOR_EACH_MACHINE (machine, world, ALL)
        machines |= named_by(machine, suspected_too);
    return machines;
}

static void check_disputes(const struct machine *machine, machine_set dubious)
{
    const struct slot *slot = machine->node ? slot_find(machine->node, &machine->world->key_id) : NULL;
    party_set parties = 0;

    if (!slot || slot->disputes.count == 0)
        return;
    FOR_EACH_MACHINE (other, machine->world, dubious) {
        const struct member *member = key_state_member(slot->state, &other->identity.public.channel);
        parties |= member ? party_of(slot->state, member) : 0;
    }
    for (size_t i = 0; i < slot->disputes.count; i++) {
        const struct dispute *dispute = &slot->disputes.open[i];
        if (dispute->grounds == GROUNDS_CONTRADICTION && !((dispute->accused | dispute->accuser) & parties))
            violation(machine->world, "node%u sees a contradiction among only honest members", machine->number);
    }
}

/* Two liars can cast suspicion on an honest member, but no number of them can make evidence against it. */
void check_blame(const struct machine *machine)
{
    const struct world *world = machine->world;
    machine_set dubious = world->liars | world->impersonated;

    if (machine->number == MACHINES || bit_of(machine) & world->liars)
        return;

    machine_set wronged = named_by(machine, false) & ~world->liars;
    if (index_count(dubious) <= 1)
        wronged |= named_by(machine, true) & ~dubious;
    if (wronged)
        violation(world, "node%u names honest node%u", machine->number, index_after(wronged, 0) - 1);
    check_disputes(machine, dubious);
    if (machine->alarms > 0 && !machine->disturbed && !world->liars)
        violation(world, "node%u has raised a false alarm", machine->number);
}

bool converged(struct world *world)
{
    if (world->highest->id.roster_version != world->roster->envelope.stamp.version)
        return false;
    for (struct machine *machine = world->machines; machine < world->machines + MACHINES; machine++) {
        const struct key_state *state = machine->disk.state;
        if (!roster_find(world->roster, &machine->identity.public.channel)) {
            if (state && state->record_count > 0)
                return false;
        } else if (!state || !key_state_active(state) || state->seat.lost || state->record_count != 1 ||
                   !state->policy || sharing_id_compare(&state->floor->id, &world->highest->id) != 0 ||
                   stamp_compare(&state->policy->envelope.stamp, &world->policy->envelope.stamp) != 0) {
            return false;
        }
    }
    return true;
}

void require_convergence(struct world *world)
{
    unsigned before = world->certificates;

    for (uint64_t end = world->now + HEALING_MAX_MS; world->certificates == before || !converged(world);) {
        if (world->now > end)
            violation(world, "the nodes do not converge after the faults have stopped");
        world_run(world, HEALING_STEP_MS);
        check_availability(world);
        admin_replace_those_who_ask(world);
    }
}
