/* Prints a key file with every permission filled in, as its holder could, and perhaps with the credential of another.
 * Usage: provider_overreach KEY-FILE [OTHER-KEY-FILE] */
#include <stdio.h>

#include <client/key_file.h>
#include <hermes/file.h>
#include <hermes/flow.h>

static hermes_status overreach(const char *path, const char *credential_path)
{
    AUTO(key_file_free) struct key_file *file = NULL;
    AUTO(key_file_free) struct key_file *other = NULL;
    AUTO_BUFFER struct hermes_buffer text = {.secret = true};

    TRY(key_file_read(&file, path));
    TRY(key_file_read(&other, credential_path));
    *file->identity = *other->identity;
    file->permissions = ALLOW_SIGN | ALLOW_DECRYPT | ALLOW_TLS;
    TRY(key_file_encode_pem(&text, file));
    return hermes_file_write_all(STDOUT_FILENO, "standard output", hermes_buffer_bytes(&text));
}

int main(int argc, char **argv)
{
    if (argc >= 2 && overreach(argv[1], argv[argc - 1]) == HERMES_OK)
        return 0;
    fprintf(stderr, "%s\n", hermes_error_message());
    return 1;
}
