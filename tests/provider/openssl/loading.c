/* What a host does with keys before it signs. No node is asked.
 * Usage: provider_loading KEY-FILE ORIGINAL, with OPENSSL_CONF set. */
#include <openssl/core_names.h>
#include <openssl/pem.h>
#include <openssl/provider.h>
#include <openssl/rsa.h>
#include <signal.h>
#include <sys/wait.h>

#include "host.h"

#define OTHER_KEY TESTS_DIR "/samples/keys/rsa-2048-e3.pem"

enum {
    DER_MAX = 8192,
    /* A change within the wrapping and the magic number makes it some other kind of file. */
    HEAD_SIZE = 48,
};

DEFINE_AUTO(BIGNUM, BN_free)
DEFINE_AUTO(OSSL_PARAM, OSSL_PARAM_free)

static const char *key_path;
static EVP_PKEY *split;
static EVP_PKEY *original;

TEST(a_key_equals_its_original_both_ways_and_no_other)
{
    AUTO(EVP_PKEY_free) EVP_PKEY *other = load_key(NULL, OTHER_KEY);
    AUTO(EVP_PKEY_free) EVP_PKEY *again = load_key(NULL, key_path);
    AUTO(EVP_PKEY_free) EVP_PKEY *copy = EVP_PKEY_dup(split);

    assert_int_equal(EVP_PKEY_eq(split, original), 1);
    assert_int_equal(EVP_PKEY_eq(original, split), 1);
    assert_int_equal(EVP_PKEY_eq(split, again), 1);
    assert_int_equal(EVP_PKEY_eq(copy, original), 1);
    assert_int_equal(EVP_PKEY_eq(split, other), 0);
    assert_int_equal(EVP_PKEY_eq(other, split), 0);
}

TEST(it_looks_like_an_rsa_key)
{
    AUTO(BN_free) BIGNUM *exponent = NULL;

    assert_int_equal(EVP_PKEY_get_id(split), EVP_PKEY_RSA);
    assert_int_equal(EVP_PKEY_get_size(split), EVP_PKEY_get_size(original));
    assert_int_equal(EVP_PKEY_get_security_bits(split), EVP_PKEY_get_security_bits(original));
    assert_true(EVP_PKEY_get_bn_param(split, OSSL_PKEY_PARAM_RSA_E, &exponent) && BN_is_word(exponent, RSA_F4));
}

TEST(only_the_public_half_can_be_exported)
{
    AUTO(OSSL_PARAM_free) OSSL_PARAM *params = NULL;
    AUTO(BIO_free) BIO *out = BIO_new(BIO_s_mem());

    assert_int_equal(EVP_PKEY_todata(split, EVP_PKEY_KEYPAIR, &params), 1);
    assert_string_equal(params[0].key, OSSL_PKEY_PARAM_RSA_N);
    assert_string_equal(params[1].key, OSSL_PKEY_PARAM_RSA_E);
    assert_null(params[2].key);
    assert_int_equal(PEM_write_bio_PrivateKey(out, split, NULL, NULL, 0, NULL, NULL), 0);
    assert_error("no private key to write");
    assert_int_equal(PEM_write_bio_PUBKEY(out, split), 1);
}

static void assert_ordinary(EVP_PKEY *key)
{
    struct block signature;

    require(key, "there is no key");
    assert_false(is_split(key));
    assert_true(sign_text(&signature, key, "SHA256", NO_OPTIONS, "text"));
    assert_true(verify_text(&signature, key, "SHA256", NO_OPTIONS, "text"));
    assert_int_equal(ERR_peek_error(), 0);
    EVP_PKEY_free(key);
}

