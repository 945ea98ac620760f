/* Calls that no TLS server makes. Each gives what the original key gives, or fails and is explained.
 * Usage: provider_rare_calls KEY-FILE ORIGINAL, with OPENSSL_CONF set and a client that may do all. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/core_names.h>
#include <openssl/encoder.h>
#include <openssl/pem.h>
#include <openssl/provider.h>
#include <openssl/rsa.h>
#include <sys/mman.h>

#include "host.h"

enum {
    SHA256_SIZE = 32,
    LOG_SIZE = 1024,
};

DEFINE_AUTO(BIGNUM, BN_free)
DEFINE_AUTO(EVP_SIGNATURE, EVP_SIGNATURE_free)
DEFINE_AUTO(OSSL_ENCODER_CTX, OSSL_ENCODER_CTX_free)

static const char *key_path;
static EVP_PKEY *split;
static EVP_PKEY *original;

static bool encode(BIO *out, const EVP_PKEY *key, int selection, const char *form, const char *structure)
{
    AUTO(OSSL_ENCODER_CTX_free)
    OSSL_ENCODER_CTX *encoder = OSSL_ENCODER_CTX_new_for_pkey(key, selection, form, structure, NULL);

    if (structure && strcmp(structure, "EncryptedPrivateKeyInfo") == 0)
        assert_true(OSSL_ENCODER_CTX_set_cipher(encoder, "AES-128-CBC", NULL));
    assert_true(OSSL_ENCODER_CTX_set_passphrase(encoder, (const uint8_t *)"word", 4));
    return OSSL_ENCODER_to_bio(encoder, out);
}

/* Returns whether OpenSSL has this form at all. */
static bool assert_encoding(int selection, const char *form, const char *structure)
{
    AUTO(BIO_free) BIO *ours = BIO_new(BIO_s_mem());
    AUTO(BIO_free) BIO *theirs = BIO_new(BIO_s_mem());
    bool exists = encode(theirs, original, selection, form, structure);
    char *ours_data;
    char *theirs_data;

    ERR_clear_error();
    bool written = encode(ours, split, selection, form, structure);
    long size = BIO_get_mem_data(ours, &ours_data);
    if (exists && selection == EVP_PKEY_PUBLIC_KEY) {
        assert_true(written);
        assert_int_equal(size, BIO_get_mem_data(theirs, &theirs_data));
        assert_memory_equal(ours_data, theirs_data, (size_t)size);
    } else {
        require(!written && size == 0, "%s %s was written", form, structure);
        if (exists)
            assert_error("no private key to write");
    }
    ERR_clear_error();
    return exists;
}

TEST(every_encoder_writes_the_public_key_and_refuses_the_private_one)
{
    const int selections[] = {EVP_PKEY_PUBLIC_KEY, EVP_PKEY_KEYPAIR, OSSL_KEYMGMT_SELECT_PRIVATE_KEY};
    const char *const forms[] = {"DER", "PEM", "MSBLOB", "PVK"};
    const char *const structures[] = {
        NULL, "type-specific", "pkcs1", "rsa", "PrivateKeyInfo", "EncryptedPrivateKeyInfo", "SubjectPublicKeyInfo"};

    for (size_t i = 0; i < COUNT_OF(selections); i++) {
        size_t found = 0;
        for (size_t j = 0; j < COUNT_OF(forms); j++)
            for (size_t k = 0; k < COUNT_OF(structures); k++)
                found += assert_encoding(selections[i], forms[j], structures[k]);
        assert_true(found >= 10);
    }
}

static struct block encapsulate(struct block *secret, EVP_PKEY *key)
{
    AUTO(EVP_PKEY_CTX_free) EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_pkey(NULL, key, NULL);
    struct block capsule = {0};

    assert_int_equal(EVP_PKEY_encapsulate_init(context, NULL), 1);
    assert_int_equal(EVP_PKEY_CTX_set_kem_op(context, "RSASVE"), 1);
    assert_int_equal(EVP_PKEY_encapsulate(context, NULL, &capsule.size, NULL, &secret->size), 1);
    assert_int_equal(EVP_PKEY_encapsulate(context, capsule.data, &capsule.size, secret->data, &secret->size), 1);
    return capsule;
}

static bool decapsulate(struct block *secret, EVP_PKEY *key, const struct block *capsule)
{
    AUTO(EVP_PKEY_CTX_free) EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_pkey(NULL, key, NULL);
    size_t size = 0;

    assert_int_equal(EVP_PKEY_decapsulate_init(context, NULL), 1);
    assert_int_equal(EVP_PKEY_CTX_set_kem_op(context, "RSASVE"), 1);
    assert_int_equal(EVP_PKEY_decapsulate(context, NULL, &size, capsule->data, capsule->size), 1);
    assert_int_equal(size, EVP_PKEY_get_size(original));
    return EVP_PKEY_decapsulate(context, secret->data, &secret->size, capsule->data, capsule->size) == 1;
}

