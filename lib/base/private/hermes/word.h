/* Bytes as one word that survives being copied by hand: base64url of an object and its checksum. */
#pragma once

#include <hermes/buffer.h>

/* The checksum is the start of the object's BLAKE2b hash. */
struct hermes_checksum {
    size_t size, hash_size;
    const char *key; /* of the hash; may be NULL */
};

/* The room that an object's word takes, with its terminator. */
size_t hermes_word_size(struct hermes_checksum checksum, size_t object_size);

/* The checksum is first written behind the object, which must have room for it. */
void hermes_word_encode(char *word, size_t capacity, struct hermes_checksum checksum, uint8_t *object, size_t size);

/* Passes over blank space. The capacity must hold the checksum too, which *size does not count. False if the word is
 * damaged or too long. */
bool hermes_word_decode(uint8_t *object, size_t capacity, size_t *size, struct hermes_checksum checksum,
                        struct hermes_bytes word);
