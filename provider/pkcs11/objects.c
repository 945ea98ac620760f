/* The attributes of keys and certificates, and searching by them (sections 4 and 5.7). */
#include <endian.h>
#include <openssl/asn1.h>

#include <hermes/bytes.h>

#include "session.h"

/* Bytes of the token's, or a small value that is made on demand. */
struct attribute {
    struct hermes_bytes bytes;
    uint8_t storage[2 + P256_POINT_SIZE];
};

static CK_RV give(struct attribute *out, struct hermes_bytes bytes)
{
    out->bytes = bytes;
    return CKR_OK;
}

static CK_RV give_copy(struct attribute *out, const void *data, size_t size)
{
    return give(out, HERMES_BYTES(memcpy(out->storage, data, size), size));
}

static CK_RV give_number(struct attribute *out, CK_ULONG number)
{
    return give_copy(out, &number, sizeof number);
}

static CK_RV give_flag(struct attribute *out, bool flag)
{
    return give_copy(out, &(CK_BBOOL){flag}, sizeof(CK_BBOOL));
}

static CK_RV of_rsa_key(struct attribute *out, const struct key_params *key, bool is_private, CK_ATTRIBUTE_TYPE type)
{
    uint64_t exponent = htobe64(key->exponent);
    size_t zeros = (size_t)__builtin_clzll(key->exponent) / 8;

    switch (type) {
    case CKA_KEY_TYPE:
        return give_number(out, CKK_RSA);
    case CKA_MODULUS:
        return give(out, HERMES_BYTES(key->modulus, key->size));
    case CKA_MODULUS_BITS:
        return give_number(out, key_bits(key));
    case CKA_PUBLIC_EXPONENT:
        return give_copy(out, (uint8_t *)&exponent + zeros, sizeof exponent - zeros);
    case CKA_PRIVATE_EXPONENT:
    case CKA_PRIME_1:
    case CKA_PRIME_2:
    case CKA_EXPONENT_1:
    case CKA_EXPONENT_2:
    case CKA_COEFFICIENT:
        return is_private ? CKR_ATTRIBUTE_SENSITIVE : CKR_ATTRIBUTE_TYPE_INVALID;
    default:
        return CKR_ATTRIBUTE_TYPE_INVALID;
    }
}

static CK_RV of_p256_key(struct attribute *out, const struct key_params *key, bool is_private, CK_ATTRIBUTE_TYPE type)
{
    static const uint8_t prime256v1[] = {V_ASN1_OBJECT, 8, 0x2a, 0x86, 0x48, 0xce, 0x3d, 3, 1, 7};

    switch (type) {
    case CKA_KEY_TYPE:
        return give_number(out, CKK_EC);
    case CKA_EC_PARAMS:
        return give(out, ARRAY_BYTES(prime256v1));
    case CKA_EC_POINT:
        out->storage[0] = V_ASN1_OCTET_STRING;
        out->storage[1] = P256_POINT_SIZE;
        memcpy(out->storage + 2, key->point, P256_POINT_SIZE);
        return give(out, ARRAY_BYTES(out->storage));
    case CKA_VALUE:
        return is_private ? CKR_ATTRIBUTE_SENSITIVE : CKR_ATTRIBUTE_TYPE_INVALID;
    default:
        return CKR_ATTRIBUTE_TYPE_INVALID;
    }
}

static CK_RV of_any_key(struct attribute *out, const struct object *object, CK_ATTRIBUTE_TYPE type)
{
    const struct key_params *key = client_key_params(object->key);

    switch (type) {
    case CKA_DERIVE:
    case CKA_LOCAL:
        return give_flag(out, false);
    case CKA_KEY_GEN_MECHANISM:
        return give_number(out, CK_UNAVAILABLE_INFORMATION);
    case CKA_SUBJECT:
        return give(out, NO_BYTES);
    case CKA_PUBLIC_KEY_INFO:
        return give(out, hermes_buffer_bytes(&object->public_key));
    default:
        return (key->type == KEY_RSA ? of_rsa_key : of_p256_key)(out, key, object->class == CKO_PRIVATE_KEY, type);
    }
}

