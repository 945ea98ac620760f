#include "watch.h"

#include <openssl/err.h>
#include <pthread.h>
#include <syslog.h>

#include <hermes/clock.h>
#include <hermes/flow.h>

#include "server/handshake.h"

enum {
    RETRY_SECONDS = 2,

    /* Handshakes that began during an outage still fail after its end, and their senders then try in clear. */
    SETTLING_MS = 5000,
};

static struct {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    uint64_t wanted, begun, finished; /* numbers of trials */
    uint64_t dependable_from_ms;      /* HERMES_NEVER while the key fails */
} watch = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};

static bool is_failing(void)
{
    return watch.dependable_from_ms == HERMES_NEVER;
}

static bool has_settled(void)
{
    return hermes_now_ms() >= watch.dependable_from_ms;
}

static void begin_trial(void)
{
    pthread_mutex_lock(&watch.lock);
    while (watch.wanted <= watch.begun && !is_failing())
        pthread_cond_wait(&watch.changed, &watch.lock);
    watch.begun++;
    pthread_mutex_unlock(&watch.lock);
}

static void finish_trial(bool has_signed)
{
    pthread_mutex_lock(&watch.lock);
    bool is_news = has_signed == is_failing();
    if (is_news)
        watch.dependable_from_ms = has_signed ? hermes_now_ms() + SETTLING_MS : HERMES_NEVER;
    watch.finished = watch.begun;
    pthread_cond_broadcast(&watch.changed);
    pthread_mutex_unlock(&watch.lock);

    if (is_news && has_signed)
        syslog(LOG_NOTICE, "the key signs again");
    else if (is_news)
        syslog(LOG_WARNING, "warning: the key cannot sign, so mail in clear text is deferred; run 'hermes doctor'");
}

static bool all_sign(const struct watched_keys *keys)
{
    for (size_t i = 0; i < keys->count; i++)
        if (!sign_handshake(NULL, keys->keys[i]))
            return false;
    return keys->count > 0;
}

static void *make_trials(void *keys)
{
    for (;;) {
        begin_trial();
        bool has_signed = all_sign(keys);
        ERR_clear_error(); /* the provider has logged the cause */
        finish_trial(has_signed);
        if (!has_signed)
            sleep(RETRY_SECONDS);
    }
    return NULL;
}

hermes_status watch_start(struct watched_keys *keys)
{
    pthread_t thread;

    REQUIRE(pthread_create(&thread, NULL, make_trials, keys) == 0, HERMES_ERR_SYSTEM, "cannot start a thread");
    return HERMES_OK;
}

bool watch_key_is_dependable(void)
{
    pthread_mutex_lock(&watch.lock);
    bool is_dependable = has_settled();
    if (is_dependable) {
        uint64_t trial = watch.wanted = watch.begun + 1;

        pthread_cond_broadcast(&watch.changed);
        while (watch.finished < trial && !is_failing())
            pthread_cond_wait(&watch.changed, &watch.lock);
        is_dependable = has_settled();
    }
    pthread_mutex_unlock(&watch.lock);
    return is_dependable;
}
