#include "admin/key_kind.h"

#include <strings.h>

static const struct {
    const char *word;
    enum operation_kind signing;
} types[] = {
    [KEY_RSA] = {"rsa", OPERATION_PKCS1},
    [KEY_P256] = {"p256", OPERATION_ECDSA},
};

struct key_kind key_kind_of(const struct key_params *params)
{
    if (params->type == KEY_P256)
        return (struct key_kind){KEY_P256, P256_BITS};
    return (struct key_kind){KEY_RSA, (unsigned)(8 * params->size + 24 - (size_t)__builtin_clz(params->modulus[0]))};
}

const char *key_type_word(enum key_type type)
{
    return types[type].word;
}

enum key_type option_key_type(const struct argp_state *state, const char *word)
{
    for (enum key_type type = 0; type < COUNT_OF(types); type++)
        if (strcasecmp(word, types[type].word) == 0)
            return type;
    argp_error(state, "--type takes rsa, or p256 for ECDSA on the curve P-256; Hermes has no other type or curve");
    return KEY_RSA;
}

struct operation sha256_signing(enum key_type type, const uint8_t *digest)
{
    return (struct operation){types[type].signing, HASH_SHA256, .data = {digest, hash_size(HASH_SHA256)}};
}
