/* A cluster of real nodes in one process, with a simulated clock, network and disks, and one key: a toy RSA key, or a
 * P-256 key if SIMULATED_KEY is "p256" in the environment. All chance comes from the seed. */
#pragma once

#include <sodium.h>

#include <hermes/flow.h>
#include <node/node.h>

enum {
    MACHINES = 7,
    TIMEOUT_MS = 1000,
    LATENCY_MAX_MS = 20, /* in fair weather */
    REFRESH_MS = 1000,
    PRIME_SIZE = 12
};

/* Bit m stands for machine m. */
typedef unsigned machine_set;

enum {
    THREE = 0x07,
    FOUR = 0x0f,
    FIVE = 0x1f,
    ALL = (1 << MACHINES) - 1
};

struct disk {
    struct hermes_buffer admins;
    struct hermes_buffer key;
    struct key_state *state; /* key, decoded */
};

struct machine {
    struct world *world;
    unsigned number;
    struct secret_identity identity;
    struct disk disk;
    bool disk_full;
    bool disk_in_doubt; /* the latest save reported a failure, yet took effect */
    uint64_t write_ms;
    uint64_t busy_until; /* what it sends leaves only after its writes */
    bool disturbed;      /* it was restored, emptied or impersonated, so it may lose its seat and raise its alarm */

    struct node *node; /* NULL while it is down */
    struct key_state *published;
    unsigned incarnation;
    unsigned crash_countdown; /* it dies at this many saves and sends from now; 0 for never */
    bool dying;
    uint64_t wake_at;
    unsigned alarms;
    unsigned shares_gained; /* commits of a later epoch in which it took part */
    unsigned side;          /* of a partition */
};

/* Chances, in thousandths. */
struct weather {
    unsigned loss;
    unsigned repeat;
    unsigned long_delay;
    unsigned corrupt_subshare;
    unsigned failed_save;
};

struct world {
    uint64_t seed;
    uint64_t now;
    struct weather weather;
    struct machine machines[MACHINES + 1]; /* the last is in no roster, and runs a thief's copy of another */
    struct event *events;                  /* earliest first */

    /* If set, it carries each request between machines in place of machine_ask, and may do as it likes. */
    hermes_status (*meddle)(struct machine *from, struct machine *to, struct hermes_buffer *request,
                            struct hermes_buffer *reply);
    void *meddler;
    machine_set impersonated; /* at their own addresses, so that what is said from there counts against them */
    machine_set liars;        /* all who have deviated so far */

    struct secret_identity root;
    struct secret_identity admin;
    struct admins *admins;
    struct key_params params;
    uint8_t primes[2][PRIME_SIZE];
    uint8_t private_scalar[P256_SCALAR_SIZE];
    struct scheme *scheme;
    struct key_id key_id;
    uint64_t version;
    bool steady_indices;   /* machine m has index m + 1 in every roster */
    struct roster *roster; /* the newest that the admin has signed */
    struct policy *policy;
    unsigned quorums[64]; /* what the admin meant, by the lower half of the roster's version */

    struct certificate *highest; /* of all that any node has sent or stored */
    unsigned disks_lost;
    unsigned certificates;
    unsigned forks;
    unsigned crashes;
};

/* NOLINTBEGIN(bugprone-macro-parentheses): name is a declarator */
#define FOR_EACH_MACHINE(name, world, set)                                                          \
    for (struct machine *name = (world)->machines; (name) < (world)->machines + MACHINES; (name)++) \
        if (bit_of(name) & (set))
/* NOLINTEND(bugprone-macro-parentheses) */

static inline machine_set bit_of(const struct machine *machine)
{
    return 1U << machine->number;
}

/* 0 if it is no member. */
static inline unsigned index_of(const struct machine *machine, const struct roster *roster)
{
    const struct member *member = roster_find(roster, &machine->identity.public.channel);

    return member ? member->index : 0;
}

static inline struct secret_identity stranger(void)
{
    struct secret_identity identity;

    identity_generate(&identity);
    return identity;
}

static inline uint64_t unix_time_of(const struct world *world)
{
    return UINT64_C(1800000000) + world->now / 1000;
}

