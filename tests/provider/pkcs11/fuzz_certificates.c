#include <hermes/flow.h>

#include "certificate.h"
#include "fuzz.h"

static bool lies_within(struct hermes_bytes field, const struct hermes_buffer *der)
{
    return field.size >= 2 && field.data >= der->data && field.data + field.size <= der->data + der->size;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(certificates_clear) struct certificates found = {0};

    if (certificates_parse(&found, HERMES_BYTES(data, size)) != HERMES_OK)
        return 0;
    for (const struct certificate *each = found.list; each < found.list + found.count; each++)
        if (!lies_within(each->serial, &each->der) || !lies_within(each->issuer, &each->der) ||
            !lies_within(each->subject, &each->der) || !lies_within(each->public_key, &each->der))
            abort();
    return 0;
}
