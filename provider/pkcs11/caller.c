#include <cryptoki/caller.h>

#include <dlfcn.h>
#include <string.h>

#include <hermes/flow.h>

#define CALL(module, name, ...) TRY(status_of(#name, (module)->name(__VA_ARGS__)))

enum {
    SLOTS_MAX = 16,
    SHA256_SIZE = 32,
    SIGNATURE_MAX_SIZE = 1024,
};

static hermes_status status_of(const char *call, CK_RV result)
{
    REQUIRE(result == CKR_OK, HERMES_ERR_SYSTEM, "%s returned 0x%lx", call, result);
    return HERMES_OK;
}

hermes_status caller_open(struct caller *caller, const char *module_path, const char *pin)
{
    void *library = dlopen(module_path, RTLD_NOW);
    CK_C_GetFunctionList get_functions = library ? (CK_C_GetFunctionList)dlsym(library, "C_GetFunctionList") : NULL;
    CK_FUNCTION_LIST *module;
    CK_SLOT_ID slots[SLOTS_MAX];
    CK_ULONG count = SLOTS_MAX;

    REQUIRE(get_functions, HERMES_ERR_SYSTEM, "%s", dlerror());
    TRY(status_of("C_GetFunctionList", get_functions(&module)));
    CALL(module, C_Initialize, NULL);
    caller->module = module;
    CALL(module, C_GetSlotList, CK_TRUE, slots, &count);
    REQUIRE(count > 0, HERMES_ERR_NOT_FOUND, "it has no token");
    CALL(module, C_OpenSession, slots[0], CKF_SERIAL_SESSION, NULL, NULL, &caller->session);
    CALL(module, C_Login, caller->session, CKU_USER, (CK_UTF8CHAR *)pin, strlen(pin));
    return HERMES_OK;
}

void caller_close(struct caller *caller)
{
    if (caller->module)
        TAKE(caller->module)->C_Finalize(NULL);
}

CK_OBJECT_HANDLE caller_find(const struct caller *caller, CK_OBJECT_CLASS class, const char *label)
{
    CK_ATTRIBUTE wanted[] = {{CKA_CLASS, &class, sizeof class}, {CKA_LABEL, (void *)label, strlen(label)}};
    CK_OBJECT_HANDLE found = CK_INVALID_HANDLE;

    if (caller->module->C_FindObjectsInit(caller->session, wanted, COUNT_OF(wanted)) == CKR_OK) {
        caller->module->C_FindObjects(caller->session, &found, 1, &(CK_ULONG){0});
        caller->module->C_FindObjectsFinal(caller->session);
    }
    return found;
}

hermes_status caller_sign(const struct caller *caller, CK_OBJECT_HANDLE key, bool is_rsa, struct hermes_bytes message)
{
    CK_RSA_PKCS_PSS_PARAMS pss = {CKM_SHA256, CKG_MGF1_SHA256, SHA256_SIZE};
    CK_MECHANISM rsa = {CKM_SHA256_RSA_PKCS_PSS, &pss, sizeof pss};
    CK_MECHANISM ecdsa = {CKM_ECDSA_SHA256};
    uint8_t signature[SIGNATURE_MAX_SIZE];
    CK_ULONG size = sizeof signature;

    CALL(caller->module, C_SignInit, caller->session, is_rsa ? &rsa : &ecdsa, key);
    CALL(caller->module, C_Sign, caller->session, (CK_BYTE *)message.data, message.size, signature, &size);
    return HERMES_OK;
}
