/* What the programs of this folder share. Each takes MODULE RSA-ORIGINAL P256-ORIGINAL CASES, and expects a token whose
 * keys "rsa" and "p256" may do all. */
#pragma once

#include <cryptoki/caller.h>

#include "host.h"

#define PIN "1234"
#define TEXT "text"

/* For a call on the session that each test starts with. */
#define IN_SESSION(name, ...) token.module->name(token.session, ##__VA_ARGS__)
#define assert_returns(call, result) assert_int_equal((call), (result))
#define assert_done(call) assert_returns(call, CKR_OK)

#define MECHANISM(type) (&(CK_MECHANISM){type})
#define MECHANISM_WITH(type, parameters) (&(CK_MECHANISM){type, &(parameters), sizeof(parameters)})
#define TOKEN_TEST(name) cmocka_unit_test_setup_teardown(name, open_token, close_token)

struct test_key {
    CK_OBJECT_HANDLE private_half, public_half;
    EVP_PKEY *original;
};

extern const char *module_path;
extern struct caller token;
extern struct test_key rsa, p256;

void take_arguments(int argc, char **argv);
int open_token(void **state);
int close_token(void **state);

struct block block_of(const void *data, size_t size);
struct block digest_of_text(const char *digest);

/* These fail no test themselves, so threads and child processes can use them. */
CK_RV token_sign(struct block *out, CK_SESSION_HANDLE session, CK_MECHANISM *mechanism, CK_OBJECT_HANDLE key,
                 struct block in);
CK_RV token_decrypt(struct block *out, CK_MECHANISM *mechanism, CK_OBJECT_HANDLE key, struct block in);

/* Whether the original key accepts a signature of TEXT in the token's form. */
bool original_verifies(const struct test_key *key, struct block signature, const char *digest,
                       const char *const *options);
