/* The first byte says what follows: a whole file, the fields of one, or a node's member list for the stored sample. */
#include <sodium.h>

#include <hermes/flow.h>

#include "fuzz.h"
#include "key_file/membership.h"

static void expect(bool condition)
{
    if (!condition)
        abort();
}

static void read_file(struct hermes_bytes contents)
{
    AUTO(key_file_free) struct key_file *file = NULL;
    AUTO(key_file_free) struct key_file *again = NULL;
    AUTO_BUFFER struct hermes_buffer rewritten = {0};
    struct hermes_address addresses[MEMBER_ADDRESSES_MAX];

    if (key_file_parse(&file, contents) != HERMES_OK)
        return;
    for (size_t i = 0; i < file->membership.roster->count; i++)
        member_addresses(addresses, &file->membership.roster->members[i], file);
    expect(key_file_substitute(&rewritten, contents, file) == HERMES_OK);
    expect(key_file_parse(&again, hermes_buffer_bytes(&rewritten)) == HERMES_OK);
    expect(membership_equal(&file->membership, &again->membership));
}

/* Supplies the lengths and the checksum, which a fuzzer cannot guess. */
static void read_fields(struct hermes_bytes fields)
{
    static const char ALGORITHM[] = "\x02\x01\x00\x30\x0d\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x01\x01\x05\x00\x04\x82";
    static const char MAGIC[] = "hermes key file";
    AUTO_BUFFER struct hermes_buffer der = {0};
    size_t covered = sizeof MAGIC + fields.size;
    uint8_t checksum[HASH_SIZE];

    hermes_write_u16(&der, 0x3082);
    hermes_write_u16(&der, (uint16_t)(sizeof ALGORITHM + 1 + covered + sizeof checksum));
    hermes_write(&der, ALGORITHM, sizeof ALGORITHM - 1);
    hermes_write_u16(&der, (uint16_t)(covered + sizeof checksum));
    hermes_write(&der, MAGIC, sizeof MAGIC);
    hermes_write(&der, fields.data, fields.size);
    crypto_generichash(checksum, sizeof checksum, der.data + der.size - covered, covered, NULL, 0);
    hermes_write(&der, checksum, sizeof checksum);
    read_file(hermes_buffer_bytes(&der));
}

static void read_members(struct hermes_bytes reply)
{
    static struct key_file *sample;
    CLEANUP(membership_release) struct membership offer = {0};

    expect(sample || key_file_read(&sample, TESTS_DIR "/samples/key-file-1.pem") == HERMES_OK);
    if (membership_verify(&offer, &sample->membership, &sample->root, reply) != HERMES_OK)
        return;

    CLEANUP(membership_release) struct membership merged = membership_keep(&sample->membership);
    membership_merge(&merged, &offer);
    expect(stamp_compare(&merged.roster->envelope.stamp, &sample->membership.roster->envelope.stamp) >= 0);
    expect(key_id_equal(&merged.roster->key_id, &sample->membership.roster->key_id));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static void (*const READERS[])(struct hermes_bytes) = {read_file, read_fields, read_members};

    expect(sodium_init() >= 0);
    if (size > 0)
        READERS[data[0] % COUNT_OF(READERS)](HERMES_BYTES(data + 1, size - 1));
    return 0;
}
