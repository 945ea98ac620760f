#include "report/monitor.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <string.h>

#include <hermes/clock.h>
#include <hermes/flow.h>

#include "process.h"
#include "report/metrics.h"

enum {
    SNAPSHOT_WAIT_MS = 2000,
    STUCK_MS = 15 * 1000,
    HTTP_TIMEOUT_S = 10,
    HTTP_HEADERS_LIMIT = 8192,
    CONNECTIONS_MAX = 64
};

struct monitor {
    struct letter stop;
    struct control *control;
    struct address_watch *addresses;
    const atomic_uint_least64_t *heartbeat;
    bool encrypted;
    struct snapshot *snapshot; /* the latest */
    struct event_base *base;
    struct evhttp *http;
    struct bufferevent *connections[CONNECTIONS_MAX]; /* the latest, whether or not they are still open */
    size_t accepted;
    struct mailbox *mailbox;
    bool running;
    pthread_t thread;
};

DEFINE_AUTO(struct monitor, monitor_stop)

static const char *diagnose_keys(const struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->count; i++)
        if (snapshot->keys[i].findings.seat_lost)
            return "the node has lost its seat: it was restored, emptied or copied; see 'hermes status'";
    for (size_t i = 0; i < snapshot->count; i++)
        if (snapshot->keys[i].figures[FIGURE_STORAGE_FAILING] != 0)
            return "the node cannot write to its state folder";
    return snapshot->storage_slow ? "the node's disk is too slow for it to take part in refreshes" : NULL;
}

/* Updates the snapshot too. NULL if all is well. */
static const char *diagnose(struct monitor *monitor)
{
    struct snapshot *fresh = control_snapshot(monitor->control, hermes_now_ms() + SNAPSHOT_WAIT_MS);

    if (fresh) {
        snapshot_free(monitor->snapshot);
        monitor->snapshot = fresh;
    }
    if (*monitor->heartbeat + STUCK_MS < hermes_now_ms())
        return "the node is not serving requests";
    if (control_busy_ms(monitor->control) > STUCK_MS)
        return "the node is stuck on its disk or its log";

    const char *trouble = monitor->snapshot ? diagnose_keys(monitor->snapshot) : NULL;
    if (!trouble && control_is_behind(monitor->control))
        return "the node answers its peers too late to take part in refreshes";
    return trouble;
}

static void send_text(struct evhttp_request *request, int code, const char *type, const struct hermes_buffer *text)
{
    if (text->failure != HERMES_OK || evbuffer_add(evhttp_request_get_output_buffer(request), text->data, text->size)) {
        evhttp_send_error(request, HTTP_INTERNAL, NULL);
        return;
    }
    evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type", type);
    evhttp_send_reply(request, code, NULL, NULL);
}

/* Our reference keeps a closed connection's events alive, on a descriptor number that will be used again. */
static void on_close(struct evhttp_connection *connection, __attribute__((unused)) void *context)
{
    bufferevent_disable(evhttp_connection_get_bufferevent(connection), EV_READ | EV_WRITE);
}

/* The same for those that evhttp refused without calling on_request. */
static void silence_closed(const struct monitor *monitor)
{
    for (size_t i = 0; i < CONNECTIONS_MAX && monitor->connections[i]; i++) {
        bufferevent_event_cb callback;
        bufferevent_getcb(monitor->connections[i], NULL, NULL, &callback, NULL);
        if (!callback)
            bufferevent_disable(monitor->connections[i], EV_READ | EV_WRITE);
    }
}

static void on_request(struct evhttp_request *request, void *context)
{
    struct monitor *monitor = context;
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
    AUTO_BUFFER struct hermes_buffer text = {0};

    evhttp_connection_set_closecb(evhttp_request_get_connection(request), on_close, NULL);
    if (path && strcmp(path, "/metrics") == 0) {
        bool healthy = !diagnose(monitor);
        CLEANUP(address_book_clear) struct address_book addresses = address_watch_copy(monitor->addresses);
        metrics_write(&text, monitor->snapshot, &addresses, healthy, monitor->encrypted);
        send_text(request, HTTP_OK, "text/plain; version=0.0.4", &text);
    } else if (path && strcmp(path, "/health") == 0) {
        const char *trouble = diagnose(monitor);
        hermes_write_format(&text, "%s\n", trouble ? trouble : "ok");
        send_text(request, trouble ? HTTP_SERVUNAVAIL : HTTP_OK, "text/plain", &text);
    } else {
        hermes_write_format(&text, "try /metrics or /health\n");
        send_text(request, HTTP_NOTFOUND, "text/plain", &text);
    }
}

