/* Finds the fields of certificates that PKCS#11 shows, and judges nothing. OpenSSL's parser would load its
 * configuration into every program that lists tokens, and decode each public key, which takes longer than all else that
 * loading does. */
#pragma once

#include <hermes/buffer.h>

enum {
    CERTIFICATES_MAX = 32 /* in one file */
};

/* The fields are DER, and point into `der`. */
struct certificate {
    struct hermes_buffer der;
    struct hermes_bytes serial, issuer, subject, public_key;
};

struct certificates {
    size_t count;
    struct certificate list[CERTIFICATES_MAX];
};

/* Takes one certificate in DER, or any number in PEM with anything around them. Start from zeros, and clear it even
 * after a failure. */
HERMES_MUST_USE hermes_status certificates_parse(struct certificates *out, struct hermes_bytes contents);
void certificates_clear(struct certificates *certificates);
