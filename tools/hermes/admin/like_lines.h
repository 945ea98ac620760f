/* Lines about keys, in which those that differ only in their key are folded into one. */
#pragma once

#include <cluster/objects.h>

enum {
    LIKE_KEYS_NAMED = 5
};

struct like_line {
    char *likeness;
    char *text;                             /* as it was said of the first key */
    size_t more;                            /* keys of which the same was said */
    char named[LIKE_KEYS_NAMED][NAME_SIZE]; /* the first of those */
};

struct like_lines {
    size_t count;
    struct like_line *all;
};

/* Lines are alike if their likeness is the same but for the first "key NAME". The likeness is mostly the text itself.
 * `key` is NULL for a line that is about no key. */
HERMES_MUST_USE hermes_status like_lines_add(struct like_lines *lines, const char *key, const char *text,
                                             const char *likeness);

/* Adds the line "key NAME `what`". */
HERMES_MUST_USE hermes_status like_lines_say(struct like_lines *lines, const char *key, const char *what);
void like_lines_clear(struct like_lines *lines);

struct sequel {
    char text[100 + LIKE_KEYS_NAMED * (NAME_SIZE + 2)];
};

/* "The same goes for 2 more keys: a, b", for a line that has more. */
struct sequel like_line_sequel(const struct like_line *line);

/* Prints each line as a warning. */
void like_lines_warn(const struct like_lines *lines);
