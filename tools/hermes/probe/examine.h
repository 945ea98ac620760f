/* All that the probe finds out about a key file. */
#pragma once

#include <time.h>

#include <client/all_nodes.h>

struct examination {
    const char *path;
    char key[NAME_SIZE]; /* empty if the file cannot be read */
    struct signing_test test;

    bool has_certificate; /* one for this key */
    time_t valid_from, valid_until;

    bool is_renewed; /* a request lies beside it, so the rest applies */
    bool renewal_fails, is_revoked;
    time_t renewal_succeeded; /* 0 if never */
};

/* Fills in each from its path, and says on standard error why a key cannot sign. `state` is the folder of
 * hermes-renew.service. The waits for silent nodes overlap. */
HERMES_MUST_USE hermes_status examine_all(struct examination *examinations, size_t count, const char *state);
