#include "report/sink.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>

#include <hermes/clock.h>
#include <hermes/flow.h>

#include "process.h"

enum {
    BACKLOG_SIZE = 512 * 1024,
    GATHER_US = 10 * 1000,
    DRAIN_MS = 1000
};

struct sink {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    pthread_t thread;
    bool stopping;
    bool stopped;
    int fd;
    bool torn; /* the descriptor is left in the middle of a line */
    atomic_uint_least64_t *dropped;
    size_t filling; /* which backlog takes new lines, while the thread writes the other */
    size_t filled;
    char backlogs[2][BACKLOG_SIZE];
};

/* Only here can the thread be cancelled. */
static size_t write_some(int fd, const char *text, size_t size)
{
    pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, NULL);
    ssize_t written = write(fd, text, size);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    return written > 0 ? (size_t)written : 0;
}

/* Whole lines within PIPE_BUF at a time, so that they do not mingle with those of another writer. */
static void write_lines(struct sink *sink, const char *text, size_t size)
{
    const char *end = text + size;

    if (sink->torn && write_some(sink->fd, "\n", 1) == 1)
        sink->torn = false;
    while (text < end && !sink->torn) {
        const char *last = memrchr(text, '\n', end - text < PIPE_BUF ? (size_t)(end - text) : PIPE_BUF);
        size_t written = write_some(sink->fd, text, (size_t)(last + 1 - text));
        if (written == 0)
            break;
        text += written;
        sink->torn = text[-1] != '\n';
    }
    for (; text < end; text++)
        *sink->dropped += *text == '\n';
}

static void *run(void *context)
{
    struct sink *sink = context;

    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    pthread_mutex_lock(&sink->mutex);
    while (sink->filled > 0 || !sink->stopping) {
        if (sink->filled == 0) {
            condition_wait_until(&sink->changed, &sink->mutex, HERMES_NEVER);
            continue;
        }
        const char *text = sink->backlogs[sink->filling];
        size_t size = sink->filled;
        sink->filling ^= 1;
        sink->filled = 0;
        pthread_mutex_unlock(&sink->mutex);
        write_lines(sink, text, size);
        usleep(GATHER_US); /* a busy node then pays for one wake-up and one write for many lines */
        pthread_mutex_lock(&sink->mutex);
    }
    sink->stopped = true;
    pthread_cond_signal(&sink->changed);
    pthread_mutex_unlock(&sink->mutex);
    return NULL;
}

hermes_status sink_new(struct sink **out, const char *name, int fd, atomic_uint_least64_t *dropped)
{
    AUTO_FREE struct sink *sink = NEW(struct sink);
    AUTO_CLOSE int duplicate = fcntl(fd, F_DUPFD_CLOEXEC, 0);

    REQUIRE_ERRNO(duplicate >= 0, "cannot open the %s", name);
    pthread_mutex_init(&sink->mutex, NULL);
    pthread_cond_init(&sink->changed, NULL);
    sink->fd = duplicate;
    sink->dropped = dropped;
    TRY(thread_start(&sink->thread, name, run, sink));
    duplicate = -1;
    *out = TAKE(sink);
    return HERMES_OK;
}

void sink_free(struct sink *sink)
{
    if (!sink)
        return;

    uint64_t deadline = hermes_now_ms() + DRAIN_MS;
    pthread_mutex_lock(&sink->mutex);
    sink->stopping = true;
    pthread_cond_signal(&sink->changed);
    while (!sink->stopped && hermes_now_ms() < deadline)
        condition_wait_until(&sink->changed, &sink->mutex, deadline);
    if (!sink->stopped)
        pthread_cancel(sink->thread);
    pthread_mutex_unlock(&sink->mutex);
    pthread_join(sink->thread, NULL);
    close(sink->fd);
    free(sink);
}

hermes_status sink_redirect(struct sink *sink, int fd)
{
    REQUIRE_ERRNO(dup3(fd, sink->fd, O_CLOEXEC) >= 0, "cannot redirect the log");
    return HERMES_OK;
}

void sink_write(struct sink *sink, struct hermes_bytes line)
{
    pthread_mutex_lock(&sink->mutex);
    bool first = sink->filled == 0;
    if (line.size <= BACKLOG_SIZE - sink->filled) {
        memcpy(sink->backlogs[sink->filling] + sink->filled, line.data, line.size);
        sink->filled += line.size;
    } else {
        ++*sink->dropped;
    }
    pthread_mutex_unlock(&sink->mutex);
    if (first)
        pthread_cond_signal(&sink->changed);
}
