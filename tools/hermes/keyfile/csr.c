#include <openssl/pem.h>
#include <string.h>

#include <hermes/cli.h>
#include <hermes/file.h>

#include "keyfile_commands.h"
#include "public_key.h"
#include "request.h"

enum {
    PUBLIC_FILE_MODE = 0644
};

DEFINE_AUTO(X509_REQ, X509_REQ_free)
DEFINE_AUTO(BIO, BIO_free_all)

struct csr_options {
    const char *path;
    const char *out;
    struct domains domains;
};

static error_t parse_option(int key, char *word, struct argp_state *state)
{
    struct csr_options *options = state->input;

    /* Options are parsed before the other words, so those after the file continue the list of --domain. */
    if (key == 'd' || (key == ARGP_KEY_ARG && options->path && options->domains.count > 0)) {
        if (domains_add(&options->domains, word) != HERMES_OK)
            argp_error(state, "--domain: %s", hermes_error_message());
    } else if (key == 'o') {
        options->out = word;
    } else if (key == ARGP_KEY_ARG && !options->path) {
        options->path = word;
    } else if (key == ARGP_KEY_ARG || (key == ARGP_KEY_END && options->domains.count == 0)) {
        argp_error(state, "name the certificate's hosts with --domain");
    } else if (key == ARGP_KEY_NO_ARGS) {
        argp_error(state, "name a key file");
    } else {
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

/* --out must not cost the key file, or a certificate, through a slip of the hand. */
static hermes_status check_replaceable(const char *path)
{
    static const char BEGIN[] = "-----BEGIN " PEM_STRING_X509_REQ;
    AUTO_BUFFER struct hermes_buffer old = {.secret = true};
    hermes_status status = hermes_file_read(path, KEY_FILE_MAX_SIZE, &old);

    if (status == HERMES_ERR_NOT_FOUND)
        return HERMES_OK;
    TRY(status);
    REQUIRE(old.size == 0 || (old.size >= strlen(BEGIN) && memcmp(old.data, BEGIN, strlen(BEGIN)) == 0),
            HERMES_ERR_EXISTS, "%s exists and is no certificate request; choose another name", path);
    return HERMES_OK;
}

static hermes_status write_request(X509_REQ *request, const char *path)
{
    AUTO(BIO_free_all) BIO *memory = BIO_new(BIO_s_mem());
    char *text = NULL;

    REQUIRE(memory && PEM_write_bio_X509_REQ(memory, request), HERMES_ERR_SYSTEM, "OpenSSL cannot encode the request");
    size_t size = (size_t)BIO_get_mem_data(memory, &text);
    if (!path)
        return hermes_file_write_all(STDOUT_FILENO, "the request", HERMES_BYTES(text, size));
    TRY(check_replaceable(path));
    return hermes_file_replace(path, HERMES_BYTES(text, size), PUBLIC_FILE_MODE);
}

static hermes_status make_request(const struct csr_options *options)
{
    AUTO(key_file_free) struct key_file *file = NULL;
    AUTO(EVP_PKEY_free) EVP_PKEY *public_key = NULL;
    AUTO(client_pool_free) struct client_pool *pool = NULL;
    AUTO(client_key_release) struct client_key *key = NULL;
    AUTO(X509_REQ_free) X509_REQ *request = NULL;

    TRY(public_key_read(&public_key, &file, options->path));
    TRY(client_pool_new(&pool, NULL));
    TRY(client_key_new(&key, pool, TAKE(file)));

    hermes_status status = request_make(&request, &options->domains, public_key, key);
    REQUIRE(status != HERMES_ERR_DENIED || !client_key_is_tls_only(key), status,
            "client %s may only sign TLS handshakes. Make the request once with a key file that was granted `sign`, "
            "and renew from that stored request",
            client_key_file(key)->client);
    TRY(status);
    return write_request(request, options->out);
}

int command_csr(int argc, char **argv)
{
    static const struct argp_option known[] = {
        {"domain", 'd', "NAME", 0, "a host name or IP address; repeat it, or list several"},
        {"out", 'o', "FILE", 0, "write the request there instead of to standard output"},
        {0},
    };
    static const struct argp parser = {
        known, parse_option, "FILE --domain NAME...",
        "Makes a certificate request in PEM, which the key's nodes sign. Needs only the key file, and reads no OpenSSL "
        "configuration.\v"
        "In dehydrated's generate_csr hook:  hermes csr FILE --domain \"$ALTNAMES\"\n"
        "For certbot --csr:  hermes csr FILE --domain example.org --out example.csr"};
    struct csr_options options = {0};

    argp_parse(&parser, argc, argv, 0, NULL, &options);
    return cli_finish(make_request(&options));
}
