/* Splitting, resharing and generating P-256 keys. OpenSSL's arithmetic is the reference. */
#include "unit.h"

#include <openssl/ec.h>
#include <openssl/obj_mac.h>
#include <sodium.h>

#include <hermes/bytes.h>
#include <keytype/generation.h>
#include <keytype/rsa.h>

#include "p256/point.h"
#include "seeded.h"

DEFINE_AUTO(BIGNUM, BN_free)
DEFINE_AUTO(BN_CTX, BN_CTX_free)
DEFINE_AUTO(EC_POINT, EC_POINT_free)

static const struct sharing_shape three_of_five = {0x1f, 3};
static const struct hermes_bytes context = {(const uint8_t *)"context", 7};
static EC_GROUP *curve;
static uint8_t secret[P256_SCALAR_SIZE];
static struct scheme *scheme;

struct sharing {
    struct sharing_shape shape;
    struct hermes_buffer commitments;
    struct share *shares[INDEX_MAX + 1];
};

struct dealing {
    struct hermes_buffer commitments;
    struct hermes_buffer values[INDEX_MAX + 1];
};

static void sharing_free(struct sharing *sharing)
{
    hermes_buffer_free(&sharing->commitments);
    FOR_EACH_INDEX (index, sharing->shape.members)
        share_release(sharing->shares[index]);
}

static void dealing_free(struct dealing *dealing)
{
    hermes_buffer_free(&dealing->commitments);
    for (unsigned index = 0; index <= INDEX_MAX; index++)
        hermes_buffer_free(&dealing->values[index]);
}

#define AUTO_SHARING CLEANUP(sharing_free)
#define AUTO_DEALING CLEANUP(dealing_free)

static struct committed committed_of(const struct sharing *sharing)
{
    return (struct committed){sharing->shape, hermes_buffer_bytes(&sharing->commitments)};
}

static void public_point(uint8_t out[P256_POINT_SIZE], const BIGNUM *scalar)
{
    AUTO(EC_POINT_free) EC_POINT *point = EC_POINT_new(curve);

    assert_true(EC_POINT_mul(curve, point, scalar, NULL, NULL, NULL));
    assert_true(EC_POINT_point2oct(curve, point, POINT_CONVERSION_UNCOMPRESSED, out, P256_POINT_SIZE, NULL));
}

static struct scheme *scheme_for(struct hermes_bytes scalar)
{
    struct key_params params = {KEY_P256, SHARING_THRESHOLD, INDEX_MAX, P256_SCALAR_SIZE};
    AUTO(BN_free) BIGNUM *number = BN_bin2bn(scalar.data, (int)scalar.size, NULL);
    struct scheme *made;

    public_point(params.point, number);
    assert_ok(scheme_new(&made, &params));
    return made;
}

static struct sharing split(struct sharing_shape shape)
{
    struct sharing sharing = {shape};

    assert_ok(share_split(sharing.shares, &sharing.commitments, scheme, &ARRAY_BYTES(secret), 1, shape));
    return sharing;
}

static struct dealing empty_dealing(void)
{
    struct dealing dealing = {0};

    for (unsigned index = 0; index <= INDEX_MAX; index++)
        dealing.values[index].secret = true;
    return dealing;
}

static struct dealing deal(const struct sharing *parent, unsigned dealer, index_set dealers, struct sharing_shape shape)
{
    struct dealing dealing = empty_dealing();

    assert_ok(share_deal(dealing.values, &dealing.commitments, parent->shares[dealer], dealer, dealers, shape));
    return dealing;
}

static void assemble(struct sharing *sharing, struct scheme *of, struct dealing *dealings, size_t count)
{
    struct hermes_bytes values[INDEX_MAX];

    FOR_EACH_INDEX (index, sharing->shape.members) {
        for (size_t j = 0; j < count; j++)
            values[j] = hermes_buffer_bytes(&dealings[j].values[index]);
        assert_ok(share_assemble(&sharing->shares[index], of, sharing->shape.threshold, values, count));
    }
    while (count > 0)
        dealing_free(&dealings[--count]);
}

