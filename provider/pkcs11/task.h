/* One of PKCS#11's operations, from its Init call to its last. */
#pragma once

#include "mechanism.h"
#include "message.h"

enum {
    PKCS1_PADDING_MIN_SIZE = 11
};

struct task {
    const struct inventory *inventory;
    const struct object *object; /* NULL for a digest, as the next */
    const struct key_params *key;
    struct method method;
    bool came_in_parts;
    struct message input;
};

void task_free(struct task *task); /* accepts NULL */

/* Ends the input. Gives what is to be signed, which is either in `storage` or in the task. */
CK_RV task_digest(struct hermes_bytes *out, uint8_t storage[DIGEST_MAX_SIZE], const struct task *task);

/* What the nodes do, in private_half.c. A signature has key_result_size bytes. */
CK_RV task_sign(const struct task *task, uint8_t *signature);
CK_RV task_decrypt(const struct task *task, struct hermes_bytes ciphertext, uint8_t *message, CK_ULONG *size);

/* What OpenSSL does, in public_half.c. A ciphertext has the width of the modulus. */
CK_RV task_verify(const struct task *task, struct hermes_bytes signature);
CK_RV task_encrypt(const struct task *task, struct hermes_bytes message, uint8_t *ciphertext);
