#include <keytype/unpad.h>

#include "residue.h"

/* In secret memory. */
struct blinding {
    struct scheme *scheme;
    mp_limb_t unblinder[]; /* 1 / r */
};

DEFINE_AUTO(struct blinding, blinding_free)

/* 1 / r = t / (r t). With a uniform t, r t says nothing of r, so the fast inversion can have it. */
static hermes_status invert_secret(mp_limb_t *inverse, const struct scheme *scheme, const mp_limb_t *r)
{
    AUTO_SECRET mp_limb_t *t = hermes_secret_alloc(residue_size(scheme));

    REQUIRE_MEMORY(t);
    residue_random(t, scheme);
    TRY(hermes_modmul(scheme->rsa->modulus, inverse, r, t));
    ct_publish(inverse, residue_size(scheme));
    TRY(residue_invert_var(inverse, scheme));
    return hermes_modmul(scheme->rsa->modulus, inverse, inverse, t);
}

hermes_status blinding_new(struct blinding **out, uint8_t *x, struct scheme *scheme, struct hermes_bytes ciphertext)
{
    AUTO(blinding_free) struct blinding *blinding = hermes_secret_alloc(sizeof *blinding + residue_size(scheme));
    AUTO_SECRET mp_limb_t *r = hermes_secret_alloc(residue_size(scheme));
    AUTO_FREE mp_limb_t *c = malloc(residue_size(scheme));

    REQUIRE(blinding && r && c, HERMES_ERR_MEMORY, "out of memory");
    blinding->scheme = scheme_keep(scheme);
    hermes_limbs_from_bytes(c, scheme->rsa->limbs, ciphertext.data, ciphertext.size);
    REQUIRE(ciphertext.size <= scheme->params.size && residue_is_reduced(scheme, c), HERMES_ERR_INVALID,
            "the ciphertext is too large for this key");

    residue_random(r, scheme);
    if (mpn_zero_p(c, (mp_size_t)scheme->rsa->limbs))
        c[0] = 1; /* nodes refuse 0, whose root comes out anyway with an unblinder of 0 */
    else
        TRY(invert_secret(blinding->unblinder, scheme, r));
    TRY(residue_raise_to_e(r, scheme, r));
    TRY(hermes_modmul(scheme->rsa->modulus, c, c, r));
    ct_publish(c, residue_size(scheme));
    residue_write(x, scheme, c);
    *out = TAKE(blinding);
    return HERMES_OK;
}

void blinding_free(struct blinding *blinding)
{
    if (blinding)
        scheme_release(blinding->scheme);
    hermes_secret_free(blinding);
}

hermes_status blinding_remove(const struct blinding *blinding, uint8_t *block, const uint8_t *y)
{
    const struct scheme *scheme = blinding->scheme;
    AUTO_SECRET mp_limb_t *value = hermes_secret_alloc(residue_size(scheme));

    REQUIRE_MEMORY(value);
    residue_read(value, scheme, y);
    TRY(hermes_modmul(scheme->rsa->modulus, value, value, blinding->unblinder));
    residue_write(block, scheme, value);
    return HERMES_OK;
}
