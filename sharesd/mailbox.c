#include "mailbox.h"

#include <sys/eventfd.h>

#include <hermes/flow.h>

#include "process.h"

struct mailbox {
    pthread_mutex_t mutex;
    struct letters letters;
    int bell;
    struct event *event;
};

DEFINE_AUTO(struct mailbox, mailbox_free)

void mailbox_open_all(struct mailbox *mailbox)
{
    struct letters letters = STAILQ_HEAD_INITIALIZER(letters);

    pthread_mutex_lock(&mailbox->mutex);
    STAILQ_CONCAT(&letters, &mailbox->letters);
    pthread_mutex_unlock(&mailbox->mutex);
    while (!STAILQ_EMPTY(&letters)) {
        struct letter *letter = STAILQ_FIRST(&letters);
        STAILQ_REMOVE_HEAD(&letters, link);
        letter->open(letter);
    }
}

static void on_bell(evutil_socket_t bell, __attribute__((unused)) short what, void *mailbox)
{
    eventfd_t rings;

    eventfd_read(bell, &rings);
    mailbox_open_all(mailbox);
}

hermes_status mailbox_new(struct mailbox **out, struct event_base *base)
{
    AUTO(mailbox_free) struct mailbox *mailbox = NEW(struct mailbox);

    pthread_mutex_init(&mailbox->mutex, NULL);
    STAILQ_INIT(&mailbox->letters);
    mailbox->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    REQUIRE_ERRNO(mailbox->bell >= 0, "cannot create an eventfd");
    mailbox->event = or_exit(event_new(base, mailbox->bell, EV_READ | EV_PERSIST, on_bell, mailbox));
    REQUIRE_ERRNO(event_add(mailbox->event, NULL) == 0, "cannot watch an eventfd");
    *out = TAKE(mailbox);
    return HERMES_OK;
}

void mailbox_free(struct mailbox *mailbox)
{
    if (!mailbox)
        return;
    while (!STAILQ_EMPTY(&mailbox->letters)) /* one may post another */
        mailbox_open_all(mailbox);
    if (mailbox->event)
        event_free(mailbox->event);
    close_at_exit(&mailbox->bell);
    free(mailbox);
}

void mailbox_post_all(struct mailbox *mailbox, struct letters *letters)
{
    pthread_mutex_lock(&mailbox->mutex);
    bool first = STAILQ_EMPTY(&mailbox->letters);
    STAILQ_CONCAT(&mailbox->letters, letters);
    pthread_mutex_unlock(&mailbox->mutex);
    if (first)
        eventfd_write(mailbox->bell, 1);
}

void mailbox_post(struct mailbox *mailbox, struct letter *letter)
{
    struct letters letters = STAILQ_HEAD_INITIALIZER(letters);

    STAILQ_INSERT_TAIL(&letters, letter, link);
    mailbox_post_all(mailbox, &letters);
}
