#include <openssl/pem.h>
#include <sodium.h>

#include <hermes/cli.h>

#include "keyfile_commands.h"
#include "public_key.h"

enum {
    OPTION_TLSA = 256
};

struct pubkey_options {
    const char *path;
    bool tlsa;
};

static error_t parse_option(int key, char *word, struct argp_state *state)
{
    struct pubkey_options *options = state->input;

    if (key == OPTION_TLSA)
        options->tlsa = true;
    else if (key == ARGP_KEY_ARG && !options->path)
        options->path = word;
    else if (key == ARGP_KEY_NO_ARGS)
        argp_error(state, "name a key file");
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static hermes_status print_tlsa(const EVP_PKEY *key)
{
    uint8_t digest[crypto_hash_sha256_BYTES];
    char text[2 * sizeof digest + 1];
    uint8_t *der = NULL;
    int size = i2d_PUBKEY(key, &der);

    REQUIRE(size > 0, HERMES_ERR_SYSTEM, "OpenSSL cannot encode the public key");
    crypto_hash_sha256(digest, der, (size_t)size);
    OPENSSL_free(der);
    printf("3 1 1 %s\n", sodium_bin2hex(text, sizeof text, digest, sizeof digest));
    return HERMES_OK;
}

static hermes_status print_public_key(const struct pubkey_options *options)
{
    AUTO(key_file_free) struct key_file *file = NULL;
    AUTO(EVP_PKEY_free) EVP_PKEY *key = NULL;

    TRY(openssl_start_unconfigured());
    TRY(public_key_read(&key, &file, options->path));
    if (options->tlsa)
        return print_tlsa(key);
    REQUIRE(PEM_write_PUBKEY(stdout, key), HERMES_ERR_SYSTEM, "cannot write the public key");
    return HERMES_OK;
}

int command_pubkey(int argc, char **argv)
{
    static const struct argp_option known[] = {
        {"tlsa", OPTION_TLSA, NULL, 0, "print the data of a DANE TLSA record (3 1 1: this key, by its SHA-256)"},
        {0},
    };
    static const struct argp parser = {known, parse_option, "FILE",
                                       "Prints the public key of a key file in PEM. Needs no network."};
    struct pubkey_options options = {0};

    argp_parse(&parser, argc, argv, 0, NULL, &options);
    return cli_finish(print_public_key(&options));
}
