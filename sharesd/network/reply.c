#include "network/reply.h"

#include <cluster/messages.h>
#include <hermes/flow.h>

void reply_send(struct graphene_call *call, const struct hermes_buffer *reply)
{
    if (reply->failure == HERMES_OK)
        graphene_call_respond(call, hermes_buffer_bytes(reply));
    else
        graphene_call_refuse(call, reply->failure);
}

void reply_failure(struct graphene_call *call, hermes_status status)
{
    AUTO_BUFFER struct hermes_buffer reply = {0};

    failure_reply_write(&reply, status);
    reply_send(call, &reply);
}
