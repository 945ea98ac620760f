/* The order of calls within an operation, and what ends one (sections 5.8 to 5.15). */
#include "task.h"

#include "output.h"

DEFINE_AUTO(struct task, task_free)

void task_free(struct task *task)
{
    if (!task)
        return;
    message_clear(&task->input);
    hermes_buffer_free(&task->method.label);
    free(task);
}

static CK_RV hashing_result(const struct task *task, hermes_status status)
{
    return log_failure(task->inventory->log, status) == HERMES_OK ? CKR_OK : CKR_FUNCTION_FAILED;
}

CK_RV task_digest(struct hermes_bytes *out, uint8_t storage[DIGEST_MAX_SIZE], const struct task *task)
{
    const struct method *method = &task->method;

    if (method->hashes_input) {
        *out = HERMES_BYTES(storage, hash_size(method->hash));
        return hashing_result(task, message_finish_hashing(&task->input, storage));
    }
    *out = message_whole(&task->input);
    CK_REQUIRE(out->size == task->input.size, CKR_DATA_LEN_RANGE);
    if (method->family == FAMILY_PKCS1)
        return out->size <= task->key->size - PKCS1_PADDING_MIN_SIZE ? CKR_OK : CKR_DATA_LEN_RANGE;
    if (method->family == FAMILY_PSS)
        return out->size == hash_size(method->hash) ? CKR_OK : CKR_DATA_LEN_RANGE;
    return out->size > 0 ? CKR_OK : CKR_DATA_LEN_RANGE;
}

/* ---- Beginning ---- */

/* The grant is not checked here: the key file has only a copy of it, and the nodes decide. */
static CK_RV choose_key(struct task *task, enum purpose purpose, CK_OBJECT_HANDLE handle)
{
    bool is_private = purpose == FOR_SIGNING || purpose == FOR_DECRYPTING;

    task->object = inventory_object(task->inventory, handle);
    CK_REQUIRE(task->object && task->object->key, CKR_KEY_HANDLE_INVALID);
    CK_REQUIRE(task->object->class == (is_private ? CKO_PRIVATE_KEY : CKO_PUBLIC_KEY), CKR_KEY_FUNCTION_NOT_PERMITTED);
    task->key = client_key_params(task->object->key);
    return CKR_OK;
}

static CK_RV begin(CK_SESSION_HANDLE handle, enum purpose purpose, const CK_MECHANISM *mechanism, CK_OBJECT_HANDLE key)
{
    AUTO(session_leave) struct session *session = NULL;

    CK_TRY(session_enter(&session, handle));
    if (!mechanism) { /* version 3.0 cancels in this way */
        CK_REQUIRE(session->tasks[purpose], CKR_ARGUMENTS_BAD);
        task_free(TAKE(session->tasks[purpose]));
        return CKR_OK;
    }
    CK_REQUIRE(!session->tasks[purpose], CKR_OPERATION_ACTIVE);

    AUTO(task_free) struct task *task = calloc(1, sizeof *task);
    CK_REQUIRE(task, CKR_HOST_MEMORY);
    task->inventory = session->inventory;
    if (purpose != FOR_DIGESTING)
        CK_TRY(choose_key(task, purpose, key));
    CK_TRY(method_choose(&task->method, mechanism, purpose, task->key));
    if (task->method.hashes_input) {
        struct hashes *hashes = client_pool_hashes(task->inventory->pool);

        CK_TRY(hashing_result(task, message_start_hashing(&task->input, hashes, task->method.hash)));
    }
    session->tasks[purpose] = TAKE(task);
    return CKR_OK;
}

/* ---- Going on ---- */

enum step {
    STEP_WHOLE,
    STEP_PART,
    STEP_FINAL,
};

struct call {
    enum step step;
    struct hermes_bytes input;
    struct hermes_bytes signature; /* to verify */
    uint8_t *out;
    CK_ULONG *out_size;
};

static CK_RV take_input(struct task *task, const struct call *call)
{
    return hashing_result(task, message_add(&task->input, call->input));
}

static CK_RV finish(struct task *task, enum purpose purpose, const struct call *call)
{
    if (purpose == FOR_VERIFYING) {
        CK_REQUIRE(call->signature.data, CKR_ARGUMENTS_BAD);
        CK_TRY(take_input(task, call));
        return task_verify(task, call->signature);
    }
    if (purpose == FOR_DECRYPTING)
        return task_decrypt(task, call->input, call->out, call->out_size);

    CK_TRY(
        output_claim(call->out, call->out_size, task->key ? key_result_size(task->key) : hash_size(task->method.hash)));
    if (!call->out)
        return CKR_OK;
    if (purpose == FOR_ENCRYPTING)
        return task_encrypt(task, call->input, call->out);
    CK_TRY(take_input(task, call));
    if (purpose == FOR_SIGNING)
        return task_sign(task, call->out);
    return hashing_result(task, message_finish_hashing(&task->input, call->out));
}