static struct sharing reshare(const struct sharing *parent, index_set dealers, struct sharing_shape shape)
{
    struct sharing sharing = {shape};
    struct dealing dealings[INDEX_MAX];
    struct hermes_bytes dealt[INDEX_MAX];
    size_t count = 0;

    FOR_EACH_INDEX (dealer, dealers) {
        dealings[count] = deal(parent, dealer, dealers, shape);
        dealt[count] = hermes_buffer_bytes(&dealings[count].commitments);
        count++;
    }
    assert_ok(commitments_combine(&sharing.commitments, scheme, shape, dealt, count));
    assemble(&sharing, scheme, dealings, count);
    return sharing;
}

static bool give_key(const struct sharing *sharing, index_set set, const struct scheme *of)
{
    const BIGNUM *order = EC_GROUP_get0_order(curve);
    AUTO(BN_CTX_free) BN_CTX *scratch = BN_CTX_new();
    AUTO(BN_free) BIGNUM *sum = BN_new();
    AUTO(BN_free) BIGNUM *factor = BN_new();
    uint8_t point[P256_POINT_SIZE];

    FOR_EACH_INDEX (index, set) {
        AUTO_BUFFER struct hermes_buffer encoded = {.secret = true};
        share_encode(&encoded, sharing->shares[index]);
        AUTO(BN_free) BIGNUM *term = BN_bin2bn(encoded.data, (int)encoded.size, NULL);
        FOR_EACH_INDEX (other, set & ~index_bit(index))
            assert_true(BN_set_word(factor, other) && BN_sub_word(factor, index) &&
                        BN_mod_inverse(factor, factor, order, scratch) && BN_mul_word(factor, other) &&
                        BN_mod_mul(term, term, factor, order, scratch));
        assert_true(BN_mod_add(sum, sum, term, order, scratch));
    }
    public_point(point, sum);
    return memcmp(point, scheme_params(of)->point, sizeof point) == 0;
}

static void assert_sound(const struct sharing *sharing, const struct scheme *of)
{
    const struct committed committed = committed_of(sharing);

    FOR_EACH_INDEX (index, sharing->shape.members)
        assert_ok(share_check(sharing->shares[index], index, &committed));
    for (index_set set = sharing->shape.members; set; set = (set - 1) & sharing->shape.members)
        assert_int_equal(give_key(sharing, set, of), index_count(set) >= sharing->shape.threshold);
}

TEST(any_threshold_of_shares_is_the_key_and_fewer_are_not)
{
    AUTO_SHARING struct sharing first = split(three_of_five);
    AUTO_SHARING struct sharing refreshed = reshare(&first, 0x15, three_of_five);
    AUTO_SHARING struct sharing narrowed = reshare(&refreshed, 0x0e, (struct sharing_shape){0x80000102, 2});
    AUTO_SHARING struct sharing widened = reshare(&narrowed, 0x80000002, (struct sharing_shape){0xf0, 4});

    assert_sound(&first, scheme);
    assert_sound(&refreshed, scheme);
    assert_sound(&narrowed, scheme);
    assert_sound(&widened, scheme);

    struct sharing mixed = refreshed;
    const struct committed committed = committed_of(&refreshed);
    mixed.shares[1] = first.shares[1];
    assert_false(give_key(&mixed, 0x07, scheme));
    assert_fails(share_check(first.shares[1], 1, &committed), HERMES_ERR_VERIFY, "does not fit");
    assert_fails(share_check(refreshed.shares[1], 2, &committed), HERMES_ERR_VERIFY, "does not fit");
}

TEST(the_largest_shape_works)
{
    AUTO_SHARING struct sharing sharing = split((struct sharing_shape){UINT32_MAX, INDEX_MAX});
    const struct committed committed = committed_of(&sharing);

    assert_ok(share_check(sharing.shares[INDEX_MAX], INDEX_MAX, &committed));
    assert_true(give_key(&sharing, UINT32_MAX, scheme));
    assert_false(give_key(&sharing, UINT32_MAX >> 1, scheme));
}

