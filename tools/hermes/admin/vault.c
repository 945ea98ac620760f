#include "admin/vault.h"

#include <string.h>
#include <sys/stat.h>

#include <hermes/file.h>
#include <hermes/flow.h>
#include <hermes/reader.h>
#include <hermes/word.h>

enum {
    VAULT_FORMAT = 1,
    MIB = 1024 * 1024,
    PASSES = 3,
    MEMORY_MIB = 256,
    PASSES_MAX = 16,
    MEMORY_MAX_MIB = 4096,
    CHECKSUM_SIZE = 16,
    BODY_MAX = 1024,
    KEY_SIZE = crypto_aead_xchacha20poly1305_ietf_KEYBYTES,
};

#define PREFIX "hermes-secret."

/* It tells a damaged file from a wrong passphrase. */
static const struct hermes_checksum checksum = {CHECKSUM_SIZE, CHECKSUM_SIZE};

_Static_assert(offsetof(struct secret_identity, public) == VAULT_SECRET_SIZE, "the two secrets come first");

static const char *const nouns[] = {
    [VAULT_ROOT] = "a root key",
    [VAULT_ADMIN] = "an admin key",
    [VAULT_MONITOR] = "a monitor key",
};

/* Everything before the ciphertext, which is also its associated data. */
static void write_head(struct hermes_buffer *out, const struct vault *vault)
{
    hermes_write_u8(out, VAULT_FORMAT);
    hermes_write_u8(out, vault->kind);
    hermes_write(out, &vault->root, sizeof vault->root);
    hermes_write(out, &vault->identity, sizeof vault->identity);
    hermes_write_u8(out, vault->passes);
    hermes_write_u16(out, vault->memory_mib);
    hermes_write(out, vault->salt, sizeof vault->salt);
    hermes_write(out, vault->nonce, sizeof vault->nonce);
}

static hermes_status read_body(struct vault *vault, struct hermes_bytes body)
{
    struct hermes_reader in = hermes_reader_of(body);
    unsigned format = hermes_read_u8(&in);

    REQUIRE(format == VAULT_FORMAT, HERMES_ERR_VERSION, "it has format %u, which needs a later release", format);
    vault->kind = hermes_read_u8(&in);
    hermes_read(&in, &vault->root, sizeof vault->root);
    hermes_read(&in, &vault->identity, sizeof vault->identity);
    vault->passes = hermes_read_u8(&in);
    vault->memory_mib = hermes_read_u16(&in);
    hermes_read(&in, vault->salt, sizeof vault->salt);
    hermes_read(&in, vault->nonce, sizeof vault->nonce);
    hermes_read(&in, vault->sealed, sizeof vault->sealed);
    TRY(hermes_reader_end(&in, "the key"));
    REQUIRE(vault->kind >= VAULT_ROOT && vault->kind <= VAULT_MONITOR && vault->passes <= PASSES_MAX &&
                vault->memory_mib <= MEMORY_MAX_MIB,
            HERMES_ERR_MALFORMED, "it has impossible settings");
    return HERMES_OK;
}

static const void *find_key(struct hermes_bytes text)
{
    return text.size ? memmem(text.data, text.size, PREFIX, strlen(PREFIX)) : NULL;
}

hermes_status vault_parse(struct vault **out, struct hermes_bytes text)
{
    AUTO_SECRET struct vault *vault = hermes_secret_alloc(sizeof *vault);
    AUTO_SECRET uint8_t *body = hermes_secret_alloc(BODY_MAX);
    REQUIRE_MEMORY(vault);
    REQUIRE_MEMORY(body);

    const char *start = find_key(text);
    REQUIRE(start, HERMES_ERR_MALFORMED, "it is not a key that 'hermes init' wrote");
    start += strlen(PREFIX);

    size_t size = 0;
    size_t length = text.size - (size_t)(start - (const char *)text.data);
    bool whole = hermes_word_decode(body, BODY_MAX, &size, checksum, HERMES_BYTES(start, length)) && size > 0;
    REQUIRE(whole, HERMES_ERR_MALFORMED, "it is damaged or cut short; use another copy");
    TRY(read_body(vault, HERMES_BYTES(body, size)));
    *out = TAKE(vault);
    return HERMES_OK;
}

hermes_status vault_read(struct vault **out, const char *path, enum vault_kind kind)
{
    AUTO_BUFFER struct hermes_buffer text = {.secret = true};
    AUTO_SECRET struct vault *vault = NULL;

    TRY(secret_text_read(&text, path));
    TRY_IN(vault_parse(&vault, hermes_buffer_bytes(&text)), "%s", path);
    REQUIRE(vault->kind == kind, HERMES_ERR_INVALID, "%s is %s, and this needs %s", path, nouns[vault->kind],
            nouns[kind]);
    *out = TAKE(vault);
    return HERMES_OK;
}

