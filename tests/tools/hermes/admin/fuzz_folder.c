/* The files of an admin folder, and a grant's terms. The first byte chooses the parser. Checksums are added here, or
 * the fuzzer would never get past them. */
#include <sodium.h>
#include <string.h>

#include "admin/formats.h"
#include "admin/terms.h"
#include "fuzz.h"

enum {
    VAULT_CHECKSUM_SIZE = 16,
    VAULT_TEXT_SIZE = 2048
};

static struct hermes_bytes with_checksum(struct hermes_buffer *out, struct hermes_bytes body, size_t size)
{
    hermes_write(out, body.data, body.size);
    uint8_t *checksum = hermes_write_space(out, size);
    if (!checksum)
        abort();
    crypto_generichash(checksum, size, body.data, body.size, NULL, 0);
    return hermes_buffer_bytes(out);
}

static void fuzz_records(struct hermes_bytes body)
{
    AUTO_BUFFER struct hermes_buffer file = {0};
    AUTO_BUFFER struct hermes_buffer again = {0};
    CLEANUP(records_clear) struct records records = {0};

    if (records_decode(&records, with_checksum(&file, body, HASH_SIZE)) != HERMES_OK)
        return;
    const size_t format_at = strlen("hermes cluster\n");
    if (records_encode(&again, &records) != HERMES_OK ||
        (again.data[format_at] == file.data[format_at] && again.size != file.size))
        abort();
    records_prune(&records);
}

static void fuzz_key_copy(struct hermes_bytes body)
{
    AUTO_BUFFER struct hermes_buffer file = {0};
    AUTO_BUFFER struct hermes_buffer again = {0};
    struct bundle copy;

    if (key_copy_decode(&copy, with_checksum(&file, body, HASH_SIZE)) != HERMES_OK)
        return;
    if (key_copy_encode(&again, &copy) != HERMES_OK || again.size != file.size ||
        memcmp(again.data, file.data, file.size) != 0)
        abort();
}

static void fuzz_vault_text(struct hermes_bytes text)
{
    AUTO_SECRET struct vault *vault = NULL;
    AUTO_SECRET struct secret_identity *identity = NULL;

    if (vault_parse(&vault, text) == HERMES_OK && vault->passes == 0)
        IGNORE(vault_unlock(&identity, vault, &(struct passphrase){.purpose = "fuzzing"}));
}

static void fuzz_vault_body(struct hermes_bytes body)
{
    AUTO_BUFFER struct hermes_buffer file = {0};
    char text[VAULT_TEXT_SIZE] = "hermes-secret.";

    if (body.size > sizeof text / 2)
        return;
    with_checksum(&file, body, VAULT_CHECKSUM_SIZE);
    sodium_bin2base64(text + strlen(text), sizeof text - strlen(text), file.data, file.size,
                      sodium_base64_VARIANT_URLSAFE_NO_PADDING);
    fuzz_vault_text(HERMES_BYTES(text, strlen(text)));
}

static void fuzz_terms(struct hermes_bytes bytes)
{
    AUTO_FREE char *text = strndup((const char *)bytes.data, bytes.size);
    AUTO_BUFFER struct hermes_buffer description = {0};
    struct grant grant = {0};

    IGNORE(terms_parse_permissions(&grant, text));
    IGNORE(terms_parse_expiry(&grant, text));
    if (terms_parse_networks(&grant, text) != HERMES_OK)
        grant.network_count = 0;
    grant_describe(&description, &grant);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static void (*const targets[])(struct hermes_bytes) = {fuzz_records, fuzz_key_copy, fuzz_vault_text,
                                                           fuzz_vault_body, fuzz_terms};

    if (size > 0 && sodium_init() >= 0)
        targets[data[0] % COUNT_OF(targets)](HERMES_BYTES(data + 1, size - 1));
    return 0;
}
