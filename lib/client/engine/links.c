#include "engine/links.h"

#include <hermes/array.h>

_Static_assert(sizeof(struct channel_key) == HASH_SIZE, "a link's subject is a channel key or a key id");

enum {
    IDLE_MAX_US = 240 * US_PER_S,  /* nodes end a session after five idle minutes */
    SILENCE_MAX_US = 8 * US_PER_S, /* and a handshake after ten seconds */
};

void links_init(struct links *links, struct transport *transport)
{
    *links = (struct links){.transport = transport};
    TAILQ_INIT(&links->all);
}

bool link_is_live(const struct link *link)
{
    return link->state == LINK_OPENING || link->state == LINK_OPEN;
}

bool link_owes_something(const struct link *link)
{
    return link->state == LINK_OPENING || !TAILQ_EMPTY(&link->requests);
}

static void request_free(struct request *request)
{
    hermes_buffer_free(&request->reply);
    free(request);
}

static void request_end(struct request *request)
{
    TAILQ_REMOVE(&request->link->requests, request, entry);
    request->link->request_count--;
    request->link->health->pending--;
    request->link = NULL;
    if (request->news)
        *request->news = true;
    else
        request_free(request);
}

static void link_free(struct link *link)
{
    hermes_buffer_free(&link->reply);
    free(link);
}

/* Those who use the link keep it until they have seen how it ended. */
static void link_end(struct link *link, enum link_state state)
{
    struct links *links = link->links;

    links->transport->close(links->transport, link);
    TAILQ_FOREACH_REMOVING (request, &link->requests, entry)
        request_end(request);
    TAILQ_REMOVE(&links->all, link, entry);
    links->count--;
    link->state = state;
    if (link->users == 0)
        link_free(link);
    else
        links->changed = true;
}

void links_drop_all(struct links *links)
{
    TAILQ_FOREACH_REMOVING (link, &links->all, entry)
        link_end(link, LINK_DROPPED);
}

void links_free(struct links *links)
{
    links_drop_all(links);
    health_table_clear(&links->health);
}

static bool is_worn_out(const struct link *link)
{
    uint64_t now_us = link->links->now_us;

    if (link->users > 0)
        return false;
    return link_owes_something(link) ? now_us > link->owing_since_us + SILENCE_MAX_US
                                     : now_us > link->used_us + IDLE_MAX_US;
}

void links_tidy(struct links *links)
{
    size_t kept = 0;

    TAILQ_FOREACH_REMOVING (link, &links->all, entry) {
        if (is_worn_out(link) || (link->users == 0 && ++kept > LINKS_MAX))
            link_end(link, LINK_DROPPED);
    }
}

void link_drop(struct link *link)
{
    TAILQ_FOREACH_REMOVING (other, &link->links->all, entry) {
        if (other->health == link->health && !link_owes_something(other))
            link_end(other, LINK_DROPPED);
    }
    link_end(link, LINK_DROPPED);
}

static struct link *find(struct links *links, const struct health *health, bool is_query, const uint8_t *subject)
{
    struct link *link;

    TAILQ_FOREACH (link, &links->all, entry) {
        if (link->health == health && link->is_query == is_query && memcmp(link->subject, subject, HASH_SIZE) == 0)
            break;
    }
    if (!link || !is_worn_out(link))
        return link;
    link_end(link, LINK_DROPPED);
    return NULL;
}

static struct link *get(struct links *links, const struct view *view, const struct route *route, bool is_query)
{
    const uint8_t *subject = is_query ? view->membership.roster->key_id.bytes : view->client.bytes;
    struct health *health = health_of(&links->health, &route->id);
    struct link *link = health ? find(links, health, is_query, subject) : NULL;

    if (link) {
        link->users++;
        TAILQ_REMOVE(&links->all, link, entry);
        TAILQ_INSERT_HEAD(&links->all, link, entry);
        return link;
    }
    if (!health || !(link = calloc(1, sizeof *link)))
        return NULL;
    *link = (struct link){.links = links, .users = 1, .health = health, .is_query = is_query};
    link->dialled_us = link->owing_since_us = link->used_us = links->now_us;
    memcpy(link->subject, subject, HASH_SIZE);
    TAILQ_INIT(&link->requests);
    TAILQ_INSERT_HEAD(&links->all, link, entry);
    links->count++;

    hermes_status status = links->transport->open(links->transport, link, view, route);
    if (status != HERMES_OK)
        link_failed(link, status);
    return link;
}

struct link *link_get(struct links *links, const struct view *view, const struct route *route)
{
    return get(links, view, route, false);
}

struct link *link_get_query(struct links *links, const struct view *view, const struct route *route)
{
    return get(links, view, route, true);
}

void link_release(struct link *link)
{
    if (!link || --link->users > 0)
        return;
    if (!link_is_live(link))
        link_free(link);
    else if (link->is_query)
        link_end(link, LINK_DROPPED);
}

struct request *link_ask(struct link *link, struct hermes_bytes message, bool *news)
{
    struct links *links = link->links;

    if (link->state != LINK_OPEN) {
        *news = true;
        return NULL;
    }

    struct request *request = malloc(sizeof *request);
    if (!request) {
        link_failed(link, FAIL(HERMES_ERR_MEMORY, "out of memory"));
        return NULL;
    }
    if (link->request_count >= REQUESTS_MAX) {
        *request = (struct request){.answered = true, .status = HERMES_ERR_BUSY};
        *news = true;
        return request;
    }
    *request = (struct request){.link = link, .number = ++link->sent, .news = news};
    if (!link_owes_something(link))
        link->owing_since_us = links->now_us;
    link->used_us = links->now_us;
    link->request_count++;
    link->health->pending++;
    TAILQ_INSERT_TAIL(&link->requests, request, entry);

    hermes_status status = links->transport->send(links->transport, request, message);
    if (status != HERMES_OK)
        link_failed(link, status);
    return request;
}

void request_release(struct request *request)
{
    if (request && request->link)
        request->news = NULL;
    else if (request)
        request_free(request);
}

uint64_t request_moved_up_us(const struct request *request)
{
    const struct link *link = request->link;

    return link && link->newest_answered < request->number ? link->owing_since_us : 0;
}

void link_stirred(struct link *link)
{
    if (link->state == LINK_OPENING)
        link->owing_since_us = link->links->now_us;
}

void link_opened(struct link *link, struct hermes_bytes reply)
{
    struct links *links = link->links;

    if (link->is_query) {
        hermes_write(&link->reply, reply.data, reply.size);
        link_end(link, LINK_ANSWERED);
        return;
    }
    link->state = LINK_OPEN;
    link->opened_us = links->now_us;
    links->changed = true;
    health_connected(link->health, links->now_us);
}

void link_failed(struct link *link, hermes_status status)
{
    link->status = status;
    SET_TEXT(link->problem, hermes_error_message());
    link_end(link, LINK_FAILED);
}

void request_answered(struct request *request, hermes_status status, struct hermes_bytes reply)
{
    struct link *link = request->link;

    link->owing_since_us = link->links->now_us;
    if (request->number > link->newest_answered)
        link->newest_answered = request->number;
    health_heard(link->health, link->links->now_us);
    request->answered = true;
    request->status = status;
    if (request->news)
        hermes_write(&request->reply, reply.data, reply.size);
    request_end(request);
}
