#include "admin/import.h"

#include <client/client.h>
#include <hermes/clock.h>

#include "admin/first_sharing.h"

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

struct answers {
    bool overtaken; /* the nodes have reshared to the roster by themselves, from shares that they still had */
    struct receipts receipts;
};

static hermes_status on_ack(void *context, __attribute__((unused)) struct peer *peer, void *member,
                            struct hermes_bytes bytes)
{
    struct answers *answers = context;
    struct ack ack;

    hermes_status status = ack_reply_parse(&ack, bytes);
    answers->overtaken |= status == HERMES_ERR_STALE;
    TRY(status);
    return receipts_add(&answers->receipts, member, ack);
}

static hermes_status send_shares(struct cluster *cluster, struct managed_key *key, const struct shares *shares)
{
    const struct roster *roster = key->roster;
    const struct header header = header_of_split(roster, hermes_unix_time());
    const struct hermes_bytes commitments = hermes_buffer_bytes(&shares->commitments);
    AUTO_FREE struct answers *answers = calloc(1, sizeof *answers);

    REQUIRE_MEMORY(answers);
    for (struct member *member = roster->members; member < roster->members + roster->count; member++) {
        AUTO_BUFFER struct hermes_buffer request = {.secret = true};
        import_request_write(&request, &header, commitments, shares->at[member->index]);
        TRY(peer_queue(cluster_peer(cluster, member), member, &request));
    }
    TRY(peers_run(&cluster->peers, on_ack, answers));
    if (answers->overtaken)
        return HERMES_OK;
    return first_sharing_certify(cluster, key, &header, commitments, &answers->receipts);
}

hermes_status import_key(struct cluster *cluster, struct managed_key *key, const struct roster *draft,
                         const struct private_key *private_key)
{
    AUTO(scheme_release) struct scheme *scheme = NULL;
    CLEANUP(shares_clear) struct shares shares = {0};

    TRY(scheme_new(&scheme, &draft->params));
    TRY_IN(share_split(shares.at, &shares.commitments, scheme, private_key->secrets, private_key->secret_count,
                       (struct sharing_shape){roster_indices(draft), draft->threshold}),
           "cannot split this key");

    TRY(first_sharing_announce(cluster, key, draft));
    TRY(send_shares(cluster, key, &shares));
    return first_sharing_commit(cluster, key);
}

hermes_status key_file_for(struct key_file **out, const struct cluster *cluster, const struct managed_key *key,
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

hermes_status import_test(const struct cluster *cluster, const struct managed_key *key)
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
    const struct operation operation =
        operation_for_digest(&key->roster->params, HASH_SHA256, HERMES_BYTES(digest, hash_size(HASH_SHA256)));
    TRY_IN(client_sign(client_key, &operation, signature, NULL), "the test signature failed");
    return HERMES_OK;
}
