#include <gmp.h>
#include <stdio.h>
#include <string.h>

#include "p256/point.h"
#include "world.h"

enum {
    EXPONENT = 65537,
    INDEX_LIMIT = 8
};

enum key_type simulated_key_type(void)
{
    const char *name = getenv("SIMULATED_KEY");

    if (name && strcmp(name, key_type_name(KEY_P256)) != 0)
        abort();
    return name ? KEY_P256 : KEY_RSA;
}

static void make_p256_key(struct world *world)
{
    uint8_t bytes[SCALAR_WIDE_SIZE];
    struct scalar secret;
    struct point key;

    randombytes_buf(bytes, sizeof bytes);
    scalar_from_wide(&secret, bytes);
    scalar_write(world->private_scalar, &secret);
    MUST(world, point_multiply_base(&key, &secret));
    world->params.type = KEY_P256;
    world->params.size = P256_SCALAR_SIZE;
    memcpy(world->params.point, key.bytes, sizeof key.bytes);
}

static void make_rsa_key(struct world *world)
{
    mpz_t prime;
    mpz_t modulus;

    mpz_init(prime);
    mpz_init_set_ui(modulus, 1);
    for (size_t i = 0; i < COUNT_OF(world->primes); i++) {
        randombytes_buf(world->primes[i], PRIME_SIZE);
        world->primes[i][0] = 0xc0;
        mpz_import(prime, PRIME_SIZE, 1, 1, 0, 0, world->primes[i]);
        do
            mpz_nextprime(prime, prime);
        while (mpz_fdiv_ui(prime, EXPONENT) == 1);
        mpz_export(world->primes[i], NULL, 1, 1, 0, 0, prime);
        mpz_mul(modulus, modulus, prime);
    }
    world->params.exponent = EXPONENT;
    mpz_export(world->params.modulus, &world->params.size, 1, 1, 0, 0, modulus);
    mpz_clears(prime, modulus, NULL);
}

void admin_make_key(struct world *world, enum sharing_mode mode)
{
    world->params = (struct key_params){.mode = mode, .index_limit = INDEX_LIMIT};
    (mode == SHARING_THRESHOLD && simulated_key_type() == KEY_P256 ? make_p256_key : make_rsa_key)(world);
    scheme_release(world->scheme);
    MUST(world, scheme_new(&world->scheme, &world->params));
    world->key_id = key_id_of(&world->root.public.signing, &world->params);
}

void admin_set_up(struct world *world, enum sharing_mode mode)
{
    struct secret_identity admin;

    identity_generate(&world->root);
    identity_generate(&admin);
    admin_name_admin(world, &admin);
    admin_make_key(world, mode);
}

void admin_name_admin(struct world *world, const struct secret_identity *admin)
{
    struct admin entry = {.name = "admin", .role = ROLE_ADMIN, .identity = admin->public};
    struct admins draft = {.count = 1, .entries = &entry};

    draft.envelope.stamp.version = world->admins ? world->admins->envelope.stamp.version + 1 : 1;
    admins_release(world->admins);
    MUST(world, admins_sign(&world->admins, &draft, &world->root));
    world->admin = *admin;
}

static uint64_t next_version(struct world *world)
{
    MUST(world, object_next_version(&world->version, world->admins, world->version, 0));
    return world->version;
}

struct machine *machine_of(struct world *world, const struct member *member)
{
    return &world->machines[member->name[strlen("node")] - '0'];
}

machine_set members_of(struct world *world, const struct roster *roster)
{
    machine_set members = 0;

    for (size_t i = 0; i < roster->count; i++)
        members |= bit_of(machine_of(world, &roster->members[i]));
    return members;
}

/* The indices shift from one roster to the next, so that mixing up old and new ones cannot go unseen. */
void admin_sign_roster(struct world *world, machine_set members, unsigned threshold, unsigned quorum)
{
    struct member list[MACHINES];
    struct roster draft = {.name = "www",
                           .params = world->params,
                           .threshold = threshold,
                           .quorum = quorum,
                           .refresh_ms = REFRESH_MS,
                           .members = list};
    unsigned shift = world->steady_indices ? INDEX_LIMIT - 1 : randombytes_uniform(INDEX_LIMIT);

    for (unsigned index = 1; index <= INDEX_LIMIT; index++) {
        unsigned m = (index + shift) % INDEX_LIMIT;
        if (!(members >> m & 1))
            continue;
        struct member *member = &list[draft.count++];
        *member = (struct member){.index = index, .identity = world->machines[m].identity.public, .addresses = "a:1"};
        snprintf(member->name, sizeof member->name, "node%u", m);
    }
    draft.envelope.stamp.version = next_version(world);
    world->quorums[world->version % COUNT_OF(world->quorums)] = quorum;
    roster_release(world->roster);
    MUST(world, roster_sign(&world->roster, &draft, &world->root.public.signing, &world->admin));
}

