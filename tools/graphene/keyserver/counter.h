/* Where the key server's requests wait. Anybody may ask, and an answer can cost a signature over every revocation, so
 * addresses take turns: one that floods it delays only itself. */
#pragma once

#include "event/loop.h"
#include "keyserver/registry.h"

struct counter;

HERMES_MUST_USE hermes_status counter_new(struct counter **out, struct event_base *base, struct registry *registry,
                                          const struct graphene_record *authority);

/* The server's handler, with the counter as its context. */
void counter_handle(void *context, struct graphene_call *call, struct hermes_bytes payload);
void counter_free(struct counter *counter);

DEFINE_AUTO(struct counter, counter_free)
