#include "legacy.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>

static bool program_is(const char *name)
{
    return strcmp(program_invocation_short_name, name) == 0;
}

/* OpenSSH copies each private number unchecked, and loads a key with the same call as nginx. Only its name tells. */
hermes_status legacy_check_program(void)
{
    static const char *const openssh[] = {"ssh", "ssh-add", "ssh-keygen", "ssh-keysign", "sshd"};

    for (size_t i = 0; i < COUNT_OF(openssh); i++) {
        REQUIRE(!program_is(openssh[i]), HERMES_ERR_INVALID,
                "OpenSSH needs the whole private key, so it cannot use a Hermes key file");
    }
    return HERMES_OK;
}

void legacy_explain(const struct key *key)
{
    /* curl asks at every run, only to look at a flag. */
    if (!key->split || program_is("curl") || atomic_exchange(&key->provider->explained, true))
        return;
    hermes_error_set("key %s is split among nodes: this program asked for its private numbers, and got only the public "
                     "ones",
                     key_name(key));
    key_log_error(key);
}
