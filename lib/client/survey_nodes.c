#include <client/survey.h>

#include <sodium.h>
#include <stdio.h>
#include <string.h>

#include <hermes/clock.h>
#include <hermes/flow.h>

#include "canvass.h"
#include "partial.h"
#include "refusal.h"

enum {
    TLS13_PADDING_SIZE = 64,
    TRANSCRIPT_SIZE = 32,
    TRIES = 3, /* an epoch switch can fall into one */
};

static const char TLS13_CONTEXT[] = "TLS 1.3, server CertificateVerify";

struct examination {
    struct survey *survey;
    struct canvass canvass;
    struct hermes_buffer request;
    struct combiner *combiner;
    uint64_t asked_us[INDEX_MAX * MEMBER_ADDRESSES_MAX]; /* by route; 0 while dialling */
};

static void examination_free(struct examination *examination)
{
    canvass_free(&examination->canvass);
    hermes_buffer_free(&examination->request);
    combiner_free(examination->combiner);
}

/* The signature of a TLS handshake that never took place: every grant allows it, and it is good for nothing. */
static hermes_status write_test_operation(struct hermes_buffer *out, uint8_t *x, const struct key_file *file)
{
    const struct key_params *params = &file->membership.roster->params;
    CLEANUP(hashes_clear) struct hashes hashes = {0};
    uint8_t message[TLS13_PADDING_SIZE + sizeof TLS13_CONTEXT + TRANSCRIPT_SIZE];
    struct operation operation = {.kind = OPERATION_TLS_PKCS1, .hash = HASH_SHA256, .data = {message, sizeof message}};

    memset(message, ' ', TLS13_PADDING_SIZE);
    randombytes_buf(mempcpy(message + TLS13_PADDING_SIZE, TLS13_CONTEXT, sizeof TLS13_CONTEXT), TRANSCRIPT_SIZE);
    TRY(operation_input(x, &operation, params, &hashes));
    if (file->permissions == ALLOW_DECRYPT)
        operation = (struct operation){.kind = OPERATION_RAW, .data = {x, params->size}};
    operation_write(out, &operation);
    return hermes_buffer_status(out);
}

static void report(struct node_report *node, hermes_status status, const char *problem)
{
    node->status = status;
    snprintf(node->problem, sizeof node->problem, "%s", problem);
}

static hermes_status prepare(struct examination *examination, const struct view *view, const struct key_file *file)
{
    AUTO_BUFFER struct hermes_buffer operation = {0};
    uint8_t x[KEY_MAX_SIZE];

    TRY(write_test_operation(&operation, x, file));
    struct operate_request request = {
        .key_id = view->membership.roster->key_id,
        .patience_ms = file->deadline_ms,
        .operation = hermes_buffer_bytes(&operation),
    };
    operate_request_write(&examination->request, &request);
    TRY(hermes_buffer_status(&examination->request));
    TRY(combiner_new(&examination->combiner, view->scheme, x));
    TRY(canvass_start(&examination->canvass, view, file->deadline_ms));

    for (size_t i = 0; i < view->route_count && !view->nodes[view->routes[i].node].former; i++) {
        hermes_address_format(&view->routes[i].id.address, examination->survey->nodes[view->routes[i].node].address);
        TRY(link_new(&examination->canvass.links[i], view, &view->routes[i]));
        link_dial(examination->canvass.links[i]);
    }
    return HERMES_OK;
}

static hermes_status take_reply(struct examination *examination, unsigned node, const struct link *link)
{
    struct operate_reply reply;

    TRY(operate_reply_parse(&reply, hermes_buffer_bytes(&link->reply)));
    REQUIRE(reply.partial.size > 0, HERMES_ERR_NOT_FOUND, "no share");
    examination->survey->nodes[node].epoch = reply.sharing.epoch;
    if (partial_add(examination->combiner, examination->canvass.view, node, false, &reply) != HERMES_OK)
        return HERMES_ERR_VERIFY;
    return HERMES_OK;
}

static void advance(struct examination *examination, const struct route *route, struct link *link)
{
    struct node_report *node = &examination->survey->nodes[route->node];
    uint64_t *asked_us = &examination->asked_us[route - examination->canvass.view->routes];

    hermes_address_format(&route->id.address, node->address);
    if (link->status != HERMES_OK) {
        report(node, link->status, link->problem);
    } else if (*asked_us == 0) {
        *asked_us = hermes_now_us();
        link_ask(link, hermes_buffer_bytes(&examination->request));
    } else {
        node->latency_us = hermes_now_us() - *asked_us;
        hermes_status status = take_reply(examination, route->node, link);
        if (status == HERMES_ERR_DENIED)
            refusal_name_key(examination->canvass.view->membership.roster->name);
        report(node, status, status == HERMES_OK ? "" : hermes_error_message());
        examination->canvass.done |= node_bit(route->node);
    }
}

static hermes_status judge(struct examination *examination, uint32_t deadline_ms)
{
    struct survey *survey = examination->survey;
    uint8_t y[KEY_MAX_SIZE];
    node_set wrong = 0;

    survey->can_sign = combiner_solve(examination->combiner, y, hermes_now_ms() + deadline_ms) == HERMES_OK;
    if (survey->can_sign)
        TRY(combiner_blame(examination->combiner, &wrong));
    for (unsigned node = 0; node < survey->count; node++) {
        if (wrong & node_bit(node))
            report(&survey->nodes[node], HERMES_ERR_VERIFY, "suspected of a wrong partial");
    }
    return HERMES_OK;
}

static hermes_status examine(struct survey *survey, const struct view *view, const struct key_file *file)
{
    CLEANUP(examination_free) struct examination examination = {.survey = survey};
    const struct route *route = NULL;
    struct link *link = NULL;

    for (size_t i = 0; i < survey->count; i++) {
        struct node_report *node = &survey->nodes[i];

        *node = (struct node_report){.status = HERMES_ERR_TIMEOUT};
        memcpy(node->name, view->nodes[i].member.name, sizeof node->name);
        snprintf(node->problem, sizeof node->problem, "no answer in %u ms", file->deadline_ms);
    }
    TRY(prepare(&examination, view, file));
    for (;;) {
        TRY(canvass_next(&examination.canvass, &route, &link));
        if (!route)
            return judge(&examination, file->deadline_ms);
        advance(&examination, route, link);
    }
}

static bool is_worth_repeating(const struct survey *survey)
{
    unsigned partials = 0;

    for (size_t i = 0; i < survey->count; i++)
        partials += survey->nodes[i].status == HERMES_OK;
    return !survey->can_sign && partials >= survey->threshold;
}

hermes_status survey_nodes(struct survey *out, const struct key_file *file)
{
    AUTO(key_file_free) struct key_file *current = NULL;
    AUTO(view_release) struct view *view = NULL;

    *out = (struct survey){0};
    TRY(key_file_new(&current, file));
    out->key_is_deleted = survey_membership(current, &out->file_is_stale) == HERMES_ERR_NOT_FOUND;
    if (out->key_is_deleted)
        return HERMES_OK;

    TRY(view_new(&view, file, &current->membership, NULL));
    out->threshold = current->membership.roster->threshold;
    out->count = current->membership.roster->count;
    for (unsigned tries = 0; tries == 0 || (tries < TRIES && is_worth_repeating(out)); tries++)
        TRY(examine(out, view, current));
    return HERMES_OK;
}
