#include <openssl/pem.h>
#include <string.h>
#include <sys/param.h>

#include <hermes/cli.h>
#include <hermes/file.h>

#include "admin/import.h"
#include "admin/survey.h"
#include "keyfile_commands.h"
#include "public_key.h"
#include "request.h"

enum {
    OPTION_NAME = OPTION_OWN
};

enum {
    PUBLIC_FILE_MODE = 0644
};

DEFINE_AUTO(X509_REQ, X509_REQ_free)
DEFINE_AUTO(BIO, BIO_free_all)

struct csr_options {
    struct options admin;
    const char *name; /* of the key, if the admin signs */
    const char *path; /* of the key file otherwise */
    const char *out;
    struct domains domains;
};

static void add_domains(struct csr_options *options, char *list, const struct argp_state *state)
{
    if (domains_add(&options->domains, list) != HERMES_OK)
        argp_error(state, "--domain: %s", hermes_error_message());
}

static bool is_key_file(const char *path)
{
    AUTO(key_file_free) struct key_file *file = NULL;

    return key_file_read(&file, path) == HERMES_OK;
}

/* Options are parsed before the other words, so all of those but the file continue the list of --domain. */
static void take_word(struct csr_options *options, char *word, const struct argp_state *state)
{
    if (!options->name && !options->path)
        options->path = word;
    else if (options->name && is_key_file(word)) /* "web.key" would pass for a host */
        argp_error(state, "give a key file or --name, not both");
    else if (options->domains.count > 0)
        add_domains(options, word, state);
}

static error_t parse_option(int key, char *word, struct argp_state *state)
{
    struct csr_options *options = state->input;

    if (key == 'd')
        add_domains(options, word, state);
    else if (key == 'o')
        options->out = word;
    else if (key == OPTION_NAME)
        options->name = word;
    else if (key == ARGP_KEY_ARG)
        take_word(options, word, state);
    else if (key == ARGP_KEY_END && !options->name && !options->path)
        argp_error(state, "name a key with --name, or a key file");
    else if (key == ARGP_KEY_END && options->domains.count == 0)
        argp_error(state, "name the certificate's hosts with --domain");
    else
        return ARGP_ERR_UNKNOWN;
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

/* A key file that exists only in memory, with the admin's identity. Nothing changes, so it takes no ballot. */
static hermes_status admin_key_file(struct key_file **out, const struct csr_options *options)
{
    CLUSTER(cluster);
    struct managed_key *key;

    TRY(cluster_open(&cluster, &options->admin, ACCESS_ADMIN));
    TRY(survey(&cluster, (struct selection){.names = options->name}));
    TRY(survey_require(&key, &cluster, options->name));
    REQUIRE(key->floor, HERMES_ERR_NOT_FOUND, "key %s has no shares; run its 'hermes split' again", key->roster->name);
    return key_file_for(out, &cluster, key,
                        (struct key_file){.client = "admin",
                                          .identity = cluster.identity,
                                          .permissions = ALLOW_SIGN,
                                          .deadline_ms = MIN(options->admin.timeout_ms, DEADLINE_MAX_MS)});
}

static hermes_status make_request(const struct csr_options *options)
{
    AUTO(key_file_free) struct key_file *file = NULL;
    AUTO(EVP_PKEY_free) EVP_PKEY *public_key = NULL;
    AUTO(client_pool_free) struct client_pool *pool = NULL;
    AUTO(client_key_release) struct client_key *key = NULL;
    AUTO(X509_REQ_free) X509_REQ *request = NULL;

    TRY(openssl_start_unconfigured());
    if (options->name) {
        TRY(admin_key_file(&file, options));
        TRY(public_key_of(&public_key, &file->membership.roster->params));
    } else {
        TRY(public_key_read(&public_key, &file, options->path));
    }
    TRY(client_pool_new(&pool, NULL));
    TRY(client_key_new(&key, pool, TAKE(file)));

    hermes_status status = request_make(&request, &options->domains, public_key, key);
    REQUIRE(status != HERMES_ERR_DENIED || options->name, status,
            "%s. An admin can also make the request with no grant, by 'hermes csr --name %s --domain ...', and the "
            "server can renew from that stored request",
            hermes_error_message(), client_key_file(key)->membership.roster->name);
    TRY(status);
    return write_request(request, options->out);
}

static const struct usage usage = {
    .arguments = "--name KEY --domain NAME...\nFILE --domain NAME...",
    .about = "Makes a certificate request in PEM, which the key's nodes sign. Reads no OpenSSL configuration.\v"
             "With --name the admin signs, so no grant is needed. A key file needs a grant of sign, and neither an "
             "admin folder nor --home, --passphrase-file or --timeout.\n\n"
             "For certbot --csr:  hermes csr --name web -d example.org --out example.csr\n"
             "In dehydrated's generate_csr hook:  hermes csr FILE --domain \"$ALTNAMES\"",
    .parses_words = true,
    .options =
        (const struct argp_option[]){
            {"name", OPTION_NAME, "KEY", 0, "sign with this key as the admin, in place of a key file"},
            {"domain", 'd', "NAME", 0, "a host name or IP address; repeat it, or list several"},
            {"out", 'o', "FILE", 0, "write the request there instead of to standard output"},
            {0},
        },
    .parser = parse_option,
};

int command_csr(int argc, char **argv)
{
    struct csr_options options = {0};

    options_parse(&options.admin, &usage, &options, argc, argv);
    return cli_finish(make_request(&options));
}
