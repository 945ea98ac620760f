/* A split key against the original in OpenSSL's default provider.
 * Usage: provider_agreement KEY-FILE ORIGINAL [TEST-PATTERN], with OPENSSL_CONF set and a client that may do all. */
#include <openssl/core_names.h>
#include <openssl/prov_ssl.h>
#include <openssl/rsa.h>
#include <stdio.h>

#include "host.h"

#define PSS(salt) OPTIONS("rsa_padding_mode", "pss", "rsa_pss_saltlen", (salt))
#define RAW OPTIONS("rsa_padding_mode", "none")
#define TEXT "a message"

enum {
    PREMASTER_SIZE = 48,
    PKCS1_OVERHEAD = 11,
    SHA256_SIZE = 32,
};

static const char *const digests[] = {"SHA1",       "SHA224",   "SHA256",   "SHA384",   "SHA512",  "SHA512-224",
                                      "SHA512-256", "SHA3-224", "SHA3-256", "SHA3-384", "SHA3-512"};

static EVP_PKEY *split;
static EVP_PKEY *original;

static struct block counting(size_t size)
{
    struct block block = {.size = size};

    for (size_t i = 0; i < size; i++)
        block.data[i] = (uint8_t)(i % 255 + 1);
    return block;
}

static size_t key_size(void)
{
    return (size_t)EVP_PKEY_get_size(original);
}

/* Below every modulus. */
static struct block residue(void)
{
    struct block block = counting(key_size());

    block.data[0] = 0;
    return block;
}

static void assert_same_signature(const char *digest, const char *const *options, const char *text)
{
    struct block ours;
    struct block theirs;

    assert_true(sign_text(&ours, split, digest, options, text));
    assert_true(sign_text(&theirs, original, digest, options, text));
    assert_same_block(&ours, &theirs);
}

TEST(each_size_signs_and_decrypts)
{
    struct block message = counting(20);
    struct block block;
    struct block result;

    assert_int_equal(EVP_PKEY_get_bits(split), EVP_PKEY_get_bits(original));
    assert_same_signature("SHA256", NO_OPTIONS, TEXT);
    assert_same_signature("SHA512", PSS("0"), TEXT);
    assert_true(sign_text(&block, split, "SHA384", PSS("max"), TEXT));
    assert_true(verify_text(&block, original, "SHA384", PSS("max"), TEXT));
    assert_true(encrypt_block(&block, original, OPTIONS("rsa_padding_mode", "oaep"), &message));
    assert_true(decrypt_block(&result, split, OPTIONS("rsa_padding_mode", "oaep"), &block));
    assert_same_block(&result, &message);
    assert_true(encrypt_block(&block, original, NO_OPTIONS, &message));
    assert_true(decrypt_block(&result, split, NO_OPTIONS, &block));
    assert_same_block(&result, &message);
}

/* PSS without a salt is deterministic too. */
TEST(signatures_are_identical_with_every_digest)
{
    for (size_t i = 0; i < COUNT_OF(digests); i++) {
        assert_same_signature(digests[i], NO_OPTIONS, TEXT);
        assert_same_signature(digests[i], PSS("0"), TEXT);
        assert_same_signature(
            "SHA256", OPTIONS("rsa_padding_mode", "pss", "rsa_pss_saltlen", "0", "rsa_mgf1_md", digests[i]), "");
    }
    assert_same_signature(NULL, NO_OPTIONS, TEXT);
    assert_int_equal(ERR_peek_error(), 0);
}

TEST(messages_around_the_size_of_a_handshake_are_hashed_whole)
{
    char text[256] = "";

    for (size_t size = 190; size < 210; size++)
        assert_same_signature("SHA256", NO_OPTIONS, memset(text, 'x', size));
}

/* Verifies with the exact length, since detecting it would hide a fault. */
static void assert_salt(const char *const *options, int size)
{
    struct block signature;
    char exact[16];

    assert_true(sign_text(&signature, split, "SHA256", options, TEXT));
    snprintf(exact, sizeof exact, "%d", size);
    assert_true(verify_text(&signature, original, "SHA256", PSS(exact), TEXT));
}

