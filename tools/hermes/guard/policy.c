#include "policy.h"

#include <stdio.h>
#include <string.h>

#include <hermes/flow.h>

#include "watch.h"

/* Neither ends the administrator's list of restrictions, so what that rejects is still rejected. */
#define NO_OBJECTION "DUNNO"
#define DEFERRAL "DEFER_IF_PERMIT 4.7.0 TLS is unavailable for the moment, try again later"

enum {
    VALUE_SIZE = 128
};

struct request {
    char client_address[VALUE_SIZE];
    char server_address[VALUE_SIZE];
    char encryption_protocol[VALUE_SIZE];
    char policy_context[VALUE_SIZE];
    char instance[VALUE_SIZE]; /* the same for all recipients of a message */
};

static void take(char value[VALUE_SIZE], const char *prefix, const char *line)
{
    if (strncmp(line, prefix, strlen(prefix)) == 0)
        snprintf(value, VALUE_SIZE, "%s", line + strlen(prefix));
}

static bool read_request(struct request *request, FILE *in)
{
    AUTO_FREE char *line = NULL;
    size_t capacity = 0;

    *request = (struct request){0};
    while (getline(&line, &capacity, in) > 0) {
        line[strcspn(line, "\n")] = '\0';
        if (!*line)
            return true;
        take(request->client_address, "client_address=", line);
        take(request->server_address, "server_address=", line);
        take(request->encryption_protocol, "encryption_protocol=", line);
        take(request->policy_context, "policy_context=", line);
        take(request->instance, "instance=", line);
    }
    return false;
}

static bool is_from_this_machine(const struct request *request)
{
    const char *client = request->client_address;

    return strcmp(client, "127.0.0.1") == 0 || strcmp(client, "::1") == 0 ||
           (*client && strcmp(client, request->server_address) == 0);
}

/* Whether this mail crosses a network in clear, and might not have if the key could sign. */
static bool may_have_fallen_back(const struct request *request)
{
    bool offers_tls = strcmp(request->policy_context, "tls:none") != 0;

    return offers_tls && !*request->encryption_protocol && !is_from_this_machine(request);
}

static bool may_pass(const struct request *request, char last_passed[VALUE_SIZE])
{
    if (!may_have_fallen_back(request) || (*request->instance && strcmp(request->instance, last_passed) == 0))
        return true;
    if (!watch_key_is_dependable())
        return false;
    memcpy(last_passed, request->instance, VALUE_SIZE);
    return true;
}

void policy_serve(int connection)
{
    FILE *in = fdopen(connection, "r");
    struct request request;
    char last_passed[VALUE_SIZE] = "";

    if (!in) {
        close(connection);
        return;
    }
    while (read_request(&request, in))
        if (dprintf(connection, "action=%s\n\n", may_pass(&request, last_passed) ? NO_OBJECTION : DEFERRAL) < 0)
            break;
    fclose(in);
}
