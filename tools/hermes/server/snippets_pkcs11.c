/* The programs that use the PKCS#11 module. */
#include <stdio.h>
#include <string.h>

#include <cryptoki/names.h>
#include <hermes/flow.h>

#include "installation.h"
#include "snippets.h"

#define GRANT_NOTE "# The key file needs a grant with --allow sign, and the program's user must be able to read it.\n"
#define AGENT_SOCKET "/run/hermes-ssh-agent/socket"

/* p11-kit has no way of quoting, and ssh-agent takes the path as a pattern. */
static hermes_status find_plain_module(char *out)
{
    TRY(find_pkcs11_module(out));
    return check_plain_path(out);
}

hermes_status print_gnutls(const struct snippet_options *options)
{
    AUTO_BUFFER struct hermes_buffer uri = {0};
    struct key_names names;
    char module[PATH_MAX];

    TRY(find_plain_module(module));
    TRY(key_names_of(&names, options->key));
    key_names_write_uri(&uri, &names);
    TRY(hermes_buffer_status(&uri));
    printf("# Give the program this URI in place of its key file, and keep %s as its certificate:\n"
           "#   %s\n"
           "# Unless the key file is " TOKEN_USUAL_FOLDER "/NAME.key, also put this in its environment:\n"
           "#   " TOKEN_KEYS_VARIABLE "=%s\n" GRANT_NOTE "# The package hermes-pkcs11 registers the module. Without "
           "it, save this as /etc/pkcs11/modules/hermes.module.\n"
           "module: %s\n",
           options->certificate, (const char *)uri.data, options->key, module);
    return HERMES_OK;
}

hermes_status print_java(const struct snippet_options *options)
{
    struct key_names names;
    char module[PATH_MAX];

    TRY(find_plain_module(module));
    TRY(key_names_of(&names, options->key));
    printf(
        "# Save this as /etc/hermes/java.cfg, and this line as /etc/hermes/java.security:\n"
        "#   security.provider.12=SunPKCS11 /etc/hermes/java.cfg\n"
        "# That is the number which SunPKCS11 has in Java's own conf/security/java.security. Start Java with:\n"
        "#   " TOKEN_KEYS_VARIABLE "=%s\n"
        "#   -Djava.security.properties=/etc/hermes/java.security\n"
        "#   -Djavax.net.ssl.keyStoreType=PKCS11 -Djavax.net.ssl.keyStore=NONE\n"
        "# The key's alias is %s, and any password will do. Java sees the key only if its chain is in %s.\n" GRANT_NOTE
        "name = Hermes\n"
        "library = \"%s\"\n",
        options->key, names.label, names.certificate, module);
    return HERMES_OK;
}

hermes_status print_openssh(const struct snippet_options *options)
{
    char module[PATH_MAX];

    TRY(find_plain_module(module));
    printf("# For sshd_config. sshd reaches the key through an agent, and needs its public half:\n"
           "#   hermes pubkey %1$s | ssh-keygen -i -m PKCS8 -f /dev/stdin >%1$s.pub\n"
           "# Save this as /etc/systemd/system/hermes-ssh-agent.service, and run \"systemctl enable --now "
           "hermes-ssh-agent\":\n"
           "#   [Unit]\n"
           "#   Before=ssh.service\n"
           "#   [Service]\n"
           "#   Environment=" TOKEN_KEYS_VARIABLE "=%1$s SSH_AUTH_SOCK=" AGENT_SOCKET "\n"
           "#   RuntimeDirectory=hermes-ssh-agent\n"
           "#   RuntimeDirectoryMode=0700\n"
           "#   ExecStart=/usr/bin/ssh-agent -D -a " AGENT_SOCKET " -P %2$s\n"
           "#   ExecStartPost=/bin/sh -c 'until ssh-add -D; do sleep 0.1; done; ssh-add -s %2$s'\n"
           "#   Restart=always\n"
           "#   [Install]\n"
           "#   WantedBy=multi-user.target\n"
           "# A certificate authority or a user needs no agent:\n"
           "#   " TOKEN_KEYS_VARIABLE "=%1$s ssh-keygen -D %2$s -s %1$s.pub -I NAME -n NAME KEY.pub\n"
           "#   " TOKEN_KEYS_VARIABLE "=%1$s ssh -I %2$s HOST\n" GRANT_NOTE "HostKey %1$s.pub\n"
           "HostKeyAgent " AGENT_SOCKET "\n",
           options->key, module);
    return HERMES_OK;
}
