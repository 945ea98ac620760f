/* Deciding which of the objects that nodes send are to be believed. */
#pragma once

#include "admin/key.h"
#include "admin/records.h"

struct trust {
    const struct records *records;
    const struct peers *peers;

    /* Takes a certificate unchecked if a threshold of its members name it as their floor. They could take the key
     * itself, so nothing is lost where the certificate is only displayed. */
    bool display_only;
};

/* Takes what is newer in a bundle. Fails if part of it is not to be believed; the parts before that stay taken. */
HERMES_MUST_USE hermes_status key_absorb(struct managed_key *key, const struct bundle *bundle,
                                         const struct trust *trust);
