/* Signatures by a split key equal OpenSSL's by the whole one, and a signing client cannot choose its input. */
#include <openssl/rsa.h>

#include <hermes/clock.h>
#include <keytype/unpad.h>

#include "fixture.h"
#include "seeded.h"

static struct hashes hashes;
static uint8_t noise[KEY_MAX_SIZE];

static struct operation digest_operation(enum operation_kind kind, enum hash_id hash)
{
    return (struct operation){kind, hash, hash, HERMES_BYTES(noise, hash_size(hash))};
}

/* As a node does it, from the wire. */
static hermes_status input_of(uint8_t *x, const struct operation *operation, const struct test_key *key)
{
    AUTO_BUFFER struct hermes_buffer wire = {0};
    struct operation parsed;

    operation_write(&wire, operation);
    TRY(hermes_buffer_status(&wire));
    TRY(operation_parse(&parsed, hermes_buffer_bytes(&wire)));
    return operation_input(x, &parsed, &key->params, &hashes);
}

static EVP_PKEY_CTX *openssl_context(const struct test_key *key, const struct operation *operation,
                                     int (*init)(EVP_PKEY_CTX *))
{
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new(key->openssl, NULL);
    const EVP_MD *algorithm;

    assert_ok(hashes_get(&algorithm, &hashes, operation->hash));
    assert_int_equal(init(context), 1);
    assert_int_equal(EVP_PKEY_CTX_set_signature_md(context, algorithm), 1);
    if (operation->kind == OPERATION_PSS) {
        assert_int_equal(EVP_PKEY_CTX_set_rsa_padding(context, RSA_PKCS1_PSS_PADDING), 1);
        assert_int_equal(EVP_PKEY_CTX_set_rsa_mgf1_md_name(context, hash_name(operation->mask_hash), NULL), 1);
        assert_int_equal(EVP_PKEY_CTX_set_rsa_pss_saltlen(context, (int)operation->salt.size), 1);
    }
    return context;
}

static void openssl_sign(uint8_t *signature, const struct test_key *key, const struct operation *operation)
{
    AUTO(EVP_PKEY_CTX_free) EVP_PKEY_CTX *context = openssl_context(key, operation, EVP_PKEY_sign_init);
    size_t size = key->params.size;

    assert_int_equal(EVP_PKEY_sign(context, signature, &size, operation->data.data, operation->data.size), 1);
}

static void openssl_root(uint8_t *y, const struct test_key *key, const uint8_t *x)
{
    AUTO(EVP_PKEY_CTX_free) EVP_PKEY_CTX *context = EVP_PKEY_CTX_new(key->openssl, NULL);
    size_t size = key->params.size;

    assert_int_equal(EVP_PKEY_sign_init(context), 1);
    assert_int_equal(EVP_PKEY_CTX_set_rsa_padding(context, RSA_NO_PADDING), 1);
    assert_int_equal(EVP_PKEY_sign(context, y, &size, x, size), 1);
}

static void assert_every_subset_signs(const char *name, enum sharing_mode mode, unsigned limit, index_set members,
                                      unsigned threshold)
{
    static uint8_t partials[INDEX_MAX + 1][KEY_MAX_SIZE];
    AUTO(key_free) struct test_key *key = key_load(name, mode, limit);
    AUTO(sharing_free) struct sharing *split = sharing_split(key, members, threshold);
    AUTO(sharing_free) struct sharing *sharing = sharing_reshare(split, members, threshold);
    struct operation operation = digest_operation(OPERATION_PKCS1, HASH_SHA256);
    struct combiner_reply replies[INDEX_MAX + 1];
    uint8_t x[KEY_MAX_SIZE], expected[KEY_MAX_SIZE];

    openssl_sign(expected, key, &operation);
    assert_ok(input_of(x, &operation, key));
    foreach(index, members) replies[index] = sharing_reply(sharing, index, x, partials[index]);

    for (index_set subset = members; subset != 0; subset = (subset - 1) & members) {
        AUTO(combiner_free) struct combiner *combiner = NULL;
        uint8_t y[KEY_MAX_SIZE] = {0};
        assert_ok(combiner_new(&combiner, key->scheme, x));
        foreach(index, subset) assert_ok(combiner_add(combiner, &replies[index]));
        if (index_count(subset) < threshold) {
            assert_fails(combiner_solve(combiner, y, HERMES_NEVER), HERMES_ERR_NOT_FOUND, "too few");
            continue;
        }
        assert_ok(combiner_solve(combiner, y, HERMES_NEVER));
        assert_memory_equal(y, expected, key->params.size);
    }
}

