/* Byte views, and a growing buffer for encoders. Integers are big-endian.
 *
 * The first failure sticks and later writes do nothing, so an encoder writes every field and checks once. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <hermes/status.h>

HERMES_BEGIN_API

/* Bytes that somebody else owns. */
struct hermes_bytes {
    const uint8_t *data;
    size_t size;
};

#ifdef __cplusplus
#define HERMES_BYTES(pointer, length) (hermes_bytes{(const uint8_t *)(pointer), static_cast<size_t>(length)})
#else
#define HERMES_BYTES(pointer, length) ((struct hermes_bytes){(const uint8_t *)(pointer), (length)})
#endif

/* Start from {0}, or from {.secret = true} to keep the contents in secret memory. */
struct hermes_buffer {
    uint8_t *data;
    size_t size;
    size_t capacity;
    bool secret;
    hermes_status failure;
};

/* Leaves the buffer empty and usable. */
void hermes_buffer_free(struct hermes_buffer *buffer);

HERMES_MUST_USE hermes_status hermes_buffer_status(const struct hermes_buffer *buffer);

static inline struct hermes_bytes hermes_buffer_bytes(const struct hermes_buffer *buffer)
{
    return HERMES_BYTES(buffer->data, buffer->size);
}

/* Drops everything past the first size bytes, or the first size bytes. What is dropped is wiped if secret. */
void hermes_buffer_truncate(struct hermes_buffer *buffer, size_t size);
void hermes_buffer_consume(struct hermes_buffer *buffer, size_t size);

/* Appends size bytes for the caller to fill, valid until the next write. NULL after a failure. */
HERMES_MUST_USE uint8_t *hermes_write_space(struct hermes_buffer *out, size_t size);

void hermes_write(struct hermes_buffer *out, const void *data, size_t size);
void hermes_write_u8(struct hermes_buffer *out, uint8_t value);
void hermes_write_u16(struct hermes_buffer *out, uint16_t value);
void hermes_write_u32(struct hermes_buffer *out, uint32_t value);
void hermes_write_u64(struct hermes_buffer *out, uint64_t value);

/* Bytes behind a length of 16 or 32 bits. Text is a 16-bit field without its terminator. */
void hermes_write_field16(struct hermes_buffer *out, struct hermes_bytes field);
void hermes_write_field32(struct hermes_buffer *out, struct hermes_bytes field);
void hermes_write_text(struct hermes_buffer *out, const char *text);

/* Appends formatted text. A terminator follows it, outside the size, until the next write. */
HERMES_PRINTF(2, 3) void hermes_write_format(struct hermes_buffer *out, const char *format, ...);

HERMES_END_API
