#include "hashes.h"

#include <endian.h>
#include <openssl/evp.h>
#include <string.h>
#include <strings.h>

#include <hermes/flow.h>

DEFINE_AUTO(EVP_MD_CTX, EVP_MD_CTX_free)

#define NIST_ARC "\x60\x86\x48\x01\x65\x03\x04\x02"

static const struct {
    size_t size;
    const char *oid;
    const char *names[4];
} known[HASH_ID_LIMIT] = {
    [HASH_SHA1] = {20, "\x2b\x0e\x03\x02\x1a", {"SHA1", "SHA-1", "SSL3-SHA1", "1.3.14.3.2.26"}},
    [HASH_SHA224] = {28, NIST_ARC "\x04", {"SHA2-224", "SHA-224", "SHA224", "2.16.840.1.101.3.4.2.4"}},
    [HASH_SHA256] = {32, NIST_ARC "\x01", {"SHA2-256", "SHA-256", "SHA256", "2.16.840.1.101.3.4.2.1"}},
    [HASH_SHA384] = {48, NIST_ARC "\x02", {"SHA2-384", "SHA-384", "SHA384", "2.16.840.1.101.3.4.2.2"}},
    [HASH_SHA512] = {64, NIST_ARC "\x03", {"SHA2-512", "SHA-512", "SHA512", "2.16.840.1.101.3.4.2.3"}},
    [HASH_SHA512_224] = {28, NIST_ARC "\x05", {"SHA2-512/224", "SHA-512/224", "SHA512-224", "2.16.840.1.101.3.4.2.5"}},
    [HASH_SHA512_256] = {32, NIST_ARC "\x06", {"SHA2-512/256", "SHA-512/256", "SHA512-256", "2.16.840.1.101.3.4.2.6"}},
    [HASH_SHA3_224] = {28, NIST_ARC "\x07", {"SHA3-224", "2.16.840.1.101.3.4.2.7"}},
    [HASH_SHA3_256] = {32, NIST_ARC "\x08", {"SHA3-256", "2.16.840.1.101.3.4.2.8"}},
    [HASH_SHA3_384] = {48, NIST_ARC "\x09", {"SHA3-384", "2.16.840.1.101.3.4.2.9"}},
    [HASH_SHA3_512] = {64, NIST_ARC "\x0a", {"SHA3-512", "2.16.840.1.101.3.4.2.10"}},
};

enum hash_id hash_named(const char *name)
{
    for (enum hash_id hash = HASH_SHA1; hash_size(hash) != 0; hash++)
        for (size_t i = 0; i < COUNT_OF(known[hash].names) && known[hash].names[i]; i++)
            if (strcasecmp(name, known[hash].names[i]) == 0)
                return hash;
    return HASH_NONE;
}

const char *hash_name(enum hash_id hash)
{
    return (unsigned)hash < HASH_ID_LIMIT ? known[hash].names[0] : NULL;
}

size_t hash_size(enum hash_id hash)
{
    return (unsigned)hash < HASH_ID_LIMIT ? known[hash].size : 0;
}

struct hermes_bytes hash_oid(enum hash_id hash)
{
    return HERMES_BYTES(known[hash].oid, strlen(known[hash].oid));
}

hermes_status hash_check(enum hash_id hash)
{
    REQUIRE(hash_size(hash) != 0, HERMES_ERR_INVALID, "hash %d is none of SHA-1, SHA-2 and SHA-3", hash);
    return HERMES_OK;
}

hermes_status hashes_get(const EVP_MD **out, struct hashes *hashes, enum hash_id hash)
{
    TRY(hash_check(hash));
    if (!atomic_load(&hashes->fetched[hash])) {
        EVP_MD *none = NULL;
        EVP_MD *fetched = EVP_MD_fetch(hashes->library, hash_name(hash), NULL);
        REQUIRE(fetched, HERMES_ERR_SYSTEM, "OpenSSL does not provide %s", hash_name(hash));
        if (!atomic_compare_exchange_strong(&hashes->fetched[hash], &none, fetched))
            EVP_MD_free(fetched);
    }
    *out = atomic_load(&hashes->fetched[hash]);
    return HERMES_OK;
}

void hashes_clear(struct hashes *hashes)
{
    for (size_t i = 0; i < HASH_ID_LIMIT; i++)
        EVP_MD_free(atomic_exchange(&hashes->fetched[i], NULL));
}

hermes_status hash_parts(uint8_t *digest, struct hashes *hashes, enum hash_id hash, const struct hermes_bytes *parts,
                         size_t count)
{
    const EVP_MD *algorithm;

    TRY(hashes_get(&algorithm, hashes, hash));
    AUTO(EVP_MD_CTX_free) EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool done = context && EVP_DigestInit_ex2(context, algorithm, NULL);
    for (size_t i = 0; i < count; i++)
        done = done && EVP_DigestUpdate(context, parts[i].data, parts[i].size);
    REQUIRE(done && EVP_DigestFinal_ex(context, digest, NULL), HERMES_ERR_SYSTEM, "OpenSSL failed to compute %s",
            EVP_MD_get0_name(algorithm));
    return HERMES_OK;
}

hermes_status mask_with_mgf1(uint8_t *data, size_t size, struct hermes_bytes seed, struct hashes *hashes,
                             enum hash_id hash)
{
    uint8_t mask[DIGEST_MAX_SIZE];
    size_t step = hash_size(hash);
    hermes_status status = hash_check(hash);

    for (size_t offset = 0; status == HERMES_OK && offset < size; offset += step) {
        uint32_t counter = htobe32((uint32_t)(offset / step));
        struct hermes_bytes parts[] = {seed, HERMES_BYTES(&counter, sizeof counter)};
        status = hash_parts(mask, hashes, hash, parts, COUNT_OF(parts));
        for (size_t i = 0; status == HERMES_OK && i < step && offset + i < size; i++)
            data[offset + i] ^= mask[i];
    }
    explicit_bzero(mask, sizeof mask);
    return status;
}
