/* Small things that all of Graphene's sources share. */
#pragma once

#include <search.h>
#include <string.h>
#include <sys/param.h>

#include <hermes/bytes.h>
#include <hermes/clock.h>
#include <hermes/flow.h>
#include <hermes/graphene_toolkit.h>
#include <hermes/list.h>

enum {
    SECOND_MS = 1000
};

#define OR_DEFAULT(option, usual) ((option) = (option) ? (option) : (usual))

/* For deadlines, which callers wait for. It stands still while the machine is suspended. */
static inline uint64_t clock_now(const struct graphene_clock *clock)
{
    return clock ? clock->now_ms : hermes_now_ms();
}

static inline uint64_t clock_date(const struct graphene_clock *clock)
{
    return clock ? clock->unix_time : hermes_unix_time();
}

static inline int compare_hashes(const void *a, const void *b)
{
    return memcmp(a, b, GRAPHENE_HASH_SIZE);
}

/* Trees from <search.h> hold structures that start with their key. */
static inline void *tree_find(void *const *tree, const void *key, int (*compare)(const void *, const void *))
{
    void **node = tfind(key, tree, compare);

    return node ? *node : NULL;
}

DEFINE_AUTO(const struct graphene_record, graphene_record_release)
DEFINE_AUTO(struct graphene_identity, graphene_identity_release)
DEFINE_AUTO(struct graphene_delegation, graphene_delegation_release)
DEFINE_AUTO(struct graphene_dh_key, graphene_dh_free)
