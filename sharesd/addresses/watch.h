/* Reports a client that may connect from anywhere when it comes from somewhere new, as a stolen key file would. A
 * thread of its own stores what has been seen, so that no caller waits for the disk. */
#pragma once

#include "addresses/book.h"
#include "keyring.h"
#include "storage/store.h"

struct address_watch;

/* The store must outlive the watch. */
HERMES_MUST_USE hermes_status address_watch_start(struct address_watch **out, struct store *store);

/* Stores what is not yet stored. */
void address_watch_stop(struct address_watch *watch);

/* For each request under a grant, whether or not its terms allow it. */
void address_watch_note(struct address_watch *watch, const char *key_name, const struct grant *grant,
                        const struct hermes_address *from);

/* Forgets the credentials that no policy names any more. On the event loop. */
void address_watch_sweep(struct address_watch *watch, const struct keyring *keyring);

/* From any thread. The caller clears the copy. */
struct address_book address_watch_copy(struct address_watch *watch);
