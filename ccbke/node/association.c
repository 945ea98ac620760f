/* What a node keeps of each controller, and its side of rekeying. */
#include "node/node.h"

enum {
    MAX_ASSOCIATIONS = 256
};

/* A rekeying's secrets, until it has succeeded. */
struct draft {
    uint8_t shared[GRAPHENE_MAX_DH_SIZE];
    struct ccbke_exchange exchange;
    struct generation next;
};

hermes_status ccbke_node_check_controller(const struct ccbke_node *node, const struct ccbke_peer *peer)
{
    const struct graphene_directory *directory = node->party.own.directory;

    TRY(graphene_directory_check(directory, peer->record->kid));
    REQUIRE(graphene_directory_find(directory, peer->record->kid)->roles & GRAPHENE_ROLE_CONTROLLER, HERMES_ERR_DENIED,
            "\"%s\" lacks the controller role", peer->record->name);
    return HERMES_OK;
}

static hermes_status check_usable(const struct ccbke_node *node, const struct association *association)
{
    REQUIRE(ccbke_party_uptime(&node->party) < association->expires_ms, HERMES_ERR_NOT_FOUND, "the keys have expired");
    return ccbke_node_check_controller(node, &association->peer);
}

void ccbke_node_forget(struct ccbke_node *node, struct association *association)
{
    TAILQ_REMOVE(&node->associations, association, by_use);
    node->association_count--;
    ccbke_peer_free(&association->peer);
    hermes_buffer_free(&association->k1);
    hermes_buffer_free(&association->k2);
    hermes_secret_free(association->secrets);
    free(association);
}

void ccbke_node_expire(struct ccbke_node *node)
{
    for (struct association *association = TAILQ_FIRST(&node->associations), *next; association; association = next) {
        hermes_status status = check_usable(node, association);
        next = TAILQ_NEXT(association, by_use);
        if (status != HERMES_OK && status != HERMES_ERR_STALE) /* a fresh status may yet arrive */
            ccbke_node_forget(node, association);
    }
}

static hermes_status start_session(struct generation *out, struct graphene_link *link, struct ccbke_exchange *exchange,
                                   const struct ccbke_peer *peer, struct graphene_import *session)
{
    ccbke_exchange_finish(exchange, &out->keys, session);
    ccbke_peer_describe(peer, session);
    memcpy(out->sid, session->sid, sizeof out->sid);
    return graphene_link_import(link, session, NULL);
}

static void retire_session(struct ccbke_node *node, const struct generation *generation)
{
    struct graphene_session *session = graphene_server_find_session(node->server, generation->sid);

    if (session)
        graphene_session_retire(session);
}

hermes_status ccbke_node_associate(struct ccbke_node *node, struct graphene_link *link, struct ccbke_exchange *exchange,
                                   struct ccbke_peer *peer, struct graphene_import *session)
{
    AUTO_FREE struct association *association = calloc(1, sizeof *association);
    AUTO_SECRET struct generations *secrets = hermes_secret_alloc_wipe_on_fork(sizeof *secrets);

    REQUIRE_MEMORY(secrets ? association : NULL);
    ccbke_exchange_aid(association->aid, exchange);
    TRY(start_session(&secrets->current, link, exchange, peer, session));

    association->secrets = TAKE(secrets);
    association->expires_ms = ccbke_party_uptime(&node->party) + CCBKE_ASSOCIATION_MS;
    association->peer = *peer;
    *peer = (struct ccbke_peer){0};
    if (node->association_count == MAX_ASSOCIATIONS)
        ccbke_node_forget(node, TAILQ_LAST(&node->associations, association_list));
    TAILQ_INSERT_HEAD(&node->associations, association, by_use);
    node->association_count++;
    association = NULL;
    return HERMES_OK;
}

static void promote(struct ccbke_node *node, struct generations *secrets)
{
    retire_session(node, &secrets->current);
    secrets->current = secrets->pending;
    sodium_memzero(&secrets->pending, sizeof secrets->pending);
    secrets->has_pending = false;
}

static bool is_session_of(const struct generation *generation, const struct graphene_session *session)
{
    return memcmp(generation->sid, graphene_session_sid(session), sizeof generation->sid) == 0;
}