TEST(a_scalar_may_lack_leading_zeros_but_must_be_the_keys)
{
    const struct hermes_bytes short_one = {secret + 2, sizeof secret - 2};
    AUTO(scheme_release) struct scheme *other = scheme_for(short_one);
    AUTO_SHARING struct sharing sharing = {three_of_five};
    uint8_t ones[P256_SCALAR_SIZE + 1];

    memset(ones, 0xff, sizeof ones);
    const struct hermes_bytes wrong[] = {short_one, {ones, sizeof ones}, {ones, P256_SCALAR_SIZE}, {ones, 0}};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_fails(share_split(sharing.shares, NULL, scheme, &wrong[i], 1, three_of_five), HERMES_ERR_INVALID,
                     "damaged");
    assert_ok(share_split(sharing.shares, &sharing.commitments, other, &short_one, 1, three_of_five));
    assert_sound(&sharing, other);
}

TEST(a_stored_share_has_one_form)
{
    AUTO_SHARING struct sharing sharing = split(three_of_five);
    AUTO_BUFFER struct hermes_buffer encoded = {.secret = true};
    AUTO(share_release) struct share *share = NULL;
    const struct committed committed = committed_of(&sharing);

    share_encode(&encoded, sharing.shares[4]);
    assert_fails(share_decode(&share, scheme, 3, HERMES_BYTES(encoded.data, encoded.size - 1)), HERMES_ERR_MALFORMED,
                 "scalar");
    assert_ok(share_decode(&share, scheme, 3, hermes_buffer_bytes(&encoded)));
    assert_ok(share_check(share, 4, &committed));
    BN_bn2bin(EC_GROUP_get0_order(curve), encoded.data);
    assert_fails(share_decode(&share, scheme, 3, hermes_buffer_bytes(&encoded)), HERMES_ERR_MALFORMED, "scalar");
}

enum flaw {
    TOO_FEW,
    TOO_MANY,
    IDENTITY,
    OFF_CURVE,
    HYBRID,
    COMPRESSED,
    FLAWS
};

static struct hermes_buffer with_flaw(const struct hermes_buffer *points, enum flaw flaw)
{
    struct hermes_buffer copy = {0};

    hermes_write(&copy, points->data, points->size - (flaw == TOO_FEW ? P256_POINT_SIZE : 0));
    hermes_write(&copy, points->data, flaw == TOO_MANY ? P256_POINT_SIZE : 0);

    uint8_t *last = copy.data + copy.size - P256_POINT_SIZE;
    if (flaw == IDENTITY)
        memset(last, 0, P256_POINT_SIZE);
    last[P256_POINT_SIZE - 1] ^= flaw == OFF_CURVE;
    if (flaw == HYBRID || flaw == COMPRESSED)
        last[0] = (flaw == HYBRID ? 6 : 2) + last[P256_POINT_SIZE - 1] % 2;
    return copy;
}

static bool is_wrong(const struct sharing *parent, const struct hermes_buffer *commitments, struct hermes_bytes value)
{
    const struct committed committed = committed_of(parent);
    bool wrong;

    assert_ok(subshare_judge(
        &wrong, scheme,
        &(struct subshare){&committed, 0x07, 2, {three_of_five, hermes_buffer_bytes(commitments)}, 5, value}));
    return wrong;
}

