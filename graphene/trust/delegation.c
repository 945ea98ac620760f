/* delegation = root's kid | sig u8 | <key> | not_before u64 | not_after u64 | root's signature */
#include "trust/delegation.h"

#define DELEGATION_LABEL "graphene/1 delegate"

enum {
    LIFETIME_S = 60 * 60,
    BACKDATED_S = 5 * 60 /* for peers whose clock is behind */
};

static struct graphene_delegation *allocate(void)
{
    struct graphene_delegation *delegation = calloc(1, sizeof *delegation);

    if (delegation)
        atomic_init(&delegation->references, 1);
    return delegation;
}

hermes_status graphene_delegation_new(struct graphene_delegation **out, enum graphene_sig sig,
                                      const struct graphene_record *root, struct graphene_signer signer,
                                      uint64_t unix_time)
{
    AUTO(graphene_delegation_release) struct graphene_delegation *delegation = allocate();

    REQUIRE_MEMORY(delegation);
    TRY(graphene_signing_key_init(&delegation->key, &graphene_all_algorithms, sig, NO_BYTES));
    memcpy(delegation->root, root->kid, sizeof delegation->root);
    delegation->not_before = unix_time - MIN(unix_time, BACKDATED_S);
    delegation->not_after = delegation->not_before + LIFETIME_S;

    struct hermes_buffer *encoded = &delegation->encoded;
    hermes_write(encoded, root->kid, sizeof root->kid);
    hermes_write_u8(encoded, (uint8_t)sig);
    hermes_write_field16(encoded, hermes_buffer_bytes(&delegation->key.public_key));
    hermes_write_u64(encoded, delegation->not_before);
    hermes_write_u64(encoded, delegation->not_after);
    TRY(hermes_buffer_status(encoded));
    TRY(graphene_sign(encoded, signer, DELEGATION_LABEL, hermes_buffer_bytes(encoded)));
    *out = TAKE(delegation);
    return HERMES_OK;
}

hermes_status graphene_delegation_decode(struct graphene_delegation **out, struct hermes_bytes encoded,
                                         const struct graphene_record *root)
{
    AUTO(graphene_delegation_release) struct graphene_delegation *delegation = allocate();

    REQUIRE_MEMORY(delegation);
    write_bytes(&delegation->encoded, encoded);
    TRY(hermes_buffer_status(&delegation->encoded));

    struct hermes_reader in = hermes_reader_of(hermes_buffer_bytes(&delegation->encoded));
    hermes_read(&in, delegation->root, sizeof delegation->root);
    enum graphene_sig sig = hermes_read_u8(&in);
    struct hermes_bytes key = hermes_read_field16(&in);
    delegation->not_before = hermes_read_u64(&in);
    delegation->not_after = hermes_read_u64(&in);
    TRY(hermes_reader_status(&in, "the delegation"));

    REQUIRE(compare_hashes(delegation->root, root->kid) == 0, HERMES_ERR_VERIFY, "the delegation is somebody else's");
    TRY_IN(graphene_verify(root, DELEGATION_LABEL, HERMES_BYTES(encoded.data, encoded.size - in.rest.size), in.rest),
           "the delegation");
    REQUIRE(delegation->not_before <= delegation->not_after &&
                delegation->not_after - delegation->not_before <= LIFETIME_S,
            HERMES_ERR_DENIED, "the delegation lasts more than an hour");
    TRY(graphene_verifier_init(&delegation->verifier, &graphene_all_algorithms, sig, key));
    *out = TAKE(delegation);
    return HERMES_OK;
}

hermes_status graphene_delegation_accept(struct graphene_delegation **out, struct hermes_bytes encoded,
                                         enum graphene_sig sig, const struct graphene_record *root, uint64_t unix_time)
{
    AUTO(graphene_delegation_release) struct graphene_delegation *delegation = NULL;

    TRY(graphene_delegation_decode(&delegation, encoded, root));
    REQUIRE(delegation->verifier.sig == sig, HERMES_ERR_DENIED, "the delegation is for another algorithm");
    REQUIRE(delegation->not_before <= unix_time && unix_time < delegation->not_after, HERMES_ERR_DENIED,
            "the delegation is not valid now; compare the two clocks");
    *out = TAKE(delegation);
    return HERMES_OK;
}

hermes_status graphene_delegation_refresh(struct graphene_delegation **held, enum graphene_sig sig,
                                          struct graphene_identity *identity, uint64_t unix_time)
{
    struct graphene_delegation *old = *held;

    if (old && old->not_before <= unix_time && unix_time < old->not_after - LIFETIME_S / 2)
        return HERMES_OK;
    TRY(graphene_delegation_new(held, sig, graphene_identity_record(identity), graphene_identity_signer(identity),
                                unix_time));
    graphene_delegation_release(old);
    return HERMES_OK;
}

struct hermes_bytes graphene_delegation_encoded(const struct graphene_delegation *delegation)
{
    return delegation ? hermes_buffer_bytes(&delegation->encoded) : NO_BYTES;
}

uint64_t graphene_delegation_not_after(const struct graphene_delegation *delegation)
{
    return delegation->not_after;
}

struct graphene_delegation *graphene_delegation_retain(struct graphene_delegation *delegation)
{
    if (delegation)
        delegation->references++;
    return delegation;
}

void graphene_delegation_release(struct graphene_delegation *delegation)
{
    if (!delegation || --delegation->references > 0)
        return;
    graphene_verifier_free(&delegation->verifier);
    graphene_signing_key_free(&delegation->key);
    hermes_buffer_free(&delegation->encoded);
    free(delegation);
}
