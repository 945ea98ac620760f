#include "certificate.h"

#include <sodium.h>

#include <hermes/bytes.h>
#include <hermes/flow.h>
#include <hermes/reader.h>

enum {
    DER_INTEGER = 0x02,
    DER_SEQUENCE = 0x30,
    DER_VERSION = 0xa0,
    DER_LONG_FORM = 0x80,
    DER_LENGTH_MAX_SIZE = 3,
};

static const char BEGIN[] = "-----BEGIN CERTIFICATE-----";
static const char END[] = "-----END CERTIFICATE-----";

static struct hermes_reader read_contents(struct hermes_reader *in, uint8_t tag)
{
    bool has_tag = hermes_read_u8(in) == tag;
    size_t length = hermes_read_u8(in);

    if (length >= DER_LONG_FORM) {
        size_t digits = length - DER_LONG_FORM;

        in->failed |= digits == 0 || digits > DER_LENGTH_MAX_SIZE;
        for (length = 0; digits > 0; digits--)
            length = length << 8 | hermes_read_u8(in);
    }
    in->failed |= !has_tag;
    struct hermes_bytes contents = hermes_read_view(in, length);
    return (struct hermes_reader){contents, in->failed};
}

/* With its tag and length. */
static struct hermes_bytes read_element(struct hermes_reader *in, uint8_t tag)
{
    struct hermes_bytes before = in->rest;

    read_contents(in, tag);
    return HERMES_BYTES(before.data, before.size - in->rest.size);
}

/* RFC 5280, 4.1 */
static bool find_fields(struct certificate *out, struct hermes_bytes der)
{
    struct hermes_reader file = hermes_reader_of(der);
    struct hermes_reader whole = read_contents(&file, DER_SEQUENCE);
    struct hermes_reader in = read_contents(&whole, DER_SEQUENCE);

    if (in.rest.size > 0 && in.rest.data[0] == DER_VERSION)
        read_element(&in, DER_VERSION);
    out->serial = read_element(&in, DER_INTEGER);
    read_element(&in, DER_SEQUENCE); /* the signature's algorithm */
    out->issuer = read_element(&in, DER_SEQUENCE);
    read_element(&in, DER_SEQUENCE); /* validity */
    out->subject = read_element(&in, DER_SEQUENCE);
    out->public_key = read_element(&in, DER_SEQUENCE);
    return !in.failed && file.rest.size == 0;
}

static hermes_status accept_der(struct certificate *certificate)
{
    TRY(hermes_buffer_status(&certificate->der));
    REQUIRE(find_fields(certificate, hermes_buffer_bytes(&certificate->der)), HERMES_ERR_MALFORMED,
            "a certificate is damaged");
    return HERMES_OK;
}

static hermes_status accept_base64(struct certificate *certificate, struct hermes_bytes text)
{
    uint8_t *space = hermes_write_space(&certificate->der, text.size + 1);
    size_t size = 0;

    REQUIRE_MEMORY(space);
    REQUIRE(sodium_base642bin(space, text.size, (const char *)text.data, text.size, " \t\r\n", &size, NULL,
                              sodium_base64_VARIANT_ORIGINAL) == 0,
            HERMES_ERR_MALFORMED, "a certificate is not valid base64");
    hermes_buffer_truncate(&certificate->der, size);
    return accept_der(certificate);
}

/* Moves *rest past the mark, and gives what stood before it. */
static bool split_at(struct hermes_bytes *before, struct hermes_bytes *rest, const char *mark)
{
    const uint8_t *found = rest->size > 0 ? memmem(rest->data, rest->size, mark, strlen(mark)) : NULL;

    if (!found)
        return false;
    *before = HERMES_BYTES(rest->data, (size_t)(found - rest->data));
    *rest = HERMES_BYTES(found + strlen(mark), rest->size - before->size - strlen(mark));
    return true;
}

hermes_status certificates_parse(struct certificates *out, struct hermes_bytes contents)
{
    struct hermes_bytes text;

    if (find_fields(&(struct certificate){0}, contents)) {
        write_bytes(&out->list[0].der, contents);
        return accept_der(&out->list[out->count++]);
    }
    while (split_at(&text, &contents, BEGIN)) {
        REQUIRE(split_at(&text, &contents, END), HERMES_ERR_MALFORMED, "it is cut short: it lacks the line %s", END);
        REQUIRE(out->count < CERTIFICATES_MAX, HERMES_ERR_LIMIT, "it holds more than %d certificates",
                CERTIFICATES_MAX);
        TRY(accept_base64(&out->list[out->count++], text));
    }
    return HERMES_OK;
}

void certificates_clear(struct certificates *certificates)
{
    while (certificates->count > 0)
        hermes_buffer_free(&certificates->list[--certificates->count].der);
}
