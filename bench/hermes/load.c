/* bench_load https|imaps|smtp PORT CLIENTS SECONDS: each client makes one connection after another to a loopback port,
 * with a full handshake of TLS 1.3 and X25519. A connection is served if the server gives the right answer inside TLS.
 * When the time is up, those under way are finished, so none is left out of the count or left with the server.
 * Prints the counts as JSON, with the seconds until the last was served. */
#include <event2/event.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>

#include <hermes/cli.h>
#include <hermes/clock.h>

#include "loopback.h"
#include "measure.h"

enum {
    THREADS = 2, /* one could be slower than the server */
    HEARD_MAX_SIZE = 4096,
    PATIENCE_S = 20,
};

struct exchange {
    const char *request, *answer;
};

struct protocol {
    const char *name;
    struct exchange in_clear[4]; /* SMTP's, up to the first without an answer */
    struct exchange in_tls;
};

static const struct protocol PROTOCOLS[] = {
    {.name = "https", .in_tls = {"GET / HTTP/1.0\r\nHost: localhost\r\n\r\n", " 200 OK\r\n"}},
    {.name = "imaps", .in_tls = {"a LOGOUT\r\n", "\r\na OK "}},
    {.name = "smtp",
     .in_clear = {{"", "220 "}, {"EHLO client.hermes.test\r\n", "250 "}, {"STARTTLS\r\n", "220 "}},
     .in_tls = {"QUIT\r\n", "221 "}},
};

struct load {
    const struct protocol *protocol;
    struct sockaddr_in server;
    SSL_CTX *settings;
    uint64_t stop_us;
    atomic_ulong served, failed;
    _Atomic uint64_t last_served_us;
};

enum outcome {
    WANTS_READ,
    WANTS_WRITE,
    DONE,
    FAILED,
};

struct client {
    struct load *load;
    struct event_base *base;
    int fd;
    SSL *tls;
    const struct exchange *in_clear;
    bool asked;
    size_t heard_size;
    char heard[HEARD_MAX_SIZE];
};

/* The last line of an SMTP reply, or NULL while more is to come. */
static const char *final_line(const struct client *client)
{
    size_t size = client->heard_size;

    if (size == 0 || client->heard[size - 1] != '\n')
        return NULL;
    const char *before = memrchr(client->heard, '\n', size - 1);
    const char *line = before ? before + 1 : client->heard;
    return strlen(line) > 3 && line[3] == '-' ? NULL : line;
}

static enum outcome exchange_in_clear(struct client *client)
{
    const struct exchange *exchange = client->in_clear;
    size_t size = strlen(exchange->request);
    const char *line;

    if (!client->asked && size > 0 && write(client->fd, exchange->request, size) != (ssize_t)size)
        return FAILED;
    client->asked = true;
    while (!(line = final_line(client))) {
        ssize_t got = read(client->fd, client->heard + client->heard_size, HEARD_MAX_SIZE - 1 - client->heard_size);

        if (got <= 0)
            return got < 0 && errno == EAGAIN ? WANTS_READ : FAILED;
        client->heard_size += (size_t)got;
        client->heard[client->heard_size] = '\0';
    }
    client->asked = false;
    client->heard_size = 0;
    return strncmp(line, exchange->answer, strlen(exchange->answer)) == 0 ? DONE : FAILED;
}

/* The first write makes the handshake. The answer ends when the server closes. */
static enum outcome exchange_in_tls(struct client *client)
{
    const struct exchange *exchange = &client->load->protocol->in_tls;
    size_t size = 0;

    ERR_clear_error();
    client->asked = client->asked || SSL_write_ex(client->tls, exchange->request, strlen(exchange->request), &size);
    while (client->asked &&
           SSL_read_ex(client->tls, client->heard + client->heard_size, HEARD_MAX_SIZE - 1 - client->heard_size, &size))
        client->heard_size += size;
    switch (SSL_get_error(client->tls, 0)) {
    case SSL_ERROR_WANT_READ:
        return WANTS_READ;
    case SSL_ERROR_WANT_WRITE:
        return WANTS_WRITE;
    default:
        return memmem(client->heard, client->heard_size, exchange->answer, strlen(exchange->answer)) ? DONE : FAILED;
    }
}

