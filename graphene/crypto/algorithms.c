#include "crypto/algorithms.h"

#include <hermes/flow.h>

#include "crypto/cipher.h"
#include "crypto/dh.h"
#include "crypto/sign.h"

const struct graphene_algorithms graphene_all_algorithms = {
    .groups = {[GRAPHENE_X25519] = &graphene_x25519,
               [GRAPHENE_P256] = &graphene_p256,
               [GRAPHENE_MODP14] = &graphene_modp14,
               [GRAPHENE_MODP15] = &graphene_modp15},
    .ciphers = {[GRAPHENE_AES256_GCM] = &graphene_aes256_gcm,
                [GRAPHENE_CHACHA20_POLY1305] = &graphene_chacha20_poly1305,
                [GRAPHENE_AES128_GCM] = &graphene_aes128_gcm,
                [GRAPHENE_AES192_GCM] = &graphene_aes192_gcm},
    .schemes = {[GRAPHENE_ED25519] = &graphene_ed25519,
                [GRAPHENE_ECDSA_P256] = &graphene_openssl_scheme,
                [GRAPHENE_RSA_PSS] = &graphene_openssl_scheme},
};

const struct graphene_algorithms graphene_sodium_algorithms = {
    .groups[GRAPHENE_X25519] = &graphene_x25519,
    .ciphers[GRAPHENE_CHACHA20_POLY1305] = &graphene_chacha20_poly1305,
    .schemes[GRAPHENE_ED25519] = &graphene_ed25519,
};

const struct graphene_group *graphene_group_of(const struct graphene_algorithms *algorithms, enum graphene_dh dh)
{
    return (size_t)dh < COUNT_OF(algorithms->groups) ? algorithms->groups[dh] : NULL;
}

const struct graphene_scheme *graphene_scheme_of(const struct graphene_algorithms *algorithms, enum graphene_sig sig)
{
    return (size_t)sig < COUNT_OF(algorithms->schemes) ? algorithms->schemes[sig] : NULL;
}
