#include "snippets.h"

#include <stdio.h>

/* RSA key transport needs a key that may decrypt, and DHE one that may sign more than handshakes. */
#define CIPHERS "ECDHE+AESGCM:ECDHE+CHACHA20"

void print_dovecot(const struct snippet_options *options)
{
    printf("# For /etc/dovecot/local.conf, in Dovecot 2.3. Restart Dovecot afterwards.\n"
           "import_environment = $import_environment OPENSSL_CONF=%s\n"
           "ssl_cert = <%s\n"
           "ssl_key = <%s\n"
           "ssl_min_protocol = TLSv1.2\n"
           "ssl_cipher_list = " CIPHERS "\n",
           options->openssl_conf, options->certificate, options->key);
}

void print_postfix(const struct snippet_options *options)
{
    printf("# For /etc/postfix/main.cf, in place of any lines with these names. Reload Postfix afterwards.\n"
           "# Postfix discards standard error, so make the OpenSSL file with \"hermes config openssl --log syslog\".\n"
           "tls_config_file = %s\n"
           "smtpd_tls_security_level = may\n"
           "smtpd_tls_chain_files = %s, %s\n"
           "smtpd_tls_protocols = >=TLSv1.2\n"
           "smtpd_tls_mandatory_protocols = >=TLSv1.2\n"
           "smtpd_tls_exclude_ciphers = kRSA, kDHE\n",
           options->openssl_conf, options->key, options->certificate);
}
