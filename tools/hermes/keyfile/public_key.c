#include "public_key.h"

#include <openssl/x509.h>

#include <hermes/cli.h>

hermes_status public_key_of(EVP_PKEY **out, const struct key_params *params)
{
    AUTO_BUFFER struct hermes_buffer der = {0};

    TRY(key_public_der(&der, params));
    *out = d2i_PUBKEY(NULL, &(const uint8_t *){der.data}, (long)der.size);
    REQUIRE(*out, HERMES_ERR_SYSTEM, "OpenSSL refuses the public key");
    return HERMES_OK;
}

hermes_status openssl_start_unconfigured(void)
{
    REQUIRE(OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, NULL), HERMES_ERR_SYSTEM, "cannot start OpenSSL");
    return HERMES_OK;
}

hermes_status public_key_read(EVP_PKEY **key, struct key_file **file, const char *path)
{
    TRY(key_file_read(file, path));
    cli_warn_if_exposed(path);
    return public_key_of(key, &(*file)->membership.roster->params);
}
