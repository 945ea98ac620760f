/* What a server does with a key file: load it, match it with the certificate, and sign a handshake. */
#include <openssl/err.h>
#include <openssl/pem.h>
#include <string.h>

#include <hermes/clock.h>
#include <hermes/flow.h>

#include "checkup.h"
#include "handshake.h"
#include "refusal.h"

enum {
    EXPIRY_WARNING_DAYS = 14,
};

DEFINE_AUTO(BIO, BIO_free)
DEFINE_AUTO(X509, X509_free)

EVP_PKEY *check_loading(struct checkup *checkup, OSSL_LIB_CTX *library)
{
    AUTO(BIO_free) BIO *file = BIO_new_file(checkup->key_path, "r");
    EVP_PKEY *key = file ? PEM_read_bio_PrivateKey_ex(file, NULL, NULL, (void *)"", library, NULL) : NULL;

    if (!key) {
        finding(checkup, VERDICT_FAILURE, "OpenSSL cannot load the key file: %s", openssl_problem());
        remedy("mend what that names; servers need the file in PEM, as 'hermes grant' wrote it");
    }
    return key;
}

static void check_expiry(struct checkup *checkup, const X509 *certificate)
{
    int days = 0;
    int seconds = 0;

    if (!ASN1_TIME_diff(&days, &seconds, NULL, X509_get0_notAfter(certificate)) || days < 0 || seconds < 0)
        finding(checkup, VERDICT_FAILURE, "the certificate has expired");
    else if (days < EXPIRY_WARNING_DAYS)
        finding(checkup, VERDICT_WARNING, "the certificate expires in under %d days", EXPIRY_WARNING_DAYS);
    else
        return;
    remedy("renew it; an admin's 'hermes csr --name KEY' makes the request");
}

void check_certificate(struct checkup *checkup, const EVP_PKEY *key, const char *path)
{
    const char *source = path ? path : checkup->key_path;
    AUTO(BIO_free) BIO *file = BIO_new_file(source, "r");
    AUTO(X509_free) X509 *certificate = file ? PEM_read_bio_X509(file, NULL, NULL, NULL) : NULL;

    if (!certificate && !path) {
        finding(checkup, VERDICT_NOTE, "no certificate was checked; name one with --certificate");
    } else if (!certificate) {
        finding(checkup, VERDICT_FAILURE, "cannot read a certificate from %s: %s", source, openssl_problem());
        remedy("name the PEM file that holds the server's certificate");
    } else if (X509_check_private_key(certificate, key) != 1) {
        finding(checkup, VERDICT_FAILURE, "the first certificate in %s is for another key", source);
        remedy("put this key's certificate first, or have an admin request one with 'hermes csr --name KEY'");
    } else {
        finding(checkup, VERDICT_OK, "the certificate in %s matches the key", source);
        check_expiry(checkup, certificate);
    }
    ERR_clear_error();
}

void check_signing(struct checkup *checkup, const struct key_file *file, OSSL_LIB_CTX *library, EVP_PKEY *key)
{
    uint64_t started = hermes_now_us();

    if (sign_handshake(library, key)) {
        finding(checkup, VERDICT_OK, "the provider signed a TLS handshake in %.1f ms, with connecting",
                (double)(hermes_now_us() - started) / 1000);
        return;
    }

    const char *problem = openssl_problem();
    finding(checkup, VERDICT_FAILURE, "the provider cannot sign: %s", problem);

    /* The test of the nodes may have used up a low rate. Any other refusal has shown there. */
    if (refusal_in(problem) == REFUSAL_RATE)
        remedy_refusal(file, REFUSAL_RATE);
    else
        remedy("mend the nodes listed above; if they are only far away, see 'hermes config openssl --deadline'");
}
