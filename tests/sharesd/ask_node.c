/* Sends one node requests that the real client would not, or would spread over several, and prints what came back as
 * {"outcomes": {TEXT: count}, "median_us": N}. */
#include <event2/event.h>
#include <jansson.h>
#include <sodium.h>
#include <string.h>

#include <client/key_file.h>
#include <cluster/messages.h>
#include <hermes/cli.h>
#include <hermes/clock.h>
#include <hermes/file.h>
#include <hermes/flow.h>
#include <hermes/graphene.h>
#include <keytype/operation.h>

enum {
    COUNT_LIMIT = 100000,
    WINDOW_LIMIT = 4096,
    SHA256_SIZE = 32
};

struct slot {
    struct graphene_client *client;
    uint64_t sent_us;
};

static struct {
    const char *address, *token, *key_file, *kind, *identity, *nonce;
    index_set signers;
    size_t count, window, sessions, padding;
    uint32_t patience_ms;
    bool joint, stranger, hold;
} plan = {.kind = "sign", .nonce = "", .count = 1, .window = 1, .sessions = 1};

static struct event_base *base;
static struct hermes_buffer message;
static struct slot slots[WINDOW_LIMIT];
static uint64_t latencies[COUNT_LIMIT];
static size_t sent, ended;
static json_t *outcomes;

static void send_next(struct slot *slot);

static const char *outcome_of(const struct graphene_response *response)
{
    static char text[32];
    struct operate_reply reply;

    if (response->status != HERMES_OK || operate_reply_parse(&reply, response->payload) != HERMES_OK)
        return hermes_error_message();
    if (reply.setback != SETBACK_NONE) {
        snprintf(text, sizeof text, "setback %d %u", reply.setback, reply.peers);
        return text;
    }
    if (plan.joint && plan.signers == 0)
        return "no setback";
    return reply.partial.size > 0 ? "partial" : "no share";
}

static void on_response(void *context, const struct graphene_response *response)
{
    struct slot *slot = context;
    const char *outcome = outcome_of(response);

    json_object_set_new(outcomes, outcome, json_integer(json_integer_value(json_object_get(outcomes, outcome)) + 1));
    latencies[ended++] = hermes_now_us() - slot->sent_us;
    if (ended == plan.count)
        event_base_loopbreak(base);
    send_next(slot);
}

static void send_next(struct slot *slot)
{
    struct graphene_request request = {.payload = hermes_buffer_bytes(&message), .done = on_response, .context = slot};

    if (sent == plan.count)
        return;
    sent++;
    slot->sent_us = hermes_now_us();
    if (graphene_client_send(slot->client, &request, NULL) != HERMES_OK)
        exit(cli_finish(HERMES_ERR_SYSTEM));
}

static hermes_status write_request(const struct roster *roster)
{
    AUTO_BUFFER struct hermes_buffer data = {0};
    AUTO_BUFFER struct hermes_buffer encoded = {0};
    struct operation operation = operation_for_digest(&roster->params, HASH_SHA256, (struct hermes_bytes){0});

    if (strcmp(plan.kind, "sign") == 0) {
        hermes_write_format(&data, "%*s", SHA256_SIZE + (int)plan.padding, "");
    } else if (strcmp(plan.kind, "decrypt") == 0) {
        operation.kind = OPERATION_RAW;
        hermes_write_format(&data, "%*s", (int)roster->params.size, "");
    } else {
        operation = operation_for_handshake(&roster->params, HASH_SHA256, operation.data);
        hermes_write_format(&data, "%64sTLS 1.3, %s CertificateVerify%c%*s", "", plan.kind, 0, SHA256_SIZE, "");
    }
    operation.data = hermes_buffer_bytes(&data);
    operation_write(&encoded, &operation);
    struct operate_request request = {
        .key_id = roster->key_id, .patience_ms = plan.patience_ms, .operation = hermes_buffer_bytes(&encoded)};
    request.joint = plan.joint;
    request.signers = plan.signers;
    memcpy(request.nonce, plan.nonce, strnlen(plan.nonce, sizeof request.nonce));
    operate_request_write(&message, &request);
    return hermes_buffer_status(&message);
}

/* A request of any size, which no node can parse. */
static hermes_status write_junk(void)
{
    hermes_write_u8(&message, PROTOCOL_VERSION);
    hermes_write_u8(&message, REQUEST_SYNC);
    hermes_write_format(&message, "%*s", (int)plan.padding, "");
    return hermes_buffer_status(&message);
}

