#include "crypto/sign.h"

#include <sodium.h>
#include <string.h>

#include "crypto/libraries.h"

static hermes_status check_algorithm(enum graphene_sig sig)
{
    REQUIRE(sig >= GRAPHENE_ED25519 && sig <= GRAPHENE_RSA_PSS, HERMES_ERR_MALFORMED,
            "there is no signature algorithm %d", sig);
    return graphene_start_sodium();
}

static hermes_status label_message(struct hermes_buffer *message, const char *label, struct hermes_bytes data)
{
    hermes_write(message, label, strlen(label) + 1);
    hermes_write(message, data.data, data.size);
    return hermes_buffer_status(message);
}

hermes_status graphene_verifier_init(struct graphene_verifier *verifier, enum graphene_sig sig, struct hermes_bytes key)
{
    *verifier = (struct graphene_verifier){.sig = sig, .key = key};
    TRY(check_algorithm(sig));
    if (sig != GRAPHENE_ED25519)
        return graphene_openssl_load_public(verifier);
    REQUIRE(key.size == crypto_sign_PUBLICKEYBYTES, HERMES_ERR_MALFORMED, "the Ed25519 key has the wrong length");
    return HERMES_OK;
}

void graphene_verifier_free(struct graphene_verifier *verifier)
{
    if (verifier->openssl)
        EVP_PKEY_free(TAKE(verifier->openssl));
}

size_t graphene_verifier_signature_size(const struct graphene_verifier *verifier)
{
    if (verifier->sig == GRAPHENE_RSA_PSS)
        return verifier->key.size;
    return verifier->sig == GRAPHENE_ED25519 ? crypto_sign_BYTES : GRAPHENE_ECDSA_SIGNATURE_SIZE;
}

static bool is_signature(const struct graphene_verifier *verifier, struct hermes_bytes message,
                         struct hermes_bytes signature)
{
    if (signature.size != graphene_verifier_signature_size(verifier))
        return false;
    if (verifier->sig != GRAPHENE_ED25519)
        return graphene_openssl_verify(verifier, message, signature);
    return crypto_sign_verify_detached(signature.data, message.data, message.size, verifier->key.data) == 0;
}

hermes_status graphene_verifier_check(const struct graphene_verifier *verifier, const char *label,
                                      struct hermes_bytes data, struct hermes_bytes signature)
{
    AUTO_BUFFER struct hermes_buffer message = {0};

    TRY(label_message(&message, label, data));
    REQUIRE(is_signature(verifier, hermes_buffer_bytes(&message), signature), HERMES_ERR_VERIFY,
            "the signature is wrong");
    return HERMES_OK;
}

hermes_status graphene_signing_key_init(struct graphene_signing_key *key, enum graphene_sig sig,
                                        struct hermes_bytes secret)
{
    *key = (struct graphene_signing_key){.sig = sig, .secret.secret = true};
    TRY(check_algorithm(sig));
    if (sig != GRAPHENE_ED25519)
        return graphene_openssl_load_secret(key, secret);
    REQUIRE(secret.size == 0 || secret.size == crypto_sign_SEEDBYTES, HERMES_ERR_MALFORMED,
            "the Ed25519 seed has the wrong length");

    uint8_t *secret_key = hermes_write_space(&key->secret, crypto_sign_SECRETKEYBYTES);
    uint8_t *public_key = hermes_write_space(&key->public_key, crypto_sign_PUBLICKEYBYTES);
    REQUIRE_MEMORY(secret_key ? public_key : NULL);
    if (secret.size > 0)
        crypto_sign_seed_keypair(public_key, secret_key, secret.data);
    else
        crypto_sign_keypair(public_key, secret_key);
    return HERMES_OK;
}

void graphene_signing_key_free(struct graphene_signing_key *key)
{
    hermes_buffer_free(&key->secret);
    hermes_buffer_free(&key->public_key);
    if (key->openssl)
        EVP_PKEY_free(TAKE(key->openssl));
}

struct hermes_bytes graphene_signing_key_secret(const struct graphene_signing_key *key)
{
    return HERMES_BYTES(key->secret.data, key->sig == GRAPHENE_ED25519 ? crypto_sign_SEEDBYTES : key->secret.size);
}

static hermes_status sign_message(void *context, struct hermes_bytes message, struct hermes_buffer *signature)
{
    const struct graphene_signing_key *key = context;

    if (key->sig != GRAPHENE_ED25519)
        return graphene_openssl_sign(key, message, signature);

    uint8_t *space = hermes_write_space(signature, crypto_sign_BYTES);
    REQUIRE_MEMORY(space);
    crypto_sign_detached(space, NULL, message.data, message.size, key->secret.data);
    return HERMES_OK;
}

struct graphene_signer graphene_signing_key_signer(struct graphene_signing_key *key)
{
    return (struct graphene_signer){sign_message, key};
}

/* The data is copied first, so it may lie in the buffer that takes the signature. */
hermes_status graphene_sign(struct hermes_buffer *signature, struct graphene_signer signer, const char *label,
                            struct hermes_bytes data)
{
    AUTO_BUFFER struct hermes_buffer message = {0};

    TRY(label_message(&message, label, data));
    TRY(signer.sign(signer.context, hermes_buffer_bytes(&message), signature));
    return hermes_buffer_status(signature);
}
