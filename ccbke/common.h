/* Small things that all of CCBKE's sources share. */
#pragma once

#include <search.h>
#include <sodium.h>
#include <string.h>
#include <sys/param.h>
#include <sys/queue.h>

#include <hermes/bytes.h>
#include <hermes/ccbke.h>
#include <hermes/clock.h>
#include <hermes/flow.h>

DEFINE_AUTO(const struct graphene_record, graphene_record_release)
DEFINE_AUTO(struct graphene_identity, graphene_identity_release)
DEFINE_AUTO(struct graphene_delegation, graphene_delegation_release)
DEFINE_AUTO(struct graphene_dh_key, graphene_dh_free)
