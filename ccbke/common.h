/* Small things that all of CCBKE's sources share. */
#pragma once

#include <search.h>
#include <sodium.h>
#include <string.h>
#include <sys/param.h>
#include <sys/queue.h>

#include <hermes/ccbke.h>
#include <hermes/clock.h>
#include <hermes/flow.h>

#define ARRAY(array) HERMES_BYTES((array), sizeof(array))
#define TEXT(text) HERMES_BYTES((text), strlen(text))
#define NOTHING HERMES_BYTES(NULL, 0)

static inline bool bytes_equal(struct hermes_bytes a, struct hermes_bytes b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline void append(struct hermes_buffer *out, struct hermes_bytes bytes)
{
    hermes_write(out, bytes.data, bytes.size);
}

DEFINE_AUTO(const struct graphene_record, graphene_record_release)
DEFINE_AUTO(struct graphene_identity, graphene_identity_release)
DEFINE_AUTO(struct graphene_delegation, graphene_delegation_release)
DEFINE_AUTO(struct graphene_dh_key, graphene_dh_free)
