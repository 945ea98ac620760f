#include <stdio.h>
#include <string.h>

#include <hermes/clock.h>

#include "admin/inquiry.h"
#include "admin/status/report.h"
#include "admin/turnout.h"

enum {
    REASON_SIZE = 400,
    OVERDUE_SLACK_S = 30 /* for a few failed attempts, and clocks that differ */
};

static uint64_t epoch_age(const struct managed_key *key, const struct findings *findings)
{
    return findings->now > key->floor->header.unix_time ? findings->now - key->floor->header.unix_time : 0;
}

static json_t *member_names(const struct roster *roster)
{
    json_t *names = json_array();

    for (size_t i = 0; i < roster->count; i++)
        json_array_append_new(names, json_string(roster->members[i].name));
    return names;
}

static json_t *holder_names(const struct cluster *cluster, const struct managed_key *key)
{
    json_t *names = json_array();

    for (size_t i = 0; key->floor && i < key->floor_roster->count; i++) {
        const struct member *member = &key->floor_roster->members[i];
        if (key_is_held_by(key, cluster_peer(cluster, member)))
            json_array_append_new(names, json_string(member->name));
    }
    return names;
}

/* One that does not answer may have gone down before the last commit reached it. */
static bool may_hold_old_share(const struct managed_key *key, const struct peer *peer)
{
    const struct summary *summary = peer_summary(peer, &key->id);

    if (!peer_is_up(peer))
        return key->floor->id.epoch > 0;
    return summary && summary->holds_share && sharing_id_compare(&summary->floor, &key->floor->id) < 0;
}

static json_t *unerased_names(const struct cluster *cluster, const struct managed_key *key)
{
    const struct records *records = &cluster->folder.records;
    json_t *names = json_array();

    for (size_t i = 0; key->floor && i < key->floor_roster->count; i++)
        if (may_hold_old_share(key, cluster_peer(cluster, &key->floor_roster->members[i])))
            json_array_append_new(names, json_string(key->floor_roster->members[i].name));
    for (size_t i = 0; i < records->leftover_count; i++) {
        const struct leftover *leftover = &records->leftovers[i];
        if (key_id_equal(&leftover->key_id, &key->id) && !roster_find(key->floor_roster, &leftover->node))
            json_array_append_new(names, json_string(records_node_with(records, &leftover->node)->member.name));
    }
    return names;
}

static void list_absent(char out[REASON_SIZE], const struct cluster *cluster, const struct roster *roster)
{
    for (size_t i = 0; i < roster->count; i++)
        if (!peer_is_up(cluster_peer(cluster, &roster->members[i])))
            snprintf(out + strlen(out), REASON_SIZE - strlen(out), " %s", roster->members[i].name);
}

static unsigned list_unseated(char out[REASON_SIZE], const struct cluster *cluster, const struct managed_key *key)
{
    unsigned count = 0;

    for (size_t i = 0; i < key->roster->count; i++) {
        if (!peer_has_lost_seat(cluster_peer(cluster, &key->roster->members[i]), key))
            continue;
        snprintf(out + strlen(out), REASON_SIZE - strlen(out), " %s", key->roster->members[i].name);
        count++;
    }
    return count;
}

