#include <client/all_nodes.h>

#include <sodium.h>
#include <stdio.h>
#include <string.h>

#include <hermes/array.h>
#include <hermes/clock.h>
#include <hermes/flow.h>

#include "all_nodes/fan_out.h"
#include "engine/answers.h"

enum {
    TLS13_PADDING_SIZE = 64,
    TRANSCRIPT_SIZE = 32,
    TRIES = 3, /* an epoch switch can fall into one */
};

static const char TLS13_CONTEXT[] = "TLS 1.3, server CertificateVerify";

enum {
    TEST_MESSAGE_SIZE = TLS13_PADDING_SIZE + sizeof TLS13_CONTEXT + TRANSCRIPT_SIZE
};

DEFINE_AUTO(struct answers, answers_free)

/* A TLS handshake that never took place: every grant allows its signature, and that is good for nothing. */
static struct operation test_handshake(uint8_t message[TEST_MESSAGE_SIZE], const struct key_params *params)
{
    memset(message, ' ', TLS13_PADDING_SIZE);
    randombytes_buf(mempcpy(message + TLS13_PADDING_SIZE, TLS13_CONTEXT, sizeof TLS13_CONTEXT), TRANSCRIPT_SIZE);
    return operation_for_handshake(params, HASH_SHA256, HERMES_BYTES(message, TEST_MESSAGE_SIZE));
}

static hermes_status write_test_operation(struct hermes_buffer *out, uint8_t *x, const struct key_file *file)
{
    const struct key_params *params = &file->membership.roster->params;
    CLEANUP(hashes_clear) struct hashes hashes = {0};
    uint8_t message[TEST_MESSAGE_SIZE];
    struct operation operation = test_handshake(message, params);

    TRY(operation_input(x, &operation, params, &hashes));
    if (file->permissions == ALLOW_DECRYPT)
        operation = (struct operation){.kind = OPERATION_RAW, .data = {x, params->size}};
    operation_write(out, &operation);
    return hermes_buffer_status(out);
}

/* A node that signs jointly can give nothing alone, so it is only asked whether it could take part. */
static hermes_status write_request(struct hermes_buffer *out, struct answers *answers, const struct key_file *file)
{
    const struct roster *roster = file->membership.roster;
    AUTO_BUFFER struct hermes_buffer operation = {0};
    bool joint = key_signs_jointly(&roster->params);
    uint8_t x[KEY_MAX_SIZE];

    if (!joint) {
        TRY(write_test_operation(&operation, x, file));
        TRY(answers_expect_partials(answers, x, 0));
    }
    operate_request_write(out, &(struct operate_request){.key_id = roster->key_id,
                                                         .patience_ms = file->deadline_ms,
                                                         .operation = hermes_buffer_bytes(&operation),
                                                         .joint = joint});
    return hermes_buffer_status(out);
}

static hermes_status sign_as_a_server_would(const struct key_file *file)
{
    AUTO(client_pool_free) struct client_pool *pool = NULL;
    AUTO(client_key_release) struct client_key *key = NULL;
    struct key_file *copy = NULL;
    uint8_t message[TEST_MESSAGE_SIZE];
    uint8_t signature[KEY_MAX_SIZE];
    struct operation operation = test_handshake(message, &file->membership.roster->params);

    TRY(client_pool_new(&pool, NULL));
    TRY(key_file_new(&copy, file));
    TRY(client_key_new(&key, pool, copy));
    return client_sign(key, &operation, signature, NULL);
}

static unsigned count_well(const struct signing_test *test)
{
    unsigned count = 0;

    for (size_t i = 0; i < test->count; i++)
        count += test->nodes[i].status == HERMES_OK;
    return count;
}

static hermes_status ask_members(struct signing_test *test, struct answers *answers, node_set nodes,
                                 struct hermes_bytes request, uint32_t deadline_ms)
{
    const struct view *view = answers->view;
    CLEANUP(fan_out_free) struct fan_out fan_out;
    struct arrival arrival;

    TRY(fan_out_start(&fan_out, view, nodes, request, deadline_ms));
    for (size_t i = 0; i < view->route_count; i++)
        if (nodes & node_bit(view->routes[i].node))
            hermes_address_format(&view->routes[i].id.address, test->nodes[view->routes[i].node].address);
    for (;;) {
        TRY(fan_out_next(&fan_out, &arrival));
        if (!arrival.route)
            return HERMES_OK;

        unsigned node = arrival.route->node;
        if (arrival.answered) {
            if (answers->combiner)
                answers_take(answers, node, arrival.status, arrival.reply);
            else
                answers_take_joint(answers, node, arrival.status, arrival.reply, &(struct operate_reply){0});
            fan_out.done |= node_bit(node);
        } else {
            answers_unreached(answers, node, arrival.status, hermes_error_message());
        }
        hermes_address_format(&arrival.route->id.address, test->nodes[node].address);
        test->nodes[node].latency_us = arrival.latency_us;
    }
}

