/* The key file's body, and the PKCS#8 structure around it. */
#include <client/key_file.h>

#include <openssl/asn1.h>
#include <sodium.h>
#include <string.h>

#include <hermes/flow.h>
#include <hermes/reader.h>

#include "key_file/membership.h"

enum {
    FORMAT_VERSION = 1,
    CHECKSUM_SIZE = 32,
    WRAPPER_MAX_SIZE = 34,
};

/* RSA and EC private keys start with a SEQUENCE tag, so no other decoder will claim a body that starts with this. */
static const char MAGIC[] = "hermes key file";

_Static_assert(WRAPPER_MAX_SIZE + sizeof MAGIC == KEY_FILE_HEAD_SIZE, "the head ends with the magic");

/* What PrivateKeyInfo holds before the key: version 0, and the algorithm of an ordinary key of the type. */
static const uint8_t RSA_ENCRYPTION[] = {0x02, 0x01, 0x00, 0x30, 0x0d, 0x06, 0x09, 0x2a, 0x86,
                                         0x48, 0x86, 0xf7, 0x0d, 0x01, 0x01, 0x01, 0x05, 0x00};
static const uint8_t EC_PRIME256V1[] = {0x02, 0x01, 0x00, 0x30, 0x13, 0x06, 0x07, 0x2a, 0x86, 0x48, 0xce, 0x3d,
                                        0x02, 0x01, 0x06, 0x08, 0x2a, 0x86, 0x48, 0xce, 0x3d, 0x03, 0x01, 0x07};
static const struct hermes_bytes PREAMBLES[] = {
    [KEY_RSA] = {RSA_ENCRYPTION, sizeof RSA_ENCRYPTION},
    [KEY_P256] = {EC_PRIME256V1, sizeof EC_PRIME256V1},
};

void key_file_free(struct key_file *file)
{
    if (!file)
        return;
    membership_release(&file->membership);
    hermes_secret_free(file->identity);
    free(file->resolutions);
    free(file);
}

static hermes_status allocate(struct key_file **out, size_t resolution_count)
{
    REQUIRE(resolution_count <= RESOLUTIONS_MAX, HERMES_ERR_LIMIT, "over %d host names", RESOLUTIONS_MAX);
    AUTO(key_file_free) struct key_file *file = calloc(1, sizeof *file);
    REQUIRE_MEMORY(file);
    file->identity = hermes_secret_alloc(sizeof *file->identity);
    REQUIRE_MEMORY(file->identity);
    if (resolution_count > 0) {
        file->resolutions = calloc(resolution_count, sizeof *file->resolutions);
        REQUIRE_MEMORY(file->resolutions);
    }
    file->resolution_count = resolution_count;
    *out = TAKE(file);
    return HERMES_OK;
}

static hermes_status check(const struct key_file *file)
{
    const struct membership *membership = &file->membership;

    TRY(name_check("client", file->client));
    REQUIRE(file->deadline_ms >= 1 && file->deadline_ms <= DEADLINE_MAX_MS, HERMES_ERR_INVALID,
            "the deadline must be from 1 ms to %d s", DEADLINE_MAX_MS / 1000);
    REQUIRE(membership->roster->count > 0, HERMES_ERR_INVALID, "key %s has no nodes", membership->roster->name);
    REQUIRE(!membership->floor_roster || key_id_equal(&membership->floor_roster->key_id, &membership->roster->key_id),
            HERMES_ERR_INVALID, "the member lists are of different keys");
    return HERMES_OK;
}

hermes_status key_file_new(struct key_file **out, const struct key_file *draft)
{
    AUTO(key_file_free) struct key_file *file = NULL;

    TRY(allocate(&file, draft->resolution_count));
    file->root = draft->root;
    file->membership = membership_keep(&draft->membership);
    memcpy(file->client, draft->client, sizeof file->client);
    *file->identity = *draft->identity;
    file->permissions = draft->permissions;
    file->deadline_ms = draft->deadline_ms ? draft->deadline_ms : DEADLINE_DEFAULT_MS;
    for (size_t i = 0; i < draft->resolution_count; i++)
        file->resolutions[i] = draft->resolutions[i];
    TRY(check(file));
    *out = TAKE(file);
    return HERMES_OK;
}

