#include "admin/import.h"

#include <string.h>

#include <client/client.h>
#include <hermes/clock.h>

#include "admin/clients.h"
#include "admin/reshare.h"
#include "admin/sync.h"

struct shares {
    struct share *at[INDEX_MAX + 1];
    struct hermes_buffer commitments;
};

static void shares_clear(struct shares *shares)
{
    for (size_t i = 0; i < COUNT_OF(shares->at); i++)
        share_release(shares->at[i]);
    hermes_buffer_free(&shares->commitments);
}

struct receipts {
    bool overtaken; /* the nodes have reshared to the roster by themselves, from shares that they still had */
    size_t count;
    struct ack acks[INDEX_MAX];
    uint8_t proofs[INDEX_MAX][PROOF_MAX_SIZE];
};

static hermes_status on_ack(void *context, __attribute__((unused)) struct peer *peer, void *subject,
                            struct hermes_bytes bytes)
{
    struct receipts *receipts = context;
    const struct member *member = subject;
    struct ack ack;

    hermes_status status = ack_reply_parse(&ack, bytes);
    receipts->overtaken |= status == HERMES_ERR_STALE;
    TRY(status);
    REQUIRE(ack.index == member->index && ack.proof.size > 0 && ack.proof.size <= PROOF_MAX_SIZE, HERMES_ERR_MALFORMED,
            "its receipt for the share is malformed");
    ack.proof.data = memcpy(receipts->proofs[receipts->count], ack.proof.data, ack.proof.size);
    receipts->acks[receipts->count++] = ack;
    return HERMES_OK;
}

static hermes_status send_shares(struct receipts *receipts, struct cluster *cluster, const struct roster *roster,
                                 const struct header *header, const struct shares *shares)
{
    for (struct member *member = roster->members; member < roster->members + roster->count; member++) {
        AUTO_BUFFER struct hermes_buffer request = {.secret = true};
        import_request_write(&request, header, hermes_buffer_bytes(&shares->commitments), shares->at[member->index]);
        TRY(peer_queue(cluster_peer(cluster, member), member, &request));
    }
    return peers_run(&cluster->peers, on_ack, receipts);
}

static hermes_status certify(struct cluster *cluster, struct key *key, const struct scheme *scheme,
                             const struct shares *shares)
{
    const struct header header = header_of_split(key->roster, hermes_unix_time());
    const struct seats seats = seats_of_split(key->roster);
    AUTO(certificate_release) struct certificate *certificate = NULL;
    AUTO_FREE struct receipts *receipts = calloc(1, sizeof *receipts);

    REQUIRE_MEMORY(receipts);
    TRY(send_shares(receipts, cluster, key->roster, &header, shares));
    if (receipts->overtaken)
        return HERMES_OK;
    REQUIRE(receipts->count == key->roster->count, HERMES_ERR_UNREACHABLE,
            "only %zu of %zu nodes have stored their share%s; mend that, and run the command again", receipts->count,
            key->roster->count, describe_trouble(cluster, key->roster).text);
    TRY(certificate_build(&certificate, &header, &seats, hermes_buffer_bytes(&shares->commitments), receipts->acks,
                          receipts->count));
    TRY_IN(certificate_verify(certificate, key->roster, scheme), "the nodes' shares fail their test");
    if (!key_is_settled(key))
        key_set_floor(key, certificate, key->roster);
    return HERMES_OK;
}

hermes_status import_key(struct cluster *cluster, struct key *key, const struct roster *draft,
                         const struct private_key *private_key)
{
    AUTO(scheme_release) struct scheme *scheme = NULL;
    CLEANUP(shares_clear) struct shares shares = {0};
    const struct key_set keys = {1, &key};

    TRY(scheme_new(&scheme, &draft->params));
    TRY_IN(share_split(shares.at, &shares.commitments, scheme, private_key->secrets, private_key->secret_count,
                       (struct sharing_shape){roster_indices(draft), draft->threshold}),
           "cannot split this key");

    if (!key->policy || key_is_deleted(key))
        TRY(policy_reset(cluster, key));
    TRY(cluster_sign_roster(cluster, key, draft));
    TRY(cluster_save(cluster));
    TRY(sync_commit(cluster, &keys));
    TRY(quorum_require_stored(cluster, key, REACH_ALL));
    TRY(certify(cluster, key, scheme, &shares));

    /* Until the certificate is out, another split under this name would take the key for an abandoned one. */
    TRY(reshare_commit(cluster, &keys));
    return reshare_await(cluster, &keys);
}

hermes_status key_file_for(struct key_file **out, const struct cluster *cluster, const struct key *key,
                           struct key_file draft)
{
    draft.root = cluster->folder.records.root;
    draft.membership = (struct membership){cluster->folder.records.admins, key->roster,
                                           key_is_settled(key) ? NULL : key->floor_roster};
    TRY(key_file_new(out, &draft));
    if (key_file_resolve(*out) != HERMES_OK)
        cli_warn("%s", hermes_error_message());
    return HERMES_OK;
}

hermes_status import_test(const struct cluster *cluster, const struct key *key)
{
    AUTO(client_pool_free) struct client_pool *pool = NULL;
    AUTO(client_key_release) struct client_key *client_key = NULL;
    AUTO(key_file_free) struct key_file *file = NULL;
    uint32_t timeout_ms = cluster->options->timeout_ms;
    uint8_t digest[DIGEST_MAX_SIZE];
    uint8_t signature[KEY_MAX_SIZE];

    TRY(key_file_for(&file, cluster, key,
                     (struct key_file){.client = "admin",
                                       .identity = cluster->identity,
                                       .permissions = ALLOW_SIGN,
                                       .deadline_ms = timeout_ms < DEADLINE_MAX_MS ? timeout_ms : DEADLINE_MAX_MS}));
    TRY(client_pool_new(&pool, NULL));
    TRY(client_key_new(&client_key, pool, TAKE(file)));

    /* A random digest is that of no message, and the client releases only a signature that verifies. */
    randombytes_buf(digest, sizeof digest);
    const struct operation operation = sha256_signing(key->roster->params.type, digest);
    TRY_IN(client_sign(client_key, &operation, signature, NULL), "the test signature failed");
    return HERMES_OK;
}
