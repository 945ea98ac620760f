/* The controller's side of the four rounds. */
#include "controller/controller.h"
#include "protocol/merkle.h"

hermes_status ccbke_exchange_ask(struct member *member)
{
    stream_hang_up(&member->stream);
    ccbke_peer_free(&member->peer);
    hermes_secret_free(TAKE(member->secrets));
    return stream_dial(&member->stream, member->entry, hermes_buffer_bytes(&member->batch->r1));
}

hermes_status ccbke_exchange_take_r2(struct member *member, const struct graphene_frame *r2)
{
    struct ccbke_hello hello;

    TRY(ccbke_r2_read(&hello, member->controller->party.own.policy.dh, r2->body));
    REQUIRE(same_bytes(hello.batch, ARRAY_BYTES(member->batch->id)), HERMES_ERR_VERIFY,
            "the node answered another batch");
    member->secrets = hermes_secret_alloc_wipe_on_fork(sizeof *member->secrets);
    REQUIRE_MEMORY(member->secrets);
    return HERMES_OK;
}

static hermes_status sign_wave(struct ccbke_controller *controller, struct ccbke_proof *proof,
                               struct hermes_buffer *signature, const struct batch *batch, struct ccbke_tree *tree)
{
    AUTO_BUFFER struct hermes_buffer claim = {0};

    ccbke_wave_write(&claim, batch->id, (uint16_t)tree->leaves, ccbke_tree_build(tree));
    TRY(hermes_buffer_status(&claim));
    controller->stats.signatures++;
    return ccbke_party_prove(&controller->party, proof, signature, CCBKE_WAVE_LABEL, hermes_buffer_bytes(&claim));
}

static hermes_status send_r3(struct member *member, const struct ccbke_proof *proof, const struct ccbke_tree *tree,
                             size_t index)
{
    const struct ccbke_party *party = &member->controller->party;
    AUTO_BUFFER struct hermes_buffer plain = {0};
    AUTO_BUFFER struct hermes_buffer frame = {0};
    uint8_t path[CCBKE_MAX_HEIGHT * GRAPHENE_HASH_SIZE];

    ccbke_r3_write(&plain, &(struct ccbke_r3){*proof, (uint16_t)index, (uint16_t)tree->leaves,
                                              ccbke_tree_path(tree, index, path)});
    TRY(hermes_buffer_status(&plain));
    TRY(ccbke_exchange_seal(&member->secrets->exchange, &frame, party->own.policy.aead, CCBKE_CONTROLLER,
                            hermes_buffer_bytes(&plain)));
    member->peer.own_delegation = graphene_delegation_retain(party->delegation);
    hermes_buffer_truncate(&member->inbox, 0);
    ccbke_member_enter(member, PROVING);
    stream_send(&member->stream, hermes_buffer_bytes(&frame));
    return HERMES_OK;
}

void ccbke_exchange_answer_wave(struct ccbke_controller *controller, const struct batch *batch,
                                const struct agreed *wave, size_t count)
{
    AUTO_BUFFER struct hermes_buffer signature = {0};
    struct ccbke_proof proof;
    struct ccbke_tree tree;

    tree.leaves = count;
    for (size_t i = 0; i < count; i++) {
        struct member *member = wave[i].member;
        ccbke_exchange_start(&member->secrets->exchange, hermes_buffer_bytes(&batch->r1),
                             hermes_buffer_bytes(&member->inbox), wave[i].shared);
        ccbke_controller_leaf(tree.hashes[i], &member->secrets->exchange, controller->party.own.record->kid,
                              member->entry->name);
    }

    hermes_status signing = sign_wave(controller, &proof, &signature, batch, &tree);
    for (size_t i = 0; i < count; i++) {
        hermes_status status =
            signing == HERMES_OK ? send_r3(wave[i].member, &proof, &tree, i) : FAIL(signing, "the signer has failed");
        if (status != HERMES_OK)
            ccbke_member_fail(wave[i].member, status);
    }
}

hermes_status ccbke_exchange_take_r4(struct member *member, const struct graphene_frame *r4)
{
    struct ccbke_party *party = &member->controller->party;
    struct ccbke_exchange *exchange = &member->secrets->exchange;
    AUTO_BUFFER struct hermes_buffer plain = {0};
    struct graphene_import session = {0};
    uint8_t claim[GRAPHENE_HASH_SIZE];
    struct ccbke_proof proof;

    TRY(ccbke_exchange_open(exchange, &plain, party->own.policy.aead, CCBKE_NODE, r4));
    TRY(ccbke_r4_read(&proof, &session, hermes_buffer_bytes(&plain)));
    ccbke_node_claim(claim, exchange, party->own.record->kid, proof.kid.data);
    member->controller->stats.verifications++;
    TRY(ccbke_party_verify(party, &member->peer, &proof, CCBKE_NODE_LABEL, ARRAY_BYTES(claim)));
    REQUIRE(strcmp(member->peer.record->name, member->entry->name) == 0, HERMES_ERR_DENIED,
            "the node at this address is \"%s\"", member->peer.record->name);

    ccbke_exchange_aid(member->aid, exchange);
    member->seq = 0;
    member->expires_ms = ccbke_party_uptime(party) + CCBKE_ASSOCIATION_MS;
    return ccbke_session_start(member, &session);
}
