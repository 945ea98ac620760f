#include "joint/tags.h"

#include <sodium.h>
#include <string.h>

#include "p256/derive.h"
#include "p256/entries.h"

struct tag_key {
    uint8_t inner[crypto_onetimeauth_poly1305_KEYBYTES];
    uint8_t outer[DERIVED_SIZE];
};

static __attribute__((noinline)) hermes_status derive_key(struct tag_key *key, const struct share *share,
                                                          const struct committed *sharing,
                                                          const struct joint_name *name, unsigned peer)
{
    struct point common;

    TRY(p256_common_point(&common, share, sharing, peer));
    DERIVE(key->inner, "inner tag key", ARRAY_BYTES(name->bytes), ARRAY_BYTES(common.bytes));
    DERIVE(key->outer, "outer tag key", ARRAY_BYTES(name->bytes), ARRAY_BYTES(common.bytes));
    return HERMES_OK;
}

hermes_status tag_key_new(struct tag_key **out, const struct share *share, const struct committed *sharing,
                          const struct joint_name *name, unsigned peer)
{
    AUTO_SECRET struct tag_key *key = hermes_secret_alloc(sizeof *key);

    REQUIRE_MEMORY(key);
    hermes_status status = derive_key(key, share, sharing, name, peer);
    hermes_secret_wipe_stack();
    TRY(status);
    *out = TAKE(key);
    return HERMES_OK;
}

/* Poly1305 may keep its key because its result is never shown. So no nonce is needed, which a copy would repeat. */
struct tag tag_of(const struct tag_key *key, unsigned sender, const struct tag *request, struct hermes_bytes message)
{
    uint8_t inner[crypto_onetimeauth_poly1305_BYTES];
    uint8_t outer[DERIVED_SIZE];
    struct tag tag;

    crypto_onetimeauth_poly1305(inner, message.data, message.size, key->inner);
    DERIVE(outer, "tag", ARRAY_BYTES(key->outer), NUMBER_FIELD(sender),
           request ? ARRAY_BYTES(request->bytes) : NO_BYTES, ARRAY_BYTES(inner));
    explicit_bzero(inner, sizeof inner);
    memcpy(tag.bytes, outer, sizeof tag.bytes);
    return tag;
}

bool tag_equal(const struct tag *a, const struct tag *b)
{
    return crypto_verify_16(a->bytes, b->bytes) == 0;
}

bool tag_split(struct tag *out, struct hermes_bytes *message)
{
    if (message->size <= TAG_SIZE)
        return false;
    message->size -= TAG_SIZE;
    memcpy(out->bytes, message->data + message->size, TAG_SIZE);
    return true;
}
