/* A dealer that waits for its own sub-share can cancel the masks in another member's new share, and so put that share
 * at a distance of its choice from the member's old one. Whether the member accepts must not give the old one away. */
#include <stdio.h>

#include "fixture.h"
#include "seeded.h"

enum {
    PROBER = 1,
    VICTIM = 2,
    KEY_BITS = 256,
    SEARCH_BITS = KEY_BITS + 330, /* above any share, and within a sub-share */
    ADDITIVE_SEARCH_BITS = KEY_BITS + 140,
};

struct probe {
    struct sharing *old;
    char refusal[256]; /* the first one's text */
};

static void subshare_read(mpz_t out, const struct hermes_buffer *subshare)
{
    number_read(out, subshare->data, subshare->size);
}

static void subshare_write(struct hermes_buffer *subshare, mpz_t value)
{
    mpz_fdiv_r_2exp(value, value, 8 * subshare->size);
    number_write(subshare->data, subshare->size, value);
}

/* Whether the victim takes its old share plus the offset for a new one. The prober uses only what it was sent. */
static bool accepts(struct probe *probe, const mpz_t offset)
{
    bool additive = probe->old->key->params.mode == SHARING_ADDITIVE;
    AUTO(dealing_free) struct test_dealing *dealing = dealing_make(probe->old, first_members(2), probe->old->shape);
    struct share *share = NULL;
    mpz_t received, sent;

    mpz_inits(received, sent, NULL);
    subshare_read(received, &dealing->subshares[VICTIM][PROBER]);
    mpz_fac_ui(sent, additive ? 1 : INDEX_DEFAULT_LIMIT);
    mpz_mul(sent, sent, offset);
    mpz_submul_ui(sent, received, additive ? 1 : VICTIM);
    subshare_write(&dealing->subshares[PROBER][VICTIM], sent);
    mpz_clears(received, sent, NULL);

    hermes_status status = dealing_receive(&share, dealing, VICTIM);
    share_release(share);
    if (status == HERMES_OK)
        return true;
    if (!probe->refusal[0])
        snprintf(probe->refusal, sizeof probe->refusal, "%s", hermes_error_message());
    assert_string_equal(hermes_error_message(), probe->refusal); /* the prober gets to read it */
    return false;
}

/* Bisects for the longest step in this direction that the victim accepts. */
static void find_edge(mpz_t step, struct probe *probe, int direction)
{
    bool additive = probe->old->key->params.mode == SHARING_ADDITIVE;
    mpz_t offset;

    mpz_init(offset);
    assert_true(accepts(probe, offset));
    for (size_t bit = additive ? ADDITIVE_SEARCH_BITS : SEARCH_BITS; bit-- > 0;) {
        mpz_setbit(step, bit);
        mpz_mul_si(offset, step, direction);
        if (!accepts(probe, offset))
            mpz_clrbit(step, bit);
    }
    mpz_clear(offset);
}

/* The distance to a fixed edge is the share. So two searches must differ by far more than the key could account for. */
static void assert_edge_is_blurred(enum sharing_mode mode, int direction)
{
    bool additive = mode == SHARING_ADDITIVE;
    AUTO(key_free) struct test_key *key = key_toy(KEY_BITS, 2, 65537, mode, INDEX_DEFAULT_LIMIT);
    AUTO(sharing_free) struct sharing *old = sharing_split(key, first_members(additive ? 2 : 3), 2);
    struct probe probe = {old};
    mpz_t first, second;

    mpz_inits(first, second, NULL);
    find_edge(first, &probe, direction);
    find_edge(second, &probe, direction);
    assert_true(probe.refusal[0]);
    mpz_sub(first, first, second);
    assert_in_range(mpz_sizeinbase(first, 2), (additive ? ADDITIVE_SEARCH_BITS : SEARCH_BITS) - 64, SEARCH_BITS);
    mpz_clears(first, second, NULL);
}

TEST(a_threshold_share_cannot_be_measured_from_below)
{
    assert_edge_is_blurred(SHARING_THRESHOLD, -1);
}

TEST(a_threshold_share_cannot_be_measured_from_above)
{
    assert_edge_is_blurred(SHARING_THRESHOLD, 1);
}

TEST(an_additive_share_cannot_be_measured_from_below)
{
    assert_edge_is_blurred(SHARING_ADDITIVE, -1);
}

TEST(an_additive_share_cannot_be_measured_from_above)
{
    assert_edge_is_blurred(SHARING_ADDITIVE, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_threshold_share_cannot_be_measured_from_below),
        cmocka_unit_test(a_threshold_share_cannot_be_measured_from_above),
        cmocka_unit_test(an_additive_share_cannot_be_measured_from_below),
        cmocka_unit_test(an_additive_share_cannot_be_measured_from_above),
    };

    seed_randomness(1);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
