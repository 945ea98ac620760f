/* The public files of an admin folder. Each is magic | format | fields | checksum. */
#include "admin/formats.h"

#include <sodium.h>

#include <hermes/array.h>
#include <hermes/flow.h>

#include "admin/records.h"

enum {
    KEY_COPY_FORMAT = 1,
    UNENDORSED_FORMAT = 1,
    RECORDS_FORMAT = 2
};

#define RECORDS_MAGIC "hermes cluster\n"
#define KEY_COPY_MAGIC "hermes key copy\n"

static void begin_file(struct hermes_buffer *out, const char *magic, uint8_t format)
{
    hermes_write(out, magic, strlen(magic));
    hermes_write_u8(out, format);
}

static hermes_status end_file(struct hermes_buffer *out)
{
    uint8_t *checksum = hermes_write_space(out, HASH_SIZE);

    TRY(hermes_buffer_status(out));
    crypto_generichash(checksum, HASH_SIZE, out->data, out->size - HASH_SIZE, NULL, 0);
    return HERMES_OK;
}

static hermes_status open_file(struct hermes_reader *fields, const char *magic, uint8_t latest,
                               struct hermes_bytes file)
{
    size_t head = strlen(magic) + 1;
    uint8_t checksum[HASH_SIZE];

    REQUIRE(file.size >= head + HASH_SIZE && memcmp(file.data, magic, strlen(magic)) == 0, HERMES_ERR_MALFORMED,
            "it is damaged, or not a file that hermes wrote");
    REQUIRE(file.data[head - 1] >= 1 && file.data[head - 1] <= latest, HERMES_ERR_VERSION,
            "it has format %u, which needs a later release", file.data[head - 1]);
    crypto_generichash(checksum, sizeof checksum, file.data, file.size - HASH_SIZE, NULL, 0);
    REQUIRE(memcmp(checksum, file.data + file.size - HASH_SIZE, HASH_SIZE) == 0, HERMES_ERR_MALFORMED,
            "it is damaged or cut short");
    *fields = hermes_reader_of(HERMES_BYTES(file.data + head, file.size - head - HASH_SIZE));
    return HERMES_OK;
}

hermes_status key_copy_encode(struct hermes_buffer *out, const struct bundle *copy)
{
    begin_file(out, KEY_COPY_MAGIC, KEY_COPY_FORMAT);
    hermes_write_field32(out, copy->roster);
    hermes_write_field32(out, copy->policy);
    return end_file(out);
}

hermes_status key_copy_decode(struct bundle *out, struct hermes_bytes encoded)
{
    struct hermes_reader in;

    TRY(open_file(&in, KEY_COPY_MAGIC, KEY_COPY_FORMAT, encoded));
    *out = (struct bundle){0};
    out->roster = hermes_read_field32(&in);
    out->policy = hermes_read_field32(&in);
    return hermes_reader_end(&in, "the copy of the key");
}

hermes_status records_encode(struct hermes_buffer *out, const struct records *records)
{
    begin_file(out, RECORDS_MAGIC, RECORDS_FORMAT);
    hermes_write(out, &records->root, sizeof records->root);
    hermes_write_field32(out, records->admins ? records->admins->envelope.encoded : (struct hermes_bytes){0});

    hermes_write_u32(out, (uint32_t)records->node_count);
    for (size_t i = 0; i < records->node_count; i++) {
        const struct recorded_node *node = &records->nodes[i];
        hermes_write_text(out, node->member.name);
        hermes_write(out, &node->member.identity, sizeof node->member.identity);
        hermes_write_text(out, node->member.addresses);
        hermes_write_u8(out, node->former);
        hermes_write_u64(out, node->seen);
        hermes_write(out, &node->seen_in, sizeof node->seen_in);
    }
    hermes_write_u32(out, (uint32_t)records->leftover_count);
    for (size_t i = 0; i < records->leftover_count; i++) {
        const struct leftover *leftover = &records->leftovers[i];
        hermes_write(out, &leftover->node, sizeof leftover->node);
        hermes_write(out, &leftover->key_id, sizeof leftover->key_id);
        hermes_write_u64(out, leftover->roster_version);
        hermes_write_u8(out, (uint8_t)leftover->threshold);
    }
    hermes_write_u32(out, (uint32_t)records->withdrawal_count);
    for (size_t i = 0; i < records->withdrawal_count; i++) {
        hermes_write_u8(out, records->withdrawals[i].kind);
        hermes_write_text(out, records->withdrawals[i].name);
    }

    /* A former node loses its endorsement, or changing one byte would bring it back. */
    hermes_write_u8(out, records->admins_published);
    for (size_t i = 0; i < records->node_count; i++)
        if (!records->nodes[i].former)
            hermes_write(out, records->nodes[i].endorsement, SIGNATURE_SIZE);
    return end_file(out);
}

