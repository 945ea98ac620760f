/* Public values that fix every share of a sharing and reveal none, and proofs that a member knows its share.
 * To callers they are plain bytes. docs/threshold-rsa.md and docs/threshold-ecdsa.md have the arithmetic. */
#pragma once

#include <keytype/share.h>

/* All that is public of a sharing, or of one dealer's part in it. */
struct committed {
    struct sharing_shape shape;
    struct hermes_bytes commitments;
};

/* Every function here starts with this check. HERMES_ERR_VERIFY if it fails. */
HERMES_MUST_USE hermes_status commitments_check_form(const struct scheme *scheme, const struct committed *committed);

/* Appends the commitments of a new sharing, given those of each of its dealers. */
HERMES_MUST_USE hermes_status commitments_combine(struct hermes_buffer *out, const struct scheme *scheme,
                                                  struct sharing_shape shape, const struct hermes_bytes *dealt,
                                                  size_t count);

/* HERMES_ERR_VERIFY unless this is the share that the commitments fix for that member. */
HERMES_MUST_USE hermes_status share_check(const struct share *share, unsigned index, const struct committed *sharing);

/* What one dealer of a reshare gave to one receiver. */
struct subshare {
    const struct committed *parent;
    index_set dealers;
    unsigned dealer;
    struct committed dealt;
    unsigned receiver;
    struct hermes_bytes value; /* secret */
};

/* Never sets *wrong for what share_deal made from a share that passes share_check. A failure says nothing of it. */
HERMES_MUST_USE hermes_status subshare_judge(bool *wrong, const struct scheme *scheme, const struct subshare *subshare);

enum {
    PROOF_MAX_SIZE = 3 * KEY_MAX_SIZE + SUBSHARE_MAX_SIZE + 64
};

struct proof {
    unsigned index;
    struct hermes_bytes bytes;
};

/* Appends a proof that counts only for this member and context. The context must cover the commitments. */
HERMES_MUST_USE hermes_status share_prove(struct hermes_buffer *proof, const struct share *share, unsigned index,
                                          struct hermes_bytes context);

/* HERMES_ERR_VERIFY unless all hold. Many cost little more than one, but a failure does not tell which is wrong. */
HERMES_MUST_USE hermes_status proofs_check(const struct scheme *scheme, const struct committed *sharing,
                                           struct hermes_bytes context, const struct proof *proofs, size_t count);
