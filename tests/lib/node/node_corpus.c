/* Records the corpus of fuzz_node from real peers, or checks that it still gets as far: node_corpus record|check
 * FOLDER. Replies fit only the nonces that the node drew, so a change in its use of randomness calls for a new
 * recording. */
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include <hermes/file.h>

#include "attacker.h"
#include "probe.h"
#include <cluster/wire.h>

#define EVENT(kind) (1U << NODE_##kind)

static struct probe probe;
static struct hermes_buffer recording;
static __typeof__(probe.world->meddle) attackers_meddle;

static void feed(unsigned sender, unsigned kind, const struct hermes_buffer *message, struct hermes_buffer *reply)
{
    size_t start = recording.size;

    hermes_write_u8(&recording, (uint8_t)sender);
    hermes_write_u8(&recording, (uint8_t)kind);
    hermes_write_field16(&recording, hermes_buffer_bytes(message));

    struct hermes_reader in = hermes_reader_of(HERMES_BYTES(recording.data + start, recording.size - start));
    probe_step(&probe, &in, reply);
}

static void carry_calls(struct world *world)
{
    while (probe.call_count > 0) {
        AUTO_BUFFER struct hermes_buffer reply = {0};
        struct machine *to = machine_of(world, roster_find(world->roster, &probe.calls[0].to));
        world_deliver(&world->machines[0], to, &probe.calls[0].request, &reply);
        feed(to->number, 1, &reply, NULL);
    }
}

static hermes_status meddle(struct machine *from, struct machine *to, struct hermes_buffer *request,
                            struct hermes_buffer *reply)
{
    struct hermes_reader fields;

    if (to->number != 0)
        return attackers_meddle(from, to, request, reply);
    feed(from->number, KIND_REQUEST, request, reply);
    carry_calls(to->world);
    return reply_open(&fields, hermes_buffer_bytes(reply));
}

static void ask_as_admin(struct hermes_buffer *request)
{
    AUTO_BUFFER struct hermes_buffer reply = {0};

    feed(SENDER_ADMIN, KIND_REQUEST, request, &reply);
    hermes_buffer_truncate(request, 0);
}

static void announce(struct world *world, struct bundle bundle)
{
    AUTO_BUFFER struct hermes_buffer request = {0};

    sync_request_write(&request, &(struct sync){.key_id = world->key_id, .bundle = bundle});
    ask_as_admin(&request);
}

/* The probe's clock runs faster than the world's, so it comes to lead. */
static void let_it_lead(struct world *world, unsigned goal)
{
    AUTO_BUFFER struct hermes_buffer request = {0};

    for (unsigned round = 0; round < 100 && (probe.events & goal) != goal; round++) {
        carry_calls(world);
        world_run(world, LATENCY_MAX_MS);
        (round % 2 ? findings_request_write : list_request_write)(&request, &(struct key_id){0});
        ask_as_admin(&request);
    }
    findings_request_write(&request, &(struct key_id){0});
    ask_as_admin(&request);
}

static void let_peer_lead(struct world *world, __attribute__((unused)) unsigned goal)
{
    AUTO_PLAY struct play play = play_begin(&world->machines[2], 0x03);

    play_through(&play, THREE, 0x04);
    announce(world, (struct bundle){.certificate = world->highest->encoded});
}

static void split_again(struct world *world, __attribute__((unused)) unsigned goal)
{
    struct share *shares[INDEX_MAX + 1];
    AUTO_BUFFER struct hermes_buffer commitments = {0};
    AUTO_BUFFER struct hermes_buffer request = {.secret = true};

    admin_name_admin(world, &world->admin);
    admin_sign_roster(world, THREE, 3, 3);
    admin_sign_policy(world);
    announce(world, (struct bundle){world->admins->envelope.encoded, world->roster->envelope.encoded,
                                    world->policy->envelope.encoded});
    admin_make_shares(world, shares, &commitments);

    struct header header = header_of_split(world->roster, 0);
    import_request_write(&request, &header, hermes_buffer_bytes(&commitments), shares[1]);
    ask_as_admin(&request);
    FOR_EACH_INDEX (index, THREE)
        share_release(shares[index]);
}

static const struct sample {
    const char *name;
    void (*play)(struct world *world, unsigned goal);
    unsigned goal;
    enum trick trick; /* of machine 1 */
    unsigned target;
} samples[] = {
    {"refresh_led_by_it", let_it_lead, EVENT(CERTIFIED) | EVENT(COMMITTED)},
    {"refresh_led_by_peer", let_peer_lead, EVENT(DEALT) | EVENT(PREPARED) | EVENT(COMMITTED)},
    {"evidence_from_peer", let_it_lead, EVENT(ALARM), WRONG_VALUE, 2},
    {"wrong_subshare", let_peer_lead, EVENT(ALARM), WRONG_VALUE, 0},
    {"split_again", split_again, EVENT(NEW_ADMINS) | EVENT(NEW_POLICY) | EVENT(IMPORTED)},
};

static void record(const struct sample *sample, const char *path)
{
    AUTO(world_free) struct world *world = probe_world();
    AUTO(attacker_free) struct attacker *attacker = attacker_new(world);

    attacker_move(attacker, 0x02);
    attacker->tricks[1] = sample->trick;
    attacker->target = &world->machines[sample->target];
    attackers_meddle = world->meddle;
    world->meddle = meddle;
    world->disks_lost = 1; /* the probe has none */
    probe_start(&probe, world);
    carry_calls(world);
    sample->play(world, sample->goal);
    probe_stop(&probe);
    MUST(world, hermes_file_replace(path, hermes_buffer_bytes(&recording), 0644));
    hermes_buffer_free(&recording);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    for (const struct sample *sample = samples; sample < samples + COUNT_OF(samples); sample++) {
        AUTO(world_free) struct world *world = probe_world();
        AUTO_BUFFER struct hermes_buffer steps = {0};
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/%s", argv[2], sample->name);
        if (strcmp(argv[1], "record") == 0)
            record(sample, path);
        MUST(world, hermes_file_read(path, 1 << 20, &steps));
        if (sample->goal & ~probe_run(world, hermes_buffer_bytes(&steps)))
            violation(world, "%s stops short; run: node_corpus record %s", sample->name, argv[2]);
    }
    return 0;
}