static hermes_status read_nodes(struct records *records, struct hermes_reader *in)
{
    for (uint32_t left = hermes_read_u32(in); left > 0 && !in->failed; left--) {
        struct recorded_node *node = ARRAY_APPEND(records->nodes, records->node_count);
        REQUIRE_MEMORY(node);
        hermes_read_text(in, node->member.name, sizeof node->member.name);
        hermes_read(in, &node->member.identity, sizeof node->member.identity);
        hermes_read_text(in, node->member.addresses, sizeof node->member.addresses);
        hermes_text_sanitize(node->member.addresses);
        node->former = hermes_read_bool(in);
        node->seen = hermes_read_u64(in);
        hermes_read(in, &node->seen_in, sizeof node->seen_in);
        TRY(name_check("node", node->member.name));
    }
    return HERMES_OK;
}

static hermes_status read_leftovers(struct records *records, struct hermes_reader *in)
{
    for (uint32_t left = hermes_read_u32(in); left > 0 && !in->failed; left--) {
        struct leftover *leftover = ARRAY_APPEND(records->leftovers, records->leftover_count);
        REQUIRE_MEMORY(leftover);
        hermes_read(in, &leftover->node, sizeof leftover->node);
        hermes_read(in, &leftover->key_id, sizeof leftover->key_id);
        leftover->roster_version = hermes_read_u64(in);
        leftover->threshold = hermes_read_u8(in);
        REQUIRE(records_node_with(records, &leftover->node), HERMES_ERR_MALFORMED, "it mentions an unknown node");
    }
    return HERMES_OK;
}

static hermes_status read_withdrawals(struct records *records, struct hermes_reader *in)
{
    for (uint32_t left = hermes_read_u32(in); left > 0 && !in->failed; left--) {
        struct withdrawal *withdrawal = ARRAY_APPEND(records->withdrawals, records->withdrawal_count);
        REQUIRE_MEMORY(withdrawal);
        withdrawal->kind = hermes_read_u8(in);
        hermes_read_text(in, withdrawal->name, sizeof withdrawal->name);
    }
    return HERMES_OK;
}

hermes_status records_decode(struct records *out, struct hermes_bytes encoded)
{
    struct hermes_reader in;

    *out = (struct records){0};
    TRY(open_file(&in, RECORDS_MAGIC, RECORDS_FORMAT, encoded));
    hermes_read(&in, &out->root, sizeof out->root);
    struct hermes_bytes admins = hermes_read_field32(&in);
    if (admins.size > 0)
        TRY(admins_parse(&out->admins, &out->root, admins));
    TRY(read_nodes(out, &in));
    TRY(read_leftovers(out, &in));
    TRY(read_withdrawals(out, &in));

    bool unendorsed = encoded.data[strlen(RECORDS_MAGIC)] == UNENDORSED_FORMAT;
    out->admins_published = unendorsed ? out->node_count > 0 : hermes_read_bool(&in);
    for (size_t i = 0; !unendorsed && i < out->node_count; i++)
        if (!out->nodes[i].former)
            hermes_read(&in, out->nodes[i].endorsement, SIGNATURE_SIZE);
    return hermes_reader_end(&in, "the file");
}