TEST(every_subset_signs_as_openssl_does)
{
    static const char *const names[] = {"rsa-2048", "rsa-2048-e3",      "rsa-2049", "rsa-3071",
                                        "rsa-3072", "rsa-3072-3primes", "rsa-4096"};

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        assert_every_subset_signs(names[i], SHARING_THRESHOLD, INDEX_DEFAULT_LIMIT, first_members(3), 2);
        assert_every_subset_signs(names[i], SHARING_THRESHOLD, INDEX_DEFAULT_LIMIT, first_members(5), 3);
        assert_every_subset_signs(names[i], SHARING_ADDITIVE, INDEX_DEFAULT_LIMIT, first_members(3), 3);
    }
    assert_every_subset_signs("rsa-2048", SHARING_THRESHOLD, INDEX_MAX, 0xc0410005, 4);
    assert_every_subset_signs("rsa-2048-e3", SHARING_THRESHOLD, INDEX_MAX, 0xc0410005, 4);
    assert_every_subset_signs("rsa-8192", SHARING_THRESHOLD, INDEX_MAX, 0x80000101, 2);
}

/* PSS without a salt is deterministic too. */
TEST(every_hash_encodes_as_in_openssl)
{
    AUTO(key_free) struct test_key *key = key_load("rsa-2048", SHARING_THRESHOLD, INDEX_DEFAULT_LIMIT);
    uint8_t x[KEY_MAX_SIZE], expected[KEY_MAX_SIZE];

    for (enum hash_id hash = HASH_SHA1; hash <= HASH_SHA3_512; hash++)
        for (enum operation_kind kind = OPERATION_PKCS1; kind <= OPERATION_PSS; kind++) {
            struct operation operation = digest_operation(kind, hash);
            operation.mask_hash = HASH_ID_LIMIT - hash;
            openssl_sign(expected, key, &operation);
            assert_ok(input_of(x, &operation, key));
            expected_root(x, key, x);
            assert_memory_equal(x, expected, key->params.size);
        }
}

TEST(openssl_accepts_every_salt_length)
{
    static const char *const names[] = {"rsa-2048", "rsa-2049"};
    uint8_t x[KEY_MAX_SIZE], y[KEY_MAX_SIZE];

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        AUTO(key_free) struct test_key *key = key_load(names[i], SHARING_THRESHOLD, INDEX_DEFAULT_LIMIT);
        struct operation operation = digest_operation(OPERATION_PSS, HASH_SHA512);
        size_t limit = pss_salt_limit(&key->params, HASH_SHA512);
        assert_int_equal(limit, 256 - 64 - 2);
        for (size_t size = 0; size <= limit; size++) {
            operation.salt = HERMES_BYTES(noise + size, size);
            assert_ok(input_of(x, &operation, key));
            openssl_root(y, key, x);
            AUTO(EVP_PKEY_CTX_free) EVP_PKEY_CTX *context = openssl_context(key, &operation, EVP_PKEY_verify_init);
            assert_int_equal(EVP_PKEY_verify(context, y, key->params.size, noise, operation.data.size), 1);
        }
        operation.salt.size++;
        assert_fails(input_of(x, &operation, key), HERMES_ERR_INVALID, "does not fit");
    }
}

static void assert_name_is_known(const char *name, void *hash)
{
    assert_int_equal(hash_named(name), *(enum hash_id *)hash);
}

