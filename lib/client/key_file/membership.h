/* Following a key's member list, and finding its members. */
#pragma once

#include <client/key_file.h>

enum {
    MEMBER_ADDRESSES_MAX = 6, /* fewer than a set holds, since a server keeps a link and a health record for each */
    RESOLUTIONS_MAX = 2 * INDEX_MAX,
};

struct membership membership_keep(const struct membership *membership);

/* Leaves it empty. */
void membership_release(struct membership *membership);

/* Whether both hold the same objects under the same signatures. */
bool membership_equal(const struct membership *a, const struct membership *b);

/* Reads a node's answer to the query for members. The roster must be that of the known key, and signed by somebody on
 * the newer of the two admin lists, which is the one in *out. */
HERMES_MUST_USE hermes_status membership_verify(struct membership *out, const struct membership *known,
                                                const struct signing_key *root, struct hermes_bytes reply);

/* Takes from a verified offer whatever is newer, and nothing older. */
void membership_merge(struct membership *known, const struct membership *offer);

/* Where a member may be found, without a resolver. Returns the count. */
size_t member_addresses(struct hermes_address out[MEMBER_ADDRESSES_MAX], const struct member *member,
                        const struct key_file *file);
