/* What the token does not do. PKCS#11 wants a function for each all the same. */
#include "session.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

#define REFUSE(name, result, ...)                       \
    CK_RV name(CK_SESSION_HANDLE handle, ##__VA_ARGS__) \
    {                                                   \
        return refuse(handle, result);                  \
    }
#define WRITES(name, ...) REFUSE(name, CKR_TOKEN_WRITE_PROTECTED, __VA_ARGS__)
#define LACKS(name, ...) REFUSE(name, CKR_FUNCTION_NOT_SUPPORTED, __VA_ARGS__)

#define INPUT CK_BYTE *in, CK_ULONG size
#define OUTPUT CK_BYTE *out, CK_ULONG *out_size
#define TEMPLATE CK_ATTRIBUTE *attributes, CK_ULONG count
#define METHOD CK_MECHANISM *mechanism, CK_OBJECT_HANDLE key

static CK_RV refuse(CK_SESSION_HANDLE handle, CK_RV result)
{
    AUTO(inventory_release) struct inventory *inventory = NULL;

    CK_TRY(inventory_of_session(&inventory, handle));
    return result;
}

CK_RV C_InitToken(CK_SLOT_ID slot, INPUT, CK_UTF8CHAR *label)
{
    AUTO(inventory_release) struct inventory *inventory = NULL;

    CK_TRY(inventory_in_slot(&inventory, slot));
    return CKR_TOKEN_WRITE_PROTECTED;
}

CK_RV C_WaitForSlotEvent(CK_FLAGS flags, CK_SLOT_ID *slot, void *reserved)
{
    AUTO(inventory_release) struct inventory *inventory = NULL;

    CK_TRY(inventory_current(&inventory));
    return flags & CKF_DONT_BLOCK ? CKR_NO_EVENT : CKR_FUNCTION_NOT_SUPPORTED;
}

WRITES(C_InitPIN, INPUT)
WRITES(C_SetPIN, INPUT, CK_UTF8CHAR *new_pin, CK_ULONG new_size)
WRITES(C_CreateObject, TEMPLATE, CK_OBJECT_HANDLE *made)
WRITES(C_CopyObject, CK_OBJECT_HANDLE object, TEMPLATE, CK_OBJECT_HANDLE *made)
WRITES(C_DestroyObject, CK_OBJECT_HANDLE object)
WRITES(C_SetAttributeValue, CK_OBJECT_HANDLE object, TEMPLATE)
WRITES(C_GenerateKey, CK_MECHANISM *mechanism, TEMPLATE, CK_OBJECT_HANDLE *made)
WRITES(C_GenerateKeyPair, CK_MECHANISM *mechanism, TEMPLATE, CK_ATTRIBUTE *private_attributes, CK_ULONG private_count,
       CK_OBJECT_HANDLE *public_half, CK_OBJECT_HANDLE *private_half)
WRITES(C_UnwrapKey, METHOD, INPUT, TEMPLATE, CK_OBJECT_HANDLE *made)
WRITES(C_DeriveKey, METHOD, TEMPLATE, CK_OBJECT_HANDLE *made)

LACKS(C_WrapKey, METHOD, CK_OBJECT_HANDLE wrapped, OUTPUT)
LACKS(C_GetOperationState, OUTPUT)
LACKS(C_SetOperationState, INPUT, CK_OBJECT_HANDLE encryption_key, CK_OBJECT_HANDLE authentication_key)
LACKS(C_EncryptUpdate, INPUT, OUTPUT)
LACKS(C_EncryptFinal, OUTPUT)
LACKS(C_DecryptUpdate, INPUT, OUTPUT)
LACKS(C_DecryptFinal, OUTPUT)
LACKS(C_DigestKey, CK_OBJECT_HANDLE key)
LACKS(C_SignRecoverInit, METHOD)
LACKS(C_SignRecover, INPUT, OUTPUT)
LACKS(C_VerifyRecoverInit, METHOD)
LACKS(C_VerifyRecover, INPUT, OUTPUT)
LACKS(C_DigestEncryptUpdate, INPUT, OUTPUT)
LACKS(C_DecryptDigestUpdate, INPUT, OUTPUT)
LACKS(C_SignEncryptUpdate, INPUT, OUTPUT)
LACKS(C_DecryptVerifyUpdate, INPUT, OUTPUT)

REFUSE(C_SeedRandom, CKR_RANDOM_NO_RNG, INPUT)
REFUSE(C_GenerateRandom, CKR_RANDOM_NO_RNG, CK_BYTE *out, CK_ULONG size)
REFUSE(C_GetFunctionStatus, CKR_FUNCTION_NOT_PARALLEL)
REFUSE(C_CancelFunction, CKR_FUNCTION_NOT_PARALLEL)

/* NOLINTEND(misc-unused-parameters) */
