/* Resharing: each dealer masks its weighted share w, and each receiver sums what it gets and divides by Delta. */
#include "dealing.h"

#include "group.h"

/* v_i = w + Delta (r_1 i + ... + r_(k-1) i^(k-1)) */
static void deal_polynomial(struct hermes_buffer *subshares, const struct scheme *scheme, const struct wide *w,
                            struct sharing_shape target, const struct wide *masks, struct wide *subshare)
{
    AUTO_MPZ(factor);

    FOR_EACH_INDEX (index, target.members) {
        *subshare = *w;
        mpz_set(factor, scheme->rsa->delta);
        for (unsigned c = 0; c + 1 < target.threshold; c++) {
            mpz_mul_ui(factor, factor, index);
            wide_add_multiple(subshare, &masks[c], factor);
        }
        wide_write(&subshares[index], subshare, scheme_subshare_size(scheme));
    }
}

/* v_i = r_i, except that the highest member gets the sum of the r_i less w. */
static void deal_additive(struct hermes_buffer *subshares, const struct scheme *scheme, const struct wide *w,
                          struct sharing_shape target, const struct wide *masks, struct wide *balance)
{
    unsigned highest = highest_index(target.members);

    FOR_EACH_INDEX (index, target.members & ~index_bit(highest)) {
        wide_add(balance, masks);
        wide_write(&subshares[index], masks++, scheme_subshare_size(scheme));
    }
    wide_subtract(balance, w);
    wide_write(&subshares[highest], balance, scheme_subshare_size(scheme));
}

hermes_status deal_subshares(struct hermes_buffer *subshares, struct hermes_buffer *commitments,
                             const struct scheme *scheme, const struct wide *w, struct sharing_shape target)
{
    unsigned mask_count = target.threshold - 1;
    AUTO_SECRET struct wide *masks = hermes_secret_alloc(mask_count * sizeof *masks);
    AUTO_SECRET struct wide *sum = hermes_secret_alloc(sizeof *sum);
    REQUIRE_MEMORY(masks);
    REQUIRE_MEMORY(sum);
    for (unsigned c = 0; c < mask_count; c++)
        wide_random(&masks[c], scheme->rsa->mask_bits);

    if (scheme->params.mode == SHARING_ADDITIVE)
        deal_additive(subshares, scheme, w, target, masks, sum);
    else
        deal_polynomial(subshares, scheme, w, target, masks, sum);
    return commitments ? group_commit(commitments, scheme, masks, mask_count) : HERMES_OK;
}

hermes_status rsa_share_deal(struct hermes_buffer *subshares, struct hermes_buffer *commitments,
                             const struct share *share, unsigned index, index_set dealers, struct sharing_shape target)
{
    AUTO_SECRET struct {
        struct wide u, w;
    } *work = hermes_secret_alloc(sizeof *work);
    AUTO_MPZ(weight);
    REQUIRE_MEMORY(work);
    mpn_copyi(work->u.limb, share->rsa->value, (mp_size_t)limbs_for_bits(share->rsa->bits));
    scheme_weight(weight, share->scheme, index, dealers);
    wide_add_multiple(&work->w, &work->u, weight);
    return deal_subshares(subshares, commitments, share->scheme, &work->w, target);
}

/* A dealer that has its own sub-shares can put a new share at any distance from an old one, so refusing at a fixed
 * bound would let it bisect the key. The bounds move inwards by a fresh secret margin; honest shares clear it. */
static ct_mask is_well_in_range(const struct wide *value, const struct scheme *scheme, unsigned threshold,
                                struct wide *margin, struct wide *moved)
{
    size_t bits = scheme_share_bits(scheme, threshold);

    wide_random(margin, scheme->rsa->mask_bits - 2);
    *moved = *value;
    wide_subtract(moved, margin);
    wide_add(margin, value);
    return wide_fits(moved, bits) & wide_fits(margin, bits);
}

hermes_status rsa_share_assemble(struct share **out, struct scheme *scheme, unsigned threshold,
                                 const struct hermes_bytes *subshares, size_t count)
{
    size_t size = scheme_subshare_size(scheme);

    AUTO_SECRET struct {
        struct wide term, sum, quotient, margin;
    } *work = hermes_secret_alloc(sizeof *work);
    REQUIRE_MEMORY(work);
    for (size_t i = 0; i < count; i++) {
        REQUIRE(subshares[i].size == size, HERMES_ERR_VERIFY, "a sub-share has %zu bytes instead of %zu",
                subshares[i].size, size);
        wide_read_signed(&work->term, subshares[i]);
        wide_add(&work->sum, &work->term);
    }
    /* A negative sum reads as a huge one, which is out of range. One verdict for all faults keeps its sign secret. */
    TRY(wide_divide(&work->quotient, &work->sum, scheme->rsa->delta));
    ct_mask good = wide_is_zero(&work->sum);
    good &= is_well_in_range(&work->quotient, scheme, threshold, &work->margin, &work->term);
    REQUIRE(ct_verdict(good), HERMES_ERR_VERIFY, "the sub-shares do not add up to a share");
    return share_of_value(out, scheme, threshold, &work->quotient);
}
