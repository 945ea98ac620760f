/* What each key type says of its public half, and which operations it takes. */
#include "unit.h"

#include <openssl/core_names.h>
#include <openssl/pem.h>
#include <openssl/sha.h>
#include <sodium.h>

#include <hermes/bytes.h>
#include <keytype/operation.h>

DEFINE_AUTO(BIGNUM, BN_free)
DEFINE_AUTO(BIO, BIO_free)
DEFINE_AUTO(EVP_PKEY, EVP_PKEY_free)

#define SAMPLE(name) TESTS_DIR "/samples/keys/" name ".pem"

static EVP_PKEY *load(struct key_params *params, const char *path)
{
    AUTO(BIO_free) BIO *file = BIO_new_file(path, "r");
    AUTO(BN_free) BIGNUM *n = NULL;
    EVP_PKEY *key = PEM_read_bio_PrivateKey(file, NULL, NULL, NULL);
    size_t exponent = 0;

    *params = (struct key_params){KEY_P256, SHARING_THRESHOLD, INDEX_DEFAULT_LIMIT, P256_SCALAR_SIZE};
    if (EVP_PKEY_is_a(key, "EC")) {
        assert_true(
            EVP_PKEY_get_octet_string_param(key, OSSL_PKEY_PARAM_PUB_KEY, params->point, P256_POINT_SIZE, NULL));
    } else {
        assert_true(EVP_PKEY_get_bn_param(key, OSSL_PKEY_PARAM_RSA_N, &n) &&
                    EVP_PKEY_get_size_t_param(key, OSSL_PKEY_PARAM_RSA_E, &exponent));
        params->type = KEY_RSA;
        params->exponent = exponent;
        params->size = (size_t)BN_bn2bin(n, params->modulus);
    }
    return key;
}

static struct key_params params_of(const char *path)
{
    struct key_params params;

    EVP_PKEY_free(load(&params, path));
    return params;
}

static hermes_status read_back(struct key_params *params, const struct hermes_buffer *encoded)
{
    struct hermes_reader in = hermes_reader_of(hermes_buffer_bytes(encoded));

    TRY(key_params_read(params, &in));
    return key_params_check(params);
}

TEST(the_public_half_is_what_openssl_has)
{
    static const struct {
        const char *path, *description;
        size_t result_size;
    } samples[] = {
        {SAMPLE("p256"), "P-256", 64},
        {SAMPLE("rsa-2048"), "RSA-2048", 256},
        {SAMPLE("rsa-2048-e3"), "RSA-2048", 256},
        {SAMPLE("rsa-2049"), "RSA-2049", 257},
        {SAMPLE("rsa-3071"), "RSA-3071", 384},
        {SAMPLE("rsa-8192"), "RSA-8192", 1024},
    };

    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        struct key_params params, again;
        AUTO(EVP_PKEY_free) EVP_PKEY *key = load(&params, samples[i].path);
        AUTO_BUFFER struct hermes_buffer der = {0};
        AUTO_BUFFER struct hermes_buffer encoded = {0};
        uint8_t expected[2 * KEY_MAX_SIZE];

        assert_ok(key_public_der(&der, &params));
        assert_int_equal(der.size, i2d_PUBKEY(key, &(uint8_t *){expected}));
        assert_memory_equal(der.data, expected, der.size);
        assert_string_equal(key_describe(&params, (char[KEY_DESCRIPTION_SIZE]){0}), samples[i].description);
        assert_int_equal(key_result_size(&params), samples[i].result_size);
        assert_int_equal(key_signs_jointly(&params), i == 0);
        key_params_write(&encoded, &params);
        assert_ok(read_back(&again, &encoded));
        assert_true(key_params_equal(&again, &params));
    }
}

TEST(a_roster_cannot_hold_a_bad_point_an_additive_curve_key_or_an_unknown_type)
{
    enum {
        NUMBER_END = 9,
        LENGTH_END = 11,
        POINT = 12
    };
    static const struct {
        size_t at;
        uint8_t flip;
        hermes_status status;
        const char *text;
    } changes[] = {
        {0, 0x03, HERMES_ERR_INVALID, "no additive mode"},
        {0, 0x30, HERMES_ERR_VERSION, "key type 2 is unknown"},
        {0, 0x10, HERMES_ERR_INVALID, "exponent"},
        {NUMBER_END, 1, HERMES_ERR_MALFORMED, "not a point"},
        {LENGTH_END, 1, HERMES_ERR_MALFORMED, "not a point"},
        {POINT, 4, HERMES_ERR_MALFORMED, "the public key"},
        {POINT, 2, HERMES_ERR_MALFORMED, "the public key"},
        {POINT, 3, HERMES_ERR_MALFORMED, "the public key"},
        {POINT + 40, 1, HERMES_ERR_MALFORMED, "the public key"},
    };

    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        struct key_params params = params_of(SAMPLE("p256"));
        AUTO_BUFFER struct hermes_buffer encoded = {0};
        key_params_write(&encoded, &params);
        encoded.data[changes[i].at] ^= changes[i].flip;
        assert_fails(read_back(&params, &encoded), changes[i].status, changes[i].text);
    }
}

