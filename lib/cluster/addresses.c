#include <cluster/addresses.h>

#include <stdio.h>
#include <string.h>

bool address_list_next(const char **list, char item[ADDRESS_LIST_SIZE])
{
    size_t length = strcspn(*list, ",");

    if (**list == '\0')
        return false;
    snprintf(item, ADDRESS_LIST_SIZE, "%.*s", (int)length, *list);
    *list += length + ((*list)[length] == ',');
    return true;
}

void address_list_append(char list[ADDRESS_LIST_SIZE], const struct hermes_address *address)
{
    char text[HERMES_ADDRESS_TEXT_SIZE];
    size_t used = strlen(list);

    if (used + strlen(",") + strlen(hermes_address_format(address, text)) < ADDRESS_LIST_SIZE)
        snprintf(list + used, ADDRESS_LIST_SIZE - used, "%s%s", used ? "," : "", text);
}

static bool has(const struct address_set *set, const struct hermes_address *address)
{
    for (size_t i = 0; i < set->count; i++)
        if (memcmp(&set->all[i].any, &address->any, hermes_address_size(address)) == 0)
            return true;
    return false;
}

void address_set_add(struct address_set *set, const struct hermes_address *address)
{
    if (set->count < ADDRESS_SET_MAX && !has(set, address))
        set->all[set->count++] = *address;
}

void address_set_add_numeric(struct address_set *set, const char *list)
{
    char item[ADDRESS_LIST_SIZE];
    struct hermes_address address;

    while (address_list_next(&list, item))
        if (hermes_address_parse(item, &address) == HERMES_OK)
            address_set_add(set, &address);
}

bool address_set_equal(const struct address_set *a, const struct address_set *b)
{
    for (size_t i = 0; i < a->count; i++)
        if (!has(b, &a->all[i]))
            return false;
    return a->count == b->count;
}
