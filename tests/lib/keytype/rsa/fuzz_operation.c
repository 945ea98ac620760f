/* What parses has one encoding, and gives either a refusal or an input in range. */
#include <stdlib.h>
#include <string.h>

#include <hermes/flow.h>
#include <keytype/operation.h>

#include "fuzz.h"

static void check_input(const struct operation *operation, size_t size, uint8_t top_byte)
{
    static struct hashes hashes;
    struct key_params params = {.size = size};
    AUTO_FREE uint8_t *x = malloc(size);

    memset(params.modulus, 1, size);
    params.modulus[0] = top_byte;
    if (x && operation_input(x, operation, &params, &hashes) == HERMES_OK && memcmp(x, params.modulus, size) >= 0)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_BUFFER struct hermes_buffer again = {0};
    struct operation operation;

    if (operation_parse(&operation, HERMES_BYTES(data, size)) != HERMES_OK)
        return 0;
    operation_write(&again, &operation);
    if (again.size != size || memcmp(again.data, data, size) != 0)
        abort();
    check_input(&operation, 32, 0x80);
    check_input(&operation, 256, 0x80);
    check_input(&operation, 257, 1);
    return 0;
}
