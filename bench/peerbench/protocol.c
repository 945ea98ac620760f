/* One whole simulation, from making the identities to verifying the result. */
#include <inttypes.h>
#include <sys/resource.h>

#include <hermes/clock.h>

#include "experiments.h"
#include "simulation.h"

static double seconds_of(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

/* The values are 1 to count. */
static hermes_status check_median(const struct paillier_summary *summary, size_t count)
{
    mpq_t median;

    mpq_init(median);
    bool is_right =
        paillier_summary_get(summary, PAILLIER_MEDIAN, median) && mpq_cmp_ui(median, (count + 1) / 2, 1) == 0;
    mpq_clear(median);
    REQUIRE(is_right, HERMES_ERR_VERIFY, "the median is wrong");
    return HERMES_OK;
}

void measure_protocol(const unsigned *arguments)
{
    static int64_t values[PAILLIER_MAX_CONTRIBUTORS];
    struct simulation simulation = {
        .kpi = {.name = "measured", .frequency = PAILLIER_YEARLY, .key_bits = PAILLIER_DEFAULT_BITS},
        .values = values,
        .count = arguments[0],
        .least_contributors = PAILLIER_MIN_COHORT,
        .delay_ms = arguments[1],
        .sequential = arguments[2],
        .layout = {(uint16_t)arguments[3], (uint8_t)arguments[4]}};
    struct simulation_result result;
    struct rusage usage;

    for (size_t i = 0; i < COUNT_OF(values); i++)
        values[i] = (int64_t)i + 1;

    uint64_t start_us = hermes_now_us();
    MUST(simulate(&simulation, &result));
    double wall_s = (double)(hermes_now_us() - start_us) / 1e6;
    getrusage(RUSAGE_SELF, &usage);
    MUST(check_median(&result.summary, simulation.count));
    printf("{\"wall_s\": %.4f, \"cpu_s\": %.4f, \"memory_mb\": %.1f, \"requests\": %" PRIu64
           ", \"request_bytes\": %" PRIu64 "}\n",
           wall_s, seconds_of(usage.ru_utime) + seconds_of(usage.ru_stime), (double)usage.ru_maxrss * 1024 / 1e6,
           result.requests, result.request_bytes);
}