static enum key_type type_of(const struct key_file *file)
{
    return file->membership.roster->params.type;
}

/* Writes the DER that precedes a body of this size, and returns its length. */
static size_t write_wrapper(uint8_t out[WRAPPER_MAX_SIZE], enum key_type type, size_t body_size)
{
    struct hermes_bytes preamble = PREAMBLES[type];
    int key_size = ASN1_object_size(0, (int)body_size, V_ASN1_OCTET_STRING);
    uint8_t *at = out;

    ASN1_put_object(&at, 1, (int)preamble.size + key_size, V_ASN1_SEQUENCE, V_ASN1_UNIVERSAL);
    at = mempcpy(at, preamble.data, preamble.size);
    ASN1_put_object(&at, 0, (int)body_size, V_ASN1_OCTET_STRING, V_ASN1_UNIVERSAL);
    return (size_t)(at - out);
}

static void write_fields(struct hermes_buffer *out, const struct key_file *file)
{
    const struct membership *membership = &file->membership;

    hermes_write_u8(out, (uint8_t)file->resolution_count);
    for (size_t i = 0; i < file->resolution_count; i++) {
        hermes_write_text(out, file->resolutions[i].written);
        hermes_write_text(out, file->resolutions[i].numeric);
    }
    hermes_write(out, file->root.bytes, sizeof file->root.bytes);
    hermes_write_field32(out, membership->admins->envelope.encoded);
    hermes_write_field32(out, membership->roster->envelope.encoded);
    hermes_write_field32(out, membership->floor_roster ? membership->floor_roster->envelope.encoded
                                                       : (struct hermes_bytes){0});
    hermes_write_text(out, file->client);
    hermes_write(out, file->identity->signing_seed, sizeof file->identity->signing_seed);
    hermes_write(out, file->identity->channel_secret, sizeof file->identity->channel_secret);
    hermes_write_u8(out, (uint8_t)file->permissions);
    hermes_write_u32(out, file->deadline_ms);
}

static hermes_status read_fields(struct key_file **out, struct hermes_reader in)
{
    AUTO(key_file_free) struct key_file *file = NULL;

    TRY(allocate(&file, hermes_read_u8(&in)));
    for (size_t i = 0; i < file->resolution_count; i++) {
        hermes_read_text(&in, file->resolutions[i].written, ADDRESS_LIST_SIZE);
        hermes_read_text(&in, file->resolutions[i].numeric, ADDRESS_LIST_SIZE);
    }
    hermes_read(&in, file->root.bytes, sizeof file->root.bytes);
    struct hermes_bytes admins = hermes_read_field32(&in);
    struct hermes_bytes roster = hermes_read_field32(&in);
    struct hermes_bytes floor_roster = hermes_read_field32(&in);
    hermes_read_text(&in, file->client, sizeof file->client);
    hermes_read(&in, file->identity->signing_seed, sizeof file->identity->signing_seed);
    hermes_read(&in, file->identity->channel_secret, sizeof file->identity->channel_secret);
    file->permissions = hermes_read_u8(&in);
    file->deadline_ms = hermes_read_u32(&in);
    TRY(hermes_reader_end(&in, "key file"));

    TRY(admins_parse(&file->membership.admins, &file->root, admins));
    TRY(roster_parse(&file->membership.roster, &file->root, roster));
    if (floor_roster.size > 0)
        TRY(roster_parse(&file->membership.floor_roster, &file->root, floor_roster));
    TRY(check(file));
    identity_derive(file->identity);
    *out = TAKE(file);
    return HERMES_OK;
}

