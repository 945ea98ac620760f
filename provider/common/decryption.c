#include "decryption.h"

hermes_status decrypt_pkcs1(struct client_key *key, struct hermes_bytes ciphertext, uint8_t *block,
                            size_t *message_size, const struct client_hooks *hooks)
{
    AUTO_SECRET uint8_t *secret = hermes_secret_alloc(REJECTION_SECRET_SIZE);

    REQUIRE_MEMORY(secret);
    TRY(client_rejection_secret(key, secret, hooks));
    TRY(client_decrypt(key, ciphertext, block, hooks));
    return unpad_pkcs1(block, message_size, client_key_params(key), ciphertext, secret);
}
