/* What the provider answers to each request. It all runs on the network's thread. */
#pragma once

#include "provider/round.h"

struct service {
    const struct provider_options *options;
    struct database *store;
    struct roll roll;
    struct round *rounds;
    int wake_fd;
};

/* The member on the roll who holds this channel key, unless it is revoked. Valid until the next call. */
HERMES_MUST_USE hermes_status service_identify(struct service *service, struct hermes_bytes channel_key,
                                               const struct roll_member **member);

/* Appends the body of the reply. Only a poll uses the call: if a round keeps it, *call becomes NULL. */
HERMES_MUST_USE hermes_status service_handle(struct service *service, const uint8_t *member,
                                             struct hermes_bytes payload, struct graphene_call **call,
                                             struct hermes_buffer *reply);

/* Clears away the rounds that have ended, and delivers the news of the others. */
void service_tend(struct service *service);

void service_end_rounds(struct service *service);
