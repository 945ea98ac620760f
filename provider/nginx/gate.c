/* nginx takes a paused ASYNC job for an error, and its callbacks do not fit on a job's 32 KiB of stack. But any
 * handshake can stop at a write, as it does when the socket is full. So the gate refuses two writes:
 *
 *   nginx, on its own stack   the client's hello: server name, certificate, session, stapling, ALPN
 *   -- the Certificate message is refused, and nginx returns to its event loop --
 *   a job                     the signature, and the pause while the nodes make it
 *   -- the signed message is refused, and the job ends --
 *   nginx, on its own stack   the rest: the client's certificate, tickets, early data
 *
 * Handshakes with an ordinary key, and resumed ones, never meet the gate. */
#include "gate.h"

#include <openssl/async.h>

#include "jobs.h"
#include "loader.h"

typedef void info_callback(const SSL *ssl, int where, int value);

/* States go by their names, because OpenSSL 3.2 has changed their numbers and kept the library's name. */
#define SERVER_HELLO "TWSH"
#define ENCRYPTED_EXTENSIONS "TWEE"
#define CERTIFICATE_REQUEST "TWCR"
#define CERTIFICATE_VERIFY "TWSCV"
#define SERVER_KEY_EXCHANGE "TWSKE"

static int earlier_callback_index = -1;

static bool is_at(const SSL *ssl, const char *message)
{
    return strcmp(SSL_state_string(ssl), message) == 0;
}

/* Asking for a read spares nginx from watching the socket for room, which is not what is missing. */
static long refuse(BIO *output)
{
    BIO_clear_retry_flags(output);
    BIO_set_retry_read(output);
    return -1;
}

static long on_output(BIO *output, int operation, UNUSED const char *data, UNUSED size_t size, UNUSED int command,
                      UNUSED long number, int proceed, UNUSED size_t *done)
{
    if (operation != BIO_CB_WRITE || ERR_peek_error() != 0) /* what follows an error is its alert */
        return proceed;

    struct handshake *handshake = (struct handshake *)BIO_get_callback_arg(output);
    const SSL *ssl = handshake->connection->ssl->connection;
    bool is_in_job = ASYNC_get_current_job() != NULL;

    if (is_at(ssl, CERTIFICATE_VERIFY) || is_at(ssl, SERVER_KEY_EXCHANGE)) {
        handshake->is_signed = true;
        BIO_set_callback_ex(output, NULL);
        return is_in_job ? refuse(output) : proceed;
    }
    if (is_in_job || is_at(ssl, CERTIFICATE_REQUEST))
        return proceed;
    jobs_enqueue(handshake);
    return refuse(output);
}

static long note_pushed(BIO *socket, int operation, const char *pushed, UNUSED size_t size, int command,
                        UNUSED long number, int proceed, UNUSED size_t *done)
{
    if (operation == BIO_CB_CTRL && command == BIO_CTRL_PUSH)
        *(const char **)BIO_get_callback_arg(socket) = pushed;
    return proceed;
}

/* A handshake writes to a buffer in front of the socket, which SSL_get_wbio skips. Setting the same socket again makes
 * OpenSSL push the buffer on it anew, and the socket is told what was pushed. */
static BIO *find_output(SSL *ssl)
{
    BIO *socket = SSL_get_wbio(ssl);
    BIO *output = NULL;

    if (BIO_get_callback_ex(socket) || !BIO_up_ref(socket)) /* the callback would be another module's */
        return NULL;
    BIO_set_callback_ex(socket, note_pushed);
    BIO_set_callback_arg(socket, (char *)&output);
    SSL_set0_wbio(ssl, socket);
    BIO_set_callback_ex(socket, NULL);
    BIO_set_callback_arg(socket, NULL);
    return output;
}

static void on_connection_freed(void *handshake)
{
    jobs_dequeue(handshake);
}

/* A handshake that gets no gate blocks the worker, as it would without the module. */
static void set_gate(ngx_connection_t *connection)
{
    BIO *output = find_output(connection->ssl->connection);
    ngx_pool_cleanup_t *cleanup = output ? ngx_pool_cleanup_add(connection->pool, sizeof(struct handshake)) : NULL;

    if (!cleanup)
        return;
    *(struct handshake *)cleanup->data = (struct handshake){.connection = connection};
    cleanup->handler = on_connection_freed;
    BIO_set_callback_arg(output, cleanup->data);
    BIO_set_callback_ex(output, on_output);
}

/* True once in a handshake at most, when the key is chosen and no hello can be retried any more. */
static bool is_about_to_sign(const SSL *ssl)
{
    const char *written = SSL_version(ssl) == TLS1_3_VERSION ? ENCRYPTED_EXTENSIONS : SERVER_HELLO;

    return is_at(ssl, written) && !SSL_session_reused(ssl) && loader_is_split_key(SSL_get_privatekey(ssl)) &&
           SSL_CIPHER_get_kx_nid(SSL_get_pending_cipher(ssl)) != NID_kx_rsa;
}

static void on_progress(const SSL *ssl, int where, int value)
{
    info_callback *earlier = (info_callback *)SSL_CTX_get_ex_data(SSL_get_SSL_CTX(ssl), earlier_callback_index);

    if (earlier)
        earlier(ssl, where, value);
    if (where != SSL_CB_ACCEPT_LOOP || !is_about_to_sign(ssl))
        return;

    /* QUIC drives its handshakes by other means than ngx_ssl_handshake. */
    ngx_connection_t *connection = ngx_ssl_get_connection(ssl);
    if (connection->type == SOCK_STREAM && !connection->ssl->handshaked && jobs_can_run())
        set_gate(connection);
}

ngx_int_t gate_install(const ngx_ssl_t *ssl)
{
    info_callback *earlier = SSL_CTX_get_info_callback(ssl->ctx);

    if (earlier == on_progress)
        return NGX_OK;
    if (earlier_callback_index < 0)
        earlier_callback_index = SSL_CTX_get_ex_new_index(0, NULL, NULL, NULL, NULL);
    if (earlier_callback_index < 0 || !SSL_CTX_set_ex_data(ssl->ctx, earlier_callback_index, (void *)earlier)) {
        ngx_ssl_error(NGX_LOG_EMERG, ssl->log, 0, (char *)"hermes: SSL_CTX_set_ex_data() failed");
        return NGX_ERROR;
    }
    SSL_CTX_set_info_callback(ssl->ctx, on_progress);
    return NGX_OK;
}
