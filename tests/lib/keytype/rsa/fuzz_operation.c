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

static void check_p256_input(const struct operation *operation)
{
    static const struct key_params params = {KEY_P256, .size = P256_SCALAR_SIZE};
    static const uint8_t above_order[] = {0xff, 0xff, 0xff, 0xff, 0, 0, 0, 1};
    static struct hashes hashes;
    AUTO_FREE uint8_t *x = malloc(params.size);

    if (x && operation_input(x, operation, &params, &hashes) == HERMES_OK &&
        memcmp(x, above_order, sizeof above_order) >= 0)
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
    check_p256_input(&operation);
    return 0;
}
