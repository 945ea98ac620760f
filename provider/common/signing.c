#include "signing.h"

#include <openssl/ec.h>
#include <sodium.h>

#include <keytype/rsa.h>

DEFINE_AUTO(BIGNUM, BN_free)
DEFINE_AUTO(ECDSA_SIG, ECDSA_SIG_free)

/* Without a named digest this is raw RSA, which nodes do only for a client that may decrypt. */
static hermes_status sign_raw(uint8_t *signature, struct client_key *key, const struct signing *signing,
                              const struct client_hooks *hooks)
{
    const struct key_params *params = client_key_params(key);
    uint8_t padded[KEY_MAX_SIZE];

    if (signing->padding == PADDING_NONE) {
        REQUIRE(signing->digest.size == params->size, HERMES_ERR_INVALID,
                "without padding the input needs %zu bytes, not %zu", params->size, signing->digest.size);
        return client_decrypt(key, signing->digest, signature, hooks);
    }
    TRY(pad_pkcs1_signature(padded, params, signing->digest));
    return client_decrypt(key, HERMES_BYTES(padded, params->size), signature, hooks);
}

static hermes_status choose_pss(struct operation *operation, uint8_t salt[KEY_MAX_SIZE],
                                const struct key_params *params, const struct signing *signing)
{
    size_t limit = pss_salt_limit(params, signing->hash);

    REQUIRE(signing->salt_size <= limit, HERMES_ERR_INVALID, "this key and digest take a salt of at most %zu bytes",
            limit);
    randombytes_buf(salt, signing->salt_size);
    operation->kind = operation->kind == OPERATION_TLS_PKCS1 ? OPERATION_TLS_PSS : OPERATION_PSS;
    operation->mask_hash = signing->mask_hash;
    operation->salt = HERMES_BYTES(salt, signing->salt_size);
    return HERMES_OK;
}

/* ECDSA takes any length, and reads only as many bits as the order has. */
static struct hermes_bytes leading_part(struct hermes_bytes digest)
{
    return HERMES_BYTES(digest.data, digest.size < DIGEST_MAX_SIZE ? digest.size : DIGEST_MAX_SIZE);
}

hermes_status signing_perform(uint8_t *signature, struct client_key *key, const struct signing *signing,
                              const struct client_hooks *hooks)
{
    const struct key_params *params = client_key_params(key);
    bool is_rsa = params->type == KEY_RSA;
    uint8_t salt[KEY_MAX_SIZE];

    if (is_rsa && signing->hash == HASH_NONE)
        return sign_raw(signature, key, signing, hooks);
    REQUIRE(signing->hash == HASH_NONE || signing->digest.size == hash_size(signing->hash), HERMES_ERR_INVALID,
            "a %s digest has %zu bytes, not %zu", hash_name(signing->hash), hash_size(signing->hash),
            signing->digest.size);

    bool is_handshake = is_tls_server_message(signing->message, NULL);
    struct operation operation = is_handshake
                                     ? operation_for_handshake(params, signing->hash, signing->message)
                                     : operation_for_digest(params, signing->hash, leading_part(signing->digest));
    if (is_rsa && signing->padding == PADDING_PSS)
        TRY(choose_pss(&operation, salt, params, signing));

    hermes_status status = client_sign(key, &operation, signature, hooks);
    if (status == HERMES_ERR_DENIED && !is_handshake && is_dhe_key_exchange(signing->message))
        hermes_error_set("%s. The server has DH parameters of its own, and \"tls\" covers only the standard groups: "
                         "remove them, or use those of 'openssl genpkey -genparam -algorithm DH -pkeyopt "
                         "group:ffdhe2048'",
                         hermes_error_message());
    return status;
}

hermes_status ecdsa_to_der(uint8_t signature[P256_DER_MAX_SIZE], size_t *size)
{
    AUTO(ECDSA_SIG_free) ECDSA_SIG *pair = ECDSA_SIG_new();
    AUTO(BN_free) BIGNUM *r = BN_bin2bn(signature, P256_SCALAR_SIZE, NULL);
    AUTO(BN_free) BIGNUM *s = BN_bin2bn(signature + P256_SCALAR_SIZE, P256_SCALAR_SIZE, NULL);
    uint8_t *end = signature;

    REQUIRE(pair && r && s && ECDSA_SIG_set0(pair, TAKE(r), TAKE(s)) && i2d_ECDSA_SIG(pair, &end) > 0,
            HERMES_ERR_MEMORY, "out of memory");
    *size = (size_t)(end - signature);
    return HERMES_OK;
}
