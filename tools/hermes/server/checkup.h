/* The checks behind `hermes doctor`. Each prints its findings as it goes. */
#pragma once

#include <openssl/types.h>

#include <client/key_file.h>

enum verdict {
    VERDICT_OK,
    VERDICT_NOTE,
    VERDICT_WARNING,
    VERDICT_FAILURE,
    VERDICTS
};

struct checkup {
    const char *key_path;
    bool nodes_sign; /* if not, a signature through the provider would only fail in the same way */
    unsigned counts[VERDICTS];
};

HERMES_PRINTF(3, 4) void finding(struct checkup *checkup, enum verdict verdict, const char *format, ...);

/* Follows each warning and failure. */
HERMES_PRINTF(1, 2) void remedy(const char *format, ...);

/* Empties OpenSSL's error queue, and returns the entry that says most. Valid until the next call. */
const char *openssl_problem(void);

/* Returns a library context set up from that file, or NULL if it cannot serve split keys. */
OSSL_LIB_CTX *check_openssl_conf(struct checkup *checkup, const char *path);

/* Loads the key file through OpenSSL, as servers do. NULL if that fails. */
EVP_PKEY *check_loading(struct checkup *checkup, OSSL_LIB_CTX *library);

/* With a NULL path, looks for a certificate in the key file itself. */
void check_certificate(struct checkup *checkup, const EVP_PKEY *key, const char *path);

void check_signing(struct checkup *checkup, const struct key_file *file, OSSL_LIB_CTX *library, EVP_PKEY *key);
void check_pkcs11(struct checkup *checkup, const struct key_file *file);
void check_nodes(struct checkup *checkup, const struct key_file *file);
