#include "admin/key_kind.h"

#include <strings.h>

enum key_type option_key_type(const struct argp_state *state, const char *word)
{
    for (enum key_type type = KEY_RSA; type <= KEY_P256; type++)
        if (strcasecmp(word, key_type_name(type)) == 0)
            return type;
    argp_error(state, "--type takes rsa, or p256 for ECDSA on the curve P-256; Hermes has no other type or curve");
    return KEY_RSA;
}

struct operation sha256_signing(enum key_type type, const uint8_t *digest)
{
    return (struct operation){type == KEY_RSA ? OPERATION_PKCS1 : OPERATION_ECDSA, HASH_SHA256, .data = {digest, hash_size(HASH_SHA256)}};
}
