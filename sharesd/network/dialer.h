/* Calls to other nodes. It runs on the event loop. */
#pragma once

#include <cluster/objects.h>
#include <hermes/graphene_identity.h>

#include "mailbox.h"

struct dialer;
struct link;

struct outbound {
    struct member to;
    struct hermes_buffer request;
    uint64_t deadline_ms;
    uint64_t link_since_ms; /* a link that was made earlier will not do */
    bool may_wait;          /* the peer may hold it while it answers many later ones */
    void (*done)(struct outbound *call, hermes_status status, struct hermes_bytes reply); /* once, maybe at once */

    TAILQ_ENTRY(outbound) entry;
    struct link *link;
    uint64_t sent_ms;
    uint64_t number; /* on its link */
};

struct dialer *dialer_new(struct event_base *base, struct graphene_identity *identity);

/* Open calls fail. */
void dialer_free(struct dialer *dialer);

void dialer_send(struct dialer *dialer, struct outbound *call);

/* Forgets peers that have not been called for a while, and links that have been replaced. */
void dialer_sweep(struct dialer *dialer, uint64_t now_ms);
