#include "member/link.h"

#include <hermes/clock.h>

enum {
    MAX_ADDRESSES = 8,
    CALL_TIMEOUT_MS = 2 * POLL_HOLD_MS,
    MAX_MESSAGE_LENGTH = 400
};

DEFINE_AUTO(const struct graphene_record, graphene_record_release)

hermes_status link_open(struct graphene_client **out, const struct identity *member, const struct roll *roll)
{
    AUTO(graphene_record_release) const struct graphene_record *provider = NULL;
    struct hermes_address addresses[MAX_ADDRESSES];
    struct graphene_client_options options = {.policy = WIRE_POLICY,
                                              .identity = member->channel,
                                              .addresses = addresses,
                                              .dial_timeout_ms = 10 * 1000,
                                              .single_link = true,
                                              .frame_limit = WIRE_REPLY_LIMIT};

    REQUIRE(roll->address[0], HERMES_ERR_NOT_FOUND, "the roll names no provider yet");
    TRY(hermes_address_resolve(roll->address, addresses, COUNT_OF(addresses), &options.address_count));
    TRY(graphene_record_from_raw(&provider, "", roll->provider.sign, roll->provider.channel));
    options.server = provider;
    return graphene_client_new(out, &options);
}

hermes_status link_call(struct graphene_client *link, enum request_type type, const char *kpi,
                        const struct hermes_buffer *body, struct hermes_buffer *reply)
{
    AUTO_BUFFER struct hermes_buffer payload = {0};

    TRY(hermes_buffer_status(body));
    hermes_write_u8(&payload, WIRE_VERSION);
    hermes_write_u8(&payload, type);
    if (kpi)
        hermes_write_text(&payload, kpi);
    hermes_write(&payload, body->data, body->size);
    TRY(hermes_buffer_status(&payload));

    struct graphene_request request = {.payload = hermes_buffer_bytes(&payload),
                                       .deadline_ms = hermes_now_ms() + CALL_TIMEOUT_MS,
                                       .idempotent = true,
                                       .borrowed = true};
    hermes_buffer_free(reply);
    hermes_status status = graphene_client_call(link, &request, reply);
    REQUIRE(status != HERMES_ERR_DENIED, status, "the provider's roll lacks this member, or it was revoked");
    TRY_IN(status, "the provider");
    REQUIRE(reply->size > 0, HERMES_ERR_MALFORMED, "the provider's reply is empty");

    status = reply->data[0];
    hermes_buffer_consume(reply, 1);
    REQUIRE(status == HERMES_OK, status, "the provider says: %.*s",
            reply->size < MAX_MESSAGE_LENGTH ? (int)reply->size : MAX_MESSAGE_LENGTH, (const char *)reply->data);
    return HERMES_OK;
}
