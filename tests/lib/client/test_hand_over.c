/* The real driver, on coroutines that the test resumes by hand. The nodes are a socket that accepts nobody, and the
 * deadline is ten minutes, so a call that waits for its turn wakes only if another wakes it. */
#include <stdio.h>
#include <sys/timerfd.h>
#include <ucontext.h>

#include "engine/known_key.h"
#include "world.h"

enum {
    CALLS = WINDOW_FIRST + 8,
    STACK_SIZE = 256 * 1024,
    SOON_S = 60,
};

static struct sleeper {
    ucontext_t context;
    struct client_call *call; /* NULL once it is gone */
    int timer;
    bool reads, gives_up;
    char stack[STACK_SIZE];
} sleepers[CALLS];
static ucontext_t host;
static struct sleeper *current;

static hermes_status pause_call(void *context, struct client_call *call, const struct pollfd *fds, size_t count)
{
    struct sleeper *sleeper = context;

    sleeper->call = call;
    sleeper->timer = fds[0].fd;
    sleeper->reads = count == 2;
    swapcontext(&sleeper->context, &host);
    return sleeper->gives_up ? FAIL(HERMES_ERR_SYSTEM, "it gives up") : HERMES_OK;
}

static void sign(void)
{
    struct sleeper *sleeper = current;
    uint8_t digest[32] = {0};
    uint8_t signature[KEY_MAX_SIZE];
    struct operation operation = {.kind = OPERATION_PKCS1, .hash = HASH_SHA256, .data = {digest, sizeof digest}};

    IGNORE(client_sign(world.key, &operation, signature, &(struct client_hooks){sleeper, pause_call}));
    sleeper->call = NULL;
}

static void resume(struct sleeper *sleeper)
{
    current = sleeper;
    swapcontext(&host, &sleeper->context);
}

static bool is_woken(const struct sleeper *sleeper)
{
    struct itimerspec left;

    assert_int_equal(timerfd_gettime(sleeper->timer, &left), 0);
    return left.it_value.tv_sec < SOON_S;
}

/* Only calls that still wait for their turn are resumed, since the others have timers of their own. */
static struct sleeper *reader_among(struct sleeper *first)
{
    struct sleeper *reader = NULL;

    for (struct sleeper *sleeper = first; sleeper < sleepers + CALLS; sleeper++) {
        if (sleeper->call && is_woken(sleeper))
            resume(sleeper);
        if (sleeper->call && sleeper->reads) {
            assert_null(reader);
            reader = sleeper;
        }
    }
    assert_non_null(reader);
    return reader;
}

static int silent_nodes(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_STREAM, 0);

    assert_true(bind(listener, (struct sockaddr *)&address, sizeof address) == 0 && listen(listener, 16) == 0);
    assert_int_equal(getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof address}), 0);
    world_start(2, 3, SHARING_THRESHOLD);
    foreach(index, first_members(3))
    {
        struct member *member = &world.nodes[index].member;

        snprintf(member->addresses, ADDRESS_LIST_SIZE, "127.0.0.1:%u", ntohs(address.sin_port));
        memcpy(member->resolved, member->addresses, ADDRESS_LIST_SIZE);
    }
    world_reshare(first_members(3), 2);

    struct key_file *file = world_key_file(world_newest()->roster);
    file->deadline_ms = DEADLINE_MAX_MS;
    client_key_release(world.key);
    assert_ok(client_key_new(&world.key, world.pool, file));
    return listener;
}

TEST(a_reader_that_leaves_wakes_exactly_one_successor)
{
    __attribute__((unused)) AUTO_CLOSE int listener = silent_nodes();

    for (struct sleeper *sleeper = sleepers; sleeper < sleepers + CALLS; sleeper++) {
        getcontext(&sleeper->context);
        sleeper->context.uc_stack = (stack_t){.ss_sp = sleeper->stack, .ss_size = STACK_SIZE};
        sleeper->context.uc_link = &host;
        makecontext(&sleeper->context, sign, 0);
        resume(sleeper);
        assert_int_equal(sleeper->reads, sleeper == sleepers);
    }

    struct sleeper *queued = sleepers + WINDOW_FIRST + 1;
    client_call_abandon(TAKE(sleepers[0].call));
    struct sleeper *reader = reader_among(queued);

    reader->gives_up = true;
    resume(reader);
    assert_null(reader->call);
    reader = reader_among(queued);

    resume(reader); /* for nothing */
    assert_ptr_equal(reader_among(queued), reader);
    assert_false(is_woken(reader));

    for (struct sleeper *sleeper = sleepers; sleeper < sleepers + CALLS; sleeper++)
        if (sleeper->call)
            client_call_abandon(sleeper->call);
}

int main(void)
{
    const struct CMUnitTest tests[] = {WORLD_TEST(a_reader_that_leaves_wakes_exactly_one_successor)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
