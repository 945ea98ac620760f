/* The standard groups for finite-field Diffie-Hellman, as OpenSSL has them. */
#pragma once

#include <openssl/types.h>

#include <hermes/buffer.h>

/* Whether this is a group of RFC 7919 or RFC 3526, of 2048 bits or more, in big-endian without leading zeros. Also
 * false if OpenSSL fails. Keeps no state. */
bool dh_group_is_standard(struct hermes_bytes prime, struct hermes_bytes generator, OSSL_LIB_CTX *library);
