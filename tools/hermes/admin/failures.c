#include "admin/failures.h"

#include <hermes/cli.h>

void failures_clear(struct failures *failures)
{
    like_lines_clear(&failures->reasons);
}

bool key_passes(struct failures *failures, const struct managed_key *key, hermes_status step)
{
    if (step == HERMES_OK)
        return true;

    const char *reason = hermes_error_message();
    failures->count++;
    failures->status = step;
    if (like_lines_add(&failures->reasons, key->roster->name, reason, reason) != HERMES_OK)
        cli_warn("key %s: %s", key->roster->name, hermes_error_message());
    return false;
}

hermes_status failures_conclude(const struct failures *failures, size_t keys, const char *outcome)
{
    if (failures->count == 0)
        return HERMES_OK;
    if (keys == 1 && failures->reasons.count == 1)
        return FAIL(failures->status, "%s", failures->reasons.all[0].text);
    like_lines_warn(&failures->reasons);
    return FAIL(failures->status, "%s %zu of %zu keys, for the reasons above", outcome, failures->count, keys);
}
