#include "message.h"

#include <openssl/evp.h>
#include <string.h>

hermes_status message_start_hashing(struct message *message, struct hashes *hashes, enum hash_id hash)
{
    const EVP_MD *algorithm;

    TRY(hashes_get(&algorithm, hashes, hash));
    message->hashing = EVP_MD_CTX_new();
    REQUIRE(message->hashing && EVP_DigestInit_ex(message->hashing, algorithm, NULL), HERMES_ERR_SYSTEM, "cannot hash");
    return HERMES_OK;
}

hermes_status message_add(struct message *message, struct hermes_bytes part)
{
    if (part.size > 0 && message->size <= sizeof message->kept && part.size <= sizeof message->kept - message->size)
        memcpy(message->kept + message->size, part.data, part.size);
    message->size += part.size;
    REQUIRE(!message->hashing || EVP_DigestUpdate(message->hashing, part.data, part.size), HERMES_ERR_SYSTEM,
            "cannot hash");
    return HERMES_OK;
}

hermes_status message_finish_hashing(const struct message *message, uint8_t *digest)
{
    REQUIRE(message->hashing && EVP_DigestFinal_ex(message->hashing, digest, NULL), HERMES_ERR_SYSTEM, "cannot hash");
    return HERMES_OK;
}

struct hermes_bytes message_whole(const struct message *message)
{
    return HERMES_BYTES(message->kept, message->size <= sizeof message->kept ? message->size : 0);
}

bool message_copy(struct message *to, const struct message *from)
{
    *to = *from;
    to->hashing = from->hashing ? EVP_MD_CTX_new() : NULL;
    return !from->hashing || (to->hashing && EVP_MD_CTX_copy_ex(to->hashing, from->hashing));
}

void message_clear(struct message *message)
{
    EVP_MD_CTX_free(message->hashing);
    explicit_bzero(message, sizeof *message);
}
