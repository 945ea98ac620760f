/* Answers requests to write the private key. Left to other providers, they would fail obscurely or crash, since those
 * would be handed the public half. They do write the public key. */
#include "key.h"

DEFINE_AUTO(BIO, BIO_free)

static hermes_status refuse(const struct key *key)
{
    REQUIRE(key->split, HERMES_ERR_INVALID, "this is only a public key");
    hermes_error_set("key %s is split among nodes, so there is no private key to write", key_name(key));
    key_log_error(key);
    return HERMES_ERR_INVALID;
}

static hermes_status describe(const struct key *key, OSSL_CORE_BIO *out)
{
    AUTO(EVP_PKEY_CTX_free) EVP_PKEY_CTX *public = NULL;
    AUTO(BIO_free) BIO *text = BIO_new(BIO_s_mem());
    char *data;
    size_t written;

    REQUIRE_MEMORY(text);
    TRY(key_public_context(&public, key));
    if (key->split) {
        REQUIRE(BIO_printf(text, "Hermes key file: key %s is split among nodes, and this is its public half\n",
                           key_name(key)) > 0,
                HERMES_ERR_MEMORY, "out of memory");
    }
    REQUIRE(EVP_PKEY_print_public(text, EVP_PKEY_CTX_get0_pkey(public), 0, NULL) > 0, HERMES_ERR_SYSTEM,
            "no other provider prints RSA keys");

    size_t size = (size_t)BIO_get_mem_data(text, &data);
    REQUIRE(key->provider->write(out, data, size, &written) && written == size, HERMES_ERR_SYSTEM,
            "cannot write the description of the key");
    return HERMES_OK;
}

static int encode_private(void *provider, __attribute__((unused)) OSSL_CORE_BIO *out, const void *key,
                          __attribute__((unused)) const OSSL_PARAM abstract[], __attribute__((unused)) int selection,
                          __attribute__((unused)) OSSL_PASSPHRASE_CALLBACK *ask_passphrase,
                          __attribute__((unused)) void *passphrase_argument)
{
    return key && FINISH(provider, refuse(key));
}

static int encode_text(void *provider, OSSL_CORE_BIO *out, const void *key,
                       __attribute__((unused)) const OSSL_PARAM abstract[], __attribute__((unused)) int selection,
                       __attribute__((unused)) OSSL_PASSPHRASE_CALLBACK *ask_passphrase,
                       __attribute__((unused)) void *passphrase_argument)
{
    return key && FINISH(provider, describe(key, out));
}

static int does_selection(__attribute__((unused)) void *provider, int selection)
{
    return (selection & OSSL_KEYMGMT_SELECT_PRIVATE_KEY) != 0;
}

/* The encoders have no state of their own. Having no import function, they are never offered another provider's key. */
static void *encoder_new(void *provider)
{
    return provider;
}

static void encoder_free(__attribute__((unused)) void *provider)
{
}

static const OSSL_DISPATCH private_functions[] = {
    DISPATCH(ENCODER_NEWCTX, encoder_newctx, encoder_new),
    DISPATCH(ENCODER_FREECTX, encoder_freectx, encoder_free),
    DISPATCH(ENCODER_DOES_SELECTION, encoder_does_selection, does_selection),
    DISPATCH(ENCODER_ENCODE, encoder_encode, encode_private),
    {0, NULL},
};

static const OSSL_DISPATCH text_functions[] = {
    DISPATCH(ENCODER_NEWCTX, encoder_newctx, encoder_new),
    DISPATCH(ENCODER_FREECTX, encoder_freectx, encoder_free),
    DISPATCH(ENCODER_DOES_SELECTION, encoder_does_selection, does_selection),
    DISPATCH(ENCODER_ENCODE, encoder_encode, encode_text),
    {0, NULL},
};

/* Every form in which the default provider writes a private RSA key. */
const OSSL_ALGORITHM encoders[] = {
    {KEY_NAMES, "provider=hermes,output=text", text_functions},
    {KEY_NAMES, "provider=hermes,output=der,structure=PrivateKeyInfo", private_functions},
    {KEY_NAMES, "provider=hermes,output=pem,structure=PrivateKeyInfo", private_functions},
    {KEY_NAMES, "provider=hermes,output=der,structure=EncryptedPrivateKeyInfo", private_functions},
    {KEY_NAMES, "provider=hermes,output=pem,structure=EncryptedPrivateKeyInfo", private_functions},
    {KEY_NAMES, "provider=hermes,output=der,structure=type-specific", private_functions},
    {KEY_NAMES, "provider=hermes,output=pem,structure=type-specific", private_functions},
    {KEY_NAMES, "provider=hermes,output=der,structure=pkcs1", private_functions},
    {KEY_NAMES, "provider=hermes,output=pem,structure=pkcs1", private_functions},
    {KEY_NAMES, "provider=hermes,output=der,structure=rsa", private_functions},
    {KEY_NAMES, "provider=hermes,output=pem,structure=rsa", private_functions},
    {KEY_NAMES, "provider=hermes,output=msblob", private_functions},
    {KEY_NAMES, "provider=hermes,output=pvk", private_functions},
    {NULL},
};
