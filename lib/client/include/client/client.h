/* Private operations with a split key. Each is one call that blocks until it has a verified result, or at most until
 * the key file's deadline. docs/client.md describes how nodes are chosen.
 *
 * Threads and coroutines may share pools and keys, and then share their links. A forked child may go on using both,
 * even if other threads were inside a call. Nothing here starts a thread, installs a handler, raises a signal, opens a
 * file or resolves a name. No lock is held during a wait or a hook, and a call needs under 12 KiB of stack. While no
 * call is under way, the host may close any descriptor.
 *
 * After a failure, hermes_error_message() is one line that names the key, and the nodes that failed and why. */
#pragma once

#include <poll.h>

#include <client/key_file.h>
#include <hermes/flow.h>
#include <keytype/unpad.h>

/* Links, the health of nodes and the newest member lists. Keep one for as long as the process lives. */
struct client_pool;

/* Digests come from `library`, which must outlive the pool. NULL is OpenSSL's default context. */
HERMES_MUST_USE hermes_status client_pool_new(struct client_pool **out, OSSL_LIB_CTX *library);

/* No call may be running. Keys may be released afterwards, but not used. Accepts NULL. */
void client_pool_free(struct client_pool *pool);
DEFINE_AUTO(struct client_pool, client_pool_free)

/* For the unpad_ functions, and any other digest that the caller needs. */
struct hashes *client_pool_hashes(struct client_pool *pool);

/* A key file, ready for use. Immutable and counted. What is learnt through it stays in the pool. */
struct client_key;

/* Takes over the file, even if it fails. Needs no network and costs next to nothing. */
HERMES_MUST_USE hermes_status client_key_new(struct client_key **out, struct client_pool *pool, struct key_file *file);
struct client_key *client_key_keep(struct client_key *key);
void client_key_release(struct client_key *key); /* accepts NULL */
DEFINE_AUTO(struct client_key, client_key_release)

const struct key_file *client_key_file(const struct client_key *key);
const struct key_params *client_key_params(const struct client_key *key);

/* An operation that is under way. */
struct client_call;

/* For a call that is inside its wait hook and will never return from it, such as one on a coroutine that the host has
 * dropped: frees what it holds. Any thread may do this, once. */
void client_call_abandon(struct client_call *call);

/* Either function may be NULL, and so may the pointer to the whole. */
struct client_hooks {
    void *context;

    /* Replaces blocking in poll(). Must return soon after one of the one or two descriptors is readable, since the call
     * may be reading for the others of its thread. Returning early is harmless. Keep neither descriptor after
     * returning. A failure ends the operation with that status. */
    hermes_status (*wait)(void *context, struct client_call *call, const struct pollfd *fds, size_t count);

    /* A line for the host's log about a node suspected of a wrong partial, although the operation succeeded.
     * The pool allows one a minute for each node. */
    void (*notice)(void *context, const char *line);
};

/* Writes a signature of key_result_size bytes. OPERATION_RAW is sent unblinded, so its input must be no secret. */
HERMES_MUST_USE hermes_status client_sign(struct client_key *key, const struct operation *operation, uint8_t *signature,
                                          const struct client_hooks *hooks);

/* For RSA: blinded raw decryption. The block has the width of the modulus and belongs in secret memory; unpad.h goes
 * on. */
HERMES_MUST_USE hermes_status client_decrypt(struct client_key *key, struct hermes_bytes ciphertext, uint8_t *block,
                                             const struct client_hooks *hooks);

/* The secret for unpad_pkcs1. The first call for a key costs a decryption, and the pool remembers the result. */
HERMES_MUST_USE hermes_status client_rejection_secret(struct client_key *key, uint8_t secret[REJECTION_SECRET_SIZE],
                                                      const struct client_hooks *hooks);
