#include "admin/first_sharing.h"

#include <string.h>

#include "admin/clients.h"
#include "admin/reshare.h"
#include "admin/sync.h"

hermes_status first_sharing_announce(struct cluster *cluster, struct managed_key *key, const struct roster *draft)
{
    if (!key->policy || key_is_deleted(key))
        TRY(policy_reset(cluster, key));
    TRY(cluster_sign_roster(cluster, key, draft));
    TRY(cluster_save(cluster));
    TRY(sync_commit(cluster, &(struct key_set){1, &key}));
    return turnout_require_stored(cluster, key, REACH_ALL);
}

hermes_status receipts_add(struct receipts *receipts, const struct member *member, struct ack ack)
{
    REQUIRE(ack.index == member->index && ack.proof.size > 0 && ack.proof.size <= PROOF_MAX_SIZE, HERMES_ERR_MALFORMED,
            "its receipt for the share is malformed");
    ack.proof.data = memcpy(receipts->proofs[receipts->count], ack.proof.data, ack.proof.size);
    receipts->acks[receipts->count++] = ack;
    return HERMES_OK;
}

hermes_status first_sharing_certify(struct cluster *cluster, struct managed_key *key, const struct header *header,
                                    struct hermes_bytes commitments, const struct receipts *receipts)
{
    const struct seats seats = seats_of_split(key->roster);
    AUTO(scheme_release) struct scheme *scheme = NULL;
    AUTO(certificate_release) struct certificate *certificate = NULL;

    REQUIRE(receipts->count == key->roster->count, HERMES_ERR_UNREACHABLE,
            "only %zu of %zu nodes have stored their share%s; mend that, and run the command again", receipts->count,
            key->roster->count, describe_trouble(cluster, key->roster).text);
    TRY(scheme_new(&scheme, &key->roster->params));
    TRY(certificate_build(&certificate, header, &seats, commitments, receipts->acks, receipts->count));
    TRY_IN(certificate_verify(certificate, key->roster, scheme), "the nodes' shares fail their test");
    if (!key_is_settled(key))
        key_set_floor(key, certificate, key->roster);
    return HERMES_OK;
}

/* Until the certificate is out, another split under this name would take the key for an abandoned one. */
hermes_status first_sharing_commit(struct cluster *cluster, struct managed_key *key)
{
    const struct key_set keys = {1, &key};

    TRY(reshare_commit(cluster, &keys));
    return reshare_await(cluster, &keys);
}
