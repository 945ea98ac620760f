/* Requests that the openssl command would not pass on. Usage: provider_refusals KEY-FILE, of a client that may only
 * sign, with OPENSSL_CONF set. */
#include "host.h"

enum {
    SHA256_SIZE = 32
};

static EVP_PKEY *split;

static bool signs(size_t size, const char *const *options)
{
    struct block in = {.data = {0, 1}, .size = size};

    return sign_block(&(struct block){.size = BLOCK_MAX}, split, options, &in);
}

TEST(only_a_digest_of_the_right_length_is_signed)
{
    for (size_t size = 0; size <= (size_t)EVP_PKEY_get_size(split); size++) {
        assert_int_equal(signs(size, OPTIONS("digest", "SHA256")), size == SHA256_SIZE);
        assert_int_equal(signs(size, OPTIONS("digest", "SHA256", "rsa_padding_mode", "pss")), size == SHA256_SIZE);
        ERR_clear_error();
    }
}

TEST(no_padding_gives_a_raw_result)
{
    size_t size = (size_t)EVP_PKEY_get_size(split);

    assert_false(signs(size, OPTIONS("rsa_padding_mode", "none")));
    assert_error(":denied:");
    assert_false(signs(size - 11, NO_OPTIONS));
    assert_error(":denied:");
    assert_false(signs(size, OPTIONS("digest", "SHA256", "rsa_padding_mode", "none")));
    assert_error("a digest needs the padding");
    assert_false(signs(size - 2, OPTIONS("rsa_padding_mode", "x931")));
    assert_error("pkcs1, pss or none");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_digest_of_the_right_length_is_signed),
        cmocka_unit_test(no_padding_gives_a_raw_result),
    };

    require(argc == 2, "name a key file");
    split = load_key(NULL, argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
