#include <sodium.h>
#include <string.h>

#include "experiments.h"

enum {
    MOST_ARGUMENTS = 5
};

static const struct {
    const char *name;
    int arguments;
    void (*run)(const unsigned *arguments);
} experiments[] = {{"encryption", 1, measure_encryption},
                   {"protocol", 5, measure_protocol},
                   {"leakage", 2, measure_leakage},
                   {"clusters", 3, measure_clusters}};

int main(int argc, char **argv)
{
    unsigned arguments[MOST_ARGUMENTS];

    if (sodium_init() < 0)
        return 1;
    for (size_t i = 0; i < COUNT_OF(experiments); i++) {
        if (argc != 2 + experiments[i].arguments || strcmp(argv[1], experiments[i].name) != 0)
            continue;
        for (int next = 2; next < argc; next++)
            arguments[next - 2] = (unsigned)strtoul(argv[next], NULL, 10);
        experiments[i].run(arguments);
        return 0;
    }
    fputs("Run this through: bench/run peerbench\n", stderr);
    return 2;
}
