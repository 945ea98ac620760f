/* What the members of a key say of each other. Up to k - 1 of them may lie, so it takes k to settle who is faulty. */
#include <stdio.h>

#include "admin/inquiry.h"
#include "admin/status/report.h"

struct accusers {
    index_set members;
    char names[INDEX_MAX * (NAME_SIZE + 2)];
};

static index_set accused_by(const struct peer *peer, const struct managed_key *key, enum charge charge)
{
    const struct key_findings *said = peer_findings(peer, key);

    /* Under another roster the same index may be another node. */
    if (!said || stamp_compare(&said->roster, &key->roster->envelope.stamp) != 0)
        return 0;
    return charge == CHARGE_FAULTY ? said->faulty : said->suspected & ~said->faulty;
}

static struct accusers accusers_of(const struct cluster *cluster, const struct managed_key *key,
                                   const struct member *accused, enum charge charge)
{
    struct accusers accusers = {0};
    size_t length = 0;

    for (size_t i = 0; i < key->roster->count; i++) {
        const struct member *member = &key->roster->members[i];
        if (!(accused_by(cluster_peer(cluster, member), key, charge) & index_bit(accused->index)))
            continue;
        length += (size_t)snprintf(accusers.names + length, sizeof accusers.names - length, "%s%s", length ? ", " : "",
                                   member->name);
        accusers.members |= index_bit(member->index);
    }
    return accusers;
}

/* One that accuses itself is faulty whether or not it lies. */
static bool is_confirmed(const struct managed_key *key, const struct member *accused, index_set accusers)
{
    const struct roster *in_force = key->floor ? key->floor_roster : key->roster;

    return index_count(accusers) >= in_force->threshold || accusers & index_bit(accused->index);
}

static void add_problem(struct findings *findings, const struct managed_key *key, const char *accused,
                        const char *accusers, enum charge charge, bool confirmed)
{
    if (charge == CHARGE_SUSPECTED)
        findings_add(
            findings, SEVERITY_WARNING, key,
            "node %s is suspected of disturbing the refresh%s of key %s, by %s; that is no proof, so see their "
            "logs",
            accused, key_signs_jointly(&key->roster->params) ? " or the signatures" : "", key->roster->name, accusers);
    else if (confirmed)
        findings_add(findings, SEVERITY_CRITICAL, key,
                     "node %s is faulty: it dealt a wrong sub-share of key %s, according to %s; evict it with 'hermes "
                     "node replace %s ...'",
                     accused, key->roster->name, accusers, accused);
    else
        findings_add(findings, SEVERITY_CRITICAL, key,
                     "node %s dealt a wrong sub-share of key %s, according to %s alone; either it is faulty or its "
                     "accusers are, so see the logs of the other nodes before you evict one",
                     accused, key->roster->name, accusers);
}

static json_t *names_in(const struct roster *roster, index_set members)
{
    json_t *names = json_array();

    FOR_EACH_INDEX (index, members)
        json_array_append_new(names, json_string(roster_at(roster, index)->name));
    return names;
}

json_t *report_accused(const struct cluster *cluster, const struct managed_key *key, enum charge charge,
                       struct findings *findings)
{
    json_t *list = json_array();
    index_set named = 0;

    for (size_t i = 0; i < key->roster->count; i++)
        named |= accused_by(cluster_peer(cluster, &key->roster->members[i]), key, charge);
    FOR_EACH_INDEX (index, named & roster_indices(key->roster)) {
        const struct member *accused = roster_at(key->roster, index);
        const struct accusers accusers = accusers_of(cluster, key, accused, charge);
        bool confirmed = charge == CHARGE_FAULTY && is_confirmed(key, accused, accusers.members);

        add_problem(findings, key, accused->name, accusers.names, charge, confirmed);
        json_array_append_new(list, json_pack("{ss so sb}", "node", accused->name, "accusers",
                                              names_in(key->roster, accusers.members), "confirmed", confirmed));
    }
    return list;
}
