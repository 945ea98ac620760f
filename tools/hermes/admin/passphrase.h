/* A passphrase, from a file or the terminal. It is read at its first use and then remembered. */
#pragma once

#include <hermes/buffer.h>

enum {
    SECRET_TEXT_LIMIT = 4096
};

/* Fill in all but the text. */
struct passphrase {
    const char *file;   /* NULL to ask on the terminal */
    const char *option; /* that names the file, for messages */
    const char *purpose;
    char *text;       /* in secret memory; NULL until it is read */
    bool is_required; /* the command has no --no-passphrase */
};

HERMES_MUST_USE hermes_status passphrase_read(struct passphrase *passphrase);

/* For a new secret: asks twice, and refuses an empty one. */
HERMES_MUST_USE hermes_status passphrase_choose(struct passphrase *passphrase);

void passphrase_clear(struct passphrase *passphrase);

/* Reads a small text file that holds a secret into a secret buffer, without the mark that Windows editors put first. */
HERMES_MUST_USE hermes_status secret_text_read(struct hermes_buffer *out, const char *path);
