#include <openssl/err.h>
#include <openssl/pem.h>
#include <sodium.h>

#include <hermes/file.h>

#include "key_file/membership.h"
#include "world.h"

#define SAMPLE TESTS_DIR "/samples/key-file-1.pem"
#define P256_SAMPLE TESTS_DIR "/samples/key-file-1-p256.pem"
#define ORDINARY TESTS_DIR "/samples/keys/rsa-2048.pem"
#define CERTIFICATE "-----BEGIN CERTIFICATE-----\nMIIB\n-----END CERTIFICATE-----\n"

DEFINE_AUTO(BIO, BIO_free_all)
DEFINE_AUTO(PKCS8_PRIV_KEY_INFO, PKCS8_PRIV_KEY_INFO_free)

static void append_file(struct hermes_buffer *out, const char *path)
{
    assert_ok(hermes_file_read(path, KEY_FILE_MAX_SIZE, out));
    require(out->data, "%s is empty", path);
}

static struct hermes_buffer der_of(const char *path)
{
    AUTO(key_file_free) struct key_file *file = NULL;
    struct hermes_buffer der = {0};

    assert_ok(key_file_read(&file, path));
    assert_ok(key_file_encode(&der, file));
    return der;
}

static void append_sample(struct hermes_buffer *out, const char *newline)
{
    AUTO_BUFFER struct hermes_buffer pem = {0};

    append_file(&pem, SAMPLE);
    for (size_t i = 0; i < pem.size; i++)
        pem.data[i] == '\n' ? hermes_write_format(out, "%s", newline) : hermes_write_u8(out, pem.data[i]);
}

static void assert_same(struct hermes_buffer a, struct hermes_buffer b)
{
    assert_int_equal(a.size, b.size);
    assert_memory_equal(a.data, b.data, a.size);
}

static hermes_status parse(struct hermes_bytes contents)
{
    AUTO(key_file_free) struct key_file *file = NULL;

    return key_file_parse(&file, contents);
}

TEST(the_stored_sample_opens_whole)
{
    AUTO(key_file_free) struct key_file *file = NULL;
    AUTO(key_free) struct test_key *rsa = key_load("rsa-2048", SHARING_THRESHOLD, INDEX_DEFAULT_LIMIT);
    AUTO_BUFFER struct hermes_buffer stored = {0};
    AUTO_BUFFER struct hermes_buffer written = {0};

    assert_ok(key_file_read(&file, SAMPLE));
    const struct roster *roster = file->membership.roster;
    assert_true(key_params_equal(&roster->params, &rsa->params));
    assert_string_equal(roster->name, "web");
    assert_true(roster->threshold == 2 && roster->count == 3);
    assert_string_equal(roster->members[0].addresses, "localhost:7001");
    assert_int_equal(file->membership.floor_roster->count, 2);
    assert_string_equal(file->client, "www");
    assert_int_equal(file->permissions, ALLOW_SIGN | ALLOW_DECRYPT);
    assert_int_equal(file->deadline_ms, 1500);
    assert_string_equal(file->resolutions[0].numeric, "127.0.0.1:7001");

    append_file(&stored, SAMPLE);
    assert_ok(key_file_encode_pem(&written, file));
    assert_same(written, stored);
}

TEST(the_stored_p256_sample_opens_whole)
{
    AUTO(key_file_free) struct key_file *file = NULL;
    AUTO_BUFFER struct hermes_buffer stored = {0};
    AUTO_BUFFER struct hermes_buffer written = {0};

    assert_ok(key_file_read(&file, P256_SAMPLE));
    assert_int_equal(file->membership.roster->params.type, KEY_P256);
    assert_memory_equal(file->membership.roster->params.point, "\x04\xdc\xd1\xa9\x0c\xa1\x63\x98", 8);
    append_file(&stored, P256_SAMPLE);
    assert_ok(key_file_encode_pem(&written, file));
    assert_same(written, stored);
}