static CK_RV of_private_key(struct attribute *out, const struct object *object, CK_ATTRIBUTE_TYPE type)
{
    switch (type) {
    case CKA_SIGN:
    case CKA_SENSITIVE:
    case CKA_ALWAYS_SENSITIVE:
    case CKA_NEVER_EXTRACTABLE:
        return give_flag(out, true);
    case CKA_DECRYPT:
        return give_flag(out, client_key_file(object->key)->permissions & ALLOW_DECRYPT);
    case CKA_EXTRACTABLE:
    case CKA_SIGN_RECOVER:
    case CKA_UNWRAP:
    case CKA_WRAP_WITH_TRUSTED:
    case CKA_ALWAYS_AUTHENTICATE:
        return give_flag(out, false);
    default:
        return of_any_key(out, object, type);
    }
}

static CK_RV of_public_key(struct attribute *out, const struct object *object, CK_ATTRIBUTE_TYPE type)
{
    switch (type) {
    case CKA_VERIFY:
        return give_flag(out, true);
    case CKA_ENCRYPT:
        return give_flag(out, client_key_params(object->key)->type == KEY_RSA);
    case CKA_VERIFY_RECOVER:
    case CKA_WRAP:
    case CKA_TRUSTED:
        return give_flag(out, false);
    default:
        return of_any_key(out, object, type);
    }
}

static CK_RV of_certificate(struct attribute *out, const struct certificate *certificate, CK_ATTRIBUTE_TYPE type)
{
    switch (type) {
    case CKA_CERTIFICATE_TYPE:
        return give_number(out, CKC_X_509);
    case CKA_CERTIFICATE_CATEGORY:
        return give_number(out, 0); /* unspecified */
    case CKA_TRUSTED:
        return give_flag(out, false);
    case CKA_VALUE:
        return give(out, hermes_buffer_bytes(&certificate->der));
    case CKA_SUBJECT:
        return give(out, certificate->subject);
    case CKA_ISSUER:
        return give(out, certificate->issuer);
    case CKA_SERIAL_NUMBER:
        return give(out, certificate->serial);
    case CKA_PUBLIC_KEY_INFO:
        return give(out, certificate->public_key);
    default:
        return CKR_ATTRIBUTE_TYPE_INVALID;
    }
}

static CK_RV attribute_of(struct attribute *out, const struct object *object, CK_ATTRIBUTE_TYPE type)
{
    switch (type) {
    case CKA_CLASS:
        return give_number(out, object->class);
    case CKA_LABEL:
        return give(out, TEXT_BYTES(object->label));
    case CKA_ID:
        return give(out, ARRAY_BYTES(object->id));
    case CKA_TOKEN:
        return give_flag(out, true);
    case CKA_PRIVATE: /* which would hide it until a login */
    case CKA_MODIFIABLE:
    case CKA_COPYABLE:
    case CKA_DESTROYABLE:
        return give_flag(out, false);
    case CKA_START_DATE:
    case CKA_END_DATE:
        return give(out, NO_BYTES);
    default:
        if (object->class == CKO_CERTIFICATE)
            return of_certificate(out, &object->certificate, type);
        return (object->class == CKO_PRIVATE_KEY ? of_private_key : of_public_key)(out, object, type);
    }
}

/* ---- Reading ---- */

static CK_RV fill_in(CK_ATTRIBUTE *wanted, const struct object *object)
{
    size_t room = wanted->ulValueLen;
    struct attribute found;

    wanted->ulValueLen = CK_UNAVAILABLE_INFORMATION;
    CK_TRY(attribute_of(&found, object, wanted->type));
    CK_REQUIRE(!wanted->pValue || room >= found.bytes.size, CKR_BUFFER_TOO_SMALL);
    if (wanted->pValue && found.bytes.size > 0)
        memcpy(wanted->pValue, found.bytes.data, found.bytes.size);
    wanted->ulValueLen = found.bytes.size;
    return CKR_OK;
}