static inline bool chance(unsigned thousandths)
{
    return randombytes_uniform(1000) < thousandths;
}

/* ---- world.c ---- */

/* All machines are running, and empty. In additive mode the key is always RSA. */
struct world *world_new(uint64_t seed, enum sharing_mode mode);
void world_free(struct world *world);
DEFINE_AUTO(struct world, world_free)
void world_run(struct world *world, uint64_t ms);

/* The nodes keep the present key, but the world no longer stores or watches it. */
void world_turn_to_new_key(struct world *world);

void machine_start(struct machine *machine);
void machine_stop(struct machine *machine);
void disk_copy(struct disk *to, const struct disk *from);
void disk_clear(struct disk *disk);

/* A request that arrives at once. Returns the status of the reply, or HERMES_ERR_UNREACHABLE. */
hermes_status machine_ask(struct machine *machine, const struct secret_identity *from,
                          const struct hermes_buffer *request, struct hermes_buffer *reply);

/* The same from another machine, and so through the meddler. */
hermes_status world_deliver(struct machine *from, struct machine *to, struct hermes_buffer *request,
                            struct hermes_buffer *reply);

/* A request that takes its time, and whose reply nobody awaits. */
void world_send(struct machine *from, const struct member *to, struct hermes_bytes request);

/* ---- admin.c: what the admin's program does ---- */

enum key_type simulated_key_type(void);
void admin_set_up(struct world *world, enum sharing_mode mode);
void admin_make_key(struct world *world, enum sharing_mode mode);

/* These three replace the world's admin list, roster or policy, and tell nobody. */
void admin_name_admin(struct world *world, const struct secret_identity *admin);
void admin_sign_roster(struct world *world, machine_set members, unsigned threshold, unsigned quorum);
void admin_sign_policy(struct world *world);

hermes_status send_bundle(struct machine *machine, const struct secret_identity *from, struct bundle bundle);

/* Gives the machines the admin list, roster and policy. */
void admin_announce(struct world *world, machine_set machines);

/* One member's answer to a split. The ack points into the reply. */
struct imported {
    struct hermes_buffer reply;
    struct ack ack;
};

void admin_make_shares(struct world *world, struct share *shares[INDEX_MAX + 1], struct hermes_buffer *commitments);
struct imported admin_import(struct world *world, const struct member *member, const struct header *header,
                             struct hermes_bytes commitments, const struct share *share);

/* Signs a roster and a policy, imports shares, and commits. */
void admin_split(struct world *world, machine_set members, unsigned threshold, unsigned quorum);

/* A new world with steady indices, and its key split in threshold mode. */
struct world *cluster(machine_set members, unsigned threshold, unsigned quorum);

/* What a node that has lost its seat asks for: an empty disk, a new identity, and a roster that names it. */
void admin_replace(struct machine *machine);
void admin_replace_those_who_ask(struct world *world);

machine_set members_of(struct world *world, const struct roster *roster);

/* The one at the member's address, which may have another identity by now. */
struct machine *machine_of(struct world *world, const struct member *member);

/* ---- invariants.c: each ends the process with a line that starts "violation" ---- */

HERMES_PRINTF(2, 3) _Noreturn void violation(const struct world *world, const char *format, ...);

#define MUST(world, call) ((call) == HERMES_OK ? (void)0 : violation(world, "%s: %s", #call, hermes_error_message()))

void watch_certificate(struct world *world, struct hermes_bytes encoded);
void check_write(struct machine *machine, const struct key_state *next);
void check_ack(const struct machine *machine, struct hermes_bytes reply);
void check_durability(struct world *world);
void check_availability(struct world *world);
void check_blame(const struct machine *machine);

/* The machines that any running node holds to be faulty, or suspects. */
machine_set named(struct world *world, bool suspected_too);

/* Whether these machines' shares of one sharing give a valid signature or, for P-256, the private scalar. */
bool shares_sign(struct world *world, const struct record *const *records, size_t count);

/* Everybody in the newest roster holds the highest sharing and the newest policy, and nobody else holds any share. */
bool converged(struct world *world);

/* Runs the world until there is a new commit and that is so. An admin replaces the nodes that ask for it. */
void require_convergence(struct world *world);
