/* What a host does with a split P-256 key, against the original.
 * Usage: provider_elliptic KEY-FILE ORIGINAL, with OPENSSL_CONF set and a client that may sign. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/core_names.h>
#include <openssl/decoder.h>
#include <openssl/ec.h>
#include <openssl/pem.h>
#include <openssl/provider.h>

#include "host.h"

enum {
    SCALAR_SIZE = 32,
    SIGNATURE_MAX_SIZE = 72,
};

DEFINE_AUTO(BIGNUM, BN_free)
DEFINE_AUTO(OSSL_DECODER_CTX, OSSL_DECODER_CTX_free)
DEFINE_AUTO(OSSL_PARAM, OSSL_PARAM_free)
DEFINE_AUTO(PKCS8_PRIV_KEY_INFO, PKCS8_PRIV_KEY_INFO_free)

static const char *key_path;
static EVP_PKEY *split;
static EVP_PKEY *original;

/* As a certificate would have it. */
static EVP_PKEY *public_half(EVP_PKEY *key, const char *point_format)
{
    AUTO(EVP_PKEY_free) EVP_PKEY *copy = EVP_PKEY_dup(key);
    AUTO(BIO_free) BIO *der = BIO_new(BIO_s_mem());

    assert_true(EVP_PKEY_set_utf8_string_param(copy, OSSL_PKEY_PARAM_EC_POINT_CONVERSION_FORMAT, point_format));
    assert_true(i2d_PUBKEY_bio(der, copy));
    return d2i_PUBKEY_bio(der, NULL);
}

static void assert_comparison(EVP_PKEY *key, int expected)
{
    assert_int_equal(EVP_PKEY_eq(split, key), expected);
    assert_int_equal(EVP_PKEY_eq(key, split), expected);
    assert_int_equal(ERR_peek_error(), 0);
    EVP_PKEY_free(key);
}

TEST(a_key_equals_its_original_both_ways_and_no_other)
{
    assert_comparison(EVP_PKEY_dup(original), 1);
    assert_comparison(EVP_PKEY_dup(split), 1);
    assert_comparison(load_key(NULL, key_path), 1);
    assert_comparison(public_half(original, "uncompressed"), 1);
    assert_comparison(public_half(original, "compressed"), 1);
    assert_comparison(public_half(split, "compressed"), 1);
    assert_comparison(EVP_EC_gen("P-256"), 0);
    assert_comparison(EVP_EC_gen("P-384"), 0);
    assert_comparison(EVP_EC_gen("secp256k1"), 0);
}

static struct block param_of(const EVP_PKEY *key, const OSSL_PARAM *wanted)
{
    struct block value = {0};
    OSSL_PARAM params[] = {OSSL_PARAM_DEFN(wanted->key, wanted->data_type, value.data, sizeof value.data),
                           OSSL_PARAM_END};

    if (wanted->data_size)
        params[0].data_size = wanted->data_size;
    require(EVP_PKEY_get_params(key, params) && OSSL_PARAM_modified(params), "no %s", wanted->key);
    value.size = params[0].return_size;
    return value;
}

TEST(it_looks_like_the_original)
{
    size_t count = 0;

    assert_int_equal(EVP_PKEY_get_id(split), EVP_PKEY_EC);
    assert_int_equal(EVP_PKEY_get_size(split), SIGNATURE_MAX_SIZE);
    assert_int_equal(EVP_PKEY_get_ec_point_conv_form(split), POINT_CONVERSION_UNCOMPRESSED);
    assert_true(EVP_PKEY_can_sign(split));
    for (const OSSL_PARAM *param = EVP_PKEY_gettable_params(split); param->key; param++, count++) {
        struct block ours = param_of(split, param);
        struct block theirs = param_of(original, param);
        assert_same_block(&ours, &theirs);
    }
    assert_true(count >= 10);
}

TEST(its_curve_can_be_copied_and_its_point_cannot_be_changed)
{
    AUTO(EVP_PKEY_free) EVP_PKEY *curve = EVP_PKEY_new();
    AUTO(EVP_PKEY_free) EVP_PKEY *other = EVP_EC_gen("P-256");
    struct block point = param_of(other, &(OSSL_PARAM)OSSL_PARAM_octet_string(OSSL_PKEY_PARAM_PUB_KEY, NULL, 0));
    struct block signature;

    assert_int_equal(EVP_PKEY_set1_encoded_public_key(split, point.data, point.size), 0);
    assert_error("cannot change");
    assert_int_equal(EVP_PKEY_copy_parameters(curve, split), 1);
    assert_int_equal(EVP_PKEY_parameters_eq(curve, other), 1);
    assert_int_equal(EVP_PKEY_set1_encoded_public_key(curve, point.data, point.size), 1);
    assert_int_equal(EVP_PKEY_eq(curve, other), 1);
    assert_false(sign_text(&signature, curve, "SHA256", NO_OPTIONS, "text"));
    assert_error("only a public key");
    assert_comparison(EVP_PKEY_dup(original), 1);
}

