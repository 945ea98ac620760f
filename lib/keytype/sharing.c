/* Shares, commitments and generation: the checks that hold for every key type, in front of its table. */
#include <keytype/generation.h>

#include "type.h"

hermes_status check_threshold(const struct key_params *params, unsigned threshold)
{
    REQUIRE(threshold >= THRESHOLD_MIN && threshold <= params->index_limit, HERMES_ERR_INVALID,
            "the threshold must be from %d to %u, not %u", THRESHOLD_MIN, params->index_limit, threshold);
    return HERMES_OK;
}

hermes_status check_index(const struct key_params *params, unsigned index)
{
    REQUIRE(index >= 1 && index <= params->index_limit, HERMES_ERR_INVALID,
            "a member's index must be from 1 to %u, not %u", params->index_limit, index);
    return HERMES_OK;
}

hermes_status sharing_shape_check(const struct key_params *params, struct sharing_shape shape)
{
    unsigned members = index_count(shape.members);

    TRY(check_threshold(params, shape.threshold));
    REQUIRE(shape.threshold <= members, HERMES_ERR_INVALID, "a threshold of %u needs more members than %u",
            shape.threshold, members);
    REQUIRE(params->mode != SHARING_ADDITIVE || shape.threshold == members, HERMES_ERR_INVALID,
            "the threshold of an additive key is its number of nodes (%u), not %u", members, shape.threshold);
    return check_index(params, highest_index(shape.members));
}

struct share *share_new(struct scheme *scheme, unsigned threshold, size_t own_size)
{
    struct share *share = hermes_secret_alloc(sizeof *share + own_size);

    if (!share)
        return NULL;
    atomic_init(&share->references, 1);
    share->scheme = scheme_keep(scheme);
    share->threshold = threshold;
    share->own = share + 1;
    return share;
}

struct share *share_keep(struct share *share)
{
    if (share)
        atomic_fetch_add(&share->references, 1);
    return share;
}

void share_release(struct share *share)
{
    if (!share || atomic_fetch_sub(&share->references, 1) > 1)
        return;
    scheme_release(share->scheme);
    hermes_secret_free(share);
}

void share_encode(struct hermes_buffer *out, const struct share *share)
{
    scheme_table(share->scheme)->share_encode(out, share);
}

hermes_status share_decode(struct share **out, struct scheme *scheme, unsigned threshold, struct hermes_bytes encoded)
{
    TRY(check_threshold(&scheme->params, threshold));
    return scheme_table(scheme)->share_decode(out, scheme, threshold, encoded);
}

static hermes_status check_receivers(const struct hermes_buffer *subshares, const struct key_params *params,
                                     struct sharing_shape shape)
{
    TRY(sharing_shape_check(params, shape));
    FOR_EACH_INDEX (index, shape.members)
        REQUIRE(subshares[index].secret, HERMES_ERR_INVALID, "a sub-share needs a secret buffer");
    return HERMES_OK;
}

static hermes_status check_written(const struct hermes_buffer *subshares, struct sharing_shape shape)
{
    FOR_EACH_INDEX (index, shape.members)
        TRY(hermes_buffer_status(&subshares[index]));
    return HERMES_OK;
}

hermes_status share_deal(struct hermes_buffer subshares[INDEX_MAX + 1], struct hermes_buffer *commitments,
                         const struct share *share, unsigned index, index_set dealers, struct sharing_shape target)
{
    const struct key_params *params = &share->scheme->params;

    REQUIRE(index_count(dealers) == share->threshold, HERMES_ERR_INVALID, "this sharing needs %u dealers, not %u",
            share->threshold, index_count(dealers));
    REQUIRE(dealers & index_bit(index), HERMES_ERR_INVALID, "member %u is not one of the dealers", index);
    TRY(check_index(params, highest_index(dealers)));
    TRY(check_receivers(subshares, params, target));
    TRY(table_of(params->type)->share_deal(subshares, commitments, share, index, dealers, target));
    return check_written(subshares, target);
}

hermes_status share_assemble(struct share **out, struct scheme *scheme, unsigned threshold,
                             const struct hermes_bytes *subshares, size_t count)
{
    TRY(check_threshold(&scheme->params, threshold));
    REQUIRE(count >= 1 && count <= scheme->params.index_limit, HERMES_ERR_INVALID, "there cannot be %zu dealers",
            count);
    return scheme_table(scheme)->share_assemble(out, scheme, threshold, subshares, count);
}

static hermes_status deal_alone(struct share **shares, struct hermes_buffer *subshares,
                                struct hermes_buffer *commitments, struct scheme *scheme,
                                const struct hermes_bytes *secrets, size_t count, struct sharing_shape shape)
{
    TRY(sharing_shape_check(&scheme->params, shape));
    TRY(scheme_table(scheme)->deal_key(subshares, commitments, scheme, secrets, count, shape));
    TRY(check_written(subshares, shape));
    FOR_EACH_INDEX (index, shape.members) {
        struct hermes_bytes subshare = hermes_buffer_bytes(&subshares[index]);
        TRY(share_assemble(&shares[index], scheme, shape.threshold, &subshare, 1));
    }
    return HERMES_OK;
}

hermes_status share_split(struct share *shares[INDEX_MAX + 1], struct hermes_buffer *commitments, struct scheme *scheme,
                          const struct hermes_bytes *secrets, size_t count, struct sharing_shape shape)
{
    struct hermes_buffer subshares[INDEX_MAX + 1];

    for (unsigned i = 0; i <= INDEX_MAX; i++) {
        shares[i] = NULL;
        subshares[i] = (struct hermes_buffer){.secret = true};
    }
    hermes_status status = deal_alone(shares, subshares, commitments, scheme, secrets, count, shape);
    for (unsigned i = 0; i <= INDEX_MAX; i++) {
        hermes_buffer_free(&subshares[i]);
        if (status != HERMES_OK)
            share_release(TAKE(shares[i]));
    }
    return status;
}