static void assert_pkcs8_without_a_key(const char *path, int expected_algorithm)
{
    AUTO(BIO_free_all) BIO *in = BIO_new_file(path, "r");
    AUTO(PKCS8_PRIV_KEY_INFO_free) PKCS8_PRIV_KEY_INFO *info = PEM_read_bio_PKCS8_PRIV_KEY_INFO(in, NULL, NULL, NULL);
    const ASN1_OBJECT *algorithm = NULL;

    assert_true(info && PKCS8_pkey_get0(&algorithm, NULL, NULL, NULL, info));
    assert_int_equal(OBJ_obj2nid(algorithm), expected_algorithm);
    assert_null(EVP_PKCS82PKEY(info));
    ERR_clear_error();
}

TEST(openssl_sees_pkcs8_for_the_type_but_no_key_of_its_own)
{
    assert_pkcs8_without_a_key(SAMPLE, NID_rsaEncryption);
    assert_pkcs8_without_a_key(P256_SAMPLE, NID_X9_62_id_ecPublicKey);
}

/* The checksum does not cover the header, by which the provider chooses a key manager. */
TEST(the_header_must_name_the_type_of_the_key)
{
    static const uint8_t RSA_PREAMBLE[] = "\x02\x01\x00\x30\x0d\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x01\x01\x05";
    const size_t key_offset = 28;
    AUTO_BUFFER struct hermes_buffer p256 = der_of(P256_SAMPLE);
    AUTO_BUFFER struct hermes_buffer mixed = {0};

    hermes_write_u16(&mixed, 0x3082);
    hermes_write_u16(&mixed, (uint16_t)(sizeof RSA_PREAMBLE + p256.size - key_offset));
    hermes_write(&mixed, RSA_PREAMBLE, sizeof RSA_PREAMBLE);
    hermes_write(&mixed, p256.data + key_offset, p256.size - key_offset);
    assert_int_equal(key_file_type(hermes_buffer_bytes(&p256)), KEY_P256);
    assert_int_equal(key_file_type(hermes_buffer_bytes(&mixed)), KEY_RSA);
    assert_fails(parse(hermes_buffer_bytes(&mixed)), HERMES_ERR_MALFORMED, "names another type of key");
}

TEST(files_as_users_keep_them_read_alike_and_are_rewritten_in_place)
{
    static const struct {
        const char *before, *newline, *after;
    } FORMS[] = {
        {"", "\r\n", ""},
        {"\xef\xbb\xbf", "\n", ""},
        {"# web, for www\n\n" CERTIFICATE, "\n", CERTIFICATE},
        {"    ", " \t\n\n    ", ""},
        {"", "\r", ""},
        {"", " ", ""},
    };
    AUTO_BUFFER struct hermes_buffer clean = der_of(SAMPLE);

    for (size_t i = 0; i < COUNT_OF(FORMS); i++) {
        AUTO_BUFFER struct hermes_buffer text = {0};
        AUTO_BUFFER struct hermes_buffer der = {0};
        AUTO_BUFFER struct hermes_buffer rewritten = {0};
        AUTO(key_file_free) struct key_file *file = NULL;

        hermes_write_format(&text, "%s", FORMS[i].before);
        append_sample(&text, FORMS[i].newline);
        append_file(&text, ORDINARY);
        hermes_write_format(&text, "%s", FORMS[i].after);
        assert_ok(key_file_parse(&file, hermes_buffer_bytes(&text)));
        assert_ok(key_file_encode(&der, file));
        assert_same(der, clean);

        assert_ok(key_file_substitute(&rewritten, hermes_buffer_bytes(&text), file));
        assert_ok(parse(hermes_buffer_bytes(&rewritten)));
        if (strchr(FORMS[i].newline, '\n') && !strchr(FORMS[i].newline, ' '))
            assert_same(rewritten, text);
    }
}

