#include "crypto/sign.h"

#include <sodium.h>
#include <string.h>

#include "crypto/libraries.h"

static hermes_status ed25519_load_public(struct graphene_verifier *verifier)
{
    REQUIRE(verifier->key.size == crypto_sign_PUBLICKEYBYTES, HERMES_ERR_MALFORMED,
            "the Ed25519 key has the wrong length");
    return HERMES_OK;
}

static hermes_status ed25519_load_secret(struct graphene_signing_key *key, struct hermes_bytes secret)
{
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

static hermes_status ed25519_sign(const struct graphene_signing_key *key, struct hermes_bytes message,
                                  struct hermes_buffer *signature)
{
    uint8_t *space = hermes_write_space(signature, crypto_sign_BYTES);

    REQUIRE_MEMORY(space);
    crypto_sign_detached(space, NULL, message.data, message.size, key->secret.data);
    return HERMES_OK;
}

static bool ed25519_verify(const struct graphene_verifier *verifier, struct hermes_bytes message,
                           struct hermes_bytes signature)
{
    return crypto_sign_verify_detached(signature.data, message.data, message.size, verifier->key.data) == 0;
}

const struct graphene_scheme graphene_ed25519 = {ed25519_load_public, ed25519_load_secret, ed25519_sign,
                                                 ed25519_verify};

static hermes_status find_scheme(const struct graphene_scheme **out, const struct graphene_algorithms *algorithms,
                                 enum graphene_sig sig)
{
    *out = graphene_scheme_of(algorithms, sig);
    REQUIRE(*out, HERMES_ERR_MALFORMED, "there is no signature algorithm %d", sig);
    return graphene_start_sodium();
}

static hermes_status label_message(struct hermes_buffer *message, const char *label, struct hermes_bytes data)
{
    hermes_write(message, label, strlen(label) + 1);
    hermes_write(message, data.data, data.size);
    return hermes_buffer_status(message);
}

hermes_status graphene_verifier_init(struct graphene_verifier *verifier, const struct graphene_algorithms *algorithms,
                                     enum graphene_sig sig, struct hermes_bytes key)
{
    *verifier = (struct graphene_verifier){.sig = sig, .key = key};
    TRY(find_scheme(&verifier->scheme, algorithms, sig));
    return verifier->scheme->load_public(verifier);
}

void graphene_verifier_free(struct graphene_verifier *verifier)
{
    if (verifier->openssl)
        verifier->scheme->free_openssl(TAKE(verifier->openssl));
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
    return signature.size == graphene_verifier_signature_size(verifier) &&
           verifier->scheme->verify(verifier, message, signature);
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

hermes_status graphene_signing_key_init(struct graphene_signing_key *key, const struct graphene_algorithms *algorithms,
                                        enum graphene_sig sig, struct hermes_bytes secret)
{
    *key = (struct graphene_signing_key){.sig = sig, .secret.secret = true};
    TRY(find_scheme(&key->scheme, algorithms, sig));
    return key->scheme->load_secret(key, secret);
}

void graphene_signing_key_free(struct graphene_signing_key *key)
{
    hermes_buffer_free(&key->secret);
    hermes_buffer_free(&key->public_key);
    if (key->openssl)
        key->scheme->free_openssl(TAKE(key->openssl));
}

struct hermes_bytes graphene_signing_key_secret(const struct graphene_signing_key *key)
{
    return HERMES_BYTES(key->secret.data, key->sig == GRAPHENE_ED25519 ? crypto_sign_SEEDBYTES : key->secret.size);
}

static hermes_status sign_message(void *context, struct hermes_bytes message, struct hermes_buffer *signature)
{
    const struct graphene_signing_key *key = context;

    return key->scheme->sign(key, message, signature);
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
