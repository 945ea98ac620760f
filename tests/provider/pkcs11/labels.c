/* pkcs11_labels MODULE: prints the class, label, id and value of each object. Small enough to be made setuid. */
#include <stdio.h>

#include <cryptoki/caller.h>
#include <hermes/flow.h>

static void print_hex(const CK_ATTRIBUTE *attribute, char end)
{
    for (size_t i = 0; attribute->ulValueLen != CK_UNAVAILABLE_INFORMATION && i < attribute->ulValueLen; i++)
        printf("%02x", ((const uint8_t *)attribute->pValue)[i]);
    putchar(end);
}

static CK_RV print_objects(const struct caller *caller)
{
    CK_OBJECT_HANDLE object;
    CK_ULONG count;

    CK_TRY(caller->module->C_FindObjectsInit(caller->session, NULL, 0));
    while (caller->module->C_FindObjects(caller->session, &object, 1, &count) == CKR_OK && count == 1) {
        CK_OBJECT_CLASS class = 0;
        uint8_t bytes[3][4096];
        CK_ATTRIBUTE wanted[] = {{CKA_CLASS, &class, sizeof class},
                                 {CKA_LABEL, bytes[0], sizeof bytes[0]},
                                 {CKA_ID, bytes[1], sizeof bytes[1]},
                                 {CKA_VALUE, bytes[2], sizeof bytes[2]}};

        caller->module->C_GetAttributeValue(caller->session, object, wanted, COUNT_OF(wanted)); /* keys have no value */
        printf("%lu,", class);
        for (size_t i = 1; i < COUNT_OF(wanted); i++)
            print_hex(&wanted[i], i + 1 < COUNT_OF(wanted) ? ',' : '\n');
    }
    return CKR_OK;
}

int main(int argc, char **argv)
{
    CLEANUP(caller_close) struct caller caller = {0};
    hermes_status status = argc == 2 ? caller_open(&caller, argv[1], "") : HERMES_ERR_INVALID;

    return status == HERMES_OK ? print_objects(&caller) != CKR_OK : status != HERMES_ERR_NOT_FOUND;
}
