/* A member's proof that it knows the u of V = g^u: g^y | x^y | x^u | z = y + c u, where c is a hash of those three.
 *
 * With g alone anybody could pass: g = h^(e C^4) makes the logarithm of V a known fraction, and one challenge in e
 * clears its denominator. Nobody knows a root of x, which is derived for this member and context alone. */
#include <sodium.h>
#include <string.h>

#include "group.h"
#include "residue.h"

enum {
    CHALLENGE_LIMBS = 2,
    CHALLENGE_SIZE = CHALLENGE_LIMBS * sizeof(mp_limb_t),
    WEIGHT_SEED_SIZE = 32,
    BLOCKS = 3, /* before z */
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

static void derive_challenge(mpz_t out, const struct scheme *scheme, unsigned index, const uint8_t *blocks,
                             struct hermes_bytes context)
{
    derive(out, "hermes/2 proof", index, HERMES_BYTES(blocks, BLOCKS * scheme->params.size), context);
}

static hermes_status derive_own_base(mp_limb_t *out, const struct scheme *scheme, unsigned index,
                                     struct hermes_bytes context)
{
    AUTO_BUFFER struct hermes_buffer subject = {0};
    AUTO_FREE uint8_t *block = malloc(scheme->params.size);

    REQUIRE_MEMORY(block);
    hermes_write_u8(&subject, (uint8_t)index);
    hermes_write(&subject, context.data, context.size);
    TRY(hermes_buffer_status(&subject));
    block_derive(block, &scheme->params, "hermes/2 own base", hermes_buffer_bytes(&subject));
    residue_read(out, scheme, block);
    return HERMES_OK;
}

hermes_status rsa_share_prove(struct hermes_buffer *proof, const struct share *share, unsigned index,
                              struct hermes_bytes context)
{
    const struct scheme *scheme = share->scheme;
    size_t nonce_bits = share->rsa->bits + NONCE_EXTRA_BITS;
    size_t size = response_size(scheme, share->threshold);
    AUTO_GROUP struct group group = {0};
    AUTO_FREE mp_limb_t *powers = calloc(BLOCKS + HERMES_COMB_TEETH, residue_size(scheme));
    AUTO_SECRET struct {
        struct wide y, u;
    } *work = hermes_secret_alloc(sizeof *work);
    AUTO_MPZ(challenge);

    REQUIRE_MEMORY(powers);
    REQUIRE_MEMORY(work);
    TRY(group_open(&group, scheme));
    mp_limb_t *comb_of_x = powers + BLOCKS * scheme->rsa->limbs;
    TRY(derive_own_base(comb_of_x, scheme, index, context));
    wide_random(&work->y, nonce_bits);
    mpn_copyi(work->u.limb, share->rsa->value, (mp_size_t)limbs_for_bits(share->rsa->bits));

    const struct hermes_comb_job jobs[BLOCKS] = {{powers, work->y.limb, WIDE_LIMBS},
                                                 {powers + scheme->rsa->limbs, work->y.limb, WIDE_LIMBS},
                                                 {powers + 2 * scheme->rsa->limbs, work->u.limb, WIDE_LIMBS}};
    TRY(group_raise(&group, jobs, 1));
    TRY(hermes_comb_prepare(scheme->rsa->modulus, comb_of_x, comb_of_x, nonce_bits + 1));
    TRY(hermes_comb_raise(scheme->rsa->modulus, comb_of_x, nonce_bits + 1, jobs + 1, 2));
    ct_publish(powers, BLOCKS * residue_size(scheme));

