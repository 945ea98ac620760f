/* The command line, of which each subcommand takes its part. */
#pragma once

#include <stdbool.h>

struct options {
    const char *state;
    const char *config; /* NULL for the one in the state folder */
    const char *storage_key;
    const char *metrics;
    const char *listen;
    const char *admin;
    bool verbose;
};
