#include "admin/records.h"

#include <hermes/array.h>
#include <hermes/flow.h>

enum {
    WITHDRAWALS_KEPT = 1000
};

void records_clear(struct records *records)
{
    admins_release(records->admins);
    free(records->nodes);
    free(records->leftovers);
    free(records->withdrawals);
    *records = (struct records){0};
}

struct recorded_node *records_node_named(const struct records *records, const char *name)
{
    for (size_t i = 0; i < records->node_count; i++)
        if (!records->nodes[i].former && strcmp(records->nodes[i].member.name, name) == 0)
            return &records->nodes[i];
    return NULL;
}

struct recorded_node *records_node_with(const struct records *records, const struct channel_key *identity)
{
    for (size_t i = 0; i < records->node_count; i++)
        if (channel_key_equal(&records->nodes[i].member.identity.channel, identity))
            return &records->nodes[i];
    return NULL;
}

hermes_status records_put_node(struct records *records, const struct member *member)
{
    struct recorded_node *namesake = records_node_named(records, member->name);
    struct recorded_node *node = records_node_with(records, &member->identity.channel);
    struct recorded_node record = {.member = *member};

    if (node && !node->former)
        memcpy(record.endorsement, node->endorsement, sizeof record.endorsement);
    if (namesake)
        namesake->former = true;
    if (!node)
        node = ARRAY_APPEND(records->nodes, records->node_count);
    REQUIRE_MEMORY(node);
    *node = record;
    return HERMES_OK;
}

hermes_status records_learn(struct records *records, const struct roster *roster)
{
    uint64_t version = roster->envelope.stamp.version;

    for (size_t i = 0; i < roster->count; i++) {
        const struct member *member = &roster->members[i];
        const struct recorded_node *namesake = records_node_named(records, member->name);
        struct recorded_node *node = records_node_with(records, &member->identity.channel);

        if ((node && (node->former || node->seen >= version)) || (namesake && namesake->seen >= version))
            continue;
        TRY(records_put_node(records, member));
        node = records_node_with(records, &member->identity.channel);
        node->seen = version;
        node->seen_in = roster->key_id;
    }
    return HERMES_OK;
}

static hermes_status note_leftover(struct records *records, const struct leftover *leftover)
{
    struct leftover *slot = NULL;

    for (size_t i = 0; i < records->leftover_count && !slot; i++)
        if (channel_key_equal(&records->leftovers[i].node, &leftover->node) &&
            key_id_equal(&records->leftovers[i].key_id, &leftover->key_id))
            slot = &records->leftovers[i];
    if (!slot)
        slot = ARRAY_APPEND(records->leftovers, records->leftover_count);
    REQUIRE_MEMORY(slot);
    *slot = *leftover;
    return HERMES_OK;
}

hermes_status records_note_departures(struct records *records, const struct roster *old, const struct roster *next)
{
    for (size_t i = 0; old && i < old->count; i++) {
        const struct channel_key *identity = &old->members[i].identity.channel;
        if (roster_find(next, identity))
            continue;

        struct recorded_node *node = records_node_with(records, identity);
        if (!node) {
            node = ARRAY_APPEND(records->nodes, records->node_count);
            REQUIRE_MEMORY(node);
            *node = (struct recorded_node){.member = old->members[i], .former = true};
        }
        node->seen = 0;
        TRY(note_leftover(records,
                          &(struct leftover){*identity, next->key_id, next->envelope.stamp.version, old->threshold}));
    }
    return HERMES_OK;
}

static bool has_leftovers(const struct records *records, const struct recorded_node *node)
{
    for (size_t i = 0; i < records->leftover_count; i++)
        if (channel_key_equal(&records->leftovers[i].node, &node->member.identity.channel))
            return true;
    return false;
}

void records_prune(struct records *records)
{
    for (size_t i = records->node_count; i-- > 0;)
        if (records->nodes[i].former && !has_leftovers(records, &records->nodes[i]))
            ARRAY_REMOVE(records->nodes, records->node_count, i);
}

hermes_status records_withdraw(struct records *records, enum withdrawal_kind kind, const char *name)
{
    if (records_withdrawn(records, kind, name))
        return HERMES_OK;
    if (records->withdrawal_count >= WITHDRAWALS_KEPT)
        ARRAY_REMOVE(records->withdrawals, records->withdrawal_count, 0);

    struct withdrawal *withdrawal = ARRAY_APPEND(records->withdrawals, records->withdrawal_count);
    REQUIRE_MEMORY(withdrawal);
    withdrawal->kind = kind;
    SET_TEXT(withdrawal->name, name);
    return HERMES_OK;
}

bool records_withdrawn(const struct records *records, enum withdrawal_kind kind, const char *name)
{
    for (size_t i = 0; i < records->withdrawal_count; i++)
        if (records->withdrawals[i].kind == kind && strcmp(records->withdrawals[i].name, name) == 0)
            return true;
    return false;
}