void admin_sign_policy(struct world *world)
{
    struct grant grant = {.name = "web", .permissions = ALLOW_SIGN};
    struct policy draft = {.key_id = world->key_id, .count = 1, .grants = &grant};

    randombytes_buf(grant.client.bytes, sizeof grant.client.bytes);
    grant.made_in = draft.envelope.stamp.version = next_version(world);
    policy_release(world->policy);
    MUST(world, policy_sign(&world->policy, &draft, &world->root.public.signing, &world->admin));
}

hermes_status send_bundle(struct machine *machine, const struct secret_identity *from, struct bundle bundle)
{
    AUTO_BUFFER struct hermes_buffer request = {0};
    AUTO_BUFFER struct hermes_buffer reply = {0};

    sync_request_write(&request, &(struct sync){.key_id = machine->world->key_id, .bundle = bundle});
    return machine_ask(machine, from, &request, &reply);
}

void admin_announce(struct world *world, machine_set machines)
{
    struct bundle bundle = {.admins = world->admins->envelope.encoded,
                            .roster = world->roster->envelope.encoded,
                            .policy = world->policy->envelope.encoded};

    for (unsigned m = 0; m < MACHINES; m++)
        if (machines >> m & 1)
            IGNORE(send_bundle(&world->machines[m], &world->admin, bundle)); /* it may be down, and must catch up */
}

void admin_make_shares(struct world *world, struct share *shares[INDEX_MAX + 1], struct hermes_buffer *commitments)
{
    const struct hermes_bytes primes[] = {{world->primes[0], PRIME_SIZE}, {world->primes[1], PRIME_SIZE}};
    const struct hermes_bytes scalar = {world->private_scalar, P256_SCALAR_SIZE};
    bool is_rsa = world->params.type == KEY_RSA;

    MUST(world, share_split(shares, commitments, world->scheme, is_rsa ? primes : &scalar,
                            is_rsa ? COUNT_OF(primes) : 1, roster_shape(world->roster)));
}

struct imported admin_import(struct world *world, const struct member *member, const struct header *header,
                             struct hermes_bytes commitments, const struct share *share)
{
    AUTO_BUFFER struct hermes_buffer request = {.secret = true};
    struct imported imported = {0};

    import_request_write(&request, header, commitments, share);
    MUST(world, machine_ask(machine_of(world, member), &world->admin, &request, &imported.reply));
    MUST(world, ack_reply_parse(&imported.ack, hermes_buffer_bytes(&imported.reply)));
    return imported;
}

void admin_split(struct world *world, machine_set members, unsigned threshold, unsigned quorum)
{
    struct share *shares[INDEX_MAX + 1];
    struct imported imported[MACHINES];
    struct ack acks[MACHINES];
    struct certificate *certificate;
    AUTO_BUFFER struct hermes_buffer commitments = {0};

    admin_sign_roster(world, members, threshold, quorum);
    admin_sign_policy(world);
    admin_announce(world, members);
    admin_make_shares(world, shares, &commitments);

    const struct roster *roster = world->roster;
    size_t count = roster->count;
    const struct seats seats = seats_of_split(roster);
    struct header header = header_of_split(roster, 0);
    for (size_t i = 0; i < count; i++) {
        imported[i] = admin_import(world, &roster->members[i], &header, hermes_buffer_bytes(&commitments),
                                   shares[roster->members[i].index]);
        acks[i] = imported[i].ack;
        share_release(shares[roster->members[i].index]);
    }
    MUST(world, certificate_build(&certificate, &header, &seats, hermes_buffer_bytes(&commitments), acks, count));
    for (size_t i = 0; i < count; i++) {
        MUST(world, send_bundle(machine_of(world, &roster->members[i]), &world->admin,
                                (struct bundle){.certificate = certificate->encoded}));
        hermes_buffer_free(&imported[i].reply);
    }
    certificate_release(certificate);
}

struct world *cluster(machine_set members, unsigned threshold, unsigned quorum)
{
    struct world *world = world_new(1, SHARING_THRESHOLD);

    world->steady_indices = true;
    admin_split(world, members, threshold, quorum);
    return world;
}

void admin_replace(struct machine *machine)
{
    struct world *world = machine->world;

    machine_stop(machine);
    disk_clear(&machine->disk);
    identity_generate(&machine->identity);
    machine->disturbed = false;
    machine->alarms = 0;
    machine_start(machine);
    admin_sign_roster(world, members_of(world, world->roster), world->roster->threshold, world->roster->quorum);
    admin_announce(world, ALL);
}

void admin_replace_those_who_ask(struct world *world)
{
    FOR_EACH_MACHINE (machine, world, ALL)
        if (machine->published && machine->published->seat.lost)
            admin_replace(machine);
}
