/* Measuring CPU time, for the programs under bench/. */
#pragma once

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include <hermes/flow.h>

/* Ends the program if a call fails: the time of a failure means nothing. */
#define MUST(call)                                                      \
    do {                                                                \
        if ((call) != HERMES_OK) {                                      \
            fprintf(stderr, "%s: %s\n", #call, hermes_error_message()); \
            exit(1);                                                    \
        }                                                               \
    } while (0)

#define INSIST(condition) MUST((condition) ? HERMES_OK : FAIL_ERRNO("failed"))

/* CPU time of this thread, user and system. A reading is a system call, so time many short operations at once. */
static inline double cpu_us(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

struct contender {
    const char *name;
    void (*run)(void *context);
    void *context;
    double best_us; /* per run; set by race */
    unsigned runs_per_turn;
};

static inline double take_turn(const struct contender *contender)
{
    double start = cpu_us();

    for (unsigned i = 0; i < contender->runs_per_turn; i++)
        contender->run(contender->context);
    return cpu_us() - start;
}

/* Finds each contender's best time. They take short turns, so a noisy spell cannot fall on one of them alone. */
static inline void race(struct contender *contenders, size_t count, unsigned rounds)
{
    const double shortest_turn_us = 500;

    for (struct contender *next = contenders; next < contenders + count; next++) {
        next->best_us = INFINITY;
        next->runs_per_turn = 1;
        next->run(next->context); /* the first run pays for page faults and lazy set-up */
        while (take_turn(next) < shortest_turn_us)
            next->runs_per_turn *= 2;
    }
    for (unsigned round = 0; round < rounds; round++) {
        for (struct contender *next = contenders; next < contenders + count; next++) {
            double us = take_turn(next) / next->runs_per_turn;
            if (us < next->best_us)
                next->best_us = us;
        }
    }
}
