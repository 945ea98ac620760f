#include "admin/status/report.h"

#include <stdarg.h>
#include <stdio.h>

#include <hermes/array.h>

#include "admin/inquiry.h"
#include "admin/survey.h"
#include "admin/turnout.h"

static const char *const severity_names[] = {"ok", "warning", "critical"};

json_t *text_or_null(const char *text)
{
    char clean[MESSAGE_SIZE];

    SET_TEXT(clean, text);
    for (char *c = clean; *c; c++)
        if (*c < ' ' || *c > '~' || *c == '|') /* a bar would start Nagios's performance data */
            *c = '?';
    return *clean ? json_string(clean) : json_null();
}

void findings_clear(struct findings *findings)
{
    like_lines_clear(&findings->critical);
    like_lines_clear(&findings->warnings);
}

void findings_add_like(struct findings *findings, enum severity severity, const struct managed_key *key,
                       const char *message, const char *likeness)
{
    const bool critical = severity == SEVERITY_CRITICAL;
    const char *name = key ? key->roster->name : NULL;
    json_t *text = text_or_null(message);

    if (severity > findings->worst)
        findings->worst = severity;
    findings->short_of_memory |= !text || like_lines_add(critical ? &findings->critical : &findings->warnings, name,
                                                         json_string_value(text), likeness) != HERMES_OK;
    json_array_insert_new(findings->problems,
                          critical ? findings->critical_count++ : json_array_size(findings->problems),
                          json_pack("{ss so ss?}", "severity", severity_names[severity], "message", text, "key", name));
}

void findings_add(struct findings *findings, enum severity severity, const struct managed_key *key, const char *format,
                  ...)
{
    char message[MESSAGE_SIZE];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    findings_add_like(findings, severity, key, message, message);
}

/* A key that could not be reshared without this node's share, or NULL. */
static const struct managed_key *key_that_needs(const struct cluster *cluster, const struct peer *peer)
{
    for (size_t i = 0; i < cluster->keys.count; i++) {
        const struct managed_key *key = cluster->keys.all[i];
        if (key_is_held_by(key, peer) && count_holders(cluster, key) <= key->floor_roster->threshold)
            return key;
    }
    return NULL;
}

/* Seats are lost key by key, but a new identity costs the node its shares of every key. */
static void note_lost_seat(const struct cluster *cluster, const struct peer *peer, struct findings *findings)
{
    const struct managed_key *dependent = key_that_needs(cluster, peer);
    const char *name = peer->member.name;

    if (dependent)
        findings_add(findings, SEVERITY_CRITICAL, NULL,
                     "node %s has lost its seat, as it was restored, emptied or copied; keep it running, since key %s "
                     "needs its share: start a new node with 'sharesd init', and run 'hermes node replace %s HOST:PORT "
                     "TOKEN'",
                     name, dependent->roster->name, name);
    else
        findings_add(findings, SEVERITY_CRITICAL, NULL,
                     "node %s has lost its seat, as it was restored, emptied or copied; stop it, move its state folder "
                     "away, run 'sharesd init', start it, and run 'hermes node set %s TOKEN'",
                     name, name);
}

static json_t *report_node(const struct cluster *cluster, const struct member *node, struct findings *findings)
{
    const struct peer *peer = cluster_peer(cluster, node);
    size_t all = 0;
    size_t own = 0;
    bool storage_failing = false;
    bool outdated = peer_is_up(peer) && peer->outdated;
    bool seat_lost = count_lost_seats(peer, &cluster->keys) > 0;

    for (size_t i = 0; i < cluster->keys.count; i++) {
        const struct managed_key *key = cluster->keys.all[i];
        const struct summary *summary = peer_summary(peer, &key->id);
        all += !key_is_deleted(key);
        own += key_has_member(key, &node->identity.channel);
        storage_failing |= summary && summary->storage_failing;
    }

    /* An idle node may be one that another folder has removed. But several may hold a key that only they know. */
    if (!peer_is_up(peer) && (own > 0 || all == 0 || !turnout_knows_all_keys(cluster)))
        findings_add(findings, SEVERITY_WARNING, NULL,
                     "node %s does not answer (%s); start it, or see 'hermes node replace'", node->name, peer->trouble);
    if (storage_failing)
        findings_add(findings, SEVERITY_WARNING, NULL,
                     "node %s cannot write to its disk, or only too slowly; its /health page says which", node->name);
    if (outdated)
        findings_add(findings, SEVERITY_WARNING, NULL,
                     "node %s still runs release 0.1.0, whose refresh is unsafe; upgrade sharesd on it", node->name);
    if (seat_lost)
        note_lost_seat(cluster, peer, findings);
    return json_pack("{ss so sb so sI sb sb}", "name", node->name, "addresses", text_or_null(node->addresses),
                     "reachable", peer_is_up(peer), "error", text_or_null(peer_is_up(peer) ? "" : peer->trouble),
                     "keys", (json_int_t)own, "outdated", outdated, "seat_lost", seat_lost);
}

