#include <hermes/modexp.h>

#include <limits.h>

void hermes_limbs_from_bytes(mp_limb_t *out, size_t limbs, const unsigned char *bytes, size_t size)
{
    for (size_t i = 0; i < limbs; i++) {
        mp_limb_t limb = 0;
        for (unsigned shift = 0; shift < GMP_LIMB_BITS && size > 0; shift += CHAR_BIT)
            limb |= (mp_limb_t)bytes[--size] << shift;
        out[i] = limb;
    }
}

void hermes_limbs_to_bytes(unsigned char *out, size_t size, const mp_limb_t *value, size_t limbs)
{
    for (size_t i = 0; size > 0; i++) {
        mp_limb_t limb = i < limbs ? value[i] : 0;
        for (unsigned shift = 0; shift < GMP_LIMB_BITS && size > 0; shift += CHAR_BIT)
            out[--size] = (unsigned char)(limb >> shift);
    }
}
