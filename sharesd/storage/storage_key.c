#include "storage/storage_key.h"

#include <limits.h>
#include <sodium.h>

#include <hermes/cli.h>
#include <hermes/file.h>
#include <hermes/flow.h>

enum {
    KEY_FILE_MIN = 32,
    KEY_FILE_LIMIT = 4096
};

static bool is_space(uint8_t byte)
{
    return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n';
}

/* A key that is a line of text stays the same key in any editor. */
static struct hermes_bytes trimmed(struct hermes_bytes text)
{
    static const uint8_t bom[] = {0xef, 0xbb, 0xbf};
    size_t start = sodium_memcmp(text.data, bom, sizeof bom) == 0 ? sizeof bom : 0;
    size_t end = text.size;

    while (start < end && is_space(text.data[start]))
        start++;
    while (start < end && is_space(text.data[end - 1]))
        end--;
    return HERMES_BYTES(text.data + start, end - start);
}

static hermes_status read_key(struct storage_key **out, const char *path)
{
    static const uint8_t label[] = "hermes/1 storage key";
    AUTO_BUFFER struct hermes_buffer file = {.secret = true};

    TRY_IN(hermes_file_read(path, KEY_FILE_LIMIT, &file), "cannot read the storage key");
    REQUIRE(file.size >= KEY_FILE_MIN && trimmed(hermes_buffer_bytes(&file)).size >= KEY_FILE_MIN / 2,
            HERMES_ERR_INVALID, "the storage key %s needs %d random bytes or more, as from 'openssl rand -hex 32'",
            path, KEY_FILE_MIN);
    cli_warn_if_exposed(path);

    struct hermes_bytes material = trimmed(hermes_buffer_bytes(&file));
    struct storage_key *key = hermes_secret_alloc(sizeof *key);
    REQUIRE_MEMORY(key);
    crypto_generichash(key->bytes, sizeof key->bytes, material.data, material.size, label, sizeof label - 1);
    hermes_secret_wipe_stack();
    *out = key;
    return HERMES_OK;
}

hermes_status storage_key_find(struct storage_key **out, const char *option, const char *configured)
{
    const char *credentials = getenv("CREDENTIALS_DIRECTORY");
    char credential[PATH_MAX];

    *out = NULL;
    if (option && *option)
        return read_key(out, option);
    if (credentials) {
        TRY(hermes_path_join(credential, credentials, STORAGE_KEY_CREDENTIAL));
        if (access(credential, F_OK) == 0)
            return read_key(out, credential);
    }
    return configured && *configured ? read_key(out, configured) : HERMES_OK;
}
