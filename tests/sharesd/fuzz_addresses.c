#include <hermes/bytes.h>

#include "addresses/book.h"
#include "fuzz.h"

/* Whatever parses has no other encoding. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(address_book_clear) struct address_book book = {0};
    AUTO_BUFFER struct hermes_buffer again = {0};

    if (address_book_parse(&book, HERMES_BYTES(data, size)) != HERMES_OK)
        return 0;
    address_book_write(&again, &book);
    if (!same_bytes(hermes_buffer_bytes(&again), HERMES_BYTES(data, size)))
        abort();
    return 0;
}