TEST(key_encapsulation_agrees_both_ways)
{
    struct block secret = {0};
    struct block found = {.size = BLOCK_MAX};
    struct block capsule = encapsulate(&secret, original);

    assert_true(decapsulate(&found, split, &capsule));
    assert_same_block(&found, &secret);
    capsule = encapsulate(&secret, split);
    assert_true(decapsulate(&found, original, &capsule));
    assert_same_block(&found, &secret);

    assert_false(decapsulate(&(struct block){.size = capsule.size - 1}, split, &capsule));
    assert_error("the output buffer needs");
    capsule.size--;
    assert_false(decapsulate(&found, split, &capsule));
    assert_error("the encapsulated key needs");
}

TEST(a_signature_gives_back_its_digest)
{
    AUTO(EVP_PKEY_CTX_free) EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_pkey(NULL, split, NULL);
    struct block digest = {.data = {1, 2, 3}, .size = SHA256_SIZE};
    struct block signature = {.size = BLOCK_MAX};
    struct block found = {0};

    assert_true(sign_block(&signature, original, OPTIONS("digest", "SHA256"), &digest));
    assert_int_equal(EVP_PKEY_verify_recover_init(context), 1);
    assert_int_equal(EVP_PKEY_CTX_set_signature_md(context, EVP_sha256()), 1);
    assert_int_equal(EVP_PKEY_verify_recover(context, NULL, &found.size, signature.data, signature.size), 1);
    assert_int_equal(EVP_PKEY_verify_recover(context, found.data, &found.size, signature.data, signature.size), 1);
    assert_same_block(&found, &digest);
}

static int strength(const char *provider, int bits)
{
    AUTO(EVP_PKEY_CTX_free) EVP_PKEY_CTX *importer = EVP_PKEY_CTX_new_from_name(NULL, "RSA", provider);
    AUTO(BN_free) BIGNUM *modulus = BN_new();
    AUTO(EVP_PKEY_free) EVP_PKEY *key = NULL;
    uint8_t native[BLOCK_MAX];
    unsigned exponent = RSA_F4;
    OSSL_PARAM params[] = {OSSL_PARAM_BN(OSSL_PKEY_PARAM_RSA_N, native, sizeof native),
                           OSSL_PARAM_uint(OSSL_PKEY_PARAM_RSA_E, &exponent), OSSL_PARAM_END};

    assert_true(BN_set_bit(modulus, bits - 1) && BN_bn2nativepad(modulus, native, sizeof native) > 0);
    assert_int_equal(EVP_PKEY_fromdata_init(importer), 1);
    assert_int_equal(EVP_PKEY_fromdata(importer, &key, EVP_PKEY_PUBLIC_KEY, params), 1);
    return EVP_PKEY_get_security_bits(key);
}

TEST(every_size_has_the_strength_of_an_ordinary_key)
{
    for (int bits = 2048; bits <= 8192; bits++)
        assert_int_equal(strength("provider=hermes", bits), strength("provider=default", bits));
}

TEST(a_key_is_no_pattern_for_new_ones)
{
    AUTO(EVP_PKEY_CTX_free) EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_pkey(NULL, split, NULL);

    assert_true(EVP_PKEY_keygen_init(context) <= 0);
    assert_error("this provider makes no keys");
}

/* The explanation comes once for each load of the provider, so this loads it afresh. */
static void assert_explained_once(void (*ask)(OSSL_LIB_CTX *, EVP_PKEY *))
{
    OSSL_LIB_CTX *library = OSSL_LIB_CTX_new();
    AUTO_CLOSE int log = memfd_create("log", 0);
    AUTO_CLOSE int standard_error = dup(STDERR_FILENO);
    char text[LOG_SIZE] = "";

    assert_int_equal(OSSL_LIB_CTX_load_config(library, getenv("OPENSSL_CONF")), 1);
    dup2(log, STDERR_FILENO);
    for (int i = 0; i < 2; i++) {
        AUTO(EVP_PKEY_free) EVP_PKEY *key = load_key(library, key_path);
        ask(library, key);
        ERR_clear_error();
    }
    dup2(standard_error, STDERR_FILENO);
    OSSL_LIB_CTX_free(library);
    assert_true(pread(log, text, sizeof text - 1, 0) > 0);
    assert_string_equal(text, "hermes: key web is split among nodes: this program asked for its private numbers, and "
                              "got only the public ones\n");
}

