#include "crypto/libraries.h"

#include <openssl/err.h>
#include <sodium.h>
#include <stdatomic.h>

/* sodium_init takes a lock on every call, which a child of a threaded process might find taken. */
hermes_status graphene_start_sodium(void)
{
    static atomic_bool started;

    REQUIRE(started || sodium_init() >= 0, HERMES_ERR_SYSTEM, "cannot start libsodium");
    started = true;
    return HERMES_OK;
}

void graphene_explain_openssl(const char *what)
{
    const char *reason = ERR_reason_error_string(ERR_peek_last_error());

    hermes_error_set("%s%s%s", what, reason ? ": " : "", reason ? reason : "");
    ERR_clear_error();
}
