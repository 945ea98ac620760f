/* Wire: kind (1) | hash (1), unless raw | mask hash (1) and salt (field16), for PSS | data (field16). */
#include <keytype/operation.h>

#include <string.h>

#include <hermes/reader.h>

#include "hashes.h"
#include "padding.h"
#include "residue.h"

static bool is_pss(enum operation_kind kind)
{
    return kind == OPERATION_PSS || kind == OPERATION_TLS_PSS;
}

static bool is_tls(enum operation_kind kind)
{
    return kind == OPERATION_TLS_PKCS1 || kind == OPERATION_TLS_PSS;
}

static bool is_signature(enum operation_kind kind)
{
    return kind == OPERATION_PKCS1 || kind == OPERATION_PSS || is_tls(kind);
}

void operation_write(struct hermes_buffer *out, const struct operation *operation)
{
    hermes_write_u8(out, (uint8_t)operation->kind);
    if (is_signature(operation->kind))
        hermes_write_u8(out, (uint8_t)operation->hash);
    if (is_pss(operation->kind)) {
        hermes_write_u8(out, (uint8_t)operation->mask_hash);
        hermes_write_field16(out, operation->salt);
    }
    hermes_write_field16(out, operation->data);
}

hermes_status operation_parse(struct operation *out, struct hermes_bytes encoded)
{
    struct hermes_reader in = hermes_reader_of(encoded);
    struct operation operation = {.kind = hermes_read_u8(&in)};

    TRY(hermes_reader_status(&in, "operation"));
    REQUIRE(is_signature(operation.kind) || operation.kind == OPERATION_RAW, HERMES_ERR_VERSION,
            "operation %d is unknown to this release", operation.kind);
    if (is_signature(operation.kind))
        operation.hash = hermes_read_u8(&in);
    if (is_pss(operation.kind)) {
        operation.mask_hash = hermes_read_u8(&in);
        operation.salt = hermes_read_field16(&in);
    }
    operation.data = hermes_read_field16(&in);
    TRY(hermes_reader_end(&in, "operation"));
    *out = operation;
    return HERMES_OK;
}

enum permission operation_permission(const struct operation *operation)
{
    if (is_tls(operation->kind))
        return ALLOW_TLS;
    return is_signature(operation->kind) ? ALLOW_SIGN : ALLOW_DECRYPT;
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

/* The length must be exact: with a "digest" of half the modulus, two signatures would decrypt any ciphertext. */
static hermes_status digest_to_sign(uint8_t *digest, const struct operation *operation, struct hashes *hashes)
{
    struct hermes_bytes data = operation->data;

    TRY(hash_check(operation->hash));
    if (is_tls(operation->kind)) {
        REQUIRE(is_tls_server_message(data, hashes->library), HERMES_ERR_DENIED,
                "the message is not from a TLS server's handshake; send its digest, which takes --allow sign");
        return hash_parts(digest, hashes, operation->hash, &data, 1);
    }
    REQUIRE(data.size == hash_size(operation->hash), HERMES_ERR_INVALID, "a %s digest has %zu bytes, not %zu",
            hash_name(operation->hash), hash_size(operation->hash), data.size);
    memcpy(digest, data.data, data.size);
    return HERMES_OK;
}

hermes_status operation_input(uint8_t *x, const struct operation *operation, const struct key_params *params,
                              struct hashes *hashes)
{
    uint8_t digest[DIGEST_MAX_SIZE];

    if (operation->kind == OPERATION_RAW)
        return raw_input(x, operation->data, params);
    REQUIRE(is_signature(operation->kind), HERMES_ERR_INVALID, "there is no operation %d", operation->kind);
    TRY(digest_to_sign(digest, operation, hashes));
    if (is_pss(operation->kind))
        return pad_pss(x, params, operation, digest, hashes);
    return pad_pkcs1_digest(x, params, operation->hash, digest);
}
