/* Dovecot's lines. Each of 2.3 and 2.4 refuses to start with the other's. */
#include <stdio.h>
#include <string.h>

#include <hermes/flow.h>

#include "ask.h"
#include "snippets.h"

/* RSA key transport needs a key that may decrypt, and DHE in a group of one's own a key that may sign anything. */
#define EXCLUSIONS "!kRSA !kDHE"

hermes_status print_dovecot_2_3(const struct snippet_options *options)
{
    printf("# For the end of /etc/dovecot/local.conf, in Dovecot 2.3. Restart Dovecot afterwards.\n"
           "# For the second of two certificates, RSA and ECDSA, write ssl_alt_cert and ssl_alt_key.\n"
           "import_environment = $import_environment OPENSSL_CONF=%s\n"
           "ssl_cert = <%s\n"
           "ssl_key = <%s\n"
           "ssl_cipher_list = $ssl_cipher_list " EXCLUSIONS "\n",
           options->openssl_conf, options->certificate, options->key);
    return HERMES_OK;
}

hermes_status print_dovecot_2_4(const struct snippet_options *options)
{
    printf("# For the end of /etc/dovecot/local.conf, in Dovecot 2.4. Restart Dovecot afterwards.\n"
           "# For the second of two certificates, RSA and ECDSA, write ssl_server_alt_ for ssl_server_.\n"
           "import_environment {\n"
           "  OPENSSL_CONF = %s\n"
           "}\n"
           "ssl_server_cert_file = %s\n"
           "ssl_server_key_file = %s\n"
           "ssl_cipher_list = $SET:ssl_cipher_list " EXCLUSIONS "\n",
           options->openssl_conf, options->certificate, options->key);
    return HERMES_OK;
}

hermes_status print_dovecot(const struct snippet_options *options)
{
    AUTO_BUFFER struct hermes_buffer answer = {0};

    TRY_IN(ask_program(&answer, (const char *[]){"dovecot", "--version", NULL}),
           "run this as root on the mail server, or name dovecot-2.3 or dovecot-2.4");

    const char *version = (const char *)answer.data;
    if (strncmp(version, "2.3.", strlen("2.3.")) == 0)
        return print_dovecot_2_3(options);
    REQUIRE(strncmp(version, "2.4.", strlen("2.4.")) == 0, HERMES_ERR_VERSION,
            "this is Dovecot %.*s, and there are lines only for dovecot-2.3 and dovecot-2.4",
            (int)strcspn(version, " \n"), version);
    return print_dovecot_2_4(options);
}
