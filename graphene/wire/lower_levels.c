/* The levels below ENCRYPT, at which a body goes out as it is. */
#include "wire/seal.h"

/* PROTECT makes the whole body associated data, and encrypts nothing after it. */
static hermes_status seal_tagged(struct graphene_sealer *sealer, struct graphene_seal_state *state,
                                 const uint8_t *frame, uint8_t *at, const struct hermes_bytes *parts, size_t count)
{
    graphene_parts_join(at, parts, count);
    return graphene_encrypted.seal(sealer, state, frame, at + graphene_parts_size(parts, count), NULL, 0);
}

static hermes_status open_tagged(struct graphene_sealer *sealer, const struct graphene_seal_state *state,
                                 uint64_t counter, struct hermes_bytes frame, struct hermes_bytes rest,
                                 struct hermes_bytes *plain)
{
    size_t size = rest.size - GRAPHENE_TAG_SIZE;

    TRY(graphene_encrypted.open(sealer, state, counter, frame, HERMES_BYTES(rest.data + size, GRAPHENE_TAG_SIZE),
                                plain));
    *plain = HERMES_BYTES(rest.data, size);
    return HERMES_OK;
}

const struct graphene_protection graphene_tagged = {seal_tagged, open_tagged, GRAPHENE_TAG_SIZE};

static hermes_status seal_unprotected(struct graphene_sealer *sealer, struct graphene_seal_state *state,
                                      const uint8_t *frame, uint8_t *at, const struct hermes_bytes *parts, size_t count)
{
    (void)sealer, (void)state, (void)frame;
    graphene_parts_join(at, parts, count);
    return HERMES_OK;
}

static hermes_status open_unprotected(struct graphene_sealer *sealer, const struct graphene_seal_state *state,
                                      uint64_t counter, struct hermes_bytes frame, struct hermes_bytes rest,
                                      struct hermes_bytes *plain)
{
    (void)sealer, (void)state, (void)counter, (void)frame;
    *plain = rest;
    return HERMES_OK;
}

const struct graphene_protection graphene_unprotected = {seal_unprotected, open_unprotected, 0};
