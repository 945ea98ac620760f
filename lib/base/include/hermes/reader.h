/* The bounded reader behind every parser; the inverse of buffer.h.
 *
 * Reading past the end yields zeros and marks the reader failed, so a parser reads every field and checks once. */
#pragma once

#include <hermes/buffer.h>

HERMES_BEGIN_API

struct hermes_reader {
    struct hermes_bytes rest;
    bool failed;
};

static inline struct hermes_reader hermes_reader_of(struct hermes_bytes bytes)
{
    struct hermes_reader in = {bytes, false};

    return in;
}

uint8_t hermes_read_u8(struct hermes_reader *in);
uint16_t hermes_read_u16(struct hermes_reader *in);
uint32_t hermes_read_u32(struct hermes_reader *in);
uint64_t hermes_read_u64(struct hermes_reader *in);

/* Accepts only 0 and 1. */
bool hermes_read_bool(struct hermes_reader *in);

/* Copies exactly size bytes. */
void hermes_read(struct hermes_reader *in, void *out, size_t size);

/* Views into the input; empty after a failure. */
struct hermes_bytes hermes_read_view(struct hermes_reader *in, size_t size);
struct hermes_bytes hermes_read_field16(struct hermes_reader *in);
struct hermes_bytes hermes_read_field32(struct hermes_reader *in);
struct hermes_bytes hermes_read_rest(struct hermes_reader *in);

/* Copies and terminates a text field. Fails if it does not fit or holds a zero byte. */
void hermes_read_text(struct hermes_reader *in, char *out, size_t capacity);

/* Fails if any read has. The message names what was being read. */
HERMES_MUST_USE hermes_status hermes_reader_status(const struct hermes_reader *in, const char *what);

/* The same, and also fails if bytes are left over. */
HERMES_MUST_USE hermes_status hermes_reader_end(const struct hermes_reader *in, const char *what);

HERMES_END_API