static CK_RV perform(struct task *task, enum purpose purpose, const struct call *call)
{
    CK_REQUIRE(call->input.data || call->input.size == 0, CKR_ARGUMENTS_BAD);
    CK_REQUIRE(call->step != STEP_WHOLE || !task->came_in_parts, CKR_OPERATION_ACTIVE);
    if (call->step != STEP_PART)
        return finish(task, purpose, call);
    task->came_in_parts = true;
    return take_input(task, call);
}

/* An operation outlasts a call only if that added a part, asked for the output's length, or had too little room. */
static CK_RV go_on(CK_SESSION_HANDLE handle, enum purpose purpose, struct call call)
{
    AUTO(session_leave) struct session *session = NULL;

    CK_TRY(session_enter(&session, handle));
    CK_REQUIRE(session->tasks[purpose], CKR_OPERATION_NOT_INITIALIZED);

    CK_RV result = perform(session->tasks[purpose], purpose, &call);
    bool has_more = call.step == STEP_PART || (call.out_size && !call.out);
    if (result != CKR_BUFFER_TOO_SMALL && !(result == CKR_OK && has_more))
        task_free(TAKE(session->tasks[purpose]));
    return result;
}

/* ---- The calls ---- */

#define INIT(name, purpose)                                                             \
    CK_RV name(CK_SESSION_HANDLE handle, CK_MECHANISM *mechanism, CK_OBJECT_HANDLE key) \
    {                                                                                   \
        return begin(handle, purpose, mechanism, key);                                  \
    }

#define WHOLE(name, purpose)                                                                           \
    CK_RV name(CK_SESSION_HANDLE handle, CK_BYTE *in, CK_ULONG size, CK_BYTE *out, CK_ULONG *out_size) \
    {                                                                                                  \
        return go_on(handle, purpose, (struct call){STEP_WHOLE, {in, size}, {0}, out, out_size});      \
    }

#define UPDATE(name, purpose)                                                \
    CK_RV name(CK_SESSION_HANDLE handle, CK_BYTE *in, CK_ULONG size)         \
    {                                                                        \
        return go_on(handle, purpose, (struct call){STEP_PART, {in, size}}); \
    }

#define FINAL(name, purpose)                                                               \
    CK_RV name(CK_SESSION_HANDLE handle, CK_BYTE *out, CK_ULONG *out_size)                 \
    {                                                                                      \
        return go_on(handle, purpose, (struct call){STEP_FINAL, {0}, {0}, out, out_size}); \
    }

INIT(C_SignInit, FOR_SIGNING)
WHOLE(C_Sign, FOR_SIGNING)
UPDATE(C_SignUpdate, FOR_SIGNING)
FINAL(C_SignFinal, FOR_SIGNING)

INIT(C_EncryptInit, FOR_ENCRYPTING)
WHOLE(C_Encrypt, FOR_ENCRYPTING)

INIT(C_DecryptInit, FOR_DECRYPTING)
WHOLE(C_Decrypt, FOR_DECRYPTING)

CK_RV C_DigestInit(CK_SESSION_HANDLE handle, CK_MECHANISM *mechanism)
{
    return begin(handle, FOR_DIGESTING, mechanism, CK_INVALID_HANDLE);
}

WHOLE(C_Digest, FOR_DIGESTING)
UPDATE(C_DigestUpdate, FOR_DIGESTING)
FINAL(C_DigestFinal, FOR_DIGESTING)

INIT(C_VerifyInit, FOR_VERIFYING)
UPDATE(C_VerifyUpdate, FOR_VERIFYING)

CK_RV C_Verify(CK_SESSION_HANDLE handle, CK_BYTE *in, CK_ULONG size, CK_BYTE *signature, CK_ULONG signature_size)
{
    return go_on(handle, FOR_VERIFYING, (struct call){STEP_WHOLE, {in, size}, {signature, signature_size}});
}

CK_RV C_VerifyFinal(CK_SESSION_HANDLE handle, CK_BYTE *signature, CK_ULONG signature_size)
{
    return go_on(handle, FOR_VERIFYING, (struct call){STEP_FINAL, {0}, {signature, signature_size}});
}