static hermes_status input_of(uint8_t *x, struct operation operation, const struct key_params *params)
{
    CLEANUP(hashes_clear) struct hashes hashes = {0};
    AUTO_BUFFER struct hermes_buffer encoded = {0};

    operation_write(&encoded, &operation);
    TRY(operation_parse(&operation, hermes_buffer_bytes(&encoded)));
    return operation_input(x, &operation, params, &hashes);
}

#define ORDER "ffffffff00000000ffffffffffffffffbce6faada7179e84f3b9cac2fc632551"
#define ZEROS "000000000000000000000000000000000000000000000000000000000000"

TEST(a_digest_becomes_its_leftmost_256_bits_modulo_the_order)
{
    static const char *const cases[][2] = {
        {"abcd", ZEROS "abcd"},
        {"00", ZEROS "0000"},
        {ORDER, ZEROS "0000"},
        {ZEROS "1234" ORDER, ZEROS "1234"},
        {"ffffffff00000000ffffffffffffffffbce6faada7179e84f3b9cac2fc632556ff", ZEROS "0005"},
    };
    const struct key_params params = params_of(SAMPLE("p256"));
    uint8_t digest[DIGEST_MAX_SIZE + 1] = {0};
    uint8_t x[P256_SCALAR_SIZE];
    char hex[2 * sizeof x + 1];
    size_t size;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(sodium_hex2bin(digest, sizeof digest, cases[i][0], strlen(cases[i][0]), NULL, &size, NULL), 0);
        assert_ok(input_of(x, operation_for_digest(&params, HASH_NONE, HERMES_BYTES(digest, size)), &params));
        assert_string_equal(sodium_bin2hex(hex, sizeof hex, x, sizeof x), cases[i][1]);
    }
    assert_fails(input_of(x, operation_for_digest(&params, HASH_NONE, NO_BYTES), &params), HERMES_ERR_INVALID,
                 "1 to 64");
    assert_fails(input_of(x, operation_for_digest(&params, HASH_NONE, ARRAY_BYTES(digest)), &params),
                 HERMES_ERR_INVALID, "1 to 64");
}

TEST(a_client_that_may_only_serve_tls_gets_nothing_else_signed)
{
    const struct key_params params = params_of(SAMPLE("p256"));
    uint8_t message[130] = {0};
    uint8_t digest[SHA384_DIGEST_LENGTH];
    uint8_t x[P256_SCALAR_SIZE];
    struct operation operation = operation_for_handshake(&params, HASH_SHA384, ARRAY_BYTES(message));
    const struct operation any_digest = operation_for_digest(&params, HASH_SHA384, ARRAY_BYTES(digest));

    assert_int_equal(operation_permission(&operation), ALLOW_TLS);
    assert_int_equal(operation_permission(&any_digest), ALLOW_SIGN);
    assert_fails(input_of(x, operation, &params), HERMES_ERR_DENIED, "not from a TLS server");
    snprintf((char *)message, sizeof message, "%64sTLS 1.3, server CertificateVerify", "");
    assert_ok(input_of(x, operation, &params));
    assert_memory_equal(x, SHA384(message, sizeof message, digest), sizeof x);
    operation.hash = HASH_NONE;
    assert_int_equal(input_of(x, operation, &params), HERMES_ERR_INVALID);
}

TEST(an_operation_of_the_other_key_type_is_refused)
{
    const struct key_params rsa = params_of(SAMPLE("rsa-2048"));
    const struct key_params p256 = params_of(SAMPLE("p256"));
    uint8_t x[KEY_MAX_SIZE] = {0};

    for (enum operation_kind kind = OPERATION_PKCS1; kind <= OPERATION_TLS_ECDSA; kind++) {
        const struct operation operation = {kind, HASH_SHA256, HASH_SHA256, {x, 32}};
        bool ecdsa = kind >= OPERATION_ECDSA;
        assert_fails(input_of(x, operation, ecdsa ? &rsa : &p256), HERMES_ERR_INVALID,
                     ecdsa ? "an ECDSA operation, and the key is RSA-2048" : "an RSA operation, and the key is P-256");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_public_half_is_what_openssl_has),
        cmocka_unit_test(a_roster_cannot_hold_a_bad_point_an_additive_curve_key_or_an_unknown_type),
        cmocka_unit_test(a_digest_becomes_its_leftmost_256_bits_modulo_the_order),
        cmocka_unit_test(a_client_that_may_only_serve_tls_gets_nothing_else_signed),
        cmocka_unit_test(an_operation_of_the_other_key_type_is_refused),
    };

    return sodium_init() < 0 || cmocka_run_group_tests(tests, NULL, NULL);
}
