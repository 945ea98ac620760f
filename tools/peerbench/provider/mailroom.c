#include "provider/mailroom.h"

#include <pthread.h>
#include <string.h>
#include <sys/eventfd.h>
#include <time.h>

#include <hermes/clock.h>

#include "provider/reply.h"

enum {
    PRESENCE_MS = 2 * POLL_HOLD_MS, /* a member counts as present for this long after a poll */
    DESERTED_MS = 8 * POLL_HOLD_MS,
    RECHECK_MS = 500 /* presence ends without a signal */
};

struct mailbox {
    struct paillier_seat member; /* first, so that a mailbox is found from an id */
    uint64_t present_until;
    bool barred;

    struct graphene_call *call;
    uint64_t keep_until;

    enum {
        BOX_EMPTY,
        BOX_REQUEST,
        BOX_ANSWER
    } holds;
    struct hermes_buffer letter;
    uint64_t ticket;
    size_t seat;
};

struct mailroom {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    int wake_fd;
    bool closed;
    bool gathering;
    uint64_t last_poll_ms;
    size_t count;
    struct mailbox boxes[];
};

static void unlock(struct mailroom **room)
{
    pthread_mutex_unlock(&(*room)->lock);
}

#define LOCK(room)                     \
    pthread_mutex_lock(&(room)->lock); \
    CLEANUP(unlock) __attribute__((unused)) struct mailroom *locked_ = (room)

hermes_status mailroom_new(struct mailroom **out, const struct paillier_seat *seats, size_t count, int wake_fd)
{
    struct mailroom *room = calloc(1, sizeof *room + count * sizeof *room->boxes);

    REQUIRE_MEMORY(room);
    pthread_mutex_init(&room->lock, NULL);
    pthread_cond_init(&room->changed, NULL);
    room->wake_fd = wake_fd;
    room->last_poll_ms = hermes_now_ms();
    room->count = count;
    for (size_t i = 0; i < count; i++)
        room->boxes[i].member = seats[i];
    *out = room;
    return HERMES_OK;
}

void mailroom_free(struct mailroom *room, const char *failure)
{
    if (!room)
        return;
    for (struct mailbox *box = room->boxes; box < room->boxes + room->count; box++) {
        if (box->call && failure)
            reply_failure(box->call, FAIL(HERMES_ERR_BUSY, "%s", failure));
        else if (box->call)
            reply_news(box->call, &(struct news){.kind = NEWS_WAIT});
        hermes_buffer_free(&box->letter);
    }
    pthread_cond_destroy(&room->changed);
    pthread_mutex_destroy(&room->lock);
    free(room);
}

static int compare_ids(const void *a, const void *b)
{
    return memcmp(a, b, PAILLIER_ID_SIZE);
}

static struct mailbox *find(struct mailroom *room, const uint8_t *member)
{
    return bsearch(member, room->boxes, room->count, sizeof *room->boxes, compare_ids);
}

hermes_status mailroom_receive(struct mailroom *room, const uint8_t *member, const struct poll *poll,
                               struct graphene_call *call)
{
    LOCK(room);
    struct mailbox *box = find(room, member);
    uint64_t now = hermes_now_ms();

    REQUIRE(box, HERMES_ERR_BUSY, "a round that began without this member is under way");
    if (poll->kind >= POLL_ANSWER && box->holds == BOX_REQUEST && poll->ticket == box->ticket) {
        box->holds = BOX_ANSWER;
        hermes_buffer_free(&box->letter);
        if (poll->kind == POLL_ANSWER)
            hermes_write(&box->letter, poll->answer.data, poll->answer.size);
    }
    if (box->call)
        reply_failure(box->call, FAIL(HERMES_ERR_DENIED, "another process has taken this member's place"));
    box->call = call;
    box->keep_until = poll->kind == POLL_ARRIVE || poll->kind == POLL_REFUSE ? now : now + POLL_HOLD_MS;
    box->present_until = poll->kind == POLL_REFUSE ? 0 : now + PRESENCE_MS;
    room->last_poll_ms = now;
    pthread_cond_signal(&room->changed);
    return HERMES_OK;
}

void mailroom_deliver(struct mailroom *room, uint64_t roll_serial)
{
    LOCK(room);
    struct news waiting = {.kind = NEWS_WAIT, .roll_serial = roll_serial, .expected = (uint16_t)room->count};
    uint64_t now = hermes_now_ms();

    for (struct mailbox *box = room->boxes; box < room->boxes + room->count; box++) {
        if (box->call && !graphene_call_session(box->call)) {
            graphene_call_refuse(TAKE(box->call), HERMES_ERR_UNREACHABLE);
            box->present_until = 0;
        }
        waiting.present += box->present_until > now;
    }
    for (struct mailbox *box = room->boxes; box < room->boxes + room->count; box++) {
        struct news news = waiting;
        if (box->holds == BOX_REQUEST) {
            news.kind = NEWS_WORK;
            news.ticket = box->ticket;
            news.work = hermes_buffer_bytes(&box->letter);
        }
        if (box->call && (news.kind == NEWS_WORK || box->keep_until <= now))
            reply_news(TAKE(box->call), &news);
    }
}