TEST(every_salt_length_and_spelling_is_honoured)
{
    int longest = (EVP_PKEY_get_bits(original) + 6) / 8 - SHA256_SIZE - 2;
    struct block signature;
    char number[16];

    for (int size = 0; size <= longest; size++) {
        snprintf(number, sizeof number, "%d", size);
        assert_salt(PSS(number), size);
    }
    assert_salt(PSS("digest"), SHA256_SIZE);
    assert_salt(PSS("-1"), SHA256_SIZE);
    assert_salt(PSS("auto"), longest);
    assert_salt(PSS("-2"), longest);
    assert_salt(PSS("max"), longest);
    assert_salt(PSS("-3"), longest);
    assert_salt(PSS("auto-digestmax"), SHA256_SIZE);

    assert_true(sign_text(&signature, original, "SHA256", OPTIONS("rsa_padding_mode", "pss"), TEXT));
    bool default_is_digest = verify_text(&signature, original, "SHA256", PSS("digest"), TEXT);
    assert_salt(OPTIONS("rsa_padding_mode", "pss"), default_is_digest ? SHA256_SIZE : longest);

    snprintf(number, sizeof number, "%d", longest + 1);
    assert_false(sign_text(&signature, split, "SHA256", PSS(number), TEXT));
    assert_error("a salt of at most");
    assert_false(sign_text(&signature, split, "SHA256", PSS("long"), TEXT));
    assert_error("the salt length is not");
}

TEST(salts_are_fresh)
{
    struct block first;
    struct block second;

    assert_true(sign_text(&first, split, "SHA256", PSS("digest"), TEXT));
    assert_true(sign_text(&second, split, "SHA256", PSS("digest"), TEXT));
    assert_memory_not_equal(first.data, second.data, first.size);
}

static void assert_same_signature_of(struct block in, const char *const *options)
{
    struct block ours = {.size = BLOCK_MAX};
    struct block theirs = {.size = BLOCK_MAX};

    assert_true(sign_block(&ours, split, options, &in));
    assert_true(sign_block(&theirs, original, options, &in));
    assert_same_block(&ours, &theirs);
}

TEST(digests_and_raw_blocks_are_signed_alike)
{
    struct block digest = counting(SHA256_SIZE);

    assert_same_signature_of(digest, OPTIONS("digest", "SHA256"));
    assert_same_signature_of(counting(20), PSS("0"));
    assert_same_signature_of(counting(key_size() - PKCS1_OVERHEAD), NO_OPTIONS);
    assert_same_signature_of(residue(), RAW);

    assert_false(sign_block(&(struct block){.size = key_size() - 1}, split, OPTIONS("digest", "SHA256"), &digest));
    assert_error("the output buffer needs");
    assert_false(sign_block(&(struct block){.size = BLOCK_MAX}, split, OPTIONS("digest", "MD5"), &digest));
    assert_error("not \"MD5\"");
}

TEST(a_context_can_be_finished_twice_and_started_again)
{
    AUTO(EVP_MD_CTX_free) EVP_MD_CTX *hashing = EVP_MD_CTX_new();
    const char *const texts[] = {"a", "aa", "a"};
    struct block signature;

    assert_int_equal(EVP_DigestSignInit(hashing, NULL, EVP_sha384(), NULL, split), 1);
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        if (i == 2)
            assert_int_equal(EVP_DigestSignInit(hashing, NULL, NULL, NULL, NULL), 1);
        signature.size = BLOCK_MAX;
        assert_int_equal(EVP_DigestSignUpdate(hashing, "a", 1), 1);
        assert_int_equal(EVP_DigestSignFinal(hashing, signature.data, &signature.size), 1);
        assert_true(verify_text(&signature, original, "SHA384", NO_OPTIONS, texts[i]));
    }
}

TEST(the_key_file_verifies)
{
    struct block signature;

    assert_true(sign_text(&signature, original, "SHA256", NO_OPTIONS, TEXT));
    assert_true(verify_text(&signature, split, "SHA256", NO_OPTIONS, TEXT));
    assert_false(verify_text(&signature, split, "SHA256", NO_OPTIONS, "another message"));
    assert_true(sign_text(&signature, original, "SHA256", PSS("7"), TEXT));
    assert_true(verify_text(&signature, split, "SHA256", PSS("7"), TEXT));
    assert_true(verify_text(&signature, split, "SHA256", OPTIONS("rsa_padding_mode", "pss"), TEXT));
    assert_false(verify_text(&signature, split, "SHA256", PSS("8"), TEXT));
    ERR_clear_error();
}

static void assert_round_trips(struct block message, const char *const *options)
{
    struct block ciphertext;
    struct block result;

    assert_true(encrypt_block(&ciphertext, original, options, &message));
    assert_true(decrypt_block(&result, split, options, &ciphertext));
    assert_same_block(&result, &message);
    assert_true(encrypt_block(&ciphertext, split, options, &message));
    assert_true(decrypt_block(&result, original, options, &ciphertext));
    assert_same_block(&result, &message);
}

