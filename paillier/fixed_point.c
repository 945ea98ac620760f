/* Signed fixed-point values, as text and as plaintexts. */
#include <string.h>

#include "key.h"

/* Adding 2^63 turns a signed value into an unsigned one without a branch on its sign. */
static const mp_limb_t sign_offset = (mp_limb_t)1 << 63;

hermes_status paillier_encode_signed(const struct paillier_public *key, uint8_t *plaintext, int64_t value)
{
    AUTO_WORKSPACE struct workspace space = {0};
    struct number modulus = number_of_integer(key->plain_modulus);
    struct number raised =
        paillier_num_add(&space, modulus, paillier_num_small(&space, (mp_limb_t)value + sign_offset));
    struct number residue = paillier_num_sub(&space, raised, paillier_num_small(&space, sign_offset));

    number_write(plaintext, paillier_plaintext_size(key), paillier_num_mod(&space, residue, modulus));
    return space.status;
}

hermes_status paillier_decode_signed(const struct paillier_public *key, int64_t *value, const uint8_t *plaintext)
{
    AUTO_WORKSPACE struct workspace space = {0};
    struct number residue = paillier_num_read(&space, plaintext, paillier_plaintext_size(key));
    struct number raised = paillier_num_add(&space, residue, paillier_num_small(&space, sign_offset));
    struct number reduced = paillier_num_mod(&space, raised, number_of_integer(key->plain_modulus));
    bool fits = paillier_num_equal(&space, reduced, paillier_num_resize(&space, reduced, 1));

    TRY(space.status);
    REQUIRE(fits, HERMES_ERR_LIMIT, "the value does not fit 64 bits");
    *value = (int64_t)(reduced.limbs[0] - sign_offset);
    return HERMES_OK;
}

static bool append_digit(int64_t *value, int digit)
{
    return !__builtin_mul_overflow(*value, 10, value) && !__builtin_add_overflow(*value, digit, value);
}

hermes_status paillier_fixed_parse(const char *text, unsigned decimals, int64_t *value)
{
    static const char digits[] = "0123456789";
    int sign = *text == '-' ? -1 : 1;
    const char *whole = text + (*text == '-' || *text == '+');
    size_t whole_size = strspn(whole, digits);
    const char *fraction = whole + whole_size + (whole[whole_size] == '.');
    size_t fraction_size = strspn(fraction, digits);

    REQUIRE(decimals <= PAILLIER_MAX_DECIMALS, HERMES_ERR_LIMIT, "at most %d decimals are supported",
            PAILLIER_MAX_DECIMALS);
    REQUIRE(whole_size + fraction_size > 0 && !fraction[fraction_size], HERMES_ERR_MALFORMED, "not a number");
    while (fraction_size > 0 && fraction[fraction_size - 1] == '0')
        fraction_size--;
    REQUIRE(fraction_size <= decimals, HERMES_ERR_LIMIT, "too many digits: %zu decimals, where %u are allowed",
            fraction_size, decimals);

    int64_t result = 0;
    bool fits = true;
    for (size_t i = 0; fits && i < whole_size; i++)
        fits = append_digit(&result, sign * (whole[i] - '0'));
    for (size_t i = 0; fits && i < decimals; i++)
        fits = append_digit(&result, i < fraction_size ? sign * (fraction[i] - '0') : 0);
    REQUIRE(fits, HERMES_ERR_LIMIT, "out of range");
    *value = result;
    return HERMES_OK;
}
