#include "protocol/party.h"

enum {
    RENEW_DELEGATION_S = 45 * 60, /* a new one has 55 minutes left */
    CARRY_DELEGATION_S = 35 * 60
};

static uint64_t date(const struct ccbke_party *party)
{
    return party->own.clock ? party->own.clock->unix_time : hermes_unix_time();
}

uint64_t ccbke_party_now(const struct ccbke_party *party)
{
    return party->own.clock ? party->own.clock->now_ms : hermes_now_ms();
}

uint64_t ccbke_party_uptime(const struct ccbke_party *party)
{
    return graphene_uptime_ms(party->own.clock);
}

hermes_status ccbke_party_init(struct ccbke_party *party, const struct ccbke_credentials *credentials)
{
    struct ccbke_credentials own = *credentials;

    REQUIRE(sodium_init() >= 0, HERMES_ERR_SYSTEM, "cannot start libsodium");
    TRY(graphene_policy_check(own.policy));
    REQUIRE(own.policy.level >= GRAPHENE_AUTH, HERMES_ERR_INVALID, "the level clear has no keys to exchange");
    REQUIRE(own.directory, HERMES_ERR_INVALID, "a directory must say whom to trust");
    REQUIRE(own.identity || (own.record && own.signer.sign), HERMES_ERR_INVALID,
            "there is neither an identity nor a record with a signer");
    if (own.identity) {
        const struct graphene_record *bare = graphene_identity_record(own.identity);
        own.record = own.record ? own.record : bare;
        own.signer = graphene_identity_signer(own.identity);
        REQUIRE(same_bytes(ARRAY_BYTES(own.record->kid), ARRAY_BYTES(bare->kid)), HERMES_ERR_INVALID,
                "the record of \"%s\" does not belong to this identity", own.record->name);
        graphene_identity_retain(own.identity);
    }
    graphene_record_retain(own.record);
    party->own = own;
    if (own.record->signature.size > 0)
        graphene_record_encode(&party->shown_record, own.record);
    return hermes_buffer_status(&party->shown_record);
}

void ccbke_party_free(struct ccbke_party *party)
{
    graphene_identity_release(party->own.identity);
    graphene_record_release(party->own.record);
    graphene_delegation_release(party->delegation);
    hermes_buffer_free(&party->shown_record);
}

static bool lasts(const struct ccbke_party *party, const struct graphene_delegation *delegation, uint64_t seconds)
{
    return delegation && graphene_delegation_not_after(delegation) > date(party) + seconds;
}

static hermes_status renew_delegation(struct ccbke_party *party)
{
    struct graphene_delegation *old = party->delegation;

    if (party->own.policy.sig == GRAPHENE_UNSIGNED || lasts(party, old, RENEW_DELEGATION_S))
        return HERMES_OK;
    TRY(graphene_delegation_new(&party->delegation, party->own.policy.sig, party->own.record, party->own.signer,
                                date(party)));
    graphene_delegation_release(old);
    return HERMES_OK;
}

hermes_status ccbke_party_prove(struct ccbke_party *party, struct ccbke_proof *out, struct hermes_buffer *signature,
                                const char *label, struct hermes_bytes claim)
{
    TRY(renew_delegation(party));
    TRY_IN(graphene_sign(signature, party->own.signer, label, claim), "cannot sign");
    *out = (struct ccbke_proof){.kid = ARRAY_BYTES(party->own.record->kid),
                                .record = hermes_buffer_bytes(&party->shown_record),
                                .delegation = graphene_delegation_encoded(party->delegation),
                                .signature = hermes_buffer_bytes(signature)};
    return HERMES_OK;
}

static hermes_status add_record(struct graphene_directory *directory, struct hermes_bytes encoded)
{
    AUTO(graphene_record_release) const struct graphene_record *record = NULL;

    TRY(graphene_record_decode(&record, encoded));
    return graphene_directory_add(directory, record);
}

/* A record that is shown may be new or renewed. If it is no good, one that is already known still counts. */
static hermes_status learn_record(struct graphene_directory *directory, const struct ccbke_proof *proof)
{
    AUTO_BUFFER struct hermes_buffer encoded = {0};

    if (proof->record.size == 0)
        return HERMES_OK;

    const struct graphene_record *known = graphene_directory_find(directory, proof->kid.data);
    if (!known)
        return add_record(directory, proof->record);
    graphene_record_encode(&encoded, known);
    if (!same_bytes(hermes_buffer_bytes(&encoded), proof->record))
        IGNORE(add_record(directory, proof->record));
    return HERMES_OK;
}

hermes_status ccbke_party_verify(const struct ccbke_party *party, struct ccbke_peer *out,
                                 const struct ccbke_proof *proof, const char *label, struct hermes_bytes claim)
{
    struct graphene_directory *directory = party->own.directory;
    hermes_status learned = learn_record(directory, proof);

    if (learned != HERMES_OK)
        return learned == HERMES_ERR_VERIFY ? HERMES_ERR_DENIED : learned;
    TRY(graphene_directory_check(directory, proof->kid.data));
    out->record = graphene_record_retain(graphene_directory_find(directory, proof->kid.data));
    TRY(graphene_verify(out->record, label, claim, proof->signature));
    if (party->own.policy.sig != GRAPHENE_UNSIGNED)
        return graphene_delegation_accept(&out->delegation, proof->delegation, party->own.policy.sig, out->record,
                                          date(party));
    REQUIRE(proof->delegation.size == 0, HERMES_ERR_MALFORMED, "the policy has no use for a delegation");
    return HERMES_OK;
}

bool ccbke_party_can_rekey(const struct ccbke_party *party, const struct ccbke_peer *peer)
{
    return party->own.policy.sig == GRAPHENE_UNSIGNED || (lasts(party, peer->delegation, CARRY_DELEGATION_S) &&
                                                          lasts(party, peer->own_delegation, CARRY_DELEGATION_S));
}

void ccbke_peer_describe(const struct ccbke_peer *peer, struct graphene_import *session)
{
    session->peer = peer->record;
    session->own_delegation = peer->own_delegation;
    session->peer_delegation = peer->delegation;
}

void ccbke_peer_free(struct ccbke_peer *peer)
{
    graphene_record_release(peer->record);
    graphene_delegation_release(peer->own_delegation);
    graphene_delegation_release(peer->delegation);
    *peer = (struct ccbke_peer){0};
}
