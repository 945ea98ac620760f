#include <sodium.h>

#include "server/server.h"
#include "trust/record.h"

enum {
    CHEAP_ROLLS = 8 /* as many as a source in debt may ask for before it has proved anything */
};

void graphene_server_propose(const struct graphene_server *server, uint8_t sid[GRAPHENE_SID_SIZE], uint32_t *lifetime_s)
{
    do {
        randombytes_buf(sid, GRAPHENE_SID_SIZE);
        sid[0] = (uint8_t)(server->options.instance >> 8);
        sid[1] = (uint8_t)server->options.instance;
    } while (tree_find(&server->sids, sid, compare_sids));
    *lifetime_s = MAX(server->options.lifetime_ms / SECOND_MS, 1);
}

/* Being told to wait is otherwise free, but here anybody could have the key agreement and the look-up for nothing. */
static hermes_status look_up(struct graphene_server *server, const struct graphene_peer *peer)
{
    hermes_status status = server->lookups->fetch(server->options.directory, peer->kid);

    if (status == HERMES_ERR_BUSY)
        graphene_server_charge(server, peer->address);
    return status;
}

/* Leaves *out NULL for a stranger that may come in. */
static hermes_status identify(const struct graphene_record **out, struct graphene_server *server,
                              const struct graphene_peer *peer)
{
    struct graphene_directory *directory = server->options.directory;
    const struct graphene_record *record = directory ? server->lookups->find(directory, peer->kid) : NULL;

    if (!record && server->options.admit_strangers)
        return HERMES_OK;
    REQUIRE(directory, HERMES_ERR_DENIED, "the peer is not known");
    if (!record)
        return look_up(server, peer);
    REQUIRE(same_bytes(record->dh_key, peer->dh_key), HERMES_ERR_DENIED, "the peer names a record that is not its own");
    TRY(server->lookups->check(directory, peer->kid));
    *out = record;
    return HERMES_OK;
}

static hermes_status read_greeting(struct graphene_server *server, struct graphene_noise *noise,
                                   struct hermes_buffer *payload, struct hermes_bytes body)
{
    const struct graphene_server_options *options = &server->options;
    struct hermes_reader in = hermes_reader_of(body);
    uint8_t policy[GRAPHENE_POLICY_SIZE];

    struct hermes_bytes wanted = hermes_read_view(&in, sizeof policy);
    TRY(hermes_reader_status(&in, "the handshake"));
    graphene_policy_encode(policy, options->policy);
    REQUIRE(same_bytes(wanted, ARRAY_BYTES(policy)), HERMES_ERR_VERSION, "the client has another policy");
    TRY(graphene_server_check_room(server));

    server->stats.key_agreements++;
    graphene_schedule_start(noise, options->policy, server->sealer.cipher.type, options->identity,
                            graphene_identity_record(options->identity));
    noise->memo = server->memo;
    return graphene_noise_read_first(noise, payload, in.rest);
}

static hermes_status write_ack(const struct graphene_server *server, struct graphene_noise *noise,
                               struct hermes_buffer *out, const struct graphene_import *import)
{
    AUTO(graphene_dh_free) struct graphene_dh_key *ephemeral = NULL;
    AUTO_BUFFER struct hermes_buffer payload = {0};

    write_bytes(&payload, ARRAY_BYTES(import->sid));
    hermes_write_u32(&payload, import->lifetime_s);
    if (server->signing)
        write_bytes(&payload, server->signing->encoded(import->own_delegation));
    TRY(hermes_buffer_status(&payload));
    TRY(graphene_dh_ephemeral(&ephemeral, noise->s));

    size_t start = graphene_frame_begin(out, FRAME_ACK);
    TRY(graphene_noise_write_second(noise, out, ephemeral, hermes_buffer_bytes(&payload)));
    graphene_frame_end(out, start);
    return hermes_buffer_status(out);
}

static hermes_status shake_hands(struct graphene_session **out, struct graphene_server *server,
                                 const struct hermes_address *from, struct hermes_bytes body, struct hermes_buffer *ack)
{
    const struct graphene_server_options *options = &server->options;
    uint64_t date = clock_date(options->clock);
    AUTO_BUFFER struct hermes_buffer payload = {0};
    CLEANUP(graphene_witness_free) struct graphene_witness offered = {.signing = server->signing};
    AUTO_SECRET struct graphene_handshake *work = hermes_secret_alloc_wipe_on_fork(sizeof *work);
    struct graphene_import import = {0};

    REQUIRE_MEMORY(work);
    TRY(read_greeting(server, &work->noise, &payload, body));
    struct hermes_reader in = hermes_reader_of(hermes_buffer_bytes(&payload));
    struct graphene_peer peer = {hermes_read_view(&in, GRAPHENE_KID_SIZE).data, graphene_noise_peer(&work->noise),
                                 from};
    TRY(hermes_reader_status(&in, "the handshake"));
    TRY(identify(&import.peer, server, &peer));
    if (server->signing)
        TRY(server->signing->accept(&offered.peer, hermes_read_rest(&in), options->policy.sig, import.peer, date));
    TRY(hermes_reader_end(&in, "the handshake"));

    if (server->signing)
        TRY(server->signing->refresh(&server->delegation, options->policy.sig, options->identity, date));
    import.own_delegation = server->delegation;
    import.peer_delegation = offered.peer;
    graphene_server_propose(server, import.sid, &import.lifetime_s);
    import.lifetime_s = graphene_import_lifetime(&import, server->signing, date);
    TRY(write_ack(server, &work->noise, ack, &import));
    graphene_schedule_finish(&import, work);
    return graphene_session_new(out, server, &import, &peer);
}

