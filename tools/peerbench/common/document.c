#include "common/document.h"

#include <hermes/bytes.h>

enum {
    DOCUMENT_VERSION = 1
};

hermes_status document_write(struct hermes_buffer *out, const struct document_type *type,
                             const struct hermes_buffer *body, const struct identity *signer)
{
    uint8_t signature[crypto_sign_BYTES];

    TRY(hermes_buffer_status(body));
    hermes_write(out, type->label, strlen(type->label) + 1);
    size_t start = out->size;
    hermes_write_u8(out, DOCUMENT_VERSION);
    write_bytes(out, hermes_buffer_bytes(body));
    TRY(hermes_buffer_status(out));
    TRY(identity_sign(signer, type->label, HERMES_BYTES(out->data + start, out->size - start), signature));
    hermes_write(out, signature, sizeof signature);
    return hermes_buffer_status(out);
}

bool document_is(const struct document_type *type, struct hermes_bytes encoding)
{
    size_t label_size = strlen(type->label) + 1;

    return encoding.size > label_size + crypto_sign_BYTES && memcmp(encoding.data, type->label, label_size) == 0;
}

hermes_status document_read(struct hermes_reader *body, const struct document_type *type, struct hermes_bytes encoding,
                            const uint8_t *signer)
{
    REQUIRE(document_is(type, encoding), HERMES_ERR_MALFORMED, "this is not a %s", type->name);
    size_t signed_size = encoding.size - crypto_sign_BYTES;
    REQUIRE(!signer ||
                crypto_sign_verify_detached(encoding.data + signed_size, encoding.data, signed_size, signer) == 0,
            HERMES_ERR_VERIFY, "the %s is damaged, or was signed by another %s", type->name, type->signer);

    *body = hermes_reader_of(HERMES_BYTES(encoding.data, signed_size));
    hermes_read_view(body, strlen(type->label) + 1);
    uint8_t version = hermes_read_u8(body);
    REQUIRE(version == DOCUMENT_VERSION, HERMES_ERR_VERSION, "the %s has the unknown version %u", type->name, version);
    return HERMES_OK;
}
