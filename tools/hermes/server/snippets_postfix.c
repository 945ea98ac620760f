/* Postfix's commands. A line in main.cf can only replace an earlier one, never add to it, so these are worked out from
 * the configuration as it stands. */
#include <openssl/err.h>
#include <openssl/pem.h>
#include <stdio.h>
#include <string.h>

#include <client/key_file.h>
#include <hermes/flow.h>

#include "installation.h"
#include "postconf.h"
#include "snippets.h"

#define GUARD_SERVICE "hermes-guard"
#define GUARD_PARAMETER "hermes_guard"
#define SEPARATORS ", \t"

DEFINE_AUTO(BIO, BIO_free)
DEFINE_AUTO(X509, X509_free)

struct plan {
    const struct snippet_options *options;
    bool key_is_ec;
    struct postconf now;
    struct hermes_buffer script;
    struct hermes_buffer guarded; /* " key=PATH" for each split key that Postfix is to serve */
};

static void plan_free(struct plan *plan)
{
    postconf_free(&plan->now);
    hermes_buffer_free(&plan->script);
    hermes_buffer_free(&plan->guarded);
}

static const char *setting(const struct plan *plan, const char *name)
{
    return postconf_value(&plan->now.expanded, name);
}

static bool has_word(const char *list, const char *word)
{
    for (size_t length; *list; list += length + strspn(list + length, SEPARATORS)) {
        length = strcspn(list, SEPARATORS);
        if (length == strlen(word) && strncmp(list, word, length) == 0)
            return true;
    }
    return false;
}

/* Puts those of the words that it lacks before one list: a service's, or main.cf's if `service` is NULL. */
static hermes_status extend_list(struct plan *plan, const struct postconf_override *service, const char *parameter,
                                 const char *const *words)
{
    const char *list = service ? service->value : postconf_value(&plan->now.written, parameter);
    const char *stand_in = service && *list == '$' ? postconf_value(&plan->now.written, list + 1) : "";
    const char *separator = service ? "," : ", ";
    AUTO_BUFFER struct hermes_buffer value = {0};

    for (; *words; words++)
        if (!has_word(list, *words) && !has_word(stand_in, *words))
            hermes_write_format(&value, "%s%s", value.size ? separator : "", *words);
    if (value.size && *list)
        hermes_write_format(&value, "%s%s", separator, list);
    TRY(hermes_buffer_status(&value));

    if (value.size && service)
        postconf_write_override(&plan->script, service, parameter, (const char *)value.data);
    else if (value.size)
        postconf_write_setting(&plan->script, parameter, (const char *)value.data);
    return HERMES_OK;
}

static hermes_status extend_everywhere(struct plan *plan, const char *parameter, const char *const *words)
{
    TRY(extend_list(plan, NULL, parameter, words));
    for (struct postconf_override service = {0}; postconf_next_override(&service, &plan->now, parameter);)
        TRY(extend_list(plan, &service, parameter, words));
    return HERMES_OK;
}

static hermes_status load_provider(struct plan *plan)
{
    const char *ours = plan->options->openssl_conf;
    const char *present = setting(plan, "tls_config_file");

    if (strcmp(present, ours) == 0)
        return HERMES_OK;
    REQUIRE(*present != '/', HERMES_ERR_EXISTS,
            "Postfix has its own OpenSSL configuration, whose settings would be lost; see that it loads the provider, "
            "and add --openssl-conf %s",
            present);
    REQUIRE(!*setting(plan, "tls_config_name"), HERMES_ERR_EXISTS,
            "Postfix has its own OpenSSL settings under tls_config_name; have them load the provider, and name their "
            "file in tls_config_file and --openssl-conf");
    postconf_write_setting(&plan->script, "tls_config_file", ours);
    return HERMES_OK;
}

/* Also false for a file that is not there yet. */
static bool is_key_file(const char *path, enum key_type type)
{
    AUTO(key_file_free) struct key_file *file = NULL;

    return key_file_read(&file, path) == HERMES_OK && file->membership.roster->params.type == type;
}

