/* Marks the primes, all randomness and the decrypted blocks as undefined, so that Valgrind reports any branch or
 * address that depends on them, up to the places that the library names with ct_publish.
 *
 * Usage: ct_rsa [plant]. The planted leak is a branch on a share that has been split and reshared. */
#include <valgrind/memcheck.h>

#include <keytype/unpad.h>

#include "constant_time.h"
#include "fixture.h"
#include "seeded.h"

void ct_publish(const void *data, size_t size)
{
    VALGRIND_MAKE_MEM_DEFINED(data, size);
}

static void fill_with_secrets(void *out, size_t size)
{
    seeded_fill(out, size);
    VALGRIND_MAKE_MEM_UNDEFINED(out, size);
}

/* If Valgrind lost track of a secret on the way, its silence would mean nothing. */
static void assert_still_secret(const uint8_t *byte)
{
    uint8_t undefined_bits = 0;

    require(VALGRIND_GET_VBITS(byte, &undefined_bits, 1) == 1 && undefined_bits != 0, "Valgrind sees no secret here");
}

static void check_decryption(const struct sharing *sharing)
{
    const struct key_params *params = &sharing->key->params;
    uint8_t ciphertext[KEY_MAX_SIZE], x[KEY_MAX_SIZE], y[KEY_MAX_SIZE], block[KEY_MAX_SIZE];
    uint8_t secret[REJECTION_SECRET_SIZE];
    struct hermes_bytes bytes = HERMES_BYTES(ciphertext, params->size);
    struct oaep_params oaep = {HASH_SHA256, HASH_SHA1};
    struct hashes hashes = {0};
    struct blinding *blinding;
    size_t size;

    rejection_ciphertext(ciphertext, params);
    assert_ok(blinding_new(&blinding, x, sharing->key->scheme, bytes));
    sharing_root(y, sharing, sharing->shape.members, x);
    assert_ok(blinding_remove(blinding, y, y));
    assert_still_secret(y + 1);
    rejection_secret(secret, params, y);

    assert_ok(unpad_pkcs1(memcpy(block, y, params->size), &size, params, bytes, secret));
    assert_still_secret(block);
    assert_ok(unpad_premaster(memcpy(block, y, params->size), params, 0x0303, 0x0301));
    assert_int_equal(unpad_oaep(memcpy(block, y, params->size), &size, params, &oaep, &hashes), HERMES_ERR_VERIFY);
    blinding_free(blinding);
    hashes_clear(&hashes);
}

/* The masks and the nonce are randomness, and so are secret from the start. */
static void check_commitments(const struct sharing *parent, const struct test_dealing *dealing,
                              const struct sharing *sharing)
{
    const struct committed before = sharing_committed(parent), after = sharing_committed(sharing);
    const struct subshare subshare = dealing_subshare(dealing, &before, 3, 2);
    const struct hermes_buffer *value = &dealing->subshares[3][2];
    struct hermes_bytes context = HERMES_BYTES(sharing->label, sizeof sharing->label);
    const struct scheme *scheme = sharing->key->scheme;
    AUTO_BUFFER struct hermes_buffer proof = {0};
    bool wrong;

    assert_still_secret(value->data + value->size / 2);
    assert_ok(subshare_judge(&wrong, scheme, &subshare));
    assert_false(wrong);
    value->data[0] ^= 0x80;
    assert_ok(subshare_judge(&wrong, scheme, &subshare));
    assert_true(wrong);

    assert_ok(share_check(sharing->shares[2], 2, &after));
    assert_int_equal(share_check(sharing->shares[2], 3, &after), HERMES_ERR_VERIFY);
    assert_ok(share_prove(&proof, sharing->shares[2], 2, context));
    assert_ok(proofs_check(scheme, &after, context, &(struct proof){2, hermes_buffer_bytes(&proof)}, 1));
}

static void check_key(struct test_key *key, bool plant)
{
    AUTO_BUFFER struct hermes_buffer encoded = {.secret = true};

    key->commits = true;
    VALGRIND_MAKE_MEM_UNDEFINED(key->prime_bytes, sizeof key->prime_bytes);
    AUTO(sharing_free) struct sharing *split = sharing_split(key, 0x5, 2);
    AUTO(dealing_free) struct test_dealing *dealing = dealing_make(split, 0x5, (struct sharing_shape){0xe, 3});
    AUTO(sharing_free) struct sharing *sharing = dealing_finish(dealing);

    share_encode(&encoded, sharing->shares[2]);
    assert_still_secret(encoded.data + encoded.size / 2);
    if (plant && encoded.data[encoded.size / 2] % 2)
        puts("the share has an odd byte");
    share_release(sharing->shares[2]);
    assert_ok(share_decode(&sharing->shares[2], key->scheme, 3, hermes_buffer_bytes(&encoded)));
    check_commitments(split, dealing, sharing);
    check_decryption(sharing);
}

int main(int argc, __attribute__((unused)) char **argv)
{
    static randombytes_implementation secrets = {
        .implementation_name = seeded_name, .random = seeded_u32, .buf = fill_with_secrets};

    seed_randomness(1);
    struct test_key *keys[] = {
        key_toy(768, 2, 65537, SHARING_ADDITIVE, INDEX_DEFAULT_LIMIT),
        key_toy(769, 3, 3, SHARING_THRESHOLD, INDEX_MAX),
        key_load("rsa-2048", SHARING_THRESHOLD, INDEX_DEFAULT_LIMIT),
    };
    assert_int_equal(randombytes_set_implementation(&secrets), 0);
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        check_key(keys[i], argc > 1);
        key_free(keys[i]);
    }
    return 0;
}
