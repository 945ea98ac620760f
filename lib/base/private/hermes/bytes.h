/* Shorthand for byte views, for Hermes's own sources. */
#pragma once

#include <string.h>

#include <hermes/buffer.h>

#define NO_BYTES HERMES_BYTES(NULL, 0)
#define ARRAY_BYTES(array) HERMES_BYTES((array), sizeof(array))
#define TEXT_BYTES(text) HERMES_BYTES((text), strlen(text))

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"

/* Not in constant time. */
static inline bool same_bytes(struct hermes_bytes a, struct hermes_bytes b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline void write_bytes(struct hermes_buffer *out, struct hermes_bytes bytes)
{
    hermes_write(out, bytes.data, bytes.size);
}

/* The size of the mark that some editors put before UTF-8, or 0 if the text has none. */
static inline size_t byte_order_mark_size(struct hermes_bytes text)
{
    const size_t size = strlen(BYTE_ORDER_MARK);

    return text.size >= size && memcmp(text.data, BYTE_ORDER_MARK, size) == 0 ? size : 0;
}

#define DOUBTFUL_LINE_END_ADVICE \
    "a form feed, vertical tab or Unicode line separator is a line end only in some editors; use an ordinary one"

/* Whether the text starts with VT, FF, NEL, LS or PS. What follows one in a comment may or may not be meant as an
 * entry.
 */
static inline bool at_doubtful_line_end(struct hermes_bytes text)
{
    static const char *const ends[] = {"\v", "\f", "\xc2\x85", "\xe2\x80\xa8", "\xe2\x80\xa9"};

    for (size_t i = 0; i < sizeof ends / sizeof *ends; i++)
        if (text.size >= strlen(ends[i]) && memcmp(text.data, ends[i], strlen(ends[i])) == 0)
            return true;
    return false;
}
