/* OpenSSL at its cheapest: X25519, pinned Ed25519 certificates with no chain to build, a session cache in the server
 * rather than tickets to decrypt, no framing of messages and no close_notify. */
#include <openssl/err.h>
#include <openssl/ssl.h>

#include "bench.h"

struct tls_end {
    SSL_CTX *context;
    SSL *ssl; /* NULL for plain TCP */
    uint8_t *message;
    size_t sent, received;
    bool early;
};

struct tls_pair {
    struct pair pair;
    struct tls_end client, server;
    BIO_METHOD *method;
    SSL_SESSION *session;
    bool resumes, early, offered, needs_ticket;
};

static struct tls_pair *own(const struct end *end)
{
    return (struct tls_pair *)end->pair;
}

static int bio_write(BIO *bio, const char *data, size_t size, size_t *written)
{
    BIO_clear_retry_flags(bio);
    if ((*written = wire_send(BIO_get_data(bio), data, size)) == 0)
        BIO_set_retry_write(bio);
    return *written > 0;
}

static int bio_read(BIO *bio, char *data, size_t size, size_t *got)
{
    BIO_clear_retry_flags(bio);
    if ((*got = wire_receive(BIO_get_data(bio), data, size)) == 0)
        BIO_set_retry_read(bio);
    return *got > 0;
}

static long bio_control(__attribute__((unused)) BIO *bio, int command, __attribute__((unused)) long number,
                        __attribute__((unused)) void *pointer)
{
    return command == BIO_CTRL_FLUSH;
}

static void attach(struct end *end, struct tls_end *tls)
{
    if (!tls->context)
        return;

    BIO *bio = BIO_new(own(end)->method);
    tls->ssl = SSL_new(tls->context);
    INSIST(bio && tls->ssl);
    BIO_set_data(bio, &end->wire);
    SSL_set_bio(tls->ssl, bio, bio);
    SSL_set_app_data(tls->ssl, own(end));
}

static void detach(struct tls_end *tls)
{
    if (tls->ssl)
        SSL_set_shutdown(tls->ssl, SSL_SENT_SHUTDOWN | SSL_RECEIVED_SHUTDOWN);
    SSL_free(TAKE(tls->ssl));
}

static void check_errors(void)
{
    if (ERR_peek_error() == 0)
        return;
    ERR_print_errors_fp(stderr);
    exit(1);
}

/* These two are true once the whole message has passed. */
static bool write_message(struct end *end, struct tls_end *tls, const uint8_t *message)
{
    size_t size = end->pair->payload.size;

    for (size_t moved = 1; moved > 0 && tls->sent < size; tls->sent += moved) {
        if (!tls->ssl)
            moved = wire_send(&end->wire, message + tls->sent, size - tls->sent);
        else if (!SSL_write_ex(tls->ssl, message + tls->sent, size - tls->sent, &moved))
            moved = 0;
    }
    check_errors();
    return tls->sent == size;
}

static bool read_message(struct end *end, struct tls_end *tls)
{
    size_t size = end->pair->payload.size;

    for (size_t moved = 1; moved > 0 && tls->received < size; tls->received += moved) {
        uint8_t *space = tls->message + tls->received;
        if (!tls->ssl)
            moved = wire_receive(&end->wire, space, size - tls->received);
        else if (!SSL_read_ex(tls->ssl, space, size - tls->received, &moved))
            moved = 0;
    }
    check_errors();
    return tls->received == size;
}

static void server_open(struct end *end)
{
    struct tls_end *tls = &own(end)->server;

    attach(end, tls);
    tls->early = own(end)->early;
    if (tls->ssl)
        SSL_set_accept_state(tls->ssl);
}

static bool server_pump(struct end *end)
{
    struct tls_end *tls = &own(end)->server;

    while (tls->early) {
        size_t moved = 0;
        int result = SSL_read_early_data(tls->ssl, tls->message, end->pair->payload.size, &moved);
        check_errors();
        if (result == SSL_READ_EARLY_DATA_ERROR)
            return false;
        tls->early = result == SSL_READ_EARLY_DATA_SUCCESS;
        INSIST(moved == 0 || SSL_write_early_data(tls->ssl, tls->message, moved, &moved));
    }
    if (read_message(end, tls) && write_message(end, tls, tls->message))
        tls->received = tls->sent = 0;
    return false;
}

static void server_close(struct end *end)
{
    detach(&own(end)->server);
}

static void ask(struct pair *common)
{
    struct tls_pair *pair = (struct tls_pair *)common;

    pair->client.sent = pair->client.received = 0;
}

static void client_open(struct end *end)
{
    struct tls_pair *pair = own(end);
    struct tls_end *tls = &pair->client;

    attach(end, tls);
    if (!tls->ssl)
        return;
    SSL_set_connect_state(tls->ssl);
    INSIST(!pair->session || SSL_set_session(tls->ssl, pair->session));
    pair->offered = pair->session != NULL;
    pair->needs_ticket =
        pair->resumes && (!pair->session || SSL_SESSION_get_protocol_version(pair->session) == TLS1_3_VERSION);
    INSIST(!pair->early || !pair->offered ||
           SSL_write_early_data(tls->ssl, end->pair->payload.data, end->pair->payload.size, &tls->sent));
}

