/* Shamir shares of the private scalar, with Feldman commitments and Schnorr proofs.
 *
 * Commitments are the points of a polynomial's coefficients, except the constant one. That point is never sent: for a
 * sharing it is the public key, and for a dealing it follows from the old sharing. So nobody can get it wrong. */
#include <sodium.h>
#include <string.h>

#include "derive.h"
#include "entries.h"

enum {
    PROOF_SIZE = 2 * P256_SCALAR_SIZE /* the challenge and the response */
};

/* What is secret in one call. It lies in secret memory. */
struct work {
    uint8_t seed[DERIVED_SIZE];
    uint8_t bytes[P256_SCALAR_SIZE];
    struct scalar value;
    struct scalar coefficients[INDEX_MAX];
};

/* The arithmetic leaves secrets on the stack too. */
static void work_free(struct work *work)
{
    hermes_secret_free(work);
    hermes_secret_wipe_stack();
}
DEFINE_AUTO(struct work, work_free)

#define NEW_WORK(name)                                                                                       \
    AUTO(work_free) struct work *name = hermes_secret_alloc(sizeof *name); /* NOLINT(*-macro-parentheses) */ \
    REQUIRE_MEMORY(name)

static void append_scalar(struct hermes_buffer *out, const struct scalar *value)
{
    uint8_t *bytes = hermes_write_space(out, P256_SCALAR_SIZE);

    if (bytes)
        scalar_write(bytes, value);
}

static bool read_scalar(struct scalar *out, struct hermes_bytes encoded)
{
    return encoded.size == P256_SCALAR_SIZE && scalar_parse(out, encoded.data);
}

static struct point point_at(const uint8_t *bytes)
{
    struct point point;

    memcpy(point.bytes, bytes, sizeof point.bytes);
    return point;
}

/* ---- Commitments ---- */

static hermes_status check_points(struct hermes_bytes points, size_t count)
{
    struct point point;

    REQUIRE(points.size == count * P256_POINT_SIZE, HERMES_ERR_VERIFY, "the commitments have the wrong length");
    for (size_t at = 0; at < points.size; at += P256_POINT_SIZE) {
        hermes_status status = point_parse(&point, points.data + at);
        REQUIRE(status != HERMES_ERR_MALFORMED, HERMES_ERR_VERIFY, "a commitment is not a point of P-256");
        TRY(status);
    }
    return HERMES_OK;
}

hermes_status p256_commitments_check_form(__attribute__((unused)) const struct scheme *scheme,
                                          const struct committed *committed)
{
    return check_points(committed->commitments, committed->shape.threshold - 1);
}

/* A sum can be the identity only if a dealer cheats. It is written as zeros, which no check passes. */
static hermes_status append_sums(struct hermes_buffer *out, const struct hermes_bytes *lists, size_t count)
{
    for (size_t at = 0; at < lists[0].size; at += P256_POINT_SIZE) {
        struct point sum = point_at(lists[0].data + at);
        for (size_t j = 1; j < count; j++) {
            struct point term = point_at(lists[j].data + at);
            TRY(point_add(&sum, &sum, &term));
        }
        hermes_write(out, sum.bytes, sizeof sum.bytes);
    }
    return hermes_buffer_status(out);
}

hermes_status p256_commitments_combine(struct hermes_buffer *out, __attribute__((unused)) const struct scheme *scheme,
                                       const struct hermes_bytes *dealt, size_t count)
{
    return append_sums(out, dealt, count);
}

/* f(index) G, given f(0) G. The form must have been checked. */
static hermes_status evaluate(struct point *out, const uint8_t *constant, const struct committed *committed,
                              unsigned index)
{
    struct point coefficients[INDEX_MAX] = {point_at(constant)};

    memcpy(coefficients + 1, committed->commitments.data, committed->commitments.size);
    return point_evaluate(out, coefficients, committed->shape.threshold, index);
}

static hermes_status is_logarithm(bool *is, const struct scalar *value, const struct point *expected)
{
    struct point actual;

    hermes_status status = point_multiply_base(&actual, value);
    hermes_secret_wipe_stack();
    TRY(status);
    *is = ct_verdict(point_equal(&actual, expected));
    return HERMES_OK;
}

hermes_status p256_common_point(struct point *out, const struct share *share, const struct committed *sharing,
                                unsigned peer)
{
    TRY(commitments_check_form(share->scheme, sharing));
    TRY(evaluate(out, share->scheme->params.point, sharing, peer));
    return point_multiply(out, share->p256, out);
}

hermes_status p256_share_fits(bool *fits, const struct share *share, unsigned index, const struct committed *sharing)
{
    struct point expected;

    TRY(evaluate(&expected, share->scheme->params.point, sharing, index));
    return is_logarithm(fits, share->p256, &expected);
}

static hermes_status value_fits(bool *fits, struct hermes_bytes value, const uint8_t *constant,
                                const struct committed *dealt, unsigned receiver)
{
    struct point expected;

    NEW_WORK(work);
    *fits = false;
    if (!read_scalar(&work->value, value))
        return HERMES_OK;
    TRY(evaluate(&expected, constant, dealt, receiver));
    return is_logarithm(fits, &work->value, &expected);
}

