#include "addresses/book.h"

#include <string.h>

#include <hermes/reader.h>

#include "process.h"

enum {
    BOOK_VERSION = 1,
    ADDRESS_SIZE = 16
};

/* Where a credential's sightings are, or would be. */
struct page {
    size_t start;
    size_t count;
};

static struct page find_page(const struct address_book *book, const struct channel_key *credential)
{
    struct page page = {0};

    for (size_t end = book->count; page.start < end;) {
        size_t middle = page.start + (end - page.start) / 2;
        if (memcmp(&book->sightings[middle].credential, credential, sizeof *credential) < 0)
            page.start = middle + 1;
        else
            end = middle;
    }
    while (page.start + page.count < book->count &&
           channel_key_equal(&book->sightings[page.start + page.count].credential, credential))
        page.count++;
    return page;
}

static bool page_lists(const struct address_book *book, struct page page, const struct network *source)
{
    for (size_t i = page.start; i < page.start + page.count; i++)
        if (memcmp(book->sightings[i].source.address, source->address, ADDRESS_SIZE) == 0)
            return true;
    return false;
}

static void insert(struct address_book *book, size_t position, const struct sighting *sighting)
{
    book->sightings = or_exit(reallocarray(book->sightings, book->count + 1, sizeof *sighting));
    memmove(&book->sightings[position + 1], &book->sightings[position], (book->count - position) * sizeof *sighting);
    book->sightings[position] = *sighting;
    book->count++;
}

static enum news note_overflow(struct sighting *first, uint64_t unix_time)
{
    if (unix_time >= first->overflowed && unix_time - first->overflowed < OVERFLOW_REPORT_PERIOD_S)
        return NEWS_NONE;
    first->overflowed = unix_time;
    return NEWS_OVERFLOW;
}

enum news address_book_note(struct address_book *book, const struct grant *grant, const struct hermes_address *from,
                            uint64_t unix_time, struct network *first)
{
    const struct in6_addr host = hermes_address_host(from);
    struct sighting sighting = {
        .credential = grant->client, .source = network_of_host(host.s6_addr), .first_seen = unix_time};
    const struct page page = find_page(book, &grant->client);

    *first = page.count > 0 ? book->sightings[page.start].source : sighting.source;
    if (page_lists(book, page, &sighting.source))
        return NEWS_NONE;
    if (page.count == ADDRESSES_PER_CREDENTIAL)
        return note_overflow(&book->sightings[page.start], unix_time);
    memcpy(sighting.client, grant->name, sizeof sighting.client);
    insert(book, page.start + page.count, &sighting);
    return page.count == 0 ? NEWS_FIRST : NEWS_ADDRESS;
}

bool address_book_is_first(const struct address_book *book, size_t position)
{
    return position == 0 ||
           !channel_key_equal(&book->sightings[position - 1].credential, &book->sightings[position].credential);
}

bool address_book_keep_only(struct address_book *book, bool (*wanted)(const void *context, const struct channel_key *),
                            const void *context)
{
    const size_t before = book->count;

    book->count = 0;
    for (size_t i = 0; i < before; i++)
        if (wanted(context, &book->sightings[i].credential))
            book->sightings[book->count++] = book->sightings[i];
    return book->count < before;
}

struct address_book address_book_copy(const struct address_book *book)
{
    const size_t size = book->count * sizeof *book->sightings;

    if (size == 0)
        return (struct address_book){0};
    return (struct address_book){book->count, memcpy(or_exit(malloc(size)), book->sightings, size)};
}

void address_book_clear(struct address_book *book)
{
    free(book->sightings);
    *book = (struct address_book){0};
}

void address_book_write(struct hermes_buffer *out, const struct address_book *book)
{
    hermes_write_u8(out, BOOK_VERSION);
    for (size_t i = 0; i < book->count; i++) {
        const struct sighting *sighting = &book->sightings[i];
        hermes_write(out, sighting->credential.bytes, sizeof sighting->credential.bytes);
        hermes_write_text(out, sighting->client);
        hermes_write(out, sighting->source.address, ADDRESS_SIZE);
        hermes_write_u64(out, sighting->first_seen);
    }
}

static hermes_status read_sighting(struct address_book *book, struct hermes_reader *in)
{
    struct sighting sighting = {0};
    uint8_t address[ADDRESS_SIZE];

    hermes_read(in, sighting.credential.bytes, sizeof sighting.credential.bytes);
    hermes_read_text(in, sighting.client, sizeof sighting.client);
    hermes_read(in, address, sizeof address);
    sighting.source = network_of_host(address);
    sighting.first_seen = hermes_read_u64(in);
    TRY(hermes_reader_status(in, "the list of addresses"));
    TRY(name_check("client", sighting.client));

    const struct page page = find_page(book, &sighting.credential);
    REQUIRE(page.start + page.count == book->count && page.count < ADDRESSES_PER_CREDENTIAL &&
                memcmp(address, sighting.source.address, sizeof address) == 0 &&
                !page_lists(book, page, &sighting.source),
            HERMES_ERR_MALFORMED, "the list of addresses has an entry that does not belong there");
    insert(book, book->count, &sighting);
    return HERMES_OK;
}

hermes_status address_book_parse(struct address_book *out, struct hermes_bytes stored)
{
    CLEANUP(address_book_clear) struct address_book book = {0};
    struct hermes_reader in = hermes_reader_of(stored);
    uint8_t version = hermes_read_u8(&in);

    TRY(hermes_reader_status(&in, "the list of addresses"));
    REQUIRE(version == BOOK_VERSION, HERMES_ERR_VERSION,
            "the list of addresses was written by a later release of sharesd");
    while (in.rest.size > 0)
        TRY(read_sighting(&book, &in));
    *out = (struct address_book){book.count, TAKE(book.sightings)};
    return HERMES_OK;
}
