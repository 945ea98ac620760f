#include "event/loop.h"
#include "keys/keys.h"

enum {
    MOST_INTERVAL_MS = 30 * SECOND_MS, /* a status is fresh for twice as long */
    RETRY_MS = SECOND_MS,
    NAP_MS = SECOND_MS, /* the loop's timers stand still while the machine is suspended */
    UNKNOWN_MS = 2 * SECOND_MS
};

static hermes_status send_request(struct graphene_keys *keys, const struct hermes_buffer *payload,
                                  graphene_response_fn *done, void *context)
{
    struct graphene_request request = graphene_keys_request(keys, payload);

    TRY(hermes_buffer_status(payload));
    request.done = done;
    request.context = context;
    return graphene_client_send(keys->client, &request, NULL);
}

static void on_successor(void *context, const struct graphene_response *response)
{
    AUTO(graphene_record_release) const struct graphene_record *record = NULL;
    struct follower *follower = context;

    follower->asking = false;
    if (response->status != HERMES_OK ||
        graphene_keys_take_record(&record, follower->keys, response->payload) != HERMES_OK ||
        strcmp(record->name, follower->record->name) != 0 ||
        graphene_directory_check(follower->keys->directory, record->kid) != HERMES_OK)
        return;
    graphene_record_release(follower->record);
    follower->record = TAKE(record);
    follower->renewed(follower->context, follower->record);
}

static void seek_successors(struct graphene_keys *keys)
{
    struct follower *follower;

    TAILQ_FOREACH (follower, &keys->followers, entry) {
        AUTO_BUFFER struct hermes_buffer request = {0};
        if (follower->asking || graphene_directory_check(keys->directory, follower->record->kid) != HERMES_ERR_DENIED)
            continue;
        graphene_keys_ask_name(&request, follower->record->name);
        follower->asking = send_request(keys, &request, on_successor, follower) == HERMES_OK;
    }
}

hermes_status graphene_keys_follow(struct graphene_keys *keys, const struct graphene_record *record,
                                   graphene_renewed_fn *renewed, void *context)
{
    struct follower *follower = malloc(sizeof *follower);

    REQUIRE_MEMORY(follower);
    *follower = (struct follower){
        .keys = keys, .record = graphene_record_retain(record), .renewed = renewed, .context = context};
    TAILQ_INSERT_TAIL(&keys->followers, follower, entry);
    return HERMES_OK;
}

/* True if there is time left. */
static bool nap(struct graphene_keys *keys)
{
    uint64_t left_ms = keys->due_ms - MIN(keys->due_ms, keys_uptime(keys));

    if (left_ms > 0)
        graphene_timer_set(keys->timer, hermes_now_ms() + MIN(left_ms, NAP_MS));
    return left_ms > 0;
}

static void refreshed(struct graphene_keys *keys, hermes_status status)
{
    const struct graphene_subscription *subscription = &keys->subscription;
    uint64_t pause_ms = status == HERMES_OK ? subscription->interval_ms : RETRY_MS;

    keys->due_ms = keys_uptime(keys) + pause_ms;
    graphene_timer_set(keys->timer, hermes_now_ms() + MIN(pause_ms, NAP_MS));
    if (subscription->refreshed)
        subscription->refreshed(subscription->context, status);
    if (status == HERMES_OK)
        seek_successors(keys);
}

static void on_status(void *context, const struct graphene_response *response)
{
    refreshed(context,
              response->status == HERMES_OK ? graphene_keys_take_status(context, response->payload) : response->status);
}

static EVENT_CALLBACK(on_timer)
{
    AUTO_BUFFER struct hermes_buffer request = {0};

    if (nap(context))
        return;
    graphene_keys_ask_status(context, &request);
    hermes_status status = send_request(context, &request, on_status, context);
    if (status != HERMES_OK)
        refreshed(context, status);
}

static void on_record(void *context, const struct graphene_response *response)
{
    AUTO(graphene_record_release) const struct graphene_record *record = NULL;
    struct lookup *lookup = context;

    lookup->running = false;
    if (response->status == HERMES_OK &&
        graphene_keys_take_record(&record, lookup->keys, response->payload) != HERMES_OK)
        lookup->unknown_until_ms = keys_uptime(lookup->keys) + UNKNOWN_MS;
}

/* The client is told that the server is busy, and finds the record there when it tries again. */
static hermes_status fetch(void *context, const uint8_t kid[GRAPHENE_KID_SIZE])
{
    AUTO_BUFFER struct hermes_buffer request = {0};
    struct graphene_keys *keys = context;

    for (const struct lookup *known = keys->lookups; known < keys->lookups + MOST_LOOKUPS; known++) {
        if (compare_hashes(known->kid, kid) != 0)
            continue;
        REQUIRE(!known->running, HERMES_ERR_BUSY, "the peer's record is being fetched");
        REQUIRE(known->unknown_until_ms <= keys_uptime(keys), HERMES_ERR_DENIED, "the peer is not enrolled");
    }

    struct lookup *lookup = &keys->lookups[keys->next_lookup];
    REQUIRE(!lookup->running, HERMES_ERR_BUSY, "too many records are being fetched");
    keys->next_lookup = (keys->next_lookup + 1) % MOST_LOOKUPS;
    *lookup = (struct lookup){.keys = keys};
    memcpy(lookup->kid, kid, sizeof lookup->kid);
    graphene_keys_begin(&request, KEYS_FIND_KID);
    write_bytes(&request, ARRAY_BYTES(lookup->kid));
    TRY(send_request(keys, &request, on_record, lookup));
    lookup->running = true;
    return FAIL(HERMES_ERR_BUSY, "the peer's record is being fetched");
}

hermes_status graphene_keys_subscribe(struct graphene_keys *keys, struct event_base *base,
                                      const struct graphene_subscription *subscription)
{
    REQUIRE(!subscription || subscription->interval_ms <= MOST_INTERVAL_MS, HERMES_ERR_INVALID,
            "the status must be refreshed at least every 30 s");
    TRY(graphene_client_attach(keys->client, base));
    keys->timer = evtimer_new(base, on_timer, keys);
    REQUIRE_MEMORY(keys->timer);
    if (subscription)
        keys->subscription = *subscription;
    OR_DEFAULT(keys->subscription.interval_ms, REFRESH_INTERVAL_MS);
    graphene_directory_set_fetcher(keys->directory, fetch, keys);
    graphene_directory_set_refresher(keys->directory, NULL, keys);
    keys->due_ms = 0;
    graphene_timer_set(keys->timer, 0);
    return HERMES_OK;
}