hermes_status commitments_check_form(const struct scheme *scheme, const struct committed *committed)
{
    TRY(sharing_shape_check(&scheme->params, committed->shape));
    return scheme_table(scheme)->commitments_check_form(scheme, committed);
}

hermes_status commitments_combine(struct hermes_buffer *out, const struct scheme *scheme, struct sharing_shape shape,
                                  const struct hermes_bytes *dealt, size_t count)
{
    REQUIRE(count > 0, HERMES_ERR_INVALID, "a sharing needs a dealer");
    for (size_t j = 0; j < count; j++)
        TRY(commitments_check_form(scheme, &(struct committed){shape, dealt[j]}));
    return scheme_table(scheme)->commitments_combine(out, scheme, dealt, count);
}

hermes_status share_check(const struct share *share, unsigned index, const struct committed *sharing)
{
    bool fits;

    TRY(commitments_check_form(share->scheme, sharing));
    TRY(scheme_table(share->scheme)->share_fits(&fits, share, index, sharing));
    REQUIRE(fits, HERMES_ERR_VERIFY, "the share does not fit the commitments");
    return HERMES_OK;
}

hermes_status subshare_judge(bool *wrong, const struct scheme *scheme, const struct subshare *subshare)
{
    bool fits = false;

    TRY(commitments_check_form(scheme, subshare->parent));
    hermes_status form = commitments_check_form(scheme, &subshare->dealt);
    if (form == HERMES_ERR_MEMORY)
        return form;
    if (form == HERMES_OK)
        TRY(scheme_table(scheme)->subshare_fits(&fits, scheme, subshare));
    *wrong = !fits;
    return HERMES_OK;
}

hermes_status share_prove(struct hermes_buffer *proof, const struct share *share, unsigned index,
                          struct hermes_bytes context)
{
    return scheme_table(share->scheme)->share_prove(proof, share, index, context);
}

hermes_status proofs_check(const struct scheme *scheme, const struct committed *sharing, struct hermes_bytes context,
                           const struct proof *proofs, size_t count)
{
    index_set seen = 0;

    TRY(commitments_check_form(scheme, sharing));
    for (size_t i = 0; i < count; i++)
        seen |= index_bit(proofs[i].index);
    REQUIRE(count > 0 && index_count(seen) == count, HERMES_ERR_INVALID, "proofs must come from distinct members");
    return scheme_table(scheme)->proofs_check(scheme, sharing, context, proofs, count);
}

size_t test_value_size(const struct key_params *params)
{
    return table_of(params->type)->share_test ? params->size : 0;
}

static hermes_status check_testable(const struct scheme *scheme)
{
    REQUIRE(scheme_table(scheme)->share_test, HERMES_ERR_VERIFY, "a sharing of this key must have commitments");
    return HERMES_OK;
}

hermes_status share_test(const struct share *share, struct hermes_bytes context, uint8_t *value)
{
    TRY(check_testable(share->scheme));
    return scheme_table(share->scheme)->share_test(share, context, value);
}

hermes_status sharing_check(const struct scheme *scheme, struct hermes_bytes context, unsigned threshold,
                            const struct partial *values, size_t count)
{
    TRY(check_testable(scheme));
    return scheme_table(scheme)->sharing_check(scheme, context, threshold, values, count);
}

bool key_type_can_be_generated(enum key_type type)
{
    return table_of(type) && table_of(type)->generation_deal;
}

/* All that is known of a key before it has been generated. */
static const struct key_params future_key = {.mode = SHARING_THRESHOLD, .index_limit = INDEX_MAX};

static hermes_status check_generation(enum key_type type, struct sharing_shape shape)
{
    REQUIRE(key_type_can_be_generated(type), HERMES_ERR_INVALID, "the nodes cannot generate a key of this type");
    return sharing_shape_check(&future_key, shape);
}

hermes_status generation_deal(struct hermes_buffer subshares[INDEX_MAX + 1], struct hermes_buffer *contribution,
                              enum key_type type, struct sharing_shape shape, struct hermes_bytes hedge)
{
    TRY(check_generation(type, shape));
    TRY(check_receivers(subshares, &future_key, shape));
    TRY(table_of(type)->generation_deal(subshares, contribution, shape, hedge));
    return check_written(subshares, shape);
}

hermes_status generation_check(enum key_type type, struct sharing_shape shape, struct hermes_bytes contribution,
                               unsigned receiver, struct hermes_bytes subshare)
{
    TRY(check_generation(type, shape));
    REQUIRE(shape.members & index_bit(receiver), HERMES_ERR_INVALID, "%u is not a member of the sharing", receiver);
    return table_of(type)->generation_check(shape, contribution, receiver, subshare);
}

hermes_status generation_finish(struct key_params *params, struct hermes_buffer *commitments,
                                struct sharing_shape shape, const struct hermes_bytes *contributions, size_t count)
{
    TRY(check_generation(params->type, shape));
    REQUIRE(count > 0, HERMES_ERR_INVALID, "a sharing needs a dealer");
    TRY(table_of(params->type)->generation_finish(params, commitments, shape, contributions, count));
    TRY(key_params_check(params));
    return sharing_shape_check(params, shape);
}
