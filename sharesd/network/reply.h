/* Ending an inbound call. */
#pragma once

#include <hermes/graphene_server.h>

/* Refuses the call if the buffer has failed. */
void reply_send(struct graphene_call *call, const struct hermes_buffer *reply);

/* Sends the status with this thread's error message. */
void reply_failure(struct graphene_call *call, hermes_status status);