static bool decodes_as(const char *type)
{
    AUTO(BIO_free) BIO *file = BIO_new_file(key_path, "r");
    AUTO(EVP_PKEY_free) EVP_PKEY *key = NULL;
    AUTO(OSSL_DECODER_CTX_free)
    OSSL_DECODER_CTX *decoder = OSSL_DECODER_CTX_new_for_pkey(&key, "PEM", NULL, type, EVP_PKEY_KEYPAIR, NULL, NULL);

    return OSSL_DECODER_from_bio(decoder, file) && is_split(key);
}

TEST(every_loader_finds_it_and_none_takes_it_for_rsa)
{
    AUTO(BIO_free) BIO *file = BIO_new_file(key_path, "r");
    AUTO(PKCS8_PRIV_KEY_INFO_free)
    PKCS8_PRIV_KEY_INFO *info = PEM_read_bio_PKCS8_PRIV_KEY_INFO(file, NULL, NULL, NULL);
    uint8_t *der = NULL;
    int size = i2d_PKCS8_PRIV_KEY_INFO(info, &der);

    assert_true(decodes_as(NULL));
    assert_true(decodes_as("EC"));
    assert_false(decodes_as("RSA"));
    ERR_clear_error();
    assert_comparison(EVP_PKCS82PKEY(info), 1);
    assert_comparison(d2i_AutoPrivateKey(NULL, &(const uint8_t *){der}, size), 1);
    assert_comparison(d2i_PrivateKey(EVP_PKEY_EC, NULL, &(const uint8_t *){der}, size), 1);
    OPENSSL_free(der);
}

TEST(every_digest_signs_and_verifies_both_ways)
{
    const char *const digests[] = {NULL, "SHA1", "SHA224", "SHA256", "SHA384", "SHA512", "SHA3-256", "SHA3-512"};
    struct block signature;

    for (size_t i = 0; i < COUNT_OF(digests); i++) {
        assert_true(sign_text(&signature, split, digests[i], NO_OPTIONS, "text"));
        assert_true(verify_text(&signature, original, digests[i], NO_OPTIONS, "text"));
        assert_true(sign_text(&signature, original, digests[i], NO_OPTIONS, "text"));
        assert_true(verify_text(&signature, split, digests[i], NO_OPTIONS, "text"));
        assert_false(verify_text(&signature, split, digests[i], NO_OPTIONS, "other text"));
        ERR_clear_error();
    }
}

static bool verifies_block(EVP_PKEY *key, const struct block *signature, const struct block *digest)
{
    AUTO(EVP_PKEY_CTX_free) EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_pkey(NULL, key, NULL);

    return EVP_PKEY_verify_init(context) > 0 &&
           EVP_PKEY_verify(context, signature->data, signature->size, digest->data, digest->size) == 1;
}

TEST(a_digest_without_a_name_may_have_any_length_and_value)
{
    const size_t sizes[] = {1, 20, SCALAR_SIZE, 33, 64, 100};

    for (size_t i = 0; i < 2 * COUNT_OF(sizes); i++) {
        struct block digest = {.size = sizes[i / 2]};
        struct block signature = {.size = SIGNATURE_MAX_SIZE};

        memset(digest.data, i % 2 ? 0xff : 0, digest.size);
        assert_true(sign_block(&signature, split, NO_OPTIONS, &digest));
        assert_true(verifies_block(original, &signature, &digest));
        assert_true(verifies_block(split, &signature, &digest));
    }
}

TEST(a_wrong_length_or_a_short_buffer_is_an_error)
{
    struct block digest = {.size = SCALAR_SIZE};

    assert_false(sign_block(&(struct block){.size = BLOCK_MAX}, split, OPTIONS("digest", "SHA384"), &digest));
    assert_error("48 bytes, not 32");
    assert_false(sign_block(&(struct block){.size = SIGNATURE_MAX_SIZE - 1}, split, NO_OPTIONS, &digest));
    assert_error("the output buffer needs 72 bytes");
}

static int set_nonce_type(unsigned type)
{
    AUTO(EVP_PKEY_CTX_free) EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_pkey(NULL, split, NULL);

    return EVP_PKEY_sign_init_ex(context, (OSSL_PARAM[]){OSSL_PARAM_uint("nonce-type", &type), OSSL_PARAM_END});
}

TEST(it_only_signs_and_only_with_random_nonces)
{
    int (*const starts[])(EVP_PKEY_CTX *) = {EVP_PKEY_derive_init, EVP_PKEY_decrypt_init};
    AUTO(EVP_PKEY_CTX_free) EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_pkey(NULL, split, NULL);

    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        assert_true(starts[i](context) <= 0);
        assert_error("a split P-256 key only signs");
    }
    assert_true(EVP_PKEY_decapsulate_init(context, NULL) <= 0);
    assert_error("a split P-256 key only signs");
    assert_int_equal(set_nonce_type(0), 1);
    assert_true(set_nonce_type(1) <= 0);
    assert_error("not deterministic ones");
}

