/* Answers requests to write the private key. Left to other providers, they would fail obscurely or crash, since those
 * would be handed the public half. They do write the public key. */
#include "provider_key.h"

DEFINE_AUTO(BIO, BIO_free)

static hermes_status refuse(const struct provider_key *key)
{
    REQUIRE(key->split, HERMES_ERR_INVALID, "this is only a public key");
    hermes_error_set("key %s is split among nodes, so there is no private key to write", provider_key_name(key));
    provider_key_log_error(key);
    return HERMES_ERR_INVALID;
}

static hermes_status describe(const struct provider_key *key, OSSL_CORE_BIO *out)
{
    AUTO(BIO_free) BIO *text = BIO_new(BIO_s_mem());
    char *data;
    size_t written;

    REQUIRE_MEMORY(text);
    if (key->split) {
        REQUIRE(BIO_printf(text, "Hermes key file: key %s is split among nodes, and this is its public half\n",
                           provider_key_name(key)) > 0,
                HERMES_ERR_MEMORY, "out of memory");
    }
    REQUIRE(key->public && EVP_PKEY_print_public(text, key->public, 0, NULL) > 0, HERMES_ERR_SYSTEM,
            "no other provider prints the public key");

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

#define FORM(names, properties)                                 \
    {                                                           \
        names, "provider=hermes," properties, private_functions \
    }
#define STRUCTURE(names, structure) \
    FORM(names, "output=der,structure=" structure), FORM(names, "output=pem,structure=" structure)
#define COMMON_FORMS(names)                                                                     \
    {names, "provider=hermes,output=text", text_functions}, STRUCTURE(names, "PrivateKeyInfo"), \
        STRUCTURE(names, "EncryptedPrivateKeyInfo"), STRUCTURE(names, "type-specific")

/* Every form in which the default provider writes a private key of these types. */
const OSSL_ALGORITHM encoders[] = {
    COMMON_FORMS(RSA_NAMES),          STRUCTURE(RSA_NAMES, "pkcs1"), STRUCTURE(RSA_NAMES, "rsa"),
    FORM(RSA_NAMES, "output=msblob"), FORM(RSA_NAMES, "output=pvk"), COMMON_FORMS(EC_NAMES),
    STRUCTURE(EC_NAMES, "ec"),        STRUCTURE(EC_NAMES, "X9.62"),  {NULL},
};
