/* The file is version u8 | role u8 | seed | the authority's signing key | checksum. */
#include "common/identity.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include <hermes/bytes.h>
#include <hermes/file.h>
#include <hermes/word.h>

enum {
    IDENTITY_VERSION = 1,
    IDENTITY_FILE_LIMIT = 4096,
    CHECKSUM_SIZE = 6
};

enum subkey {
    SUBKEY_SIGN = 1,
    SUBKEY_CHANNEL,
    SUBKEY_BOX,
    SUBKEYS
};

static const struct {
    const char *name, *init, *token_prefix;
} roles[] = {
    [ROLE_AUTHORITY] = {"authority", "peerbench authority init", "authority1."},
    [ROLE_PROVIDER] = {"provider", "peerbench provider init", "provider1."},
    [ROLE_MEMBER] = {"member", "peerbench init", "member1."},
};

struct token_body {
    struct public_keys keys;
    uint8_t checksum[CHECKSUM_SIZE];
};

static const struct hermes_checksum token_checksum = {CHECKSUM_SIZE, crypto_generichash_BYTES};

static void checksum(uint8_t out[CHECKSUM_SIZE], const void *data, size_t size)
{
    uint8_t hash[crypto_generichash_BYTES];

    crypto_generichash(hash, sizeof hash, data, size, NULL, 0);
    memcpy(out, hash, CHECKSUM_SIZE);
}

static bool checksum_matches(const uint8_t *claimed, const void *data, size_t size)
{
    uint8_t expected[CHECKSUM_SIZE];

    checksum(expected, data, size);
    return sodium_memcmp(expected, claimed, CHECKSUM_SIZE) == 0;
}

hermes_status identity_from_seed(struct identity **out, const uint8_t seed[KEY_SIZE], const uint8_t *authority)
{
    AUTO(identity_free) struct identity *identity = hermes_secret_alloc(sizeof *identity);
    AUTO_SECRET uint8_t(*subkeys)[KEY_SIZE] = hermes_secret_alloc(SUBKEYS * KEY_SIZE);

    REQUIRE_MEMORY(identity);
    REQUIRE_MEMORY(subkeys);
    for (enum subkey subkey = SUBKEY_SIGN; subkey < SUBKEYS; subkey++)
        crypto_kdf_derive_from_key(subkeys[subkey], KEY_SIZE, subkey, "bench/1 ", seed);
    crypto_sign_seed_keypair(identity->keys.sign, identity->sign_secret, subkeys[SUBKEY_SIGN]);
    crypto_box_seed_keypair(identity->keys.box, identity->box_secret, subkeys[SUBKEY_BOX]);
    TRY(graphene_identity_from_raw(&identity->channel, "", subkeys[SUBKEY_SIGN], subkeys[SUBKEY_CHANNEL]));
    memcpy(identity->keys.channel, graphene_identity_record(identity->channel)->dh_key.data, KEY_SIZE);
    memcpy(identity->authority, authority ? authority : identity->keys.sign, KEY_SIZE);
    *out = TAKE(identity);
    return HERMES_OK;
}

void identity_free(struct identity *identity)
{
    if (!identity)
        return;
    graphene_identity_release(identity->channel);
    hermes_secret_free(identity);
}

hermes_status identity_decode(struct identity **out, struct hermes_bytes file, enum role role)
{
    struct hermes_reader in = hermes_reader_of(file);
    uint8_t version = hermes_read_u8(&in);
    uint8_t stored_role = hermes_read_u8(&in);
    struct hermes_bytes seed = hermes_read_view(&in, KEY_SIZE);
    struct hermes_bytes authority = hermes_read_view(&in, KEY_SIZE);
    struct hermes_bytes claimed = hermes_read_view(&in, CHECKSUM_SIZE);

    REQUIRE(version <= IDENTITY_VERSION, HERMES_ERR_VERSION, "the identity has the unknown version %u", version);
    TRY(hermes_reader_end(&in, "identity"));
    REQUIRE(checksum_matches(claimed.data, file.data, file.size - CHECKSUM_SIZE), HERMES_ERR_VERIFY,
            "the identity is damaged");
    REQUIRE(stored_role == role, HERMES_ERR_INVALID, "this is no %s's identity", roles[role].name);
    return identity_from_seed(out, seed.data, role == ROLE_AUTHORITY ? NULL : authority.data);
}