static void assert_damage_is_noticed(const char *path)
{
    AUTO_BUFFER struct hermes_buffer der = der_of(path);

    assert_ok(parse(hermes_buffer_bytes(&der)));
    for (size_t i = 0; i < der.size; i++) {
        const char *reason = i < KEY_FILE_HEAD_SIZE ? "key file" : "the key file is damaged";

        assert_fails(parse(HERMES_BYTES(der.data, i)), HERMES_ERR_MALFORMED, reason);
        der.data[i] ^= 0x10;
        assert_int_not_equal(parse(hermes_buffer_bytes(&der)), HERMES_OK);
        assert_non_null(strstr(hermes_error_message(), reason));
        der.data[i] ^= 0x10;
    }
}

TEST(no_changed_or_missing_byte_goes_unnoticed)
{
    assert_damage_is_noticed(SAMPLE);
    assert_damage_is_noticed(P256_SAMPLE);
}

TEST(other_files_are_told_apart)
{
    AUTO_BUFFER struct hermes_buffer text = {0};
    struct key_file *file = NULL;

    assert_fails(key_file_read(&file, ORDINARY), HERMES_ERR_MALFORMED, "rsa-2048.pem: this is an ordinary private key");
    assert_fails(key_file_read(&file, "/dev/zero"), HERMES_ERR_LIMIT, "/dev/zero");
    assert_fails(parse(HERMES_BYTES(CERTIFICATE, strlen(CERTIFICATE))), HERMES_ERR_MALFORMED, "not a Hermes key file");
    append_file(&text, SAMPLE);
    assert_fails(parse(HERMES_BYTES(text.data, text.size / 2)), HERMES_ERR_MALFORMED, "cut short");
    append_sample(&text, "\n");
    assert_fails(parse(hermes_buffer_bytes(&text)), HERMES_ERR_MALFORMED, "two Hermes keys");
    text.data[100] = '!';
    assert_fails(parse(hermes_buffer_bytes(&text)), HERMES_ERR_MALFORMED, "not valid base64");
}

TEST(a_later_format_asks_for_an_upgrade)
{
    static const char MAGIC[] = "hermes key file";
    AUTO_BUFFER struct hermes_buffer der = der_of(SAMPLE);
    uint8_t *body = memmem(der.data, der.size, MAGIC, sizeof MAGIC);
    uint8_t *checksum = der.data + der.size - HASH_SIZE;

    body[sizeof MAGIC + 1] = 2;
    crypto_generichash(checksum, HASH_SIZE, body, (size_t)(checksum - body), NULL, 0);
    assert_fails(parse(hermes_buffer_bytes(&der)), HERMES_ERR_VERSION, "has format 2");
}

TEST(host_names_are_looked_up_again_and_tried_before_the_signed_numbers)
{
    AUTO(key_file_free) struct key_file *file = NULL;
    struct hermes_address addresses[MEMBER_ADDRESSES_MAX];
    char text[HERMES_ADDRESS_TEXT_SIZE];

    assert_ok(key_file_read(&file, SAMPLE));
    snprintf(file->resolutions[0].numeric, ADDRESS_LIST_SIZE, "127.0.0.8:7001");
    assert_ok(key_file_resolve(file));
    size_t count = member_addresses(addresses, &file->membership.roster->members[0], file);
    assert_in_range(count, 2, 3);
    assert_string_equal(hermes_address_format(&addresses[0], text), "127.0.0.1:7001");
    assert_string_equal(hermes_address_format(&addresses[count - 1], text), "127.0.0.9:7001");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_stored_sample_opens_whole),
        cmocka_unit_test(the_stored_p256_sample_opens_whole),
        cmocka_unit_test(openssl_sees_pkcs8_for_the_type_but_no_key_of_its_own),
        cmocka_unit_test(the_header_must_name_the_type_of_the_key),
        cmocka_unit_test(files_as_users_keep_them_read_alike_and_are_rewritten_in_place),
        cmocka_unit_test(no_changed_or_missing_byte_goes_unnoticed),
        cmocka_unit_test(other_files_are_told_apart),
        cmocka_unit_test(a_later_format_asks_for_an_upgrade),
        cmocka_unit_test(host_names_are_looked_up_again_and_tried_before_the_signed_numbers),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
