/* While its job is paused, a connection must be neither used nor freed. So its events come here, and whatever nginx
 * wanted to do about them is done when the job has ended, which it does by the key's deadline. */
#include "jobs.h"

#include <openssl/async.h>

enum {
    /* As many requests as a link to a node carries. */
    JOBS_MAX = 256,
    /* A job holds two descriptors, so all of them together take at most an eighth of the worker's. */
    DESCRIPTORS_FOR_EACH_JOB = 16,
    /* This timer keeps a worker that is shutting down alive, and resumes a job whose descriptor cannot be watched. */
    RESUME_AT_LEAST_EVERY_MS = 250,
};

struct job {
    ngx_queue_t link;
    struct handshake *handshake;
    ASYNC_JOB *async;
    ASYNC_WAIT_CTX *wait;

    /* nginx watches only connections. This one is not among worker_connections, so it cannot run out or be reused. */
    ngx_connection_t watch;
    ngx_event_t readable;
    ngx_event_t unused_writable;
};

static ngx_queue_t idle_jobs;
static ngx_queue_t waiting_handshakes;
static ngx_event_t turn;

static bool is_given_up(const ngx_connection_t *connection)
{
    return connection->read->timedout || connection->write->timedout || connection->close;
}

/* nginx's handler for the end of a handshake closes the connection, unless the handshake has succeeded. */
static void end_handshake(ngx_connection_t *connection)
{
    connection->ssl->handler(connection);
}

/* The connection has to stay, but its client need not wait for that. */
static void on_event_during_pause(ngx_event_t *event)
{
    const ngx_connection_t *connection = event->data;

    if (is_given_up(connection))
        shutdown(connection->fd, SHUT_RDWR);
}

static void wait_for_nodes(struct job *job)
{
    ngx_connection_t *connection = job->handshake->connection;
    size_t count;

    if (connection->read->handler != on_event_during_pause) {
        ngx_log_error(NGX_LOG_DEBUG, connection->log, 0, "hermes: the handshake waits for the nodes");
        connection->read->handler = connection->write->handler = on_event_during_pause;
    }
    ngx_add_timer((&job->readable), RESUME_AT_LEAST_EVERY_MS);
    if (!job->readable.active && ASYNC_WAIT_CTX_get_all_fds(job->wait, NULL, &count) && count == 1 &&
        ASYNC_WAIT_CTX_get_all_fds(job->wait, &job->watch.fd, &count))
        ngx_add_event(&job->readable, NGX_READ_EVENT, NGX_LEVEL_EVENT);
}

static void release(struct job *job)
{
    ngx_event_t *readable = &job->readable;

    if (readable->active)
        ngx_del_event(readable, NGX_READ_EVENT, 0);
    if (readable->timer_set)
        ngx_del_timer(readable);
    if (readable->posted) {
        ngx_delete_posted_event(readable);
    }
    ASYNC_WAIT_CTX_free(job->wait);
    job->wait = NULL;
    job->handshake = NULL;
    ngx_queue_insert_head(&idle_jobs, &job->link);
    if (!ngx_queue_empty(&waiting_handshakes)) {
        ngx_post_event((&turn), &ngx_posted_events);
    }
}

static int continue_handshake(void *connection)
{
    return (int)ngx_ssl_handshake(*(ngx_connection_t **)connection);
}

static void run(struct job *job)
{
    const struct handshake *handshake = job->handshake;
    ngx_connection_t *connection = handshake->connection;
    int result = NGX_ERROR;
    int outcome = ASYNC_ERR;

    ERR_clear_error(); /* the queue is shared, and what another connection left there would fail this one */
    if (job->wait)
        outcome = ASYNC_start_job(&job->async, job->wait, &result, continue_handshake, &connection, sizeof(void *));
    if (outcome == ASYNC_PAUSE) {
        wait_for_nodes(job);
        return;
    }
    if (outcome != ASYNC_FINISH)
        ngx_ssl_error(NGX_LOG_CRIT, connection->log, 0, (char *)"hermes: cannot run an ASYNC job");
    release(job);

    /* With NGX_AGAIN nginx has put its handlers back. If nothing is signed yet, it waits for room in the socket. */
    if (result != NGX_AGAIN || is_given_up(connection))
        end_handshake(connection);
    else if (handshake->is_signed)
        connection->read->handler(connection->read);
}

static void on_readable(ngx_event_t *event)
{
    const ngx_connection_t *watch = event->data;

    run(watch->data);
}

static void start(struct handshake *handshake)
{
    ngx_connection_t *connection = handshake->connection;

    /* In a surge, the nodes' time should go to the clients that are still there. */
    if (connection->read->pending_eof)
        ngx_log_error(NGX_LOG_INFO, connection->log, 0, "client closed connection");
    if (connection->read->pending_eof || is_given_up(connection)) {
        end_handshake(connection);
        return;
    }

    struct job *job = ngx_queue_data(ngx_queue_head(&idle_jobs), struct job, link);
    ngx_queue_remove(&job->link);
    job->handshake = handshake;
    job->wait = ASYNC_WAIT_CTX_new();
    run(job);
}

static void on_turn(UNUSED ngx_event_t *event)
{
    while (!ngx_queue_empty(&waiting_handshakes) && !ngx_queue_empty(&idle_jobs)) {
        struct handshake *handshake = ngx_queue_data(ngx_queue_head(&waiting_handshakes), struct handshake, link);

        jobs_dequeue(handshake);
        start(handshake);
    }
}

void jobs_enqueue(struct handshake *handshake)
{
    if (handshake->is_queued)
        return;
    handshake->is_queued = true;
    ngx_queue_insert_tail(&waiting_handshakes, &handshake->link);
    ngx_post_event((&turn), &ngx_posted_events);
}

void jobs_dequeue(struct handshake *handshake)
{
    if (!handshake->is_queued)
        return;
    handshake->is_queued = false;
    ngx_queue_remove(&handshake->link);
}

/* nginx's other event methods keep tables with room for worker_connections alone. */
bool jobs_can_run(void)
{
    return ngx_event_flags & NGX_USE_EPOLL_EVENT;
}

ngx_int_t jobs_start(ngx_cycle_t *cycle)
{
    size_t count = ngx_min(sysconf(_SC_OPEN_MAX) / DESCRIPTORS_FOR_EACH_JOB + 1, JOBS_MAX);
    struct job *jobs = ngx_pcalloc(cycle->pool, count * sizeof *jobs);

    if (!jobs)
        return NGX_ERROR;
    ngx_queue_init(&idle_jobs);
    ngx_queue_init(&waiting_handshakes);
    turn = (ngx_event_t){.handler = on_turn, .log = cycle->log};
    for (struct job *job = jobs; job < jobs + count; job++) {
        job->watch =
            (ngx_connection_t){.data = job, .read = &job->readable, .write = &job->unused_writable, .log = cycle->log};
        job->readable = (ngx_event_t){.data = &job->watch, .handler = on_readable, .log = cycle->log};
        ngx_queue_insert_tail(&idle_jobs, &job->link);
    }
    return NGX_OK;
}
