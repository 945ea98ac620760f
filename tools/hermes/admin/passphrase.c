#include "admin/passphrase.h"

#include <fcntl.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <string.h>

#include <hermes/bytes.h>
#include <hermes/cli.h>
#include <hermes/file.h>
#include <hermes/flow.h>

enum {
    PASSPHRASE_SIZE = 1024,
    PROMPT_SIZE = 128
};

static bool terminal_available(void)
{
    AUTO_CLOSE int terminal = open("/dev/tty", O_RDWR | O_CLOEXEC);

    return terminal >= 0;
}

hermes_status secret_text_read(struct hermes_buffer *out, const char *path)
{
    TRY(hermes_file_read(path, SECRET_TEXT_LIMIT, out));
    cli_warn_if_exposed(path);
    hermes_buffer_consume(out, byte_order_mark_size(hermes_buffer_bytes(out)));
    REQUIRE(out->size == 0 || !memchr(out->data, 0, out->size), HERMES_ERR_MALFORMED,
            "%s is not plain text; save it as UTF-8", path);
    return HERMES_OK;
}

static hermes_status read_first_line(char *text, const char *path)
{
    AUTO_BUFFER struct hermes_buffer contents = {.secret = true};

    TRY(secret_text_read(&contents, path));
    hermes_write_u8(&contents, 0);
    TRY(hermes_buffer_status(&contents));

    size_t length = strcspn((const char *)contents.data, "\r\n");
    REQUIRE(length > 0, HERMES_ERR_INVALID, "the first line of %s is empty; put the passphrase there", path);
    REQUIRE(length < PASSPHRASE_SIZE, HERMES_ERR_LIMIT, "a passphrase has at most %d bytes", PASSPHRASE_SIZE - 1);
    memcpy(text, contents.data, length);
    if (strchr(" \t", text[length - 1]))
        cli_warn("the first line of %s ends in white space, which counts as part of the passphrase", path);
    return HERMES_OK;
}

static hermes_status ask(char *text, const struct passphrase *passphrase, bool is_new)
{
    char prompt[PROMPT_SIZE];

    REQUIRE(terminal_available(), HERMES_ERR_INVALID,
            "%s needs a passphrase, and there is no terminal to ask on; give %s FILE%s", passphrase->purpose,
            passphrase->option, is_new && !passphrase->is_required ? ", or --no-passphrase" : "");
    snprintf(prompt, sizeof prompt, "%s for %s: ", is_new ? "New passphrase" : "Passphrase", passphrase->purpose);
    REQUIRE(EVP_read_pw_string_min(text, 1, PASSPHRASE_SIZE - 1, prompt, is_new) == 0, HERMES_ERR_INVALID,
            is_new ? "the passphrase was empty, or not the same both times" : "no passphrase was given");
    return HERMES_OK;
}

static hermes_status obtain(struct passphrase *passphrase, bool is_new)
{
    if (passphrase->text)
        return HERMES_OK;

    AUTO_SECRET char *text = hermes_secret_alloc(PASSPHRASE_SIZE);
    REQUIRE_MEMORY(text);
    TRY(passphrase->file ? read_first_line(text, passphrase->file) : ask(text, passphrase, is_new));
    passphrase->text = TAKE(text);
    return HERMES_OK;
}

hermes_status passphrase_read(struct passphrase *passphrase)
{
    return obtain(passphrase, false);
}

hermes_status passphrase_choose(struct passphrase *passphrase)
{
    return obtain(passphrase, true);
}

void passphrase_clear(struct passphrase *passphrase)
{
    hermes_secret_free(TAKE(passphrase->text));
}
