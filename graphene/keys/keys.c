#include "keys/keys.h"

#include <sodium.h>

#include <hermes/file.h>

#include "event/loop.h"
#include "trust/armor.h"
#include "trust/record.h"
#include "wire/frame.h"

enum {
    TIMEOUT_MS = 10 * SECOND_MS,
    BRIEF_WAIT_MS = SECOND_MS, /* for a status that a call can do without */
    SERIAL_FILE_MODE = 0644
};

DEFINE_AUTO(struct graphene_keys, graphene_keys_free)

static graphene_refresh_fn refresh_for_call;

static hermes_status load_serial(struct graphene_keys *keys, const char *path)
{
    AUTO_BUFFER struct hermes_buffer encoded = {0};

    keys->serial_path = strdup(path);
    REQUIRE_MEMORY(keys->serial_path);
    hermes_status status = graphene_armor_load(&encoded, "serial", path);
    if (status != HERMES_OK)
        return status == HERMES_ERR_NOT_FOUND ? HERMES_OK : status;

    struct hermes_reader in = hermes_reader_of(hermes_buffer_bytes(&encoded));
    keys->saved_serial = hermes_read_u64(&in);
    TRY_IN(hermes_reader_end(&in, "the serial"), "%s", path);
    graphene_directory_raise_serial(keys->directory, keys->saved_serial);
    return HERMES_OK;
}

static hermes_status save_serial(struct graphene_keys *keys)
{
    AUTO_BUFFER struct hermes_buffer encoded = {0};
    AUTO_BUFFER struct hermes_buffer text = {0};
    uint64_t serial = graphene_directory_serial(keys->directory);

    if (!keys->serial_path || serial == keys->saved_serial)
        return HERMES_OK;
    hermes_write_u64(&encoded, serial);
    TRY(hermes_buffer_status(&encoded));
    graphene_armor_write(&text, "serial", hermes_buffer_bytes(&encoded));
    TRY(hermes_buffer_status(&text));
    TRY(hermes_file_replace(keys->serial_path, hermes_buffer_bytes(&text), SERIAL_FILE_MODE));
    keys->saved_serial = serial;
    return HERMES_OK;
}

/* The channel's identity is a throwaway, so that callers of any group can speak to one key server. Requests that need
 * an identity carry its signature. */
hermes_status graphene_keys_new(struct graphene_keys **out, const struct graphene_keys_options *options)
{
    const struct graphene_record *authority =
        options->directory ? graphene_directory_authority(options->directory) : NULL;
    AUTO(graphene_identity_release) struct graphene_identity *visitor = NULL;

    REQUIRE(authority, HERMES_ERR_INVALID, "a key server's client needs a directory with an authority");
    AUTO(graphene_keys_free) struct graphene_keys *keys = calloc(1, sizeof *keys);
    REQUIRE_MEMORY(keys);
    TAILQ_INIT(&keys->followers);
    keys->directory = options->directory;
    keys->timeout_ms = options->timeout_ms ? options->timeout_ms : TIMEOUT_MS;
    if (options->serial_path)
        TRY(load_serial(keys, options->serial_path));
    TRY(graphene_identity_generate(&visitor, "", GRAPHENE_ED25519, GRAPHENE_X25519));
    TRY(graphene_client_new(&keys->client, &(struct graphene_client_options){.policy = GRAPHENE_POLICY_SODIUM,
                                                                             .identity = visitor,
                                                                             .server = authority,
                                                                             .addresses = options->addresses,
                                                                             .address_count = options->address_count,
                                                                             .single_link = true}));
    graphene_directory_set_refresher(keys->directory, refresh_for_call, keys);
    *out = TAKE(keys);
    return HERMES_OK;
}

void graphene_keys_free(struct graphene_keys *keys)
{
    if (!keys)
        return;
    if (keys->timer)
        graphene_directory_set_fetcher(keys->directory, NULL, NULL);
    graphene_directory_set_refresher(keys->directory, NULL, keys);
    TAILQ_FOREACH_REMOVING (follower, &keys->followers, entry) {
        graphene_record_release(follower->record);
        free(follower);
    }
    graphene_event_free(keys->timer);
    graphene_client_free(keys->client);
    free(keys->serial_path);
    free(keys);
}

