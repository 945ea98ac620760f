/* The entry point, and what the module says of itself, its one slot and its token. */
#include <string.h>

#include "output.h"
#include "session.h"

#define INTERFACE_VERSION \
    {                     \
        2, 40             \
    }
#define RELEASE                      \
    {                                \
        RELEASE_MAJOR, RELEASE_MINOR \
    }
#define MAKER "Hermes"
#define DESCRIPTION "Hermes split keys"

/* PKCS#11 pads with spaces, and has no terminator. */
#define SET_PADDED(field, text) memcpy(memset((field), ' ', sizeof(field)), (text), sizeof(text) - 1)

enum {
    PIN_MAX_SIZE = 255
};

CK_RV C_GetInfo(CK_INFO *info)
{
    AUTO(inventory_release) struct inventory *inventory = NULL;

    CK_TRY(inventory_current(&inventory));
    CK_REQUIRE(info, CKR_ARGUMENTS_BAD);
    *info = (CK_INFO){.cryptokiVersion = INTERFACE_VERSION, .libraryVersion = RELEASE};
    SET_PADDED(info->manufacturerID, MAKER);
    SET_PADDED(info->libraryDescription, DESCRIPTION);
    return CKR_OK;
}

CK_RV C_GetSlotList(__attribute__((unused)) CK_BBOOL only_with_token, CK_SLOT_ID *list, CK_ULONG *count)
{
    AUTO(inventory_release) struct inventory *inventory = NULL;

    CK_TRY(inventory_current(&inventory));
    CK_TRY(output_claim(list, count, inventory->count > 0));
    if (list && *count > 0)
        *list = SLOT_ID;
    return CKR_OK;
}

CK_RV C_GetSlotInfo(CK_SLOT_ID slot, CK_SLOT_INFO *info)
{
    AUTO(inventory_release) struct inventory *inventory = NULL;

    CK_TRY(inventory_in_slot(&inventory, slot));
    CK_REQUIRE(info, CKR_ARGUMENTS_BAD);
    *info = (CK_SLOT_INFO){.flags = CKF_TOKEN_PRESENT, .firmwareVersion = RELEASE};
    SET_PADDED(info->slotDescription, DESCRIPTION);
    SET_PADDED(info->manufacturerID, MAKER);
    return CKR_OK;
}

CK_RV C_GetTokenInfo(CK_SLOT_ID slot, CK_TOKEN_INFO *info)
{
    AUTO(inventory_release) struct inventory *inventory = NULL;

    CK_TRY(inventory_in_slot(&inventory, slot));
    CK_REQUIRE(info, CKR_ARGUMENTS_BAD);
    *info = (CK_TOKEN_INFO){
        .flags = CKF_TOKEN_INITIALIZED | CKF_USER_PIN_INITIALIZED | CKF_WRITE_PROTECTED,
        .ulMaxSessionCount = CK_EFFECTIVELY_INFINITE,
        .ulSessionCount = CK_UNAVAILABLE_INFORMATION,
        .ulMaxRwSessionCount = CK_EFFECTIVELY_INFINITE,
        .ulRwSessionCount = CK_UNAVAILABLE_INFORMATION,
        .ulMaxPinLen = PIN_MAX_SIZE,
        .ulTotalPublicMemory = CK_UNAVAILABLE_INFORMATION,
        .ulFreePublicMemory = CK_UNAVAILABLE_INFORMATION,
        .ulTotalPrivateMemory = CK_UNAVAILABLE_INFORMATION,
        .ulFreePrivateMemory = CK_UNAVAILABLE_INFORMATION,
        .firmwareVersion = RELEASE,
    };
    SET_PADDED(info->label, TOKEN_LABEL);
    SET_PADDED(info->manufacturerID, MAKER);
    SET_PADDED(info->model, "sharesd");
    SET_PADDED(info->serialNumber, "1");
    SET_PADDED(info->utcTime, "");
    return CKR_OK;
}

__attribute__((visibility("default"))) CK_RV C_GetFunctionList(CK_FUNCTION_LIST **list)
{
    /* clang-format off */
    static const CK_FUNCTION_LIST functions = {
        INTERFACE_VERSION,
        C_Initialize, C_Finalize, C_GetInfo, C_GetFunctionList, C_GetSlotList, C_GetSlotInfo, C_GetTokenInfo,
        C_GetMechanismList, C_GetMechanismInfo, C_InitToken, C_InitPIN, C_SetPIN, C_OpenSession, C_CloseSession,
        C_CloseAllSessions, C_GetSessionInfo, C_GetOperationState, C_SetOperationState, C_Login, C_Logout,
        C_CreateObject, C_CopyObject, C_DestroyObject, C_GetObjectSize, C_GetAttributeValue, C_SetAttributeValue,
        C_FindObjectsInit, C_FindObjects, C_FindObjectsFinal, C_EncryptInit, C_Encrypt, C_EncryptUpdate, C_EncryptFinal,
        C_DecryptInit, C_Decrypt, C_DecryptUpdate, C_DecryptFinal, C_DigestInit, C_Digest, C_DigestUpdate, C_DigestKey,
        C_DigestFinal, C_SignInit, C_Sign, C_SignUpdate, C_SignFinal, C_SignRecoverInit, C_SignRecover, C_VerifyInit,
        C_Verify, C_VerifyUpdate, C_VerifyFinal, C_VerifyRecoverInit, C_VerifyRecover, C_DigestEncryptUpdate,
        C_DecryptDigestUpdate, C_SignEncryptUpdate, C_DecryptVerifyUpdate, C_GenerateKey, C_GenerateKeyPair, C_WrapKey,
        C_UnwrapKey, C_DeriveKey, C_SeedRandom, C_GenerateRandom, C_GetFunctionStatus, C_CancelFunction,
        C_WaitForSlotEvent,
    };
    /* clang-format on */

    CK_REQUIRE(list, CKR_ARGUMENTS_BAD);
    *list = (CK_FUNCTION_LIST *)&functions;
    return CKR_OK;
}
