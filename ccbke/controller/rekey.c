/* The controller's side of rekeying. The keys change only once a K2 has passed every check. */
#include "controller/controller.h"

hermes_status ccbke_rekey_ask(struct member *member)
{
    struct ccbke_k1 k1 = {ARRAY_BYTES(member->aid), graphene_dh_public(member->batch->x), ++member->seq};

    TRY(graphene_directory_check(member->controller->party.own.directory, member->peer.record->kid));
    ccbke_k1_write(&member->k1, &k1, &member->secrets->keys);
    TRY(hermes_buffer_status(&member->k1));
    if (!member->stream.connection)
        return stream_dial(&member->stream, member->entry, hermes_buffer_bytes(&member->k1));
    stream_send(&member->stream, hermes_buffer_bytes(&member->k1));
    return HERMES_OK;
}

static hermes_status read_k2(const struct member *member, struct graphene_import *session)
{
    struct hermes_bytes value;

    return ccbke_k2_read(
        &value, session, member->controller->party.own.policy.dh,
        HERMES_BYTES(member->inbox.data + GRAPHENE_HEADER_SIZE, member->inbox.size - GRAPHENE_HEADER_SIZE));
}

hermes_status ccbke_rekey_take_k2(struct member *member, const struct graphene_frame *k2)
{
    REQUIRE(ccbke_tag_is_right(k2->whole, &member->secrets->keys, hermes_buffer_bytes(&member->k1)), HERMES_ERR_VERIFY,
            "the answer to rekeying is forged or old");
    return read_k2(member, &(struct graphene_import){0});
}

hermes_status ccbke_rekey_finish(struct member *member, struct hermes_bytes shared)
{
    struct graphene_import session = {0};

    TRY(read_k2(member, &session));
    ccbke_exchange_restart(&member->secrets->exchange, &member->secrets->keys, hermes_buffer_bytes(&member->k1),
                           hermes_buffer_bytes(&member->inbox), shared);
    return ccbke_session_start(member, &session);
}
