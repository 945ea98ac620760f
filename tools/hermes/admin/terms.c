#include "admin/terms.h"

#include <string.h>
#include <time.h>

#include <hermes/clock.h>

hermes_status terms_parse_permissions(struct grant *grant, const char *list)
{
    AUTO_FREE char *copy = strdup(list);

    REQUIRE_MEMORY(copy);
    for (char *rest = copy, *item; (item = list_next(&rest));) {
        unsigned bit = 1;
        while (permission_name(bit) && strcasecmp(permission_name(bit), item) != 0)
            bit <<= 1;
        REQUIRE(permission_name(bit), HERMES_ERR_INVALID, "\"%s\" is none of sign, decrypt and tls", item);
        grant->permissions |= bit;
    }
    REQUIRE(grant->permissions, HERMES_ERR_INVALID, "name at least one of sign, decrypt and tls");
    return HERMES_OK;
}

hermes_status terms_parse_networks(struct grant *grant, const char *list)
{
    AUTO_FREE char *copy = strdup(list);

    REQUIRE_MEMORY(copy);
    if (strcmp(list, "any") == 0) {
        grant->network_count = 0;
        return HERMES_OK;
    }
    for (char *rest = copy, *item; (item = list_next(&rest));) {
        REQUIRE(grant->network_count < NETWORKS_MAX, HERMES_ERR_LIMIT, "a client has at most %d source networks",
                NETWORKS_MAX);
        TRY(network_parse(&grant->networks[grant->network_count++], item));
    }
    REQUIRE(grant->network_count, HERMES_ERR_INVALID, "name a network such as 192.0.2.0/24, or \"any\"");
    return HERMES_OK;
}

static bool parse_date(uint64_t *unix_time, const char *text)
{
    static const char *const formats[] = {"%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d"};

    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        struct tm fields = {0};
        const char *end = strptime(text, formats[i], &fields);
        if (!end || *end)
            continue;

        /* timegm turns 30 February into a day of March. */
        int day = fields.tm_mday;
        time_t time = timegm(&fields);
        *unix_time = time > 0 ? (uint64_t)time : 0;
        return fields.tm_mday == day;
    }
    return false;
}

hermes_status terms_parse_expiry(struct grant *grant, const char *text)
{
    uint64_t now = hermes_unix_time();
    uint64_t ms;

    grant->expires = 0;
    if (strcmp(text, "never") == 0)
        return HERMES_OK;
    if (!parse_date(&grant->expires, text)) {
        REQUIRE(text[strspn(text, "0123456789. ")] != '\0' || !*text, HERMES_ERR_INVALID,
                "\"%s\" has no unit; write 90d for days, 90h for hours or 90s for seconds", text);
        REQUIRE(hermes_duration_parse(text, &ms) == HERMES_OK, HERMES_ERR_INVALID,
                "\"%s\" is not a duration (90d), a date in UTC (2030-01-31, 2030-01-31T12:00:00Z) or \"never\"", text);
        grant->expires = now + ms / 1000;
    }
    REQUIRE(grant->expires > now, HERMES_ERR_INVALID, "\"%s\" is not in the future", text);
    REQUIRE(grant->expires <= HERMES_LAST_TIME, HERMES_ERR_LIMIT, "\"%s\" is past the year 9999; say \"never\"", text);
    return HERMES_OK;
}
