/* Wire: kind (1) | hash (1), if the kind names one | mask hash (1) and salt (field16), for PSS | data (field16). */
#include <keytype/operation.h>

#include "hashes.h"
#include "type.h"

struct kind {
    enum key_type type;
    enum permission permission; /* 0 if there is no such kind */
    bool names_hash;
    bool salted;
};

static struct kind kind_of(const struct operation *operation)
{
    static const struct kind kinds[] = {
        [OPERATION_PKCS1] = {KEY_RSA, ALLOW_SIGN, .names_hash = true},
        [OPERATION_PSS] = {KEY_RSA, ALLOW_SIGN, .names_hash = true, .salted = true},
        [OPERATION_TLS_PKCS1] = {KEY_RSA, ALLOW_TLS, .names_hash = true},
        [OPERATION_TLS_PSS] = {KEY_RSA, ALLOW_TLS, .names_hash = true, .salted = true},
        [OPERATION_RAW] = {KEY_RSA, ALLOW_DECRYPT, .names_hash = false},
        [OPERATION_ECDSA] = {KEY_P256, ALLOW_SIGN, .names_hash = false},
        [OPERATION_TLS_ECDSA] = {KEY_P256, ALLOW_TLS, .names_hash = true},
    };

    return kinds[(size_t)operation->kind < COUNT_OF(kinds) ? operation->kind : 0];
}

void operation_write(struct hermes_buffer *out, const struct operation *operation)
{
    struct kind kind = kind_of(operation);

    hermes_write_u8(out, (uint8_t)operation->kind);
    if (kind.names_hash)
        hermes_write_u8(out, (uint8_t)operation->hash);
    if (kind.salted) {
        hermes_write_u8(out, (uint8_t)operation->mask_hash);
        hermes_write_field16(out, operation->salt);
    }
    hermes_write_field16(out, operation->data);
}

hermes_status operation_parse(struct operation *out, struct hermes_bytes encoded)
{
    struct hermes_reader in = hermes_reader_of(encoded);
    struct operation operation = {.kind = hermes_read_u8(&in)};
    struct kind kind = kind_of(&operation);

    TRY(hermes_reader_status(&in, "operation"));
    REQUIRE(kind.permission, HERMES_ERR_VERSION, "operation %d is unknown to this release", operation.kind);
    if (kind.names_hash)
        operation.hash = hermes_read_u8(&in);
    if (kind.salted) {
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
    enum permission permission = kind_of(operation).permission;

    return permission ? permission : ALLOW_DECRYPT;
}

struct operation operation_for_digest(const struct key_params *params, enum hash_id hash, struct hermes_bytes digest)
{
    return (struct operation){.kind = table_of(params->type)->digest_kind, .hash = hash, .data = digest};
}

struct operation operation_for_handshake(const struct key_params *params, enum hash_id hash,
                                         struct hermes_bytes message)
{
    return (struct operation){.kind = table_of(params->type)->handshake_kind, .hash = hash, .data = message};
}

double operation_price(const struct key_params *params, unsigned threshold)
{
    return table_of(params->type)->operation_price(params, threshold);
}

hermes_status operation_input(uint8_t *x, const struct operation *operation, const struct key_params *params,
                              struct hashes *hashes)
{
    struct kind kind = kind_of(operation);
    struct hermes_bytes data = operation->data;
    uint8_t digest[DIGEST_MAX_SIZE];
    char description[KEY_DESCRIPTION_SIZE];

    REQUIRE(kind.permission, HERMES_ERR_INVALID, "there is no operation %d", operation->kind);
    REQUIRE(kind.type == params->type, HERMES_ERR_INVALID, "this is an %s operation, and the key is %s",
            table_of(kind.type)->algorithm, key_describe(params, description));
    if (kind.names_hash)
        TRY(hash_check(operation->hash));
    if (kind.permission == ALLOW_TLS) {
        REQUIRE(is_tls_server_message(data, hashes->library), HERMES_ERR_DENIED,
                "the message is not from a TLS server's handshake; send its digest, which takes --allow sign");
        TRY(hash_parts(digest, hashes, operation->hash, &data, 1));
        data = HERMES_BYTES(digest, hash_size(operation->hash));
    }
    /* The length must be exact: with a "digest" of half the modulus, two signatures would decrypt any ciphertext. */
    REQUIRE(!kind.names_hash || data.size == hash_size(operation->hash), HERMES_ERR_INVALID,
            "a %s digest has %zu bytes, not %zu", hash_name(operation->hash), hash_size(operation->hash), data.size);
    return table_of(params->type)->operation_input(x, operation, data, params, hashes);
}

hermes_status joint_combine(uint8_t *result, const struct scheme *scheme, const uint8_t *input,
                            const struct hermes_bytes *partials, size_t count)
{
    REQUIRE(scheme_table(scheme)->joint_combine, HERMES_ERR_INVALID, "the nodes of this key do not sign jointly");
    return scheme_table(scheme)->joint_combine(result, scheme, input, partials, count);
}
