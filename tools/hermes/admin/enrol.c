#include "admin/enrol.h"

#include <hermes/array.h>

#include "admin/greeting.h"

hermes_status token_parse_for(struct identity *out, const struct signing_key *root, enum token_kind kind,
                              const char *text)
{
    struct token token;

    TRY(token_parse(&token, kind, text));
    REQUIRE(signing_key_equal(&token.root, root), HERMES_ERR_INVALID,
            "that token belongs to another cluster; make it again with this cluster's token, which 'hermes init' "
            "prints");
    *out = token.identity;
    return HERMES_OK;
}

static hermes_status check_address(const char *text)
{
    char host[HERMES_HOST_SIZE];
    uint16_t port;

    TRY(hermes_address_split(text, host, &port));
    REQUIRE(port != 0 && strcmp(host, "0.0.0.0") != 0 && strcmp(host, "::") != 0, HERMES_ERR_INVALID,
            "%s is an address to listen on; give the one at which other machines reach the node", text);
    return HERMES_OK;
}

hermes_status member_set_addresses(struct member *member, const char *addresses)
{
    char copy[ADDRESS_LIST_SIZE];
    char *end = member->addresses;

    REQUIRE(strlen(addresses) < sizeof copy, HERMES_ERR_LIMIT, "a node's addresses take at most %zu characters",
            sizeof copy - 1);
    SET_TEXT(copy, addresses);
    for (char *rest = copy, *item; (item = list_next(&rest));) {
        TRY(check_address(item));
        if (end > member->addresses)
            *end++ = ',';
        end = stpcpy(end, item);
    }
    REQUIRE(end > member->addresses, HERMES_ERR_INVALID, "the address is empty; write HOST:PORT");
    member->resolved[0] = '\0';
    return HERMES_OK;
}

hermes_status member_parse(struct member *out, const struct signing_key *root, const char *name, const char *addresses,
                           const char *token)
{
    *out = (struct member){0};
    TRY(name_check("node", name));
    SET_TEXT(out->name, name);
    TRY(member_set_addresses(out, addresses));
    return token_parse_for(&out->identity, root, TOKEN_NODE, token);
}

hermes_status enrol_contact(struct cluster *cluster, const struct member *node)
{
    TRY(peers_redirect(&cluster->peers, node));
    TRY(cluster_greet(cluster));

    const struct peer *peer = cluster_peer(cluster, node);
    if (peer->failure == HERMES_OK)
        return HERMES_OK;
    REQUIRE(peer->failure != HERMES_ERR_STALE, peer->failure, "node %s: %s", node->name, peer->trouble);
    REQUIRE(peer->failure != HERMES_ERR_VERIFY || cluster->options->force, peer->failure,
            "the node at %s is not the one of that token; 'sharesd token' on that machine prints the right one",
            node->addresses);
    REQUIRE(cluster->options->force, peer->failure,
            "cannot reach node %s at %s (%s); check that 'sharesd run' listens there and no firewall is between",
            node->name, node->addresses, peer->trouble);
    cli_warn("node %s does not answer: %s", node->name, peer->trouble);
    return HERMES_OK;
}

hermes_status enrol_node(struct cluster *cluster, const struct member *node)
{
    struct records *records = &cluster->folder.records;
    const struct recorded_node *namesake = records_node_named(records, node->name);
    const struct recorded_node *same = records_node_with(records, &node->identity.channel);

    REQUIRE(!same || same->former || same == namesake, HERMES_ERR_EXISTS,
            "that token is already recorded, as node %s; each node needs its own 'sharesd init'", same->member.name);
    REQUIRE(!namesake || (namesake == same && strcmp(namesake->member.addresses, node->addresses) == 0),
            HERMES_ERR_EXISTS,
            "there is already a node named %s, at %s; choose another name, or use 'hermes node set' or 'hermes node "
            "replace'",
            node->name, namesake->member.addresses);
    TRY(enrol_contact(cluster, node));
    return records_put_node(records, node);
}