hermes_status p256_subshare_fits(bool *fits, const struct scheme *scheme, const struct subshare *subshare)
{
    struct scalar weight;
    struct point constant;

    scalar_lagrange(&weight, subshare->dealer, subshare->dealers);
    TRY(evaluate(&constant, scheme->params.point, subshare->parent, subshare->dealer));
    TRY(point_multiply(&constant, &weight, &constant));
    return value_fits(fits, subshare->value, constant.bytes, &subshare->dealt, subshare->receiver);
}

/* ---- Dealing ---- */

static hermes_status append_points(struct hermes_buffer *out, const struct scalar *scalars, size_t count)
{
    struct point point;

    for (size_t i = 0; i < count; i++) {
        TRY(point_multiply_base(&point, &scalars[i]));
        ct_publish(&point, sizeof point);
        hermes_write(out, point.bytes, sizeof point.bytes);
    }
    return hermes_buffer_status(out);
}

/* Deals the first coefficient. The others depend on it too, so they stay secret even if the generator is known. */
static hermes_status deal(struct hermes_buffer *subshares, struct hermes_buffer *commitments, struct work *work,
                          struct sharing_shape shape)
{
    scalar_write(work->bytes, &work->coefficients[0]);
    randombytes_buf(work->seed, sizeof work->seed);
    DERIVE(work->seed, "coefficients", ARRAY_BYTES(work->seed), ARRAY_BYTES(work->bytes), NUMBER_FIELD(shape.members),
           NUMBER_FIELD(shape.threshold));
    derive_scalars(work->coefficients + 1, shape.threshold - 1, work->seed);

    FOR_EACH_INDEX (index, shape.members) {
        scalar_evaluate(&work->value, work->coefficients, shape.threshold, index);
        append_scalar(&subshares[index], &work->value);
    }
    return commitments ? append_points(commitments, work->coefficients + 1, shape.threshold - 1) : HERMES_OK;
}

hermes_status p256_deal_key(struct hermes_buffer *subshares, struct hermes_buffer *commitments,
                            const struct scheme *scheme, const struct hermes_bytes *secrets, size_t count,
                            struct sharing_shape shape)
{
    const struct point key = point_at(scheme->params.point);
    bool matches = false;

    REQUIRE(count == 1 && secrets->size >= 1 && secrets->size <= P256_SCALAR_SIZE, HERMES_ERR_INVALID,
            "the key is damaged: its private part is not one scalar");
    NEW_WORK(work);
    memcpy(work->bytes + sizeof work->bytes - secrets->size, secrets->data, secrets->size);
    if (scalar_parse(&work->coefficients[0], work->bytes))
        TRY(is_logarithm(&matches, &work->coefficients[0], &key));
    REQUIRE(matches, HERMES_ERR_INVALID, "the key is damaged: its private part does not match its public part");
    return deal(subshares, commitments, work, shape);
}

hermes_status p256_share_deal(struct hermes_buffer *subshares, struct hermes_buffer *commitments,
                              const struct share *share, unsigned index, index_set dealers, struct sharing_shape target)
{
    struct scalar weight;

    NEW_WORK(work);
    scalar_lagrange(&weight, index, dealers);
    scalar_multiply(&work->coefficients[0], &weight, share->p256);
    return deal(subshares, commitments, work, target);
}

/* ---- Shares ---- */

hermes_status p256_share_assemble(struct share **out, struct scheme *scheme, unsigned threshold,
                                  const struct hermes_bytes *subshares, size_t count)
{
    AUTO(share_release) struct share *share = share_new(scheme, threshold, sizeof *share->p256);

    REQUIRE_MEMORY(share);
    NEW_WORK(work);
    for (size_t i = 0; i < count; i++) {
        REQUIRE(read_scalar(&work->value, subshares[i]), HERMES_ERR_VERIFY, "a sub-share is not a scalar of P-256");
        scalar_add(share->p256, share->p256, &work->value);
    }
    *out = TAKE(share);
    return HERMES_OK;
}

void p256_share_encode(struct hermes_buffer *out, const struct share *share)
{
    append_scalar(out, share->p256);
}

hermes_status p256_share_decode(struct share **out, struct scheme *scheme, unsigned threshold,
                                struct hermes_bytes encoded)
{
    AUTO(share_release) struct share *share = share_new(scheme, threshold, sizeof *share->p256);

    REQUIRE_MEMORY(share);
    REQUIRE(read_scalar(share->p256, encoded), HERMES_ERR_MALFORMED, "the share is not a scalar of P-256");
    *out = TAKE(share);
    return HERMES_OK;
}

/* ---- Proofs: for V = x G, a challenge c that is a hash of V and R = y G, and the response z = y + c x ---- */

static void derive_challenge(struct scalar *out, const struct scheme *scheme, unsigned index,
                             struct hermes_bytes context, const struct point *v, const struct point *r)
{
    uint8_t seed[DERIVED_SIZE];

