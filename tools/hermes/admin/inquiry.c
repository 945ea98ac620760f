#include "admin/inquiry.h"

#include <cluster/wire.h>
#include <hermes/array.h>

static int compare_with_id(const void *id, const void *findings)
{
    return memcmp(id, &((const struct key_findings *)findings)->key_id, sizeof(struct key_id));
}

static hermes_status take_page(struct peer *peer, struct hermes_bytes bytes)
{
    AUTO_FREE struct key_findings *page = NULL;
    size_t count;

    TRY(findings_reply_parse(&page, &count, bytes));
    REQUIRE(peer->findings_count + count <= LISTED_MAX, HERMES_ERR_LIMIT, "it has findings for more than %d keys",
            LISTED_MAX);
    for (size_t i = 0; i < count; i++) {
        REQUIRE(peer->findings_count == 0 ||
                    compare_with_id(&page[i].key_id, &peer->findings[peer->findings_count - 1]) > 0,
                HERMES_ERR_MALFORMED, "its findings are out of order");
        struct key_findings *entry = ARRAY_APPEND(peer->findings, peer->findings_count);
        REQUIRE_MEMORY(entry);
        *entry = page[i];
    }
    peer->more_findings = count == LIST_PAGE;
    return HERMES_OK;
}

static hermes_status on_page(__attribute__((unused)) void *context, struct peer *peer,
                             __attribute__((unused)) void *subject, struct hermes_bytes bytes)
{
    hermes_status status = take_page(peer, bytes);

    peer->outdated = status == HERMES_ERR_VERSION;
    if (peer->outdated)
        peer->more_findings = false;
    else if (status != HERMES_OK)
        peer_fail(peer, status);
    return HERMES_OK;
}

static hermes_status ask_for_page(struct peer *peer)
{
    AUTO_BUFFER struct hermes_buffer request = {0};
    size_t count = peer->findings_count;

    findings_request_write(&request, count ? &peer->findings[count - 1].key_id : &(struct key_id){0});
    return peer_queue(peer, NULL, &request);
}

hermes_status inquire(struct peers *peers)
{
    for (size_t i = 0; i < peers->count; i++) {
        free(TAKE(peers->all[i]->findings));
        peers->all[i]->findings_count = 0;
        peers->all[i]->more_findings = true;
    }
    for (bool asked = true; asked;) {
        asked = false;
        for (size_t i = 0; i < peers->count; i++) {
            if (!peer_is_up(peers->all[i]) || !peers->all[i]->more_findings)
                continue;
            TRY(ask_for_page(peers->all[i]));
            asked = true;
        }
        TRY(peers_run(peers, on_page, NULL));
    }
    return HERMES_OK;
}

const struct key_findings *peer_findings(const struct peer *peer, const struct managed_key *key)
{
    if (!peer_is_up(peer) || peer->findings_count == 0)
        return NULL;
    return bsearch(&key->id, peer->findings, peer->findings_count, sizeof *peer->findings, compare_with_id);
}

bool peer_has_lost_seat(const struct peer *peer, const struct managed_key *key)
{
    const struct key_findings *findings = peer_findings(peer, key);

    return findings && findings->seat_lost;
}

size_t count_lost_seats(const struct peer *peer, const struct key_set *keys)
{
    size_t count = 0;

    for (size_t i = 0; i < keys->count; i++)
        count +=
            peer_has_lost_seat(peer, keys->all[i]) && roster_find(keys->all[i]->roster, &peer->member.identity.channel);
    return count;
}

static hermes_status on_probe(void *too_old, struct peer *peer, __attribute__((unused)) void *subject,
                              struct hermes_bytes reply)
{
    struct hermes_reader in;

    peer->knows_p256 = reply_open(&in, reply) != HERMES_ERR_VERSION;
    if (!peer->knows_p256)
        *(const char **)too_old = peer->member.name;
    return HERMES_OK;
}

/* P-256 came with the requests of generation. An empty one does nothing, and a node that knows it calls it malformed.
 */
hermes_status require_type_known(struct cluster *cluster, const struct roster *roster)
{
    const char *too_old = NULL;

    if (roster->params.type == KEY_RSA)
        return HERMES_OK;
    for (size_t i = 0; i < roster->count; i++) {
        struct peer *peer = cluster_peer(cluster, &roster->members[i]);
        AUTO_BUFFER struct hermes_buffer request = {0};

        request_begin(&request, REQUEST_OPEN);
        if (peer_is_up(peer) && !peer->knows_p256)
            TRY(peer_queue(peer, NULL, &request));
    }
    TRY(peers_run(&cluster->peers, on_probe, &too_old));
    REQUIRE(!too_old, HERMES_ERR_VERSION, "node %s runs a release that has no P-256 keys; upgrade sharesd on it",
            too_old);
    return HERMES_OK;
}
