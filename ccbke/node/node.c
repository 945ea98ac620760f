/* Joins the node to its Graphene server. */
#include "node/node.h"

DEFINE_AUTO(struct ccbke_node, ccbke_node_free)

static hermes_status answer(struct ccbke_node *node, struct graphene_link *link, const struct graphene_frame *frame)
{
    AUTO_BUFFER struct hermes_buffer reply = {0};
    bool between_rounds = graphene_link_data(link) != NULL;

    if (frame->type == CCBKE_R1 && !between_rounds)
        TRY(ccbke_node_take_r1(node, link, frame, &reply));
    else if (frame->type == CCBKE_R3 && between_rounds)
        TRY(ccbke_node_take_r3(node, link, frame, &reply));
    else if (frame->type == CCBKE_K1 && !between_rounds)
        TRY(ccbke_node_take_k1(node, link, frame, &reply));
    else
        return FAIL(HERMES_ERR_MALFORMED, "a frame of type 0x%02x is out of place", frame->type);
    graphene_link_write(link, hermes_buffer_bytes(&reply));
    return HERMES_OK;
}

static hermes_status on_frame(void *context, struct graphene_link *link, const struct graphene_frame *frame)
{
    struct ccbke_node *node = context;
    hermes_status status = answer(node, link, frame);

    if (status != HERMES_OK && node->options.refused)
        node->options.refused(node->options.context, graphene_link_address(link));
    return status;
}

static void on_link_freed(void *context, struct graphene_link *link)
{
    (void)context;
    hermes_secret_free(graphene_link_data(link));
}

static void on_session_opened(void *context, struct graphene_session *session)
{
    struct ccbke_node *node = context;

    if (ccbke_node_confirm(node, session) && node->options.keyed)
        node->options.keyed(node->options.context, session);
}

hermes_status ccbke_node_new(struct ccbke_node **out, struct graphene_server *server,
                             const struct ccbke_node_options *options)
{
    AUTO(ccbke_node_free) struct ccbke_node *node = calloc(1, sizeof *node);

    REQUIRE_MEMORY(node);
    TAILQ_INIT(&node->associations);
    node->server = server;
    node->options = *options;
    TRY(ccbke_party_init(&node->party, &options->credentials));
    graphene_server_extend(server, &(struct graphene_extension){on_frame, on_link_freed, on_session_opened, node});
    *out = TAKE(node);
    return HERMES_OK;
}

void ccbke_node_free(struct ccbke_node *node)
{
    if (!node)
        return;
    while (!TAILQ_EMPTY(&node->associations))
        ccbke_node_forget(node, TAILQ_FIRST(&node->associations));
    ccbke_party_free(&node->party);
    free(node);
}