    DERIVE(seed, "share proof", ARRAY_BYTES(scheme->params.point), NUMBER_FIELD(index), context, ARRAY_BYTES(v->bytes),
           ARRAY_BYTES(r->bytes));
    derive_scalars(out, 1, seed);
}

/* y depends on all that c does, so not even a stuck generator makes one y meet two challenges. */
hermes_status p256_share_prove(struct hermes_buffer *proof, const struct share *share, unsigned index,
                               struct hermes_bytes context)
{
    struct point v, r;
    struct scalar challenge;

    NEW_WORK(work);
    struct scalar *y = work->coefficients;
    scalar_write(work->bytes, share->p256);
    randombytes_buf(work->seed, sizeof work->seed);
    DERIVE(work->seed, "share proof nonce", ARRAY_BYTES(work->seed), ARRAY_BYTES(work->bytes),
           ARRAY_BYTES(share->scheme->params.point), NUMBER_FIELD(index), context);
    derive_scalars(y, 1, work->seed);
    TRY(point_multiply_base(&v, share->p256));
    TRY(point_multiply_base(&r, y));
    ct_publish(&v, sizeof v);
    ct_publish(&r, sizeof r);

    derive_challenge(&challenge, share->scheme, index, context, &v, &r);
    scalar_multiply(&work->value, &challenge, share->p256);
    scalar_add(&work->value, &work->value, y);
    ct_publish(&work->value, sizeof work->value);
    append_scalar(proof, &challenge);
    append_scalar(proof, &work->value);
    return hermes_buffer_status(proof);
}

static hermes_status check_proof(const struct scheme *scheme, const struct committed *sharing,
                                 struct hermes_bytes context, const struct proof *proof)
{
    struct scalar challenge, response, other;
    struct point v, r, term;

    REQUIRE(proof->bytes.size == PROOF_SIZE && scalar_parse(&challenge, proof->bytes.data) &&
                scalar_parse(&response, proof->bytes.data + P256_SCALAR_SIZE),
            HERMES_ERR_VERIFY, "the proof of member %u is malformed", proof->index);
    TRY(evaluate(&v, scheme->params.point, sharing, proof->index));
    scalar_negate(&other, &challenge);
    TRY(point_multiply(&term, &other, &v));
    TRY(point_multiply_base(&r, &response));
    TRY(point_add(&r, &r, &term));
    derive_challenge(&other, scheme, proof->index, context, &v, &r);
    REQUIRE(scalar_equal(&other, &challenge), HERMES_ERR_VERIFY, "the proof of member %u does not hold", proof->index);
    return HERMES_OK;
}

hermes_status p256_proofs_check(const struct scheme *scheme, const struct committed *sharing,
                                struct hermes_bytes context, const struct proof *proofs, size_t count)
{
    for (size_t i = 0; i < count; i++)
        TRY(check_proof(scheme, sharing, context, &proofs[i]));
    return HERMES_OK;
}

/* ---- Generation: a contribution is the point of the dealer's secret, and then the commitments ---- */

hermes_status p256_generation_deal(struct hermes_buffer *subshares, struct hermes_buffer *contribution,
                                   struct sharing_shape shape, struct hermes_bytes hedge)
{
    NEW_WORK(work);
    randombytes_buf(work->seed, sizeof work->seed);
    DERIVE(work->seed, "contribution", ARRAY_BYTES(work->seed), hedge);
    derive_scalars(work->coefficients, 1, work->seed);
    TRY(append_points(contribution, work->coefficients, 1));
    return deal(subshares, contribution, work, shape);
}

hermes_status p256_generation_check(struct sharing_shape shape, struct hermes_bytes contribution, unsigned receiver,
                                    struct hermes_bytes subshare)
{
    bool fits;

    TRY(check_points(contribution, shape.threshold));
    struct committed dealt = {shape, {contribution.data + P256_POINT_SIZE, contribution.size - P256_POINT_SIZE}};
    TRY(value_fits(&fits, subshare, contribution.data, &dealt, receiver));
    REQUIRE(fits, HERMES_ERR_VERIFY, "the sub-share does not fit the commitments");
    return HERMES_OK;
}

hermes_status p256_generation_finish(struct key_params *params, struct hermes_buffer *commitments,
                                     struct sharing_shape shape, const struct hermes_bytes *contributions, size_t count)
{
    AUTO_BUFFER struct hermes_buffer sums = {0};

    for (size_t j = 0; j < count; j++)
        TRY(check_points(contributions[j], shape.threshold));
    TRY(append_sums(&sums, contributions, count));
    TRY(check_points(hermes_buffer_bytes(&sums), shape.threshold));

    struct hermes_reader in = hermes_reader_of(hermes_buffer_bytes(&sums));
    params->size = P256_SCALAR_SIZE;
    hermes_read(&in, params->point, sizeof params->point);
    hermes_write(commitments, in.rest.data, in.rest.size);
    return hermes_buffer_status(commitments);
}
