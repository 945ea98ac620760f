/* A member's connection to the provider. */
#pragma once

#include <hermes/graphene_client.h>

#include "common/wire.h"

DEFINE_AUTO(struct graphene_client, graphene_client_free)

/* To the provider that the roll names. Nothing is sent yet. */
HERMES_MUST_USE hermes_status link_open(struct graphene_client **out, const struct identity *member,
                                        const struct roll *roll);

/* Replaces reply with the body of the answer. kpi is NULL in a request for the roll. */
HERMES_MUST_USE hermes_status link_call(struct graphene_client *link, enum request_type type, const char *kpi,
                                        const struct hermes_buffer *body, struct hermes_buffer *reply);
