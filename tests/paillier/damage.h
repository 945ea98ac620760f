/* How a fuzz target's input damages a genuine message or file. */
#pragma once

#include <hermes/buffer.h>
#include <hermes/reader.h>

struct damage {
    uint8_t cut;
    uint16_t offset;
    struct hermes_bytes mask;
};

/* Bytes to cut off u8 | an offset u16 | a mask to XOR onto the rest from there, which may also lengthen it. */
static inline struct damage damage_read(struct hermes_reader *in)
{
    struct damage damage;

    damage.cut = hermes_read_u8(in);
    damage.offset = hermes_read_u16(in);
    damage.mask = hermes_read_rest(in);
    return damage;
}

static inline struct hermes_buffer damaged_copy(struct hermes_bytes genuine, struct damage damage)
{
    struct hermes_buffer copy = {0};

    hermes_write(&copy, genuine.data, genuine.size > damage.cut ? genuine.size - damage.cut : 0);
    size_t offset = damage.offset % (copy.size + 1);
    while (copy.size < offset + damage.mask.size)
        hermes_write_u8(&copy, 0);
    for (size_t i = 0; i < damage.mask.size; i++)
        copy.data[offset + i] ^= damage.mask.data[i];
    return copy;
}
