#include "refusal.h"

#include <string.h>

#include "checkup.h"

enum refusal refusal_in(const char *problem)
{
    static const char *const WORDS[REFUSALS] = {
        [REFUSAL_REVOKED] = "been revoked",        [REFUSAL_EXPIRED] = " has expired",
        [REFUSAL_SOURCE] = "may not connect from", [REFUSAL_RATE] = "over its rate limit",
        [REFUSAL_OPERATION] = " --allow ",
    };

    for (enum refusal refusal = REFUSAL_REVOKED; refusal < REFUSALS; refusal++)
        if (strstr(problem, WORDS[refusal]))
            return refusal;
    return REFUSAL_NONE;
}

void remedy_refusal(const struct key_file *file, enum refusal refusal)
{
    const char *key = file->membership.roster->name;

    switch (refusal) {
    case REFUSAL_REVOKED:
        remedy("this file was revoked or replaced; install the newer one, or have an administrator run 'hermes grant "
               "%s %s --out FILE --replace'",
               key, file->client);
        return;
    case REFUSAL_EXPIRED:
        remedy("an administrator must run 'hermes grant %s %s --expires 90d'; the key file can stay", key,
               file->client);
        return;
    case REFUSAL_SOURCE:
        remedy("if that address is this server's, an administrator must run 'hermes grant %s %s --from NET,NET' with "
               "every network that it uses; the key file can stay",
               key, file->client);
        return;
    case REFUSAL_RATE:
        remedy("if the traffic is this server's own, an administrator must run 'hermes grant %s %s --rate N' with a "
               "higher limit; the key file can stay",
               key, file->client);
        return;
    default:
        remedy("an administrator must run that command; the key file can stay");
    }
}