TEST(other_keys_stay_with_the_default_provider)
{
    AUTO(EVP_PKEY_CTX_free) EVP_PKEY_CTX *importer = EVP_PKEY_CTX_new_from_name(NULL, "RSA", NULL);
    AUTO(OSSL_PARAM_free) OSSL_PARAM *params = NULL;
    EVP_PKEY *imported = NULL;

    assert_ordinary(load_key(NULL, OTHER_KEY));
    assert_ordinary(EVP_RSA_gen(1024));
    assert_ordinary(EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-256"));
    assert_int_equal(EVP_PKEY_todata(original, EVP_PKEY_KEYPAIR, &params), 1);
    assert_int_equal(EVP_PKEY_fromdata_init(importer), 1);
    assert_int_equal(EVP_PKEY_fromdata(importer, &imported, EVP_PKEY_KEYPAIR, params), 1);
    assert_ordinary(imported);
}

static long read_der(uint8_t der[DER_MAX])
{
    AUTO(BIO_free) BIO *file = BIO_new_file(key_path, "r");
    uint8_t *data;
    long size;

    require(PEM_bytes_read_bio(&data, &size, NULL, PEM_STRING_PKCS8INF, file, NULL, NULL) && size <= DER_MAX,
            "cannot read %s", key_path);
    memcpy(der, data, (size_t)size);
    OPENSSL_free(data);
    return size;
}

static bool loads(const uint8_t *der, long size)
{
    AUTO(BIO_free) BIO *pem = BIO_new(BIO_s_mem());

    assert_true(PEM_write_bio(pem, PEM_STRING_PKCS8INF, "", der, size) > 0);

    AUTO(EVP_PKEY_free) EVP_PKEY *key = PEM_read_bio_PrivateKey(pem, NULL, NULL, NULL);
    return key != NULL;
}

TEST(a_damaged_file_fails_with_a_reason)
{
    uint8_t der[DER_MAX];
    long size = read_der(der);

    assert_true(loads(der, size));
    for (long at = 0; at < size; at += at < HEAD_SIZE ? 1 : 7) {
        der[at] ^= 0x10;
        require(!loads(der, size), "a change at byte %ld goes unnoticed", at);
        assert_error(at < HEAD_SIZE ? "error" : "the key file is damaged");
        der[at] ^= 0x10;
        assert_false(loads(der, at + 1 < size ? at + 1 : at));
        assert_error("error");
    }
}

TEST(a_log_that_nobody_reads_does_not_kill_the_host)
{
    uint8_t der[DER_MAX] = {0};
    long size = read_der(der);
    int ends[2];
    int how;

    assert_int_equal(pipe(ends), 0);
    close(ends[0]);

    pid_t child = fork();
    if (child == 0) {
        signal(SIGPIPE, SIG_DFL);
        dup2(ends[1], STDERR_FILENO);
        der[size / 2] ^= 1;
        _exit(loads(der, size));
    }
    close(ends[1]);
    assert_int_equal(waitpid(child, &how, 0), child);
    assert_int_equal(how, 0);
}

TEST(a_key_may_outlive_the_providers_activation)
{
    OSSL_LIB_CTX *library = OSSL_LIB_CTX_new();

    assert_int_equal(OSSL_LIB_CTX_load_config(library, getenv("OPENSSL_CONF")), 1);

    OSSL_PROVIDER *provider = OSSL_PROVIDER_load(library, "hermes");
    EVP_PKEY *key = load_key(library, key_path);
    assert_int_equal(OSSL_PROVIDER_unload(provider), 1);
    assert_int_equal(EVP_PKEY_get_bits(key), EVP_PKEY_get_bits(original));
    EVP_PKEY_free(key);
    OSSL_LIB_CTX_free(library);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_key_equals_its_original_both_ways_and_no_other),
        cmocka_unit_test(it_looks_like_an_rsa_key),
        cmocka_unit_test(only_the_public_half_can_be_exported),
        cmocka_unit_test(other_keys_stay_with_the_default_provider),
        cmocka_unit_test(a_damaged_file_fails_with_a_reason),
        cmocka_unit_test(a_log_that_nobody_reads_does_not_kill_the_host),
        cmocka_unit_test(a_key_may_outlive_the_providers_activation),
    };

    require(argc == 3, "name a key file and the original key");
    key_path = argv[1];
    split = load_key(NULL, key_path);
    original = load_key(NULL, argv[2]);
    require(is_split(split), "%s is not a key file", key_path);

    /* The keys are left to the end of the process, as many hosts leave theirs. */
    return cmocka_run_group_tests(tests, NULL, NULL);
}
