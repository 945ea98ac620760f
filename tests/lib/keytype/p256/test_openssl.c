/* What becomes of a secret scalar that OpenSSL is given. */
#include <malloc.h>
#include <openssl/bn.h>

#include <hermes/openssl_memory.h>

#include "signers.h"

static const struct scalar SECRET = {{0x1122334455667788, 0x2233445566778899, 0x33445566778899aa, 0x445566778899aabb}};
static unsigned conversions, leading_zeros, freed_blocks, freed_copies;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
__typeof__(BN_bin2bn) __real_BN_bin2bn, __wrap_BN_bin2bn;
__typeof__(free) __real_free, __wrap_free;

BIGNUM *__wrap_BN_bin2bn(const unsigned char *bytes, int size, BIGNUM *out)
{
    conversions++;
    leading_zeros += bytes[0] == 0;
    return __real_BN_bin2bn(bytes, size, out);
}

void __wrap_free(void *block)
{
    freed_blocks++;
    freed_copies += block && memmem(block, malloc_usable_size(block), &SECRET, sizeof SECRET);
    __real_free(block);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

TEST(openssl_has_no_leading_zero_to_skip)
{
    const struct scalar one = scalar_of(1), two = scalar_of(2);
    struct point base, product, sum;

    conversions = 0;
    assert_ok(point_multiply_base(&base, &one));
    assert_ok(point_multiply(&product, &two, &base));
    assert_ok(point_add(&sum, &base, &base));
    assert_memory_equal(&product, &sum, sizeof sum);
    assert_int_equal(conversions, 2);
    assert_int_equal(leading_zeros, 0);
}

TEST(what_openssl_frees_is_wiped)
{
    const struct scalar one = scalar_of(1);
    struct point point;

    assert_ok(point_multiply_base(&point, &one));
    freed_blocks = 0;
    assert_ok(point_multiply(&point, &SECRET, &point));
    assert_true(freed_blocks > 0);
    assert_int_equal(freed_copies, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(openssl_has_no_leading_zero_to_skip),
        cmocka_unit_test(what_openssl_frees_is_wiped),
    };

    openssl_memory_wipe();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
