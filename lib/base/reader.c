#include <hermes/reader.h>

#include <string.h>

#include <hermes/flow.h>

struct hermes_bytes hermes_read_view(struct hermes_reader *in, size_t size)
{
    if (size > in->rest.size)
        in->failed = true;
    if (in->failed || size == 0)
        return HERMES_BYTES("", 0);

    struct hermes_bytes view = {in->rest.data, size};
    in->rest.data += size;
    in->rest.size -= size;
    return view;
}

void hermes_read(struct hermes_reader *in, void *out, size_t size)
{
    struct hermes_bytes view = hermes_read_view(in, size);

    if (in->failed)
        memset(out, 0, size);
    else
        memcpy(out, view.data, view.size);
}

static uint64_t read_integer(struct hermes_reader *in, size_t size)
{
    struct hermes_bytes view = hermes_read_view(in, size);
    uint64_t value = 0;

    for (size_t i = 0; i < view.size; i++)
        value = value << 8 | view.data[i];
    return value;
}

uint8_t hermes_read_u8(struct hermes_reader *in)
{
    return (uint8_t)read_integer(in, sizeof(uint8_t));
}

uint16_t hermes_read_u16(struct hermes_reader *in)
{
    return (uint16_t)read_integer(in, sizeof(uint16_t));
}

uint32_t hermes_read_u32(struct hermes_reader *in)
{
    return (uint32_t)read_integer(in, sizeof(uint32_t));
}

uint64_t hermes_read_u64(struct hermes_reader *in)
{
    return read_integer(in, sizeof(uint64_t));
}

bool hermes_read_bool(struct hermes_reader *in)
{
    uint8_t value = hermes_read_u8(in);

    if (value > 1)
        in->failed = true;
    return value == 1;
}

struct hermes_bytes hermes_read_field16(struct hermes_reader *in)
{
    return hermes_read_view(in, hermes_read_u16(in));
}

struct hermes_bytes hermes_read_field32(struct hermes_reader *in)
{
    return hermes_read_view(in, hermes_read_u32(in));
}

struct hermes_bytes hermes_read_rest(struct hermes_reader *in)
{
    return hermes_read_view(in, in->rest.size);
}

void hermes_read_text(struct hermes_reader *in, char *out, size_t capacity)
{
    struct hermes_bytes field = hermes_read_field16(in);

    if (field.size >= capacity || memchr(field.data, '\0', field.size)) {
        in->failed = true;
        field.size = 0;
    }
    memcpy(out, field.data, field.size);
    memset(out + field.size, 0, capacity - field.size);
}

hermes_status hermes_reader_status(const struct hermes_reader *in, const char *what)
{
    REQUIRE(!in->failed, HERMES_ERR_MALFORMED, "%s is cut short or damaged", what);
    return HERMES_OK;
}

hermes_status hermes_reader_end(const struct hermes_reader *in, const char *what)
{
    TRY(hermes_reader_status(in, what));
    REQUIRE(in->rest.size == 0, HERMES_ERR_MALFORMED, "%s has %zu bytes too many", what, in->rest.size);
    return HERMES_OK;
}
