/* The first round of the attack that took keys from release 0.1.0. In 2-of-3 the attacker holds member 1, and of member
 * 2 only an old copy. It names 2 and 3 as dealers, and plays 2 so as to cancel the mask of 3, whose share u becomes
 * 4 u + y for a known y. Each such round would lift two more bits of u above the masks. */
#include <hermes/bytes.h>

#include "attacker.h"
#include "node/part.h"
#include "numbers.h"

enum {
    HELD = 1,
    GHOST = 2,
    VICTIM = 3
};

/* The victim has dealt Delta (r i - 2 u) to each member i. With v for what the attacker got, the victim's own sub-share
 * is 3 v + 4 Delta u. */
static void cancel_mask(struct hermes_buffer *value, struct world *world, struct hermes_bytes seen, const mpz_t y)
{
    AUTO_MPZ(number);

    number_read(number, seen.data, seen.size);
    mpz_mul_si(number, number, -VICTIM);
    mpz_addmul(number, y, world->scheme->rsa->delta);
    write_bytes(value, seen);
    number_write(value->data, value->size, number);
}

/* The old commitment A gives g^u = A_0 A^3, so A_0 A^4 g^(y/3) is a new one that the victim's wrong share fits. */
static void fit_commitment(uint8_t *dealt, struct world *world, const uint8_t *old, const mpz_t third_of_y)
{
    AUTO_MPZ(modulus);
    AUTO_MPZ(g);
    AUTO_MPZ(product);
    AUTO_MPZ(factor);

    public_numbers(modulus, g, product, world);
    mpz_powm(factor, g, third_of_y, modulus);
    mpz_mul(product, product, factor);
    number_read(factor, old, world->params.size);
    mpz_pow_ui(factor, factor, 4);
    mpz_mul(product, product, factor);
    number_read(factor, dealt, world->params.size);
    mpz_invert(factor, factor, modulus);
    mpz_mul(product, product, factor);
    mpz_mod(product, product, modulus);
    number_write(dealt, world->params.size, product);
}

static void forge_rsa(struct hermes_buffer *value, struct hermes_buffer *dealing, struct attacker *attacker,
                      const struct play *play)
{
    struct world *world = attacker->world;
    AUTO_MPZ(y);

    mpz_setbit(y, world->scheme->rsa->mask_bits);
    fit_commitment(dealing->data + dealing->size - world->params.size, world, play->state->floor->commitments.data, y);
    mpz_mul_ui(y, y, VICTIM);
    cancel_mask(value, world, attacker->kept[play->leader->number].subshare.value, y);
}

/* A P-256 share has no size to lift, but the attack would leave the victim with a sharing that nobody else holds. The
 * ghost's weight is 3 and its old point is C, so 0 is the victim's right sub-share under the commitment -C. */
static void forge_p256(struct hermes_buffer *value, struct hermes_buffer *dealing, struct attacker *attacker,
                       const struct play *play)
{
    struct world *world = attacker->world;
    struct scalar minus_one = scalar_of(1);
    struct point old[2];
    struct point point;

    MUST(world, point_parse(&old[0], world->params.point));
    MUST(world, point_parse(&old[1], play->state->floor->commitments.data));
    MUST(world, point_evaluate(&point, old, COUNT_OF(old), GHOST));
    scalar_negate(&minus_one, &minus_one);
    MUST(world, point_multiply(&point, &minus_one, &point));
    memcpy(dealing->data + dealing->size - sizeof point.bytes, point.bytes, sizeof point.bytes);
    hermes_write(value, (uint8_t[P256_SCALAR_SIZE]){0}, P256_SCALAR_SIZE);
}

static hermes_status deal_as_ghost(struct attacker *attacker, struct play *play)
{
    struct world *world = attacker->world;
    struct machine *ghost = attacker->thief;
    struct hermes_buffer *dealing = &play->dealings[GHOST];
    const struct digest digest = header_digest(&play->header);
    AUTO_BUFFER struct hermes_buffer value = {0};
    AUTO_BUFFER struct hermes_buffer request = {0};
    AUTO_BUFFER struct hermes_buffer reply = {0};

    write_bytes(dealing, hermes_buffer_bytes(&play->dealings[VICTIM]));
    (world->params.type == KEY_RSA ? forge_rsa : forge_p256)(&value, dealing, attacker, play);

    struct signed_subshare subshare = {
        GHOST, VICTIM, {hermes_buffer_bytes(dealing)}, .value = hermes_buffer_bytes(&value)};
    TRY(subshare_sign(&subshare, ghost->published, &ghost->identity, &digest));
    TRY(subshare_seal(&request, &subshare, &play->header, &play->offers.at[VICTIM]));
    return world_deliver(ghost, &world->machines[VICTIM - 1], &request, &reply);
}

/* The attacker has no share that fits, so it passes off the victim's proof. */
static void forge_acks(struct attacker *attacker, struct play *play, const struct sharing_id *id)
{
    const struct machine *signers[] = {[HELD] = play->leader, [GHOST] = attacker->thief};

    for (unsigned index = HELD; index <= GHOST; index++) {
        struct ack *ack = &play->acks[play->ack_count++];
        *ack = (struct ack){.index = index, .proof = play->acks[0].proof};
        ack_sign(ack, id, &signers[index]->identity);
    }
}

void lift_share_with_old_identity(void)
{
    AUTO(world_free) struct world *world = cluster(THREE, 2, 3);
    AUTO(attacker_free) struct attacker *attacker = attacker_new(world);
    struct machine *victim = &world->machines[VICTIM - 1];
    const struct image *image = attacker_copy(attacker, &world->machines[GHOST - 1]);

    while (!image_is_stale(image))
        require_convergence(world);
    attacker_run_copy(attacker, image);
    attacker_move(attacker, index_bit(HELD));
    world->disks_lost = 2; /* so that the story reaches its end */

    AUTO_PLAY struct play play = play_begin(&world->machines[HELD - 1], index_bit(GHOST) | index_bit(VICTIM));
    play_propose(&play, index_bit(HELD) | index_bit(VICTIM));
    MUST(world, play_propose_to(&play, attacker->thief, world->now));
    attacker->copy_is_stale = false; /* the attack has no use for the ghost's sub-share */
    play_deal(&play);
    if (play.dealings[VICTIM].size == 0 || deal_as_ghost(attacker, &play) != HERMES_OK)
        return;
    play_prepare(&play);
    if (play.ack_count != 1)
        violation(world, "the attacker never had its chance");

    const struct key_state *state = victim->published;
    const struct sharing_id id = state->records[state->record_count - 1].id;
    forge_acks(attacker, &play, &id);
    if (play_certify(&play, bit_of(victim)) && key_state_active(victim->published))
        violation(world, "an honest node has committed a sharing of another secret");
}
