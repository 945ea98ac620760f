/* Nothing here branches on a block or indexes by it, until the verdict or the size that the caller gets anyway. */
#include <keytype/unpad.h>

#include <sodium.h>
#include <string.h>

#include <hermes/flow.h>

#include "constant_time.h"
#include "hashes.h"
#include "padding.h"
#include "rejection.h"

enum {
    PKCS1_ENCRYPTION = 2 /* the block type */
};

/* Moves the last message_size bytes to the front, and clears the rest. Each bit of the distance gets one pass. */
static void move_to_front(uint8_t *block, size_t size, size_t message_size)
{
    size_t distance = size - message_size;

    for (size_t step = 1; step <= size; step *= 2) {
        ct_mask move = ~ct_is_zero(distance & step);
        for (size_t i = 0; i < size; i++)
            block[i] = (uint8_t)ct_select(move, i + step < size ? block[i + step] : 0, block[i]);
    }
}

/* Checks DB = label hash | zeros | 01 | message. */
static ct_mask scan_oaep(size_t *message_size, const uint8_t *db, size_t size, struct hermes_bytes label_hash)
{
    ct_mask good = ~(ct_mask)0;
    ct_mask found = 0;

    *message_size = 0;
    for (size_t i = 0; i < label_hash.size; i++)
        good &= ct_equal(db[i], label_hash.data[i]);
    for (size_t i = label_hash.size; i < size; i++) {
        ct_mask one = ct_equal(db[i], 1);
        good &= found | one | ct_is_zero(db[i]);
        *message_size += found & 1;
        found |= one;
    }
    return good & found;
}

/* RFC 8017, 7.1.2 */
hermes_status unpad_oaep(uint8_t *block, size_t *message_size, const struct key_params *params,
                         const struct oaep_params *oaep, struct hashes *hashes)
{
    uint8_t label_hash[DIGEST_MAX_SIZE];
    size_t seed_size = hash_size(oaep->hash);
    size_t size;

    TRY(hash_parts(label_hash, hashes, oaep->hash, &oaep->label, 1));
    REQUIRE(params->size >= 2 * seed_size + 2, HERMES_ERR_INVALID, "the key is too short for OAEP with %s",
            hash_name(oaep->hash));
    uint8_t *seed = block + 1;
    uint8_t *db = seed + seed_size;
    size_t db_size = params->size - seed_size - 1;
    TRY(mask_with_mgf1(seed, seed_size, HERMES_BYTES(db, db_size), hashes, oaep->mask_hash));
    TRY(mask_with_mgf1(db, db_size, HERMES_BYTES(seed, seed_size), hashes, oaep->mask_hash));

    ct_mask good = ct_is_zero(block[0]) & scan_oaep(&size, db, db_size, HERMES_BYTES(label_hash, seed_size));
    size &= good;
    move_to_front(block, params->size, size);
    ct_publish(&size, sizeof size);
    *message_size = size;
    REQUIRE(ct_verdict(good), HERMES_ERR_VERIFY, "OAEP decryption failed");
    return HERMES_OK;
}

/* Checks 00 02 | at least eight bytes that are not zero | 00 | message (RFC 8017, 7.2.2). */
static ct_mask scan_pkcs1(size_t *message_size, const uint8_t *block, size_t size)
{
    ct_mask found = 0;

    *message_size = 0;
    for (size_t i = 2; i < size; i++) {
        *message_size += found & 1;
        found |= ct_is_zero(block[i]);
    }
    return ct_is_zero(block[0]) & ct_equal(block[1], PKCS1_ENCRYPTION) & found &
           ~ct_less(size - PKCS1_OVERHEAD, *message_size);
}

static void replace_unless(ct_mask good, uint8_t *data, const uint8_t *substitute, size_t size)
{
    for (size_t i = 0; i < size; i++)
        data[i] = (uint8_t)ct_select(good, data[i], substitute[i]);
}

hermes_status unpad_pkcs1(uint8_t *block, size_t *message_size, const struct key_params *params,
                          struct hermes_bytes ciphertext, const uint8_t secret[REJECTION_SECRET_SIZE])
{
    AUTO_SECRET uint8_t *substitute = hermes_secret_alloc(params->size);
    size_t substitute_size;
    size_t size;

    REQUIRE_MEMORY(substitute);
    TRY(rejection_message(substitute, &substitute_size, params, ciphertext, secret));
    ct_mask good = scan_pkcs1(&size, block, params->size);
    replace_unless(good, block, substitute, params->size);
    size = ct_select(good, size, substitute_size);
    move_to_front(block, params->size, size);
    ct_publish(&size, sizeof size);
    *message_size = size;
    return HERMES_OK;
}

/* RFC 5246, 7.4.7.1 */
hermes_status unpad_premaster(uint8_t *block, const struct key_params *params, unsigned client_version,
                              unsigned other_version)
{
    AUTO_SECRET uint8_t *substitute = hermes_secret_alloc(PREMASTER_SIZE);
    size_t size;

    REQUIRE_MEMORY(substitute);
    REQUIRE(params->size >= PKCS1_OVERHEAD + PREMASTER_SIZE, HERMES_ERR_INVALID, "the key is too short for TLS");
    randombytes_buf(substitute, PREMASTER_SIZE);

    uint8_t *premaster = block + params->size - PREMASTER_SIZE;
    unsigned version = (unsigned)premaster[0] << 8 | premaster[1];
    ct_mask good = scan_pkcs1(&size, block, params->size);
    good &= ct_equal(size, PREMASTER_SIZE);
    good &= ct_equal(version, client_version) | (ct_equal(version, other_version) & ~ct_is_zero(other_version));
    replace_unless(good, premaster, substitute, PREMASTER_SIZE);
    memmove(block, premaster, PREMASTER_SIZE);
    memset(block + PREMASTER_SIZE, 0, params->size - PREMASTER_SIZE);
    return HERMES_OK;
}
