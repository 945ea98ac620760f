/* Recognises key files among the PKCS#8 keys that the host loads. OpenSSL's own decoders have taken off the PEM. */
#include <openssl/core_names.h>
#include <openssl/core_object.h>
#include <openssl/params.h>

#include "key.h"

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

/* Leaves *out NULL for what is not a key file. Of that it reads only the head, which holds nothing secret. */
static hermes_status read_key(struct key **out, struct provider *provider, OSSL_CORE_BIO *in)
{
    AUTO_BUFFER struct hermes_buffer der = {.secret = true};

    read_up_to(&der, KEY_FILE_HEAD_SIZE, provider, in);
    if (!key_file_recognize(hermes_buffer_bytes(&der)))
        return HERMES_OK;
    read_up_to(&der, KEY_FILE_MAX_SIZE + 1, provider, in);
    TRY(hermes_buffer_status(&der));
    *out = key_new(provider);
    REQUIRE_MEMORY(*out);
    return key_decode(*out, hermes_buffer_bytes(&der));
}

/* Returning 1 without a call to `deliver` passes the input on to the next decoder. */
static int decode(void *provider, OSSL_CORE_BIO *in, __attribute__((unused)) int selection, OSSL_CALLBACK *deliver,
                  void *argument, __attribute__((unused)) OSSL_PASSPHRASE_CALLBACK *ask_passphrase,
                  __attribute__((unused)) void *passphrase_argument)
{
    AUTO(key_free) struct key *key = NULL;
    int type = OSSL_OBJECT_PKEY;
    const OSSL_PARAM object[] = {
        OSSL_PARAM_construct_int(OSSL_OBJECT_PARAM_TYPE, &type),
        OSSL_PARAM_construct_utf8_string(OSSL_OBJECT_PARAM_DATA_TYPE, (char *)"RSA", 0),
        OSSL_PARAM_construct_octet_string(OSSL_OBJECT_PARAM_REFERENCE, &key, sizeof(void *)),
        OSSL_PARAM_END,
    };

    if (!FINISH(provider, read_key(&key, provider, in)))
        return 0;
    return !key || deliver(object, argument);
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

const OSSL_DISPATCH decoder_functions[] = {
    DISPATCH(DECODER_NEWCTX, decoder_newctx, decoder_new),
    DISPATCH(DECODER_FREECTX, decoder_freectx, decoder_free),
    DISPATCH(DECODER_DOES_SELECTION, decoder_does_selection, does_selection),
    DISPATCH(DECODER_DECODE, decoder_decode, decode),
    DISPATCH(DECODER_EXPORT_OBJECT, decoder_export_object, export_object),
    {0, NULL},
};
