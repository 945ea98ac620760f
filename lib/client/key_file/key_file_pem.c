/* Key files as users keep them. OpenSSL's PEM functions are of no use here: they do not say where a block lies, which
 * replacing it takes, and they leave copies outside secret memory. */
#include <client/key_file.h>

#include <sodium.h>
#include <string.h>

#include <hermes/file.h>
#include <hermes/flow.h>

enum {
    BYTES_PER_LINE = 48
};

static const char BEGIN[] = "-----BEGIN PRIVATE KEY-----";
static const char END[] = "-----END PRIVATE KEY-----";

/* A key file within some text. */
struct block {
    const uint8_t *start; /* of its BEGIN line; NULL if there is none */
    const uint8_t *end;   /* after the last dash of its END line */
    struct hermes_buffer der;
};

static void block_free(struct block *block)
{
    hermes_buffer_free(&block->der);
}

static const uint8_t *find_text(const uint8_t *from, const uint8_t *to, const char *text)
{
    return from == to ? NULL : memmem(from, (size_t)(to - from), text, strlen(text));
}

static hermes_status decode_base64(struct hermes_buffer *out, const uint8_t *from, const uint8_t *to)
{
    size_t length = (size_t)(to - from);
    uint8_t *space = hermes_write_space(out, length + 1);
    size_t size = 0;

    TRY(hermes_buffer_status(out));
    REQUIRE(sodium_base642bin(space, length, (const char *)from, length, " \t\r\n", &size, NULL,
                              sodium_base64_VARIANT_ORIGINAL) == 0,
            HERMES_ERR_MALFORMED, "the key file is damaged: its PRIVATE KEY block is not valid base64");
    hermes_buffer_truncate(out, size);
    return HERMES_OK;
}

/* Passes over ordinary keys, which Postfix allows in the same file. */
static hermes_status find_block(struct block *found, struct hermes_bytes text)
{
    const uint8_t *limit = text.data + text.size;

    for (const uint8_t *at = text.data; (at = find_text(at, limit, BEGIN)) != NULL; at += strlen(BEGIN)) {
        AUTO_BUFFER struct hermes_buffer der = {.secret = true};
        const uint8_t *footer = find_text(at + strlen(BEGIN), limit, END);

        REQUIRE(footer, HERMES_ERR_MALFORMED, "the key file is cut short: it lacks the line %s", END);
        TRY(decode_base64(&der, at + strlen(BEGIN), footer));
        if (!key_file_recognize(hermes_buffer_bytes(&der)))
            continue;
        REQUIRE(!found->start, HERMES_ERR_MALFORMED, "it holds two Hermes keys; give each a file of its own");
        *found = (struct block){.start = at, .end = footer + strlen(END), .der = der};
        der = (struct hermes_buffer){0};
    }
    if (found->start)
        return HERMES_OK;
    REQUIRE(!find_text(text.data, limit, "PRIVATE KEY-----"), HERMES_ERR_MALFORMED,
            "this is an ordinary private key, not a Hermes key file; `hermes split` and `hermes grant` make one of it");
    return FAIL(HERMES_ERR_MALFORMED, "not a Hermes key file: it has no line %s in ASCII or UTF-8", BEGIN);
}

hermes_status key_file_parse(struct key_file **out, struct hermes_bytes contents)
{
    CLEANUP(block_free) struct block block = {0};

    REQUIRE(contents.size > 0, HERMES_ERR_MALFORMED, "the key file is empty");
    if (key_file_recognize(contents))
        return key_file_decode(out, contents);
    TRY(find_block(&block, contents));
    return key_file_decode(out, hermes_buffer_bytes(&block.der));
}

hermes_status key_file_read(struct key_file **out, const char *path)
{
    AUTO_BUFFER struct hermes_buffer contents = {.secret = true};

    TRY(hermes_file_read(path, KEY_FILE_MAX_SIZE, &contents));
    TRY_IN(key_file_parse(out, hermes_buffer_bytes(&contents)), "%s", path);
    return HERMES_OK;
}

/* Ends with the last dash. */
static hermes_status write_block(struct hermes_buffer *out, const struct key_file *file, const char *newline)
{
    AUTO_BUFFER struct hermes_buffer der = {.secret = true};
    char line[sodium_base64_ENCODED_LEN(BYTES_PER_LINE, sodium_base64_VARIANT_ORIGINAL)];

    TRY(key_file_encode(&der, file));
    hermes_write_format(out, "%s%s", BEGIN, newline);
    for (size_t done = 0; done < der.size; done += BYTES_PER_LINE) {
        size_t size = der.size - done < BYTES_PER_LINE ? der.size - done : BYTES_PER_LINE;

        sodium_bin2base64(line, sizeof line, der.data + done, size, sodium_base64_VARIANT_ORIGINAL);
        hermes_write(out, line, strlen(line));
        hermes_write(out, newline, strlen(newline));
    }
    sodium_memzero(line, sizeof line);
    hermes_write(out, END, strlen(END));
    return hermes_buffer_status(out);
}

hermes_status key_file_encode_pem(struct hermes_buffer *out, const struct key_file *file)
{
    TRY(write_block(out, file, "\n"));
    hermes_write_u8(out, '\n');
    return hermes_buffer_status(out);
}

hermes_status key_file_substitute(struct hermes_buffer *out, struct hermes_bytes contents, const struct key_file *file)
{
    CLEANUP(block_free) struct block block = {0};

    if (key_file_recognize(contents))
        return key_file_encode(out, file);
    TRY(find_block(&block, contents));
    hermes_write(out, contents.data, (size_t)(block.start - contents.data));
    TRY(write_block(out, file, find_text(block.start, block.end, "\r\n") ? "\r\n" : "\n"));
    hermes_write(out, block.end, (size_t)(contents.data + contents.size - block.end));
    return hermes_buffer_status(out);
}
