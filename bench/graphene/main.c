/* The measurements behind bench/suites/graphene.py. */
#include <sodium.h>

#include <hermes/cli.h>
#include <hermes/file.h>

#include "bench.h"

double wall_us(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static int compare_doubles(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double median(double *values, size_t count)
{
    qsort(values, count, sizeof *values, compare_doubles);
    return count > 0 ? values[count / 2] : 0;
}

size_t number_of(const char *text)
{
    return strtoul(text, NULL, 10);
}

size_t memory_of(pid_t pid, const char *field)
{
    AUTO_BUFFER struct hermes_buffer path = {0};
    AUTO_BUFFER struct hermes_buffer text = {0};

    hermes_write_format(&path, "/proc/%d/status", pid);
    MUST(hermes_file_read((const char *)path.data, 16384, &text));
    hermes_write_u8(&text, 0);
    const char *line = strstr((const char *)text.data, field);
    INSIST(line);
    return number_of(line + strlen(field)) * 1024;
}

int main(int argc, char **argv)
{
    INSIST(sodium_init() >= 0);
    cli_raise_descriptor_limit();
    if (argc == 4 && strcmp(argv[1], "burst") == 0) {
        measure_burst(argv[2], number_of(argv[3]));
    } else if (argc == 3 && strcmp(argv[1], "idle") == 0) {
        measure_idle(number_of(argv[2]));
    } else if (argc == 3 && strcmp(argv[1], "primitives") == 0) {
        measure_primitives(number_of(argv[2]));
    } else if (argc == 5 && strcmp(argv[1], "footprint") == 0) {
        measure_footprint(number_of(argv[2]), number_of(argv[3]), argv[4]);
    } else if (argc > 5) {
        measure_exchanges(argv[1], number_of(argv[2]), number_of(argv[3]), number_of(argv[4]), argv + 5,
                          (size_t)argc - 5);
    } else {
        fprintf(stderr, "usage: memory|sockets|front-end SIZE RUNS WARM-UPS tls:VERSION:MODE|graphene:POLICY:MODE...\n"
                        "       burst POLICY COUNT | idle COUNT | primitives SIZE | footprint SIZE RUNS CONTENDER\n");
        return 2;
    }
    return 0;
}
