#include "trust/armor.h"

#include <stdio.h>

#include <hermes/file.h>
#include <hermes/word.h>

enum {
    PREFIX_SIZE = 32,
    SINGLE_FILE_LIMIT = 64 * 1024
};

static const struct hermes_checksum checksum = {.size = 4, .hash_size = GRAPHENE_HASH_SIZE};

void graphene_armor_write(struct hermes_buffer *out, const char *kind, struct hermes_bytes object)
{
    AUTO_BUFFER struct hermes_buffer checked = {.secret = out->secret};
    size_t size = hermes_word_size(checksum, object.size);

    write_bytes(&checked, object);
    if (!hermes_write_space(&checked, checksum.size))
        out->failure = checked.failure;
    hermes_write_format(out, "graphene-%s-1:", kind);

    char *space = (char *)hermes_write_space(out, size);
    if (!space)
        return;
    hermes_word_encode(space, size, checksum, checked.data, object.size);
    space[size - 1] = '\n';
}

static bool accept_text(struct hermes_reader *text, const char *expected)
{
    size_t length = strlen(expected);

    if (text->rest.size < length || memcmp(text->rest.data, expected, length) != 0)
        return false;
    hermes_read_view(text, length);
    return true;
}

bool graphene_armor_skip(struct hermes_reader *text)
{
    for (bool comment = false; text->rest.size > 0;) {
        if (accept_text(text, "\n") || accept_text(text, "\r"))
            comment = false;
        else if (comment && !at_doubtful_line_end(text->rest))
            hermes_read_u8(text);
        else if (accept_text(text, "#"))
            comment = true;
        else if (!accept_text(text, " ") && !accept_text(text, "\t") && !accept_text(text, BYTE_ORDER_MARK) &&
                 !accept_text(text, NO_BREAK_SPACE))
            return true;
    }
    return false;
}

static hermes_status read_prefix(struct hermes_reader *text, const char *kind)
{
    char prefix[PREFIX_SIZE];

    snprintf(prefix, sizeof prefix, "graphene-%s-", kind);
    REQUIRE(graphene_armor_skip(text), HERMES_ERR_MALFORMED, "it holds no %s", kind);
    REQUIRE(!at_doubtful_line_end(text->rest), HERMES_ERR_MALFORMED, DOUBTFUL_LINE_END_ADVICE);
    REQUIRE(!memchr(text->rest.data, 0, MIN(text->rest.size, PREFIX_SIZE)), HERMES_ERR_MALFORMED,
            "it is binary or UTF-16; a Graphene %s is ASCII or UTF-8 text", kind);
    REQUIRE(accept_text(text, prefix), HERMES_ERR_MALFORMED, "not a Graphene %s, which starts with \"%s\"", kind,
            prefix);
    REQUIRE(accept_text(text, "1:"), HERMES_ERR_VERSION, "the %s is from a later release of Graphene", kind);
    return HERMES_OK;
}

hermes_status graphene_armor_read(struct hermes_buffer *object, const char *kind, struct hermes_reader *text)
{
    size_t length = 0;
    size_t size = 0;

    TRY(read_prefix(text, kind));
    while (length < text->rest.size && text->rest.data[length] > ' ' && text->rest.data[length] <= '~')
        length++;

    struct hermes_bytes word = hermes_read_view(text, length);
    uint8_t *space = hermes_write_space(object, length);
    REQUIRE_MEMORY(space);
    REQUIRE(hermes_word_decode(space, length, &size, checksum, word), HERMES_ERR_MALFORMED,
            "the %s is damaged, cut short or broken across lines", kind);
    hermes_buffer_truncate(object, object->size - length + size);
    return HERMES_OK;
}

hermes_status graphene_armor_parse(struct hermes_buffer *object, const char *kind, struct hermes_bytes text)
{
    struct hermes_reader in = hermes_reader_of(text);

    TRY(graphene_armor_read(object, kind, &in));
    REQUIRE(!graphene_armor_skip(&in), HERMES_ERR_MALFORMED, "one %s is expected, but more text follows it", kind);
    return HERMES_OK;
}

hermes_status graphene_armor_load(struct hermes_buffer *object, const char *kind, const char *path)
{
    AUTO_BUFFER struct hermes_buffer text = {.secret = true}; /* a record's path may name an identity by mistake */

    TRY(hermes_file_read(path, SINGLE_FILE_LIMIT, &text));
    TRY_IN(graphene_armor_parse(object, kind, hermes_buffer_bytes(&text)), "%s", path);
    return HERMES_OK;
}
