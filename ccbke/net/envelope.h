/* The frames between a controller and a relay, which carry numbered streams. */
#pragma once

#include "protocol/messages.h"

enum ccbke_envelope_kind {
    CCBKE_HELLO = 1, /* version u8 */
    CCBKE_OPEN = 2,  /* <first bytes> | (stream u32 | <child's name>)... */
    CCBKE_DATA = 3,  /* stream u32 | bytes */
    CCBKE_CLOSE = 4  /* stream u32 | cause u8 */
};

enum ccbke_close_cause {
    CCBKE_CLOSED = 0,
    CCBKE_NO_SUCH_CHILD = 1,
    CCBKE_OVERLOADED = 2
};

enum {
    CCBKE_CHUNK_SIZE = UINT16_MAX,
    CCBKE_TARGETS_SIZE = 32 * 1024, /* an OPEN takes no more targets once they fill this */
    CCBKE_ENVELOPE_LIMIT = 128 * 1024
};

struct ccbke_envelope {
    enum ccbke_envelope_kind kind;
    uint32_t stream;
    struct hermes_bytes bytes;
    struct hermes_bytes targets;
    uint8_t cause;
};

void ccbke_envelope_write(struct hermes_buffer *out, const struct ccbke_envelope *envelope);
HERMES_MUST_USE hermes_status ccbke_envelope_read(struct ccbke_envelope *out, const struct graphene_frame *frame);

/* As many DATA envelopes as it takes. */
void ccbke_envelope_write_data(struct hermes_buffer *out, uint32_t stream, struct hermes_bytes bytes);

/* Both ends keep their streams in a tree of structures that start with the number. */
int ccbke_compare_streams(const void *a, const void *b);
void *ccbke_find_stream(void *const *tree, uint32_t stream);

/* NULL if the tree is empty. */
static inline void *ccbke_any_stream(void *tree)
{
    return tree ? *(void **)tree : NULL;
}