static bool has_part_in(const struct key_set *chosen, const struct member *node)
{
    for (size_t i = 0; chosen && i < chosen->count; i++)
        if (key_has_member(chosen->all[i], &node->identity.channel))
            return true;
    return !chosen;
}

static json_t *report_nodes(const struct cluster *cluster, const struct key_set *chosen, struct findings *findings)
{
    const struct records *records = &cluster->folder.records;
    json_t *nodes = json_array();
    bool any_up = false;

    for (size_t i = 0; i < records->node_count; i++) {
        if (records->nodes[i].former || !has_part_in(chosen, &records->nodes[i].member))
            continue;
        json_array_append_new(nodes, report_node(cluster, &records->nodes[i].member, findings));
        any_up |= peer_is_up(cluster_peer(cluster, &records->nodes[i].member));
    }
    if (!any_up && json_array_size(nodes) > 0)
        findings_add(findings, SEVERITY_CRITICAL, NULL, "no node answers");
    return nodes;
}

static json_t *report_keys(const struct cluster *cluster, const struct key_set *chosen, struct findings *findings)
{
    AUTO_KEY_SET struct key_set all = {0};

    if (!chosen && survey_live_keys(&all, cluster) != HERMES_OK)
        return NULL;

    const struct key_set *shown = chosen ? chosen : &all;
    json_t *keys = json_array();
    for (size_t i = 0; i < shown->count; i++)
        json_array_append_new(keys, report_key(cluster, shown->all[i], findings));
    return keys;
}

static bool is_among(const struct key_set *chosen, const struct key_id *id)
{
    for (size_t i = 0; chosen && i < chosen->count; i++)
        if (key_id_equal(&chosen->all[i]->id, id))
            return true;
    return !chosen;
}

static void note_departed(const struct cluster *cluster, const struct key_set *chosen, struct findings *findings)
{
    const struct records *records = &cluster->folder.records;

    for (size_t i = 0; i < records->node_count; i++) {
        const struct member *node = &records->nodes[i].member;
        size_t shares = 0;
        for (size_t k = 0; k < records->leftover_count; k++)
            shares += channel_key_equal(&records->leftovers[k].node, &node->identity.channel) &&
                      is_among(chosen, &records->leftovers[k].key_id);
        if (shares > 0)
            findings_add(findings, SEVERITY_WARNING, NULL,
                         "%s at %s may still hold old shares of %zu key%s that it has left; start it again, or destroy "
                         "its disk and run 'hermes node forget %s'",
                         node->name, node->addresses, shares, shares == 1 ? "" : "s", node->name);
    }
}

/* An admin's own monitor identity follows it in the list, and is not shown. */
static json_t *report_admins(const struct admins *admins)
{
    json_t *list = json_array();

    for (size_t i = 0; i < admins->count; i++) {
        const struct admin *admin = &admins->entries[i];
        if (i == 0 || admin->role == ROLE_ADMIN || strcmp(admin->name, admin[-1].name) != 0)
            json_array_append_new(list, json_pack("{ss ss}", "name", admin->name, "role",
                                                  admin->role == ROLE_ADMIN ? "admin" : "monitor"));
    }
    return list;
}

json_t *report_cluster(const struct cluster *cluster, const struct key_set *chosen, struct findings *findings)
{
    findings->problems = json_array();

    json_t *nodes = report_nodes(cluster, chosen, findings);
    json_t *keys = report_keys(cluster, chosen, findings);
    note_departed(cluster, chosen, findings);
    if (cluster->passed_over && !chosen)
        findings_add(findings, SEVERITY_WARNING, NULL,
                     "nodes list %zu key%s that no known admin has signed, and that this folder cannot manage",
                     cluster->passed_over, cluster->passed_over == 1 ? "" : "s");
    return json_pack("{ss so so so so}", "state", severity_names[findings->worst], "problems", findings->problems,
                     "nodes", nodes, "keys", keys, "admins", report_admins(cluster->folder.records.admins));
}
