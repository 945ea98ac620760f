#include <client/all_nodes.h>

#include <stdio.h>
#include <string.h>

#include <hermes/array.h>
#include <hermes/clock.h>
#include <hermes/flow.h>

#include "all_nodes/members.h"
#include "engine/answers.h"

enum {
    TRIES = 3 /* an epoch switch can fall into one */
};

DEFINE_AUTO(struct answers, answers_free)

static struct operation test_handshake(uint8_t message[TRIAL_HANDSHAKE_SIZE], const struct key_params *params)
{
    make_trial_handshake(message);
    return operation_for_handshake(params, HASH_SHA256, HERMES_BYTES(message, TRIAL_HANDSHAKE_SIZE));
}

static hermes_status write_test_operation(struct hermes_buffer *out, uint8_t *x, const struct key_file *file)
{
    const struct key_params *params = &file->membership.roster->params;
    CLEANUP(hashes_clear) struct hashes hashes = {0};
    uint8_t message[TRIAL_HANDSHAKE_SIZE];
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
    uint8_t message[TRIAL_HANDSHAKE_SIZE];
    uint8_t signature[KEY_MAX_SIZE];
    struct operation operation = test_handshake(message, &file->membership.roster->params);

    TRY(client_pool_new(&pool, NULL));
    TRY(key_file_new(&copy, file));
    TRY(client_key_new(&key, pool, copy));
    return client_sign(key, &operation, signature, NULL);
}

unsigned signing_test_count_ready(const struct signing_test *test)
{
    unsigned count = 0;

    for (size_t i = 0; i < test->count; i++)
        count += test->nodes[i].status == HERMES_OK;
    return count;
}

unsigned signing_test_count_in_reach(const struct signing_test *test)
{
    unsigned count = 0;

    for (size_t i = 0; i < test->count; i++)
        count += test->nodes[i].status != HERMES_ERR_UNREACHABLE && test->nodes[i].status != HERMES_ERR_TIMEOUT;
    return count;
}

static hermes_status ask_members(struct signing_test *test, struct answers *answers, node_set nodes,
                                 struct silence *silence, struct hermes_bytes request, uint32_t deadline_ms)
{
    const struct view *view = answers->view;
    CLEANUP(fan_out_free) struct fan_out fan_out;
    struct arrival arrival;

    TRY(fan_out_start(&fan_out, view, nodes, silence, request, deadline_ms));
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
static hermes_status ask_why_denied(struct signing_test *test, struct answers *answers, struct silence *silence,
                                    const struct key_file *file)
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
    return ask_members(test, answers, denying, silence, hermes_buffer_bytes(&request), file->deadline_ms);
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

static hermes_status examine(struct signing_test *test, const struct key_file *file, struct silence *silence)
{
    AUTO(view_release) struct view *view = NULL;
    AUTO_BUFFER struct hermes_buffer request = {0};
    AUTO(answers_free) struct answers *answers = NULL;
    uint8_t y[KEY_MAX_SIZE];

    *test =
        (struct signing_test){.threshold = file->membership.roster->threshold, .count = file->membership.roster->count};
    TRY(view_new(&view, file, &file->membership, NULL));
    TRY(answers_new(&answers, view));
    TRY(write_request(&request, answers, file));
    TRY(ask_members(test, answers, view_members(view), silence, hermes_buffer_bytes(&request), file->deadline_ms));
    if (answers->combiner)
        TRY(answers_combine(answers, y, hermes_now_ms() + file->deadline_ms));
    else
        TRY(ask_why_denied(test, answers, silence, file));
    test->can_sign = answers->combined == HERMES_OK;
    for (unsigned node = 0; node < test->count; node++)
        fill_in(&test->nodes[node], answers, node, file->deadline_ms);
    if (!answers->combiner && signing_test_count_ready(test) >= test->threshold) {
        test->can_sign = sign_as_a_server_would(file) == HERMES_OK;
        SET_TEXT(test->problem, test->can_sign ? "" : hermes_error_message());
    }
    return HERMES_OK;
}

static bool is_worth_repeating(const struct signing_test *test)
{
    return !test->can_sign && !test->problem[0] && signing_test_count_ready(test) >= test->threshold;
}

/* The member list is fetched second, so that it is the test itself for which a node has its one deadline. */
hermes_status signing_test_run(struct signing_test *out, const struct key_file *file)
{
    AUTO(key_file_free) struct key_file *current = NULL;
    CLEANUP(silence_clear) struct silence silence = {0};
    bool stale = false;

    TRY(key_file_new(&current, file));
    TRY(examine(out, current, &silence));
    if (members_fetch(current, &stale, &silence) == HERMES_ERR_NOT_FOUND) {
        *out = (struct signing_test){.key_is_deleted = true};
        return HERMES_OK;
    }
    if (stale)
        TRY(examine(out, current, &silence));
    for (unsigned tries = 1; tries < TRIES && is_worth_repeating(out); tries++)
        TRY(examine(out, current, &silence));
    out->file_is_stale = stale;
    return HERMES_OK;
}