hermes_status key_file_encode(struct hermes_buffer *out, const struct key_file *file)
{
    AUTO_BUFFER struct hermes_buffer body = {.secret = true};
    uint8_t checksum[CHECKSUM_SIZE];
    uint8_t wrapper[WRAPPER_MAX_SIZE];

    hermes_write(&body, MAGIC, sizeof MAGIC);
    hermes_write_u16(&body, FORMAT_VERSION);
    write_fields(&body, file);
    TRY(hermes_buffer_status(&body));
    crypto_generichash(checksum, sizeof checksum, body.data, body.size, NULL, 0);

    hermes_write(out, wrapper, write_wrapper(wrapper, type_of(file), body.size + sizeof checksum));
    hermes_write(out, body.data, body.size);
    hermes_write(out, checksum, sizeof checksum);
    return hermes_buffer_status(out);
}

static const uint8_t *find_in_head(struct hermes_bytes der, struct hermes_bytes wanted)
{
    if (der.size < wanted.size)
        return NULL;
    return memmem(der.data, der.size < KEY_FILE_HEAD_SIZE ? der.size : KEY_FILE_HEAD_SIZE, wanted.data, wanted.size);
}

/* NULL if this is no key file. */
static const uint8_t *find_body(struct hermes_bytes der)
{
    return find_in_head(der, HERMES_BYTES(MAGIC, sizeof MAGIC));
}

bool key_file_recognize(struct hermes_bytes der)
{
    return find_body(der) != NULL;
}

enum key_type key_file_type(struct hermes_bytes der)
{
    for (size_t type = 0; type < COUNT_OF(PREAMBLES); type++) {
        if (find_in_head(der, PREAMBLES[type]))
            return (enum key_type)type;
    }
    return KEY_RSA;
}

/* Every version starts with the magic and ends with the checksum, so damage is never taken for a later version. */
static hermes_status unwrap(struct hermes_reader *out, struct hermes_bytes der, const uint8_t *body)
{
    size_t wrapper_size = (size_t)(body - der.data);
    size_t body_size = der.size - wrapper_size;
    uint8_t wrapper[WRAPPER_MAX_SIZE];
    uint8_t checksum[CHECKSUM_SIZE];

    REQUIRE(body_size >= sizeof MAGIC + CHECKSUM_SIZE &&
                write_wrapper(wrapper, key_file_type(der), body_size) == wrapper_size &&
                memcmp(wrapper, der.data, wrapper_size) == 0,
            HERMES_ERR_MALFORMED, "its length or PKCS#8 header is wrong");

    size_t covered = body_size - CHECKSUM_SIZE;
    crypto_generichash(checksum, sizeof checksum, body, covered, NULL, 0);
    REQUIRE(sodium_memcmp(checksum, body + covered, sizeof checksum) == 0, HERMES_ERR_VERIFY, "its checksum is wrong");
    *out = hermes_reader_of(HERMES_BYTES(body + sizeof MAGIC, covered - sizeof MAGIC));
    return HERMES_OK;
}

hermes_status key_file_decode(struct key_file **out, struct hermes_bytes der)
{
    AUTO(key_file_free) struct key_file *file = NULL;
    const uint8_t *body = find_body(der);
    struct hermes_reader in;

    REQUIRE(body, HERMES_ERR_MALFORMED, "not a Hermes key file; `hermes grant` makes those");
    REQUIRE(der.size <= KEY_FILE_MAX_SIZE, HERMES_ERR_LIMIT, "a key file has at most %d bytes", KEY_FILE_MAX_SIZE);
    TRY_IN(unwrap(&in, der, body), "the key file is damaged");

    unsigned version = hermes_read_u16(&in);
    REQUIRE(version == FORMAT_VERSION, HERMES_ERR_VERSION,
            "the key file has format %u, and this release reads format %d; upgrade Hermes on this machine", version,
            FORMAT_VERSION);
    TRY_IN(read_fields(&file, in), "cannot load the key file");
    REQUIRE(type_of(file) == key_file_type(der), HERMES_ERR_MALFORMED,
            "the key file is damaged: its PKCS#8 header names another type of key");
    *out = TAKE(file);
    return HERMES_OK;
}