TEST(every_wrong_dealing_names_its_dealer)
{
    AUTO_SHARING struct sharing parent = split(three_of_five);
    AUTO_SHARING struct sharing stranger = split(three_of_five);
    AUTO_DEALING struct dealing right = deal(&parent, 2, 0x07, three_of_five);
    AUTO_DEALING struct dealing second = deal(&parent, 2, 0x07, three_of_five);
    AUTO_DEALING struct dealing other_weight = deal(&parent, 2, 0x0b, three_of_five);
    AUTO_DEALING struct dealing other_constant = deal(&stranger, 2, 0x07, three_of_five);
    AUTO_DEALING struct dealing other_degree = deal(&parent, 2, 0x07, (struct sharing_shape){0x1f, 4});
    const struct dealing *const consistent[] = {&other_weight, &other_constant, &other_degree};
    const struct hermes_bytes value = hermes_buffer_bytes(&right.values[5]);

    assert_false(is_wrong(&parent, &right.commitments, value));
    assert_true(is_wrong(&parent, &second.commitments, value));
    assert_true(is_wrong(&parent, &right.commitments, hermes_buffer_bytes(&right.values[4])));
    assert_true(is_wrong(&parent, &right.commitments, HERMES_BYTES(value.data, value.size - 1)));
    for (size_t i = 0; i < COUNT_OF(consistent); i++)
        assert_true(is_wrong(&parent, &consistent[i]->commitments, hermes_buffer_bytes(&consistent[i]->values[5])));
    for (enum flaw flaw = 0; flaw < FLAWS; flaw++) {
        AUTO_BUFFER struct hermes_buffer flawed = with_flaw(&right.commitments, flaw);
        assert_true(is_wrong(&parent, &flawed, value));
        assert_fails(commitments_check_form(scheme, &(struct committed){three_of_five, hermes_buffer_bytes(&flawed)}),
                     HERMES_ERR_VERIFY, "commitment");
    }
}

static void negate(uint8_t bytes[P256_POINT_SIZE])
{
    AUTO(EC_POINT_free) EC_POINT *point = EC_POINT_new(curve);

    assert_true(EC_POINT_oct2point(curve, point, bytes, P256_POINT_SIZE, NULL) && EC_POINT_invert(curve, point, NULL) &&
                EC_POINT_point2oct(curve, point, POINT_CONVERSION_UNCOMPRESSED, bytes, P256_POINT_SIZE, NULL));
}

/* That would lower the threshold. */
TEST(a_dealer_cannot_cancel_the_highest_coefficient)
{
    AUTO_SHARING struct sharing parent = split(three_of_five);
    AUTO_DEALING struct dealing honest = deal(&parent, 1, 0x07, three_of_five);
    AUTO_BUFFER struct hermes_buffer rogue = with_flaw(&honest.commitments, FLAWS);
    AUTO_BUFFER struct hermes_buffer sum = {0};

    negate(rogue.data + P256_POINT_SIZE);
    const struct hermes_bytes dealt[] = {hermes_buffer_bytes(&honest.commitments), hermes_buffer_bytes(&rogue)};
    assert_ok(commitments_combine(&sum, scheme, three_of_five, dealt, 2));
    assert_fails(commitments_check_form(scheme, &(struct committed){three_of_five, hermes_buffer_bytes(&sum)}),
                 HERMES_ERR_VERIFY, "not a point");
}

static hermes_status check_proof(const struct sharing *sharing, struct hermes_bytes in, unsigned index,
                                 struct hermes_bytes proof)
{
    const struct committed committed = committed_of(sharing);

    return proofs_check(scheme, &committed, in, &(struct proof){index, proof}, 1);
}