static bool is_key_file_of_other_type(const struct plan *plan, const char *path)
{
    return is_key_file(path, plan->key_is_ec ? KEY_RSA : KEY_P256);
}

static hermes_status guard_key(struct plan *plan, const char *path)
{
    REQUIRE(!strpbrk(path, " \t'"), HERMES_ERR_INVALID, "master.cf cannot hold the spaces or quotes in %s", path);
    hermes_write_format(&plan->guarded, " key=%s", path);
    return hermes_buffer_status(&plan->guarded);
}

static const char *algorithm_of(const struct plan *plan)
{
    return plan->key_is_ec ? "EC" : "RSA";
}

struct chain_file {
    bool starts_with_key;
    bool has_ours; /* a key of the new one's type, going by the certificate which follows it */
    bool has_other;
};

/* `after_key` carries over from file to file. Keys are never decoded, so a key file needs no provider here. */
static hermes_status examine_chain_file(struct chain_file *out, bool *after_key, const char *path,
                                        const char *algorithm)
{
    AUTO(BIO_free) BIO *file = BIO_new_file(path, "r");
    char *name;
    char *header;
    uint8_t *der;
    long size;

    *out = (struct chain_file){0};
    REQUIRE_ERRNO(file, "cannot open %s", path);
    for (bool seen_certificate = false; PEM_read_bio(file, &name, &header, &der, &size);) {
        bool is_certificate = strstr(name, "CERTIFICATE");

        seen_certificate |= is_certificate;
        if (strstr(name, "PRIVATE KEY")) {
            out->starts_with_key |= !seen_certificate;
            *after_key = true;
        } else if (is_certificate && *after_key) {
            AUTO(X509_free) X509 *certificate = d2i_X509(NULL, &(const uint8_t *){der}, size);
            const EVP_PKEY *key = certificate ? X509_get0_pubkey(certificate) : NULL;

            *(key && EVP_PKEY_is_a(key, algorithm) ? &out->has_ours : &out->has_other) = true;
            *after_key = false;
        }
        OPENSSL_free(name);
        OPENSSL_free(header);
        OPENSSL_clear_free(der, (size_t)size);
    }
    ERR_clear_error();
    return HERMES_OK;
}

/* Postfix takes one key of each type. So this appends the files of `list`, without those of the new key's type. */
static hermes_status write_other_chains(struct hermes_buffer *out, struct plan *plan, char *list)
{
    size_t chain_start = out->size;
    bool after_key = false;
    bool is_ours = false;
    bool is_other = false;

    for (char *path; (path = strtok_r(list, SEPARATORS, &list));) {
        bool starts_afresh = !after_key;
        struct chain_file file;

        TRY(examine_chain_file(&file, &after_key, path, algorithm_of(plan)));
        if (starts_afresh && file.starts_with_key) {
            chain_start = out->size;
            is_ours = is_other = false;
        }
        is_ours |= file.has_ours;
        is_other |= file.has_other;
        REQUIRE(!is_ours || !is_other, HERMES_ERR_INVALID,
                "%s mixes an %s chain with another; give each key files of its own", path, algorithm_of(plan));
        hermes_write_format(out, ", %s", path);
        if (is_ours)
            hermes_buffer_truncate(out, chain_start);
        else if (is_key_file_of_other_type(plan, path))
            TRY(guard_key(plan, path));
    }
    return HERMES_OK;
}

static hermes_status replace_chain(struct plan *plan)
{
    AUTO_FREE char *list = strdup(setting(plan, "smtpd_tls_chain_files"));
    AUTO_BUFFER struct hermes_buffer chains = {0};

    REQUIRE_MEMORY(list);
    hermes_write_format(&chains, "%s, %s", plan->options->key, plan->options->certificate);
    TRY_IN(write_other_chains(&chains, plan, list), "smtpd_tls_chain_files");
    hermes_write_u8(&chains, '\0');
    TRY(hermes_buffer_status(&chains));
    postconf_write_setting(&plan->script, "smtpd_tls_chain_files", (const char *)chains.data);
    return HERMES_OK;
}

