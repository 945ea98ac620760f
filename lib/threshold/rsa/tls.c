/* Recognises what a TLS server signs. */
#include <threshold/operation.h>

#include <string.h>

#include <hermes/flow.h>
#include <hermes/reader.h>

enum {
    PREFIX_SIZE = 64, /* spaces in TLS 1.3, and the two randoms in TLS 1.2 */
    NAMED_CURVE = 3,
    UNCOMPRESSED = 4,
};

static const struct {
    uint16_t id;
    uint8_t point_size;
    bool weierstrass;
} curves[] = {
    {23, 65, true},  /* P-256 */
    {24, 97, true},  /* P-384 */
    {25, 133, true}, /* P-521 */
    {26, 65, true},  /* brainpoolP256r1 */
    {27, 97, true},  /* brainpoolP384r1 */
    {28, 129, true}, /* brainpoolP512r1 */
    {29, 32, false}, /* X25519 */
    {30, 56, false}, /* X448 */
};

/* RFC 8446, 4.4.3 */
static bool is_certificate_verify(struct hermes_bytes message)
{
    static const char context[] = "TLS 1.3, server CertificateVerify";
    size_t fixed = PREFIX_SIZE + sizeof context;

    if (message.size != fixed + hash_size(HASH_SHA256) && message.size != fixed + hash_size(HASH_SHA384))
        return false;
    for (size_t i = 0; i < PREFIX_SIZE; i++)
        if (message.data[i] != ' ')
            return false;
    return memcmp(message.data + PREFIX_SIZE, context, sizeof context) == 0;
}

/* RFC 8422, 5.4 */
static bool is_server_key_exchange(struct hermes_bytes message)
{
    struct hermes_reader in = hermes_reader_of(message);

    hermes_read_view(&in, PREFIX_SIZE);
    uint8_t curve_type = hermes_read_u8(&in);
    uint16_t curve = hermes_read_u16(&in);
    struct hermes_bytes point = hermes_read_view(&in, hermes_read_u8(&in));
    if (in.failed || in.rest.size != 0 || curve_type != NAMED_CURVE)
        return false;
    for (size_t i = 0; i < COUNT_OF(curves); i++)
        if (curves[i].id == curve)
            return point.size == curves[i].point_size && (!curves[i].weierstrass || point.data[0] == UNCOMPRESSED);
    return false;
}

bool is_tls_server_message(struct hermes_bytes message)
{
    return is_certificate_verify(message) || is_server_key_exchange(message);
}
