/* The return values of the specification. SoftHSM runs the cases named any_token_ too, as a check on our reading. */
#include "token_host.h"

enum {
    NO_SUCH_HANDLE = 987654,
    RSA_SIZE = 256
};

static uint8_t in[BLOCK_MAX * 4], out[BLOCK_MAX];

#define ROOM(size) (&(CK_ULONG){size})

static CK_RV sign_with(CK_MECHANISM *mechanism, CK_OBJECT_HANDLE key, size_t size)
{
    CK_TRY(IN_SESSION(C_SignInit, mechanism, key));
    return IN_SESSION(C_Sign, in, size, out, ROOM(sizeof out));
}

static void start_signing(void)
{
    assert_done(IN_SESSION(C_SignInit, MECHANISM(CKM_SHA256_RSA_PKCS), rsa.private_half));
}

static void assert_signing_has_ended(void)
{
    assert_returns(IN_SESSION(C_Sign, in, 1, out, ROOM(sizeof out)), CKR_OPERATION_NOT_INITIALIZED);
}

static CK_SESSION_INFO session_info(void)
{
    CK_SESSION_INFO info;

    assert_done(IN_SESSION(C_GetSessionInfo, &info));
    return info;
}

static CK_RV any_mutex_call(__attribute__((unused)) void *mutex)
{
    return CKR_OK;
}

static CK_RV create_mutex(void **mutex)
{
    *mutex = NULL;
    return CKR_OK;
}

TEST(any_token_is_initialized_once)
{
    CK_FUNCTION_LIST *module = token.module;

    assert_returns(module->C_Initialize(NULL), CKR_CRYPTOKI_ALREADY_INITIALIZED);
    assert_returns(module->C_Finalize(in), CKR_ARGUMENTS_BAD);
    assert_done(module->C_Finalize(NULL));
    assert_returns(module->C_Finalize(NULL), CKR_CRYPTOKI_NOT_INITIALIZED);
    assert_returns(module->C_GetInfo(&(CK_INFO){0}), CKR_CRYPTOKI_NOT_INITIALIZED);
    assert_returns(module->C_GetSlotList(CK_TRUE, NULL, ROOM(0)), CKR_CRYPTOKI_NOT_INITIALIZED);
    assert_returns(sign_with(MECHANISM(CKM_RSA_PKCS), rsa.private_half, 1), CKR_CRYPTOKI_NOT_INITIALIZED);
    assert_returns(module->C_Initialize(&(CK_C_INITIALIZE_ARGS){.pReserved = in}), CKR_ARGUMENTS_BAD);
    assert_returns(module->C_Initialize(&(CK_C_INITIALIZE_ARGS){.LockMutex = any_mutex_call}), CKR_ARGUMENTS_BAD);
    assert_done(module->C_Initialize(&(CK_C_INITIALIZE_ARGS){.flags = CKF_OS_LOCKING_OK}));
    assert_returns(IN_SESSION(C_CloseSession), CKR_SESSION_HANDLE_INVALID);
}

TEST(any_token_checks_slots_and_lists)
{
    CK_SLOT_ID slot = session_info().slotID;
    CK_MECHANISM_TYPE one;
    CK_ULONG count = 0;

    assert_returns(token.module->C_GetSlotList(CK_TRUE, &one, &count), CKR_BUFFER_TOO_SMALL);
    assert_true(count > 0);
    assert_returns(token.module->C_GetSlotList(CK_TRUE, NULL, NULL), CKR_ARGUMENTS_BAD);
    count = 1;
    assert_returns(token.module->C_GetMechanismList(slot, &one, &count), CKR_BUFFER_TOO_SMALL);
    assert_true(count > 1);
    assert_returns(token.module->C_GetMechanismInfo(slot, CKM_SKIPJACK_CBC64, &(CK_MECHANISM_INFO){0}),
                   CKR_MECHANISM_INVALID);
    assert_returns(token.module->C_GetSlotInfo(NO_SUCH_HANDLE, &(CK_SLOT_INFO){0}), CKR_SLOT_ID_INVALID);
    assert_returns(token.module->C_GetTokenInfo(NO_SUCH_HANDLE, &(CK_TOKEN_INFO){0}), CKR_SLOT_ID_INVALID);
    assert_returns(token.module->C_GetTokenInfo(slot, NULL), CKR_ARGUMENTS_BAD);
    assert_returns(token.module->C_OpenSession(NO_SUCH_HANDLE, CKF_SERIAL_SESSION, NULL, NULL, &one),
                   CKR_SLOT_ID_INVALID);
    assert_returns(token.module->C_OpenSession(slot, 0, NULL, NULL, &one), CKR_SESSION_PARALLEL_NOT_SUPPORTED);
    assert_returns(token.module->C_OpenSession(slot, CKF_SERIAL_SESSION, NULL, NULL, NULL), CKR_ARGUMENTS_BAD);
}

