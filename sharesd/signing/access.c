#include "signing/access.h"

#include <hermes/clock.h>
#include <hermes/flow.h>

/* Finds the objection by putting the grant's conditions back one by one. Leaves its message. */
static enum denial objection(const struct grant *grant, enum permission needed, const struct hermes_address *source,
                             uint64_t unix_time)
{
    struct grant relaxed = *grant;

    relaxed.expires = 0;
    relaxed.network_count = 0;
    if (grant_admit(&relaxed, needed, source, unix_time) != HERMES_OK)
        return DENIAL_OPERATION;
    relaxed.expires = grant->expires;
    if (grant_admit(&relaxed, needed, source, unix_time) != HERMES_OK)
        return DENIAL_EXPIRED;
    IGNORE(grant_admit(grant, needed, source, unix_time)); /* it has failed before */
    return DENIAL_NETWORK;
}

static hermes_status admit_client(struct decision *out, const struct grant *grant, const struct caller *caller,
                                  enum permission needed)
{
    uint64_t unix_time = hermes_unix_time();

    out->client = grant->name;
    out->grant = grant;
    if (grant_admit(grant, needed, &caller->address, unix_time) != HERMES_OK) {
        out->denial = objection(grant, needed, &caller->address, unix_time);
        return HERMES_ERR_DENIED;
    }
    out->denial = DENIAL_RATE;
    REQUIRE(key_charge(out->key, grant, hermes_now_us()), HERMES_ERR_BUSY,
            "client %s is over its rate limit of %u operations a second", grant->name, grant->rate);
    return HERMES_OK;
}

/* An admin makes the test signature after a split. */
static hermes_status admit_admin(struct decision *out, const struct admin *admin, enum permission needed)
{
    out->client = admin->name;
    out->denial = DENIAL_OPERATION;
    REQUIRE(admin->role == ROLE_ADMIN, HERMES_ERR_DENIED, "a monitor may not use a key");
    REQUIRE(needed != ALLOW_DECRYPT, HERMES_ERR_DENIED, "an admin may sign but not decrypt; that needs a grant");
    return HERMES_OK;
}

hermes_status access_decide(struct decision *out, const struct keyring *keyring, const struct caller *caller,
                            const struct key_id *key_id, enum permission needed)
{
    *out = (struct decision){.key = keyring_find(keyring, key_id), .denial = DENIAL_UNKNOWN_KEY};
    REQUIRE(out->key, HERMES_ERR_NOT_FOUND, "the node does not know this key");

    const struct key_state *state = out->key->state;
    out->key_name = state->roster->name;
    out->denial = DENIAL_DELETED;
    REQUIRE(state->roster->count > 0, HERMES_ERR_DENIED, "the key has been deleted");

    const struct grant *grant = policy_find(state->policy, &caller->key);
    if (grant)
        return admit_client(out, grant, caller, needed);
    const struct admin *admin = admins_find(keyring->admins, &caller->key);
    if (admin)
        return admit_admin(out, admin, needed);
    out->denial = DENIAL_NOT_GRANTED;
    return FAIL(HERMES_ERR_DENIED, "this client is not granted the key, or has been revoked");
}
