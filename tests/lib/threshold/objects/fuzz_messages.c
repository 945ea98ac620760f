/* Gives the input to every parser of signed objects, stored keys, tokens and replies. */
#include <string.h>

#include <threshold/messages.h>

#include "fuzz.h"
#include "node/state_edit.h"

static const struct signing_key root;

static void parse_objects(struct hermes_bytes input)
{
    struct admins *admins;
    struct roster *roster;
    struct policy *policy;
    struct certificate *certificate;
    struct key_state *state;

    if (admins_parse(&admins, &root, input) == HERMES_OK)
        admins_release(admins);
    if (roster_parse(&roster, &root, input) == HERMES_OK)
        roster_release(roster);
    if (policy_parse(&policy, &root, input) == HERMES_OK)
        policy_release(policy);
    if (certificate_parse(&certificate, input) == HERMES_OK)
        certificate_release(certificate);
    if (key_state_decode(&state, &root, input) == HERMES_OK)
        key_state_release(state);
}

static void parse_messages(struct hermes_bytes input)
{
    struct list_entry *entries;
    size_t count;

    IGNORE(operate_request_parse(&(struct operate_request){0}, input));
    IGNORE(operate_reply_parse(&(struct operate_reply){0}, input));
    IGNORE(sync_reply_parse(&(struct sync){0}, input));
    IGNORE(ack_reply_parse(&(struct ack){0}, input));
    IGNORE(members_request_parse(&(struct key_id){0}, input));
    IGNORE(members_reply_parse(&(struct bundle){0}, input));
    if (list_reply_parse(&entries, &count, input) == HERMES_OK)
        free(entries);
}

static void parse_text(struct hermes_bytes input)
{
    AUTO_FREE char *text = strndup((const char *)input.data, input.size);

    if (!text)
        return;
    for (enum token_kind kind = TOKEN_CLUSTER; kind <= TOKEN_MONITOR; kind++)
        IGNORE(token_parse(&(struct token){0}, kind, text));
    IGNORE(network_parse(&(struct network){0}, text));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    parse_objects(HERMES_BYTES(data, size));
    parse_messages(HERMES_BYTES(data, size));
    parse_text(HERMES_BYTES(data, size));
    return 0;
}
