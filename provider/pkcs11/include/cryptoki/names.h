/* The names by which programs find the token and its keys. They stand in users' URIs, so they never change. */
#pragma once

#include <limits.h>
#include <stdbool.h>

#include <hermes/buffer.h>

#define TOKEN_LABEL "Hermes"
#define TOKEN_KEYS_VARIABLE "HERMES_KEYS"
#define TOKEN_LOG_VARIABLE "HERMES_LOG"
#define TOKEN_USUAL_FOLDER "/etc/hermes"

struct key_names {
    char label[NAME_MAX + 1];   /* NAME, of NAME.key */
    char certificate[PATH_MAX]; /* the path of NAME.crt */
    bool is_alias;              /* it is a link to another key file in its folder, whose names these are */
};

/* Whether a file of this name in a folder is offered as a key. */
bool is_key_file_name(const char *name);

/* The file need not exist. */
HERMES_MUST_USE hermes_status key_names_of(struct key_names *out, const char *path);

/* Appends the private key's URI, as RFC 7512 has it. */
void key_names_write_uri(struct hermes_buffer *out, const struct key_names *names);
