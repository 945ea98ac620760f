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
    static const char *const fragile[] = {"opendkim",   "opendkim-testmsg", "ssh", "ssh-add",
                                          "ssh-keygen", "ssh-keysign",      "sshd"};

    for (size_t i = 0; i < COUNT_OF(fragile); i++) {
        REQUIRE(!program_is(fragile[i]), HERMES_ERR_INVALID,
                "%s needs the whole private key, so it cannot use a Hermes key file", fragile[i]);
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
