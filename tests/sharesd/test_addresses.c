#include "unit.h"

#include <stdio.h>

#include <hermes/file.h>

#include "addresses/book.h"

#define BOOK CLEANUP(address_book_clear) struct address_book

enum {
    NOW = 1800000000,
    FILE_LIMIT = 4096
};

static const struct grant www = {.name = "www", .client.bytes = {2}};
static const struct grant mail = {.name = "mail", .client.bytes = {1}};
static char first[HERMES_ADDRESS_TEXT_SIZE];

static enum news note_at(struct address_book *book, const struct grant *grant, const char *from, uint64_t time)
{
    struct hermes_address address;
    struct network source;

    assert_ok(hermes_address_parse(from, &address));
    enum news news = address_book_note(book, grant, &address, time, &source);
    network_format(&source, first);
    return news;
}

static enum news note(struct address_book *book, const struct grant *grant, const char *from)
{
    return note_at(book, grant, from, NOW);
}

TEST(each_credential_has_a_first_address_and_each_later_one_is_news_once)
{
    BOOK book = {0};

    assert_int_equal(note(&book, &www, "192.0.2.1:1"), NEWS_FIRST);
    assert_int_equal(note(&book, &mail, "192.0.2.2:1"), NEWS_FIRST);
    assert_int_equal(note(&book, &www, "192.0.2.2:1"), NEWS_ADDRESS);
    assert_string_equal(first, "192.0.2.1/32");
    assert_int_equal(note(&book, &www, "192.0.2.2:1"), NEWS_NONE);
    assert_int_equal(note(&book, &www, "192.0.2.1:1"), NEWS_NONE);
    assert_int_equal(note(&book, &mail, "192.0.2.1:1"), NEWS_ADDRESS);
    assert_string_equal(first, "192.0.2.2/32");
}

TEST(an_ipv4_address_is_the_same_with_any_port_and_in_any_form)
{
    BOOK book = {0};

    assert_int_equal(note(&book, &www, "192.0.2.1:1"), NEWS_FIRST);
    assert_int_equal(note(&book, &www, "192.0.2.1:2"), NEWS_NONE);
    assert_int_equal(note(&book, &www, "[::ffff:192.0.2.1]:3"), NEWS_NONE);
    assert_int_equal(note(&book, &www, "[64:ff9b::192.0.2.1]:4"), NEWS_NONE);
    assert_int_equal(note(&book, &www, "[::ffff:192.0.2.2]:1"), NEWS_ADDRESS);
    assert_int_equal(note(&book, &www, "[64:ff9b::192.0.2.3]:1"), NEWS_ADDRESS);
}

TEST(an_ipv6_host_may_move_within_its_subnet)
{
    BOOK book = {0};

    assert_int_equal(note(&book, &www, "[2001:db8:0:2::1]:1"), NEWS_FIRST);
    assert_int_equal(note(&book, &www, "[2001:db8:0:2:f5e1:22c:9a:7]:1"), NEWS_NONE);
    assert_int_equal(note(&book, &www, "[2001:db8:0:3::1]:1"), NEWS_ADDRESS);
    assert_string_equal(first, "2001:db8:0:2::/64");
}

TEST(a_crowd_of_addresses_neither_grows_the_book_nor_flushes_it_nor_hides)
{
    BOOK book = {0};
    unsigned told[NEWS_OVERFLOW + 1] = {0};
    char from[HERMES_ADDRESS_TEXT_SIZE];

    note(&book, &www, "192.0.2.1:1");
    for (unsigned i = 0; i < 5000; i++) {
        snprintf(from, sizeof from, "[2001:db8:%x::1]:1", i);
        told[note(&book, &www, from)]++;
    }
    assert_int_equal(book.count, ADDRESSES_PER_CREDENTIAL);
    assert_int_equal(told[NEWS_ADDRESS], ADDRESSES_PER_CREDENTIAL - 1);
    assert_int_equal(told[NEWS_OVERFLOW], 1);
    assert_int_equal(note_at(&book, &www, from, NOW + OVERFLOW_REPORT_PERIOD_S - 1), NEWS_NONE);
    assert_int_equal(note_at(&book, &www, "192.0.2.1:1", NOW + OVERFLOW_REPORT_PERIOD_S), NEWS_NONE);
    assert_int_equal(note_at(&book, &www, from, NOW + OVERFLOW_REPORT_PERIOD_S), NEWS_OVERFLOW);
    assert_int_equal(note_at(&book, &www, from, NOW - 1000), NEWS_OVERFLOW); /* the clock was set back */
    assert_int_equal(note(&book, &mail, from), NEWS_FIRST);
}

static bool is_client(const void *grant, const struct channel_key *credential)
{
    return channel_key_equal(&((const struct grant *)grant)->client, credential);
}

TEST(dropping_one_credential_keeps_the_others)
{
    BOOK book = {0};

    note(&book, &mail, "192.0.2.1:1");
    note(&book, &www, "192.0.2.2:1");
    note(&book, &www, "192.0.2.3:1");
    assert_true(address_book_keep_only(&book, is_client, &www));
    assert_false(address_book_keep_only(&book, is_client, &www));
    assert_int_equal(book.count, 2);
    assert_int_equal(note(&book, &www, "192.0.2.3:1"), NEWS_NONE);
    assert_string_equal(first, "192.0.2.2/32");
}

static void read_sample(struct hermes_buffer *out)
{
    assert_ok(hermes_file_read(TESTS_DIR "/samples/sharesd/addresses-1", FILE_LIMIT, out));
}

TEST(the_sample_of_format_1_opens)
{
    AUTO_BUFFER struct hermes_buffer stored = {0};
    BOOK book = {0};

    read_sample(&stored);
    assert_ok(address_book_parse(&book, hermes_buffer_bytes(&stored)));
    require(book.count == 3, "it has %zu sightings", book.count);
    assert_string_equal(book.sightings[2].client, "www");
    assert_int_equal(book.sightings[2].first_seen, NOW + 60);
    assert_int_equal(note(&book, &mail, "192.0.2.25:1"), NEWS_NONE);
    assert_int_equal(note(&book, &www, "[2001:db8::7]:1"), NEWS_NONE);
    assert_string_equal(first, "192.0.2.80/32");
}

static void assert_refused(size_t offset, uint8_t value, hermes_status status, const char *text)
{
    AUTO_BUFFER struct hermes_buffer stored = {0};
    struct address_book book;

    read_sample(&stored);
    stored.data[offset] = value;
    assert_fails(address_book_parse(&book, hermes_buffer_bytes(&stored)), status, text);
}

TEST(a_stored_book_is_checked)
{
    const size_t credential = 1;
    const size_t name = credential + sizeof(struct channel_key) + 2;

    assert_refused(0, 2, HERMES_ERR_VERSION, "later release");
    assert_refused(credential, 3, HERMES_ERR_MALFORMED, "does not belong");
    assert_refused(name, '"', HERMES_ERR_INVALID, "client");
    assert_refused(name + strlen("mail"), 0x20, HERMES_ERR_MALFORMED, "does not belong");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_credential_has_a_first_address_and_each_later_one_is_news_once),
        cmocka_unit_test(an_ipv4_address_is_the_same_with_any_port_and_in_any_form),
        cmocka_unit_test(an_ipv6_host_may_move_within_its_subnet),
        cmocka_unit_test(a_crowd_of_addresses_neither_grows_the_book_nor_flushes_it_nor_hides),
        cmocka_unit_test(dropping_one_credential_keeps_the_others),
        cmocka_unit_test(the_sample_of_format_1_opens),
        cmocka_unit_test(a_stored_book_is_checked),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