/* Without a passphrase the key is all zeros, so that there is one format. */
static hermes_status derive_key(uint8_t **out, const struct vault *vault, const char *passphrase)
{
    AUTO_SECRET uint8_t *key = hermes_secret_alloc(KEY_SIZE);

    REQUIRE_MEMORY(key);
    REQUIRE(!passphrase || crypto_pwhash(key, KEY_SIZE, passphrase, strlen(passphrase), vault->salt, vault->passes,
                                         (size_t)vault->memory_mib * MIB, crypto_pwhash_ALG_ARGON2ID13) == 0,
            HERMES_ERR_MEMORY, "hashing the passphrase needs %u MiB of free memory", vault->memory_mib);
    *out = TAKE(key);
    return HERMES_OK;
}

hermes_status vault_unlock(struct secret_identity **out, const struct vault *vault, struct passphrase *passphrase)
{
    AUTO_SECRET struct secret_identity *identity = hermes_secret_alloc(sizeof *identity);
    AUTO_SECRET uint8_t *key = NULL;
    AUTO_BUFFER struct hermes_buffer head = {0};

    REQUIRE_MEMORY(identity);
    if (vault->passes)
        TRY(passphrase_read(passphrase));
    TRY(derive_key(&key, vault, vault->passes ? passphrase->text : NULL));
    write_head(&head, vault);
    TRY(hermes_buffer_status(&head));
    REQUIRE(crypto_aead_xchacha20poly1305_ietf_decrypt((uint8_t *)identity, NULL, NULL, vault->sealed,
                                                       sizeof vault->sealed, head.data, head.size, vault->nonce,
                                                       key) == 0,
            HERMES_ERR_VERIFY, "wrong passphrase for %s; try again", passphrase->purpose);
    identity_derive(identity);
    hermes_secret_wipe_stack();
    *out = TAKE(identity);
    return HERMES_OK;
}

/* Leaves room for the checksum. */
static hermes_status write_body(struct hermes_buffer *body, const struct vault *vault,
                                const struct secret_identity *identity, const char *passphrase)
{
    AUTO_SECRET uint8_t *key = NULL;

    TRY(derive_key(&key, vault, passphrase));
    write_head(body, vault);
    size_t head_size = body->size;
    uint8_t *sealed = hermes_write_space(body, sizeof vault->sealed + CHECKSUM_SIZE);
    REQUIRE_MEMORY(sealed);
    crypto_aead_xchacha20poly1305_ietf_encrypt(sealed, NULL, (const uint8_t *)identity, VAULT_SECRET_SIZE, body->data,
                                               head_size, NULL, vault->nonce, key);
    hermes_secret_wipe_stack();
    return HERMES_OK;
}

static hermes_status write_line(struct hermes_buffer *text, enum vault_kind kind, const struct signing_key *root,
                                const struct secret_identity *identity, const char *passphrase)
{
    struct vault vault = {kind, *root, identity->public, passphrase ? PASSES : 0, passphrase ? MEMORY_MIB : 0};
    AUTO_BUFFER struct hermes_buffer body = {.secret = true};

    randombytes_buf(vault.salt, sizeof vault.salt);
    randombytes_buf(vault.nonce, sizeof vault.nonce);
    TRY(write_body(&body, &vault, identity, passphrase));

    size_t size = hermes_word_size(checksum, body.size - CHECKSUM_SIZE);
    hermes_write(text, PREFIX, strlen(PREFIX));
    char *line = (char *)hermes_write_space(text, size);
    REQUIRE_MEMORY(line);
    hermes_word_encode(line, size, checksum, body.data, body.size - CHECKSUM_SIZE);
    line[size - 1] = '\n';
    hermes_secret_wipe_stack();
    return HERMES_OK;
}

hermes_status vault_create(const char *path, enum vault_kind kind, const struct signing_key *root,
                           const struct secret_identity *identity, const char *passphrase)
{
    AUTO_BUFFER struct hermes_buffer text = {.secret = true};

    TRY(write_line(&text, kind, root, identity, passphrase));
    return hermes_file_create(path, hermes_buffer_bytes(&text), S_IRUSR | S_IWUSR);
}

hermes_status vault_reseal(const char *path, const struct vault *vault, const struct secret_identity *identity,
                           const char *passphrase)
{
    AUTO_BUFFER struct hermes_buffer text = {.secret = true};

    TRY(hermes_file_read(path, SECRET_TEXT_LIMIT, &text));
    const uint8_t *start = find_key(hermes_buffer_bytes(&text));
    REQUIRE(start, HERMES_ERR_STALE, "%s changed meanwhile; run this again", path);
    hermes_buffer_truncate(&text, (size_t)(start - text.data));
    TRY(write_line(&text, vault->kind, &vault->root, identity, passphrase));
    return hermes_file_rewrite(path, hermes_buffer_bytes(&text));
}
