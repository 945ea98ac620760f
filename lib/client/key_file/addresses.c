/* Members' addresses: host names become numbers when a key file is written, because servers run without a resolver. */
#include <string.h>
#include <sys/param.h>

#include <cluster/addresses.h>
#include <hermes/flow.h>

#include "key_file/membership.h"

static const struct resolution *find_resolution(const struct resolution *all, size_t count, const char *written)
{
    for (size_t i = 0; i < count; i++) {
        if (strcmp(all[i].written, written) == 0)
            return &all[i];
    }
    return NULL;
}

static int compare_addresses(const void *a, const void *b)
{
    const struct hermes_address *first = a;
    const struct hermes_address *second = b;

    if (first->any.sa_family != second->any.sa_family)
        return first->any.sa_family - second->any.sa_family;
    return memcmp(first, second, hermes_address_size(first));
}

size_t member_addresses(struct hermes_address out[MEMBER_ADDRESSES_MAX], const struct member *member,
                        const struct key_file *file)
{
    const struct resolution *found = find_resolution(file->resolutions, file->resolution_count, member->addresses);
    struct address_set set = {0};

    if (found)
        address_set_add_numeric(&set, found->numeric);
    address_set_add_numeric(&set, member->resolved);

    size_t count = MIN(set.count, MEMBER_ADDRESSES_MAX);
    memcpy(out, set.all, count * sizeof *out);
    return count;
}

static hermes_status resolve_member(struct resolution *out, const struct member *member)
{
    const char *list = member->addresses;
    char item[ADDRESS_LIST_SIZE];

    *out = (struct resolution){0};
    memcpy(out->written, member->addresses, sizeof out->written);
    while (address_list_next(&list, item)) {
        struct hermes_address found[MEMBER_ADDRESSES_MAX] = {0};
        size_t count = 0;

        TRY_IN(hermes_address_resolve(item, found, COUNT_OF(found), &count), "node %s", member->name);
        /* Resolvers rotate their answers, which must not look like a change. */
        qsort(found, count, sizeof *found, compare_addresses);
        for (size_t i = 0; i < count; i++)
            address_list_append(out->numeric, &found[i]);
    }
    return HERMES_OK;
}

/* Adds to `fresh`, which has room. Returns false if a name did not resolve. */
static bool resolve_roster(struct resolution *fresh, size_t *count, const struct roster *roster,
                           const struct key_file *file)
{
    bool complete = true;

    for (size_t i = 0; roster && i < roster->count; i++) {
        const struct member *member = &roster->members[i];
        const struct resolution *old = find_resolution(file->resolutions, file->resolution_count, member->addresses);

        if (strcmp(member->addresses, member->resolved) == 0 || find_resolution(fresh, *count, member->addresses))
            continue;
        if (resolve_member(&fresh[*count], member) == HERMES_OK) {
            ++*count;
            continue;
        }
        complete = false;
        if (old)
            fresh[(*count)++] = *old;
    }
    return complete;
}

hermes_status key_file_resolve(struct key_file *file)
{
    struct resolution *fresh = calloc(RESOLUTIONS_MAX, sizeof *fresh);
    size_t count = 0;

    REQUIRE_MEMORY(fresh);
    bool complete = resolve_roster(fresh, &count, file->membership.roster, file);
    /* Members on their way out may well have lost their names. */
    if (complete)
        resolve_roster(fresh, &count, file->membership.floor_roster, file);

    free(file->resolutions);
    file->resolutions = fresh;
    file->resolution_count = count;
    return complete ? HERMES_OK : HERMES_ERR_NOT_FOUND;
}
