#include "snippets.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include <hermes/flow.h>

#include "installation.h"

/* RSA key transport needs a key that may decrypt, and DHE one that may sign more than handshakes. */
#define CIPHERS "ECDHE+AESGCM:ECDHE+CHACHA20"

static void print_quoted(const char *before, const char *path)
{
    printf("%s\"", before);
    for (; *path; path++)
        printf(strchr("\"\\", *path) ? "\\%c" : "%c", *path);
    puts("\"");
}

hermes_status print_openssl_conf(const struct snippet_options *options)
{
    char module[PATH_MAX];
    char system_conf[PATH_MAX];

    TRY(find_module(module));
    TRY(find_system_openssl_conf(system_conf));
    REQUIRE(!strpbrk(module, "\r\n"), HERMES_ERR_INVALID, "OpenSSL cannot name %s, which holds a line break", module);

    printf("# Lets OpenSSL programs use Hermes key files. Save it as %s, and name it in\n"
           "# OPENSSL_CONF. It adds to the system's configuration, and must not replace that file.\n",
           options->openssl_conf);
    if (access(system_conf, F_OK) == 0)
        print_quoted(".include ", system_conf);
    puts("\n[default]\n"
         "openssl_conf = openssl_init\n"
         "config_diagnostics = 1\n"
         "\n[openssl_init]\n"
         "providers = hermes_providers\n"
         "alg_section = hermes_algorithms\n"
         "\n# The order, and the preference below, leave all other keys to the default provider.\n"
         "[hermes_providers]\n"
         "default = hermes_default_provider\n"
         "hermes = hermes_provider\n"
         "\n[hermes_algorithms]\n"
         "default_properties = ?provider!=hermes\n"
         "\n[hermes_default_provider]\n"
         "activate = 1\n"
         "\n[hermes_provider]");
    print_quoted("module = ", module);
    printf("activate = 1\nlog = %s\n", options->log);
    if (options->deadline_ms)
        printf("deadline = %" PRIu64 "ms\n", options->deadline_ms);
    return HERMES_OK;
}

void print_apache(const struct snippet_options *options)
{
    printf(
        "# For a <VirtualHost *:443> block. Also put this line in /etc/apache2/envvars, then stop and start Apache:\n"
        "#   export OPENSSL_CONF=%s\n"
        "SSLEngine on\n"
        "SSLCertificateFile %s\n"
        "SSLCertificateKeyFile %s\n"
        "SSLProtocol -all +TLSv1.2 +TLSv1.3\n"
        "SSLCipherSuite " CIPHERS "\n",
        options->openssl_conf, options->certificate, options->key);
}

void print_haproxy(const struct snippet_options *options)
{
    printf("# For haproxy.cfg. Also put this line in /etc/default/haproxy, then restart HAProxy:\n"
           "#   OPENSSL_CONF=%s\n"
           "# HAProxy looks for the key beside the certificate:\n"
           "#   ln -s %s %s.key\n"
           "global\n"
           "    ssl-mode-async\n"
           "frontend https\n"
           "    bind :443 ssl crt %s ssl-min-ver TLSv1.2 ciphers " CIPHERS "\n",
           options->openssl_conf, options->key, options->certificate, options->certificate);
}

void print_nginx(const struct snippet_options *options)
{
    printf("# For a server block with \"listen 443 ssl\". Also add this with \"systemctl edit nginx\", then restart "
           "nginx:\n"
           "#   [Service]\n"
           "#   Environment=OPENSSL_CONF=%s\n"
           "ssl_certificate %s;\n"
           "ssl_certificate_key %s;\n"
           "ssl_protocols TLSv1.2 TLSv1.3;\n"
           "ssl_ciphers " CIPHERS ";\n",
           options->openssl_conf, options->certificate, options->key);
}
