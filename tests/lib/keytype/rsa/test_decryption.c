/* Blinding and unpadding, against OpenSSL and stored vectors. */
#include <jansson.h>
#include <openssl/rsa.h>

#include <keytype/unpad.h>

#include "fixture.h"
#include "seeded.h"

DEFINE_AUTO(struct blinding, blinding_free)

enum {
    TLS_1_2 = 0x0303,
    TLS_1_0 = 0x0301
};

static struct hashes hashes;
static uint8_t noise[KEY_MAX_SIZE];
static struct test_key *key;

static void decrypt(uint8_t *block, const struct sharing *sharing, struct hermes_bytes ciphertext)
{
    AUTO(blinding_free) struct blinding *blinding = NULL;
    uint8_t x[KEY_MAX_SIZE];

    assert_ok(blinding_new(&blinding, x, sharing->key->scheme, ciphertext));
    sharing_root(block, sharing, random_subset(sharing->shape.members, sharing->shape.threshold), x);
    assert_ok(blinding_remove(blinding, block, block));
}

static void assert_holds(const uint8_t *block, size_t size, struct hermes_bytes message, size_t block_size)
{
    assert_int_equal(size, message.size);
    assert_memory_equal(block, message.data, size);
    assert_true(sodium_is_zero(block + size, block_size - size));
}

/* OpenSSL's padding of the message: OAEP, or PKCS#1 v1.5 if oaep is NULL. */
static void openssl_block(uint8_t *block, const struct oaep_params *oaep, struct hermes_bytes message)
{
    AUTO(EVP_PKEY_CTX_free) EVP_PKEY_CTX *context = EVP_PKEY_CTX_new(key->openssl, NULL);
    uint8_t ciphertext[KEY_MAX_SIZE];
    size_t size = key->params.size;

    assert_int_equal(EVP_PKEY_encrypt_init(context), 1);
    if (oaep) {
        assert_int_equal(EVP_PKEY_CTX_set_rsa_padding(context, RSA_PKCS1_OAEP_PADDING), 1);
        assert_int_equal(EVP_PKEY_CTX_set_rsa_oaep_md_name(context, hash_name(oaep->hash), NULL), 1);
        assert_int_equal(EVP_PKEY_CTX_set_rsa_mgf1_md_name(context, hash_name(oaep->mask_hash), NULL), 1);
        void *label = OPENSSL_memdup(oaep->label.data, oaep->label.size);
        assert_int_equal(EVP_PKEY_CTX_set0_rsa_oaep_label(context, label, (int)oaep->label.size), 1);
    }
    assert_int_equal(EVP_PKEY_encrypt(context, ciphertext, &size, message.data, message.size), 1);
    assert_int_equal(EVP_PKEY_decrypt_init(context), 1);
    assert_int_equal(EVP_PKEY_CTX_set_rsa_padding(context, RSA_NO_PADDING), 1);
    assert_int_equal(EVP_PKEY_decrypt(context, block, &size, ciphertext, size), 1);
}

static struct hermes_bytes hex_field(uint8_t out[KEY_MAX_SIZE], const json_t *object, const char *name)
{
    const char *hex = json_string_value(json_object_get(object, name));
    size_t size;

    require(hex && sodium_hex2bin(out, KEY_MAX_SIZE, hex, strlen(hex), NULL, &size, NULL) == 0, "bad %s", name);
    return HERMES_BYTES(out, size);
}

TEST(blinding_hides_the_ciphertext_and_comes_off)
{
    AUTO(sharing_free) struct sharing *sharing = sharing_split(key, first_members(3), 2);
    uint8_t ciphertext[KEY_MAX_SIZE + 1] = {0}, first[KEY_MAX_SIZE], second[KEY_MAX_SIZE];
    struct hermes_bytes bytes = HERMES_BYTES(ciphertext, key->params.size);
    AUTO(blinding_free) struct blinding *one = NULL;
    AUTO(blinding_free) struct blinding *two = NULL;
    struct blinding *none;

    for (int round = 0; round < 20; round++) {
        expected_root(first, key, ciphertext);
        decrypt(second, sharing, bytes);
        assert_memory_equal(first, second, bytes.size);
        random_input(ciphertext, key);
    }
    assert_ok(blinding_new(&one, first, key->scheme, bytes));
    assert_ok(blinding_new(&two, second, key->scheme, bytes));
    assert_memory_not_equal(first, ciphertext, bytes.size);
    assert_memory_not_equal(first, second, bytes.size);

    assert_fails(blinding_new(&none, first, key->scheme, HERMES_BYTES(key->params.modulus, bytes.size)),
                 HERMES_ERR_INVALID, "too large");
    assert_fails(blinding_new(&none, first, key->scheme, HERMES_BYTES(ciphertext, bytes.size + 1)), HERMES_ERR_INVALID,
                 "too large");
}

