#include "signing/access.h"

#include <hermes/clock.h>
#include <hermes/flow.h>

static hermes_status admit_client(struct decision *out, const struct grant *grant, const struct caller *caller,
                                  enum permission needed)
{
    static const enum denial DENIAL_OF[] = {[OBJECTION_OPERATION] = DENIAL_OPERATION,
                                            [OBJECTION_EXPIRED] = DENIAL_EXPIRED,
                                            [OBJECTION_NETWORK] = DENIAL_NETWORK};
    enum objection objection = grant_objection(grant, needed, &caller->address, hermes_unix_time());

    out->client = grant->name;
    out->grant = grant;
    if (objection != OBJECTION_NONE) {
        out->denial = DENIAL_OF[objection];
        return grant_refuse(grant, out->key_name, objection, needed, &caller->address);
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

static void name_if_revoked(struct decision *out, const struct policy *policy, const struct caller *caller)
{
    /* No revocation is later than this grant, so only the credential can match. */
    const struct grant credential = {.client = caller->key, .made_in = UINT64_MAX};
    const struct revocation *revocation = policy_revocation_of(policy, &credential);

    out->revoked = revocation != NULL;
    out->client = revocation ? revocation->name : NULL;
}

bool access_may_ask(const struct served_key *key, const struct admins *admins, const struct caller *caller)
{
    const struct grant *grant = policy_find(key->state->policy, &caller->key);
    if (grant)
        return grant_objection(grant, ALLOW_TLS, &caller->address, hermes_unix_time()) == OBJECTION_NONE;

    const struct admin *admin = admins_find(admins, &caller->key);
    return admin && admin->role == ROLE_ADMIN;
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
    name_if_revoked(out, state->policy, caller);
    return FAIL(HERMES_ERR_DENIED, "this client is not granted the key, or has been revoked");
}
