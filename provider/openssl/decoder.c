/* Recognises key files among the PKCS#8 keys that the host loads. OpenSSL's own decoders have taken off the PEM. */
#include <openssl/core_names.h>
#include <openssl/core_object.h>
#include <openssl/params.h>

#include "provider_key.h"

enum {
    READ_SIZE = 1024
};

/* Stops at the end of the input, or once out holds `limit` bytes. */
static void read_up_to(struct hermes_buffer *out, size_t limit, const struct provider *provider, OSSL_CORE_BIO *in)
{
    size_t count;

    do {
        size_t before = out->size;
        size_t wanted = limit - before < READ_SIZE ? limit - before : READ_SIZE;
        uint8_t *space = hermes_write_space(out, wanted);
        if (!space || !provider->read(in, space, wanted, &count))
            count = 0;
        hermes_buffer_truncate(out, before + count);
    } while (count > 0 && out->size < limit);
}

/* Leaves *out NULL for what is not a key file of this type, of which it reads only the head. */
static hermes_status read_key(struct provider_key **out, struct provider *provider, enum key_type type,
                              OSSL_CORE_BIO *in)
{
    AUTO_BUFFER struct hermes_buffer der = {.secret = true};

    read_up_to(&der, KEY_FILE_HEAD_SIZE, provider, in);
    if (!key_file_recognize(hermes_buffer_bytes(&der)) || key_file_type(hermes_buffer_bytes(&der)) != type)
        return HERMES_OK;
    read_up_to(&der, KEY_FILE_MAX_SIZE + 1, provider, in);
    TRY(hermes_buffer_status(&der));
    *out = provider_key_new(provider, type);
    REQUIRE_MEMORY(*out);
    return provider_key_decode(*out, hermes_buffer_bytes(&der));
}

/* Returning 1 without a call to `deliver` passes the input on to the next decoder. */
static int decode(struct provider *provider, enum key_type type, OSSL_CORE_BIO *in, OSSL_CALLBACK *deliver,
                  void *argument)
{
    AUTO(provider_key_free) struct provider_key *key = NULL;

    if (!FINISH(provider, read_key(&key, provider, type, in)))
        return 0;
    if (!key)
        return 1;

    const OSSL_PARAM object[] = {
        OSSL_PARAM_construct_int(OSSL_OBJECT_PARAM_TYPE, &(int){OSSL_OBJECT_PKEY}),
        OSSL_PARAM_construct_utf8_string(OSSL_OBJECT_PARAM_DATA_TYPE, (char *)provider_key_algorithm(key), 0),
        OSSL_PARAM_construct_octet_string(OSSL_OBJECT_PARAM_REFERENCE, &key, sizeof(void *)),
        OSSL_PARAM_END,
    };
    return deliver(object, argument);
}

static int rsa_decode(void *provider, OSSL_CORE_BIO *in, __attribute__((unused)) int selection, OSSL_CALLBACK *deliver,
                      void *argument, __attribute__((unused)) OSSL_PASSPHRASE_CALLBACK *ask_passphrase,
                      __attribute__((unused)) void *passphrase_argument)
{
    return decode(provider, KEY_RSA, in, deliver, argument);
}

static int ec_decode(void *provider, OSSL_CORE_BIO *in, __attribute__((unused)) int selection, OSSL_CALLBACK *deliver,
                     void *argument, __attribute__((unused)) OSSL_PASSPHRASE_CALLBACK *ask_passphrase,
                     __attribute__((unused)) void *passphrase_argument)
{
    return decode(provider, KEY_P256, in, deliver, argument);
}

/* OpenSSL asks when it wants the key in another provider, where it would load and then be unable to sign. */
static int export_object(void *provider, __attribute__((unused)) const void *reference,
                         __attribute__((unused)) size_t size, __attribute__((unused)) OSSL_CALLBACK *callback,
                         __attribute__((unused)) void *argument)
{
    return FINISH(provider, FAIL(HERMES_ERR_INVALID, "a split key cannot move to another provider"));
}

static int does_selection(__attribute__((unused)) void *provider, int selection)
{
    return selection == 0 || (selection & OSSL_KEYMGMT_SELECT_PRIVATE_KEY);
}

/* The decoder has no state of its own. */
static void *decoder_new(void *provider)
{
    return provider;
}

static void decoder_free(__attribute__((unused)) void *provider)
{
}

#define COMMON_FUNCTIONS                                                                                             \
    DISPATCH(DECODER_NEWCTX, decoder_newctx, decoder_new), DISPATCH(DECODER_FREECTX, decoder_freectx, decoder_free), \
        DISPATCH(DECODER_DOES_SELECTION, decoder_does_selection, does_selection),                                    \
        DISPATCH(DECODER_EXPORT_OBJECT, decoder_export_object, export_object)

const OSSL_DISPATCH rsa_decoder_functions[] = {
    COMMON_FUNCTIONS, DISPATCH(DECODER_DECODE, decoder_decode, rsa_decode), {0, NULL}};
const OSSL_DISPATCH ec_decoder_functions[] = {
    COMMON_FUNCTIONS, DISPATCH(DECODER_DECODE, decoder_decode, ec_decode), {0, NULL}};
