#include <hermes/word.h>

#include <sodium.h>
#include <string.h>

enum {
    VARIANT = sodium_base64_VARIANT_URLSAFE_NO_PADDING
};

static void hash(uint8_t out[crypto_generichash_BYTES_MAX], struct hermes_checksum checksum, const uint8_t *object,
                 size_t size)
{
    crypto_generichash(out, checksum.hash_size, object, size, (const uint8_t *)checksum.key,
                       checksum.key ? strlen(checksum.key) : 0);
}

size_t hermes_word_size(struct hermes_checksum checksum, size_t object_size)
{
    return sodium_base64_encoded_len(object_size + checksum.size, VARIANT);
}

void hermes_word_encode(char *word, size_t capacity, struct hermes_checksum checksum, uint8_t *object, size_t size)
{
    uint8_t sum[crypto_generichash_BYTES_MAX];

    hash(sum, checksum, object, size);
    memcpy(object + size, sum, checksum.size);
    sodium_bin2base64(word, capacity, object, size + checksum.size, VARIANT);
}

bool hermes_word_decode(uint8_t *object, size_t capacity, size_t *size, struct hermes_checksum checksum,
                        struct hermes_bytes word)
{
    uint8_t sum[crypto_generichash_BYTES_MAX];
    size_t decoded = 0;

    if (word.size == 0 ||
        sodium_base642bin(object, capacity, (const char *)word.data, word.size, " \t\r\n", &decoded, NULL, VARIANT) !=
            0 ||
        decoded < checksum.size)
        return false;
    *size = decoded - checksum.size;
    hash(sum, checksum, object, *size);
    return sodium_memcmp(sum, object + *size, checksum.size) == 0;
}