TEST(any_token_logs_out_with_the_last_session)
{
    CK_SLOT_ID slot = session_info().slotID;

    assert_int_equal(session_info().state, CKS_RO_USER_FUNCTIONS);
    assert_returns(IN_SESSION(C_Login, CKU_USER, (CK_UTF8CHAR *)PIN, strlen(PIN)), CKR_USER_ALREADY_LOGGED_IN);
    assert_returns(IN_SESSION(C_Login, CKU_CONTEXT_SPECIFIC, (CK_UTF8CHAR *)PIN, strlen(PIN)),
                   CKR_OPERATION_NOT_INITIALIZED);
    start_signing();
    assert_done(IN_SESSION(C_CloseSession));
    assert_returns(IN_SESSION(C_Sign, in, 1, out, ROOM(sizeof out)), CKR_SESSION_HANDLE_INVALID);
    assert_done(token.module->C_OpenSession(slot, CKF_SERIAL_SESSION | CKF_RW_SESSION, NULL, NULL, &token.session));
    assert_int_equal(session_info().state, CKS_RW_PUBLIC_SESSION);
    assert_done(token.module->C_CloseAllSessions(slot));
    assert_returns(IN_SESSION(C_GetSessionInfo, &(CK_SESSION_INFO){0}), CKR_SESSION_HANDLE_INVALID);
}

TEST(any_token_searches_in_order)
{
    CK_ATTRIBUTE label = {CKA_LABEL, (void *)"p256", 4};
    CK_OBJECT_HANDLE found[8];
    CK_ULONG count;

    assert_returns(IN_SESSION(C_FindObjects, found, 1, &count), CKR_OPERATION_NOT_INITIALIZED);
    assert_returns(IN_SESSION(C_FindObjectsFinal), CKR_OPERATION_NOT_INITIALIZED);
    assert_done(IN_SESSION(C_FindObjectsInit, &label, 1));
    assert_returns(IN_SESSION(C_FindObjectsInit, &label, 1), CKR_OPERATION_ACTIVE);
    assert_returns(IN_SESSION(C_FindObjects, found, 1, NULL), CKR_ARGUMENTS_BAD);
    for (CK_ULONG turn = 0; turn < 3; turn++) {
        assert_done(IN_SESSION(C_FindObjects, found + turn, turn == 0 ? 1 : 4, &count));
        assert_int_equal(count, turn < 2);
    }
    assert_int_not_equal(found[0], found[1]);
    assert_done(IN_SESSION(C_FindObjectsFinal));
    assert_int_equal(caller_find(&token, CKO_PRIVATE_KEY, "p25"), CK_INVALID_HANDLE);
}

TEST(any_token_gives_each_attribute_that_it_can)
{
    CK_ATTRIBUTE wanted[] = {{CKA_PRIVATE_EXPONENT, out, sizeof out},
                             {CKA_SERIAL_NUMBER, out, sizeof out},
                             {CKA_MODULUS, out, RSA_SIZE - 1},
                             {CKA_MODULUS},
                             {CKA_LABEL, out, sizeof out}};
    const CK_RV alone[] = {CKR_ATTRIBUTE_SENSITIVE, CKR_ATTRIBUTE_TYPE_INVALID, CKR_BUFFER_TOO_SMALL, CKR_OK, CKR_OK};
    const CK_ULONG sizes[] = {CK_UNAVAILABLE_INFORMATION, CK_UNAVAILABLE_INFORMATION, CK_UNAVAILABLE_INFORMATION,
                              RSA_SIZE, 3};

    for (size_t i = 0; i < COUNT_OF(wanted); i++) {
        CK_ATTRIBUTE one = wanted[i];

        assert_returns(IN_SESSION(C_GetAttributeValue, rsa.private_half, &one, 1), alone[i]);
    }
    assert_int_not_equal(IN_SESSION(C_GetAttributeValue, rsa.private_half, wanted, COUNT_OF(wanted)), CKR_OK);
    for (size_t i = 0; i < COUNT_OF(wanted); i++)
        assert_int_equal(wanted[i].ulValueLen, sizes[i]);
    assert_returns(IN_SESSION(C_GetAttributeValue, p256.private_half, &(CK_ATTRIBUTE){CKA_VALUE}, 1),
                   CKR_ATTRIBUTE_SENSITIVE);
    assert_returns(IN_SESSION(C_GetAttributeValue, NO_SUCH_HANDLE, wanted, 1), CKR_OBJECT_HANDLE_INVALID);
    assert_returns(IN_SESSION(C_GetAttributeValue, CK_INVALID_HANDLE, wanted, 1), CKR_OBJECT_HANDLE_INVALID);
    assert_returns(IN_SESSION(C_GetAttributeValue, rsa.private_half, NULL, 1), CKR_ARGUMENTS_BAD);
}

