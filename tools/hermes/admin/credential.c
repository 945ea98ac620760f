#include "admin/credential.h"

#include <string.h>
#include <sys/stat.h>

#include <hermes/file.h>

#define ELSEWHERE "name another file, or move that one away"

hermes_status credential_open(struct credential *out, const char *path, const struct managed_key *key,
                              const char *client)
{
    struct stat info;

    *out = (struct credential){.path = strdup(path), .contents.secret = true};
    REQUIRE_MEMORY(out->path);
    if (lstat(path, &info) != 0)
        return HERMES_OK;
    REQUIRE_ERRNO(stat(path, &info) == 0, "cannot follow the link %s", path);
    REQUIRE(S_ISREG(info.st_mode), HERMES_ERR_INVALID, "%s is not an ordinary file; name one%s", path,
            S_ISDIR(info.st_mode) ? ", or use --out-dir" : "");
    if (info.st_size == 0)
        return HERMES_OK;

    TRY(hermes_file_read(path, KEY_FILE_MAX_SIZE, &out->contents));
    REQUIRE(key_file_parse(&out->existing, hermes_buffer_bytes(&out->contents)) == HERMES_OK, HERMES_ERR_EXISTS,
            "%s exists and is not a key file from 'hermes grant', so it is left alone; " ELSEWHERE, path);
    const struct roster *roster = out->existing->membership.roster;
    REQUIRE(key_id_equal(&roster->key_id, &key->id) && strcmp(out->existing->client, client) == 0, HERMES_ERR_EXISTS,
            "%s belongs to another key or client (key %s, client %s); " ELSEWHERE, path, roster->name,
            out->existing->client);
    return HERMES_OK;
}

hermes_status credential_write(const struct credential *credential, const struct key_file *file)
{
    AUTO_BUFFER struct hermes_buffer text = {.secret = true};

    if (!credential->existing) {
        AUTO_FREE char *target = realpath(credential->path, NULL); /* a link to an empty file stays a link */
        TRY(key_file_encode_pem(&text, file));
        return hermes_file_replace(target ? target : credential->path, hermes_buffer_bytes(&text), S_IRUSR | S_IWUSR);
    }
    TRY(key_file_substitute(&text, hermes_buffer_bytes(&credential->contents), file));
    cli_warn_if_exposed(credential->path);
    return hermes_file_rewrite(credential->path, hermes_buffer_bytes(&text));
}

void credential_clear(struct credential *credential)
{
    free(credential->path);
    hermes_buffer_free(&credential->contents);
    key_file_free(credential->existing);
}