TEST(hashes_go_by_all_of_openssls_names)
{
    const EVP_MD *algorithm;

    for (enum hash_id hash = HASH_SHA1; hash <= HASH_SHA3_512; hash++) {
        assert_ok(hashes_get(&algorithm, &hashes, hash));
        assert_int_equal(EVP_MD_get_size(algorithm), hash_size(hash));
        assert_true(EVP_MD_names_do_all(algorithm, assert_name_is_known, &hash));
    }
    assert_int_equal(hash_named("MD5"), HASH_NONE);
    assert_int_equal(hash_named("MD5-SHA1"), HASH_NONE);
    assert_int_equal(hash_named("SHAKE256"), HASH_NONE);
}

TEST(signing_takes_only_a_digest_of_a_named_hash)
{
    AUTO(key_free) struct test_key *key = key_load("rsa-2048", SHARING_THRESHOLD, INDEX_DEFAULT_LIMIT);
    uint8_t x[KEY_MAX_SIZE];

    for (enum operation_kind kind = OPERATION_PKCS1; kind <= OPERATION_PSS; kind++)
        for (unsigned hash = 0; hash <= UINT8_MAX; hash++)
            for (size_t size = 0; size <= key->params.size; size++) {
                struct operation operation = {kind, hash, HASH_SHA256, HERMES_BYTES(noise, size)};
                bool allowed = hash >= HASH_SHA1 && hash <= HASH_SHA3_512 && size == hash_size(hash);
                assert_int_equal(input_of(x, &operation, key), allowed ? HERMES_OK : HERMES_ERR_INVALID);
            }

    struct operation unmasked = digest_operation(OPERATION_PSS, HASH_SHA256);
    unmasked.mask_hash = HASH_NONE;
    assert_fails(input_of(x, &unmasked, key), HERMES_ERR_INVALID, "none of SHA-1");
}

TEST(each_kind_needs_its_permission)
{
    static const enum permission needed[] = {ALLOW_DECRYPT, ALLOW_SIGN, ALLOW_SIGN, ALLOW_TLS,    ALLOW_TLS,
                                             ALLOW_DECRYPT, ALLOW_SIGN, ALLOW_TLS,  ALLOW_DECRYPT};
    struct operation operation;

    for (unsigned kind = 0; kind < COUNT_OF(needed); kind++)
        assert_int_equal(operation_permission(&(struct operation){.kind = kind}), needed[kind]);
    assert_fails(operation_parse(&operation, HERMES_BYTES("\x08\x00\x00", 3)), HERMES_ERR_VERSION, "operation 8");
}

TEST(the_wire_form_is_fixed)
{
    static const uint8_t expected[] = {2, 3, 1, 0, 1, 's', 0, 2, 'd', 'd'};
    struct operation operation = {OPERATION_PSS, HASH_SHA256, HASH_SHA1, HERMES_BYTES("dd", 2), HERMES_BYTES("s", 1)};
    AUTO_BUFFER struct hermes_buffer wire = {0};

    operation_write(&wire, &operation);
    assert_int_equal(wire.size, sizeof expected);
    assert_memory_equal(wire.data, expected, sizeof expected);
    hermes_write_u8(&wire, 0);
    for (size_t size = 0; size <= wire.size; size++)
        assert_int_equal(operation_parse(&operation, HERMES_BYTES(wire.data, size)),
                         size == sizeof expected ? HERMES_OK : HERMES_ERR_MALFORMED);
}

TEST(a_raw_input_must_be_a_residue)
{
    AUTO(key_free) struct test_key *key = key_load("rsa-2049", SHARING_THRESHOLD, INDEX_DEFAULT_LIMIT);
    uint8_t data[KEY_MAX_SIZE] = {0}, x[KEY_MAX_SIZE];
    size_t size = key->params.size;
    struct operation operation = {.kind = OPERATION_RAW, .data = HERMES_BYTES(data, size)};

    assert_fails(input_of(x, &operation, key), HERMES_ERR_INVALID, "above 0");
    memcpy(data, key->params.modulus, size);
    assert_fails(input_of(x, &operation, key), HERMES_ERR_INVALID, "below the modulus");
    data[size - 1]--;
    assert_ok(input_of(x, &operation, key));
    assert_memory_equal(x, data, size);
    operation.data.size--;
    assert_fails(input_of(x, &operation, key), HERMES_ERR_INVALID, "takes 257");
}

