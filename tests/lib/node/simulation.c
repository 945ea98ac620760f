/* Runs seeded schedules of faults and of attacks against the real state machine: simulation COUNT [FIRST].
 * With SIMULATION_TRACE set, it prints every node's events. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "attacker.h"

enum {
    ROUNDS = 32,
    ROUND_MAX_MS = 700,
    STALL_MS = 5000,
    SIEGE_EVERY = 6, /* schedules */
    LONG_EVERY = 8,
    SPELL_MAX_MS = 40 * REFRESH_MS,
};

/* Machine 0 stays in every roster. A removed node whose peers have all been replaced has nobody to learn from. */
enum {
    ANCHOR = 1
};

struct schedule {
    struct world *world;
    bool may_lose_disk; /* then every quorum has one to spare */
    struct disk snapshot;
    unsigned snapshot_of;
};

struct shape {
    machine_set members;
    unsigned threshold;
    unsigned quorum;
};

static struct shape random_shape(const struct schedule *schedule)
{
    unsigned spare = schedule->may_lose_disk;
    unsigned count = 2 + spare + randombytes_uniform(4 - spare);
    struct shape shape = {.members = ANCHOR, .threshold = count, .quorum = count};

    while (index_count(shape.members) < count)
        shape.members |= 1U << randombytes_uniform(MACHINES);
    if (schedule->world->params.mode == SHARING_THRESHOLD) {
        shape.threshold = 2 + randombytes_uniform(count - 1 - spare);
        shape.quorum = chance(500) ? roster_default_quorum(shape.threshold, count) : shape.threshold + spare;
    }
    return shape;
}

static struct machine *random_machine(struct world *world)
{
    return machine_of(world, &world->roster->members[randombytes_uniform((uint32_t)world->roster->count)]);
}

static void lose_disk(struct schedule *schedule)
{
    struct world *world = schedule->world;
    struct machine *machine = &world->machines[schedule->snapshot_of];

    if (!schedule->may_lose_disk || world->disks_lost > 0 || machine->number == 0)
        return;
    world->disks_lost++;
    machine->disturbed = true;
    machine_stop(machine);
    if (chance(500))
        disk_copy(&machine->disk, &schedule->snapshot);
    else
        disk_clear(&machine->disk);
    machine_start(machine);
}

static void change_roster(struct schedule *schedule)
{
    struct shape shape = random_shape(schedule);

    admin_sign_roster(schedule->world, shape.members, shape.threshold, shape.quorum);
    admin_announce(schedule->world, randombytes_uniform(1 << MACHINES));
}

static void arm_crash(struct schedule *schedule)
{
    random_machine(schedule->world)->crash_countdown = 1 + randombytes_uniform(24);
}

static void partition(struct schedule *schedule)
{
    for (unsigned m = 0; m < MACHINES; m++)
        schedule->world->machines[m].side = randombytes_uniform(2);
}

static void fill_disk(struct schedule *schedule)
{
    random_machine(schedule->world)->disk_full = true;
}

static void slow_down_disk(struct schedule *schedule)
{
    random_machine(schedule->world)->write_ms = randombytes_uniform(2 * TIMEOUT_MS);
}

static void change_policy(struct schedule *schedule)
{
    admin_sign_policy(schedule->world);
    admin_announce(schedule->world, 1U << random_machine(schedule->world)->number);
}

/* Afterwards every member is overdue, so they all coordinate at once. */
static void stall_everybody(struct schedule *schedule)
{
    schedule->world->now += STALL_MS;
}

static void make_trouble(struct schedule *schedule)
{
    static const struct {
        unsigned thousandths;
        void (*make)(struct schedule *schedule);
    } troubles[] = {
        {350, arm_crash},    {250, stall_everybody}, {80, partition}, {80, change_roster},
        {50, change_policy}, {40, fill_disk},        {40, lose_disk}, {40, slow_down_disk},
    };

    for (size_t i = 0; i < COUNT_OF(troubles); i++)
        if (chance(troubles[i].thousandths))
            troubles[i].make(schedule);
}