TEST(encryption_agrees_both_ways)
{
    for (size_t i = 0; i < COUNT_OF(digests); i++) {
        assert_round_trips(counting(i), OPTIONS("rsa_padding_mode", "oaep", "rsa_oaep_md", digests[i]));
        assert_round_trips(counting(i),
                           OPTIONS("rsa_padding_mode", "oaep", "rsa_mgf1_md", digests[i], "rsa_oaep_label", "00ff01"));
    }
    assert_round_trips(counting(0), NO_OPTIONS);
    assert_round_trips(counting(key_size() - PKCS1_OVERHEAD), NO_OPTIONS);
    assert_round_trips(residue(), RAW);
}

TEST(bad_pkcs1_padding_gives_a_steady_stand_in_and_no_error)
{
    struct block unpadded = residue();
    struct block ciphertext;
    struct block first;
    struct block second;

    assert_true(encrypt_block(&ciphertext, original, RAW, &unpadded));
    assert_true(decrypt_block(&first, split, NO_OPTIONS, &ciphertext));
    assert_true(decrypt_block(&second, split, OPTIONS("implicit-rejection", "0"), &ciphertext));
    assert_same_block(&first, &second);
    assert_int_equal(ERR_peek_error(), 0);
    assert_false(decrypt_block(&first, split, OPTIONS("rsa_padding_mode", "oaep"), &ciphertext));
    assert_error("verification failed");
}

static struct block open_premaster(const struct block *ciphertext, unsigned version)
{
    AUTO(EVP_PKEY_CTX_free) EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_pkey(NULL, split, NULL);
    int mode = RSA_PKCS1_WITH_TLS_PADDING;
    const OSSL_PARAM params[] = {OSSL_PARAM_int(OSSL_ASYM_CIPHER_PARAM_PAD_MODE, &mode),
                                 OSSL_PARAM_uint(OSSL_ASYM_CIPHER_PARAM_TLS_CLIENT_VERSION, &version), OSSL_PARAM_END};
    struct block premaster = {.size = PREMASTER_SIZE};

    assert_int_equal(EVP_PKEY_decrypt_init_ex(context, params), 1);
    assert_int_equal(EVP_PKEY_decrypt(context, premaster.data, &premaster.size, ciphertext->data, ciphertext->size), 1);
    assert_int_equal(premaster.size, PREMASTER_SIZE);
    assert_int_equal(ERR_peek_error(), 0);
    return premaster;
}

TEST(key_transport_always_gives_48_bytes)
{
    struct block premaster = counting(PREMASTER_SIZE);
    struct block unpadded = residue();
    struct block ciphertext;

    premaster.data[0] = premaster.data[1] = 3;
    assert_true(encrypt_block(&ciphertext, original, NO_OPTIONS, &premaster));
    struct block result = open_premaster(&ciphertext, TLS1_2_VERSION);
    assert_same_block(&result, &premaster);
    result = open_premaster(&ciphertext, TLS1_1_VERSION);
    assert_memory_not_equal(result.data + 2, premaster.data + 2, PREMASTER_SIZE - 2);

    assert_true(encrypt_block(&ciphertext, original, RAW, &unpadded));
    result = open_premaster(&ciphertext, TLS1_2_VERSION);
    struct block again = open_premaster(&ciphertext, TLS1_2_VERSION);
    assert_memory_not_equal(result.data, again.data, PREMASTER_SIZE);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_size_signs_and_decrypts),
        cmocka_unit_test(signatures_are_identical_with_every_digest),
        cmocka_unit_test(messages_around_the_size_of_a_handshake_are_hashed_whole),
        cmocka_unit_test(every_salt_length_and_spelling_is_honoured),
        cmocka_unit_test(salts_are_fresh),
        cmocka_unit_test(digests_and_raw_blocks_are_signed_alike),
        cmocka_unit_test(a_context_can_be_finished_twice_and_started_again),
        cmocka_unit_test(the_key_file_verifies),
        cmocka_unit_test(encryption_agrees_both_ways),
        cmocka_unit_test(bad_pkcs1_padding_gives_a_steady_stand_in_and_no_error),
        cmocka_unit_test(key_transport_always_gives_48_bytes),
    };

    require(argc >= 3, "name a key file and the original key");
    split = load_key(NULL, argv[1]);
    original = load_key(NULL, argv[2]);
    require(is_split(split) && !is_split(original), "the keys are not one of each kind");
    cmocka_set_test_filter(argv[3]);

    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    EVP_PKEY_free(split);
    EVP_PKEY_free(original);
    return failures;
}
