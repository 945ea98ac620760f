/* What a roster holds. */
#pragma once

#include "common.h"

enum {
    CCBKE_MAX_DEPTH = 4
};

struct ccbke_entry {
    const char *name;
    const char *place;             /* HOST:PORT, or the relay's name */
    const struct ccbke_entry *via; /* NULL if it is dialled directly */
    struct hermes_address address; /* of no family unless resolved */
    size_t line;
    size_t number; /* among the nodes, or among the relays */
    bool is_relay;
};

struct ccbke_roster {
    char *text; /* holds the names and places */
    void *by_name;
    struct ccbke_entry **nodes, **relays; /* a relay comes before those behind it */
    size_t node_count, relay_count;
    size_t direct_count; /* of both kinds */
};

/* As ccbke_roster_parse, but resolves nothing. */
HERMES_MUST_USE hermes_status ccbke_roster_read(struct ccbke_roster **out, struct hermes_bytes text);

/* NULL if there is none. */
const struct ccbke_entry *ccbke_roster_find(const struct ccbke_roster *roster, const char *name);
