#include "storage/copy.h"

#include <sodium.h>
#include <string.h>

#include <hermes/flow.h>
#include <hermes/reader.h>

enum {
    COPY_VERSION = 1,
    CHECKSUM_SIZE = 32,
    NONCE_SIZE = crypto_aead_xchacha20poly1305_ietf_NPUBBYTES,
    TAG_SIZE = crypto_aead_xchacha20poly1305_ietf_ABYTES
};

static const uint8_t magic[8] = {'s', 'h', 'a', 'r', 'e', 's', 'd', '\n'};

static void checksum_of(uint8_t checksum[CHECKSUM_SIZE], const char *name, struct hermes_bytes contents)
{
    crypto_generichash_state hash;

    crypto_generichash_init(&hash, NULL, 0, CHECKSUM_SIZE);
    crypto_generichash_update(&hash, (const uint8_t *)name, strlen(name) + 1);
    crypto_generichash_update(&hash, contents.data, contents.size);
    crypto_generichash_final(&hash, checksum, CHECKSUM_SIZE);
    sodium_memzero(&hash, sizeof hash);
}

static void write_sealed(struct hermes_buffer *out, const char *name, const struct storage_key *key,
                         struct hermes_bytes plain)
{
    uint8_t *nonce = hermes_write_space(out, NONCE_SIZE + plain.size + TAG_SIZE);

    if (!nonce)
        return;
    randombytes_buf(nonce, NONCE_SIZE);
    crypto_aead_xchacha20poly1305_ietf_encrypt(nonce + NONCE_SIZE, NULL, plain.data, plain.size, (const uint8_t *)name,
                                               strlen(name), NULL, nonce, key->bytes);
}

void copy_write(struct hermes_buffer *out, const char *name, uint64_t generation, const struct storage_key *key,
                struct hermes_bytes plain)
{
    AUTO_BUFFER struct hermes_buffer contents = {.secret = true};
    uint8_t checksum[CHECKSUM_SIZE];

    hermes_write_u8(&contents, COPY_VERSION);
    hermes_write_u64(&contents, generation);
    hermes_write_u8(&contents, key != NULL);
    if (key)
        write_sealed(&contents, name, key, plain);
    else
        hermes_write(&contents, plain.data, plain.size);
    if (contents.failure != HERMES_OK) {
        out->failure = contents.failure;
        return;
    }
    checksum_of(checksum, name, hermes_buffer_bytes(&contents));
    hermes_write(out, magic, sizeof magic);
    hermes_write_field32(out, hermes_buffer_bytes(&contents));
    hermes_write(out, checksum, sizeof checksum);
}

static hermes_status parse_contents(struct copy *out, struct hermes_bytes contents, struct hermes_bytes tail)
{
    struct hermes_reader in = hermes_reader_of(contents);
    struct copy copy = {.tail_erased = sodium_is_zero(tail.data, tail.size)};

    REQUIRE(hermes_read_u8(&in) <= COPY_VERSION, HERMES_ERR_VERSION, "it was written by a later release of sharesd");
    copy.generation = hermes_read_u64(&in);
    copy.sealed = hermes_read_bool(&in);
    copy.body = hermes_read_rest(&in);
    REQUIRE(!in.failed && (!copy.sealed || copy.body.size >= NONCE_SIZE + TAG_SIZE), HERMES_ERR_MALFORMED,
            "it is malformed");
    *out = copy;
    return HERMES_OK;
}

hermes_status copy_parse(struct copy *out, const char *name, struct hermes_bytes file)
{
    struct hermes_reader in = hermes_reader_of(file);
    uint8_t start[sizeof magic];
    uint8_t stored[CHECKSUM_SIZE];
    uint8_t expected[CHECKSUM_SIZE];

    hermes_read(&in, start, sizeof start);
    struct hermes_bytes contents = hermes_read_field32(&in);
    hermes_read(&in, stored, sizeof stored);
    if (in.failed || memcmp(start, magic, sizeof magic) != 0) {
        REQUIRE(file.size > 0 && !sodium_is_zero(file.data, file.size), HERMES_ERR_NOT_FOUND, "it is blank");
        return FAIL(HERMES_ERR_MALFORMED, "it is cut short or overwritten");
    }
    checksum_of(expected, name, contents);
    REQUIRE(sodium_memcmp(stored, expected, sizeof stored) == 0, HERMES_ERR_VERIFY, "its checksum is wrong");
    return parse_contents(out, contents, hermes_read_rest(&in));
}

hermes_status copy_open(struct hermes_buffer *out, const struct copy *copy, const char *name,
                        const struct storage_key *key)
{
    if (!copy->sealed) {
        hermes_write(out, copy->body.data, copy->body.size);
        return hermes_buffer_status(out);
    }
    REQUIRE(
        key, HERMES_ERR_DENIED,
        "it is encrypted; give its key with --storage-key, with storage_key in the configuration, or as the systemd "
        "credential " STORAGE_KEY_CREDENTIAL);

    const uint8_t *nonce = copy->body.data;
    size_t sealed_size = copy->body.size - NONCE_SIZE;
    uint8_t *plain = hermes_write_space(out, sealed_size - TAG_SIZE);
    REQUIRE_MEMORY(plain);
    int failed = crypto_aead_xchacha20poly1305_ietf_decrypt(plain, NULL, NULL, nonce + NONCE_SIZE, sealed_size,
                                                            (const uint8_t *)name, strlen(name), nonce, key->bytes);
    REQUIRE(!failed, HERMES_ERR_DENIED, "it is encrypted under another storage key than the one given");
    return HERMES_OK;
}