TEST(oaep_opens_what_openssl_pads)
{
    uint8_t block[KEY_MAX_SIZE];
    size_t size;

    for (enum hash_id hash = HASH_SHA1; hash <= HASH_SHA3_512; hash++) {
        struct oaep_params oaep = {hash, HASH_ID_LIMIT - hash, HERMES_BYTES("a long label", hash)};
        size_t longest = key->params.size - 2 * hash_size(hash) - 2;
        size_t lengths[] = {0, 1, randombytes_uniform(longest), longest};
        for (size_t i = 0; i < COUNT_OF(lengths); i++) {
            struct hermes_bytes message = HERMES_BYTES(noise, lengths[i]);
            openssl_block(block, &oaep, message);
            assert_ok(unpad_oaep(block, &size, &key->params, &oaep, &hashes));
            assert_holds(block, size, message, key->params.size);
        }
    }
}

static void xor_with_mask(uint8_t *data, size_t size, const uint8_t *seed, size_t seed_size)
{
    uint8_t input[KEY_MAX_SIZE + 4] = {0}, mask[crypto_hash_sha256_BYTES];

    memcpy(input, seed, seed_size);
    for (size_t i = 0; i < size; i++) {
        input[seed_size + 3] = (uint8_t)(i / sizeof mask);
        crypto_hash_sha256(mask, input, seed_size + 4);
        data[i] ^= mask[i % sizeof mask];
    }
}

/* Pads an empty message, after XORing the byte at `position` with `change`. */
static hermes_status try_damaged_oaep(size_t position, uint8_t change)
{
    struct oaep_params oaep = {HASH_SHA256, HASH_SHA256};
    size_t seed_size = crypto_hash_sha256_BYTES, db_size = key->params.size - seed_size - 1;
    uint8_t block[KEY_MAX_SIZE] = {0}, *seed = block + 1, *db = seed + seed_size;
    size_t size = 1;

    crypto_hash_sha256(db, noise, 0);
    db[db_size - 1] = 1;
    block[position] ^= change;
    xor_with_mask(db, db_size, seed, seed_size);
    xor_with_mask(seed, seed_size, db, db_size);
    hermes_status status = unpad_oaep(block, &size, &key->params, &oaep, &hashes);
    assert_holds(block, size, HERMES_BYTES("", 0), key->params.size);
    return status;
}

TEST(every_oaep_fault_looks_the_same)
{
    for (size_t position = 0; position < key->params.size; position++) {
        if (position >= 1 && position <= crypto_hash_sha256_BYTES)
            assert_ok(try_damaged_oaep(position, 2)); /* any seed is a good one */
        else
            assert_fails(try_damaged_oaep(position, 2), HERMES_ERR_VERIFY, "OAEP decryption failed");
    }
    assert_fails(try_damaged_oaep(key->params.size - 1, 1), HERMES_ERR_VERIFY, "OAEP decryption failed");
}

TEST(oaep_opens_the_published_vectors)
{
    json_auto_t *vectors = json_load_file(TESTS_DIR "/../../shared/vectors/rsa-oaep-2048.json", 0, NULL);
    const json_t *cases = json_object_get(vectors, "cases");
    uint8_t ciphertext[KEY_MAX_SIZE], message[KEY_MAX_SIZE], block[KEY_MAX_SIZE];
    mpz_t p, q;
    size_t size;

    if (!vectors)
        skip();
    mpz_init_set_str(p, json_string_value(json_object_get(vectors, "p")), 16);
    mpz_init_set_str(q, json_string_value(json_object_get(vectors, "q")), 16);
    AUTO(key_free) struct test_key *published = key_of_primes(p, q, RSA_F4);
    AUTO(sharing_free) struct sharing *sharing = sharing_split(published, first_members(5), 3);
    mpz_clears(p, q, NULL);
    assert_int_not_equal(json_array_size(cases), 0);
    for (size_t i = 0; i < json_array_size(cases); i++) {
        decrypt(block, sharing, hex_field(ciphertext, json_array_get(cases, i), "ciphertext"));
        assert_ok(unpad_oaep(block, &size, &published->params, &(struct oaep_params){HASH_SHA1, HASH_SHA1}, &hashes));
        assert_holds(block, size, hex_field(message, json_array_get(cases, i), "message"), published->params.size);
    }
}

TEST(pkcs1_opens_every_length_that_openssl_pads)
{
    uint8_t block[KEY_MAX_SIZE];
    size_t size;

    for (size_t length = 0; length <= key->params.size - RSA_PKCS1_PADDING_SIZE; length++) {
        struct hermes_bytes message = HERMES_BYTES(noise, length);
        openssl_block(block, NULL, message);
        assert_ok(unpad_pkcs1(block, &size, &key->params, HERMES_BYTES(noise, key->params.size), noise));
        assert_holds(block, size, message, key->params.size);
    }
}