/* The ticket for the next connection may come after the response. */
static bool client_pump(struct end *end)
{
    struct tls_pair *pair = own(end);
    struct tls_end *tls = &pair->client;

    if (pair->early && !SSL_is_init_finished(tls->ssl) && SSL_do_handshake(tls->ssl) != 1)
        return false;
    if (tls->received < end->pair->payload.size) {
        if (!write_message(end, tls, end->pair->payload.data) || !read_message(end, tls))
            return false;
        end->pair->answered_us = wall_us();
    }
    if (pair->needs_ticket)
        SSL_read(tls->ssl, tls->message, 1);
    return !pair->needs_ticket;
}

static void client_close(struct end *end)
{
    struct tls_pair *pair = own(end);
    SSL *ssl = pair->client.ssl;

    INSIST(!pair->offered || SSL_session_reused(ssl));
    INSIST(!pair->offered || !pair->early || SSL_get_early_data_status(ssl) == SSL_EARLY_DATA_ACCEPTED);
    detach(&pair->client);
}

static int keep_session(SSL *ssl, SSL_SESSION *session)
{
    struct tls_pair *pair = SSL_get_app_data(ssl);

    SSL_SESSION_free(pair->session);
    pair->session = session;
    pair->needs_ticket = false;
    return 1;
}

static int is_pinned(X509_STORE_CTX *store, void *pinned)
{
    return X509_cmp(X509_STORE_CTX_get0_cert(store), pinned) == 0;
}

static SSL_CTX *make_context(int version, X509 **certificate)
{
    SSL_CTX *context = SSL_CTX_new(TLS_method());
    EVP_PKEY *key = EVP_PKEY_Q_keygen(NULL, NULL, "ED25519");
    X509 *own_certificate = *certificate = X509_new();

    INSIST(context && key && own_certificate && X509_gmtime_adj(X509_getm_notBefore(own_certificate), 0) &&
           X509_gmtime_adj(X509_getm_notAfter(own_certificate), 86400) && X509_set_pubkey(own_certificate, key) &&
           X509_sign(own_certificate, key, NULL));
    INSIST(SSL_CTX_use_certificate(context, own_certificate) && SSL_CTX_use_PrivateKey(context, key) &&
           SSL_CTX_set_min_proto_version(context, version) && SSL_CTX_set_max_proto_version(context, version) &&
           SSL_CTX_set1_groups_list(context, "X25519") && SSL_CTX_set1_sigalgs_list(context, "ed25519") &&
           SSL_CTX_set_ciphersuites(context, "TLS_AES_256_GCM_SHA384") &&
           SSL_CTX_set_cipher_list(context, "ECDHE-ECDSA-AES256-GCM-SHA384"));
    SSL_CTX_set_options(context, SSL_OP_NO_TICKET);
    SSL_CTX_set_mode(context, SSL_MODE_NO_AUTO_CHAIN);
    SSL_CTX_set_read_ahead(context, true);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
    return context;
}

static void set_up(struct tls_pair *pair, int version, bool for_middleboxes)
{
    X509 *client_certificate, *server_certificate;
    SSL_CTX *client = pair->client.context = make_context(version, &client_certificate);
    SSL_CTX *server = pair->server.context = make_context(version, &server_certificate);

    SSL_CTX_clear_options(client, for_middleboxes ? 0 : SSL_OP_ENABLE_MIDDLEBOX_COMPAT);
    SSL_CTX_clear_options(server, for_middleboxes ? 0 : SSL_OP_ENABLE_MIDDLEBOX_COMPAT);
    SSL_CTX_set_cert_verify_callback(client, is_pinned, server_certificate);
    SSL_CTX_set_cert_verify_callback(server, is_pinned, client_certificate);
    SSL_CTX_set_session_id_context(server, (const uint8_t *)"b", 1);
    SSL_CTX_set_num_tickets(server, pair->resumes);
    SSL_CTX_set_max_early_data(server, pair->early ? SSL3_RT_MAX_PLAIN_LENGTH : 0);
    SSL_CTX_set_session_cache_mode(server, pair->resumes ? SSL_SESS_CACHE_SERVER : SSL_SESS_CACHE_OFF);
    SSL_CTX_set_session_cache_mode(client, pair->resumes ? SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL
                                                         : SSL_SESS_CACHE_OFF);
    SSL_CTX_sess_set_new_cb(client, keep_session);
    pair->method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "wire");
    INSIST(pair->method && BIO_meth_set_write_ex(pair->method, bio_write) &&
           BIO_meth_set_read_ex(pair->method, bio_read) && BIO_meth_set_ctrl(pair->method, bio_control));
}

struct pair *tls_pair_new(const char *version, const char *mode, struct hermes_bytes payload)
{
    struct tls_pair *pair = calloc(1, sizeof *pair);

    INSIST(pair && (pair->client.message = malloc(payload.size)) && (pair->server.message = malloc(payload.size)));
    pair->pair = (struct pair){.client = {client_open, client_pump, client_close},
                               .server = {server_open, server_pump, server_close},
                               .ask = ask,
                               .payload = payload,
                               .keeps_open = strcmp(mode, "open") == 0};
    pair->early = strcmp(mode, "early") == 0;
    pair->resumes = pair->early || strcmp(mode, "resumed") == 0;
    if (strcmp(version, "none") != 0)
        set_up(pair, strcmp(version, "1.2") == 0 ? TLS1_2_VERSION : TLS1_3_VERSION, strcmp(version, "1.3-padded") == 0);
    return &pair->pair;
}
