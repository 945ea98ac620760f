#include "addresses/watch.h"

#include <hermes/clock.h>

#include "process.h"
#include "report/counters.h"
#include "report/log.h"

#define STORED_NAME "addresses"

enum {
    SAVE_PAUSE_MS = 100, /* so that many clients that start together cost few writes */
    RETRY_PAUSE_MS = 10 * 1000
};

struct address_watch {
    struct store *store;
    uint64_t departures_swept; /* the event loop's */
    pthread_t thread;
    bool running;

    pthread_mutex_t mutex; /* for the rest; never held during a write */
    pthread_cond_t changed;
    struct address_book book;
    bool unsaved;
    bool stopping;
};

DEFINE_AUTO(struct address_watch, address_watch_stop)

static hermes_status load(struct address_watch *watch)
{
    AUTO_BUFFER struct hermes_buffer stored = {.secret = true};
    hermes_status status = store_load(watch->store, STORED_NAME, &stored);

    if (status == HERMES_ERR_NOT_FOUND)
        return HERMES_OK;
    if (status == HERMES_OK) {
        status = address_book_parse(&watch->book, hermes_buffer_bytes(&stored));
        if (status == HERMES_OK || status == HERMES_ERR_VERSION)
            return status;
    } else if (status != HERMES_ERR_VERIFY) {
        return status;
    }
    log_warning("%s; the next address of each client will count as its first", hermes_error_message());
    count(&counters.damaged_files);
    watch->unsaved = true;
    return HERMES_OK;
}

static hermes_status save(struct address_watch *watch)
{
    CLEANUP(address_book_clear) struct address_book book = address_watch_copy(watch);
    AUTO_BUFFER struct hermes_buffer stored = {0};

    address_book_write(&stored, &book);
    TRY(hermes_buffer_status(&stored));
    return store_save(watch->store, STORED_NAME, hermes_buffer_bytes(&stored));
}

/* Starts and ends with the mutex held. Returns the time before which not to save again. */
static uint64_t try_to_save(struct address_watch *watch)
{
    watch->unsaved = false;
    pthread_mutex_unlock(&watch->mutex);
    bool failed = save(watch) != HERMES_OK;
    if (failed) {
        count(&counters.failed_writes);
        log_warning("%s", hermes_error_message());
    }
    pthread_mutex_lock(&watch->mutex);
    watch->unsaved |= failed;
    return hermes_now_ms() + (failed ? RETRY_PAUSE_MS : SAVE_PAUSE_MS);
}

static void *run(void *context)
{
    struct address_watch *watch = context;
    uint64_t due = 0;

    pthread_mutex_lock(&watch->mutex);
    while (!watch->stopping) {
        if (watch->unsaved && due <= hermes_now_ms())
            due = try_to_save(watch);
        else
            condition_wait_until(&watch->changed, &watch->mutex, watch->unsaved ? due : HERMES_NEVER);
    }
    if (watch->unsaved)
        try_to_save(watch);
    pthread_mutex_unlock(&watch->mutex);
    return NULL;
}

hermes_status address_watch_start(struct address_watch **out, struct store *store)
{
    AUTO(address_watch_stop) struct address_watch *watch = NEW(struct address_watch);

    watch->store = store;
    watch->departures_swept = UINT64_MAX; /* the node may have stopped between a revocation and its sweep */
    pthread_mutex_init(&watch->mutex, NULL);
    pthread_cond_init(&watch->changed, NULL);
    TRY(load(watch));
    TRY(thread_start(&watch->thread, "addresses", run, watch));
    watch->running = true;
    *out = TAKE(watch);
    return HERMES_OK;
}

void address_watch_stop(struct address_watch *watch)
{
    if (!watch)
        return;
    pthread_mutex_lock(&watch->mutex);
    watch->stopping = true;
    pthread_cond_signal(&watch->changed);
    pthread_mutex_unlock(&watch->mutex);
    if (watch->running)
        pthread_join(watch->thread, NULL);
    address_book_clear(&watch->book);
    free(watch);
}

static void save_soon(struct address_watch *watch)
{
    watch->unsaved = true;
    pthread_cond_signal(&watch->changed);
}

/* In the log too, since the audit log may be off, or be crowded by the very client. */
static void report(enum news news, const char *key_name, const char *client, const struct hermes_address *from,
                   const struct network *first)
{
    const char *overflow = news == NEWS_OVERFLOW ? ", and from too many addresses to list them all" : "";
    char from_text[HERMES_ADDRESS_TEXT_SIZE];
    char first_text[HERMES_ADDRESS_TEXT_SIZE];

    hermes_address_format(from, from_text);
    network_format(first, first_text);
    audit(NULL, "event=new-address key=%s client=%s from=%s first=%s", key_name, client, from_text, first_text);
    log_warning("client %s asks for key %s from a new address, %s; it first came from %s%s. Unless you know why, "
                "revoke it",
                client, key_name, from_text, first_text, overflow);
}

void address_watch_note(struct address_watch *watch, const char *key_name, const struct grant *grant,
                        const struct hermes_address *from)
{
    struct network first;

    if (grant->network_count > 0)
        return;
    pthread_mutex_lock(&watch->mutex);
    enum news news = address_book_note(&watch->book, grant, from, hermes_unix_time(), &first);
    if (news == NEWS_FIRST || news == NEWS_ADDRESS)
        save_soon(watch);
    pthread_mutex_unlock(&watch->mutex);
    if (news == NEWS_ADDRESS || news == NEWS_OVERFLOW)
        report(news, key_name, grant->name, from, &first);
}

static bool is_named(const void *keyring, const struct channel_key *credential)
{
    return keyring_standing(keyring, credential) != STANDING_GUEST;
}

void address_watch_sweep(struct address_watch *watch, const struct keyring *keyring)
{
    if (watch->departures_swept == keyring->departures)
        return;
    watch->departures_swept = keyring->departures;
    pthread_mutex_lock(&watch->mutex);
    if (address_book_keep_only(&watch->book, is_named, keyring))
        save_soon(watch);
    pthread_mutex_unlock(&watch->mutex);
}

struct address_book address_watch_copy(struct address_watch *watch)
{
    pthread_mutex_lock(&watch->mutex);
    struct address_book copy = address_book_copy(&watch->book);
    pthread_mutex_unlock(&watch->mutex);
    return copy;
}