static void mend(struct world *world, unsigned thousandths)
{
    bool reunite = chance(thousandths);

    for (struct machine *machine = world->machines; machine < world->machines + MACHINES; machine++) {
        machine->side = reunite ? 0 : machine->side;
        machine->disk_full &= !chance(thousandths);
        machine->write_ms = chance(thousandths) ? 0 : machine->write_ms;
        if (chance(thousandths))
            machine_start(machine);
    }
    if (chance(thousandths))
        admin_replace_those_who_ask(world);
}

static void heal(struct world *world)
{
    world->weather = (struct weather){0};
    for (unsigned m = 0; m < MACHINES; m++)
        world->machines[m].crash_countdown = 0;
    mend(world, 1000);
    admin_announce(world, ANCHOR); /* the admin repeats its last command, which may have reached nobody */
    require_convergence(world);
}

/* With a quorum of at most half the members, both sides of a partition go on for dozens of epochs. Some members are
 * away all that time, and some change sides. A roster may change on one side alone. */
static void part_for_long(struct world *world)
{
    machine_set members = chance(500) ? ALL : FIVE;
    unsigned quorum = members == ALL ? 2 + randombytes_uniform(2) : 2;

    admin_sign_roster(world, members, 2, quorum);
    heal(world);
    for (unsigned spells = 2 + randombytes_uniform(5); spells > 0; spells--) {
        FOR_EACH_MACHINE (machine, world, ALL)
            if (chance(500))
                machine->side = chance(200) ? 2 + machine->number : randombytes_uniform(2);
        world_run(world, randombytes_uniform(SPELL_MAX_MS));
        if (chance(300)) {
            admin_sign_roster(world, members, 2, quorum);
            admin_announce(world, ANCHOR);
        }
    }
}

static struct world *run_schedule(uint64_t seed)
{
    bool additive = seed % 5 == 0 && simulated_key_type() == KEY_RSA;
    struct world *world = world_new(seed, additive ? SHARING_ADDITIVE : SHARING_THRESHOLD);
    struct schedule schedule = {world, .may_lose_disk = world->params.mode == SHARING_THRESHOLD && chance(400)};
    struct shape shape = random_shape(&schedule);

    admin_split(world, shape.members, shape.threshold, shape.quorum);
    schedule.snapshot_of = random_machine(world)->number;
    disk_copy(&schedule.snapshot, &world->machines[schedule.snapshot_of].disk);
    world->weather = (struct weather){
        .loss = randombytes_uniform(15),
        .repeat = randombytes_uniform(100),
        .long_delay = randombytes_uniform(25),
        .corrupt_subshare = randombytes_uniform(15),
        .failed_save = randombytes_uniform(30),
    };
    for (unsigned round = 0; round < ROUNDS; round++) {
        make_trouble(&schedule);
        world_run(world, randombytes_uniform(ROUND_MAX_MS));
        check_availability(world);
        mend(world, 600);
    }
    heal(world);
    if (seed % LONG_EVERY == 0 && world->params.mode == SHARING_THRESHOLD && !schedule.may_lose_disk) {
        part_for_long(world);
        heal(world);
    }
    disk_clear(&schedule.snapshot);
    return world;
}

int main(int argc, char **argv)
{
    uint64_t count = argc > 1 ? strtoull(argv[1], NULL, 10) : 0;
    uint64_t first = argc > 2 ? strtoull(argv[2], NULL, 10) : 1;
    struct world total = {0};
    unsigned tricks = 0;

    for (uint64_t seed = first; seed < first + count; seed++) {
        struct world *world = run_schedule(seed);
        total.certificates += world->certificates;
        total.forks += world->forks;
        total.crashes += world->crashes;
        total.disks_lost += world->disks_lost;
        world_free(world);
        if (seed % SIEGE_EVERY == 0)
            tricks += besiege_at_random(seed);
    }
    printf("%" PRIu64 " schedules: %u certificates, %u of them forks; %u crashes; %u disks lost; %u tricks played\n",
           count, total.certificates, total.forks, total.crashes, total.disks_lost, tricks);
    return count > 0 ? 0 : 2;
}