    uint8_t *bytes = hermes_write_space(proof, BLOCKS * scheme->params.size + size);
    if (!bytes)
        return hermes_buffer_status(proof);
    for (size_t i = 0; i < BLOCKS; i++)
        residue_write(bytes + i * scheme->params.size, scheme, jobs[i].result);
    derive_challenge(challenge, scheme, index, bytes, context);
    wide_add_multiple(&work->y, &work->u, challenge);
    hermes_limbs_to_bytes(bytes + BLOCKS * scheme->params.size, size, work->y.limb, WIDE_LIMBS);
    ct_publish(bytes + BLOCKS * scheme->params.size, size);
    return HERMES_OK;
}

/* A product of powers, which share their squarings. */
struct product {
    size_t count;
    struct hermes_power powers[4 * INDEX_MAX];
    mp_limb_t *free_limbs; /* for the next base and its exponent */
};

/* The equations g^z = g^y V^c and x^z = x^y (x^u)^c are each raised to a weight, and all are multiplied. */
struct batch {
    const struct group *group;
    const struct committed *sharing;
    struct hermes_bytes context;
    uint8_t seed[WEIGHT_SEED_SIZE]; /* of the weights. It covers every proof, so all nodes reach the same verdict */
    struct product left, right;
    mp_limb_t limbs[]; /* A_0, a spare residue, then room for the two products */
};

enum {
    SHORT_LIMBS = 2 * CHALLENGE_LIMBS,
    LONG_LIMBS = WIDE_LIMBS + CHALLENGE_LIMBS + 1 /* a sum of weighted responses */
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
static mp_limb_t *add_power(struct product *product, const struct scheme *scheme, const mpz_t exponent)
{
    mp_limb_t *base = product->free_limbs, *limbs = base + scheme->rsa->limbs;

    memcpy(limbs, mpz_limbs_read(exponent), mpz_size(exponent) * sizeof *limbs);
    product->powers[product->count++] = (struct hermes_power){base, limbs, mpz_size(exponent)};
    product->free_limbs = limbs + mpz_size(exponent);
    return base;
}

static hermes_status add_proof(struct batch *batch, mpz_t response_sum, const struct proof *proof)
{
    const struct scheme *scheme = batch->group->scheme;
    const struct hermes_bytes seed = HERMES_BYTES(batch->seed, WEIGHT_SEED_SIZE);
    const uint8_t *blocks = proof->bytes.data;
    size_t block_size = scheme->params.size;
    size_t size = response_size(scheme, batch->sharing->shape.threshold);
    bool well_formed = proof->bytes.size == BLOCKS * block_size + size;
    AUTO_MPZ(weight);
    AUTO_MPZ(response);
    AUTO_MPZ(challenge);
    AUTO_MPZ(exponent);

    for (size_t i = 0; well_formed && i < BLOCKS; i++)
        well_formed = block_in_range_var(&scheme->params, blocks + i * block_size);
    REQUIRE(well_formed, HERMES_ERR_VERIFY, "the proof of member %u is malformed", proof->index);
    mpz_import(response, size, 1, 1, 0, 0, blocks + BLOCKS * block_size);
    derive_challenge(challenge, scheme, proof->index, blocks, batch->context);

    derive(weight, "hermes/2 weight", proof->index, seed, batch->context);
    mpz_addmul(response_sum, response, weight);
    residue_read(add_power(&batch->right, scheme, weight), scheme, blocks);
    mpz_mul(exponent, challenge, weight);
    TRY(group_evaluate(add_power(&batch->right, scheme, exponent), scheme, batch->limbs, batch->sharing, proof->index));

    derive(weight, "hermes/2 own weight", proof->index, seed, batch->context);
    residue_read(add_power(&batch->right, scheme, weight), scheme, blocks + block_size);
    mpz_mul(exponent, challenge, weight);
    residue_read(add_power(&batch->right, scheme, exponent), scheme, blocks + 2 * block_size);
    mpz_mul(exponent, response, weight);
    return derive_own_base(add_power(&batch->left, scheme, exponent), scheme, proof->index, batch->context);
}

hermes_status rsa_proofs_check(const struct scheme *scheme, const struct committed *sharing,
                               struct hermes_bytes context, const struct proof *proofs, size_t count)
{
    AUTO_GROUP struct group group = {0};
    AUTO_MPZ(response_sum);
    bool holds;

    TRY(group_open(&group, scheme));

    size_t left_limbs = (count + 1) * (scheme->rsa->limbs + LONG_LIMBS);
    size_t all_limbs = 2 * scheme->rsa->limbs + left_limbs + 4 * count * (scheme->rsa->limbs + SHORT_LIMBS);
    AUTO_FREE struct batch *batch = calloc(1, sizeof *batch + all_limbs * sizeof(mp_limb_t));
    REQUIRE_MEMORY(batch);
    batch->left.free_limbs = batch->limbs + 2 * scheme->rsa->limbs;
    batch->right.free_limbs = batch->left.free_limbs + left_limbs;
    batch->group = &group;
    batch->sharing = sharing;
    batch->context = context;
    derive_seed(batch, proofs, count);
    TRY(group_secret_power(batch->limbs, &group));
    for (size_t i = 0; i < count; i++)
        TRY(add_proof(batch, response_sum, &proofs[i]));

    mp_limb_t *right = batch->limbs, *left = right + scheme->rsa->limbs;
    mpn_copyi(add_power(&batch->left, scheme, response_sum), group.g, (mp_size_t)scheme->rsa->limbs);
    TRY(hermes_modexp_product_var(scheme->rsa->modulus, right, batch->right.powers, batch->right.count));
    TRY(hermes_modexp_product_var(scheme->rsa->modulus, left, batch->left.powers, batch->left.count));
    TRY(group_compare(&holds, scheme, left, right));
    REQUIRE(holds, HERMES_ERR_VERIFY, "a proof of a share does not hold");
    return HERMES_OK;
}
