/* bench_ccbke POLICY NODES ROUNDS MEGABYTES MODE...
 *
 * Keys the nodes in each mode in turn, round after round, and prints every measurement as JSON. Then it sends the
 * megabytes to them. bench/suites/ccbke.py makes the figures. */
#include <linux/tcp.h>
#include <sodium.h>
#include <string.h>

#include <hermes/clock.h>

#include "fleet.h"

enum {
    BLOCK_SIZE = 64 * 1024,
    BLOCKS_AT_ONCE = 16,
    SALSA_BLOCKS = 512,
    SPARE_DESCRIPTORS = 32
};

static struct fleet fleet;
static uint8_t block[BLOCK_SIZE];

struct reading {
    double cpu_us;
    uint64_t wall_us, bytes;
};

/* As the kernel counts them. Also has each connection end with a reset, or TIME_WAIT would use up the ports. */
static uint64_t bytes_so_far(void)
{
    uint64_t bytes = 0;

    for (int fd = STDERR_FILENO + 1; fd < (int)fleet.count + SPARE_DESCRIPTORS; fd++) {
        struct tcp_info info;
        if (getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}) != 0)
            continue;
        bytes += info.tcpi_bytes_sent - info.tcpi_bytes_retrans + info.tcpi_bytes_received;
        INSIST(setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger)) == 0);
    }
    return bytes;
}

static struct reading start(void)
{
    uint64_t bytes = bytes_so_far();

    return (struct reading){cpu_us(), hermes_now_us(), bytes};
}

static void stop(const char *name, struct reading began)
{
    double cpu = cpu_us() - began.cpu_us;
    uint64_t wall = hermes_now_us() - began.wall_us;

    printf("{\"mode\": \"%s\", \"cpu_us\": %.0f, \"wall_us\": %ju, \"bytes\": %ju},\n", name, cpu, (uintmax_t)wall,
           (uintmax_t)(bytes_so_far() - began.bytes));
}

static struct ccbke_controller *key(uint32_t wave, bool one_to_one)
{
    struct ccbke_controller *controller;

    MUST(
        ccbke_controller_new(&controller, &(struct ccbke_controller_options){fleet.controller, fleet.roster, fleet.base,
                                                                             CCBKE_MAX_TIMEOUT_MS, wave, one_to_one}));
    MUST(ccbke_key(controller));
    return controller;
}

static void time_ccbke(const char *mode)
{
    struct reading began = start();
    struct ccbke_controller *controller = key(strcmp(mode, "paper") == 0, strcmp(mode, "one_to_one") == 0);

    stop(mode, began);
    if (strcmp(mode, "waves") == 0) {
        began = start();
        MUST(ccbke_rekey(controller));
        stop("rekey", began);
    }
    if (ccbke_controller_stats(controller).connections != fleet.count)
        MUST(FAIL(HERMES_ERR_TIMEOUT, "a node was tried again, which spoils the figure; is the machine busy?"));
    ccbke_controller_free(controller);
}

static void count_down(void *unfinished, const struct graphene_response *response)
{
    MUST(response->status);
    --*(size_t *)unfinished;
}

static void time_graphene(void)
{
    AUTO_FREE struct graphene_client **clients = calloc(fleet.count, sizeof(struct graphene_client *));
    size_t unfinished = fleet.count;
    struct graphene_request request = {.connect_only = true, .done = count_down, .context = &unfinished};
    struct reading began = start();

    INSIST(clients);
    for (size_t i = 0; i < fleet.count; i++) {
        MUST(graphene_client_new(&clients[i], &(struct graphene_client_options){
                                                  fleet.controller.policy, fleet.controller.identity,
                                                  fleet.nodes[i].record, NULL, &fleet.nodes[i].address, 1, 10000}));
        MUST(graphene_client_attach(clients[i], fleet.base));
        MUST(graphene_client_send(clients[i], &request, NULL));
    }
    fleet_wait(&fleet, &unfinished);
    stop("graphene", began);
    for (size_t i = 0; i < fleet.count; i++)
        graphene_client_free(clients[i]);
}

static void time_tls(void)
{
    struct reading began = start();

    tls_connect_all(&fleet);
    stop("tls13", began);
    tls_hang_up(&fleet);
}

struct transfer {
    struct ccbke_controller *controller;
    size_t sent, blocks;
};

/* Each node gets its share before the next does. */
static void send_next(void *context, const struct graphene_response *response)
{
    struct transfer *transfer = context;

    MUST(response ? response->status : HERMES_OK);
    if (transfer->sent < transfer->blocks)
        MUST(ccbke_send(transfer->controller, transfer->sent++ * fleet.count / transfer->blocks,
                        &(struct graphene_request){HERMES_BYTES(block, sizeof block), .borrowed = true,
                                                   .done = send_next, .context = transfer}));
}

static void time_transfer(size_t megabytes)
{
    struct transfer transfer = {key(0, false), .blocks = megabytes * 1000 * 1000 / BLOCK_SIZE};
    struct reading began = start();

    for (size_t i = 0; i < BLOCKS_AT_ONCE; i++)
        send_next(&transfer, NULL);
    MUST(ccbke_wait(transfer.controller, HERMES_NEVER));
    stop("transfer", began);
    ccbke_controller_free(transfer.controller);
}

static double salsa_us_per_megabyte(void)
{
    static const uint8_t key[crypto_stream_salsa2012_KEYBYTES], nonce[crypto_stream_salsa2012_NONCEBYTES];
    double began = cpu_us();

    for (int i = 0; i < SALSA_BLOCKS; i++)
        crypto_stream_salsa2012_xor(block, block, sizeof block, nonce, key);
    return (cpu_us() - began) / (SALSA_BLOCKS * (sizeof block / 1e6));
}

/* The nodes close the last mode's connections meanwhile. */
static void pause_briefly(void)
{
    usleep((useconds_t)fleet.count * 30);
}

static long peak_kib(void)
{
    FILE *status = fopen("/proc/self/status", "r");
    char line[256];
    long kib = 0;

    INSIST(status);
    while (fgets(line, sizeof line, status))
        if (strncmp(line, "VmHWM:", strlen("VmHWM:")) == 0)
            kib = strtol(line + strlen("VmHWM:"), NULL, 10);
    fclose(status);
    return kib;
}

int main(int argc, char **argv)
{
    struct graphene_policy policy;
    long first_peak_kib = 0;

    if (argc < 6) {
        fprintf(stderr, "usage: bench_ccbke POLICY NODES ROUNDS MEGABYTES waves|paper|one_to_one|graphene|tls13...\n");
        return 2;
    }
    MUST(graphene_policy_parse(argv[1], &policy));
    fleet_start(&fleet, policy, strtoul(argv[2], NULL, 10));

    printf("{\"runs\": [\n");
    for (unsigned long round = strtoul(argv[3], NULL, 10); round > 0; round--) {
        for (char **mode = argv + 5; *mode; mode++) {
            if (strcmp(*mode, "graphene") == 0)
                time_graphene();
            else if (strcmp(*mode, "tls13") == 0)
                time_tls();
            else
                time_ccbke(*mode);
            first_peak_kib = first_peak_kib ? first_peak_kib : peak_kib();
            pause_briefly();
        }
    }
    if (strtoul(argv[4], NULL, 10) > 0)
        time_transfer(strtoul(argv[4], NULL, 10));
    printf("{\"mode\": \"salsa\", \"cpu_us\": %.1f, \"bytes\": 1000000}],\n\"first_peak_kib\": %ld}\n",
           salsa_us_per_megabyte(), first_peak_kib);
    fleet_stop(&fleet);
    return 0;
}
