/* What controller and node have in common: proving who they are, and checking the other's proof. */
#pragma once

#include "protocol/messages.h"

struct ccbke_party {
    struct ccbke_credentials own;           /* with the record and the signer filled in */
    struct hermes_buffer shown_record;      /* empty unless an authority signed it */
    struct graphene_delegation *delegation; /* the latest, if the policy signs */
};

/* An authenticated peer, and the delegations that sessions with it use. */
struct ccbke_peer {
    const struct graphene_record *record;
    struct graphene_delegation *own_delegation, *delegation;
};

HERMES_MUST_USE hermes_status ccbke_party_init(struct ccbke_party *party, const struct ccbke_credentials *credentials);
void ccbke_party_free(struct ccbke_party *party);

/* The first is for deadlines, and the second for the lifetime of keys. */
uint64_t ccbke_party_now(const struct ccbke_party *party);
uint64_t ccbke_party_uptime(const struct ccbke_party *party);

/* Signs the claim. The proof lasts as long as the signature, and until the next call. */
HERMES_MUST_USE hermes_status ccbke_party_prove(struct ccbke_party *party, struct ccbke_proof *out,
                                                struct hermes_buffer *signature, const char *label,
                                                struct hermes_bytes claim);

/* Checks the peer's record, its status, its signature of the claim and its delegation. Fills out, even after a failure,
 * with what ccbke_peer_free releases. */
HERMES_MUST_USE hermes_status ccbke_party_verify(const struct ccbke_party *party, struct ccbke_peer *out,
                                                 const struct ccbke_proof *proof, const char *label,
                                                 struct hermes_bytes claim);

/* Whether the delegations will last long enough to be carried into another session. */
bool ccbke_party_can_rekey(const struct ccbke_party *party, const struct ccbke_peer *peer);

void ccbke_peer_describe(const struct ccbke_peer *peer, struct graphene_import *session);

/* Leaves it empty. */
void ccbke_peer_free(struct ccbke_peer *peer);