static bool overrides(const struct plan *plan, const struct postconf_override *service, const char *parameter)
{
    for (struct postconf_override other = {0}; postconf_next_override(&other, &plan->now, parameter);)
        if (strncmp(other.line, service->line, (size_t)service->service_length + 1) == 0)
            return true;
    return false;
}

/* The older parameters, each for a key and its certificate. Postfix takes any type of key in either. */
struct pair {
    const char *key;
    const char *certificate;
};

static const struct pair MAIN_PAIR = {"smtpd_tls_key_file", "smtpd_tls_cert_file"};
static const struct pair EC_PAIR = {"smtpd_tls_eckey_file", "smtpd_tls_eccert_file"};

/* Empty if the pair is unused. */
static const char *key_in_use(const struct plan *plan, const struct pair *pair)
{
    return *setting(plan, pair->certificate) ? setting(plan, pair->key) : "";
}

static void write_pair(struct plan *plan, const struct pair *pair, const char *key, const char *certificate)
{
    const char *former_key = postconf_value(&plan->now.written, pair->key);
    bool key_follows_certificate = *former_key == '$' && strcmp(former_key + 1, pair->certificate) == 0;

    /* By default a service with a certificate of its own has the key in the same file. */
    for (struct postconf_override service = {0}; postconf_next_override(&service, &plan->now, pair->certificate);)
        if (key_follows_certificate && !overrides(plan, &service, pair->key))
            postconf_write_override(&plan->script, &service, pair->key, former_key);
    postconf_write_setting(&plan->script, pair->key, key);
    postconf_write_setting(&plan->script, pair->certificate, certificate);
}

/* A service with a certificate of its own must not gain an EC one for other names, which most clients would prefer. */
static void write_ec_pair(struct plan *plan, const char *key, const char *certificate)
{
    bool is_new = !*setting(plan, EC_PAIR.certificate);

    for (struct postconf_override service = {0}; postconf_next_override(&service, &plan->now, MAIN_PAIR.certificate);)
        if (is_new && !overrides(plan, &service, EC_PAIR.certificate))
            postconf_write_override(&plan->script, &service, EC_PAIR.certificate, "");
    write_pair(plan, &EC_PAIR, key, certificate);
}

/* smtpd_tls_chain_files hides all the older parameters, those of single services too. So it stays unused if it was.
 * The new key then becomes the main one, unless that would push out a split key, or leave an old EC key in force. */
static hermes_status serve_key(struct plan *plan)
{
    const struct snippet_options *options = plan->options;
    const char *main_key = key_in_use(plan, &MAIN_PAIR);
    const char *ec_key = key_in_use(plan, &EC_PAIR);

    if (*setting(plan, "smtpd_tls_chain_files"))
        return replace_chain(plan);

    bool main_stays = is_key_file_of_other_type(plan, main_key);
    if (plan->key_is_ec && (main_stays || *ec_key)) {
        write_ec_pair(plan, options->key, options->certificate);
        return main_stays ? guard_key(plan, main_key) : HERMES_OK;
    }
    if (main_stays && !*ec_key) {
        write_ec_pair(plan, main_key, setting(plan, MAIN_PAIR.certificate));
        ec_key = main_key;
    }
    write_pair(plan, &MAIN_PAIR, options->key, options->certificate);
    return is_key_file_of_other_type(plan, ec_key) ? guard_key(plan, ec_key) : HERMES_OK;
}

/* A security level takes precedence over these older parameters, so "may" would make their TLS optional. */
static bool enforces_tls_the_old_way(const struct plan *plan)
{
    static const char *const parameters[] = {"smtpd_enforce_tls", "postscreen_enforce_tls", "tlsproxy_enforce_tls"};

    for (size_t i = 0; i < COUNT_OF(parameters); i++)
        if (strcasecmp(setting(plan, parameters[i]), "yes") == 0 ||
            postconf_next_override(&(struct postconf_override){0}, &plan->now, parameters[i]))
            return true;
    return false;
}

