/* A member's addresses: as the text of a roster, HOST:PORT[,HOST:PORT], and as numbers to dial. */
#pragma once

#include <cluster/objects.h>

enum {
    ADDRESS_SET_MAX = 16
};

/* Moves the next entry of a list into item. False at the end. */
bool address_list_next(const char **list, char item[ADDRESS_LIST_SIZE]);

/* Does nothing if the address does not fit. */
void address_list_append(char list[ADDRESS_LIST_SIZE], const struct hermes_address *address);

/* In the order in which they were added. Start from {0}. */
struct address_set {
    size_t count;
    struct hermes_address all[ADDRESS_SET_MAX];
};

/* Both pass over what the set has already, or has no room for. The second passes over host names too. */
void address_set_add(struct address_set *set, const struct hermes_address *address);
void address_set_add_numeric(struct address_set *set, const char *list);

/* The order does not count, since name servers shuffle their answers. */
bool address_set_equal(const struct address_set *a, const struct address_set *b);
