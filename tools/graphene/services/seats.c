/* A session counts from its first link, since a first message may be somebody else's replay. Sessions outlast their
 * links by minutes, so those without one give way, unless their client holds fewer than the newcomer's. */
#include "server/server.h"
#include "services/services.h"

static struct graphene_session *longest_unused(const struct shares *seats, const struct graphene_session *newcomer)
{
    const struct holder *own = shares_find(seats, newcomer);
    struct graphene_session *session;

    TAILQ_FOREACH (session, &newcomer->server->sessions[SESSIONS_DETACHED], entry) {
        const struct claim *seat = graphene_session_data(session);
        if (seat && (!own || seat->holder->count >= own->count))
            return session;
    }
    return NULL;
}

hermes_status seats_admit(struct shares *seats, const struct graphene_session *session)
{
    hermes_status status = shares_check(seats, session);

    return status == HERMES_OK || longest_unused(seats, session) ? HERMES_OK : status;
}

void seats_take(struct shares *seats, struct graphene_session *session)
{
    AUTO_FREE struct claim *seat = malloc(sizeof *seat);
    struct graphene_session *unused;

    while (shares_check(seats, session) != HERMES_OK && (unused = longest_unused(seats, session)))
        graphene_session_close(unused, REASON_OVERLOAD);
    if (seat && shares_take(seats, session, seat, session) == HERMES_OK)
        graphene_session_set_data(session, TAKE(seat));
    else
        graphene_session_close(session, REASON_OVERLOAD);
}

void seats_leave(struct graphene_session *session)
{
    AUTO_FREE struct claim *seat = graphene_session_data(session);

    if (seat)
        shares_release(seat);
}