TEST(a_proof_holds_only_for_its_share_member_and_context)
{
    AUTO_SHARING struct sharing sharing = split(three_of_five);
    AUTO_SHARING struct sharing other = split(three_of_five);
    AUTO_BUFFER struct hermes_buffer proof = {0};
    AUTO_BUFFER struct hermes_buffer borrowed = {0};
    const struct committed committed = committed_of(&sharing);

    assert_ok(share_prove(&proof, sharing.shares[2], 2, context));
    assert_ok(share_prove(&borrowed, sharing.shares[2], 3, context));
    const struct proof both[] = {{2, hermes_buffer_bytes(&proof)}, {3, hermes_buffer_bytes(&borrowed)}};
    const struct hermes_bytes bytes = both[0].bytes;
    assert_ok(check_proof(&sharing, context, 2, bytes));
    assert_fails(proofs_check(scheme, &committed, context, both, 2), HERMES_ERR_VERIFY, "member 3 does not hold");
    assert_fails(check_proof(&sharing, context, 3, bytes), HERMES_ERR_VERIFY, "does not hold");
    assert_fails(check_proof(&other, context, 2, bytes), HERMES_ERR_VERIFY, "does not hold");
    assert_fails(check_proof(&sharing, HERMES_BYTES("another", 7), 2, bytes), HERMES_ERR_VERIFY, "does not hold");
    assert_fails(check_proof(&sharing, context, 2, HERMES_BYTES(bytes.data, bytes.size - 1)), HERMES_ERR_VERIFY,
                 "malformed");
    for (size_t at = 0; at < proof.size; at++) {
        proof.data[at] ^= 1;
        assert_int_equal(check_proof(&sharing, context, 2, bytes), HERMES_ERR_VERIFY);
        proof.data[at] ^= 1;
    }
    memset(proof.data, 0, proof.size);
    assert_fails(check_proof(&sharing, context, 2, bytes), HERMES_ERR_VERIFY, "does not hold");
    BN_bn2bin(EC_GROUP_get0_order(curve), proof.data + P256_SCALAR_SIZE);
    assert_fails(check_proof(&sharing, context, 2, bytes), HERMES_ERR_VERIFY, "malformed");
}

/* Whether z - c x is the same for both. */
static bool have_one_nonce(const struct hermes_buffer proofs[2], const struct share *share)
{
    AUTO_BUFFER struct hermes_buffer encoded = {.secret = true};
    struct scalar x, product, nonces[2];

    share_encode(&encoded, share);
    scalar_reduce(&x, encoded.data);
    for (size_t i = 0; i < 2; i++) {
        scalar_reduce(&product, proofs[i].data);
        scalar_reduce(&nonces[i], proofs[i].data + P256_SCALAR_SIZE);
        scalar_multiply(&product, &product, &x);
        scalar_subtract(&nonces[i], &nonces[i], &product);
    }
    return scalar_equal(&nonces[0], &nonces[1]);
}

TEST(a_stuck_generator_repeats_no_coefficient_or_nonce_for_another_use)
{
    AUTO_SHARING struct sharing sharing = split(three_of_five);
    struct dealing dealings[4];
    struct hermes_buffer proofs[3] = {0};

    for (unsigned i = 0; i < COUNT_OF(proofs); i++) {
        seed_randomness(1);
        assert_ok(share_prove(&proofs[i], sharing.shares[1], 1, i == 0 ? NO_BYTES : context));
    }
    assert_false(have_one_nonce(proofs, sharing.shares[1]));
    assert_true(have_one_nonce(proofs + 1, sharing.shares[1]));
    for (unsigned i = 0; i < COUNT_OF(dealings); i++) {
        seed_randomness(1);
        dealings[i] = deal(&sharing, i == 2 ? 2 : 1, 0x07, (struct sharing_shape){0x1f, i == 3 ? 2 : 3});
    }
    for (unsigned i = 1; i < COUNT_OF(dealings); i++)
        assert_int_equal(memcmp(dealings[0].commitments.data, dealings[i].commitments.data, P256_POINT_SIZE) == 0,
                         i == 1);
    for (unsigned i = 0; i < COUNT_OF(dealings); i++)
        dealing_free(&dealings[i]);
    for (unsigned i = 0; i < COUNT_OF(proofs); i++)
        hermes_buffer_free(&proofs[i]);
}