static void check_rejection_sample(const json_t *sample)
{
    const char *name = json_string_value(json_object_get(sample, "name"));
    const json_t *cases = json_object_get(sample, "cases");
    AUTO(key_free) struct test_key *owner = key_load(name, SHARING_THRESHOLD, INDEX_DEFAULT_LIMIT);
    AUTO(sharing_free) struct sharing *sharing = sharing_split(owner, first_members(3), 2);
    uint8_t secret[KEY_MAX_SIZE], bytes[KEY_MAX_SIZE], expected[KEY_MAX_SIZE], block[KEY_MAX_SIZE];
    size_t size;

    rejection_ciphertext(bytes, &owner->params);
    decrypt(block, sharing, HERMES_BYTES(bytes, owner->params.size));
    rejection_secret(secret, &owner->params, block);
    assert_memory_equal(secret, hex_field(expected, sample, "rejection_secret").data, REJECTION_SECRET_SIZE);

    hex_field(secret, sample, "hash_of_d");
    assert_int_not_equal(json_array_size(cases), 0);
    for (size_t i = 0; i < json_array_size(cases); i++) {
        struct hermes_bytes ciphertext = hex_field(bytes, json_array_get(cases, i), "ciphertext");
        decrypt(block, sharing, ciphertext);
        assert_ok(unpad_pkcs1(block, &size, &owner->params, ciphertext, secret));
        assert_holds(block, size, hex_field(expected, json_array_get(cases, i), "message"), owner->params.size);
    }
}

TEST(implicit_rejection_gives_the_stored_messages)
{
    json_auto_t *samples = json_load_file(TESTS_DIR "/samples/implicit-rejection.json", 0, NULL);
    const json_t *keys = json_object_get(samples, "keys");

    assert_int_not_equal(json_array_size(keys), 0);
    for (size_t i = 0; i < json_array_size(keys); i++)
        check_rejection_sample(json_array_get(keys, i));
}

/* Whether the premaster comes out. If not, what does must differ every time. */
static bool premaster_passes(unsigned version, size_t length, size_t zeroed_position, unsigned other_version)
{
    uint8_t message[PREMASTER_SIZE + 1] = {version >> 8, version & 0xff}, block[KEY_MAX_SIZE], again[KEY_MAX_SIZE];

    memcpy(message + 2, noise, sizeof message - 2);
    openssl_block(block, NULL, HERMES_BYTES(message, length));
    block[zeroed_position] = 0;
    memcpy(again, block, sizeof block);
    assert_ok(unpad_premaster(block, &key->params, TLS_1_2, other_version));
    assert_ok(unpad_premaster(again, &key->params, TLS_1_2, other_version));
    assert_true(sodium_is_zero(block + PREMASTER_SIZE, key->params.size - PREMASTER_SIZE));
    if (memcmp(block, again, PREMASTER_SIZE) != 0)
        return false;
    assert_memory_equal(block, message, PREMASTER_SIZE);
    return true;
}

TEST(a_bad_premaster_becomes_a_random_one)
{
    assert_true(premaster_passes(TLS_1_2, PREMASTER_SIZE, 0, 0));
    assert_true(premaster_passes(TLS_1_0, PREMASTER_SIZE, 0, TLS_1_0));
    assert_false(premaster_passes(TLS_1_0, PREMASTER_SIZE, 0, 0));
    assert_false(premaster_passes(0, PREMASTER_SIZE, 0, 0));
    assert_false(premaster_passes(TLS_1_2, PREMASTER_SIZE - 1, 0, 0));
    assert_false(premaster_passes(TLS_1_2, PREMASTER_SIZE + 1, 0, 0));
    for (size_t position = 1; position < key->params.size - PREMASTER_SIZE - 1; position++)
        assert_false(premaster_passes(TLS_1_2, PREMASTER_SIZE, position, 0));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blinding_hides_the_ciphertext_and_comes_off),
        cmocka_unit_test(oaep_opens_what_openssl_pads),
        cmocka_unit_test(every_oaep_fault_looks_the_same),
        cmocka_unit_test(oaep_opens_the_published_vectors),
        cmocka_unit_test(pkcs1_opens_every_length_that_openssl_pads),
        cmocka_unit_test(implicit_rejection_gives_the_stored_messages),
        cmocka_unit_test(a_bad_premaster_becomes_a_random_one),
    };

    seed_randomness(1);
    randombytes_buf(noise, sizeof noise);
    noise[5] = 0; /* a message may hold what looks like a separator */
    noise[6] = 1;
    key = key_load("rsa-2049", SHARING_THRESHOLD, INDEX_DEFAULT_LIMIT);
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    key_free(key);
    hashes_clear(&hashes);
    return failures;
}
