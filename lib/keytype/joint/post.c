#include "joint/post.h"

static const uint8_t NO_PAIRING[PAIRING_ID_SIZE];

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

void post_begin_reply(const struct post *post, struct hermes_buffer *out)
{
    post->io.begin_reply(out);
    peer_reply_write(out, &(struct peer_reply){.answer = ANSWER_DONE});
}

bool post_send(const struct post *post, const struct bond *bond, struct joint_call call, struct hermes_buffer *message,
               uint64_t deadline_ms)
{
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

void post_answer(const struct post *post, void *inbound, enum peer_answer answer, const struct bond *bond)
{
    AUTO_BUFFER struct hermes_buffer message = {0};
    struct peer_reply reply = {.answer = answer};

    if (answer == ANSWER_MISMATCH && bond) {
        const struct pairing *pairing = bond->pairing ? bond->pairing : bond->unconfirmed;
        reply.body = HERMES_BYTES(pairing ? pairing_id(pairing) : NO_PAIRING, PAIRING_ID_SIZE);
    }
    post->io.begin_reply(&message);
    peer_reply_write(&message, &reply);
    post->io.respond(post->io.context, inbound, &message);
}
