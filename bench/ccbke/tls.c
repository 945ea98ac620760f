/* Mutual TLS 1.3 at its cheapest: X25519, pinned Ed25519 certificates with no chain to verify, no tickets, no
 * compatibility records, and one read for each flight. The client stops once it has sent its Finished. */
#include <errno.h>
#include <event2/listener.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include "fleet.h"

struct peer {
    SSL *ssl;
    struct event *event;
};

static SSL_CTX *client_context, *server_context;
static struct peer *clients;
static size_t unfinished;

static int is_pinned(X509_STORE_CTX *store, void *pinned)
{
    return EVP_PKEY_eq(X509_get0_pubkey(X509_STORE_CTX_get0_cert(store)), X509_get0_pubkey(pinned)) == 1;
}

static SSL_CTX *new_context(const char *name)
{
    EVP_PKEY *key = EVP_PKEY_Q_keygen(NULL, NULL, "ED25519");
    X509 *certificate = X509_new();
    X509_NAME *subject = X509_NAME_new();
    SSL_CTX *context = SSL_CTX_new(TLS_method());

    INSIST(key && certificate && subject && context);
    INSIST(X509_NAME_add_entry_by_txt(subject, "CN", MBSTRING_ASC, (const uint8_t *)name, -1, -1, 0) &&
           X509_set_subject_name(certificate, subject) && X509_set_issuer_name(certificate, subject) &&
           X509_gmtime_adj(X509_getm_notBefore(certificate), 0) &&
           X509_gmtime_adj(X509_getm_notAfter(certificate), 3600) && X509_set_pubkey(certificate, key) &&
           X509_sign(certificate, key, NULL));
    INSIST(SSL_CTX_use_cert_and_key(context, certificate, key, NULL, 1) &&
           SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) && SSL_CTX_set1_groups_list(context, "X25519") &&
           SSL_CTX_set1_sigalgs_list(context, "ed25519") &&
           SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256") && SSL_CTX_set_num_tickets(context, 0));
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
    SSL_CTX_clear_options(context, SSL_OP_ENABLE_MIDDLEBOX_COMPAT);
    SSL_CTX_set_options(context, SSL_OP_NO_TICKET);
    SSL_CTX_set_mode(context, SSL_MODE_NO_AUTO_CHAIN | SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_read_ahead(context, 1);
    X509_NAME_free(subject);
    X509_free(certificate);
    EVP_PKEY_free(key);
    return context;
}

void tls_prepare(void)
{
    client_context = new_context("controller");
    server_context = new_context("node");
    SSL_CTX_set_cert_verify_callback(client_context, is_pinned, SSL_CTX_get0_certificate(server_context));
    SSL_CTX_set_cert_verify_callback(server_context, is_pinned, SSL_CTX_get0_certificate(client_context));
}

static void peer_start(struct peer *peer, SSL_CTX *context, struct event_base *base, int fd, event_callback_fn readable)
{
    peer->ssl = SSL_new(context);
    peer->event = event_new(base, fd, EV_READ | EV_PERSIST, readable, peer);
    INSIST(peer->ssl && peer->event && SSL_set_fd(peer->ssl, fd) && event_add(peer->event, NULL) == 0 &&
           setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0);
}

static void peer_end(struct peer *peer)
{
    int fd = event_get_fd(peer->event);

    event_free(peer->event);
    SSL_free(peer->ssl);
    close(fd);
}

static void serve(int fd, short events, void *context)
{
    struct peer *peer = context;
    char byte;

    (void)fd, (void)events;
    if (SSL_get_error(peer->ssl, SSL_read(peer->ssl, &byte, 1)) == SSL_ERROR_WANT_READ)
        return;
    INSIST(SSL_get0_peer_certificate(peer->ssl) && SSL_get_verify_result(peer->ssl) == X509_V_OK);
    ERR_clear_error();
    peer_end(peer);
    free(peer);
}

static void on_accept(struct evconnlistener *listener, int fd, struct sockaddr *from, int size, void *context)
{
    struct peer *peer = malloc(sizeof *peer);

    (void)from, (void)size, (void)context;
    INSIST(peer);
    peer_start(peer, server_context, evconnlistener_get_base(listener), fd, serve);
    SSL_set_accept_state(peer->ssl);
}

void tls_listen(struct event_base *base, struct hermes_address *address)
{
    socklen_t size = hermes_address_size(address);
    struct evconnlistener *listener = evconnlistener_new_bind(base, on_accept, NULL, 0, -1, &address->any, (int)size);

    INSIST(listener && getsockname(evconnlistener_get_fd(listener), &address->any, &size) == 0);
}

static void shake_hands(int fd, short events, void *context)
{
    struct peer *peer = context;

    (void)fd, (void)events;
    INSIST(!SSL_is_init_finished(peer->ssl));
    int result = SSL_connect(peer->ssl);
    INSIST(result == 1 || SSL_get_error(peer->ssl, result) == SSL_ERROR_WANT_READ);
    unfinished -= result == 1;
}

void tls_connect_all(const struct fleet *fleet)
{
    clients = calloc(fleet->count, sizeof *clients);
    INSIST(clients);
    unfinished = fleet->count;
    for (size_t i = 0; i < fleet->count; i++) {
        const struct hermes_address *to = &fleet->nodes[i].tls_address;
        int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
        INSIST(fd >= 0 && (connect(fd, &to->any, hermes_address_size(to)) == 0 || errno == EINPROGRESS));
        peer_start(&clients[i], client_context, fleet->base, fd, shake_hands);
        shake_hands(fd, 0, &clients[i]);
    }
    fleet_wait(fleet, &unfinished);
}

void tls_hang_up(const struct fleet *fleet)
{
    for (size_t i = 0; i < fleet->count; i++)
        peer_end(&clients[i]);
    free(clients);
}
