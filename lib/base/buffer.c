#include <hermes/buffer.h>

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <hermes/flow.h>

enum {
    FIRST_CAPACITY = 112
};

void hermes_buffer_free(struct hermes_buffer *buffer)
{
    if (buffer->secret)
        hermes_secret_free(buffer->data);
    else
        free(buffer->data);
    *buffer = (struct hermes_buffer){.secret = buffer->secret};
}

hermes_status hermes_buffer_status(const struct hermes_buffer *buffer)
{
    REQUIRE(buffer->failure != HERMES_ERR_LIMIT, HERMES_ERR_LIMIT, "a field is too long to encode");
    REQUIRE(buffer->failure == HERMES_OK, buffer->failure, "out of memory");
    return HERMES_OK;
}

void hermes_buffer_truncate(struct hermes_buffer *buffer, size_t size)
{
    if (size >= buffer->size)
        return;
    if (buffer->secret)
        explicit_bzero(buffer->data + size, buffer->size - size);
    buffer->size = size;
}

void hermes_buffer_consume(struct hermes_buffer *buffer, size_t size)
{
    size_t kept = size < buffer->size ? buffer->size - size : 0;

    if (kept > 0)
        memmove(buffer->data, buffer->data + size, kept);
    hermes_buffer_truncate(buffer, kept);
}

static bool grow(struct hermes_buffer *buffer, size_t needed)
{
    size_t capacity = buffer->capacity ? 2 * buffer->capacity : FIRST_CAPACITY;
    if (capacity < needed)
        capacity = needed;

    uint8_t *data = buffer->secret ? hermes_secret_alloc(capacity) : realloc(buffer->data, capacity);
    if (!data)
        return false;
    if (buffer->secret && buffer->data) {
        memcpy(data, buffer->data, buffer->size);
        hermes_secret_free(buffer->data);
    }
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

uint8_t *hermes_write_space(struct hermes_buffer *out, size_t size)
{
    if (out->failure != HERMES_OK)
        return NULL;

    bool fits = out->data && size <= out->capacity - out->size;
    if (!fits && (size > SIZE_MAX / 4 - out->size || !grow(out, out->size + size))) {
        out->failure = HERMES_ERR_MEMORY;
        return NULL;
    }
    out->size += size;
    return out->data + out->size - size;
}

void hermes_write(struct hermes_buffer *out, const void *data, size_t size)
{
    uint8_t *space = hermes_write_space(out, size);

    if (space && size > 0)
        memcpy(space, data, size);
}

static void write_integer(struct hermes_buffer *out, uint64_t value, size_t size)
{
    uint8_t *space = hermes_write_space(out, size);

    for (size_t i = 0; space && i < size; i++)
        space[i] = (uint8_t)(value >> 8 * (size - 1 - i));
}

void hermes_write_u8(struct hermes_buffer *out, uint8_t value)
{
    write_integer(out, value, sizeof value);
}

void hermes_write_u16(struct hermes_buffer *out, uint16_t value)
{
    write_integer(out, value, sizeof value);
}

void hermes_write_u32(struct hermes_buffer *out, uint32_t value)
{
    write_integer(out, value, sizeof value);
}

void hermes_write_u64(struct hermes_buffer *out, uint64_t value)
{
    write_integer(out, value, sizeof value);
}

static void write_field(struct hermes_buffer *out, struct hermes_bytes field, size_t length_size)
{
    if ((uint64_t)field.size >> 8 * length_size != 0)
        out->failure = HERMES_ERR_LIMIT;
    write_integer(out, field.size, length_size);
    hermes_write(out, field.data, field.size);
}

void hermes_write_field16(struct hermes_buffer *out, struct hermes_bytes field)
{
    write_field(out, field, sizeof(uint16_t));
}

void hermes_write_field32(struct hermes_buffer *out, struct hermes_bytes field)
{
    write_field(out, field, sizeof(uint32_t));
}

void hermes_write_text(struct hermes_buffer *out, const char *text)
{
    hermes_write_field16(out, HERMES_BYTES(text, strlen(text)));
}

void hermes_write_format(struct hermes_buffer *out, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    if (length < 0)
        out->failure = HERMES_ERR_LIMIT;

    uint8_t *space = hermes_write_space(out, (size_t)length + 1);
    if (!space)
        return;
    va_start(arguments, format);
    vsnprintf((char *)space, (size_t)length + 1, format, arguments);
    va_end(arguments);
    out->size--;
}
