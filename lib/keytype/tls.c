/* Recognises what a TLS server signs.
 *
 * In TLS 1.2 whoever holds a key file chooses both randoms and the public value. That is room enough to wrap the fixed
 * bytes in a certificate or a request, so what could be read as one is refused. */
#include <keytype/operation.h>

#include <sodium.h>
#include <string.h>

#include <hermes/flow.h>
#include <hermes/reader.h>

#include "asn1_shape.h"
#include "dh_groups.h"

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
static const char context[] = "TLS 1.3, server CertificateVerify";

void make_trial_handshake(uint8_t message[TRIAL_HANDSHAKE_SIZE])
{
    size_t fixed = PREFIX_SIZE + sizeof context;

    memset(message, ' ', PREFIX_SIZE);
    memcpy(message + PREFIX_SIZE, context, sizeof context);
    randombytes_buf(message + fixed, TRIAL_HANDSHAKE_SIZE - fixed);
}

static bool is_certificate_verify(struct hermes_bytes message)
{
    size_t fixed = PREFIX_SIZE + sizeof context;

    if (message.size != fixed + hash_size(HASH_SHA256) && message.size != fixed + hash_size(HASH_SHA384))
        return false;
    for (size_t i = 0; i < PREFIX_SIZE; i++)
        if (message.data[i] != ' ')
            return false;
    return memcmp(message.data + PREFIX_SIZE, context, sizeof context) == 0;
}

/* RFC 8422, 5.4 */
static bool is_ecdhe_key_exchange(struct hermes_bytes message)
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

struct dh_params {
    struct hermes_bytes prime, generator, public_value;
};

/* RFC 5246, 7.4.3. OpenSSL pads the public value to the width of the prime. */
static bool read_dh_params(struct dh_params *out, struct hermes_bytes message)
{
    struct hermes_reader in = hermes_reader_of(message);

    hermes_read_view(&in, PREFIX_SIZE);
    out->prime = hermes_read_field16(&in);
    out->generator = hermes_read_field16(&in);
    out->public_value = hermes_read_field16(&in);
    return !in.failed && in.rest.size == 0 && out->prime.size > 0 && out->public_value.size == out->prime.size;
}

bool is_dhe_key_exchange(struct hermes_bytes message)
{
    return read_dh_params(&(struct dh_params){0}, message);
}

bool is_tls_server_message(struct hermes_bytes message, OSSL_LIB_CTX *library)
{
    struct dh_params dh;

    if (read_dh_params(&dh, message))
        return !may_be_asn1(message) && dh_group_is_standard(dh.prime, dh.generator, library);
    /* These are so short that one client's random in 65536 is a header that spans them, so look further in. */
    if (is_ecdhe_key_exchange(message))
        return !may_be_x509(message);
    return is_certificate_verify(message);
}
