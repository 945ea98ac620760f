#include <sodium.h>
#include <string.h>

#include <hermes/flow.h>

#include "fuzz.h"
#include "storage/copy.h"

static void parse_and_open(struct hermes_bytes file)
{
    AUTO_BUFFER struct hermes_buffer plain = {.secret = true};
    struct copy copy;

    if (copy_parse(&copy, "identity", file) == HERMES_OK)
        IGNORE(copy_open(&plain, &copy, "identity", &(struct storage_key){0})); /* either outcome is fine */
}

/* The input is tried as a whole file, and as contents behind a right checksum. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_BUFFER struct hermes_buffer hashed = {0};
    AUTO_BUFFER struct hermes_buffer file = {0};
    uint8_t checksum[32];

    parse_and_open(HERMES_BYTES(data, size));
    hermes_write(&hashed, "identity", sizeof "identity");
    hermes_write(&hashed, data, size);
    crypto_generichash(checksum, sizeof checksum, hashed.data, hashed.size, NULL, 0);
    hermes_write(&file, "sharesd\n", strlen("sharesd\n"));
    hermes_write_field32(&file, HERMES_BYTES(data, size));
    hermes_write(&file, checksum, sizeof checksum);
    parse_and_open(hermes_buffer_bytes(&file));
    return 0;
}
