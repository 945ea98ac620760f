/* What the token computes, against OpenSSL with the original keys, and what each grant allows. The token also has the
 * keys "rsa.sign", "rsa.tls" and "p256.tls", with only that grant. */
#include <openssl/x509.h>

#include "token_host.h"

#define TEXT_BLOCK block_of(TEXT, strlen(TEXT))
#define DIGEST(name, type)                                                                               \
    {                                                                                                    \
#name, type, CKM_##name##_RSA_PKCS, CKM_##name##_RSA_PKCS_PSS, CKM_ECDSA_##name, CKG_MGF1_##name \
    }

static const struct digest {
    const char *name;
    CK_MECHANISM_TYPE alone, pkcs1, pss, ecdsa;
    CK_RSA_PKCS_MGF_TYPE mask;
} DIGESTS[] = {DIGEST(SHA1, CKM_SHA_1), DIGEST(SHA224, CKM_SHA224), DIGEST(SHA256, CKM_SHA256),
               DIGEST(SHA384, CKM_SHA384), DIGEST(SHA512, CKM_SHA512)};

#define FOR_EACH_DIGEST() for (const struct digest *digest = DIGESTS; digest < DIGESTS + COUNT_OF(DIGESTS); digest++)

/* The token must accept its own signature, and not that of another input. */
static struct block signed_by(const struct test_key *key, CK_MECHANISM *mechanism, struct block in)
{
    struct block signature;

    assert_done(token_sign(&signature, token.session, mechanism, key->private_half, in));
    for (int spoilt = 0; spoilt < 2; spoilt++, in.data[0] ^= 1) {
        assert_done(IN_SESSION(C_VerifyInit, mechanism, key->public_half));
        assert_returns(IN_SESSION(C_Verify, in.data, in.size, signature.data, signature.size),
                       spoilt ? CKR_SIGNATURE_INVALID : CKR_OK);
    }
    assert_int_equal(ERR_peek_error(), 0);
    return signature;
}

static struct block digest_info(const char *name)
{
    struct block digest = digest_of_text(name);
    struct block info;
    X509_SIG *pair = X509_SIG_new();
    X509_ALGOR *algorithm;
    ASN1_OCTET_STRING *octets;

    X509_SIG_getm(pair, &algorithm, &octets);
    X509_ALGOR_set0(algorithm, OBJ_txt2obj(name, 0), V_ASN1_NULL, NULL);
    ASN1_OCTET_STRING_set(octets, digest.data, (int)digest.size);
    info.size = (size_t)i2d_X509_SIG(pair, &(uint8_t *){info.data});
    X509_SIG_free(pair);
    return info;
}

static CK_OBJECT_HANDLE key_labelled(const char *label)
{
    return caller_find(&token, CKO_PRIVATE_KEY, label);
}

TEST(signatures_and_digests_agree)
{
    FOR_EACH_DIGEST()
    {
        const char *const *pss_options =
            OPTIONS("rsa_padding_mode", "pss", "rsa_pss_saltlen", "17", "rsa_mgf1_md", "SHA384");
        CK_RSA_PKCS_PSS_PARAMS pss = {digest->alone, CKG_MGF1_SHA384, 17};
        struct block hash = digest_of_text(digest->name);
        struct block got = signed_by(&rsa, MECHANISM(digest->pkcs1), TEXT_BLOCK);

        assert_true(original_verifies(&rsa, got, digest->name, NO_OPTIONS));
        got = signed_by(&rsa, MECHANISM(CKM_RSA_PKCS), digest_info(digest->name));
        assert_true(original_verifies(&rsa, got, digest->name, NO_OPTIONS));
        got = signed_by(&rsa, MECHANISM_WITH(digest->pss, pss), TEXT_BLOCK);
        assert_true(original_verifies(&rsa, got, digest->name, pss_options));
        got = signed_by(&rsa, MECHANISM_WITH(CKM_RSA_PKCS_PSS, pss), hash);
        assert_true(original_verifies(&rsa, got, digest->name, pss_options));
        got = signed_by(&p256, MECHANISM(digest->ecdsa), TEXT_BLOCK);
        assert_true(original_verifies(&p256, got, digest->name, NO_OPTIONS));
        got = signed_by(&p256, MECHANISM(CKM_ECDSA), hash);
        assert_true(original_verifies(&p256, got, digest->name, NO_OPTIONS));

        assert_done(IN_SESSION(C_DigestInit, MECHANISM(digest->alone)));
        assert_done(IN_SESSION(C_Digest, (CK_BYTE *)TEXT, strlen(TEXT), got.data, &got.size));
        assert_same_block(&got, &hash);
    }
}