static void use_the_old_structure(__attribute__((unused)) OSSL_LIB_CTX *library, EVP_PKEY *key)
{
    AUTO(BIO_free) BIO *out = BIO_new(BIO_s_mem());
    RSA *rsa = (RSA *)EVP_PKEY_get0_RSA(key);
    struct block in = {.data = {0, 1}};
    struct block result;
    unsigned size;

    assert_non_null(rsa);
    assert_int_equal(ERR_peek_error(), 0);
    assert_int_equal(BN_cmp(RSA_get0_n(rsa), RSA_get0_n(EVP_PKEY_get0_RSA(original))), 0);
    assert_true(BN_is_word(RSA_get0_e(rsa), RSA_F4));
    assert_null(RSA_get0_d(rsa));
    assert_int_equal(RSA_sign(NID_sha256, in.data, SHA256_SIZE, result.data, &size, rsa), 0);
    assert_int_equal(RSA_private_decrypt(RSA_size(rsa), in.data, result.data, rsa, RSA_NO_PADDING), -1);
    assert_true(RSA_check_key(rsa) <= 0);
    assert_int_equal(PEM_write_bio_RSAPrivateKey(out, rsa, NULL, NULL, 0, NULL, NULL), 0);
    assert_int_equal(PEM_write_bio_PrivateKey_traditional(out, key, NULL, NULL, 0, NULL, NULL), 0);
    assert_int_equal(BIO_pending(out), 0);
}

TEST(the_old_structure_is_a_public_key)
{
    assert_explained_once(use_the_old_structure);
}

TEST(a_key_still_signs_after_it_was_taken_apart)
{
    AUTO(EVP_PKEY_free) EVP_PKEY *key = load_key(NULL, key_path);
    struct block signature;

    assert_non_null(EVP_PKEY_get0_RSA(key));
    assert_true(sign_text(&signature, key, "SHA256", NO_OPTIONS, "text"));
    assert_true(verify_text(&signature, original, "SHA256", NO_OPTIONS, "text"));
}

static void ask_for_the_exponent(__attribute__((unused)) OSSL_LIB_CTX *library, EVP_PKEY *key)
{
    AUTO(BN_free) BIGNUM *exponent = NULL;

    assert_int_equal(EVP_PKEY_get_bn_param(key, OSSL_PKEY_PARAM_RSA_D, &exponent), 0);
}

TEST(the_private_exponent_is_missing)
{
    assert_explained_once(ask_for_the_exponent);
}

#if OPENSSL_VERSION_PREREQ(3, 4)
/* A program that fetches the algorithm itself gets the default provider's, and that gets the public half. */
static void sign_a_message(OSSL_LIB_CTX *library, EVP_PKEY *key)
{
    AUTO(EVP_SIGNATURE_free) EVP_SIGNATURE *algorithm = EVP_SIGNATURE_fetch(library, "RSA-SHA256", NULL);
    AUTO(EVP_PKEY_CTX_free) EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_pkey(library, key, NULL);
    struct block signature;

    assert_true(sign_text(&signature, original, "SHA256", NO_OPTIONS, "text"));
    assert_int_equal(EVP_PKEY_verify_message_init(context, algorithm, NULL), 1);
    assert_int_equal(EVP_PKEY_verify(context, signature.data, signature.size, (const uint8_t *)"text", 4), 1);
    assert_false(EVP_PKEY_sign_message_init(context, algorithm, NULL) > 0 &&
                 EVP_PKEY_sign(context, signature.data, &signature.size, (const uint8_t *)"text", 4) > 0);
}

TEST(the_message_calls_verify_and_do_not_sign)
{
    assert_explained_once(sign_a_message);
}
#endif

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_encoder_writes_the_public_key_and_refuses_the_private_one),
        cmocka_unit_test(key_encapsulation_agrees_both_ways),
        cmocka_unit_test(a_signature_gives_back_its_digest),
        cmocka_unit_test(every_size_has_the_strength_of_an_ordinary_key),
        cmocka_unit_test(a_key_is_no_pattern_for_new_ones),
        cmocka_unit_test(the_old_structure_is_a_public_key),
        cmocka_unit_test(a_key_still_signs_after_it_was_taken_apart),
        cmocka_unit_test(the_private_exponent_is_missing),
#if OPENSSL_VERSION_PREREQ(3, 4)
        cmocka_unit_test(the_message_calls_verify_and_do_not_sign),
#endif
    };

    require(argc == 3, "name a key file and the original key");
    key_path = argv[1];
    split = load_key(NULL, key_path);
    original = load_key(NULL, argv[2]);

    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    EVP_PKEY_free(split);
    EVP_PKEY_free(original);
    return failures;
}
