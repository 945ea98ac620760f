/* The node's side of the four rounds. */
#include "node/node.h"
#include "protocol/merkle.h"

/* A link's data between R2 and R3. */
struct halfway {
    struct ccbke_exchange exchange;
    uint8_t batch[CCBKE_ID_SIZE];
};

hermes_status ccbke_node_take_r1(struct ccbke_node *node, struct graphene_link *link, const struct graphene_frame *r1,
                                 struct hermes_buffer *r2)
{
    enum graphene_dh dh = node->party.own.policy.dh;
    AUTO(graphene_dh_free) struct graphene_dh_key *y = NULL;
    AUTO_SECRET struct halfway *halfway = hermes_secret_alloc_wipe_on_fork(sizeof *halfway);
    AUTO_SECRET uint8_t *shared = hermes_secret_alloc(GRAPHENE_MAX_DH_SIZE);
    struct ccbke_hello hello;

    REQUIRE_MEMORY(shared ? halfway : NULL);
    TRY(ccbke_r1_read(&hello, node->party.own.policy, r1->body));
    TRY(graphene_dh_generate(&y, dh));
    TRY(graphene_dh_agree(y, hello.value, shared));
    ccbke_r2_write(r2, &(struct ccbke_hello){hello.batch, graphene_dh_public(y)});
    TRY(hermes_buffer_status(r2));

    ccbke_exchange_start(&halfway->exchange, r1->whole, hermes_buffer_bytes(r2),
                         HERMES_BYTES(shared, graphene_dh_shared_size(dh)));
    memcpy(halfway->batch, hello.batch.data, sizeof halfway->batch);
    graphene_link_set_data(link, TAKE(halfway));
    return HERMES_OK;
}

/* The leaf comes from this node's own transcript and name, so a path that was made for another node leads nowhere. */
static hermes_status verify_controller(struct ccbke_node *node, struct ccbke_peer *peer, struct halfway *halfway,
                                       const struct graphene_frame *frame)
{
    AUTO_BUFFER struct hermes_buffer plain = {0};
    AUTO_BUFFER struct hermes_buffer wave = {0};
    uint8_t hash[GRAPHENE_HASH_SIZE];
    struct ccbke_r3 r3;

    TRY(ccbke_exchange_open(&halfway->exchange, &plain, node->party.own.policy.aead, CCBKE_CONTROLLER, frame));
    TRY(ccbke_r3_read(&r3, hermes_buffer_bytes(&plain)));
    ccbke_controller_leaf(hash, &halfway->exchange, r3.proof.kid.data, node->party.own.record->name);
    TRY(ccbke_tree_climb(hash, r3.index, r3.leaves, r3.path));
    ccbke_wave_write(&wave, halfway->batch, r3.leaves, hash);
    TRY(hermes_buffer_status(&wave));
    TRY_IN(ccbke_party_verify(&node->party, peer, &r3.proof, CCBKE_WAVE_LABEL, hermes_buffer_bytes(&wave)),
           "no trusted controller has asked for \"%s\"", node->party.own.record->name);
    return ccbke_node_check_controller(node, peer);
}

hermes_status ccbke_node_take_r3(struct ccbke_node *node, struct graphene_link *link, const struct graphene_frame *r3,
                                 struct hermes_buffer *r4)
{
    AUTO_SECRET struct halfway *halfway = graphene_link_data(link);
    CLEANUP(ccbke_peer_free) struct ccbke_peer peer = {0};
    AUTO_BUFFER struct hermes_buffer signature = {0};
    AUTO_BUFFER struct hermes_buffer plain = {0};
    struct graphene_import session = {0};
    uint8_t claim[GRAPHENE_HASH_SIZE];
    struct ccbke_proof proof;

    graphene_link_set_data(link, NULL);
    TRY(verify_controller(node, &peer, halfway, r3));

    ccbke_node_claim(claim, &halfway->exchange, peer.record->kid, node->party.own.record->kid);
    TRY(ccbke_party_prove(&node->party, &proof, &signature, CCBKE_NODE_LABEL, ARRAY_BYTES(claim)));
    peer.own_delegation = graphene_delegation_retain(node->party.delegation);
    graphene_server_propose(node->server, session.sid, &session.lifetime_s);
    ccbke_r4_write(&plain, &proof, &session);
    TRY(hermes_buffer_status(&plain));
    TRY(ccbke_exchange_seal(&halfway->exchange, r4, node->party.own.policy.aead, CCBKE_NODE,
                            hermes_buffer_bytes(&plain)));
    return ccbke_node_associate(node, link, &halfway->exchange, &peer, &session);
}
