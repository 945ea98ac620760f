/* A channel proves only an identity, of which an old copy may exist. A tag proves that a message comes from whoever has
 * the member's share of this very sharing. */
#pragma once

#include <keytype/commitment.h>
#include <keytype/joint.h>

enum {
    TAG_SIZE = 16
};

struct tag {
    uint8_t bytes[TAG_SIZE];
};

/* What two members of a sharing have in common without a message. It is in secret memory: free it as such. */
struct tag_key;

HERMES_MUST_USE hermes_status tag_key_new(struct tag_key **out, const struct share *share,
                                          const struct committed *sharing, const struct joint_name *name,
                                          unsigned peer);

/* `request` is NULL for a request, and for a reply it is the tag of the request. */
struct tag tag_of(const struct tag_key *key, unsigned sender, const struct tag *request, struct hermes_bytes message);
bool tag_equal(const struct tag *a, const struct tag *b);

/* Takes the tag off the end of a message. False if that would leave nothing. */
HERMES_MUST_USE bool tag_split(struct tag *out, struct hermes_bytes *message);
