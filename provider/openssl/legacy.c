#include "legacy.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>

static bool program_is(const char *name)
{
    return strcmp(program_invocation_short_name, name) == 0;
}

/* OpenSSH copies each private number unchecked, and OpenDKIM frees a key twice when it cannot sign. They load a key
 * with the same calls as nginx, so only their names tell. */
hermes_status legacy_check_program(void)
{
    static const char use_the_module[] = " in this way. Use hermes-pkcs11.so, as 'hermes config openssh' shows";
    static const struct {
        const char *name, *advice;
    } fragile[] = {
        {"opendkim", ""},
        {"opendkim-testmsg", ""},
        {"ssh", use_the_module},
        {"ssh-add", use_the_module},
        {"ssh-keygen", use_the_module},
        {"ssh-keysign", use_the_module},
        {"sshd", use_the_module},
    };

    for (size_t i = 0; i < COUNT_OF(fragile); i++) {
        REQUIRE(!program_is(fragile[i].name), HERMES_ERR_INVALID,
                "%s needs the whole private key, so it cannot use a Hermes key file%s", fragile[i].name,
                fragile[i].advice);
    }
    return HERMES_OK;
}

void legacy_explain(const struct provider_key *key)
{
    /* curl asks at every run, only to look at a flag. */
    if (!key->split || program_is("curl") || atomic_exchange(&key->provider->explained, true))
        return;
    hermes_error_set("key %s is split among nodes: this program asked for its private numbers, and got only the public "
                     "ones",
                     provider_key_name(key));
    provider_key_log_error(key);
}
