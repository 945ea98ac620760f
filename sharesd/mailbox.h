/* How other threads have something done on the event loop. Letters from one thread are opened in order. */
#pragma once

#include <event2/event.h>
#include <sys/queue.h>

#include <hermes/status.h>

/* The first member of whatever is passed. It belongs to the receiver once posted. */
struct letter {
    STAILQ_ENTRY(letter) link;
    void (*open)(struct letter *letter);
};

STAILQ_HEAD(letters, letter);

struct mailbox;

HERMES_MUST_USE hermes_status mailbox_new(struct mailbox **out, struct event_base *base);

/* Opens the letters that are left. */
void mailbox_free(struct mailbox *mailbox);

/* Opens the letters that wait, without running the loop. */
void mailbox_open_all(struct mailbox *mailbox);

/* From any thread. mailbox_post_all leaves the list empty. */
void mailbox_post(struct mailbox *mailbox, struct letter *letter);
void mailbox_post_all(struct mailbox *mailbox, struct letters *letters);