TEST(any_token_goes_on_after_a_length_or_a_short_buffer)
{
    struct block expected;
    CK_ULONG size = 0;

    assert_true(sign_text(&expected, rsa.original, "SHA256", NO_OPTIONS, TEXT));
    assert_signing_has_ended();
    start_signing();
    assert_returns(IN_SESSION(C_SignInit, MECHANISM(CKM_RSA_PKCS), rsa.private_half), CKR_OPERATION_ACTIVE);
    assert_done(IN_SESSION(C_Sign, (CK_BYTE *)TEXT, strlen(TEXT), NULL, &size));
    assert_int_equal(size--, RSA_SIZE);
    assert_returns(IN_SESSION(C_Sign, (CK_BYTE *)TEXT, strlen(TEXT), out, &size), CKR_BUFFER_TOO_SMALL);
    assert_done(IN_SESSION(C_Sign, (CK_BYTE *)TEXT, strlen(TEXT), out, &size));
    assert_memory_equal(out, expected.data, RSA_SIZE);
    assert_signing_has_ended();

    start_signing();
    for (const char *at = TEXT; *at; at++)
        assert_done(IN_SESSION(C_SignUpdate, (CK_BYTE *)at, 1));
    assert_done(IN_SESSION(C_SignFinal, NULL, &size));
    assert_returns(IN_SESSION(C_SignFinal, in, ROOM(1)), CKR_BUFFER_TOO_SMALL);
    assert_done(IN_SESSION(C_SignFinal, in, &size));
    assert_memory_equal(in, expected.data, RSA_SIZE);
    assert_returns(IN_SESSION(C_SignUpdate, in, 1), CKR_OPERATION_NOT_INITIALIZED);
    assert_returns(IN_SESSION(C_SignFinal, out, &size), CKR_OPERATION_NOT_INITIALIZED);
}

TEST(any_token_rejects_wrong_signatures)
{
    assert_done(sign_with(MECHANISM(CKM_ECDSA), p256.private_half, 32));
    assert_done(IN_SESSION(C_VerifyInit, MECHANISM(CKM_ECDSA), p256.public_half));
    assert_returns(IN_SESSION(C_Verify, in, 32, out, 63), CKR_SIGNATURE_LEN_RANGE);
    out[40] ^= 1;
    assert_done(IN_SESSION(C_VerifyInit, MECHANISM(CKM_ECDSA), p256.public_half));
    assert_returns(IN_SESSION(C_Verify, in, 32, out, 64), CKR_SIGNATURE_INVALID);
    assert_returns(IN_SESSION(C_Verify, in, 32, out, 64), CKR_OPERATION_NOT_INITIALIZED);
    assert_returns(sign_with(MECHANISM(CKM_SKIPJACK_CBC64), rsa.private_half, 1), CKR_MECHANISM_INVALID);
    assert_returns(sign_with(MECHANISM(CKM_RSA_PKCS), rsa.public_half, 1), CKR_KEY_FUNCTION_NOT_PERMITTED);
}

