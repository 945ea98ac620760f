/* What a node stores apart from keys: the admin list, and the highest ballot of each scope that it has accepted.
 * Format 1 is the bare list, and format 2 is format | list | ballots. */
#include <hermes/bytes.h>

#include "internal.h"

enum {
    BARE_LIST_FORMAT = 1,
    GOVERNANCE_FORMAT = 2
};

hermes_status governance_save(struct node *node, const struct admins *admins, const struct ballot *new_ballot)
{
    AUTO_BUFFER struct hermes_buffer encoded = {0};

    hermes_write_u8(&encoded, GOVERNANCE_FORMAT);
    hermes_write_field32(&encoded, admins->envelope.encoded);
    for (enum ballot_scope scope = 0; scope < BALLOT_SCOPES; scope++) {
        const struct ballot *ballot = new_ballot && new_ballot->scope == scope ? new_ballot : node->ballots[scope];
        hermes_write_field16(&encoded, ballot ? ballot->envelope.encoded : NO_BYTES);
    }
    TRY(hermes_buffer_status(&encoded));
    return timed_save(node, NULL, hermes_buffer_bytes(&encoded));
}

static hermes_status read_ballots(struct node *node, struct hermes_reader *in)
{
    for (enum ballot_scope scope = 0; scope < BALLOT_SCOPES; scope++) {
        struct hermes_bytes encoded = hermes_read_field16(in);
        if (encoded.size > 0)
            TRY(ballot_parse(&node->ballots[scope], &node->root, encoded));
    }
    return hermes_reader_end(in, "the stored admin list");
}

hermes_status node_load_admins(struct node *node, struct hermes_bytes saved)
{
    struct hermes_reader in = hermes_reader_of(saved);
    unsigned format = hermes_read_u8(&in);

    REQUIRE(!node->admins, HERMES_ERR_EXISTS, "the admin list is loaded already");
    REQUIRE(format <= GOVERNANCE_FORMAT, HERMES_ERR_VERSION,
            "the stored admin list has format %u, which needs a later release", format);
    TRY(admins_parse(&node->admins, &node->root, format == BARE_LIST_FORMAT ? saved : hermes_read_field32(&in)));
    node->io.publish_admins(node->io.context, node->admins);
    return format == BARE_LIST_FORMAT ? HERMES_OK : read_ballots(node, &in);
}

hermes_status handle_ballot(struct node *node, struct request *request)
{
    AUTO(ballot_release) struct ballot *ballot = NULL;

    TRY(ballot_parse(&ballot, &node->root, hermes_read_rest(&request->in)));
    TRY_IN(ballot_vouch(ballot, node->admins), "the ballot is refused");

    struct ballot **held = &node->ballots[ballot->scope];
    if (!*held || ballot->envelope.stamp.version > (*held)->envelope.stamp.version) {
        IGNORE(governance_save(node, node->admins, ballot)); /* or one full disk could hold up a revocation */
        ballot_release(*held);
        *held = TAKE(ballot);
    }
    write_bytes(request->reply, (*held)->envelope.encoded);
    return HERMES_OK;
}