/* Leaves `out` empty while refresh is running. */
static void explain_pause(char out[REASON_SIZE], const struct cluster *cluster, const struct managed_key *key,
                          const struct findings *findings)
{
    const struct roster *roster = key->roster;

    if (!key->floor || key_is_below_threshold(cluster, key)) {
        snprintf(out, REASON_SIZE, "the nodes that answer hold too few shares");
        return;
    }
    if (count_up(cluster, roster) < roster->quorum) {
        snprintf(out, REASON_SIZE, "it takes %u nodes, and these do not answer:", roster->quorum);
        list_absent(out, cluster, roster);
        return;
    }

    snprintf(out, REASON_SIZE, "it takes %u nodes, and these have lost their seats:", roster->quorum);
    if (count_up(cluster, roster) - list_unseated(out, cluster, key) < roster->quorum)
        return;
    *out = '\0';

    /* A single failed attempt is no pause. */
    uint64_t two_periods = 2 * (uint64_t)roster->refresh_ms / 1000;
    if (key_is_settled(key) && epoch_age(key, findings) <= two_periods + 1)
        return;
    for (size_t i = 0; i < roster->count && !*out; i++) {
        const struct peer *peer = cluster_peer(cluster, &roster->members[i]);
        const struct summary *summary = peer_summary(peer, &key->id);
        if (summary && summary->pause_reason[0] && !peer_has_lost_seat(peer, key))
            snprintf(out, REASON_SIZE, "%s says: %s", roster->members[i].name, summary->pause_reason);
    }
    if (!*out && epoch_age(key, findings) > two_periods + OVERDUE_SLACK_S)
        snprintf(out, REASON_SIZE, "it is overdue; see the nodes' logs and clocks");
}

static json_t *report_author(struct author author)
{
    return author.name ? json_sprintf("%s%s", author.name, author.removed ? " (removed)" : "") : json_null();
}

/* A client's expired grants are alike, and so are those that expire on one day. */
static void note_expiry(const struct managed_key *key, const struct grant *grant, const char *time,
                        struct findings *findings)
{
    const char *name = key->roster->name;
    const bool expired = grant->expires <= findings->now;
    char message[MESSAGE_SIZE];
    char likeness[MESSAGE_SIZE];

    snprintf(message, sizeof message,
             "the grant of client %s for key %s %s at %s; run 'hermes grant %s %s --expires WHEN', or revoke it",
             grant->name, name, expired ? "expired" : "expires", time, name, grant->name);
    snprintf(likeness, sizeof likeness, "expiry of %s %.*s", grant->name, expired ? 0 : (int)strcspn(time, "T"), time);
    findings_add_like(findings, expired ? SEVERITY_CRITICAL : SEVERITY_WARNING, key, message, likeness);
}

static json_t *report_grant(const struct managed_key *key, const struct grant *grant, const struct admins *admins,
                            struct findings *findings)
{
    json_t *allow = json_array();
    json_t *from = json_array();
    char network[HERMES_ADDRESS_TEXT_SIZE];
    char time[HERMES_TIME_TEXT_SIZE] = "";

    for (unsigned bit = 1; permission_name(bit); bit <<= 1)
        if (grant->permissions & bit)
            json_array_append_new(allow, json_string(permission_name(bit)));
    for (size_t i = 0; i < grant->network_count; i++)
        json_array_append_new(from, json_string(network_format(&grant->networks[i], network)));
    if (grant->expires)
        hermes_time_format(grant->expires, time);

    if (grant->expires && grant->expires <= findings->now + findings->expiry_notice)
        note_expiry(key, grant, time, findings);
    return json_pack("{ss so so so so so so}", "client", grant->name, "allow", allow, "from", from, "expires",
                     text_or_null(time), "rate", grant->rate ? json_integer(grant->rate) : json_null(), "granted_by",
                     report_author(grant_issuer(grant, &key->id, admins)), "terms_by",
                     report_author(grant_terms_author(grant, &key->id, admins)));
}

static int compare_grants(const void *a, const void *b)
{
    return strcmp((*(const struct grant *const *)a)->name, (*(const struct grant *const *)b)->name);
}

static void report_clients(json_t *clients, json_t *grants, const struct managed_key *key, const struct admins *admins,
                           struct findings *findings)
{
    const struct grant *sorted[CLIENTS_MAX];
    const size_t count = key->policy ? key->policy->count : 0;

