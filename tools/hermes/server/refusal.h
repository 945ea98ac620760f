/* Telling a fault of the grant from a fault of the nodes. A refusal carries only a status and the node's words. */
#pragma once

#include <client/key_file.h>

/* Why nodes that work may refuse a client. */
enum refusal {
    REFUSAL_NONE,
    REFUSAL_REVOKED,
    REFUSAL_EXPIRED,
    REFUSAL_SOURCE,
    REFUSAL_RATE,
    REFUSAL_OPERATION,
    REFUSALS
};

/* Finds it in a node's words, or in an error that quotes them. */
enum refusal refusal_in(const char *problem);
void remedy_refusal(const struct key_file *file, enum refusal refusal);
