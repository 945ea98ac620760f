/* Who may use a key for what. */
#pragma once

#include "keyring.h"
#include "report/counters.h"

struct caller {
    struct channel_key key;
    struct hermes_address address;
};

struct decision {
    struct served_key *key;    /* NULL if the node does not know it */
    const char *key_name;      /* likewise. Names are valid until the keyring changes */
    const char *client;        /* as in the policy or admin list; NULL if unknown */
    const struct grant *grant; /* the client's for this key, or NULL */
    enum denial denial;        /* after a failure */
    bool revoked;              /* the client is named by a revocation */
};

/* Whether the caller may sign anything with the key. It charges nothing. */
bool access_may_ask(const struct served_key *key, const struct admins *admins, const struct caller *caller);

/* Also charges the client's rate. The message of a failure is meant for the client. */
HERMES_MUST_USE hermes_status access_decide(struct decision *out, const struct keyring *keyring,
                                            const struct caller *caller, const struct key_id *key_id,
                                            enum permission needed);
