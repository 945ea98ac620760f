#include "roster.h"

#include <hermes/file.h>

#define FORMS "write NAME HOST:PORT or NAME via RELAY, with the word relay in front for a relay"

enum {
    FILE_LIMIT = 16 * 1024 * 1024,
    MAX_WORDS = 4
};

DEFINE_AUTO(struct ccbke_roster, ccbke_roster_free)

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct ccbke_entry *)a)->name, ((const struct ccbke_entry *)b)->name);
}

const struct ccbke_entry *ccbke_roster_find(const struct ccbke_roster *roster, const char *name)
{
    void **found = tfind(&(struct ccbke_entry){.name = name}, &roster->by_name, compare_names);

    return found ? *found : NULL;
}

/* Names go into reports and file names. */
static hermes_status check_name(const char *name)
{
    char printable[GRAPHENE_NAME_SIZE];

    REQUIRE(strlen(name) < sizeof printable, HERMES_ERR_MALFORMED, "a name has at most %zu bytes",
            sizeof printable - 1);
    memcpy(printable, name, strlen(name) + 1);
    hermes_text_sanitize(printable);
    REQUIRE(strcmp(printable, name) == 0 && !strpbrk(name, "/,;\"'"), HERMES_ERR_MALFORMED,
            "the name \"%s\" holds a slash, comma, semicolon, quotation mark or control character", name);
    return HERMES_OK;
}

static hermes_status check_address(const char *text)
{
    char host[HERMES_HOST_SIZE];
    uint16_t port;

    TRY(hermes_address_split(text, host, &port));
    REQUIRE(port != 0, HERMES_ERR_MALFORMED, "nothing listens on port 0");
    return HERMES_OK;
}

static hermes_status place_behind(struct ccbke_entry *entry, const struct ccbke_roster *roster)
{
    int depth = entry->is_relay;

    entry->via = ccbke_roster_find(roster, entry->place);
    REQUIRE(entry->via && entry->via->is_relay, HERMES_ERR_MALFORMED, "no earlier line lists the relay \"%s\"",
            entry->place);
    for (const struct ccbke_entry *relay = entry->via; relay; relay = relay->via)
        depth++;
    REQUIRE(depth <= CCBKE_MAX_DEPTH, HERMES_ERR_LIMIT, "relays go at most %d deep", CCBKE_MAX_DEPTH);
    return HERMES_OK;
}

static hermes_status add(struct ccbke_roster *roster, struct ccbke_entry fields)
{
    struct ccbke_entry ***list = fields.is_relay ? &roster->relays : &roster->nodes;
    size_t *count = fields.is_relay ? &roster->relay_count : &roster->node_count;
    const struct ccbke_entry *earlier = ccbke_roster_find(roster, fields.name);

    REQUIRE(!earlier, HERMES_ERR_MALFORMED, "\"%s\" is already on line %zu", fields.name, earlier->line);
    REQUIRE(*count < CCBKE_MAX_NODES, HERMES_ERR_LIMIT, "a roster lists at most %d nodes, and as many relays",
            CCBKE_MAX_NODES);
    if (powerof2(*count)) {
        struct ccbke_entry **longer = reallocarray(*list, MAX(2 * *count, 1), sizeof(struct ccbke_entry *));
        REQUIRE_MEMORY(longer);
        *list = longer;
    }

    AUTO_FREE struct ccbke_entry *entry = malloc(sizeof *entry);
    REQUIRE_MEMORY(entry);
    *entry = fields;
    entry->number = *count;
    REQUIRE_MEMORY(tsearch(entry, &roster->by_name, compare_names));
    (*list)[(*count)++] = TAKE(entry);
    roster->direct_count += !fields.via;
    return HERMES_OK;
}

