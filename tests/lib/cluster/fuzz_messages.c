/* Gives the input to every parser of signed objects, stored keys, tokens, replies and the steps of a refresh. */
#include <string.h>

#include <cluster/messages.h>

#include "fuzz.h"
#include "node/state_edit.h"
#include "node/steps.h"

enum {
    TOY_MAX_SIZE = 32
};

static const struct signing_key root;

/* A stored key brings the roster that its certificate needs. Only toy keys are quick enough. */
static void verify_floor(const struct key_state *state)
{
    AUTO(scheme_release) struct scheme *scheme = NULL;

    if (state->floor && state->floor_roster->params.size <= TOY_MAX_SIZE &&
        scheme_new(&scheme, &state->floor_roster->params) == HERMES_OK)
        IGNORE(certificate_verify(state->floor, state->floor_roster, scheme));
}

static void parse_objects(struct hermes_bytes input)
{
    struct admins *admins;
    struct roster *roster;
    struct policy *policy;
    struct ballot *ballot;
    struct certificate *certificate;
    struct key_state *state;

    if (admins_parse(&admins, &root, input) == HERMES_OK)
        admins_release(admins);
    if (roster_parse(&roster, &root, input) == HERMES_OK)
        roster_release(roster);
    if (policy_parse(&policy, &root, input) == HERMES_OK)
        policy_release(policy);
    if (ballot_parse(&ballot, &root, input) == HERMES_OK)
        ballot_release(ballot);
    if (certificate_parse(&certificate, input) == HERMES_OK)
        certificate_release(certificate);
    if (key_state_decode(&state, &root, input) == HERMES_OK) {
        verify_floor(state);
        key_state_release(state);
    }
}

static void parse_messages(struct hermes_bytes input)
{
    struct list_entry *entries;
    struct key_findings *findings;
    size_t count;

    IGNORE(request_type_of(&(enum request_type){0}, input));
    IGNORE(operate_request_parse(&(struct operate_request){0}, input));
    IGNORE(operate_reply_parse(&(struct operate_reply){0}, input));
    IGNORE(sync_reply_parse(&(struct sync){0}, input));
    IGNORE(ack_reply_parse(&(struct ack){0}, input));
    IGNORE(members_request_parse(&(struct key_id){0}, input));
    IGNORE(members_reply_parse(&(struct bundle){0}, input));
    if (list_reply_parse(&entries, &count, input) == HERMES_OK)
        free(entries);
    if (findings_reply_parse(&findings, &count, input) == HERMES_OK)
        free(findings);
}

/* The bodies of DEAL and READY, under a 2-of-2 roster. */
static void parse_steps(struct hermes_bytes input)
{
    static struct member members[] = {{.index = 1}, {.index = 2}};
    static struct roster roster = {.params = {KEY_RSA, SHARING_THRESHOLD, INDEX_DEFAULT_LIMIT, .exponent = 65537,
                                              .size = 24, .modulus = {0xff, [23] = 1}},
                                   .threshold = 2,
                                   .count = 2,
                                   .members = members};
    static struct scheme *scheme;
    struct hermes_reader deal = hermes_reader_of(input), ready = deal;

    if (!scheme && scheme_new(&scheme, &roster.params) != HERMES_OK)
        abort();
    offers_read(&(struct offers){0}, &deal);
    readiness_read(&(struct readiness){0}, &ready);
    IGNORE(evidence_read(&(struct signed_subshare){0}, &(struct key_state){.roster = &roster}, scheme, &ready));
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
    parse_steps(HERMES_BYTES(data, size));
    parse_text(HERMES_BYTES(data, size));
    return 0;
}
