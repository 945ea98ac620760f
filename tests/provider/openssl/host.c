#include "host.h"

#include <dirent.h>
#include <openssl/pem.h>
#include <openssl/provider.h>

EVP_PKEY *load_key(OSSL_LIB_CTX *library, const char *path)
{
    AUTO(BIO_free) BIO *file = BIO_new_file(path, "r");
    EVP_PKEY *key = file ? PEM_read_bio_PrivateKey_ex(file, NULL, NULL, NULL, library, NULL) : NULL;

    if (!key)
        ERR_print_errors_fp(stderr);
    require(key, "cannot load %s", path);
    return key;
}

bool is_split(const EVP_PKEY *key)
{
    return strstr(OSSL_PROVIDER_get0_name(EVP_PKEY_get0_provider(key)), "hermes") != NULL;
}

static bool set_options(EVP_PKEY_CTX *context, const char *const *options)
{
    for (; *options; options += 2)
        if (EVP_PKEY_CTX_ctrl_str(context, options[0], options[1]) <= 0)
            return false;
    return true;
}

bool sign_text(struct block *signature, EVP_PKEY *key, const char *digest, const char *const *options, const char *text)
{
    AUTO(EVP_MD_CTX_free) EVP_MD_CTX *hashing = EVP_MD_CTX_new();
    EVP_PKEY_CTX *context;

    signature->size = sizeof signature->data;
    return EVP_DigestSignInit_ex(hashing, &context, digest, NULL, NULL, key, NULL) > 0 &&
           set_options(context, options) &&
           EVP_DigestSign(hashing, signature->data, &signature->size, (const uint8_t *)text, strlen(text)) > 0;
}

bool verify_text(const struct block *signature, EVP_PKEY *key, const char *digest, const char *const *options,
                 const char *text)
{
    AUTO(EVP_MD_CTX_free) EVP_MD_CTX *hashing = EVP_MD_CTX_new();
    EVP_PKEY_CTX *context;

    return EVP_DigestVerifyInit_ex(hashing, &context, digest, NULL, NULL, key, NULL) > 0 &&
           set_options(context, options) &&
           EVP_DigestVerify(hashing, signature->data, signature->size, (const uint8_t *)text, strlen(text)) == 1;
}

bool sign_block(struct block *out, EVP_PKEY *key, const char *const *options, const struct block *in)
{
    AUTO(EVP_PKEY_CTX_free) EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_pkey(NULL, key, NULL);

    return EVP_PKEY_sign_init(context) > 0 && set_options(context, options) &&
           EVP_PKEY_sign(context, out->data, &out->size, in->data, in->size) > 0;
}

bool encrypt_block(struct block *out, EVP_PKEY *key, const char *const *options, const struct block *in)
{
    AUTO(EVP_PKEY_CTX_free) EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_pkey(NULL, key, NULL);

    out->size = sizeof out->data;
    return EVP_PKEY_encrypt_init(context) > 0 && set_options(context, options) &&
           EVP_PKEY_encrypt(context, out->data, &out->size, in->data, in->size) > 0;
}

/* Through a copy of the context, which must carry the options. */
bool decrypt_block(struct block *out, EVP_PKEY *key, const char *const *options, const struct block *in)
{
    AUTO(EVP_PKEY_CTX_free) EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_pkey(NULL, key, NULL);

    if (EVP_PKEY_decrypt_init(context) <= 0 || !set_options(context, options))
        return false;

    AUTO(EVP_PKEY_CTX_free) EVP_PKEY_CTX *copy = EVP_PKEY_CTX_dup(context);
    out->size = sizeof out->data;
    return EVP_PKEY_decrypt(copy, out->data, &out->size, in->data, in->size) > 0;
}

void assert_error(const char *text)
{
    AUTO(BIO_free) BIO *errors = BIO_new(BIO_s_mem());
    char *printed;

    ERR_print_errors(errors);
    assert_int_equal(BIO_write(errors, "", 1), 1);
    BIO_get_mem_data(errors, &printed);
    require(strstr(printed, text), "the errors lack \"%s\":\n%s", text, printed);
}

void assert_same_block(const struct block *a, const struct block *b)
{
    assert_int_equal(a->size, b->size);
    assert_memory_equal(a->data, b->data, a->size);
}

size_t entries_in(const char *path)
{
    DIR *folder = opendir(path);
    size_t count = 0;

    require(folder, "cannot list %s", path);
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}