TEST(dealers_of_random_secrets_make_a_key)
{
    struct key_params params = {KEY_P256, SHARING_THRESHOLD, INDEX_DEFAULT_LIMIT};
    AUTO(scheme_release) struct scheme *made = NULL;
    AUTO_SHARING struct sharing sharing = {three_of_five};
    struct dealing dealings[5];
    struct hermes_bytes contributions[5];

    for (uint8_t j = 0; j < 5; j++) {
        dealings[j] = empty_dealing();
        seed_randomness(1);
        assert_ok(generation_deal(dealings[j].values, &dealings[j].commitments, KEY_P256, three_of_five,
                                  HERMES_BYTES(&j, 1)));
        contributions[j] = hermes_buffer_bytes(&dealings[j].commitments);
        assert_ok(generation_check(KEY_P256, three_of_five, contributions[j], 2,
                                   hermes_buffer_bytes(&dealings[j].values[2])));
    }

    const struct hermes_bytes value = hermes_buffer_bytes(&dealings[0].values[2]);
    assert_fails(generation_check(KEY_P256, three_of_five, contributions[0], 3, value), HERMES_ERR_VERIFY,
                 "does not fit");
    assert_fails(generation_check(KEY_P256, three_of_five, contributions[1], 2, value), HERMES_ERR_VERIFY,
                 "does not fit");
    assert_fails(generation_check(KEY_RSA, three_of_five, contributions[0], 2, value), HERMES_ERR_INVALID,
                 "cannot generate");
    for (enum flaw flaw = 0; flaw <= FLAWS; flaw++) {
        AUTO_BUFFER struct hermes_buffer flawed = with_flaw(&dealings[0].commitments, flaw);
        const struct hermes_bytes pair[] = {contributions[0], hermes_buffer_bytes(&flawed)};
        if (flaw == FLAWS) /* the key would be zero */
            negate(flawed.data);
        assert_int_equal(generation_check(KEY_P256, three_of_five, pair[1], 2, value), HERMES_ERR_VERIFY);
        assert_int_equal(generation_finish(&params, &sharing.commitments, three_of_five, pair, 2), HERMES_ERR_VERIFY);
    }

    assert_ok(generation_finish(&params, &sharing.commitments, three_of_five, contributions, 5));
    assert_ok(scheme_new(&made, &params));
    assemble(&sharing, made, dealings, 5);
    assert_sound(&sharing, made);
}

TEST(what_is_for_rsa_alone_fails)
{
    AUTO_SHARING struct sharing sharing = split(three_of_five);
    uint8_t value[P256_SCALAR_SIZE] = {1};

    assert_int_equal(test_value_size(scheme_params(scheme)), 0);
    assert_fails(share_test(sharing.shares[1], context, value), HERMES_ERR_VERIFY, "must have commitments");
    assert_fails(sharing_check(scheme, context, 3, NULL, 0), HERMES_ERR_VERIFY, "must have commitments");
    assert_fails(share_apply(sharing.shares[1], (uint8_t *[]){value}, (const uint8_t *[]){value}, 1),
                 HERMES_ERR_INVALID, "jointly");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_threshold_of_shares_is_the_key_and_fewer_are_not),
        cmocka_unit_test(the_largest_shape_works),
        cmocka_unit_test(a_scalar_may_lack_leading_zeros_but_must_be_the_keys),
        cmocka_unit_test(a_stored_share_has_one_form),
        cmocka_unit_test(every_wrong_dealing_names_its_dealer),
        cmocka_unit_test(a_dealer_cannot_cancel_the_highest_coefficient),
        cmocka_unit_test(a_proof_holds_only_for_its_share_member_and_context),
        cmocka_unit_test(a_stuck_generator_repeats_no_coefficient_or_nonce_for_another_use),
        cmocka_unit_test(dealers_of_random_secrets_make_a_key),
        cmocka_unit_test(what_is_for_rsa_alone_fails),
    };

    seed_randomness(7);
    randombytes_buf(secret, sizeof secret);
    curve = EC_GROUP_new_by_curve_name(NID_X9_62_prime256v1);
    scheme = scheme_for(ARRAY_BYTES(secret));
    return cmocka_run_group_tests(tests, NULL, NULL);
}
