/* Signing and decrypting, which the nodes do. */
#include <string.h>
#include <sys/param.h>

#include <keytype/rsa.h>

#include "decryption.h"
#include "output.h"
#include "signing.h"
#include "task.h"

static void log_notice(void *context, const char *line)
{
    const struct inventory *inventory = context;

    log_line(inventory->log, line);
}

static struct client_hooks hooks_for(const struct task *task)
{
    return (struct client_hooks){.context = (void *)task->inventory, .notice = log_notice};
}

static CK_RV outcome(const struct task *task, hermes_status status, CK_RV for_bad_input)
{
    switch (log_failure(task->inventory->log, status)) {
    case HERMES_OK:
        return CKR_OK;
    case HERMES_ERR_INVALID:
        return for_bad_input;
    case HERMES_ERR_DENIED:
        return CKR_KEY_FUNCTION_NOT_PERMITTED;
    case HERMES_ERR_MEMORY:
        return CKR_HOST_MEMORY;
    default:
        return CKR_DEVICE_ERROR;
    }
}

/* If the nodes would pad the input's tail to the very block that the input pads to, then it is a DigestInfo, and the
 * tail alone is sent. Anything else stays raw RSA, which they do only for a client that may decrypt. */
static void unwrap_digest_info(struct signing *signing, const struct task *task)
{
    struct hermes_bytes input = signing->digest;
    uint8_t wanted[KEY_MAX_SIZE];
    uint8_t theirs[KEY_MAX_SIZE];

    if (pad_pkcs1_signature(wanted, task->key, input) != HERMES_OK)
        return;
    for (enum hash_id hash = HASH_SHA1; hash_size(hash) != 0; hash++) {
        if (input.size <= hash_size(hash))
            continue;
        struct hermes_bytes tail = HERMES_BYTES(input.data + input.size - hash_size(hash), hash_size(hash));
        struct operation operation = operation_for_digest(task->key, hash, tail);

        if (operation_input(theirs, &operation, task->key, client_pool_hashes(task->inventory->pool)) == HERMES_OK &&
            memcmp(theirs, wanted, task->key->size) == 0) {
            signing->hash = hash;
            signing->digest = tail;
            return;
        }
    }
}

/* The nodes name the grant that is missing. This says why the program needs it. */
static void explain_refusal(const struct task *task, const struct signing *signing)
{
    if (task->method.family == FAMILY_PKCS1 && signing->hash == HASH_NONE)
        hermes_error_set("%s. The program's input is no DigestInfo of SHA-1, SHA-2 or SHA-3, and whoever may sign that "
                         "can also decrypt",
                         hermes_error_message());
    else if (!task->method.hashes_input && client_key_file(task->object->key)->permissions == ALLOW_TLS)
        hermes_error_set("%s. The program hands over only a digest, so \"tls\" does not cover even its handshakes",
                         hermes_error_message());
}

CK_RV task_sign(const struct task *task, uint8_t *signature)
{
    const struct method *method = &task->method;
    struct signing signing = {method->family == FAMILY_PSS ? PADDING_PSS : PADDING_PKCS1, method->hash,
                              method->mask_hash, method->salt_size};
    struct client_hooks hooks = hooks_for(task);
    uint8_t digest[DIGEST_MAX_SIZE];

    CK_TRY(task_digest(&signing.digest, digest, task));
    if (method->hashes_input)
        signing.message = message_whole(&task->input);
    else if (method->family == FAMILY_PKCS1)
        unwrap_digest_info(&signing, task);

    hermes_status status = signing_perform(signature, task->object->key, &signing, &hooks);
    if (status == HERMES_ERR_DENIED)
        explain_refusal(task, &signing);
    return outcome(task, status, CKR_DATA_INVALID);
}

static CK_RV decrypt_block(const struct task *task, struct hermes_bytes ciphertext, uint8_t *block, size_t *size)
{
    const struct method *method = &task->method;
    struct client_hooks hooks = hooks_for(task);
    struct client_key *key = task->object->key;

    *size = task->key->size;
    hermes_status status = method->family == FAMILY_PKCS1 ? decrypt_pkcs1(key, ciphertext, block, size, &hooks)
                                                          : client_decrypt(key, ciphertext, block, &hooks);
    CK_TRY(outcome(task, status, CKR_ENCRYPTED_DATA_INVALID));
    if (method->family != FAMILY_OAEP)
        return CKR_OK;

    struct oaep_params oaep = {method->hash, method->mask_hash, hermes_buffer_bytes(&method->label)};
    status = unpad_oaep(block, size, task->key, &oaep, client_pool_hashes(task->inventory->pool));
    return status == HERMES_ERR_VERIFY ? CKR_ENCRYPTED_DATA_INVALID
                                       : outcome(task, status, CKR_MECHANISM_PARAM_INVALID);
}

/* Too little room is no oracle either: a bad PKCS#1 block has a stand-in message, with a length of its own. */
CK_RV task_decrypt(const struct task *task, struct hermes_bytes ciphertext, uint8_t *message, CK_ULONG *size)
{
    CK_REQUIRE(size, CKR_ARGUMENTS_BAD);
    CK_REQUIRE(ciphertext.size == task->key->size, CKR_ENCRYPTED_DATA_LEN_RANGE);
    if (!message)
        return output_claim(message, size, task->key->size);

    AUTO_SECRET uint8_t *block = hermes_secret_alloc(task->key->size);
    size_t room = MIN(*size, task->key->size);
    size_t message_size = 0;
    CK_REQUIRE(block, CKR_HOST_MEMORY);
    CK_TRY(decrypt_block(task, ciphertext, block, &message_size));
    CK_TRY(output_claim(message, size, message_size));
    memcpy(message, block, room); /* with the zeros after the message, whose size must not show in the time taken */
    return CKR_OK;
}
