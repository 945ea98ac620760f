/* Marks the private scalar and all randomness as undefined, so that Valgrind reports any branch or address that depends
 * on them in a split, a reshare, a proof or a generation. OpenSSL's multiplication is left out: it is taken on trust.
 *
 * Usage: ct_p256_sharing [plant]. The planted leak is a branch on a share that has been split and reshared. */
#include "unit.h"

#include <stdio.h>
#include <valgrind/memcheck.h>

#include <hermes/bytes.h>
#include <keytype/generation.h>

#include "p256/point.h"
#include "seeded.h"

hermes_status __real_point_multiply_base(struct point *out, const struct scalar *k);
hermes_status __wrap_point_multiply_base(struct point *out, const struct scalar *k);

hermes_status __wrap_point_multiply_base(struct point *out, const struct scalar *k)
{
    struct scalar copy = *k;

    VALGRIND_MAKE_MEM_DEFINED(&copy, sizeof copy);
    TRY(__real_point_multiply_base(out, &copy));
    VALGRIND_MAKE_MEM_UNDEFINED(out, sizeof *out);
    return HERMES_OK;
}

void ct_publish(const void *data, size_t size)
{
    VALGRIND_MAKE_MEM_DEFINED(data, size);
}

static void fill_with_secrets(void *out, size_t size)
{
    seeded_fill(out, size);
    VALGRIND_MAKE_MEM_UNDEFINED(out, size);
}

static const struct sharing_shape shape = {0x03, 2};

struct dealing {
    struct hermes_buffer commitments;
    struct hermes_buffer values[INDEX_MAX + 1];
};

static struct dealing empty_dealing(void)
{
    return (struct dealing){.values = {[1] = {.secret = true}, [2] = {.secret = true}}};
}

static struct share *reshare(struct scheme *scheme, struct share *const *shares, const struct committed *parent)
{
    struct dealing dealings[2] = {empty_dealing(), empty_dealing()};
    struct hermes_bytes dealt[2], values[2];
    struct hermes_buffer commitments = {0}, proof = {0};
    struct share *share;
    bool wrong;

    for (unsigned j = 0; j < 2; j++) {
        assert_ok(share_deal(dealings[j].values, &dealings[j].commitments, shares[j + 1], j + 1, shape.members, shape));
        dealt[j] = hermes_buffer_bytes(&dealings[j].commitments);
        values[j] = hermes_buffer_bytes(&dealings[j].values[1]);
        assert_ok(subshare_judge(&wrong, scheme,
                                 &(struct subshare){parent, shape.members, j + 1, {shape, dealt[j]}, 1, values[j]}));
        assert_false(wrong);
    }
    assert_ok(commitments_combine(&commitments, scheme, shape, dealt, 2));
    assert_ok(share_assemble(&share, scheme, shape.threshold, values, 2));
    assert_ok(share_check(share, 1, &(struct committed){shape, hermes_buffer_bytes(&commitments)}));
    assert_ok(share_prove(&proof, share, 1, NO_BYTES));
    assert_int_equal(VALGRIND_CHECK_MEM_IS_DEFINED(proof.data, proof.size), 0);
    return share;
}

static void generate(struct hermes_bytes hedge)
{
    struct dealing dealing = empty_dealing();

    assert_ok(generation_deal(dealing.values, &dealing.commitments, KEY_P256, shape, hedge));
    assert_ok(generation_check(KEY_P256, shape, hermes_buffer_bytes(&dealing.commitments), 1,
                               hermes_buffer_bytes(&dealing.values[1])));
}

int main(int argc, __attribute__((unused)) char **argv)
{
    static randombytes_implementation secrets = {
        .implementation_name = seeded_name, .random = seeded_u32, .buf = fill_with_secrets};
    struct key_params params = {KEY_P256, SHARING_THRESHOLD, INDEX_DEFAULT_LIMIT, P256_SCALAR_SIZE};
    struct hermes_buffer commitments = {0}, encoded = {.secret = true};
    struct share *shares[INDEX_MAX + 1];
    uint8_t secret[P256_SCALAR_SIZE];
    struct scheme *scheme;
    struct scalar scalar;
    struct point key;

    seed_randomness(1);
    assert_int_equal(randombytes_set_implementation(&secrets), 0);
    fill_with_secrets(secret, sizeof secret);
    scalar_reduce(&scalar, secret);
    assert_ok(point_multiply_base(&key, &scalar));
    ct_publish(&key, sizeof key);
    memcpy(params.point, key.bytes, sizeof key.bytes);
    assert_ok(scheme_new(&scheme, &params));

    assert_ok(share_split(shares, &commitments, scheme, &ARRAY_BYTES(secret), 1, shape));
    share_encode(&encoded, reshare(scheme, shares, &(struct committed){shape, hermes_buffer_bytes(&commitments)}));
    assert_ok(share_decode(&shares[0], scheme, shape.threshold, hermes_buffer_bytes(&encoded)));
    generate(ARRAY_BYTES(secret));
    if (argc > 1 && encoded.data[7] % 2)
        puts("odd");
    return 0;
}
