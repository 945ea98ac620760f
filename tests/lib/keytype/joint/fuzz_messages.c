/* The input is a request and a reply between nodes that sign together. Whatever parses has no other encoding, and a
 * node that gets it from a member goes on to end every request. */
#include "network.h"

#include <hermes/bytes.h>

#include "fuzz.h"

static void check_encodings(struct hermes_bytes input)
{
    AUTO_BUFFER struct hermes_buffer as_request = {0};
    AUTO_BUFFER struct hermes_buffer as_reply = {0};
    struct peer_request request;
    struct peer_reply reply;

    if (peer_request_parse(&request, input) == HERMES_OK) {
        peer_request_write(&as_request, &request);
        if (!same_bytes(hermes_buffer_bytes(&as_request), input))
            abort();
    }
    if (peer_reply_parse(&reply, input) == HERMES_OK) {
        peer_reply_write(&as_reply, &reply);
        if (!same_bytes(hermes_buffer_bytes(&as_reply), input))
            abort();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO(network_free) struct network *network = network_new(2, 3, 0);

    check_encodings(HERMES_BYTES(data, size));
    network->frozen = index_bit(1) | index_bit(3);
    for (unsigned from = 1; from <= 3; from += 2) { /* one of them may offer, and the other may ask */
        network_inject(network, from, 2, HERMES_BYTES(data, size));
        network_inject(network, from, 2, HERMES_BYTES(data, size));
    }
    network_settle(network);
    return 0;
}
