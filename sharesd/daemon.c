#include "daemon.h"

#include <signal.h>
#include <string.h>
#include <sys/param.h>

#include <dial/dial.h>
#include <hermes/cli.h>
#include <hermes/clock.h>
#include <hermes/flow.h>

#include "folder.h"
#include "network/listeners.h"
#include "network/service.h"
#include "process.h"
#include "report/log.h"
#include "report/monitor.h"

enum {
    DRAIN_LIMIT_MS = 5000
};

static const int signal_numbers[] = {SIGTERM, SIGINT, SIGHUP};
static const struct timeval SWEEP_PERIOD = {.tv_sec = 1};
static const struct timeval DRAIN_PERIOD = {.tv_usec = 10 * 1000};

struct daemon {
    const struct options *options;
    struct config config;
    struct store *store;
    struct self *self;
    struct graphene_identity *identity;

    struct event_base *base;
    struct event *signals[COUNT_OF(signal_numbers)];
    struct event *timer;
    atomic_uint_least64_t heartbeat;
    uint64_t drain_deadline;

    struct mailbox *mailbox;
    struct keyring keyring;
    struct signer signer;
    struct dialer *dialer;
    struct service service;
    struct listeners listeners;
    struct monitor *monitor;
};

/* The monitor and the listeners change together or not at all. */
static hermes_status listen_as(struct daemon *daemon, const struct config *config)
{
    bool moved = !daemon->monitor || strcmp(config->metrics, daemon->config.metrics) != 0;
    struct monitor *monitor = NULL;

    if (moved && *config->metrics)
        TRY(monitor_start(&monitor, config->metrics, daemon->service.control, daemon->signer.addresses,
                          &daemon->heartbeat, store_encrypts(daemon->store)));
    hermes_status status = listeners_update(&daemon->listeners, config, daemon->base, daemon->service.server);
    if (status != HERMES_OK) {
        monitor_stop(monitor);
        return status;
    }
    if (moved) {
        monitor_stop(daemon->monitor);
        daemon->monitor = monitor;
    }
    return HERMES_OK;
}

static hermes_status reload(struct daemon *daemon)
{
    struct config *running = &daemon->config;
    struct config config;

    TRY(folder_load_config(&config, daemon->options));
    TRY(audit_open(config.audit));
    TRY(listen_as(daemon, &config));
    if (config.workers != running->workers || config.timeout_ms != running->timeout_ms ||
        strcmp(config.storage_key, running->storage_key) != 0)
        log_warning("a change to workers, timeout or storage_key takes effect at the next start");
    daemon->signer.usage.lists_each_handshake = config.lists_each_handshake;
    memcpy(running->audit, config.audit, sizeof config.audit);
    memcpy(running->metrics, config.metrics, sizeof config.metrics);
    return HERMES_OK;
}

static void on_hangup(struct daemon *daemon)
{
    if (reload(daemon) == HERMES_OK) {
        log_note("reloaded the configuration");
        return;
    }
    count(&counters.failed_reloads);
    log_warning("%s; the running configuration stays", hermes_error_message());
    if (audit_open(daemon->config.audit) != HERMES_OK) /* the signal may have come from logrotate */
        log_warning("%s", hermes_error_message());
}

static void on_signal(evutil_socket_t number, __attribute__((unused)) short what, void *context)
{
    struct daemon *daemon = context;

    if (number == SIGHUP) {
        on_hangup(daemon);
    } else if (!daemon->service.draining) {
        log_note("stopping");
        daemon->service.draining = true;
        daemon->drain_deadline = hermes_now_ms() + DRAIN_LIMIT_MS;
        event_add(daemon->timer, &DRAIN_PERIOD);
    }
}

static void on_timer(__attribute__((unused)) evutil_socket_t fd, __attribute__((unused)) short what, void *context)
{
    struct daemon *daemon = context;
    uint64_t now = hermes_now_ms();
    bool busy = daemon->signer.in_flight > 0 || control_in_flight(daemon->service.control) > 0;

    if (daemon->service.draining && (!busy || now > daemon->drain_deadline))
        event_base_loopexit(daemon->base, NULL);
    daemon->heartbeat = now;
    service_sweep(&daemon->service);
    address_watch_sweep(daemon->signer.addresses, &daemon->keyring);
    dialer_sweep(daemon->dialer, now);
    cosigner_sweep(daemon->signer.cosigner);
    process_check_locked_memory();
}

static void on_published(void *context, const struct key_state *state)
{
    struct daemon *daemon = context;

    if (state)
        cosigner_follow(daemon->signer.cosigner, state);
    if (daemon->service.limits)
        session_limits_review(daemon->service.limits);
}

static void on_barred(void *context, const struct key_id *key_id, const struct channel_key *peer)
{
    control_suspect(((struct daemon *)context)->service.control, key_id, peer);
}

