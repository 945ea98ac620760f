#include "envelope.h"

#include <sodium.h>
#include <string.h>

#include <hermes/flow.h>

enum {
    TRAILER_SIZE = PUBLIC_KEY_SIZE + SIGNATURE_SIZE,
    OBJECT_MAX_SIZE = 1 << 20
};

static const struct {
    const char *noun;
    const char *label;
    uint8_t format; /* the one that is written */
} kinds[] = {
    [OBJECT_ADMINS] = {"the admin list", "hermes/1 admins", 1},
    [OBJECT_ROSTER] = {"the roster", "hermes/1 roster", 1},
    [OBJECT_POLICY] = {"the policy", "hermes/1 policy", 2},
    [OBJECT_BALLOT] = {"the ballot", "hermes/1 ballot", 1},
};

int stamp_compare(const struct stamp *a, const struct stamp *b)
{
    if (a->version != b->version)
        return a->version < b->version ? -1 : 1;
    return memcmp(a->hash, b->hash, sizeof a->hash);
}

void envelope_begin(struct hermes_buffer *out, enum object_kind kind, uint64_t version)
{
    hermes_write_u8(out, kinds[kind].format);
    hermes_write_u8(out, kind);
    hermes_write_u64(out, version);
}

hermes_status envelope_seal(struct hermes_buffer *out, enum object_kind kind, const struct signing_key *root,
                            const struct secret_identity *signer)
{
    uint8_t hash[HASH_SIZE];
    uint8_t signature[SIGNATURE_SIZE];
    const struct hermes_bytes signed_parts[] = {{root->bytes, sizeof root->bytes}, {hash, sizeof hash}};

    TRY(hermes_buffer_status(out));
    crypto_generichash(hash, sizeof hash, out->data, out->size, NULL, 0);
    identity_sign(signature, signer, kinds[kind].label, signed_parts, COUNT_OF(signed_parts));
    hermes_write(out, signer->public.signing.bytes, PUBLIC_KEY_SIZE);
    hermes_write(out, signature, sizeof signature);
    return hermes_buffer_status(out);
}

hermes_status envelope_open(struct envelope *out, struct hermes_reader *fields, enum object_kind kind,
                            const struct signing_key *root, struct hermes_bytes encoded)
{
    const char *noun = kinds[kind].noun;

    atomic_init(&out->references, 1);
    REQUIRE(encoded.size > TRAILER_SIZE, HERMES_ERR_MALFORMED, "%s is missing or cut short", noun);
    REQUIRE(encoded.size <= OBJECT_MAX_SIZE, HERMES_ERR_LIMIT, "%s is larger than the limit of 1 MiB", noun);
    uint8_t *copy = malloc(encoded.size);
    REQUIRE_MEMORY(copy);
    out->encoded = HERMES_BYTES(memcpy(copy, encoded.data, encoded.size), encoded.size);

    struct hermes_reader whole = hermes_reader_of(out->encoded);
    struct hermes_bytes body = hermes_read_view(&whole, encoded.size - TRAILER_SIZE);
    hermes_read(&whole, out->signer.bytes, PUBLIC_KEY_SIZE);
    struct hermes_bytes signature = hermes_read_rest(&whole);

    *fields = hermes_reader_of(body);
    unsigned format = hermes_read_u8(fields);
    REQUIRE(format >= 1 && format <= kinds[kind].format, HERMES_ERR_VERSION,
            "%s has format %u, which needs a later release", noun, format);
    REQUIRE(hermes_read_u8(fields) == kind, HERMES_ERR_MALFORMED, "%s is an object of another kind", noun);
    out->stamp.version = hermes_read_u64(fields);
    REQUIRE(out->stamp.version != 0, HERMES_ERR_MALFORMED, "%s has no version", noun);

    crypto_generichash(out->stamp.hash, HASH_SIZE, body.data, body.size, NULL, 0);
    const struct hermes_bytes signed_parts[] = {{root->bytes, sizeof root->bytes}, {out->stamp.hash, HASH_SIZE}};
    REQUIRE(signature_valid(signature.data, &out->signer, kinds[kind].label, signed_parts, COUNT_OF(signed_parts)),
            HERMES_ERR_VERIFY, "%s is damaged, or belongs to another cluster", noun);
    return HERMES_OK;
}

void envelope_keep(struct envelope *envelope)
{
    atomic_fetch_add(&envelope->references, 1);
}

bool envelope_release(struct envelope *envelope)
{
    if (atomic_fetch_sub(&envelope->references, 1) != 1)
        return false;
    free((void *)envelope->encoded.data);
    return true;
}

void identity_write(struct hermes_buffer *out, const struct identity *identity)
{
    hermes_write(out, identity->signing.bytes, PUBLIC_KEY_SIZE);
    hermes_write(out, identity->channel.bytes, PUBLIC_KEY_SIZE);
}

struct identity identity_read(struct hermes_reader *in)
{
    struct identity identity;

    hermes_read(in, identity.signing.bytes, PUBLIC_KEY_SIZE);
    hermes_read(in, identity.channel.bytes, PUBLIC_KEY_SIZE);
    return identity;
}

bool identities_overlap(const struct identity *a, const struct identity *b)
{
    return signing_key_equal(&a->signing, &b->signing) || channel_key_equal(&a->channel, &b->channel);
}
