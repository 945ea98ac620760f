/* The addresses from which each credential has been used. It has no lock, no clock and no disk.
 *
 * Nothing is ever pushed out, so a thief with many addresses cannot make the book forget. It is stored as
 *
 *     version u8 | for each sighting: credential (32) | client text | address (16) | Unix time u64 */
#pragma once

#include <cluster/objects.h>

enum {
    ADDRESSES_PER_CREDENTIAL = 16,
    OVERFLOW_REPORT_PERIOD_S = 60
};

struct sighting {
    struct channel_key credential;
    char client[NAME_SIZE];
    struct network source; /* an IPv4 address, or an IPv6 /64 */
    uint64_t first_seen;
    uint64_t overflowed; /* in a credential's first sighting: the latest NEWS_OVERFLOW, or 0. It is not stored */
};

/* Start from {0}. */
struct address_book {
    size_t count;
    struct sighting *sightings; /* by credential, and then in the order in which they were made */
};

enum news {
    NEWS_NONE,
    NEWS_FIRST,    /* the credential had not been used */
    NEWS_ADDRESS,  /* it had, from elsewhere */
    NEWS_OVERFLOW, /* likewise, and there is no room for the address; once in OVERFLOW_REPORT_PERIOD_S at most */
};

/* Sets *first to the source from which the credential was first used. */
enum news address_book_note(struct address_book *book, const struct grant *grant, const struct hermes_address *from,
                            uint64_t unix_time, struct network *first);

bool address_book_is_first(const struct address_book *book, size_t position);

/* Drops the other credentials. Returns whether there were any. */
bool address_book_keep_only(struct address_book *book, bool (*wanted)(const void *context, const struct channel_key *),
                            const void *context);

struct address_book address_book_copy(const struct address_book *book);
void address_book_clear(struct address_book *book);

void address_book_write(struct hermes_buffer *out, const struct address_book *book);
HERMES_MUST_USE hermes_status address_book_parse(struct address_book *out, struct hermes_bytes stored);
