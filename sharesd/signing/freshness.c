#include "signing/freshness.h"

#include <sodium.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

#if defined(__x86_64__)
#include <cpuid.h>
#include <immintrin.h>
#include <pthread.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

enum {
    KERNEL_BYTES = 32,
    CPU_WORDS = 4,
    NS_PER_MS = 1000 * 1000,
    NS_PER_SECOND = 1000 * NS_PER_MS
};

/* The kernel's generator is part of a memory image, and the CPU's is not. Zero where there is none. */
#if defined(__x86_64__)
static bool has_rdrand;

static void look_for_rdrand(void)
{
    unsigned a, b, c, d;

    has_rdrand = __get_cpuid(1, &a, &b, &c, &d) && (c & bit_RDRND);
}

__attribute__((target("rdrnd"))) static uint64_t cpu_random(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT; /* CPUID is slow in a VM */
    unsigned long long word = 0;

    pthread_once(&once, look_for_rdrand);
    if (has_rdrand)
        _rdrand64_step(&word);
    return word;
}
#elif defined(__aarch64__)
static uint64_t cpu_random(void)
{
    uint64_t word = 0;

    if (getauxval(AT_HWCAP2) & HWCAP2_RNG)
        __asm__ volatile("mrs %0, s3_3_c2_c4_0" : "=r"(word) : : "cc"); /* RNDR */
    return word;
}
#else
static uint64_t cpu_random(void)
{
    return 0;
}
#endif

static int64_t clock_ns(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

void freshness_write(struct hermes_buffer *out)
{
    static atomic_uint_least64_t uses;
    uint8_t *random = hermes_write_space(out, KERNEL_BYTES);

    if (random)
        randombytes_buf(random, KERNEL_BYTES);
    for (size_t i = 0; i < CPU_WORDS; i++)
        hermes_write_u64(out, cpu_random());
    hermes_write_u64(out, (uint64_t)clock_ns(CLOCK_MONOTONIC));
    hermes_write_u64(out, (uint64_t)clock_ns(CLOCK_REALTIME));
    hermes_write_u64(out, uses++);
}

struct clock_reading clocks_read(void)
{
    return (struct clock_reading){
        .monotonic_ms = clock_ns(CLOCK_MONOTONIC) / NS_PER_MS,
        .boot_ms = clock_ns(CLOCK_BOOTTIME) / NS_PER_MS,
        .wall_ms = clock_ns(CLOCK_REALTIME) / NS_PER_MS,
    };
}

bool clocks_jumped(const struct clock_reading *before, const struct clock_reading *after)
{
    int64_t passed = after->monotonic_ms - before->monotonic_ms;

    return passed > CLOCK_PAUSE_MS || llabs(after->boot_ms - before->boot_ms - passed) > CLOCK_STEP_MS ||
           llabs(after->wall_ms - before->wall_ms - passed) > CLOCK_STEP_MS;
}
