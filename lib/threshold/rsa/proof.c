/* A member's proof that it knows the u of V = g^u: T = g^y and z = y + c u, where c is a hash that covers T. */
#include <sodium.h>
#include <string.h>

#include "group.h"
#include "residue.h"

enum {
    CHALLENGE_LIMBS = 2,
    CHALLENGE_SIZE = CHALLENGE_LIMBS * sizeof(mp_limb_t),
    NONCE_EXTRA_BITS = 256, /* 128 for the challenge, and 128 to hide the product */
    WEIGHT_SEED_SIZE = 32,
};

static size_t response_size(const struct scheme *scheme, unsigned threshold)
{
    return bytes_for_bits(scheme_share_bits(scheme, threshold) + NONCE_EXTRA_BITS + 2);
}

/* 128 bits from a hash. Only `last` may vary in length. */
static void derive(mpz_t out, const char *label, unsigned index, struct hermes_bytes first, struct hermes_bytes last)
{
    uint8_t digest[CHALLENGE_SIZE];
    crypto_generichash_state hash;

    crypto_generichash_init(&hash, NULL, 0, sizeof digest);
    crypto_generichash_update(&hash, (const uint8_t *)label, strlen(label) + 1);
    crypto_generichash_update(&hash, &(uint8_t){(uint8_t)index}, 1);
    crypto_generichash_update(&hash, first.data, first.size);
    crypto_generichash_update(&hash, last.data, last.size);
    crypto_generichash_final(&hash, digest, sizeof digest);
    mpz_import(out, sizeof digest, 1, 1, 0, 0, digest);
}

static void derive_challenge(mpz_t out, const struct scheme *scheme, unsigned index, const uint8_t *nonce_power,
                             struct hermes_bytes context)
{
    derive(out, "hermes/2 proof", index, HERMES_BYTES(nonce_power, scheme->params.size), context);
}

hermes_status share_prove(struct hermes_buffer *proof, const struct share *share, unsigned index,
                          struct hermes_bytes context)
{
    const struct scheme *scheme = share->scheme;
    size_t nonce_bits = share->bits + NONCE_EXTRA_BITS;
    size_t size = response_size(scheme, share->threshold);
    AUTO_GROUP struct group group = {0};
    AUTO_FREE mp_limb_t *power = malloc(residue_size(scheme));
    AUTO_SECRET struct {
        struct wide y, u;
    } *work = hermes_secret_alloc(sizeof *work);
    AUTO_MPZ(challenge);

    REQUIRE_MEMORY(power);
    REQUIRE_MEMORY(work);
    TRY(group_open(&group, scheme));
    wide_random(&work->y, nonce_bits);
    TRY(hermes_modexp(scheme->modulus, power, group.g, work->y.limb, nonce_bits + 1));
    ct_publish(power, residue_size(scheme));

    uint8_t *bytes = hermes_write_space(proof, scheme->params.size + size);
    if (!bytes)
        return hermes_buffer_status(proof);
    residue_write(bytes, scheme, power);
    derive_challenge(challenge, scheme, index, bytes, context);
    mpn_copyi(work->u.limb, share->value, (mp_size_t)limbs_for_bits(share->bits));
    wide_add_multiple(&work->y, &work->u, challenge);
    hermes_limbs_to_bytes(bytes + scheme->params.size, size, work->y.limb, WIDE_LIMBS);
    ct_publish(bytes + scheme->params.size, size);
    return HERMES_OK;
}

/* Each equation g^z = T V^c is raised to a weight, and all are multiplied: so there is one long power in all. */
struct batch {
    const struct group *group;
    const struct committed *sharing;
    struct hermes_bytes context;
    uint8_t seed[WEIGHT_SEED_SIZE]; /* of the weights. It covers every proof, so all nodes reach the same verdict */
    size_t count;
    struct hermes_power powers[2 * INDEX_MAX];
    mp_limb_t exponents[2 * INDEX_MAX][2 * CHALLENGE_LIMBS];
    mp_limb_t residues[]; /* A_0, then the base of each power */
};