bool ccbke_node_confirm(struct ccbke_node *node, const struct graphene_session *session)
{
    struct association *association;

    TAILQ_FOREACH (association, &node->associations, by_use) {
        struct generations *secrets = association->secrets;
        if (secrets->has_pending && is_session_of(&secrets->pending, session))
            promote(node, secrets);
        if (is_session_of(&secrets->current, session))
            return true;
    }
    return false;
}

hermes_status ccbke_node_export(const struct ccbke_node *node, const struct graphene_session *session,
                                const char *label, uint8_t *key, size_t size)
{
    const struct association *association;

    TAILQ_FOREACH (association, &node->associations, by_use) {
        if (!session || !is_session_of(&association->secrets->current, session))
            continue;
        TRY(check_usable(node, association));
        return ccbke_keys_export(&association->secrets->current.keys, label, key, size);
    }
    return FAIL(HERMES_ERR_NOT_FOUND, "the session does not hold a controller's latest keys");
}

static struct association *find_association(const struct ccbke_node *node, struct hermes_bytes aid)
{
    struct association *association;

    TAILQ_FOREACH (association, &node->associations, by_use)
        if (same_bytes(ARRAY_BYTES(association->aid), aid))
            break;
    return association;
}

/* Replaces the pending keys with ones that follow from the current keys. */
static hermes_status rekey(struct ccbke_node *node, struct graphene_link *link, struct association *association,
                           struct hermes_bytes x, struct hermes_bytes k1, struct hermes_buffer *k2)
{
    enum graphene_dh dh = node->party.own.policy.dh;
    struct generations *secrets = association->secrets;
    AUTO(graphene_dh_free) struct graphene_dh_key *y = NULL;
    AUTO_SECRET struct draft *draft = hermes_secret_alloc(sizeof *draft);
    struct graphene_import session = {0};

    REQUIRE_MEMORY(draft);
    TRY(graphene_dh_generate(&y, dh));
    TRY(graphene_dh_agree(y, x, draft->shared));
    graphene_server_propose(node->server, session.sid, &session.lifetime_s);
    ccbke_k2_write(k2, graphene_dh_public(y), &session, &secrets->current.keys, k1);
    TRY(hermes_buffer_status(k2));
    ccbke_exchange_restart(&draft->exchange, &secrets->current.keys, k1, hermes_buffer_bytes(k2),
                           HERMES_BYTES(draft->shared, graphene_dh_shared_size(dh)));
    TRY(start_session(&draft->next, link, &draft->exchange, &association->peer, &session));

    if (secrets->has_pending)
        retire_session(node, &secrets->pending);
    secrets->pending = draft->next;
    secrets->has_pending = true;
    return HERMES_OK;
}

static void remember(struct hermes_buffer *copy, struct hermes_bytes frame)
{
    hermes_buffer_free(copy);
    write_bytes(copy, frame);
}

hermes_status ccbke_node_take_k1(struct ccbke_node *node, struct graphene_link *link, const struct graphene_frame *k1,
                                 struct hermes_buffer *k2)
{
    struct ccbke_k1 fields;

    TRY(ccbke_k1_read(&fields, node->party.own.policy.dh, k1->body));
    struct association *association = find_association(node, fields.aid);
    REQUIRE(association, HERMES_ERR_NOT_FOUND, "there are no such keys to renew");
    if (same_bytes(hermes_buffer_bytes(&association->k1), k1->whole)) {
        write_bytes(k2, hermes_buffer_bytes(&association->k2));
        return hermes_buffer_status(k2);
    }

    struct generations *secrets = association->secrets;
    bool under_pending = secrets->has_pending && ccbke_tag_is_right(k1->whole, &secrets->pending.keys, NO_BYTES);
    REQUIRE(fields.seq > association->seq &&
                (under_pending || ccbke_tag_is_right(k1->whole, &secrets->current.keys, NO_BYTES)),
            HERMES_ERR_VERIFY, "the request to rekey is forged or old");
    TRY(check_usable(node, association));
    if (under_pending)
        promote(node, secrets);
    TRY(rekey(node, link, association, fields.value, k1->whole, k2));

    association->seq = fields.seq;
    remember(&association->k1, k1->whole);
    remember(&association->k2, hermes_buffer_bytes(k2));
    TAILQ_REMOVE(&node->associations, association, by_use);
    TAILQ_INSERT_HEAD(&node->associations, association, by_use);
    return HERMES_OK;
}
