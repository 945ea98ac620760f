/* Durations and addresses. An address that parses must survive being written and read again. */
#include <string.h>

#include <hermes/address.h>
#include <hermes/clock.h>
#include <hermes/flow.h>

#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = strndup((const char *)data, size);
    struct hermes_address first;
    struct hermes_address second;
    char written[HERMES_ADDRESS_TEXT_SIZE];

    if (!text)
        return 0;
    IGNORE(hermes_duration_parse(text, &(uint64_t){0}));
    if (hermes_address_parse(text, &first) == HERMES_OK &&
        (hermes_address_parse(hermes_address_format(&first, written), &second) != HERMES_OK ||
         memcmp(&first.any, &second.any, hermes_address_size(&first)) != 0))
        abort();
    return 0;
}