TEST(a_long_message_is_signed_in_parts)
{
    static char text[3 * BLOCK_MAX + 1];
    struct block signature = {.size = BLOCK_MAX};

    memset(text, 'x', sizeof text - 1);
    assert_done(IN_SESSION(C_SignInit, MECHANISM(CKM_SHA256_RSA_PKCS), rsa.private_half));
    for (size_t done = 0; text[done]; done += BLOCK_MAX)
        assert_done(IN_SESSION(C_SignUpdate, (CK_BYTE *)text + done, BLOCK_MAX));
    assert_done(IN_SESSION(C_SignFinal, signature.data, &signature.size));
    assert_true(verify_text(&signature, rsa.original, "SHA256", NO_OPTIONS, text));
}

/* In both directions. Returns the original key's ciphertext. */
static struct block assert_ciphers_agree(CK_MECHANISM *mechanism, const char *const *options, struct block message)
{
    struct block ciphertext = {.size = BLOCK_MAX};
    struct block got;

    assert_done(IN_SESSION(C_EncryptInit, mechanism, rsa.public_half));
    assert_done(IN_SESSION(C_Encrypt, message.data, message.size, ciphertext.data, &ciphertext.size));
    assert_true(decrypt_block(&got, rsa.original, options, &ciphertext));
    assert_same_block(&got, &message);

    assert_true(encrypt_block(&ciphertext, rsa.original, options, &message));
    got = (struct block){.size = message.size - 1};
    assert_done(IN_SESSION(C_DecryptInit, mechanism, rsa.private_half));
    assert_returns(IN_SESSION(C_Decrypt, ciphertext.data, ciphertext.size, got.data, &got.size), CKR_BUFFER_TOO_SMALL);
    got.data[message.size] = '!';
    assert_done(IN_SESSION(C_Decrypt, ciphertext.data, ciphertext.size, got.data, &got.size));
    assert_same_block(&got, &message);
    assert_int_equal(got.data[message.size], '!');
    return ciphertext;
}

TEST(encryption_and_decryption_agree)
{
    struct block got;

    FOR_EACH_DIGEST()
    {
        CK_RSA_PKCS_OAEP_PARAMS oaep = {digest->alone, digest->mask, CKZ_DATA_SPECIFIED, (void *)"ab", 2};
        CK_MECHANISM *mechanism = MECHANISM_WITH(CKM_RSA_PKCS_OAEP, oaep);
        struct block ciphertext = assert_ciphers_agree(
            mechanism, OPTIONS("rsa_padding_mode", "oaep", "rsa_oaep_md", digest->name, "rsa_oaep_label", "6162"),
            TEXT_BLOCK);

        oaep.ulSourceDataLen = 0;
        assert_returns(token_decrypt(&got, mechanism, rsa.private_half, ciphertext), CKR_ENCRYPTED_DATA_INVALID);
        assert_ciphers_agree(mechanism, OPTIONS("rsa_padding_mode", "oaep", "rsa_oaep_md", digest->name), TEXT_BLOCK);
    }
    assert_ciphers_agree(MECHANISM(CKM_RSA_PKCS), NO_OPTIONS, TEXT_BLOCK);
    assert_ciphers_agree(MECHANISM(CKM_RSA_X_509), OPTIONS("rsa_padding_mode", "none"), (struct block){{0, 1, 2}, 256});
}

TEST(bad_pkcs1_padding_gives_the_providers_stand_in)
{
    AUTO(EVP_PKEY_free) EVP_PKEY *provided = load_key(NULL, getenv("RSA_KEY_FILE"));

    for (uint8_t seed = 1; seed <= 4; seed++) {
        struct block ciphertext = {{seed, 1, 2, 3}, 256};
        struct block expected;
        struct block got;

        assert_true(decrypt_block(&expected, provided, NO_OPTIONS, &ciphertext));
        assert_done(token_decrypt(&got, MECHANISM(CKM_RSA_PKCS), rsa.private_half, ciphertext));
        assert_same_block(&got, &expected);
    }
}