static enum outcome converse(struct client *client)
{
    for (; client->in_clear->answer; client->in_clear++) {
        enum outcome outcome = exchange_in_clear(client);

        if (outcome != DONE)
            return outcome;
    }
    return exchange_in_tls(client);
}

static void advance(evutil_socket_t fd, short what, void *context);

static void await(struct client *client, short what)
{
    INSIST(event_base_once(client->base, client->fd, what, advance, client, &(struct timeval){PATIENCE_S, 0}) == 0);
}

static void dial(struct client *client)
{
    client->fd = loopback_dial(&client->load->server);
    client->tls = SSL_new(client->load->settings);
    INSIST(client->tls && SSL_set_fd(client->tls, client->fd));
    SSL_set_connect_state(client->tls);
    client->in_clear = client->load->protocol->in_clear;
    client->asked = false;
    client->heard_size = 0;
    await(client, EV_WRITE);
}

static void advance(evutil_socket_t fd, short what, void *context)
{
    struct client *client = context;
    struct load *load = client->load;
    enum outcome outcome = what & EV_TIMEOUT ? FAILED : converse(client);

    if (outcome == WANTS_READ || outcome == WANTS_WRITE) {
        await(client, outcome == WANTS_READ ? EV_READ : EV_WRITE);
        return;
    }
    if (outcome == DONE) {
        load->served++;
        load->last_served_us = hermes_now_us();
    } else {
        load->failed++;
    }
    SSL_free(client->tls);
    close(fd);
    if (hermes_now_us() < load->stop_us)
        dial(client);
}

static void *run(void *base)
{
    INSIST(event_base_dispatch(base) >= 0);
    event_base_free(base);
    return NULL;
}

/* OpenSSL checks the handshake's signature against the certificate. Checking the certificate too would only cost CPU.
 */
static SSL_CTX *tls_settings(void)
{
    SSL_CTX *settings = SSL_CTX_new(TLS_client_method());

    INSIST(settings && SSL_CTX_set_min_proto_version(settings, TLS1_3_VERSION) &&
           SSL_CTX_set1_groups_list(settings, "X25519"));
    SSL_CTX_set_read_ahead(settings, 1);
    return settings;
}

int main(int argc, char **argv)
{
    struct load load = {0};
    struct event_base *bases[THREADS];
    pthread_t threads[THREADS];
    size_t count = argc == 5 ? strtoul(argv[3], NULL, 10) : 0;

    for (size_t i = 0; count > 0 && i < COUNT_OF(PROTOCOLS); i++)
        if (strcmp(argv[1], PROTOCOLS[i].name) == 0)
            load.protocol = &PROTOCOLS[i];
    if (!load.protocol) {
        fprintf(stderr, "usage: bench_load https|imaps|smtp PORT CLIENTS SECONDS\n");
        return 2;
    }
    cli_raise_descriptor_limit();
    signal(SIGPIPE, SIG_IGN);
    load.server = loopback_address(argv[2]);
    load.settings = tls_settings();

    AUTO_FREE struct client *clients = calloc(count, sizeof *clients);
    INSIST(clients);
    for (size_t i = 0; i < THREADS; i++) {
        bases[i] = event_base_new();
        INSIST(bases[i]);
    }
    uint64_t start_us = hermes_now_us();
    load.last_served_us = start_us;
    load.stop_us = start_us + (uint64_t)(strtod(argv[4], NULL) * 1e6);
    for (size_t i = 0; i < count; i++) {
        clients[i].load = &load;
        clients[i].base = bases[i % THREADS];
        dial(&clients[i]);
    }
    for (size_t i = 0; i < THREADS; i++)
        INSIST(pthread_create(&threads[i], NULL, run, bases[i]) == 0);
    for (size_t i = 0; i < THREADS; i++)
        INSIST(pthread_join(threads[i], NULL) == 0);
    SSL_CTX_free(load.settings);

    uint64_t end_us = load.last_served_us > load.stop_us ? load.last_served_us : load.stop_us;
    printf("{\"served\": %lu, \"failed\": %lu, \"seconds\": %.6f, \"cpu_seconds\": %.6f}\n", (unsigned long)load.served,
           (unsigned long)load.failed, (double)(end_us - start_us) / 1e6, (double)clock() / CLOCKS_PER_SEC);
    return 0;
}