TEST(every_other_failure_ends_the_operation)
{
    start_signing();
    assert_returns(IN_SESSION(C_Sign, NULL, 1, out, ROOM(sizeof out)), CKR_ARGUMENTS_BAD);
    assert_signing_has_ended();
    start_signing();
    assert_returns(IN_SESSION(C_Sign, in, 1, NULL, NULL), CKR_ARGUMENTS_BAD);
    assert_signing_has_ended();
    start_signing();
    assert_returns(IN_SESSION(C_SignUpdate, NULL, 1), CKR_ARGUMENTS_BAD);
    assert_signing_has_ended();
    start_signing();
    assert_done(IN_SESSION(C_SignUpdate, NULL, 0));
    assert_returns(IN_SESSION(C_Sign, in, 1, out, ROOM(sizeof out)), CKR_OPERATION_ACTIVE);
    assert_signing_has_ended();
    start_signing();
    assert_done(IN_SESSION(C_SignInit, NULL, CK_INVALID_HANDLE));
    assert_signing_has_ended();
    assert_returns(IN_SESSION(C_SignInit, NULL, rsa.private_half), CKR_ARGUMENTS_BAD);

    assert_returns(sign_with(MECHANISM(CKM_RSA_PKCS), rsa.private_half, RSA_SIZE - 10), CKR_DATA_LEN_RANGE);
    assert_returns(sign_with(MECHANISM(CKM_ECDSA), p256.private_half, 0), CKR_DATA_LEN_RANGE);
    assert_returns(sign_with(MECHANISM(CKM_ECDSA), p256.private_half, sizeof in), CKR_DATA_LEN_RANGE);
    assert_signing_has_ended();

    struct block ciphertext = {.size = RSA_SIZE - 1};
    struct block message;
    assert_returns(token_decrypt(&message, MECHANISM(CKM_RSA_PKCS), rsa.private_half, ciphertext),
                   CKR_ENCRYPTED_DATA_LEN_RANGE);
    memset(ciphertext.data, 0xff, ++ciphertext.size);
    assert_returns(token_decrypt(&message, MECHANISM(CKM_RSA_PKCS), rsa.private_half, ciphertext),
                   CKR_ENCRYPTED_DATA_INVALID);
    assert_returns(IN_SESSION(C_Decrypt, in, RSA_SIZE, out, ROOM(sizeof out)), CKR_OPERATION_NOT_INITIALIZED);
    assert_done(IN_SESSION(C_EncryptInit, MECHANISM(CKM_RSA_PKCS), rsa.public_half));
    assert_returns(IN_SESSION(C_Encrypt, in, RSA_SIZE - 10, out, ROOM(sizeof out)), CKR_DATA_LEN_RANGE);
    assert_int_equal(ERR_peek_error(), 0);
}

TEST(keys_and_parameters_must_fit_the_mechanism)
{
    CK_RSA_PKCS_PSS_PARAMS wrong_pss[] = {
        {CKM_SHA384, CKG_MGF1_SHA256},          {CKM_MD5, CKG_MGF1_SHA256},
        {CKM_SHA256_RSA_PKCS, CKG_MGF1_SHA256}, {CKM_SHA256, 0},
        {CKM_SHA256, CKG_MGF1_SHA224 + 1},      {CKM_SHA256, CKG_MGF1_SHA256, RSA_SIZE - 33},
        {CKM_SHA256, CKG_MGF1_SHA256, ~0UL}};
    CK_RSA_PKCS_OAEP_PARAMS wrong_oaep[] = {{CKM_SHA256, CKG_MGF1_SHA256, 0, in, 1},
                                            {CKM_SHA256, CKG_MGF1_SHA256, CKZ_DATA_SPECIFIED, NULL, 1}};

    for (size_t i = 0; i < COUNT_OF(wrong_pss); i++)
        assert_returns(sign_with(MECHANISM_WITH(CKM_SHA256_RSA_PKCS_PSS, wrong_pss[i]), rsa.private_half, 1),
                       CKR_MECHANISM_PARAM_INVALID);
    for (size_t i = 0; i < COUNT_OF(wrong_oaep); i++)
        assert_returns(IN_SESSION(C_DecryptInit, MECHANISM_WITH(CKM_RSA_PKCS_OAEP, wrong_oaep[i]), rsa.private_half),
                       CKR_MECHANISM_PARAM_INVALID);
    assert_returns(sign_with(MECHANISM_WITH(CKM_RSA_PKCS_PSS, wrong_pss[0]), rsa.private_half, 32), CKR_DATA_LEN_RANGE);
    assert_returns(sign_with(MECHANISM(CKM_RSA_PKCS_PSS), rsa.private_half, 32), CKR_MECHANISM_PARAM_INVALID);
    assert_returns(sign_with(MECHANISM_WITH(CKM_RSA_PKCS_PSS, out), rsa.private_half, 32), CKR_MECHANISM_PARAM_INVALID);
    assert_returns(sign_with(MECHANISM_WITH(CKM_ECDSA, out), p256.private_half, 32), CKR_MECHANISM_PARAM_INVALID);
    assert_returns(sign_with(MECHANISM(CKM_RSA_X_509), rsa.private_half, RSA_SIZE), CKR_MECHANISM_INVALID);
    assert_returns(sign_with(MECHANISM(CKM_ECDSA), rsa.private_half, 32), CKR_KEY_TYPE_INCONSISTENT);
    assert_returns(sign_with(MECHANISM(CKM_RSA_PKCS), p256.private_half, 32), CKR_KEY_TYPE_INCONSISTENT);
    assert_returns(sign_with(MECHANISM(CKM_RSA_PKCS), NO_SUCH_HANDLE, 32), CKR_KEY_HANDLE_INVALID);
    assert_returns(sign_with(MECHANISM(CKM_RSA_PKCS), caller_find(&token, CKO_CERTIFICATE, "rsa"), 32),
                   CKR_KEY_HANDLE_INVALID);
    assert_returns(IN_SESSION(C_DigestInit, MECHANISM(CKM_ECDSA)), CKR_MECHANISM_INVALID);
    assert_signing_has_ended();
}