static hermes_status open_loop(struct daemon *daemon)
{
    daemon->base = event_base_new();
    REQUIRE_ERRNO(daemon->base, "cannot create an event loop");
    for (size_t i = 0; i < COUNT_OF(signal_numbers); i++) {
        daemon->signals[i] = or_exit(evsignal_new(daemon->base, signal_numbers[i], on_signal, daemon));
        REQUIRE_ERRNO(event_add(daemon->signals[i], NULL) == 0, "cannot handle signals");
    }
    daemon->timer = or_exit(event_new(daemon->base, -1, EV_PERSIST, on_timer, daemon));
    REQUIRE_ERRNO(event_add(daemon->timer, &SWEEP_PERIOD) == 0, "cannot start a timer");
    return mailbox_new(&daemon->mailbox, daemon->base);
}

static hermes_status start_signing(struct daemon *daemon, unsigned workers)
{
    TRY(workers_start(&daemon->signer.workers, workers, daemon->base, daemon->mailbox));
    daemon->signer.keyring = &daemon->keyring;
    daemon->signer.usage.lists_each_handshake = daemon->config.lists_each_handshake;

    struct cosigner_options options = {
        .base = daemon->base,
        .identity = daemon->identity,
        .mailbox = daemon->mailbox,
        .workers = daemon->signer.workers,
        .keyring = &daemon->keyring,
        .finish = signer_finish_run,
        .barred = on_barred,
        .context = daemon,
    };
    return cosigner_new(&daemon->signer.cosigner, &options);
}

static hermes_status load_node(struct daemon *daemon)
{
    daemon->dialer = dialer_new(daemon->base, daemon->identity);

    struct control_options options = {
        .store = daemon->store,
        .self = daemon->self,
        .mailbox = daemon->mailbox,
        .dialer = daemon->dialer,
        .timeout_ms = daemon->config.timeout_ms,
        .verbose = daemon->options->verbose,
        .keyring = &daemon->keyring,
        .published = on_published,
        .context = daemon,
    };
    TRY(control_new(&daemon->service.control, &options));
    TRY(control_load(daemon->service.control));
    mailbox_open_all(daemon->mailbox);
    return HERMES_OK;
}

static hermes_status daemon_open(struct daemon *daemon)
{
    TRY(folder_load_config(&daemon->config, daemon->options));
    TRY(log_start());
    TRY(open_loop(daemon));
    TRY(folder_open(&daemon->store, &daemon->self, daemon->options, &daemon->config));
    TRY(audit_open(daemon->config.audit));

    const struct secret_identity *identity = &daemon->self->identity;
    unsigned workers = daemon->config.workers ? daemon->config.workers : MIN(cli_cpu_count(), WORKERS_MAX);
    TRY(dial_identity_new(&daemon->identity, identity));
    TRY(start_signing(daemon, workers));
    TRY(load_node(daemon));
    TRY(address_watch_start(&daemon->signer.addresses, daemon->store));
    daemon->service.keyring = &daemon->keyring;
    daemon->service.signer = &daemon->signer;
    TRY(service_open(&daemon->service, daemon->base, daemon->identity));

    log_note("sharesd %s with %u workers; the state in %s is %s", HERMES_VERSION, workers, daemon->options->state,
             store_encrypts(daemon->store) ? "encrypted" : "not encrypted");
    process_check_locked_memory();
    daemon->heartbeat = hermes_now_ms();
    TRY(listen_as(daemon, &daemon->config));
    return control_start(daemon->service.control);
}

/* First the threads, then their last letters, then what those letters use. */
static void daemon_close(struct daemon *daemon)
{
    monitor_stop(daemon->monitor);
    control_stop(daemon->service.control);
    workers_stop(daemon->signer.workers);
    cosigner_stop(daemon->signer.cosigner);
    mailbox_free(daemon->mailbox);
    cosigner_free(daemon->signer.cosigner);
    dialer_free(daemon->dialer);
    control_free(daemon->service.control);
    listeners_close(&daemon->listeners);
    service_close(&daemon->service);
    address_watch_stop(daemon->signer.addresses);
    signer_clear(&daemon->signer);
    keyring_clear(&daemon->keyring);
    graphene_identity_release(daemon->identity);
    hermes_secret_free(daemon->self);
    store_close(daemon->store);
    log_stop();
    for (size_t i = 0; i < COUNT_OF(daemon->signals) && daemon->signals[i]; i++)
        event_free(daemon->signals[i]);
    if (daemon->timer)
        event_free(daemon->timer);
    if (daemon->base)
        event_base_free(daemon->base);
}

hermes_status daemon_run(const struct options *options)
{
    CLEANUP(daemon_close) struct daemon daemon = {.options = options};

    TRY(daemon_open(&daemon));
    process_announce_ready();
    REQUIRE_ERRNO(event_base_dispatch(daemon.base) == 0, "the event loop failed");
    return HERMES_OK;
}