static void write_tls13(struct hermes_buffer *out, const char *context, size_t hash_length)
{
    hermes_buffer_truncate(out, 0);
    hermes_write_format(out, "%64s%s", "", context);
    hermes_write_u8(out, 0);
    hermes_write(out, noise, hash_length);
}

static void write_tls12(struct hermes_buffer *out, uint16_t curve, uint8_t form, uint8_t point_size)
{
    hermes_buffer_truncate(out, 0);
    hermes_write(out, noise, 64);
    hermes_write_u8(out, 3);
    hermes_write_u16(out, curve);
    hermes_write_u8(out, point_size);
    hermes_write_u8(out, form);
    hermes_write(out, noise, point_size - 1);
}

/* If it is allowed, it gives the input that its digest gives. */
static void assert_tls(const struct test_key *key, const struct hermes_buffer *message, bool allowed)
{
    uint8_t digest[DIGEST_MAX_SIZE], x[KEY_MAX_SIZE], expected[KEY_MAX_SIZE];

    assert_true(EVP_Digest(message->data, message->size, digest, NULL, EVP_sha384(), NULL));
    for (int pss = 0; pss <= 1; pss++) {
        struct operation operation = {pss ? OPERATION_PSS : OPERATION_PKCS1, HASH_SHA384, HASH_SHA384,
                                      HERMES_BYTES(digest, 48), HERMES_BYTES(noise, 48)};
        assert_ok(input_of(expected, &operation, key));
        operation.kind = pss ? OPERATION_TLS_PSS : OPERATION_TLS_PKCS1;
        operation.data = hermes_buffer_bytes(message);
        assert_int_equal(input_of(x, &operation, key), allowed ? HERMES_OK : HERMES_ERR_DENIED);
        if (allowed)
            assert_memory_equal(x, expected, key->params.size);
    }
}

TEST(a_tls_client_signs_only_server_handshakes)
{
    AUTO(key_free) struct test_key *key = key_load("rsa-2048", SHARING_THRESHOLD, INDEX_DEFAULT_LIMIT);
    AUTO_BUFFER struct hermes_buffer message = {0};

    for (size_t length = 0; length <= DIGEST_MAX_SIZE; length++) {
        write_tls13(&message, "TLS 1.3, server CertificateVerify", length);
        assert_tls(key, &message, length == 32 || length == 48);
    }
    write_tls13(&message, "TLS 1.3, server CertificateVerify", 32);
    message.data[63] = 0;
    assert_tls(key, &message, false);
    write_tls13(&message, "TLS 1.3, client CertificateVerify", 32);
    assert_tls(key, &message, false);
    write_tls13(&message, "TLS, server delegated credentials", 32);
    assert_tls(key, &message, false);

    write_tls12(&message, 29, 0x55, 32);
    assert_tls(key, &message, true);
    write_tls12(&message, 25, 4, 133);
    assert_tls(key, &message, true);
    hermes_write_u8(&message, 0);
    assert_tls(key, &message, false);
    write_tls12(&message, 23, 2, 65);
    assert_tls(key, &message, false);
    write_tls12(&message, 23, 4, 97);
    assert_tls(key, &message, false);
    write_tls12(&message, 256, 4, 65);
    assert_tls(key, &message, false);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_subset_signs_as_openssl_does),
        cmocka_unit_test(every_hash_encodes_as_in_openssl),
        cmocka_unit_test(openssl_accepts_every_salt_length),
        cmocka_unit_test(hashes_go_by_all_of_openssls_names),
        cmocka_unit_test(signing_takes_only_a_digest_of_a_named_hash),
        cmocka_unit_test(each_kind_needs_its_permission),
        cmocka_unit_test(the_wire_form_is_fixed),
        cmocka_unit_test(a_raw_input_must_be_a_residue),
        cmocka_unit_test(a_tls_client_signs_only_server_handshakes),
    };

    seed_randomness(1);
    randombytes_buf(noise, sizeof noise);
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    hashes_clear(&hashes);
    return failures;
}