TEST(nothing_is_written_and_no_pin_is_needed)
{
    CK_ATTRIBUTE extractable = {CKA_EXTRACTABLE, &(CK_BBOOL){CK_TRUE}, 1};
    CK_OBJECT_HANDLE made;

    assert_done(token.module->C_OpenSession(0, CKF_SERIAL_SESSION | CKF_RW_SESSION, NULL, NULL, &token.session));
    assert_returns(IN_SESSION(C_SetAttributeValue, rsa.private_half, &extractable, 1), CKR_TOKEN_WRITE_PROTECTED);
    assert_returns(IN_SESSION(C_CopyObject, rsa.private_half, &extractable, 1, &made), CKR_TOKEN_WRITE_PROTECTED);
    assert_returns(IN_SESSION(C_DestroyObject, rsa.private_half), CKR_TOKEN_WRITE_PROTECTED);
    assert_returns(token.module->C_DestroyObject(NO_SUCH_HANDLE, rsa.private_half), CKR_SESSION_HANDLE_INVALID);
    assert_returns(token.module->C_InitToken(0, in, 4, in), CKR_TOKEN_WRITE_PROTECTED);
    assert_returns(
        IN_SESSION(C_WrapKey, MECHANISM(CKM_RSA_PKCS), rsa.public_half, p256.private_half, out, ROOM(sizeof out)),
        CKR_FUNCTION_NOT_SUPPORTED);
    assert_done(IN_SESSION(C_GetAttributeValue, rsa.private_half, &extractable, 1));
    assert_false(*(CK_BBOOL *)extractable.pValue);

    assert_done(IN_SESSION(C_Logout));
    assert_returns(IN_SESSION(C_Logout), CKR_USER_NOT_LOGGED_IN);
    assert_done(sign_with(MECHANISM(CKM_SHA256_RSA_PKCS), rsa.private_half, 0));
    assert_returns(IN_SESSION(C_Login, CKU_SO, NULL, 0), CKR_USER_TYPE_INVALID);
    assert_done(IN_SESSION(C_Login, CKU_USER, NULL, 0));
    start_signing();
    assert_done(IN_SESSION(C_Login, CKU_CONTEXT_SPECIFIC, in, 9));
}

TEST(only_the_systems_locks_are_used)
{
    CK_C_INITIALIZE_ARGS own_locks = {create_mutex, any_mutex_call, any_mutex_call, any_mutex_call};

    assert_done(token.module->C_Finalize(NULL));
    assert_returns(token.module->C_Initialize(&own_locks), CKR_CANT_LOCK);
    own_locks.flags = CKF_OS_LOCKING_OK | CKF_LIBRARY_CANT_CREATE_OS_THREADS;
    assert_done(token.module->C_Initialize(&own_locks));
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TOKEN_TEST(any_token_is_initialized_once),
        TOKEN_TEST(any_token_checks_slots_and_lists),
        TOKEN_TEST(any_token_logs_out_with_the_last_session),
        TOKEN_TEST(any_token_searches_in_order),
        TOKEN_TEST(any_token_gives_each_attribute_that_it_can),
        TOKEN_TEST(any_token_goes_on_after_a_length_or_a_short_buffer),
        TOKEN_TEST(any_token_rejects_wrong_signatures),
        TOKEN_TEST(every_other_failure_ends_the_operation),
        TOKEN_TEST(keys_and_parameters_must_fit_the_mechanism),
        TOKEN_TEST(nothing_is_written_and_no_pin_is_needed),
        TOKEN_TEST(only_the_systems_locks_are_used),
    };

    take_arguments(argc, argv);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
