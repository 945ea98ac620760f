/* hermes doctor */
#include <grp.h>
#include <openssl/evp.h>
#include <pwd.h>
#include <sys/stat.h>

#include <hermes/cli.h>
#include <hermes/flow.h>

#include "checkup.h"
#include "installation.h"
#include "server_commands.h"

enum {
    OPTION_CERTIFICATE = 256,
    OPTION_OPENSSL_CONF,
    OPTION_USER,
};

DEFINE_AUTO(EVP_PKEY, EVP_PKEY_free)
DEFINE_AUTO(OSSL_LIB_CTX, OSSL_LIB_CTX_free)

struct request {
    const char *key;
    const char *certificate;
    const char *openssl_conf;
    const char *user;
};

static struct key_file *check_key_file(struct checkup *checkup)
{
    struct key_file *file;

    if (key_file_read(&file, checkup->key_path) != HERMES_OK) {
        finding(checkup, VERDICT_FAILURE, "%s", hermes_error_message());
        remedy("name a file from 'hermes grant', and run this as a user who can read it");
        return NULL;
    }

    const struct roster *roster = file->membership.roster;
    finding(checkup, VERDICT_OK, "%s lets client %s use key %s, which needs %u of %zu nodes", checkup->key_path,
            file->client, roster->name, roster->threshold, roster->count);
    return file;
}

static void check_mode(struct checkup *checkup)
{
    struct stat about;

    if (stat(checkup->key_path, &about) == 0 && (about.st_mode & (S_IROTH | S_IWOTH | S_IWGRP))) {
        finding(checkup, VERDICT_WARNING, "other users can %s the key file, which holds this client's credential",
                about.st_mode & S_IROTH ? "read" : "change");
        remedy("chmod o=,g-w %s", checkup->key_path);
    }
}

static void note_permissions(struct checkup *checkup, const struct key_file *file)
{
    const char *key = file->membership.roster->name;

    if (file->permissions == ALLOW_DECRYPT)
        finding(checkup, VERDICT_NOTE,
                "the key file was granted only decryption; for a TLS server an admin can run "
                "'hermes grant %s %s --allow decrypt,tls'",
                key, file->client);
    else if (file->permissions == ALLOW_TLS)
        finding(checkup, VERDICT_NOTE,
                "the key file was granted only a server's handshakes; for other signatures, such as a TLS client's, an "
                "admin can run 'hermes grant %s %s --allow sign'",
                key, file->client);
}

static hermes_status choose_openssl_conf(const char **path, char *storage)
{
    if (!*path)
        *path = getenv("OPENSSL_CONF");
    if (*path)
        return HERMES_OK;
    *path = access(USUAL_OPENSSL_CONF, F_OK) == 0 ? USUAL_OPENSSL_CONF : storage;
    return find_system_openssl_conf(storage);
}

static hermes_status become(const char *name)
{
    const struct passwd *user = getpwnam(name);

    REQUIRE(user, HERMES_ERR_NOT_FOUND, "there is no such user");
    if (user->pw_uid != geteuid())
        REQUIRE_ERRNO(initgroups(name, user->pw_gid) == 0 && setgid(user->pw_gid) == 0 && setuid(user->pw_uid) == 0,
                      "only root may");
    return HERMES_OK;
}

/* Servers load their keys as root and sign as their own user, so the change comes in between. */
static void check_user(struct checkup *checkup, const char *name)
{
    if (become(name) != HERMES_OK) {
        finding(checkup, VERDICT_FAILURE, "cannot go on as user %s: %s", name, hermes_error_message());
        remedy("run this as root, and give --user the account that the server runs as");
        return;
    }
    finding(checkup, VERDICT_OK, "going on as user %s", name);
    if (access(checkup->key_path, R_OK) != 0)
        finding(checkup, VERDICT_NOTE, "%s cannot read the key file, so the server must start as root", name);
}

static hermes_status examine(struct checkup *checkup, const struct request *request)
{
    const char *conf = request->openssl_conf;
    char system_conf[PATH_MAX];

    /* The configuration under examination gets a context of its own, so a broken one cannot disturb the rest. */
    REQUIRE(OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, NULL), HERMES_ERR_SYSTEM, "cannot start OpenSSL");
    TRY(choose_openssl_conf(&conf, system_conf));

    AUTO(key_file_free) struct key_file *file = check_key_file(checkup);
    if (file)
        check_mode(checkup);
    AUTO(OSSL_LIB_CTX_free) OSSL_LIB_CTX *library = check_openssl_conf(checkup, conf);
    AUTO(EVP_PKEY_free) EVP_PKEY *key = file && library ? check_loading(checkup, library) : NULL;
    if (key)
        check_certificate(checkup, key, request->certificate);
    if (request->user)
        check_user(checkup, request->user);
    if (file)
        check_nodes(checkup, file);
    if (key && checkup->nodes_sign && (file->permissions & (ALLOW_SIGN | ALLOW_TLS)))
        check_signing(checkup, file, library, key);
    if (file)
        check_pkcs11(checkup, file);
    if (file)
        note_permissions(checkup, file);

    unsigned failures = checkup->counts[VERDICT_FAILURE];
    REQUIRE(failures == 0, HERMES_ERR_VERIFY, "%u %s failed", failures, failures == 1 ? "check" : "checks");
    return HERMES_OK;
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct request *request = state->input;

    switch (key) {
    case OPTION_CERTIFICATE:
        request->certificate = argument;
        return 0;
    case OPTION_OPENSSL_CONF:
        request->openssl_conf = argument;
        return 0;
    case OPTION_USER:
        request->user = argument;
        return 0;
    case ARGP_KEY_ARG:
        request->key = argument;
        return 0;
    case ARGP_KEY_END:
        if (state->arg_num != 1)
            argp_error(state, "name one key file");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

int command_doctor(int argc, char **argv)
{
    static const struct argp_option options[] = {
        {"certificate", OPTION_CERTIFICATE, "FILE", 0, "check that this certificate belongs to the key"},
        {"openssl-conf", OPTION_OPENSSL_CONF, "FILE", 0,
         "the server's OpenSSL configuration (default $OPENSSL_CONF, else " USUAL_OPENSSL_CONF ", else the system's)"},
        {"user", OPTION_USER, "NAME", 0, "once the key is loaded, go on as this user, as servers do"},
        {NULL},
    };
    static const struct argp parser = {
        options, parse_option, "KEY-FILE",
        "Does what a server would with a key file: loads the provider and the key, asks each node, and signs. "
        "Each problem comes with its fix.\v"
        "Exits with 1 if a server could not use the key, and with 0 if there are at most warnings."};
    struct request request = {0};

    if (argp_parse(&parser, argc, argv, 0, NULL, &request) != 0 || !request.key)
        return CLI_USAGE;
    return cli_finish(examine(&(struct checkup){.key_path = request.key}, &request));
}