static hermes_status read_line(struct ccbke_roster *roster, char *text, size_t line)
{
    const char *words[MAX_WORDS + 1];
    size_t count = 0;

    for (struct hermes_bytes rest = TEXT_BYTES(text); rest.size > 0; rest.data++, rest.size--)
        REQUIRE(!at_doubtful_line_end(rest), HERMES_ERR_MALFORMED, DOUBTFUL_LINE_END_ADVICE);
    for (char *word; count < COUNT_OF(words) && (word = strsep(&text, " \t")) && *word != '#';)
        if (*word)
            words[count++] = word;
    if (count == 0)
        return HERMES_OK;

    bool relayed = count >= 3 && strcmp(words[count - 2], "via") == 0;
    size_t leading = count - relayed;
    bool is_relay = leading == 3 && strcmp(words[0], "relay") == 0;
    REQUIRE(leading == 2 || is_relay, HERMES_ERR_MALFORMED, FORMS);

    struct ccbke_entry entry = {.name = words[is_relay], .place = words[count - 1], .line = line, .is_relay = is_relay};
    TRY(check_name(entry.name));
    TRY(relayed ? place_behind(&entry, roster) : check_address(entry.place));
    return add(roster, entry);
}

/* As strsep, at LF, CR or CR LF. A file that several editors have touched may hold all three. */
static char *next_line(char **rest)
{
    bool is_pair = strncmp(*rest + strcspn(*rest, "\r\n"), "\r\n", 2) == 0;
    char *line = strsep(rest, "\r\n");

    if (is_pair)
        ++*rest;
    return line;
}

hermes_status ccbke_roster_read(struct ccbke_roster **out, struct hermes_bytes text)
{
    AUTO(ccbke_roster_free) struct ccbke_roster *roster = calloc(1, sizeof *roster);

    REQUIRE_MEMORY(roster);
    roster->text = strndup(text.size ? (const char *)text.data : "", text.size);
    REQUIRE_MEMORY(roster->text);
    REQUIRE(strlen(roster->text) == text.size, HERMES_ERR_MALFORMED, "the roster is not plain text; save it as UTF-8");

    for (char *at = roster->text; (at = strstr(at, NO_BREAK_SPACE));)
        memset(at, ' ', sizeof NO_BREAK_SPACE - 1);

    char *rest = roster->text + byte_order_mark_size(text);
    for (size_t line = 1; rest; line++)
        TRY_IN(read_line(roster, next_line(&rest), line), "line %zu", line);
    REQUIRE(roster->direct_count > 0, HERMES_ERR_MALFORMED, "the roster is empty");
    *out = TAKE(roster);
    return HERMES_OK;
}

static void resolve(struct ccbke_entry **entries, size_t count)
{
    size_t found;

    for (size_t i = 0; i < count; i++)
        if (!entries[i]->via && hermes_address_parse(entries[i]->place, &entries[i]->address) != HERMES_OK)
            IGNORE(hermes_address_resolve(entries[i]->place, &entries[i]->address, 1, &found)); /* dialling tells */
}

hermes_status ccbke_roster_parse(struct ccbke_roster **out, struct hermes_bytes text)
{
    TRY(ccbke_roster_read(out, text));
    resolve((*out)->nodes, (*out)->node_count);
    resolve((*out)->relays, (*out)->relay_count);
    return HERMES_OK;
}

hermes_status ccbke_roster_load(struct ccbke_roster **out, const char *path)
{
    AUTO_BUFFER struct hermes_buffer text = {0};

    TRY(hermes_file_read(path, FILE_LIMIT, &text));
    TRY_IN(ccbke_roster_parse(out, hermes_buffer_bytes(&text)), "%s", path);
    return HERMES_OK;
}

void ccbke_roster_free(struct ccbke_roster *roster)
{
    if (!roster)
        return;
    tdestroy(roster->by_name, free);
    free(roster->nodes);
    free(roster->relays);
    free(roster->text);
    free(roster);
}

size_t ccbke_roster_count(const struct ccbke_roster *roster)
{
    return roster->node_count;
}

const char *ccbke_roster_name(const struct ccbke_roster *roster, size_t node)
{
    return node < roster->node_count ? roster->nodes[node]->name : NULL;
}
