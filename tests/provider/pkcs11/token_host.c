#include "token_host.h"

#include <openssl/ec.h>

const char *module_path;
struct caller token;
struct test_key rsa, p256;

void take_arguments(int argc, char **argv)
{
    require(argc == 5, "usage: %s MODULE RSA-ORIGINAL P256-ORIGINAL CASES", argv[0]);
    module_path = argv[1];
    rsa.original = load_key(NULL, argv[2]);
    p256.original = load_key(NULL, argv[3]);
    cmocka_set_test_filter(argv[4]);
}

static void find_halves(struct test_key *key, const char *label)
{
    key->private_half = caller_find(&token, CKO_PRIVATE_KEY, label);
    key->public_half = caller_find(&token, CKO_PUBLIC_KEY, label);
    require(key->private_half && key->public_half, "there is no key %s", label);
}

int open_token(__attribute__((unused)) void **state)
{
    assert_ok(caller_open(&token, module_path, PIN));
    find_halves(&rsa, "rsa");
    find_halves(&p256, "p256");
    return 0;
}

int close_token(__attribute__((unused)) void **state)
{
    caller_close(&token);
    return 0;
}

struct block block_of(const void *data, size_t size)
{
    struct block block = {.size = size};

    memcpy(block.data, data, size);
    return block;
}

struct block digest_of_text(const char *digest)
{
    struct block block;

    assert_true(EVP_Q_digest(NULL, digest, NULL, TEXT, strlen(TEXT), block.data, &block.size));
    return block;
}

CK_RV token_sign(struct block *out, CK_SESSION_HANDLE session, CK_MECHANISM *mechanism, CK_OBJECT_HANDLE key,
                 struct block in)
{
    out->size = sizeof out->data;
    CK_TRY(token.module->C_SignInit(session, mechanism, key));
    return token.module->C_Sign(session, in.data, in.size, out->data, &out->size);
}

CK_RV token_decrypt(struct block *out, CK_MECHANISM *mechanism, CK_OBJECT_HANDLE key, struct block in)
{
    out->size = sizeof out->data;
    CK_TRY(IN_SESSION(C_DecryptInit, mechanism, key));
    return IN_SESSION(C_Decrypt, in.data, in.size, out->data, &out->size);
}

bool original_verifies(const struct test_key *key, struct block signature, const char *digest,
                       const char *const *options)
{
    if (key == &p256) {
        ECDSA_SIG *pair = ECDSA_SIG_new();
        int half = (int)signature.size / 2;

        ECDSA_SIG_set0(pair, BN_bin2bn(signature.data, half, NULL), BN_bin2bn(signature.data + half, half, NULL));
        signature.size = (size_t)i2d_ECDSA_SIG(pair, &(uint8_t *){signature.data});
        ECDSA_SIG_free(pair);
    }
    return verify_text(&signature, key->original, digest, options, TEXT);
}