TEST(a_grant_of_sign_takes_a_digest_info_and_nothing_like_it)
{
    CK_OBJECT_HANDLE key = key_labelled("rsa.sign");
    CK_MECHANISM *pkcs1 = MECHANISM(CKM_RSA_PKCS);
    struct block info = digest_info("SHA256");
    struct block got;

    for (const char *const *name = OPTIONS("SHA1", "SHA256", "SHA512-256", "SHA3-512"); *name; name++) {
        assert_done(token_sign(&got, token.session, pkcs1, key, digest_info(*name)));
        assert_true(original_verifies(&rsa, got, *name, NO_OPTIONS));
    }
    for (size_t i = 0; i < info.size - 32; i++) {
        struct block altered = info;

        altered.data[i] ^= 0x40;
        assert_returns(token_sign(&got, token.session, pkcs1, key, altered), CKR_KEY_FUNCTION_NOT_PERMITTED);
    }

    const struct block others[] = {block_of(info.data, info.size - 1),
                                   block_of(info.data, info.size + 1),
                                   digest_info("MD5"),
                                   digest_of_text("SHA256"),
                                   {.size = 245}};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        struct block expected = {.size = BLOCK_MAX};

        assert_returns(token_sign(&got, token.session, pkcs1, key, others[i]), CKR_KEY_FUNCTION_NOT_PERMITTED);
        assert_done(token_sign(&got, token.session, pkcs1, rsa.private_half, others[i]));
        assert_true(sign_block(&expected, rsa.original, NO_OPTIONS, &others[i]));
        assert_same_block(&got, &expected);
    }

    CK_RSA_PKCS_OAEP_PARAMS oaep = {CKM_SHA256, CKG_MGF1_SHA256};
    CK_MECHANISM *ciphers[] = {pkcs1, MECHANISM(CKM_RSA_X_509), MECHANISM_WITH(CKM_RSA_PKCS_OAEP, oaep)};
    for (size_t i = 0; i < COUNT_OF(ciphers); i++)
        assert_returns(token_decrypt(&got, ciphers[i], key, (struct block){{1}, 256}), CKR_KEY_FUNCTION_NOT_PERMITTED);
}

TEST(a_grant_of_tls_takes_only_a_whole_handshake)
{
    static const char label[] = "TLS 1.3, server CertificateVerify";
    CK_RSA_PKCS_PSS_PARAMS pss = {CKM_SHA256, CKG_MGF1_SHA256, 32};
    const struct {
        const char *label;
        CK_MECHANISM *hashing, *bare;
    } cases[] = {{"rsa.tls", MECHANISM_WITH(CKM_SHA256_RSA_PKCS_PSS, pss), MECHANISM_WITH(CKM_RSA_PKCS_PSS, pss)},
                 {"p256.tls", MECHANISM(CKM_ECDSA_SHA256), MECHANISM(CKM_ECDSA)}};
    struct block handshake = {.size = 64 + sizeof label + 32};
    struct block got;

    memset(handshake.data, ' ', 64);
    memcpy(handshake.data + 64, label, sizeof label);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CK_OBJECT_HANDLE key = key_labelled(cases[i].label);

        assert_done(token_sign(&got, token.session, cases[i].hashing, key, handshake));
        assert_done(IN_SESSION(C_VerifyInit, cases[i].hashing, caller_find(&token, CKO_PUBLIC_KEY, cases[i].label)));
        assert_done(IN_SESSION(C_VerifyUpdate, handshake.data, handshake.size));
        assert_done(IN_SESSION(C_VerifyFinal, got.data, got.size));
        assert_returns(token_sign(&got, token.session, cases[i].hashing, key, TEXT_BLOCK),
                       CKR_KEY_FUNCTION_NOT_PERMITTED);
        assert_returns(token_sign(&got, token.session, cases[i].bare, key, digest_of_text("SHA256")),
                       CKR_KEY_FUNCTION_NOT_PERMITTED);
    }
}

TEST(too_few_nodes_for_p256)
{
    struct block got;

    assert_returns(token_sign(&got, token.session, MECHANISM(CKM_ECDSA), p256.private_half, TEXT_BLOCK),
                   CKR_DEVICE_ERROR);
}

TEST(too_few_nodes_for_rsa)
{
    CK_RSA_PKCS_OAEP_PARAMS oaep = {CKM_SHA256, CKG_MGF1_SHA256};
    struct block got;

    assert_returns(token_sign(&got, token.session, MECHANISM(CKM_SHA256_RSA_PKCS), rsa.private_half, TEXT_BLOCK),
                   CKR_DEVICE_ERROR);
    assert_returns(
        token_decrypt(&got, MECHANISM_WITH(CKM_RSA_PKCS_OAEP, oaep), rsa.private_half, (struct block){{1}, 256}),
        CKR_DEVICE_ERROR);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TOKEN_TEST(signatures_and_digests_agree),
        TOKEN_TEST(a_long_message_is_signed_in_parts),
        TOKEN_TEST(encryption_and_decryption_agree),
        TOKEN_TEST(bad_pkcs1_padding_gives_the_providers_stand_in),
        TOKEN_TEST(a_grant_of_sign_takes_a_digest_info_and_nothing_like_it),
        TOKEN_TEST(a_grant_of_tls_takes_only_a_whole_handshake),
        TOKEN_TEST(too_few_nodes_for_p256),
        TOKEN_TEST(too_few_nodes_for_rsa),
    };

    take_arguments(argc, argv);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
