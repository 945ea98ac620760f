/* Reading rosters. */
#include "roster.h"
#include "unit.h"

DEFINE_AUTO(struct ccbke_roster, ccbke_roster_free)

TEST(the_stored_sample_opens)
{
    AUTO(ccbke_roster_free) struct ccbke_roster *roster = NULL;
    char text[HERMES_ADDRESS_TEXT_SIZE];

    assert_ok(ccbke_roster_load(&roster, TESTS_DIR "/samples/ccbke/roster.txt"));
    assert_int_equal(ccbke_roster_count(roster), 4);
    assert_string_equal(ccbke_roster_name(roster, 3), "douglas");
    assert_null(ccbke_roster_name(roster, 4));
    assert_string_equal(hermes_address_format(&roster->nodes[1]->address, text), "[::1]:7002");
    assert_string_equal(roster->nodes[3]->via->via->name, "site");
}

TEST(files_as_people_save_them_read_as_clean_ones)
{
    static const char *const forms[] = {"a h:1\nrelay h:2", "a h:1\r\nrelay h:2\r\n", "a h:1\rrelay h:2\r",
                                        "\357\273\277a h:1\nrelay h:2\n",
                                        "\n # two nodes\n\ta \t h:1  # the first\n \r\nrelay h:2 #\n\n"};

    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        AUTO(ccbke_roster_free) struct ccbke_roster *roster = NULL;
        assert_ok(ccbke_roster_read(&roster, TEXT_BYTES(forms[i])));
        assert_int_equal(roster->node_count, 2);
        assert_string_equal(roster->nodes[0]->name, "a");
        assert_string_equal(roster->nodes[0]->place, "h:1");
        assert_string_equal(roster->nodes[1]->name, "relay");
        assert_string_equal(roster->nodes[1]->place, "h:2");
    }
}

TEST(no_mixture_of_line_ends_loses_an_entry)
{
    static const char *const ends[] = {"\n", "\r", "\r\n", "\n\r", "\r\r\n", " # note\n", " # note\r", " #\r\n"};
    const size_t count = COUNT_OF(ends);

    for (size_t i = 0; i < count * count * count; i++) {
        AUTO(ccbke_roster_free) struct ccbke_roster *roster = NULL;
        AUTO_BUFFER struct hermes_buffer text = {0};
        hermes_write_format(&text, "a h:1%sb h:2%sc h:3%s", ends[i % count], ends[i / count % count],
                            ends[i / count / count]);
        assert_ok(ccbke_roster_read(&roster, hermes_buffer_bytes(&text)));
        assert_int_equal(roster->node_count, 3);
        assert_string_equal(roster->nodes[2]->place, "h:3");
    }
}

TEST(a_bad_entry_names_its_line)
{
    static const char *const cases[][2] = {{"a h:1\r\n\r\n# c\r\na h:2", "line 4: \"a\" is already on line 1"},
                                           {"a h:1\rb h:2\r\nc h:3\nd", "line 4: write NAME HOST:PORT"},
                                           {"a h:1\nb h:2 # x\fc h:3", "line 2: a form feed"},
                                           {"a h:1 # x\vb h:2", "line 1: a form feed"},
                                           {"a h:1 # x\302\205b h:2", "line 1: a form feed"},
                                           {"a h:1 # x\342\200\250b h:2", "line 1: a form feed"},
                                           {"a h:1 # x\342\200\251b h:2", "line 1: a form feed"},
                                           {"a h:1\nb", "line 2: write NAME HOST:PORT"},
                                           {"a,h:1", "line 1: write NAME HOST:PORT"},
                                           {"a h:1 b h:2 c h:3", "line 1: write NAME HOST:PORT"},
                                           {"a h", "line 1: \"h\" is not an address"},
                                           {"a h:65536", "line 1: the port"},
                                           {"a h:0", "line 1: nothing listens"},
                                           {"../a h:1", "line 1: the name"},
                                           {"a, h:1", "line 1: the name"},
                                           {"a\033 h:1", "line 1: the name \"a?\""},
                                           {"a via r\nrelay r h:1", "line 1: no earlier line lists the relay \"r\""},
                                           {"a h:1\nb via a", "line 2: no earlier line lists the relay \"a\""},
                                           {"# nobody\n", "empty"}};
    struct ccbke_roster *roster;

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_fails(ccbke_roster_read(&roster, TEXT_BYTES(cases[i][0])), HERMES_ERR_MALFORMED, cases[i][1]);
    assert_fails(ccbke_roster_read(&roster, ARRAY_BYTES("a\0 \0h\0")), HERMES_ERR_MALFORMED, "UTF-8");
}

TEST(limits_are_named)
{
    AUTO(ccbke_roster_free) struct ccbke_roster *roster = NULL;
    AUTO_BUFFER struct hermes_buffer text = {0};

    hermes_write_format(&text, "relay a h:1\nrelay b via a\nrelay c via b\nrelay d via c\n");
    for (int i = 0; i < CCBKE_MAX_NODES; i++)
        hermes_write_format(&text, "n%d via d\n", i);
    assert_ok(ccbke_roster_read(&roster, hermes_buffer_bytes(&text)));
    size_t size = text.size;

    hermes_write_format(&text, "relay e via d");
    assert_fails(ccbke_roster_read(&roster, hermes_buffer_bytes(&text)), HERMES_ERR_LIMIT, "at most 4 deep");
    hermes_buffer_truncate(&text, size);
    hermes_write_format(&text, "one-more h:1");
    assert_fails(ccbke_roster_read(&roster, hermes_buffer_bytes(&text)), HERMES_ERR_LIMIT,
                 "line 65541: a roster lists at most 65536 nodes");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_stored_sample_opens), cmocka_unit_test(files_as_people_save_them_read_as_clean_ones),
        cmocka_unit_test(no_mixture_of_line_ends_loses_an_entry), cmocka_unit_test(a_bad_entry_names_its_line),
        cmocka_unit_test(limits_are_named)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