void graphene_keys_begin(struct hermes_buffer *request, enum keys_operation operation)
{
    hermes_write_u8(request, KEYS_VERSION);
    hermes_write_u8(request, (uint8_t)operation);
}

void graphene_keys_ask_name(struct hermes_buffer *request, const char *name)
{
    graphene_keys_begin(request, KEYS_FIND_NAME);
    hermes_write_text(request, name);
}

void graphene_keys_ask_status(struct graphene_keys *keys, struct hermes_buffer *request)
{
    randombytes_buf(keys->nonce, sizeof keys->nonce);
    keys->asked_ms = keys_uptime(keys);
    graphene_keys_begin(request, KEYS_STATUS);
    write_bytes(request, ARRAY_BYTES(keys->nonce));
}

struct graphene_request graphene_keys_request(const struct graphene_keys *keys, const struct hermes_buffer *payload)
{
    return (struct graphene_request){
        .payload = hermes_buffer_bytes(payload), .deadline_ms = hermes_now_ms() + keys->timeout_ms, .idempotent = true};
}

static hermes_status open_reply(struct hermes_bytes *body, struct hermes_bytes reply)
{
    struct hermes_reader in = hermes_reader_of(reply);
    uint8_t code = hermes_read_u8(&in);

    TRY(hermes_reader_status(&in, "the key server's reply"));
    REQUIRE(code == HERMES_OK, graphene_status_from_wire(code), "the key server refuses: %.*s", (int)in.rest.size,
            (const char *)in.rest.data);
    *body = in.rest;
    return HERMES_OK;
}

hermes_status graphene_keys_take_status(struct graphene_keys *keys, struct hermes_bytes reply)
{
    TRY(open_reply(&reply, reply));
    TRY(graphene_directory_take_status(keys->directory, reply, keys->nonce, keys->asked_ms));
    return save_serial(keys);
}

hermes_status graphene_keys_take_record(const struct graphene_record **out, struct graphene_keys *keys,
                                        struct hermes_bytes reply)
{
    AUTO(graphene_record_release) const struct graphene_record *record = NULL;

    TRY(open_reply(&reply, reply));
    TRY(graphene_record_decode(&record, reply));
    TRY(graphene_directory_add(keys->directory, record));
    *out = TAKE(record);
    return HERMES_OK;
}

static hermes_status check_unsubscribed(const struct graphene_keys *keys)
{
    REQUIRE(!keys->timer, HERMES_ERR_INVALID, "a blocking call cannot follow graphene_keys_subscribe");
    return HERMES_OK;
}

static hermes_status call(struct graphene_keys *keys, const struct hermes_buffer *payload, struct hermes_buffer *reply,
                          uint64_t deadline_ms)
{
    struct graphene_request request = graphene_keys_request(keys, payload);

    request.deadline_ms = MIN(request.deadline_ms, deadline_ms);
    TRY(check_unsubscribed(keys));
    TRY(hermes_buffer_status(payload));
    TRY_IN(graphene_client_call(keys->client, &request, reply), "the key server");
    return HERMES_OK;
}

static hermes_status call_for_record(const struct graphene_record **out, struct graphene_keys *keys,
                                     const struct hermes_buffer *request, const char *name)
{
    AUTO_BUFFER struct hermes_buffer reply = {0};
    AUTO(graphene_record_release) const struct graphene_record *record = NULL;

    TRY(call(keys, request, &reply, HERMES_NEVER));
    TRY(graphene_keys_take_record(&record, keys, hermes_buffer_bytes(&reply)));
    REQUIRE(strcmp(record->name, name) == 0, HERMES_ERR_VERIFY, "the key server sent the record of \"%s\"",
            record->name);
    *out = TAKE(record);
    return HERMES_OK;
}

static hermes_status sign_claim(struct hermes_buffer *request, const struct graphene_keys *keys,
                                struct graphene_identity *signer, const char *label, const uint8_t *subject)
{
    struct keys_claim claim = keys_claim_of(graphene_directory_authority(keys->directory), subject);

