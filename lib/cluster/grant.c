#include <cluster/objects.h>

#include <inttypes.h>
#include <string.h>

#include <hermes/clock.h>
#include <hermes/flow.h>

#include "network.h"

const char *permission_name(unsigned permission)
{
    static const char *const names[] = {[ALLOW_SIGN] = "sign", [ALLOW_DECRYPT] = "decrypt", [ALLOW_TLS] = "tls"};

    return permission < COUNT_OF(names) ? names[permission] : NULL;
}

bool grants_equal(const struct grant *a, const struct grant *b)
{
    if (!a || !b)
        return a == b;
    return channel_key_equal(&a->client, &b->client) && a->permissions == b->permissions && a->expires == b->expires &&
           a->rate == b->rate && a->network_count == b->network_count &&
           memcmp(a->networks, b->networks, a->network_count * sizeof *a->networks) == 0;
}

void grant_describe(struct hermes_buffer *out, const struct grant *grant)
{
    char network[HERMES_ADDRESS_TEXT_SIZE];
    char time[HERMES_TIME_TEXT_SIZE];

    for (unsigned bit = 1; permission_name(bit); bit <<= 1)
        if (grant->permissions & bit)
            hermes_write_format(out, "%s%s", grant->permissions & (bit - 1) ? "," : "", permission_name(bit));
    for (size_t i = 0; i < grant->network_count; i++)
        hermes_write_format(out, "%s%s", i ? "," : " from ", network_format(&grant->networks[i], network));
    if (grant->expires)
        hermes_write_format(out, " until %s", hermes_time_format(grant->expires, time));
    if (grant->rate)
        hermes_write_format(out, " at most %" PRIu32 " a second on each node", grant->rate);
}

/* --allow replaces the list, so the command repeats what the client has. */
static hermes_status refuse_operation(const struct grant *grant, const char *key_name, enum permission needed)
{
    AUTO_BUFFER struct hermes_buffer list = {0};
    struct grant enough = {.permissions = grant->permissions | needed};

    if (enough.permissions & ALLOW_SIGN)
        enough.permissions &= ~(unsigned)ALLOW_TLS;
    grant_describe(&list, &enough);
    return FAIL(HERMES_ERR_DENIED, "client %s is not granted \"%s\"; an admin can run 'hermes grant %s %s --allow %s'",
                grant->name, permission_name(needed), key_name, grant->name,
                hermes_buffer_status(&list) == HERMES_OK ? (const char *)list.data : permission_name(needed));
}

enum objection grant_objection(const struct grant *grant, enum permission needed, const struct hermes_address *source,
                               uint64_t unix_time)
{
    unsigned allowed = grant->permissions | (grant->permissions & ALLOW_SIGN ? ALLOW_TLS : 0);
    bool near = grant->network_count == 0;

    if (!permission_name(needed) || !(allowed & needed))
        return OBJECTION_OPERATION;
    if (grant->expires != 0 && unix_time >= grant->expires)
        return OBJECTION_EXPIRED;
    for (size_t i = 0; i < grant->network_count; i++)
        near |= network_contains(&grant->networks[i], source);
    return near ? OBJECTION_NONE : OBJECTION_NETWORK;
}

hermes_status grant_refuse(const struct grant *grant, const char *key_name, enum objection objection,
                           enum permission needed, const struct hermes_address *source)
{
    char text[HERMES_ADDRESS_TEXT_SIZE];

    REQUIRE(objection != OBJECTION_EXPIRED, HERMES_ERR_DENIED, "the grant of client %s has expired", grant->name);
    REQUIRE(objection != OBJECTION_NETWORK, HERMES_ERR_DENIED, "client %s may not connect from %s", grant->name,
            hermes_address_format(source, text));
    REQUIRE(permission_name(needed), HERMES_ERR_DENIED, "there is no such operation");
    return refuse_operation(grant, key_name, needed);
}
