/* The web servers. No snippet names a protocol or a cipher: each such line would replace the server's own, and none of
 * these servers can take a cipher out of a list that stands elsewhere. */
#include "snippets.h"

#include <stdio.h>
#include <string.h>

#include <hermes/flow.h>

#include "installation.h"

#define KEY_TRANSPORT_NOTE(directive) \
    "# A key file that may not decrypt cannot serve RSA key transport, so end your " directive " with \":!kRSA\".\n"

hermes_status check_plain_path(const char *path)
{
    for (const char *at = path; *at; at++)
        REQUIRE((unsigned char)*at > ' ' && !strchr("\"#$%&'()*,;<>?[\\]`{|}\x7f", *at), HERMES_ERR_INVALID,
                "servers would misread the \"%c\" in %s; give the file a plainer path", *at, path);
    return HERMES_OK;
}

void print_quoted(const char *before, const char *path)
{
    printf("%s\"", before);
    for (; *path; path++)
        printf(strchr("\"\\", *path) ? "\\%c" : "%c", *path);
    puts("\"");
}

hermes_status print_apache(const struct snippet_options *options)
{
    char loader[PATH_MAX];

    TRY(find_apache_loader(loader));
    printf("# For a <VirtualHost *:443> block, in place of its certificate and key.\n"
           "# Apache needs no variable, unless it is to take the log and deadline from OPENSSL_CONF=%s.\n%s",
           options->openssl_conf, KEY_TRANSPORT_NOTE("SSLCipherSuite"));
    print_quoted("LoadFile ", loader);
    printf("SSLEngine on\n"
           "SSLCertificateFile %s\n"
           "SSLCertificateKeyFile %s\n",
           options->certificate, options->key);
    return HERMES_OK;
}

/* HAProxy allows itself only the descriptors that it has counted. It counts one for each port, even if that is never
 * opened. maxpipes would count too, but it replaces the administrator's, and with an automatic maxconn it takes HAProxy
 * past the system's limit, so that it does not start. */
void print_haproxy(const struct snippet_options *options)
{
    printf("# For haproxy.cfg. Also put this line in /etc/default/haproxy, then restart HAProxy:\n"
           "#   OPENSSL_CONF=%s\n"
           "# HAProxy looks for the key beside the certificate:\n"
           "#   ln -s %s %s.key\n"
           "# Do not set ssl-mode-async. A thread waits for each signature, so raise nbthread if the nodes are far.\n"
           "%s"
           "frontend hermes_descriptors # once in a file; it opens no port, and reserves a descriptor for each\n"
           "    disabled\n"
           "    bind 127.0.0.1:1-512\n"
           "frontend https\n"
           "    bind :443 ssl crt %s\n",
           options->openssl_conf, options->key, options->certificate, KEY_TRANSPORT_NOTE("ssl-default-bind-ciphers"),
           options->certificate);
}

void print_nginx(const struct snippet_options *options)
{
    printf("# For a server block with \"listen 443 ssl\", in place of its certificate and key.\n"
           "# Hermes's module loads the provider. Install libnginx-mod-hermes, or begin nginx.conf with\n"
           "# \"load_module\" and the path of ngx_hermes_module.so.\n"
           "# Without the module, add this with \"systemctl edit nginx\", then restart nginx:\n"
           "#   [Service]\n"
           "#   Environment=OPENSSL_CONF=%s\n"
           "%s"
           "ssl_certificate %s;\n"
           "ssl_certificate_key %s;\n",
           options->openssl_conf, KEY_TRANSPORT_NOTE("ssl_ciphers"), options->certificate, options->key);
}
