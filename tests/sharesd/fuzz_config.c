#include <stdlib.h>
#include <string.h>

#include "config.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct config config;

    if (config_parse(&config, "file", HERMES_BYTES(data, size)) == HERMES_OK) {
        if (config.listen_count == 0 || config.listen_count > LISTEN_MAX || config.workers > WORKERS_MAX)
            abort();
    } else if (strncmp(hermes_error_message(), "file", strlen("file")) != 0) {
        abort();
    }
    return 0;
}