/* A node gives its reason only when it refuses an operation, and not when it is asked whether it could take part. */
static hermes_status ask_why_denied(struct signing_test *test, struct answers *answers, const struct key_file *file)
{
    AUTO_BUFFER struct hermes_buffer operation = {0};
    AUTO_BUFFER struct hermes_buffer request = {0};
    uint8_t x[KEY_MAX_SIZE];
    node_set denying = 0;

    for (unsigned node = 0; node < test->count; node++)
        if (answers->of[node].status == HERMES_ERR_DENIED)
            denying |= node_bit(node);
    if (!denying)
        return HERMES_OK;
    TRY(write_test_operation(&operation, x, file));
    operate_request_write(&request, &(struct operate_request){.key_id = file->membership.roster->key_id,
                                                              .patience_ms = file->deadline_ms,
                                                              .operation = hermes_buffer_bytes(&operation)});
    TRY(hermes_buffer_status(&request));
    return ask_members(test, answers, denying, hermes_buffer_bytes(&request), file->deadline_ms);
}

static void fill_in(struct node_report *report, const struct answers *answers, unsigned node, uint32_t deadline_ms)
{
    const struct answer *answer = &answers->of[node];

    memcpy(report->name, answers->view->nodes[node].member.name, sizeof report->name);
    memcpy(report->problem, answer->problem, sizeof report->problem);
    report->status = answer->status;
    report->epoch = answer->sharing.epoch;
    if (answer->outcome == OUTCOME_NONE) {
        report->status = HERMES_ERR_TIMEOUT;
        snprintf(report->problem, sizeof report->problem, "no answer in %u ms", deadline_ms);
    } else if (answers->blamed & node_bit(node)) {
        report->status = HERMES_ERR_VERIFY;
        snprintf(report->problem, sizeof report->problem, "suspected of a wrong partial");
    }
}

static hermes_status examine(struct signing_test *test, const struct view *view, const struct key_file *file)
{
    AUTO_BUFFER struct hermes_buffer request = {0};
    AUTO(answers_free) struct answers *answers = NULL;
    uint8_t y[KEY_MAX_SIZE];

    memset(test->nodes, 0, sizeof test->nodes);
    TRY(answers_new(&answers, view));
    TRY(write_request(&request, answers, file));
    TRY(ask_members(test, answers, view_members(view), hermes_buffer_bytes(&request), file->deadline_ms));
    if (answers->combiner)
        TRY(answers_combine(answers, y, hermes_now_ms() + file->deadline_ms));
    else
        TRY(ask_why_denied(test, answers, file));
    test->can_sign = answers->combined == HERMES_OK;
    for (unsigned node = 0; node < test->count; node++)
        fill_in(&test->nodes[node], answers, node, file->deadline_ms);
    if (!answers->combiner && count_well(test) >= test->threshold) {
        test->can_sign = sign_as_a_server_would(file) == HERMES_OK;
        SET_TEXT(test->problem, test->can_sign ? "" : hermes_error_message());
    }
    return HERMES_OK;
}

static bool is_worth_repeating(const struct signing_test *test)
{
    return !test->can_sign && !test->problem[0] && count_well(test) >= test->threshold;
}

hermes_status signing_test_run(struct signing_test *out, const struct key_file *file)
{
    AUTO(key_file_free) struct key_file *current = NULL;
    AUTO(view_release) struct view *view = NULL;

    *out = (struct signing_test){0};
    TRY(key_file_new(&current, file));
    out->key_is_deleted = key_file_fetch_members(current, &out->file_is_stale) == HERMES_ERR_NOT_FOUND;
    if (out->key_is_deleted)
        return HERMES_OK;

    TRY(view_new(&view, file, &current->membership, NULL));
    out->threshold = current->membership.roster->threshold;
    out->count = current->membership.roster->count;
    for (unsigned tries = 0; tries == 0 || (tries < TRIES && is_worth_repeating(out)); tries++)
        TRY(examine(out, view, current));
    return HERMES_OK;
}
