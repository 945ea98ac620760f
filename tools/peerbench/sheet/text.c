#include "sheet/text.h"

#include <errno.h>
#include <iconv.h>
#include <string.h>
#include <utf8proc.h>

#include <hermes/file.h>

#include "sheet/sheet.h"

enum {
    CHUNK_SIZE = 16 * 1024,
    LONGEST_NAME = 256
};

hermes_status text_decode(struct hermes_buffer *out, struct hermes_bytes bytes, const char *encoding)
{
    const char *name = encoding ? encoding : "UTF-8";
    iconv_t converter = iconv_open("UTF-8", name);
    char *rest = (char *)bytes.data;
    bool valid = true;

    REQUIRE((intptr_t)converter != -1, HERMES_ERR_INVALID, "\"%s\" is not an encoding that 'iconv --list' names", name);
    while (valid && bytes.size > 0) {
        char chunk[CHUNK_SIZE];
        char *end = chunk;
        size_t room = sizeof chunk;
        valid = iconv(converter, &rest, &bytes.size, &end, &room) != (size_t)-1 || errno == E2BIG;
        valid = valid && !memchr(chunk, 0, sizeof chunk - room);
        hermes_write(out, chunk, sizeof chunk - room);
    }
    iconv_close(converter);
    REQUIRE(valid, HERMES_ERR_MALFORMED, "this is not CSV in %s", name);
    return hermes_buffer_status(out);
}

hermes_status text_load(struct hermes_buffer *out, const char *path, struct answers *answers)
{
    static const struct choice encodings[] = {{"Excel's \"CSV\" in Western languages", "--encoding windows-1252"},
                                              {"the same in Central Europe", "--encoding windows-1250"},
                                              {"Excel's \"Unicode Text\"", "--encoding utf-16"}};
    AUTO_BUFFER struct hermes_buffer file = {0};
    size_t chosen;

    TRY(hermes_file_read(path, SHEET_MAX_SIZE, &file));
    hermes_status status = text_decode(out, hermes_buffer_bytes(&file), answers->encoding);
    if (status == HERMES_ERR_MALFORMED && !answers->encoding) {
        TRY_IN(answers_ask(answers, encodings, COUNT_OF(encodings), &chosen,
                           "this is not CSV in UTF-8. Save it as \"CSV UTF-8\", or say: which encoding has it?"),
               "%s", path);
        answers->encoding = strchr(encodings[chosen].option, ' ') + 1;
        hermes_buffer_free(out);
        status = text_decode(out, hermes_buffer_bytes(&file), answers->encoding);
    }
    TRY_IN(status, "%s", path);
    return HERMES_OK;
}

char *text_fold(const char *text)
{
    utf8proc_uint8_t *folded = NULL;

    if (strnlen(text, LONGEST_NAME) < LONGEST_NAME)
        utf8proc_map((const utf8proc_uint8_t *)text, 0, &folded,
                     UTF8PROC_NULLTERM | UTF8PROC_STABLE | UTF8PROC_COMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD |
                         UTF8PROC_IGNORE | UTF8PROC_STRIPCC | UTF8PROC_LUMP);
    return (char *)folded;
}

bool text_is_one_of(const char *text, const char *words)
{
    AUTO_FREE char *folded = text_fold(text);

    for (size_t length; folded && *words; words += length + 1) {
        length = strcspn(words, "|");
        if (strlen(folded) == length && memcmp(folded, words, length) == 0)
            return true;
    }
    return false;
}
