#include "padding.h"

#include <openssl/asn1.h>
#include <string.h>

#include "entries.h"
#include "hashes.h"
#include "residue.h"

enum {
    DIGEST_INFO_OVERHEAD = 10, /* a tag and a length for each of its five elements */
    OID_MAX_SIZE = 9,
    DER_SEQUENCE = V_ASN1_SEQUENCE | V_ASN1_CONSTRUCTED,
    PSS_OVERHEAD = 2, /* the 01 before the salt, and the trailer */
    PSS_TRAILER = 0xbc,
};

/* RFC 8017, 9.2 */
hermes_status pad_pkcs1_signature(uint8_t *x, const struct key_params *params, struct hermes_bytes payload)
{
    REQUIRE(payload.size <= params->size - PKCS1_OVERHEAD, HERMES_ERR_INVALID,
            "%zu bytes are too many to sign with a key of %zu bits", payload.size, modulus_bits(params));
    size_t start = params->size - payload.size;

    memset(x, 0xff, start);
    x[0] = 0;
    x[1] = 1;
    x[start - 1] = 0;
    if (payload.size > 0)
        memcpy(x + start, payload.data, payload.size);
    return HERMES_OK;
}

static uint8_t *put_der_header(uint8_t *out, uint8_t tag, size_t length)
{
    out[0] = tag;
    out[1] = (uint8_t)length;
    return out + 2;
}

static hermes_status pad_pkcs1_digest(uint8_t *x, const struct key_params *params, enum hash_id hash,
                                      const uint8_t *digest)
{
    uint8_t info[DIGEST_INFO_OVERHEAD + OID_MAX_SIZE + DIGEST_MAX_SIZE];
    struct hermes_bytes oid = hash_oid(hash);
    size_t size = DIGEST_INFO_OVERHEAD + oid.size + hash_size(hash);

    uint8_t *next = put_der_header(info, DER_SEQUENCE, size - 2);
    next = put_der_header(next, DER_SEQUENCE, 2 + oid.size + 2);
    next = mempcpy(put_der_header(next, V_ASN1_OBJECT, oid.size), oid.data, oid.size);
    next = put_der_header(next, V_ASN1_NULL, 0);
    memcpy(put_der_header(next, V_ASN1_OCTET_STRING, hash_size(hash)), digest, hash_size(hash));
    return pad_pkcs1_signature(x, params, HERMES_BYTES(info, size));
}

/* The encoded message has one bit less than the modulus, and so sometimes one byte less. */
static size_t pss_size(const struct key_params *params)
{
    return bytes_for_bits(modulus_bits(params) - 1);
}

size_t pss_salt_limit(const struct key_params *params, enum hash_id hash)
{
    size_t taken = hash_size(hash) + PSS_OVERHEAD;

    return pss_size(params) > taken ? pss_size(params) - taken : 0;
}

/* RFC 8017, 9.1.1 */
static hermes_status pad_pss(uint8_t *x, const struct key_params *params, const struct operation *operation,
                             const uint8_t *digest, struct hashes *hashes)
{
    static const uint8_t zeros[8];
    struct hermes_bytes salt = operation->salt;
    size_t digest_size = hash_size(operation->hash);
    size_t size = pss_size(params);

    REQUIRE(size >= digest_size + PSS_OVERHEAD && salt.size <= pss_salt_limit(params, operation->hash),
            HERMES_ERR_INVALID, "a salt of %zu bytes does not fit beside %s in a key of %zu bits", salt.size,
            hash_name(operation->hash), modulus_bits(params));
    size_t db_size = size - digest_size - 1;
    uint8_t *db = x + params->size - size;
    uint8_t *h = db + db_size;

    memset(x, 0, params->size);
    struct hermes_bytes parts[] = {HERMES_BYTES(zeros, sizeof zeros), HERMES_BYTES(digest, digest_size), salt};
    TRY(hash_parts(h, hashes, operation->hash, parts, COUNT_OF(parts)));
    db[db_size - salt.size - 1] = 1;
    if (salt.size > 0)
        memcpy(h - salt.size, salt.data, salt.size);
    TRY(mask_with_mgf1(db, db_size, HERMES_BYTES(h, digest_size), hashes, operation->mask_hash));
    db[0] &= 0xff >> (8 * size - (modulus_bits(params) - 1));
    h[digest_size] = PSS_TRAILER;
    return HERMES_OK;
}

static hermes_status raw_input(uint8_t *x, struct hermes_bytes data, const struct key_params *params)
{
    REQUIRE(data.size == params->size, HERMES_ERR_INVALID, "the input has %zu bytes, and the key takes %zu", data.size,
            params->size);
    REQUIRE(block_in_range_var(params, data.data), HERMES_ERR_INVALID,
            "the input must be above 0 and below the modulus");
    memmove(x, data.data, data.size);
    return HERMES_OK;
}

hermes_status rsa_operation_input(uint8_t *x, const struct operation *operation, struct hermes_bytes digest,
                                  const struct key_params *params, struct hashes *hashes)
{
    if (operation->kind == OPERATION_RAW)
        return raw_input(x, digest, params);
    if (operation->kind == OPERATION_PSS || operation->kind == OPERATION_TLS_PSS)
        return pad_pss(x, params, operation, digest.data, hashes);
    return pad_pkcs1_digest(x, params, operation->hash, digest.data);
}
