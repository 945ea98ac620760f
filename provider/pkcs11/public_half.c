/* Verifying and encrypting, which need no node. The host may use OpenSSL too, so its error queue is left as it was. */
#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/rsa.h>
#include <openssl/x509.h>
#include <string.h>

#include "signing.h"
#include "task.h"

DEFINE_AUTO(EVP_PKEY, EVP_PKEY_free)
DEFINE_AUTO(EVP_PKEY_CTX, EVP_PKEY_CTX_free)

static EVP_PKEY_CTX *public_context(const struct task *task)
{
    const struct hermes_buffer *der = &task->object->public_key;
    AUTO(EVP_PKEY_free) EVP_PKEY *key = d2i_PUBKEY(NULL, &(const uint8_t *){der->data}, (long)der->size);

    return key ? EVP_PKEY_CTX_new_from_pkey(NULL, key, NULL) : NULL;
}

static bool set_signature_scheme(EVP_PKEY_CTX *context, const struct method *method)
{
    if (method->hash != HASH_NONE && EVP_PKEY_CTX_ctrl_str(context, "digest", hash_name(method->hash)) <= 0)
        return false;
    return method->family != FAMILY_PSS ||
           (EVP_PKEY_CTX_set_rsa_padding(context, RSA_PKCS1_PSS_PADDING) > 0 &&
            EVP_PKEY_CTX_set_rsa_mgf1_md_name(context, hash_name(method->mask_hash), NULL) > 0 &&
            EVP_PKEY_CTX_set_rsa_pss_saltlen(context, (int)method->salt_size) > 0);
}

static CK_RV verify(const struct task *task, struct hermes_bytes signature, struct hermes_bytes digest)
{
    AUTO(EVP_PKEY_CTX_free) EVP_PKEY_CTX *context = public_context(task);
    uint8_t der[P256_DER_MAX_SIZE];

    CK_REQUIRE(context && EVP_PKEY_verify_init(context) > 0 && set_signature_scheme(context, &task->method),
               CKR_FUNCTION_FAILED);
    if (task->method.family == FAMILY_ECDSA) {
        signature.data = memcpy(der, signature.data, P256_SIGNATURE_SIZE);
        CK_REQUIRE(ecdsa_to_der(der, &signature.size) == HERMES_OK, CKR_HOST_MEMORY);
    }
    CK_REQUIRE(EVP_PKEY_verify(context, signature.data, signature.size, digest.data, digest.size) == 1,
               CKR_SIGNATURE_INVALID);
    return CKR_OK;
}

CK_RV task_verify(const struct task *task, struct hermes_bytes signature)
{
    uint8_t storage[DIGEST_MAX_SIZE];
    struct hermes_bytes digest;

    CK_REQUIRE(signature.size == key_result_size(task->key), CKR_SIGNATURE_LEN_RANGE);
    CK_TRY(task_digest(&digest, storage, task));
    ERR_set_mark();
    CK_RV result = verify(task, signature, digest);
    ERR_pop_to_mark();
    return result;
}

static bool set_oaep(EVP_PKEY_CTX *context, const struct method *method)
{
    OSSL_PARAM label[] = {
        OSSL_PARAM_octet_string(OSSL_ASYM_CIPHER_PARAM_OAEP_LABEL, method->label.data, method->label.size),
        OSSL_PARAM_END};

    return EVP_PKEY_CTX_set_rsa_padding(context, RSA_PKCS1_OAEP_PADDING) > 0 &&
           EVP_PKEY_CTX_set_rsa_oaep_md_name(context, hash_name(method->hash), NULL) > 0 &&
           EVP_PKEY_CTX_set_rsa_mgf1_md_name(context, hash_name(method->mask_hash), NULL) > 0 &&
           (method->label.size == 0 || EVP_PKEY_CTX_set_params(context, label) > 0);
}

static CK_RV encrypt_message(const struct task *task, struct hermes_bytes message, uint8_t *ciphertext)
{
    AUTO(EVP_PKEY_CTX_free) EVP_PKEY_CTX *context = public_context(task);
    AUTO_SECRET uint8_t *block = hermes_secret_alloc(task->key->size);
    size_t size = task->key->size;

    CK_REQUIRE(block && context && EVP_PKEY_encrypt_init(context) > 0, CKR_FUNCTION_FAILED);
    uint8_t *start = block + size - message.size;
    if (message.size > 0)
        memcpy(start, message.data, message.size);
    if (task->method.family == FAMILY_OAEP)
        CK_REQUIRE(set_oaep(context, &task->method), CKR_FUNCTION_FAILED);
    if (task->method.family == FAMILY_RAW_RSA) { /* PKCS#11 puts zeros before a short message */
        CK_REQUIRE(EVP_PKEY_CTX_set_rsa_padding(context, RSA_NO_PADDING) > 0, CKR_FUNCTION_FAILED);
        start = block;
    }
    CK_REQUIRE(EVP_PKEY_encrypt(context, ciphertext, &size, start, (size_t)(block + task->key->size - start)) > 0,
               CKR_DATA_INVALID);
    return CKR_OK;
}

static size_t least_padding(const struct method *method)
{
    if (method->family == FAMILY_OAEP)
        return 2 * hash_size(method->hash) + 2;
    return method->family == FAMILY_PKCS1 ? PKCS1_PADDING_MIN_SIZE : 0;
}

CK_RV task_encrypt(const struct task *task, struct hermes_bytes message, uint8_t *ciphertext)
{
    CK_REQUIRE(message.size <= task->key->size - least_padding(&task->method), CKR_DATA_LEN_RANGE);
    ERR_set_mark();
    CK_RV result = encrypt_message(task, message, ciphertext);
    ERR_pop_to_mark();
    return result;
}
