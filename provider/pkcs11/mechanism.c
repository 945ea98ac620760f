#include "mechanism.h"

#include <string.h>

#include <keytype/rsa.h>

#include "output.h"

#define SIGNS (CKF_SIGN | CKF_VERIFY)
#define DECRYPTS (CKF_ENCRYPT | CKF_DECRYPT)
#define SIGNS_ON_A_CURVE (SIGNS | CKF_EC_F_P | CKF_EC_NAMEDCURVE | CKF_EC_UNCOMPRESS)

#define MECHANISMS_WITH(name, digest)                                    \
    {CKM_##name##_RSA_PKCS, FAMILY_PKCS1, SIGNS, HASH_##name},           \
        {CKM_##name##_RSA_PKCS_PSS, FAMILY_PSS, SIGNS, HASH_##name},     \
        {CKM_ECDSA_##name, FAMILY_ECDSA, SIGNS_ON_A_CURVE, HASH_##name}, \
    {                                                                    \
        digest, FAMILY_DIGEST, CKF_DIGEST, HASH_##name                   \
    }

/* Raw RSA does not sign, or programs would pad for themselves and so need a grant that decrypts. The digests are here
 * because Java asks a token for PSS only with those that it lists. */
static const struct mechanism {
    CK_MECHANISM_TYPE type;
    enum family family;
    CK_FLAGS flags;
    enum hash_id hash;
} MECHANISMS[] = {
    {CKM_RSA_PKCS, FAMILY_PKCS1, SIGNS | DECRYPTS},
    {CKM_RSA_PKCS_PSS, FAMILY_PSS, SIGNS},
    {CKM_RSA_PKCS_OAEP, FAMILY_OAEP, DECRYPTS},
    {CKM_RSA_X_509, FAMILY_RAW_RSA, DECRYPTS},
    {CKM_ECDSA, FAMILY_ECDSA, SIGNS_ON_A_CURVE},
    MECHANISMS_WITH(SHA1, CKM_SHA_1),
    MECHANISMS_WITH(SHA224, CKM_SHA224),
    MECHANISMS_WITH(SHA256, CKM_SHA256),
    MECHANISMS_WITH(SHA384, CKM_SHA384),
    MECHANISMS_WITH(SHA512, CKM_SHA512),
};

static const struct mechanism *mechanism_of(CK_MECHANISM_TYPE type)
{
    for (size_t i = 0; i < COUNT_OF(MECHANISMS); i++)
        if (MECHANISMS[i].type == type)
            return &MECHANISMS[i];
    return NULL;
}

CK_RV C_GetMechanismList(CK_SLOT_ID slot, CK_MECHANISM_TYPE *list, CK_ULONG *count)
{
    AUTO(inventory_release) struct inventory *inventory = NULL;

    CK_TRY(inventory_in_slot(&inventory, slot));
    CK_TRY(output_claim(list, count, COUNT_OF(MECHANISMS)));
    for (size_t i = 0; list && i < COUNT_OF(MECHANISMS); i++)
        list[i] = MECHANISMS[i].type;
    return CKR_OK;
}

CK_RV C_GetMechanismInfo(CK_SLOT_ID slot, CK_MECHANISM_TYPE type, CK_MECHANISM_INFO *info)
{
    AUTO(inventory_release) struct inventory *inventory = NULL;
    const struct mechanism *mechanism = mechanism_of(type);

    CK_TRY(inventory_in_slot(&inventory, slot));
    CK_REQUIRE(info, CKR_ARGUMENTS_BAD);
    CK_REQUIRE(mechanism, CKR_MECHANISM_INVALID);
    if (mechanism->family == FAMILY_DIGEST)
        *info = (CK_MECHANISM_INFO){0, 0, mechanism->flags};
    else if (mechanism->family == FAMILY_ECDSA)
        *info = (CK_MECHANISM_INFO){8 * P256_SCALAR_SIZE, 8 * P256_SCALAR_SIZE, CKF_HW | mechanism->flags};
    else
        *info = (CK_MECHANISM_INFO){KEY_MIN_BITS, KEY_MAX_BITS, CKF_HW | mechanism->flags};
    return CKR_OK;
}

/* ---- Parameters ---- */

static CK_RV copy_parameters(void *out, size_t size, const CK_MECHANISM *asked)
{
    CK_REQUIRE(asked->pParameter && asked->ulParameterLen == size, CKR_MECHANISM_PARAM_INVALID);
    memcpy(out, asked->pParameter, size);
    return CKR_OK;
}

static CK_RV choose_hashes(struct method *method, CK_MECHANISM_TYPE hash, CK_RSA_PKCS_MGF_TYPE mask)
{
    static const enum hash_id masks[] = {
        [CKG_MGF1_SHA1] = HASH_SHA1,     [CKG_MGF1_SHA224] = HASH_SHA224, [CKG_MGF1_SHA256] = HASH_SHA256,
        [CKG_MGF1_SHA384] = HASH_SHA384, [CKG_MGF1_SHA512] = HASH_SHA512,
    };
    const struct mechanism *digest = mechanism_of(hash);

    CK_REQUIRE(digest && digest->family == FAMILY_DIGEST, CKR_MECHANISM_PARAM_INVALID);
    CK_REQUIRE(!method->hashes_input || digest->hash == method->hash, CKR_MECHANISM_PARAM_INVALID);
    CK_REQUIRE(mask < COUNT_OF(masks) && masks[mask] != HASH_NONE, CKR_MECHANISM_PARAM_INVALID);
    method->hash = digest->hash;
    method->mask_hash = masks[mask];
    return CKR_OK;
}

static CK_RV choose_pss(struct method *method, const CK_MECHANISM *asked, const struct key_params *key)
{
    CK_RSA_PKCS_PSS_PARAMS pss;

    CK_TRY(copy_parameters(&pss, sizeof pss, asked));
    CK_TRY(choose_hashes(method, pss.hashAlg, pss.mgf));
    CK_REQUIRE(pss.sLen <= pss_salt_limit(key, method->hash), CKR_MECHANISM_PARAM_INVALID);
    method->salt_size = pss.sLen;
    return CKR_OK;
}

/* pkcs11-tool and others name no source when there is no label. */
static CK_RV choose_oaep(struct method *method, const CK_MECHANISM *asked)
{
    CK_RSA_PKCS_OAEP_PARAMS oaep;

    CK_TRY(copy_parameters(&oaep, sizeof oaep, asked));
    CK_TRY(choose_hashes(method, oaep.hashAlg, oaep.mgf));
    CK_REQUIRE(oaep.source == CKZ_DATA_SPECIFIED || (oaep.source == 0 && oaep.ulSourceDataLen == 0),
               CKR_MECHANISM_PARAM_INVALID);
    CK_REQUIRE(oaep.pSourceData || oaep.ulSourceDataLen == 0, CKR_MECHANISM_PARAM_INVALID);
    hermes_write(&method->label, oaep.pSourceData, oaep.ulSourceDataLen);
    return hermes_buffer_status(&method->label) == HERMES_OK ? CKR_OK : CKR_HOST_MEMORY;
}

CK_RV method_choose(struct method *out, const CK_MECHANISM *asked, enum purpose purpose, const struct key_params *key)
{
    static const CK_FLAGS needed[PURPOSES] = {
        [FOR_SIGNING] = CKF_SIGN,       [FOR_VERIFYING] = CKF_VERIFY, [FOR_ENCRYPTING] = CKF_ENCRYPT,
        [FOR_DECRYPTING] = CKF_DECRYPT, [FOR_DIGESTING] = CKF_DIGEST,
    };
    const struct mechanism *mechanism = mechanism_of(asked->mechanism);

    CK_REQUIRE(mechanism && mechanism->flags & needed[purpose], CKR_MECHANISM_INVALID);
    CK_REQUIRE(!key || key->type == (mechanism->family == FAMILY_ECDSA ? KEY_P256 : KEY_RSA),
               CKR_KEY_TYPE_INCONSISTENT);
    out->family = mechanism->family;
    out->hash = mechanism->hash;
    out->hashes_input = mechanism->hash != HASH_NONE;
    if (out->family == FAMILY_PSS)
        return choose_pss(out, asked, key);
    if (out->family == FAMILY_OAEP)
        return choose_oaep(out, asked);
    return asked->ulParameterLen == 0 ? CKR_OK : CKR_MECHANISM_PARAM_INVALID;
}
