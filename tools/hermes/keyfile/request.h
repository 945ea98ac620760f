/* Certificate requests (PKCS#10) that a split key signs. */
#pragma once

#include <openssl/x509.h>

#include <client/client.h>

enum {
    DOMAINS_MAX = 1000
};

struct domains {
    size_t count;
    char *names[DOMAINS_MAX];
};

/* Adds the host names or IP addresses in a list that commas or white space separate, once each and in lower case. It
 * cuts up the list, which must outlive `domains`. */
HERMES_MUST_USE hermes_status domains_add(struct domains *domains, char *list);

/* The first name is also the subject's common name, if it can be. */
HERMES_MUST_USE hermes_status request_make(X509_REQ **out, const struct domains *domains, EVP_PKEY *public_key,
                                           struct client_key *key);
