#include "provider/reply.h"

#include <hermes/cli.h>

static void respond(struct graphene_call *call, const struct hermes_buffer *reply)
{
    if (hermes_buffer_status(reply) == HERMES_OK)
        graphene_call_respond(call, hermes_buffer_bytes(reply));
    else
        graphene_call_refuse(call, HERMES_ERR_BUSY);
}

void reply_body(struct graphene_call *call, struct hermes_bytes body)
{
    AUTO_BUFFER struct hermes_buffer reply = {0};

    hermes_write_u8(&reply, HERMES_OK);
    hermes_write(&reply, body.data, body.size);
    respond(call, &reply);
}

void reply_news(struct graphene_call *call, const struct news *news)
{
    AUTO_BUFFER struct hermes_buffer reply = {0};

    hermes_write_u8(&reply, HERMES_OK);
    news_write(&reply, news);
    respond(call, &reply);
}

void reply_failure(struct graphene_call *call, hermes_status status)
{
    AUTO_BUFFER struct hermes_buffer reply = {0};

    if (status == HERMES_ERR_SYSTEM || status == HERMES_ERR_MEMORY) {
        cli_warn("%s", hermes_error_message());
        status = FAIL(HERMES_ERR_BUSY, "a fault, which the provider's log explains");
    }
    hermes_write_u8(&reply, status);
    hermes_write_format(&reply, "%s", hermes_error_message());
    respond(call, &reply);
}