hermes_status graphene_server_read_pub(struct graphene_session **out, struct graphene_server *server,
                                       const struct hermes_address *from, struct hermes_bytes body,
                                       struct hermes_buffer *ack)
{
    size_t start = ack->size;
    hermes_status status = shake_hands(out, server, from, body, ack);

    hermes_secret_wipe_stack();
    if (status != HERMES_OK)
        hermes_buffer_truncate(ack, start);
    return status;
}

hermes_status graphene_link_import(struct graphene_link *link, const struct graphene_import *import,
                                   struct graphene_session **out)
{
    struct graphene_server *server = link->server;
    struct graphene_import trusted = *import;
    struct graphene_session *session = NULL;

    TRY(graphene_import_check(import, server->options.policy));
    if (server->options.directory) {
        TRY(server->lookups->check(server->options.directory, import->peer->kid));
        trusted.peer = server->lookups->find(server->options.directory, import->peer->kid);
    }
    TRY(graphene_server_check_room(server));
    TRY(graphene_session_new(&session, server, &trusted,
                             &(struct graphene_peer){import->peer->kid, import->peer->dh_key, &link->address}));
    if (out)
        *out = session;
    return HERMES_OK;
}

struct recon_keys {
    uint8_t session[GRAPHENE_SESSION_KEY_SIZE], link[GRAPHENE_SESSION_KEY_SIZE];
    struct graphene_link_keys seal;
};

static void recon_keys_wipe(struct recon_keys *keys)
{
    sodium_memzero(keys, sizeof *keys);
}

static hermes_status check_resumable(struct graphene_server *server, const struct graphene_session *session)
{
    REQUIRE(!graphene_session_verdict(session, server_uptime(server)), HERMES_ERR_NOT_FOUND, "the session is over");
    if (session->record && server->options.directory)
        TRY(server->lookups->check(server->options.directory, session->kid));
    return session->queue == SESSIONS_PENDING ? graphene_server_check_room(server) : HERMES_OK;
}

/* The tag is tried on a copy of the key, and nothing changes until it fits. */
hermes_status graphene_server_read_recon(struct graphene_session **out, struct graphene_server *server,
                                         const struct graphene_route *route, const struct graphene_frame *frame,
                                         struct hermes_buffer *ack)
{
    CLEANUP(recon_keys_wipe) struct recon_keys keys;
    const struct graphene_cipher_type *cipher = server->sealer.cipher.type;
    struct hermes_reader in = hermes_reader_of(frame->body);
    uint8_t answer[RECON_ACK_SIZE];
    uint8_t tag[GRAPHENE_TAG_SIZE];

    REQUIRE(frame->body.size == RECON_SIZE, HERMES_ERR_MALFORMED, "a RECON has the wrong length");
    const uint8_t *fields = in.rest.data;
    struct graphene_session *session =
        graphene_server_find_session(server, hermes_read_view(&in, GRAPHENE_SID_SIZE).data);
    uint32_t generation = hermes_read_u32(&in);
    uint32_t done = hermes_read_u32(&in);
    REQUIRE(!session || generation > session->generation, HERMES_ERR_EXISTS, "a RECON is repeated");
    REQUIRE(session && session->key && done >= session->floor && done - session->floor <= GRAPHENE_WINDOW,
            HERMES_ERR_NOT_FOUND, "there is no such session");

    if (done - session->floor > CHEAP_ROLLS)
        TRY(graphene_server_check_source(server, route->from));
    memcpy(keys.session, session->key, sizeof keys.session);
    graphene_schedule_roll(keys.session, done - session->floor);
    graphene_schedule_link_key(keys.link, keys.session, fields);
    graphene_schedule_client(tag, keys.seal.receive, cipher, keys.link);
    REQUIRE(sodium_memcmp(tag, fields + RECON_FIELDS_SIZE, sizeof tag) == 0, HERMES_ERR_NOT_FOUND,
            "a RECON has the wrong tag");
    TRY(check_resumable(server, session));

    struct graphene_seal_state seal;
    TRY(graphene_seal_begin(&seal));
    randombytes_buf(answer, LINK_NONCE_SIZE);
    graphene_schedule_server(answer + LINK_NONCE_SIZE, keys.seal.send, cipher, keys.link, answer);
    graphene_frame_write(ack, FRAME_RECON_ACK, GRAPHENE_PARTS(ARRAY_BYTES(answer)));
    *seal.keys = keys.seal;

    graphene_session_attach(session, route);
    session->seal = seal;
    session->generation = generation;
    memcpy(session->key, keys.session, sizeof keys.session);
    if (server->options.single_link)
        hermes_secret_free(TAKE(session->key));
    graphene_session_raise_floor(session, done);
    *out = session;
    return HERMES_OK;
}
