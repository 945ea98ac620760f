#include "joint/post.h"

#include <hermes/clock.h>

static const uint8_t NO_PAIRING[PAIRING_ID_SIZE];

hermes_status post_init(struct post *post, const struct joint_io *io)
{
    AUTO_BUFFER struct hermes_buffer request = {0};
    AUTO_BUFFER struct hermes_buffer reply = {0};

    io->begin_request(&request);
    io->begin_reply(&reply);
    *post = (struct post){.io = *io, .due_ms = HERMES_NEVER, .request_head = request.size, .reply_head = reply.size};
    TRY(hermes_buffer_status(&request));
    return hermes_buffer_status(&reply);
}

void post_wake_at(struct post *post, uint64_t due_ms)
{
    if (due_ms < post->due_ms)
        post->due_ms = due_ms;
}

void post_begin_request(const struct post *post, struct hermes_buffer *out, const struct bond *bond,
                        struct peer_request request)
{
    request.key = bond->sharing->key;
    request.sharing = bond->sharing->name;
    post->io.begin_request(out);
    peer_request_write(out, &request);
}

static void write_reply(const struct post *post, struct hermes_buffer *out, struct peer_reply reply)
{
    post->io.begin_reply(out);
    peer_reply_write(out, &reply);
}

void post_begin_reply(const struct post *post, struct hermes_buffer *out)
{
    write_reply(post, out, (struct peer_reply){.answer = ANSWER_DONE});
}

static bool append_tag(struct tag *tag, struct hermes_buffer *message, size_t head, const struct bond *bond,
                       const struct tag *request)
{
    const struct tag_key *key = bond_tag_key(bond);

    if (!key || message->failure != HERMES_OK)
        return false;
    *tag = tag_of(key, bond->sharing->index, request, HERMES_BYTES(message->data + head, message->size - head));
    hermes_write(message, tag->bytes, TAG_SIZE);
    return message->failure == HERMES_OK;
}

bool post_send(const struct post *post, const struct bond *bond, struct joint_call call, struct hermes_buffer *message,
               uint64_t deadline_ms)
{
    if (!append_tag(&call.request.tag, message, post->request_head, bond, NULL))
        return false;

    struct joint_dispatch dispatch = {
        .call = malloc(sizeof call),
        .key = &bond->sharing->key,
        .peer = &bond->peer->name,
        .request = *message,
        .deadline_ms = deadline_ms,
        .since_ms = bond->sharing->since_ms,
    };

    if (!dispatch.call)
        return false;
    call.request.key = bond->sharing->key;
    call.request.sharing = bond->sharing->name;
    call.peer = bond->peer->name;
    call.callee = bond->peer;
    call.callee->calls++;
    *dispatch.call = call;
    *message = (struct hermes_buffer){0};
    post->io.send(post->io.context, &dispatch);
    return true;
}

void post_respond(const struct post *post, const struct bond *bond, void *inbound, const struct tag *request,
                  struct hermes_buffer *message)
{
    struct tag tag;

    if (append_tag(&tag, message, post->reply_head, bond, request))
        post->io.respond(post->io.context, inbound, message);
    else
        post_answer(post, inbound, ANSWER_REFUSED);
}

void post_answer(const struct post *post, void *inbound, enum peer_answer answer)
{
    AUTO_BUFFER struct hermes_buffer message = {0};

    write_reply(post, &message, (struct peer_reply){.answer = answer});
    post->io.respond(post->io.context, inbound, &message);
}

void post_answer_member(const struct post *post, const struct bond *bond, void *inbound, const struct tag *request,
                        enum peer_answer answer)
{
    if (answer != ANSWER_MISMATCH || !bond) {
        post_answer(post, inbound, answer);
        return;
    }

    AUTO_BUFFER struct hermes_buffer message = {0};
    const struct pairing *pairing = bond->pairing ? bond->pairing : bond->unconfirmed;
    struct peer_reply reply = {answer, HERMES_BYTES(pairing ? pairing_id(pairing) : NO_PAIRING, PAIRING_ID_SIZE)};
    write_reply(post, &message, reply);
    post_respond(post, bond, inbound, request, &message);
}

bool post_is_from(const struct bond *bond, const struct tag *request, struct hermes_bytes message,
                  const struct tag *tag)
{
    const struct tag_key *key = bond_tag_key(bond);
    if (!key)
        return false;

    struct tag expected = tag_of(key, bond->index, request, message);
    return tag_equal(tag, &expected);
}

struct peer_reply post_read_reply(const struct bond *bond, const struct joint_call *call, struct hermes_bytes message)
{
    const struct peer_reply refusal = {.answer = ANSWER_REFUSED};
    bool wants_body = call->request.kind == PEER_ROUND || call->request.kind == PEER_OFFER;
    struct peer_reply reply;
    struct tag tag;

    bool proved = bond && tag_split(&tag, &message) && post_is_from(bond, &call->request.tag, message, &tag);
    if (peer_reply_parse(&reply, message) != HERMES_OK)
        return refusal;

    bool needs_proof = reply.body.size > 0 || (wants_body && reply.answer == ANSWER_DONE);
    return proved || !needs_proof ? reply : refusal;
}