static hermes_status open_sessions(const struct secret_identity *self)
{
    struct token token;
    struct hermes_address address;
    struct graphene_client_options options = {
        .policy = GRAPHENE_POLICY_SODIUM, .addresses = &address, .address_count = 1, .single_link = true};

    TRY(token_parse(&token, TOKEN_NODE, plan.token));
    TRY(hermes_address_parse(plan.address, &address));
    TRY(graphene_record_from_raw(&options.server, "", token.identity.signing.bytes, token.identity.channel.bytes));
    TRY(graphene_identity_from_raw(&options.identity, "", self->signing_seed, self->channel_secret));
    for (size_t i = 0; i < plan.sessions; i++) {
        TRY(graphene_client_new(&slots[i].client, &options));
        TRY(graphene_client_attach(slots[i].client, base));
    }
    graphene_record_release(options.server);
    graphene_identity_release(options.identity);
    return HERMES_OK;
}

static int compare_numbers(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

static void print_outcomes(void)
{
    qsort(latencies, ended, sizeof *latencies, compare_numbers);
    json_t *result = json_pack("{s:o,s:I}", "outcomes", outcomes, "median_us", (json_int_t)latencies[ended / 2]);
    json_dumpf(result, stdout, 0);
    json_decref(result);
    puts("");
    fflush(stdout);
}

static void ask_once(void)
{
    sent = ended = 0;
    outcomes = json_object();
    for (size_t i = 0; i < plan.window || i < plan.sessions; i++) {
        slots[i].client = slots[i % plan.sessions].client;
        send_next(&slots[i]);
    }
    event_base_dispatch(base);
    print_outcomes();
}

static hermes_status read_identity(struct secret_identity *out)
{
    AUTO_BUFFER struct hermes_buffer file = {.secret = true};

    TRY(hermes_file_read(plan.identity, sizeof *out, &file));
    struct hermes_reader in = hermes_reader_of(hermes_buffer_bytes(&file));
    hermes_read(&in, out->signing_seed, sizeof out->signing_seed);
    hermes_read(&in, out->channel_secret, sizeof out->channel_secret);
    return hermes_reader_end(&in, "the identity");
}

static hermes_status ask(void)
{
    struct key_file *file;

    TRY(key_file_read(&file, plan.key_file));
    if (plan.stranger)
        identity_generate(file->identity);
    if (plan.identity)
        TRY(read_identity(file->identity));
    TRY(strcmp(plan.kind, "junk") == 0 ? write_junk() : write_request(file->membership.roster));
    base = event_base_new();
    TRY(open_sessions(file->identity));
    key_file_free(file);
    do
        ask_once();
    while (plan.hold && getchar() != EOF);
    return HERMES_OK;
}

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    const char **arguments[] = {&plan.address, &plan.token, &plan.key_file};

    plan.joint |= key == 'j';
    if (key == 'j')
        plan.signers = (index_set)cli_number(state, "--signers", value, 0, UINT32_MAX);
    else if (key == 'n')
        plan.nonce = value;
    else if (key == 'k')
        plan.kind = value;
    else if (key == 'c')
        plan.count = cli_number(state, "--count", value, 1, COUNT_LIMIT);
    else if (key == 'w')
        plan.window = cli_number(state, "--window", value, 1, WINDOW_LIMIT);
    else if (key == 's')
        plan.sessions = cli_number(state, "--sessions", value, 1, WINDOW_LIMIT);
    else if (key == 'x')
        plan.padding = cli_number(state, "--padding", value, 0, GRAPHENE_FRAME_LIMIT);
    else if (key == 'p')
        plan.patience_ms = (uint32_t)cli_duration_ms(state, "--patience", value);
    else if (key == 'u')
        plan.stranger = true;
    else if (key == 'i')
        plan.identity = value;
    else if (key == 'h')
        plan.hold = true;
    else if (key == ARGP_KEY_ARG && state->arg_num < COUNT_OF(arguments))
        *arguments[state->arg_num] = value;
    else if (key == ARGP_KEY_END && !plan.key_file)
        argp_usage(state);
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

int main(int argc, char **argv)
{
    static const struct argp_option options[] = {
        {"kind", 'k', "KIND", 0, "sign, decrypt, junk, or the side of a TLS handshake: server or client"},
        {"signers", 'j', "SET", 0, "Ask for a joint run among these, as a number; 0 asks how the run stands"},
        {"nonce", 'n', "TEXT", 0, "That run's nonce"},
        {"count", 'c', "N", 0, "Requests in all"},
        {"window", 'w', "N", 0, "Requests open at once"},
        {"sessions", 's', "N", 0, "Sessions to spread them over"},
        {"padding", 'x', "BYTES", 0, "Lengthen the digest or the junk"},
        {"patience", 'p', "TIME", 0, "What each request says of its deadline"},
        {"stranger", 'u', NULL, 0, "Use a new identity in place of the key file's"},
        {"identity", 'i', "FILE", 0, "Or this one: a signing seed and a channel secret"},
        {"hold", 'h', NULL, 0, "Keep the sessions open, and ask again for each byte of standard input"},
        {0},
    };

    if (sodium_init() < 0)
        return CLI_FAILURE;
    argp_parse(&(struct argp){options, parse_option, "ADDRESS NODE-TOKEN KEY-FILE"}, argc, argv, 0, NULL, NULL);
    return cli_finish(ask());
}
