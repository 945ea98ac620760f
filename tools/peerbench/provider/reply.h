/* Ways to end a member's call. */
#pragma once

#include <hermes/graphene_server.h>

#include "common/wire.h"

void reply_body(struct graphene_call *call, struct hermes_bytes body);
void reply_news(struct graphene_call *call, const struct news *news);

/* Sends the thread's message along, unless the fault is the provider's own: that is logged, and the member may retry.
 */
void reply_failure(struct graphene_call *call, hermes_status status);
