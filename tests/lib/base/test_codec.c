#include "unit.h"

#include <hermes/reader.h>

static const char encoded[] = "\x01\x02\x03\x04\x05\x06\x07\x08\x09\x0a\x0b\x0c\x0d\x0e\x0f\x00\x02hi\x00\x00\x00\x01!";

static hermes_status decode(struct hermes_bytes bytes)
{
    struct hermes_reader in = hermes_reader_of(bytes);
    char text[3];
    bool right = hermes_read_u8(&in) == 1;

    right &= hermes_read_u16(&in) == 0x0203;
    right &= hermes_read_u32(&in) == 0x04050607;
    right &= hermes_read_u64(&in) == 0x08090a0b0c0d0e0f;
    hermes_read_text(&in, text, sizeof text);
    right &= hermes_read_field32(&in).size == 1;
    TRY(hermes_reader_end(&in, "the sample"));
    assert_true(right);
    assert_string_equal(text, "hi");
    return HERMES_OK;
}

TEST(fields_are_big_endian_in_both_kinds_of_buffer)
{
    for (int secret = 0; secret <= 1; secret++) {
        AUTO_BUFFER struct hermes_buffer out = {.secret = secret};
        hermes_write_u8(&out, 1);
        hermes_write_u16(&out, 0x0203);
        hermes_write_u32(&out, 0x04050607);
        hermes_write_u64(&out, 0x08090a0b0c0d0e0f);
        hermes_write_text(&out, "hi");
        hermes_write_field32(&out, HERMES_BYTES("!", 1));
        assert_int_equal(out.size, sizeof encoded - 1);
        assert_memory_equal(out.data, encoded, out.size);
    }
}

TEST(only_the_exact_length_is_read)
{
    assert_ok(decode(HERMES_BYTES(encoded, sizeof encoded - 1)));
    assert_fails(decode(HERMES_BYTES(encoded, sizeof encoded)), HERMES_ERR_MALFORMED, "1 bytes too many");
    for (size_t size = 0; size < sizeof encoded - 1; size++)
        assert_fails(decode(HERMES_BYTES(encoded, size)), HERMES_ERR_MALFORMED, "the sample is cut short");
}

TEST(text_must_fit_and_hold_no_zero)
{
    const struct hermes_bytes inputs[] = {HERMES_BYTES("\x00\x03one", 5), HERMES_BYTES("\x00\x02o\x00", 4)};

    for (size_t i = 0; i < COUNT_OF(inputs); i++) {
        struct hermes_reader in = hermes_reader_of(inputs[i]);
        char text[3] = "xx";
        hermes_read_text(&in, text, sizeof text);
        assert_true(in.failed);
        assert_string_equal(text, "");
    }
}

TEST(an_overlong_field_fails_for_good)
{
    static const uint8_t long_field[UINT16_MAX + 1];
    AUTO_BUFFER struct hermes_buffer out = {0};

    hermes_write_field16(&out, HERMES_BYTES(long_field, sizeof long_field));
    hermes_write_u8(&out, 1);
    assert_int_equal(out.size, 0);
    assert_fails(hermes_buffer_status(&out), HERMES_ERR_LIMIT, "too long");
}

TEST(a_secret_buffer_keeps_its_contents_as_it_grows_and_wipes_what_it_drops)
{
    AUTO_BUFFER struct hermes_buffer out = {.secret = true};

    for (unsigned i = 0; i < 1000; i++)
        hermes_write_format(&out, "%03u", i);
    hermes_buffer_consume(&out, 2994);
    assert_memory_equal(out.data, "998999\0\0\0", 9);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fields_are_big_endian_in_both_kinds_of_buffer),
        cmocka_unit_test(only_the_exact_length_is_read),
        cmocka_unit_test(text_must_fit_and_hold_no_zero),
        cmocka_unit_test(an_overlong_field_fails_for_good),
        cmocka_unit_test(a_secret_buffer_keeps_its_contents_as_it_grows_and_wipes_what_it_drops),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
