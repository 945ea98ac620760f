/* Which TLS 1.2 key exchanges a grant of "tls" covers. */
#include <openssl/bn.h>

#include <hermes/bytes.h>
#include <keytype/operation.h>

#include "fixture.h"
#include "seeded.h"

#define TEXT(literal) HERMES_BYTES(literal, sizeof(literal) - 1)

enum {
    RANDOMS_SIZE = 64
};

static void write_random(struct hermes_buffer *out, size_t size)
{
    randombytes_buf(hermes_write_space(out, size), size);
}

static void write_dhe(struct hermes_buffer *out, BIGNUM *(*prime_of)(BIGNUM *), struct hermes_bytes generator)
{
    BIGNUM *prime = prime_of(NULL);
    uint8_t bytes[KEY_MAX_SIZE];
    size_t size = (size_t)BN_bn2bin(prime, bytes);

    BN_free(prime);
    hermes_buffer_truncate(out, 0);
    write_random(out, RANDOMS_SIZE);
    hermes_write_field16(out, HERMES_BYTES(bytes, size));
    hermes_write_field16(out, generator);
    hermes_write_u16(out, (uint16_t)size);
    write_random(out, size);
}

static void write_x25519(struct hermes_buffer *out)
{
    hermes_buffer_truncate(out, 0);
    write_random(out, RANDOMS_SIZE);
    write_bytes(out, TEXT("\x03\x00\x1d\x20"));
    write_random(out, 32);
}

static bool allowed(const struct hermes_buffer *message)
{
    return is_tls_server_message(hermes_buffer_bytes(message), NULL);
}

static bool allowed_with(struct hermes_buffer *message, struct hermes_bytes start)
{
    memcpy(message->data, start.data, start.size);
    return allowed(message);
}

TEST(only_a_standard_group_of_2048_bits_or_more_passes)
{
    AUTO_BUFFER struct hermes_buffer message = {0};

    write_dhe(&message, BN_get_rfc3526_prime_8192, TEXT("\x02"));
    assert_true(allowed(&message));
    assert_int_equal(message.size, TLS_MESSAGE_MAX_SIZE);
    write_dhe(&message, BN_get_rfc3526_prime_1536, TEXT("\x02"));
    assert_false(allowed(&message));
    write_dhe(&message, BN_get_rfc3526_prime_2048, TEXT("\x05"));
    assert_false(allowed(&message));
    write_dhe(&message, BN_get_rfc3526_prime_2048, TEXT("\x02\x02"));
    assert_false(allowed(&message));

    write_dhe(&message, BN_get_rfc3526_prime_2048, TEXT("\x02"));
    for (size_t at = RANDOMS_SIZE; at < message.size - 256; at++) {
        message.data[at] ^= 1;
        assert_false(allowed(&message));
        message.data[at] ^= 1;
    }
    size_t whole = message.size;
    hermes_write_u8(&message, 0);
    for (size_t size = 0; size <= message.size; size++)
        assert_int_equal(is_tls_server_message(HERMES_BYTES(message.data, size), NULL), size == whole);
}

TEST(a_dhe_message_is_never_one_asn1_element)
{
    AUTO_BUFFER struct hermes_buffer message = {0};

    write_dhe(&message, BN_get_rfc3526_prime_2048, TEXT("\x02"));
    assert_int_equal(message.size, 0x247);
    assert_false(allowed_with(&message, TEXT("\x30\x82\x02\x43")));
    assert_false(allowed_with(&message, TEXT("\x31\x82\x02\x43")));
    assert_false(allowed_with(&message, TEXT("\x30\x8a\0\0\0\0\0\0\0\0\x02\x3b")));
    assert_false(allowed_with(&message, TEXT("\x3f\x80\x10\x82\x02\x41")));
    assert_true(allowed_with(&message, TEXT("\x30\x82\x02\x42")));
    assert_true(allowed_with(&message, TEXT("\x30\x82\x02\x44")));
    assert_true(allowed_with(&message, TEXT("\x30\x80")));
    memset(message.data + message.size - 2, 0, 2);
    assert_false(allowed(&message));
}

TEST(an_ecdhe_message_is_never_a_request_a_certificate_or_a_crl)
{
    AUTO_BUFFER struct hermes_buffer message = {0};

    write_x25519(&message);
    assert_false(allowed_with(&message, TEXT("\x30\x62\x02\x01\x00\x30\x10")));
    assert_false(allowed_with(&message, TEXT("\x30\x62\xa0\x03\x02\x01\x02")));
    assert_false(allowed_with(&message, TEXT("\x30\x62\x30\x0d\x06\x09")));
    assert_false(allowed_with(&message, TEXT("\x30\x81\x61\x1f\x02\x81\x02\x01\x01\x30\x80")));
    assert_true(allowed_with(&message, TEXT("\x30\x61\x02\x01\x00\x30\x10")));
}

/* Even those whose first two bytes span the message, as one client's in 65536 do. Each fails about 1 in 10^5. */
TEST(honest_randoms_pass)
{
    AUTO_BUFFER struct hermes_buffer message = {0};
    unsigned refused = 0;

    for (int i = 0; i < 100000; i++) {
        write_x25519(&message);
        assert_true(allowed(&message));
        refused += !allowed_with(&message, TEXT("\x30\x62"));
    }
    assert_in_range(refused, 0, 6);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_standard_group_of_2048_bits_or_more_passes),
        cmocka_unit_test(a_dhe_message_is_never_one_asn1_element),
        cmocka_unit_test(an_ecdhe_message_is_never_a_request_a_certificate_or_a_crl),
        cmocka_unit_test(honest_randoms_pass),
    };

    seed_randomness(1);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
