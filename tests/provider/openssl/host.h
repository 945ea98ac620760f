/* What a program does with keys, through OpenSSL's public interface alone. */
#pragma once

#include <openssl/err.h>
#include <openssl/evp.h>

#include "unit.h"

/* Names and values of parameters, as on the openssl command line. */
#define OPTIONS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define NO_OPTIONS ((const char *const[]){NULL})

DEFINE_AUTO(BIO, BIO_free)
DEFINE_AUTO(EVP_MD_CTX, EVP_MD_CTX_free)
DEFINE_AUTO(EVP_PKEY, EVP_PKEY_free)
DEFINE_AUTO(EVP_PKEY_CTX, EVP_PKEY_CTX_free)

enum {
    BLOCK_MAX = 1024
};

struct block {
    uint8_t data[BLOCK_MAX];
    size_t size;
};

/* Fails the test unless it loads. */
EVP_PKEY *load_key(OSSL_LIB_CTX *library, const char *path);

bool is_split(const EVP_PKEY *key);

/* These fail no test themselves, so threads and child processes can use them. */
bool sign_text(struct block *signature, EVP_PKEY *key, const char *digest, const char *const *options,
               const char *text);
bool verify_text(const struct block *signature, EVP_PKEY *key, const char *digest, const char *const *options,
                 const char *text);
bool sign_block(struct block *out, EVP_PKEY *key, const char *const *options, const struct block *in);
bool encrypt_block(struct block *out, EVP_PKEY *key, const char *const *options, const struct block *in);
bool decrypt_block(struct block *out, EVP_PKEY *key, const char *const *options, const struct block *in);

/* OpenSSL's error queue holds the text. Empties the queue. */
void assert_error(const char *text);

void assert_same_block(const struct block *a, const struct block *b);

size_t entries_in(const char *path);
