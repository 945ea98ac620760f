/* bench_sign ROUNDS KEY...: the CPU time of the signature that a TLS 1.3 server makes, through OpenSSL as a server
 * makes it, or through a PKCS#11 module for a KEY of the form MODULE:LABEL:PIN. The keys take turns. Prints, for each
 * round, each key's microseconds per signature. */
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/rsa.h>
#include <string.h>

#include <cryptoki/caller.h>
#include <hermes/bytes.h>

#include "measure.h"

enum {
    KEYS_MAX = 4,
    SIGNATURES_PER_TURN = 20,
    SIGNATURE_MAX_SIZE = 1024,
    PADDING_SIZE = 64,
    TRANSCRIPT_SIZE = 48,
};

static const char CONTEXT[] = "TLS 1.3, server CertificateVerify";

static uint8_t message[PADDING_SIZE + sizeof CONTEXT + TRANSCRIPT_SIZE];

struct signer {
    EVP_PKEY *key; /* NULL if it is in a token */
    struct caller caller;
    CK_OBJECT_HANDLE handle;
};

DEFINE_AUTO(EVP_MD_CTX, EVP_MD_CTX_free)
DEFINE_AUTO(BIO, BIO_free_all)

static hermes_status load(EVP_PKEY **key, const char *path)
{
    AUTO(BIO_free_all) BIO *file = BIO_new_file(path, "r");

    *key = file ? PEM_read_bio_PrivateKey(file, NULL, NULL, NULL) : NULL;
    REQUIRE(*key, HERMES_ERR_SYSTEM, "cannot load %s: %s", path, ERR_error_string(ERR_get_error(), NULL));
    return HERMES_OK;
}

static hermes_status find_in_token(struct signer *signer, char *rest)
{
    const char *module = strsep(&rest, ":");
    const char *label = strsep(&rest, ":");

    TRY(caller_open(&signer->caller, module, rest ? rest : ""));
    signer->handle = caller_find(&signer->caller, CKO_PRIVATE_KEY, label);
    return HERMES_OK;
}

static hermes_status sign(EVP_PKEY *key)
{
    AUTO(EVP_MD_CTX_free) EVP_MD_CTX *context = EVP_MD_CTX_new();
    EVP_PKEY_CTX *settings = NULL;
    uint8_t signature[SIGNATURE_MAX_SIZE];
    size_t size = sizeof signature;

    REQUIRE(context && EVP_DigestSignInit_ex(context, &settings, "SHA256", NULL, NULL, key, NULL) > 0 &&
                EVP_PKEY_CTX_set_rsa_padding(settings, RSA_PKCS1_PSS_PADDING) > 0 &&
                EVP_PKEY_CTX_set_rsa_pss_saltlen(settings, RSA_PSS_SALTLEN_DIGEST) > 0 &&
                EVP_DigestSign(context, signature, &size, message, sizeof message) > 0,
            HERMES_ERR_SYSTEM, "cannot sign: %s", ERR_error_string(ERR_get_error(), NULL));
    return HERMES_OK;
}

static void sign_once(void *context)
{
    const struct signer *signer = context;

    MUST(signer->key ? sign(signer->key) : caller_sign(&signer->caller, signer->handle, true, ARRAY_BYTES(message)));
}

int main(int argc, char **argv)
{
    struct signer signers[KEYS_MAX] = {0};
    int count = argc - 2;

    if (count < 1 || count > KEYS_MAX) {
        fprintf(stderr, "usage: bench_sign ROUNDS KEY...\n");
        return 2;
    }
    memset(message, ' ', PADDING_SIZE);
    memcpy(message + PADDING_SIZE, CONTEXT, sizeof CONTEXT);
    for (int i = 0; i < count; i++) {
        char *key = argv[2 + i];

        MUST(strchr(key, ':') ? find_in_token(&signers[i], key) : load(&signers[i].key, key));
        sign_once(&signers[i]);
    }
    for (long rounds = strtol(argv[1], NULL, 10); rounds > 0; rounds--) {
        for (int i = 0; i < count; i++) {
            struct contender contender = {
                .run = sign_once, .context = &signers[i], .runs_per_turn = SIGNATURES_PER_TURN};

            printf("%.2f%c", take_turn(&contender) / SIGNATURES_PER_TURN, i + 1 < count ? ' ' : '\n');
        }
    }
    for (int i = 0; i < count; i++) {
        EVP_PKEY_free(signers[i].key);
        caller_close(&signers[i].caller);
    }
    return 0;
}
