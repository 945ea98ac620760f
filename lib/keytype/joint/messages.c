#include "joint/messages.h"

#include <hermes/bytes.h>
#include <hermes/reader.h>
#include <keytype/run.h>

static const size_t BODY_LIMITS[] = {
    [PEER_ROUND] = RUN_ROUND1_SIZE,
    [PEER_ASK] = PAIRING_ID_SIZE,
    [PEER_OFFER] = PAIRING_OFFER_SIZE,
    [PEER_CONFIRM] = PAIRING_CONFIRMATION_SIZE,
};

void peer_request_write(struct hermes_buffer *out, const struct peer_request *request)
{
    hermes_write_u8(out, request->kind);
    hermes_write(out, request->key.bytes, JOINT_NAME_SIZE);
    hermes_write(out, request->sharing.bytes, JOINT_NAME_SIZE);
    if (request->kind == PEER_ROUND) {
        hermes_write(out, request->run.client.bytes, JOINT_NAME_SIZE);
        hermes_write(out, request->run.nonce, JOINT_NONCE_SIZE);
    }
    if (request->kind == PEER_CONFIRM)
        hermes_write(out, request->ticket, TICKET_SIZE);
    write_bytes(out, request->body);
}

hermes_status peer_request_parse(struct peer_request *out, struct hermes_bytes message)
{
    struct hermes_reader in = hermes_reader_of(message);
    unsigned kind = hermes_read_u8(&in);

    REQUIRE(kind >= PEER_ROUND && kind <= PEER_CONFIRM, HERMES_ERR_MALFORMED, "the request is of no known kind");
    *out = (struct peer_request){.kind = kind};
    hermes_read(&in, out->key.bytes, JOINT_NAME_SIZE);
    hermes_read(&in, out->sharing.bytes, JOINT_NAME_SIZE);
    if (kind == PEER_ROUND) {
        hermes_read(&in, out->run.client.bytes, JOINT_NAME_SIZE);
        hermes_read(&in, out->run.nonce, JOINT_NONCE_SIZE);
    }
    if (kind == PEER_CONFIRM)
        hermes_read(&in, out->ticket, TICKET_SIZE);
    out->body = hermes_read_rest(&in);
    REQUIRE(out->body.size <= BODY_LIMITS[kind], HERMES_ERR_MALFORMED, "the request is too long");
    return hermes_reader_end(&in, "the request");
}

void peer_reply_write(struct hermes_buffer *out, const struct peer_reply *reply)
{
    hermes_write_u8(out, reply->answer);
    write_bytes(out, reply->body);
}

hermes_status peer_reply_parse(struct peer_reply *out, struct hermes_bytes message)
{
    struct hermes_reader in = hermes_reader_of(message);
    unsigned answer = hermes_read_u8(&in);
    struct hermes_bytes body = hermes_read_rest(&in);
    bool fits = answer == ANSWER_DONE ? body.size <= RUN_ROUND2_SIZE
                                      : body.size == 0 || (answer == ANSWER_MISMATCH && body.size == PAIRING_ID_SIZE);

    REQUIRE(answer <= ANSWER_GAVE_UP && fits, HERMES_ERR_MALFORMED, "the reply has no known form");
    *out = (struct peer_reply){.answer = answer, .body = body};
    return hermes_reader_end(&in, "the reply");
}
