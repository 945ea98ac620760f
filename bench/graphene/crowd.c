/* Many clients at once, against the library's own listener in another process. */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <hermes/file.h>

#include "bench.h"
#include "event/loop.h"

enum {
    PATIENCE_MS = 10 * SECOND_MS,
    MOST_SAMPLES = 1 << 16,
    WAVE = 100
};

struct crowd {
    struct acquaintance both;
    struct hermes_address address;
    pid_t server;
    struct event_base *base;
    size_t open, established, in_first_second, failed;
    double start_us;

    struct graphene_client *resident; /* its link is open before the others come */
    atomic_bool over;
    double waits_us[MOST_SAMPLES];
    size_t wait_count;
};

static const uint8_t packet[100];

static void report_sessions(void *context, struct graphene_call *call, struct hermes_bytes payload)
{
    uint64_t sessions = graphene_server_stats(*(struct graphene_server **)context).sessions;

    graphene_call_respond(call, payload.size > 0 ? payload : HERMES_BYTES(&sessions, sizeof sessions));
}

static void run_server(struct crowd *crowd, int report)
{
    struct event_base *base = event_base_new();
    struct graphene_server *server = NULL;
    struct graphene_listener *listener = NULL;

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    crowd->both.server.handle = report_sessions;
    crowd->both.server.context = &server;
    MUST(graphene_server_new(&server, &crowd->both.server));
    MUST(graphene_listen(&listener, base, server, &crowd->address));
    MUST(hermes_file_write_all(report, "the pipe",
                               HERMES_BYTES(graphene_listener_address(listener), sizeof crowd->address)));
    _exit(event_base_dispatch(base));
}

static void gather(struct crowd *crowd, const char *policy)
{
    int ends[2];

    crowd->both = acquaint(policy);
    MUST(hermes_address_parse("127.0.0.1:0", &crowd->address));
    INSIST(pipe(ends) == 0 && (crowd->server = fork()) >= 0);
    if (crowd->server == 0)
        run_server(crowd, ends[1]);
    close(ends[1]);
    INSIST(read(ends[0], &crowd->address, sizeof crowd->address) == sizeof crowd->address);
    crowd->both.client.addresses = &crowd->address;
    crowd->both.client.address_count = 1;
    crowd->base = event_base_new();
    MUST(graphene_client_new(&crowd->resident, &crowd->both.client));
    MUST(graphene_client_call(crowd->resident, &(struct graphene_request){.payload = ARRAY_BYTES(packet)}, NULL));
}

static void disperse(const struct crowd *crowd)
{
    kill(crowd->server, SIGKILL);
    waitpid(crowd->server, NULL, 0);
}

static void on_response(void *context, const struct graphene_response *response)
{
    struct crowd *crowd = context;

    crowd->open--;
    crowd->failed += response->status != HERMES_OK;
    crowd->established += response->status == HERMES_OK;
    crowd->in_first_second += response->status == HERMES_OK && wall_us() < crowd->start_us + 1e6;
}

/* Each client makes one request, and stays. */
static void arrive(struct crowd *crowd, size_t count)
{
    struct graphene_request request = {.payload = ARRAY_BYTES(packet),
                                       .deadline_ms = hermes_now_ms() + PATIENCE_MS,
                                       .done = on_response,
                                       .context = crowd};

    crowd->start_us = wall_us();
    for (crowd->open = 0; crowd->open < count; crowd->open++) {
        struct graphene_client *client = NULL;
        MUST(graphene_client_new(&client, &crowd->both.client));
        MUST(graphene_client_attach(client, crowd->base));
        MUST(graphene_client_send(client, &request, NULL));
    }
    while (crowd->open > 0)
        event_base_loop(crowd->base, EVLOOP_ONCE);
}

static void *keep_asking(void *context)
{
    struct crowd *crowd = context;

    do {
        double start = wall_us();
        MUST(graphene_client_call(crowd->resident, &(struct graphene_request){.payload = ARRAY_BYTES(packet)}, NULL));
        crowd->waits_us[crowd->wait_count++] = wall_us() - start;
        usleep(1000);
    } while (!crowd->over && crowd->wait_count < MOST_SAMPLES);
    return NULL;
}

void measure_burst(const char *policy, size_t count)
{
    static struct crowd crowd;
    pthread_t thread;

    gather(&crowd, policy);
    INSIST(pthread_create(&thread, NULL, keep_asking, &crowd) == 0);
    arrive(&crowd, count);
    double took_us = wall_us() - crowd.start_us;
    crowd.over = true;
    pthread_join(thread, NULL);
    disperse(&crowd);

    double usual_us = median(crowd.waits_us, crowd.wait_count); /* which sorts them */
    printf("{\"established\": %zu, \"in_first_second\": %zu, \"failed\": %zu, \"took_ms\": %.1f, "
           "\"open_link_median_ms\": %.3f, \"open_link_worst_ms\": %.3f}\n",
           crowd.established, crowd.in_first_second, crowd.failed, took_us / 1e3, usual_us / 1e3,
           crowd.waits_us[crowd.wait_count - 1] / 1e3);
}

void measure_idle(size_t count)
{
    static struct crowd crowd;
    AUTO_BUFFER struct hermes_buffer answer = {0};
    uint64_t sessions;

    gather(&crowd, "encrypt");
    size_t before = memory_of(crowd.server, "VmRSS:");
    for (size_t arrived = 0; arrived < count; arrived += WAVE)
        arrive(&crowd, MIN(WAVE, count - arrived));
    MUST(graphene_client_call(crowd.resident, &(struct graphene_request){0}, &answer));
    memcpy(&sessions, answer.data, sizeof sessions);
    printf("{\"held\": %zu, \"bytes_each\": %.0f}\n", (size_t)sessions - 1,
           (double)(memory_of(crowd.server, "VmRSS:") - before) / (double)count);
    disperse(&crowd);
}
