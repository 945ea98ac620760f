/* Whether a verifier could read a message as signed ASN.1. Verifiers are lax, so these take all that BER allows. */
#pragma once

#include <hermes/buffer.h>

/* Whether it may be one SEQUENCE or SET from its first byte to its last. */
bool may_be_asn1(struct hermes_bytes message);

/* Whether it also begins as the signed part of a certificate request, a certificate or a CRL does. */
bool may_be_x509(struct hermes_bytes message);