    return graphene_sign(request, graphene_identity_signer(signer), label, HERMES_BYTES(&claim, sizeof claim));
}

hermes_status graphene_keys_enrol(const struct graphene_record **out, struct graphene_keys *keys,
                                  struct graphene_identity *identity, struct hermes_bytes token)
{
    const struct graphene_record *own = graphene_identity_record(identity);
    AUTO_BUFFER struct hermes_buffer secret = {.secret = true};
    AUTO_BUFFER struct hermes_buffer request = {.secret = true};

    TRY_IN(graphene_armor_parse(&secret, "token", token), "the token");
    REQUIRE(secret.size == TOKEN_SIZE, HERMES_ERR_MALFORMED, "the token has the wrong length");
    graphene_keys_begin(&request, KEYS_ENROL);
    write_bytes(&request, hermes_buffer_bytes(&secret));
    hermes_write_field16(&request, graphene_record_encoded(own));
    TRY(sign_claim(&request, keys, identity, ENROL_LABEL, own->kid));
    return call_for_record(out, keys, &request, own->name);
}

hermes_status graphene_keys_lookup(const struct graphene_record **out, struct graphene_keys *keys, const char *name)
{
    AUTO_BUFFER struct hermes_buffer request = {0};

    TRY(graphene_name_check(name));
    graphene_keys_ask_name(&request, name);
    return call_for_record(out, keys, &request, name);
}

hermes_status graphene_keys_revoke(struct graphene_keys *keys, struct graphene_identity *revoker,
                                   const uint8_t kid[GRAPHENE_KID_SIZE])
{
    AUTO_BUFFER struct hermes_buffer request = {0};
    AUTO_BUFFER struct hermes_buffer reply = {0};
    struct hermes_bytes body;

    graphene_keys_begin(&request, KEYS_REVOKE);
    write_bytes(&request, ARRAY_BYTES(graphene_identity_record(revoker)->kid));
    hermes_write(&request, kid, GRAPHENE_KID_SIZE);
    TRY(sign_claim(&request, keys, revoker, REVOKE_LABEL, kid));
    TRY(call(keys, &request, &reply, HERMES_NEVER));
    return open_reply(&body, hermes_buffer_bytes(&reply));
}

static hermes_status refresh(struct graphene_keys *keys, uint64_t deadline_ms)
{
    AUTO_BUFFER struct hermes_buffer request = {0};
    AUTO_BUFFER struct hermes_buffer reply = {0};
    bool hurried = deadline_ms < hermes_now_ms() + keys->timeout_ms;

    graphene_keys_ask_status(keys, &request);
    hermes_status status = call(keys, &request, &reply, deadline_ms);
    if (status == HERMES_OK)
        status = graphene_keys_take_status(keys, hermes_buffer_bytes(&reply));
    keys->is_down = status != HERMES_OK && !(hurried && status == HERMES_ERR_TIMEOUT);
    keys->due_ms = (status == HERMES_OK ? keys->asked_ms : keys_uptime(keys)) + REFRESH_INTERVAL_MS;
    return status;
}

hermes_status graphene_keys_refresh(struct graphene_keys *keys)
{
    TRY(check_unsubscribed(keys)); /* before the subscription's question is overwritten */
    return refresh(keys, HERMES_NEVER);
}

/* A call whose own deadline cut the question short has not shown that the key server is down, and gets no grace. */
static hermes_status refresh_for_call(void *context, enum status_need need, uint64_t deadline_ms)
{
    struct graphene_keys *keys = context;
    bool is_due = keys_uptime(keys) >= keys->due_ms;

    if (need == STATUS_WELCOME) {
        if (is_due)
            IGNORE(refresh(keys, hermes_now_ms() + (uint64_t)MIN(hermes_ms_until(deadline_ms) / 2, BRIEF_WAIT_MS)));
        return HERMES_OK;
    }
    if (need == STATUS_OVERDUE && keys->is_down && !is_due)
        return HERMES_OK;

    hermes_status status = refresh(keys, deadline_ms);
    return need == STATUS_OVERDUE && keys->is_down ? HERMES_OK : status;
}
