/* Binary objects as one word of text: "graphene-KIND-1:" and base64url of the object and a checksum. */
#pragma once

#include "common.h"

enum {
    GRAPHENE_FILE_LIMIT = 16 * 1024 * 1024
};

/* Appends the word and a newline. */
void graphene_armor_write(struct hermes_buffer *out, const char *kind, struct hermes_bytes object);

/* Moves past blank space, byte order marks and comments from '#' to the end of the line. False at the end. */
bool graphene_armor_skip(struct hermes_reader *text);

/* Decodes the next word. The message of a failure never quotes the text, which may be secret. */
HERMES_MUST_USE hermes_status graphene_armor_read(struct hermes_buffer *object, const char *kind,
                                                  struct hermes_reader *text);

/* The same for text, or a file, that holds just one. */
HERMES_MUST_USE hermes_status graphene_armor_parse(struct hermes_buffer *object, const char *kind,
                                                   struct hermes_bytes text);
HERMES_MUST_USE hermes_status graphene_armor_load(struct hermes_buffer *object, const char *kind, const char *path);
