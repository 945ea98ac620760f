/* Programs that take a key apart into its numbers, mostly for OpenSSL's deprecated RSA_ and EC_KEY_ functions.
 *
 * Many never check what EVP_PKEY_get0_RSA or EVP_PKEY_get0_EC_KEY returns, so they are given the public numbers rather
 * than a refusal. OpenSSL neither signs with such a key nor writes it as a private one. Made-up private numbers would
 * let it do both. */
#pragma once

#include "provider_key.h"

/* Fails in a program that would crash on a key without private numbers. */
HERMES_MUST_USE hermes_status legacy_check_program(void);

/* Tells the log, once, why the program is about to fail. The error queue is no place for that: the call succeeds, and
 * the program would blame a later one. */
void legacy_explain(const struct provider_key *key);