void mailroom_close(struct mailroom *room)
{
    LOCK(room);
    room->closed = true;
    pthread_cond_signal(&room->changed);
}

bool mailroom_close_if_gathering(struct mailroom *room)
{
    LOCK(room);
    room->closed |= room->gathering;
    pthread_cond_signal(&room->changed);
    return room->closed;
}

static hermes_status check_open(const struct mailroom *room)
{
    REQUIRE(!room->closed, HERMES_ERR_UNREACHABLE, "the round was called off");
    REQUIRE(hermes_now_ms() < room->last_poll_ms + DESERTED_MS, HERMES_ERR_UNREACHABLE, "all members have gone");
    return HERMES_OK;
}

static void wait_for_change(struct mailroom *room)
{
    uint64_t until_ms = hermes_now_ms() + RECHECK_MS;
    struct timespec until = {(time_t)(until_ms / 1000), (long)(until_ms % 1000) * 1000000};

    pthread_cond_clockwait(&room->changed, &room->lock, CLOCK_MONOTONIC, &until);
}

static bool cohort_is_present(const struct mailroom *room, uint32_t cohort, bool with_barred, uint64_t now)
{
    for (const struct mailbox *box = room->boxes; box < room->boxes + room->count; box++)
        if (box->member.cohort == cohort && (box->present_until <= now || (box->barred && !with_barred)))
            return false;
    return true;
}

/* Replaces the seats with those of the whole cohorts that are there, and returns their number. */
static size_t list_present(const struct mailroom *room, bool with_barred, struct hermes_buffer *seats)
{
    uint64_t now = hermes_now_ms();

    hermes_buffer_truncate(seats, 0);
    for (const struct mailbox *box = room->boxes; box < room->boxes + room->count; box++)
        if (box->present_until > now && cohort_is_present(room, box->member.cohort, with_barred, now))
            hermes_write(seats, &box->member, sizeof box->member);
    return seats->size / sizeof(struct paillier_seat);
}

hermes_status mailroom_gather(struct mailroom *room, size_t least, uint64_t deadline_ms, struct hermes_buffer *seats)
{
    LOCK(room);
    for (room->gathering = true;; wait_for_change(room)) {
        size_t enough = hermes_now_ms() < deadline_ms ? room->count : least;
        TRY(check_open(room));
        if (list_present(room, false, seats) >= enough || list_present(room, true, seats) >= enough)
            break;
        TRY(hermes_buffer_status(seats));
    }
    room->gathering = false;
    return HERMES_OK;
}

void mailroom_bar(struct mailroom *room, const uint8_t *member)
{
    LOCK(room);
    struct mailbox *box = find(room, member);

    if (box) {
        box->barred = true;
        box->present_until = 0;
    }
}

hermes_status mailroom_post(struct mailroom *room, const uint8_t *member, size_t seat, struct hermes_buffer *request)
{
    LOCK(room);
    struct mailbox *box = find(room, member);

    TRY(check_open(room));
    REQUIRE(box, HERMES_ERR_NOT_FOUND, "the run has a member that its round lacks");
    hermes_buffer_free(&box->letter);
    box->letter = *request;
    *request = (struct hermes_buffer){0};
    box->holds = BOX_REQUEST;
    box->seat = seat;
    randombytes_buf(&box->ticket, sizeof box->ticket); /* so that none repeats after a restart */
    eventfd_write(room->wake_fd, 1);
    return HERMES_OK;
}

void mailroom_withdraw(struct mailroom *room)
{
    LOCK(room);
    for (struct mailbox *box = room->boxes; box < room->boxes + room->count; box++) {
        hermes_buffer_free(&box->letter);
        box->holds = BOX_EMPTY;
    }
}

hermes_status mailroom_take(struct mailroom *room, uint64_t deadline_ms, size_t *seat, struct hermes_buffer *answer)
{
    LOCK(room);
    for (;; wait_for_change(room)) {
        TRY(check_open(room));
        for (struct mailbox *box = room->boxes; box < room->boxes + room->count; box++) {
            if (box->holds != BOX_ANSWER)
                continue;
            hermes_buffer_free(answer);
            *answer = box->letter;
            *seat = box->seat;
            box->letter = (struct hermes_buffer){0};
            box->holds = BOX_EMPTY;
            return hermes_buffer_status(answer);
        }
        REQUIRE(hermes_now_ms() < deadline_ms, HERMES_ERR_TIMEOUT, "the deadline has passed");
    }
}