hermes_status identity_load(struct identity **out, const char *folder, enum role role)
{
    AUTO_BUFFER struct hermes_buffer file = {.secret = true};
    char path[PATH_MAX];

    TRY(hermes_path_join(path, folder, "identity"));
    hermes_status status = hermes_file_read(path, IDENTITY_FILE_LIMIT, &file);
    REQUIRE(status != HERMES_ERR_NOT_FOUND, status, "%s holds no identity; '%s' makes one", folder, roles[role].init);
    TRY(status);
    TRY_IN(identity_decode(out, hermes_buffer_bytes(&file), role), "%s", path);
    return HERMES_OK;
}

hermes_status identity_create(struct identity **out, const char *folder, enum role role, const uint8_t *authority)
{
    static const uint8_t own_authority[KEY_SIZE];
    AUTO(identity_free) struct identity *identity = NULL;
    AUTO_BUFFER struct hermes_buffer file = {.secret = true};
    uint8_t sum[CHECKSUM_SIZE];
    char path[PATH_MAX];

    hermes_write_u8(&file, IDENTITY_VERSION);
    hermes_write_u8(&file, role);
    uint8_t *seed = hermes_write_space(&file, KEY_SIZE);
    REQUIRE_MEMORY(seed);
    randombytes_buf(seed, KEY_SIZE);
    hermes_write(&file, authority ? authority : own_authority, KEY_SIZE);
    checksum(sum, file.data, file.size);
    hermes_write(&file, sum, sizeof sum);
    TRY(hermes_buffer_status(&file));

    TRY(hermes_folder_create(folder));
    TRY(hermes_path_join(path, folder, "identity"));
    hermes_status status = hermes_file_create(path, hermes_buffer_bytes(&file), 0600);
    if (status != HERMES_ERR_EXISTS)
        TRY(status);
    TRY(identity_load(&identity, folder, role));
    REQUIRE(!authority || memcmp(authority, identity->authority, KEY_SIZE) == 0, HERMES_ERR_EXISTS,
            "%s was set up for another authority", folder);
    *out = TAKE(identity);
    return HERMES_OK;
}

hermes_status identity_sign(const struct identity *identity, const char *label, struct hermes_bytes data,
                            uint8_t signature[PAILLIER_SIGNATURE_SIZE])
{
    AUTO_BUFFER struct hermes_buffer message = {0};

    hermes_write(&message, label, strlen(label) + 1);
    hermes_write(&message, data.data, data.size);
    TRY(hermes_buffer_status(&message));
    crypto_sign_detached(signature, NULL, message.data, message.size, identity->sign_secret);
    return HERMES_OK;
}

const char *token_format(enum role role, const struct public_keys *keys, char token[TOKEN_SIZE])
{
    struct token_body body = {.keys = *keys};
    size_t start = (size_t)snprintf(token, TOKEN_SIZE, "%s", roles[role].token_prefix);

    hermes_word_encode(token + start, TOKEN_SIZE - start, token_checksum, (uint8_t *)&body, sizeof body.keys);
    return token;
}

hermes_status token_parse(enum role role, const char *token, struct public_keys *keys)
{
    static const char spaces[] = " \t\r\n";
    const char *prefix = roles[role].token_prefix;
    struct token_body body;
    size_t size = 0;

    token += strspn(token, spaces);
    REQUIRE(strncmp(token, prefix, strlen(prefix)) == 0, HERMES_ERR_MALFORMED,
            "the %s's token is needed here; '%s' prints it, and it starts with \"%s\"", roles[role].name,
            roles[role].init, prefix);
    token += strlen(prefix);
    REQUIRE(hermes_word_decode((uint8_t *)&body, sizeof body, &size, token_checksum, TEXT_BYTES(token)) &&
                size == sizeof body.keys,
            HERMES_ERR_MALFORMED, "the %s's token is incomplete or mistyped", roles[role].name);
    *keys = body.keys;
    return HERMES_OK;
}