/* evhttp has no limit of its own, and idle connections must not take the descriptors that signing and the disk need. */
static struct bufferevent *on_connection(struct event_base *base, void *context)
{
    struct monitor *monitor = context;
    struct bufferevent **place = &monitor->connections[monitor->accepted++ % CONNECTIONS_MAX];

    silence_closed(monitor);
    if (*place) {
        bufferevent_trigger_event(*place, BEV_EVENT_READING | BEV_EVENT_TIMEOUT, 0); /* a closed one has no callback */
        bufferevent_decref(*place);
    }
    *place = or_exit(bufferevent_socket_new(base, -1, 0));
    bufferevent_incref(*place);
    return *place;
}

static hermes_status listen_on(struct monitor *monitor, const char *endpoint)
{
    const unsigned options = LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_REUSEABLE;
    struct hermes_address address;
    size_t found;

    TRY(hermes_address_resolve(endpoint, &address, 1, &found));
    struct evconnlistener *listener = evconnlistener_new_bind(monitor->base, NULL, NULL, options, -1, &address.any,
                                                              (int)hermes_address_size(&address));
    REQUIRE_ERRNO(listener, "cannot listen on %s", endpoint);
    or_exit(evhttp_bind_listener(monitor->http, listener));
    return HERMES_OK;
}

static void *run(void *context)
{
    struct monitor *monitor = context;

    event_base_dispatch(monitor->base);
    return NULL;
}

static void on_stop(struct letter *letter)
{
    event_base_loopbreak(((struct monitor *)letter)->base);
}

hermes_status monitor_start(struct monitor **out, const char *endpoint, struct control *control,
                            struct address_watch *addresses, const atomic_uint_least64_t *heartbeat, bool encrypted)
{
    AUTO(monitor_stop) struct monitor *monitor = NEW(struct monitor);

    *monitor = (struct monitor){
        .stop.open = on_stop,
        .control = control,
        .addresses = addresses,
        .heartbeat = heartbeat,
        .encrypted = encrypted,
    };
    monitor->base = event_base_new();
    REQUIRE_ERRNO(monitor->base, "cannot create an event loop");
    TRY(mailbox_new(&monitor->mailbox, monitor->base));
    monitor->http = or_exit(evhttp_new(monitor->base));
    evhttp_set_allowed_methods(monitor->http, EVHTTP_REQ_GET);
    evhttp_set_timeout(monitor->http, HTTP_TIMEOUT_S);
    evhttp_set_max_headers_size(monitor->http, HTTP_HEADERS_LIMIT);
    evhttp_set_max_body_size(monitor->http, 0);
    evhttp_set_bevcb(monitor->http, on_connection, monitor);
    evhttp_set_gencb(monitor->http, on_request, monitor);
    TRY_IN(listen_on(monitor, endpoint), "metrics");
    TRY(thread_start(&monitor->thread, "metrics", run, monitor));
    monitor->running = true;
    *out = TAKE(monitor);
    return HERMES_OK;
}

void monitor_stop(struct monitor *monitor)
{
    if (!monitor)
        return;
    if (monitor->running) {
        mailbox_post(monitor->mailbox, &monitor->stop);
        pthread_join(monitor->thread, NULL);
    }
    mailbox_free(monitor->mailbox);
    if (monitor->http)
        evhttp_free(monitor->http);
    for (size_t i = 0; i < CONNECTIONS_MAX && monitor->connections[i]; i++)
        bufferevent_decref(monitor->connections[i]);
    if (monitor->base)
        event_base_free(monitor->base);
    snapshot_free(monitor->snapshot);
    free(monitor);
}