    for (size_t i = 0; i < count; i++)
        sorted[i] = &key->policy->grants[i];
    qsort((void *)sorted, count, sizeof(const struct grant *), compare_grants);
    for (size_t i = 0; i < count; i++) {
        json_array_append_new(clients, json_string(sorted[i]->name));
        json_array_append_new(grants, report_grant(key, sorted[i], admins, findings));
    }
}

static void judge_shares(const struct cluster *cluster, const struct managed_key *key, const struct roster *current,
                         struct findings *findings)
{
    const char *name = key->roster->name;
    unsigned holders = count_holders(cluster, key);

    if (holders < current->threshold)
        findings_add(
            findings, SEVERITY_CRITICAL, key,
            "key %s cannot sign: it takes %u shares, and the nodes that answer hold %u; " ADVICE_BELOW_THRESHOLD, name,
            current->threshold, holders);
    else if (holders == current->threshold && holders < current->count)
        findings_add(findings, SEVERITY_CRITICAL, key,
                     "key %s has no spare node left, and stops signing if one more fails", name);
    else if (holders < current->count)
        findings_add(findings, SEVERITY_WARNING, key, "key %s is held by only %u of its %zu nodes", name, holders,
                     current->count);

    if (key->floor && !key_is_settled(key))
        findings_add(findings, SEVERITY_WARNING, key, "key %s has yet to be reshared after a change", name);
    if (key_is_orphaned(key, cluster->folder.records.admins))
        findings_add(findings, SEVERITY_WARNING, key,
                     "key %s is still signed by a removed admin; run 'hermes admin remove' for that admin again", name);
}

json_t *report_key(const struct cluster *cluster, const struct managed_key *key, struct findings *findings)
{
    const struct roster *roster = key->roster;
    const struct roster *current = key->floor ? key->floor_roster : roster;
    const struct key_params *params = &current->params;
    const unsigned holders = count_holders(cluster, key);
    json_t *unerased = unerased_names(cluster, key);
    json_t *clients = json_array();
    json_t *grants = json_array();
    char paused[REASON_SIZE] = "";
    char id[KEY_ID_TEXT_SIZE];

    judge_shares(cluster, key, current, findings);
    explain_pause(paused, cluster, key, findings);
    if (*paused && holders >= current->threshold)
        findings_add(findings, SEVERITY_WARNING, key, "refresh of key %s is paused: %s", roster->name, paused);
    if (json_array_size(unerased) >= current->threshold && holders >= current->threshold)
        findings_add(findings, SEVERITY_CRITICAL, key,
                     "%zu nodes may hold old shares of key %s, which can be enough to use it; bring them back, or "
                     "destroy their disks",
                     json_array_size(unerased), roster->name);
    report_clients(clients, grants, key, cluster->folder.records.admins, findings);
    json_t *faulty = report_accused(cluster, key, CHARGE_FAULTY, findings);
    json_t *suspected = report_accused(cluster, key, CHARGE_SUSPECTED, findings);

    // clang-format off
    return json_pack("{ss ss ss ss si si si sf so so so so si so so sb so so so so}",
        "name", roster->name,
        "id", key_id_format(&key->id, id),
        "type", key_type_name(params->type),
        "mode", params->mode == SHARING_ADDITIVE ? "additive" : "threshold",
        "bits", (int)key_bits(params),
        "threshold", (int)current->threshold,
        "quorum", (int)roster->quorum,
        "refresh_seconds", roster->refresh_ms / 1000.0,
        "epoch", key->floor ? json_integer((json_int_t)key->floor->id.epoch) : json_null(),
        "epoch_age_seconds", key->floor ? json_integer((json_int_t)epoch_age(key, findings)) : json_null(),
        "members", member_names(roster),
        "holders", holder_names(cluster, key),
        "spare", (int)holders - (int)current->threshold,
        "unerased", unerased,
        "paused", text_or_null(paused),
        "resharing", key->floor && !key_is_settled(key),
        "faulty", faulty,
        "suspected", suspected,
        "clients", clients,
        "grants", grants);
    // clang-format on
}
