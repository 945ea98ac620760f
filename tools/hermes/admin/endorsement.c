#include "admin/endorsement.h"

#include <string.h>

#define LABEL "hermes/2 node record"

static hermes_status write_statement(struct hermes_buffer *out, const struct member *node)
{
    hermes_write_text(out, node->name);
    hermes_write(out, &node->identity, sizeof node->identity);
    hermes_write_text(out, node->addresses);
    return hermes_buffer_status(out);
}

hermes_status node_endorse(struct recorded_node *node, const struct secret_identity *admin)
{
    AUTO_BUFFER struct hermes_buffer statement = {0};

    TRY(write_statement(&statement, &node->member));
    identity_sign(node->endorsement, admin, LABEL, (struct hermes_bytes[]){hermes_buffer_bytes(&statement)}, 1);
    return HERMES_OK;
}

hermes_status node_require_endorsed(const struct cluster *cluster, const struct recorded_node *node)
{
    AUTO_BUFFER struct hermes_buffer statement = {0};
    const struct member *member = &node->member;

    TRY(write_statement(&statement, member));
    REQUIRE(signature_valid(node->endorsement, &cluster->identity->public.signing, LABEL,
                            (struct hermes_bytes[]){hermes_buffer_bytes(&statement)}, 1),
            HERMES_ERR_VERIFY,
            "no admin has signed this folder's record of node %s at %s. If the node is yours, repeat 'hermes node add' "
            "with the token that 'sharesd token' prints there; if not, somebody has changed the folder, so run 'hermes "
            "node remove %s'",
            member->name, member->addresses, member->name);
    return HERMES_OK;
}

static bool is_in_a_roster(const struct cluster *cluster, const struct member *node)
{
    for (size_t i = 0; i < cluster->keys.count; i++) {
        const struct roster *roster = cluster->keys.all[i]->roster;
        const struct member *member = roster_find(roster, &node->identity.channel);
        if (member && admins_signer(cluster->folder.records.admins, &roster->envelope) &&
            signing_key_equal(&member->identity.signing, &node->identity.signing) &&
            strcmp(member->name, node->name) == 0 && strcmp(member->addresses, node->addresses) == 0)
            return true;
    }
    return false;
}

hermes_status endorse_members(struct cluster *cluster)
{
    const struct records *records = &cluster->folder.records;
    const struct admin *self = cluster_self(cluster);

    for (size_t i = 0; self && self->role == ROLE_ADMIN && i < records->node_count; i++)
        if (!records->nodes[i].former && is_in_a_roster(cluster, &records->nodes[i].member))
            TRY(node_endorse(&records->nodes[i], cluster->identity));
    return HERMES_OK;
}
