/* From a file's bytes to text, and from a name to the form in which names are compared. */
#pragma once

#include "sheet/answers.h"

/* Appends the bytes as UTF-8. The encoding is a name that iconv knows, or NULL for UTF-8. */
HERMES_MUST_USE hermes_status text_decode(struct hermes_buffer *out, struct hermes_bytes bytes, const char *encoding);

/* Reads and decodes a CSV file. If it is not UTF-8 this asks, and records the answer. */
HERMES_MUST_USE hermes_status text_load(struct hermes_buffer *out, const char *path, struct answers *answers);

/* Without the differences of letter case and of Unicode's spellings. To be freed. NULL for text that is not UTF-8, or
 * too long for a name. */
char *text_fold(const char *text);

/* Whether the text folds to one of the words, which each end with a bar: "year|jahr|". */
bool text_is_one_of(const char *text, const char *words);
