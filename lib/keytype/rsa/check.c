/* Testing a sharing of format 1 on g = h^e, where h is derived from the context. */
#include "dealing.h"
#include "residue.h"
#include "root.h"

static hermes_status derive_challenge(mp_limb_t *g, mp_limb_t *h, const struct scheme *scheme,
                                      struct hermes_bytes context)
{
    AUTO_FREE uint8_t *block = malloc(scheme->params.size);

    REQUIRE_MEMORY(block);
    block_derive(block, &scheme->params, "hermes/1 sharing test", context);
    residue_read(h, scheme, block);
    return residue_raise_to_e(g, scheme, h);
}

hermes_status rsa_share_test(const struct share *share, struct hermes_bytes context, uint8_t *value)
{
    AUTO_FREE mp_limb_t *g = malloc(residue_size(share->scheme));

    REQUIRE_MEMORY(g);
    TRY(derive_challenge(g, g, share->scheme, context));
    residue_write(value, share->scheme, g);
    return share_apply(share, &value, &(const uint8_t *){value}, 1);
}

static hermes_status check_form(const struct scheme *scheme, unsigned threshold, const struct partial *values,
                                size_t count)
{
    index_set seen = 0;

    TRY(check_threshold(&scheme->params, threshold));
    REQUIRE(count >= threshold, HERMES_ERR_INVALID, "testing the sharing takes %u values, not %zu", threshold, count);
    for (size_t i = 0; i < count; i++) {
        unsigned index = values[i].index;
        TRY(check_index(&scheme->params, index));
        REQUIRE(!(seen & index_bit(index)), HERMES_ERR_INVALID, "member %u has two test values", index);
        REQUIRE(block_in_range_var(&scheme->params, values[i].value), HERMES_ERR_VERIFY,
                "the test value of member %u is out of range", index);
        seen |= index_bit(index);
    }
    return HERMES_OK;
}

hermes_status rsa_sharing_check(const struct scheme *scheme, struct hermes_bytes context, unsigned threshold,
                                const struct partial *values, size_t count)
{
    size_t limbs = scheme->rsa->limbs;
    struct subset subset = {0};
    index_set fixed = 0;

    TRY(check_form(scheme, threshold, values, count));
    AUTO_FREE mp_limb_t *work = calloc(3 + count, residue_size(scheme));
    REQUIRE_MEMORY(work);
    mp_limb_t *g = work, *h = g + limbs, *root = h + limbs, *partials = root + limbs;
    TRY(derive_challenge(g, h, scheme, context));

    for (size_t i = 0; i < count; i++) {
        unsigned index = values[i].index;
        residue_read(partials + i * limbs, scheme, values[i].value);
        subset.partial[index] = partials + i * limbs;
        subset.members = fixed | index_bit(index);
        if (index_count(subset.members) < threshold) {
            fixed = subset.members;
            continue;
        }
        TRY(root_from_subset_var(root, scheme, g, &subset));
        REQUIRE(mpn_cmp(root, h, (mp_size_t)limbs) == 0, HERMES_ERR_VERIFY,
                "the sharing fails its test with the value of member %u", index);
    }
    return HERMES_OK;
}