static void derive_seed(struct batch *batch, const struct proof *proofs, size_t count)
{
    crypto_generichash_state hash;

    crypto_generichash_init(&hash, NULL, 0, WEIGHT_SEED_SIZE);
    for (size_t i = 0; i < count; i++) {
        crypto_generichash_update(&hash, &(uint8_t){(uint8_t)proofs[i].index}, 1);
        crypto_generichash_update(&hash, proofs[i].bytes.data, proofs[i].bytes.size);
    }
    crypto_generichash_final(&hash, batch->seed, WEIGHT_SEED_SIZE);
}

/* Returns the place for its base. */
static mp_limb_t *add_power(struct batch *batch, const mpz_t exponent)
{
    size_t at = batch->count++;
    mp_limb_t *base = batch->residues + (1 + at) * batch->group->scheme->limbs;

    mpn_copyi(batch->exponents[at], mpz_limbs_read(exponent), (mp_size_t)mpz_size(exponent));
    batch->powers[at] = (struct hermes_power){base, batch->exponents[at], mpz_size(exponent)};
    return base;
}

static hermes_status add_proof(struct batch *batch, mpz_t response_sum, const struct proof *proof)
{
    const struct scheme *scheme = batch->group->scheme;
    size_t size = response_size(scheme, batch->sharing->shape.threshold);
    AUTO_MPZ(weight);
    AUTO_MPZ(number);

    REQUIRE(proof->bytes.size == scheme->params.size + size && block_in_range_var(&scheme->params, proof->bytes.data),
            HERMES_ERR_VERIFY, "the proof of member %u is malformed", proof->index);
    derive(weight, "hermes/2 weight", proof->index, HERMES_BYTES(batch->seed, WEIGHT_SEED_SIZE), batch->context);
    mpz_import(number, size, 1, 1, 0, 0, proof->bytes.data + scheme->params.size);
    mpz_addmul(response_sum, number, weight);
    residue_read(add_power(batch, weight), scheme, proof->bytes.data);

    derive_challenge(number, scheme, proof->index, proof->bytes.data, batch->context);
    mpz_mul(number, number, weight);
    return group_evaluate(add_power(batch, number), scheme, batch->residues, batch->sharing, proof->index);
}

hermes_status proofs_check(const struct scheme *scheme, const struct committed *sharing, struct hermes_bytes context,
                           const struct proof *proofs, size_t count)
{
    AUTO_GROUP struct group group = {0};
    AUTO_MPZ(response_sum);
    index_set seen = 0;
    bool holds;

    TRY(commitments_check_form(scheme, sharing));
    for (size_t i = 0; i < count; i++)
        seen |= index_bit(proofs[i].index);
    REQUIRE(count > 0 && index_count(seen) == count, HERMES_ERR_INVALID, "proofs must come from distinct members");
    TRY(group_open(&group, scheme));

    AUTO_FREE struct batch *batch = calloc(1, sizeof *batch + (1 + 2 * count) * residue_size(scheme));
    REQUIRE_MEMORY(batch);
    batch->group = &group;
    batch->sharing = sharing;
    batch->context = context;
    derive_seed(batch, proofs, count);
    TRY(group_secret_power(batch->residues, &group));
    for (size_t i = 0; i < count; i++)
        TRY(add_proof(batch, response_sum, &proofs[i]));

    mp_limb_t *right = batch->residues, *left = right + scheme->limbs;
    TRY(hermes_modexp_product_var(scheme->modulus, right, batch->powers, batch->count));
    TRY(group_power_var(left, scheme, group.g, response_sum));
    TRY(group_compare(&holds, scheme, left, right));
    REQUIRE(holds, HERMES_ERR_VERIFY, "a proof of a share does not hold");
    return HERMES_OK;
}