CK_RV C_GetAttributeValue(CK_SESSION_HANDLE handle, CK_OBJECT_HANDLE object, CK_ATTRIBUTE *wanted, CK_ULONG count)
{
    AUTO(inventory_release) struct inventory *inventory = NULL;
    CK_RV result = CKR_OK;

    CK_TRY(inventory_of_session(&inventory, handle));
    CK_REQUIRE(wanted || count == 0, CKR_ARGUMENTS_BAD);
    CK_REQUIRE(inventory_object(inventory, object), CKR_OBJECT_HANDLE_INVALID);
    for (size_t i = 0; i < count; i++) {
        CK_RV one = fill_in(&wanted[i], inventory_object(inventory, object));

        result = result == CKR_OK ? one : result;
    }
    return result;
}

CK_RV C_GetObjectSize(CK_SESSION_HANDLE handle, CK_OBJECT_HANDLE object, CK_ULONG *size)
{
    AUTO(inventory_release) struct inventory *inventory = NULL;

    CK_TRY(inventory_of_session(&inventory, handle));
    CK_REQUIRE(size, CKR_ARGUMENTS_BAD);
    CK_REQUIRE(inventory_object(inventory, object), CKR_OBJECT_HANDLE_INVALID);
    *size = CK_UNAVAILABLE_INFORMATION;
    return CKR_OK;
}

/* ---- Searching ---- */

static bool matches(const struct object *object, const CK_ATTRIBUTE *wanted, size_t count)
{
    struct attribute found;

    for (size_t i = 0; i < count; i++)
        if (attribute_of(&found, object, wanted[i].type) != CKR_OK ||
            !same_bytes(found.bytes, HERMES_BYTES(wanted[i].pValue, wanted[i].ulValueLen)))
            return false;
    return true;
}

CK_RV C_FindObjectsInit(CK_SESSION_HANDLE handle, CK_ATTRIBUTE *wanted, CK_ULONG count)
{
    AUTO(session_leave) struct session *session = NULL;

    CK_TRY(session_enter(&session, handle));
    CK_REQUIRE(wanted || count == 0, CKR_ARGUMENTS_BAD);
    CK_REQUIRE(!session->search.found, CKR_OPERATION_ACTIVE);
    for (size_t i = 0; i < count; i++)
        CK_REQUIRE(wanted[i].pValue || wanted[i].ulValueLen == 0, CKR_ATTRIBUTE_VALUE_INVALID);

    struct search search = {calloc(session->inventory->count, sizeof *search.found)};
    CK_REQUIRE(search.found, CKR_HOST_MEMORY);
    for (CK_OBJECT_HANDLE object = 1; object <= session->inventory->count; object++)
        if (matches(inventory_object(session->inventory, object), wanted, count))
            search.found[search.count++] = object;
    session->search = search;
    return CKR_OK;
}

CK_RV C_FindObjects(CK_SESSION_HANDLE handle, CK_OBJECT_HANDLE *objects, CK_ULONG room, CK_ULONG *count)
{
    AUTO(session_leave) struct session *session = NULL;

    CK_TRY(session_enter(&session, handle));
    CK_REQUIRE(objects && count, CKR_ARGUMENTS_BAD);

    struct search *search = &session->search;
    CK_REQUIRE(search->found, CKR_OPERATION_NOT_INITIALIZED);
    for (*count = 0; *count < room && search->given < search->count; ++*count)
        objects[*count] = search->found[search->given++];
    return CKR_OK;
}

CK_RV C_FindObjectsFinal(CK_SESSION_HANDLE handle)
{
    AUTO(session_leave) struct session *session = NULL;

    CK_TRY(session_enter(&session, handle));
    CK_REQUIRE(session->search.found, CKR_OPERATION_NOT_INITIALIZED);
    free(TAKE(session->search.found));
    return CKR_OK;
}
