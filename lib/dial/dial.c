#include <dial/dial.h>

#include <hermes/flow.h>

DEFINE_AUTO(const struct graphene_record, graphene_record_release)

hermes_status dial_identity_new(struct graphene_identity **out, const struct secret_identity *self)
{
    return graphene_identity_from_raw(out, "", self->signing_seed, self->channel_secret);
}

hermes_status dial_node(struct graphene_client **out, struct dial dial)
{
    AUTO(graphene_record_release) const struct graphene_record *record = NULL;

    TRY(graphene_record_from_raw(&record, "", dial.node->signing.bytes, dial.node->channel.bytes));
    struct graphene_client_options options = {
        .policy = GRAPHENE_POLICY_SODIUM,
        .identity = dial.self,
        .server = record,
        .addresses = dial.addresses,
        .address_count = dial.address_count,
        .single_link = true,
        .frame_limit = dial.frame_limit,
    };
    return graphene_client_new_sodium(out, &options);
}

hermes_status dial_for_queries(struct graphene_client **out, const struct hermes_address *address)
{
    struct graphene_client_options options = {
        .policy = GRAPHENE_POLICY_SODIUM,
        .addresses = address,
        .address_count = 1,
        .plain_query = true,
    };

    return graphene_client_new_sodium(out, &options);
}