TEST(the_old_structure_is_a_public_key)
{
    AUTO(EVP_PKEY_free) EVP_PKEY *key = load_key(NULL, key_path);
    AUTO(BIO_free) BIO *out = BIO_new(BIO_s_mem());
    AUTO(BN_free) BIGNUM *scalar = NULL;
    EC_KEY *old = (EC_KEY *)EVP_PKEY_get0_EC_KEY(key);
    const EC_POINT *point = EC_KEY_get0_public_key(EVP_PKEY_get0_EC_KEY(original));
    struct block signature = {0};

    assert_non_null(old);
    assert_int_equal(ERR_peek_error(), 0);
    assert_int_equal(EC_POINT_cmp(EC_KEY_get0_group(old), EC_KEY_get0_public_key(old), point, NULL), 0);
    assert_null(EC_KEY_get0_private_key(old));
    assert_null(ECDSA_do_sign(signature.data, SCALAR_SIZE, old));
    assert_true(ECDH_compute_key(signature.data, SCALAR_SIZE, point, old, NULL) <= 0);
    assert_int_equal(PEM_write_bio_ECPrivateKey(out, old, NULL, NULL, 0, NULL, NULL), 0);
    assert_int_equal(PEM_write_bio_PrivateKey_traditional(out, key, NULL, NULL, 0, NULL, NULL), 0);
    assert_int_equal(BIO_pending(out), 0);
    assert_int_equal(EVP_PKEY_get_bn_param(key, OSSL_PKEY_PARAM_PRIV_KEY, &scalar), 0);
    ERR_clear_error();

    assert_true(sign_text(&signature, key, "SHA256", NO_OPTIONS, "text"));
    assert_true(verify_text(&signature, original, "SHA256", NO_OPTIONS, "text"));
}

static struct block agree(EVP_PKEY *own, EVP_PKEY *peer)
{
    AUTO(EVP_PKEY_CTX_free) EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_pkey(NULL, own, NULL);
    struct block secret = {.size = BLOCK_MAX};

    assert_int_equal(EVP_PKEY_derive_init(context), 1);
    assert_int_equal(EVP_PKEY_derive_set_peer(context, peer), 1);
    assert_int_equal(EVP_PKEY_derive(context, secret.data, &secret.size), 1);
    return secret;
}

TEST(ordinary_keys_are_made_imported_and_agree_as_ever)
{
    AUTO(EVP_PKEY_CTX_free) EVP_PKEY_CTX *importer = EVP_PKEY_CTX_new_from_name(NULL, "EC", NULL);
    AUTO(EVP_PKEY_free) EVP_PKEY *made = EVP_EC_gen("P-256");
    AUTO(EVP_PKEY_free) EVP_PKEY *imported = NULL;
    AUTO(OSSL_PARAM_free) OSSL_PARAM *params = NULL;

    assert_int_equal(EVP_PKEY_todata(original, EVP_PKEY_KEYPAIR, &params), 1);
    assert_int_equal(EVP_PKEY_fromdata_init(importer), 1);
    assert_int_equal(EVP_PKEY_fromdata(importer, &imported, EVP_PKEY_KEYPAIR, params), 1);
    assert_false(is_split(original) || is_split(made) || is_split(imported));

    struct block expected = agree(imported, made);
    struct block with_original = agree(made, original);
    struct block with_split = agree(made, split);
    assert_same_block(&with_original, &expected);
    assert_same_block(&with_split, &expected);
    assert_int_equal(ERR_peek_error(), 0);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_key_equals_its_original_both_ways_and_no_other),
        cmocka_unit_test(it_looks_like_the_original),
        cmocka_unit_test(its_curve_can_be_copied_and_its_point_cannot_be_changed),
        cmocka_unit_test(every_loader_finds_it_and_none_takes_it_for_rsa),
        cmocka_unit_test(it_only_signs_and_only_with_random_nonces),
        cmocka_unit_test(ordinary_keys_are_made_imported_and_agree_as_ever),
        cmocka_unit_test(a_wrong_length_or_a_short_buffer_is_an_error),
        cmocka_unit_test(every_digest_signs_and_verifies_both_ways),
        cmocka_unit_test(a_digest_without_a_name_may_have_any_length_and_value),
        cmocka_unit_test(the_old_structure_is_a_public_key),
    };

    require(argc == 3, "name a key file and the original key");
    key_path = argv[1];
    split = load_key(NULL, key_path);
    original = load_key(NULL, argv[2]);
    require(is_split(split), "%s is not a key file", key_path);

    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    EVP_PKEY_free(split);
    EVP_PKEY_free(original);
    return failures;
}
