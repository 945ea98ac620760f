/* OpenSSL's reader is of no use here: it would leave errors on the host's queue, and others' readers take more. */
#include "asn1_shape.h"

#include <hermes/reader.h>

/* X.690, 8.1 */
enum {
    INTEGER = 0x02,
    OBJECT_IDENTIFIER = 0x06,
    SEQUENCE = 0x30,
    SET = 0x31,
    EXPLICIT_0 = 0xa0,
    NO_TAG = 0,

    LONG_TAG = 0x1f,
    MORE = 0x80,
    INDEFINITE = 0x80,
};

struct header {
    uint8_t tag; /* in its short form; NO_TAG if it has none, or the contents do not fit */
    bool indefinite;
    size_t length;
};

static uint8_t read_tag(struct hermes_reader *in)
{
    uint8_t first = hermes_read_u8(in);
    uint8_t number;

    if ((first & LONG_TAG) != LONG_TAG)
        return first;
    do
        number = hermes_read_u8(in);
    while (number == MORE);
    return number < LONG_TAG ? (first & ~LONG_TAG) | number : NO_TAG;
}

static struct header read_header(struct hermes_reader *in)
{
    uint8_t tag = read_tag(in);
    uint8_t first = hermes_read_u8(in);
    size_t length = first & MORE ? 0 : first;

    for (unsigned left = first & MORE ? first - MORE : 0; left > 0 && length <= in->rest.size; left--)
        length = length << 8 | hermes_read_u8(in);
    return (struct header){in->failed || length > in->rest.size ? NO_TAG : tag, first == INDEFINITE, length};
}

/* Steps over the outermost header, if its element ends where the message does. */
static bool enter_whole(struct hermes_reader *in)
{
    struct header header = read_header(in);
    struct hermes_bytes rest = in->rest;

    if (header.tag != SEQUENCE && header.tag != SET)
        return false;
    if (header.indefinite)
        return rest.size >= 2 && rest.data[rest.size - 2] == 0 && rest.data[rest.size - 1] == 0;
    return header.length == rest.size;
}

bool may_be_asn1(struct hermes_bytes message)
{
    struct hermes_reader in = hermes_reader_of(message);

    return enter_whole(&in);
}

/* RFC 2986, 4.1; RFC 5280, 4.1 and 5.1 */
bool may_be_x509(struct hermes_bytes message)
{
    struct hermes_reader in = hermes_reader_of(message);

    if (!enter_whole(&in))
        return false;

    struct header first = read_header(&in);
    switch (first.tag) {
    case INTEGER: /* a version or a serial number, then a name or an algorithm */
        hermes_read_view(&in, first.length);
        return read_header(&in).tag == SEQUENCE;
    case EXPLICIT_0: /* a certificate's version */
        return read_header(&in).tag == INTEGER;
    case SEQUENCE: /* the algorithm of a CRL that has no version */
        return read_header(&in).tag == OBJECT_IDENTIFIER;
    default:
        return false;
    }
}