static void offer_tls(struct plan *plan)
{
    const char *level = setting(plan, "smtpd_tls_security_level");

    if (strcasecmp(level, "none") == 0)
        hermes_write_format(&plan->script, "# main.cf switches TLS off. To offer it, also run:\n"
                                           "#   postconf -e smtpd_tls_security_level=may\n");
    else if (!*level && enforces_tls_the_old_way(plan))
        hermes_write_format(&plan->script, "# smtpd_tls_security_level stays unset, since it would overrule your "
                                           "enforce_tls settings.\n"
                                           "# If a service offers no TLS, give it -o smtpd_tls_security_level=may.\n");
    else if (!*level)
        postconf_write_setting(&plan->script, "smtpd_tls_security_level", "may");
}

/* master.cf names a program by its path from the daemon directory. */
static hermes_status add_guard_service(struct plan *plan)
{
    const char *name = setting(plan, "tls_config_name");
    const char *owner = setting(plan, "mail_owner");
    char guard[PATH_MAX];
    char daemons[PATH_MAX];

    TRY(find_postfix_guard(guard));
    REQUIRE(!strpbrk(guard, " \t\n'") && !strpbrk(owner, " '") && !strpbrk(name, " '"), HERMES_ERR_INVALID,
            "master.cf cannot hold the spaces or quotes in %s, mail_owner or tls_config_name", guard);
    REQUIRE_ERRNO(realpath(setting(plan, "daemon_directory"), daemons), "cannot find Postfix's daemon_directory");

    hermes_write_format(&plan->script, "postconf -M '" GUARD_SERVICE "/unix=" GUARD_SERVICE " unix - n y - 1 ");
    for (const char *slash = daemons; (slash = strchr(slash, '/')); slash++)
        hermes_write_format(&plan->script, "../");
    hermes_write_format(&plan->script, "%s user=%s%s tls_config_file=%s%s%s'\n", guard + 1, owner,
                        (const char *)plan->guarded.data, plan->options->openssl_conf, *name ? " tls_config_name=" : "",
                        name);
    return HERMES_OK;
}

/* The sender's restrictions are the first that always come after STARTTLS, and no content is sent before them. */
static hermes_status consult_guard(struct plan *plan)
{
    char check[256];

    /* If the guard does not answer, encrypted mail still passes. But nothing may bounce for want of it. */
    bool plaintext_is_deferred = *setting(plan, "plaintext_reject_code") == '4';
    snprintf(check, sizeof check,
             "check_policy_service { unix:private/" GUARD_SERVICE
             ", policy_context=tls:$smtpd_tls_security_level, timeout=10s, default_action=%s }",
             plaintext_is_deferred ? "reject_plaintext_session" : "defer_if_permit");
    postconf_write_setting(&plan->script, GUARD_PARAMETER, check);
    return extend_everywhere(plan, "smtpd_sender_restrictions", (const char *[]){"$" GUARD_PARAMETER, NULL});
}

hermes_status print_postfix(const struct snippet_options *options)
{
    CLEANUP(plan_free) struct plan plan = {options, is_key_file(options->key, KEY_P256)};

    TRY_IN(postconf_read(&plan.now), "run this as root on the mail server, since it builds on Postfix's settings");
    hermes_write_format(
        &plan.script,
        "# Shell commands that add to this Postfix's present settings. Run them, and reload Postfix.\n"
        "# Postfix discards standard error, so make the OpenSSL file with \"hermes config openssl --log syslog\".\n");
    TRY(load_provider(&plan));
    TRY(guard_key(&plan, options->key));
    TRY(serve_key(&plan));
    offer_tls(&plan);

    /* RSA key transport needs a key that may decrypt, and DHE in a group of one's own a key that may sign anything. */
    TRY(extend_everywhere(&plan, "smtpd_tls_exclude_ciphers", (const char *[]){"kRSA", "kDHE", NULL}));

    hermes_write_format(&plan.script, "# While the key cannot sign, defer mail that arrives in clear text.\n");
    TRY(add_guard_service(&plan));
    TRY(consult_guard(&plan));
    TRY(hermes_buffer_status(&plan.script));
    fwrite(plan.script.data, 1, plan.script.size, stdout);
    return HERMES_OK;
}
