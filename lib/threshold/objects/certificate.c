#include <threshold/certificate.h>

#include <sodium.h>
#include <string.h>

#include <hermes/flow.h>

#include "wire.h"

enum {
    CERTIFICATE_FORMAT = 1,
    HEADER_MAX_SIZE = 192
};

#define ACK_LABEL "hermes/1 ack"

int sharing_id_compare(const struct sharing_id *a, const struct sharing_id *b)
{
    if (a->roster_version != b->roster_version)
        return a->roster_version < b->roster_version ? -1 : 1;
    if (a->epoch != b->epoch)
        return a->epoch < b->epoch ? -1 : 1;
    return memcmp(a->hash, b->hash, sizeof a->hash);
}

void sharing_id_write(struct hermes_buffer *out, const struct sharing_id *id)
{
    hermes_write_u64(out, id->roster_version);
    hermes_write_u64(out, id->epoch);
    hermes_write(out, id->hash, sizeof id->hash);
}

struct sharing_id sharing_id_read(struct hermes_reader *in)
{
    struct sharing_id id;

    id.roster_version = hermes_read_u64(in);
    id.epoch = hermes_read_u64(in);
    hermes_read(in, id.hash, sizeof id.hash);
    return id;
}

struct header header_of_split(const struct roster *roster, uint64_t unix_time)
{
    struct header header = {.key_id = roster->key_id,
                            .roster = roster->envelope.stamp,
                            .receivers = roster_indices(roster),
                            .unix_time = unix_time};

    randombytes_buf(header.nonce, sizeof header.nonce);
    return header;
}

void header_write(struct hermes_buffer *out, const struct header *header)
{
    key_id_write(out, &header->key_id);
    stamp_write(out, &header->roster);
    sharing_id_write(out, &header->parent);
    hermes_write_u32(out, header->dealers);
    hermes_write_u32(out, header->receivers);
    hermes_write_u8(out, (uint8_t)header->coordinator);
    hermes_write_u64(out, header->unix_time);
    hermes_write(out, header->nonce, sizeof header->nonce);
}

struct header header_read(struct hermes_reader *in)
{
    struct header header;

    header.key_id = key_id_read(in);
    header.roster = stamp_read(in);
    header.parent = sharing_id_read(in);
    header.dealers = hermes_read_u32(in);
    header.receivers = hermes_read_u32(in);
    header.coordinator = hermes_read_u8(in);
    header.unix_time = hermes_read_u64(in);
    hermes_read(in, header.nonce, sizeof header.nonce);
    return header;
}

struct sharing_id header_id(const struct header *header)
{
    static const char label[] = "hermes/1 sharing";
    uint8_t room[HEADER_MAX_SIZE]; /* never outgrown, so this cannot fail */
    struct hermes_buffer encoded = {.data = room, .capacity = sizeof room};
    struct sharing_id id = {.roster_version = header->roster.version,
                            .epoch = header->dealers ? header->parent.epoch + 1 : 0};

    hermes_write(&encoded, label, sizeof label);
    header_write(&encoded, header);
    crypto_generichash(id.hash, sizeof id.hash, encoded.data, encoded.size, NULL, 0);
    return id;
}

void ack_write(struct hermes_buffer *out, const struct ack *ack)
{
    hermes_write_u8(out, (uint8_t)ack->index);
    hermes_write(out, ack->signature, sizeof ack->signature);
    hermes_write_field16(out, ack->value);
}

struct ack ack_read(struct hermes_reader *in)
{
    struct ack ack;

    ack.index = hermes_read_u8(in);
    hermes_read(in, ack.signature, sizeof ack.signature);
    ack.value = hermes_read_field16(in);
    return ack;
}

void ack_sign(struct ack *ack, const struct sharing_id *sharing, const struct secret_identity *member)
{
    uint8_t index = (uint8_t)ack->index;
    const struct hermes_bytes parts[] = {{sharing->hash, HASH_SIZE}, {&index, 1}, ack->value};

    identity_sign(ack->signature, member, ACK_LABEL, parts, COUNT_OF(parts));
}

hermes_status ack_verify(const struct ack *ack, const struct sharing_id *sharing, const struct roster *roster)
{
    const struct member *member = roster_at(roster, ack->index);
    uint8_t index = (uint8_t)ack->index;
    const struct hermes_bytes parts[] = {{sharing->hash, HASH_SIZE}, {&index, 1}, ack->value};

    REQUIRE(member, HERMES_ERR_VERIFY, "an ack comes from index %u, which is no member", ack->index);
    REQUIRE(ack->value.size == roster->params.size &&
                signature_valid(ack->signature, &member->identity.signing, ACK_LABEL, parts, COUNT_OF(parts)),
            HERMES_ERR_VERIFY, "the ack of %s is not signed by it", member->name);
    return HERMES_OK;
}

hermes_status certificate_build(struct certificate **out, const struct header *header, const struct ack *acks,
                                size_t count)
{
    AUTO_BUFFER struct hermes_buffer encoded = {0};

    REQUIRE(count <= INDEX_MAX, HERMES_ERR_LIMIT, "a certificate has at most %d acks", INDEX_MAX);
    hermes_write_u8(&encoded, CERTIFICATE_FORMAT);
    header_write(&encoded, header);
    hermes_write_u8(&encoded, (uint8_t)count);
    for (unsigned index = 1; index <= INDEX_MAX; index++)
        for (size_t i = 0; i < count; i++)
            if (acks[i].index == index)
                ack_write(&encoded, &acks[i]);
    TRY(hermes_buffer_status(&encoded));
    return certificate_parse(out, hermes_buffer_bytes(&encoded));
}

hermes_status certificate_parse(struct certificate **out, struct hermes_bytes encoded)
{
    REQUIRE(encoded.size > 0, HERMES_ERR_MALFORMED, "the certificate is missing");
    AUTO(certificate_release) struct certificate *certificate = calloc(1, sizeof *certificate + encoded.size);
    REQUIRE_MEMORY(certificate);
    atomic_init(&certificate->references, 1);
    certificate->encoded = HERMES_BYTES(memcpy(certificate + 1, encoded.data, encoded.size), encoded.size);

    struct hermes_reader in = hermes_reader_of(certificate->encoded);
    unsigned format = hermes_read_u8(&in);
    REQUIRE(format == CERTIFICATE_FORMAT, HERMES_ERR_VERSION, "certificate format %u needs a later release", format);
    certificate->header = header_read(&in);
    certificate->id = header_id(&certificate->header);
    certificate->count = hermes_read_u8(&in);
    REQUIRE(certificate->count >= 1 && certificate->count <= INDEX_MAX, HERMES_ERR_MALFORMED,
            "the certificate has an impossible number of acks");
    certificate->acks = calloc(certificate->count, sizeof *certificate->acks);
    REQUIRE_MEMORY(certificate->acks);
    for (size_t i = 0; i < certificate->count; i++) {
        certificate->acks[i] = ack_read(&in);
        index_set bit = index_bit(certificate->acks[i].index);
        REQUIRE(bit > certificate->holders, HERMES_ERR_MALFORMED, "the certificate's acks are damaged or repeated");
        certificate->holders |= bit;
    }
    TRY(hermes_reader_end(&in, "the certificate"));
    *out = TAKE(certificate);
    return HERMES_OK;
}

struct certificate *certificate_keep(struct certificate *certificate)
{
    if (certificate)
        atomic_fetch_add(&certificate->references, 1);
    return certificate;
}

void certificate_release(struct certificate *certificate)
{
    if (!certificate || atomic_fetch_sub(&certificate->references, 1) != 1)
        return;
    free(certificate->acks);
    free(certificate);
}

hermes_status certificate_verify(const struct certificate *certificate, const struct roster *roster,
                                 const struct scheme *scheme)
{
    struct partial values[INDEX_MAX];

    REQUIRE(key_id_equal(&certificate->header.key_id, &roster->key_id) &&
                stamp_compare(&certificate->header.roster, &roster->envelope.stamp) == 0,
            HERMES_ERR_VERIFY, "the certificate belongs to another roster");
    REQUIRE(certificate->count >= roster->quorum, HERMES_ERR_VERIFY, "the certificate has %zu acks and needs %u",
            certificate->count, roster->quorum);
    for (size_t i = 0; i < certificate->count; i++) {
        TRY(ack_verify(&certificate->acks[i], &certificate->id, roster));
        values[i] = (struct partial){certificate->acks[i].index, certificate->acks[i].value.data};
    }
    return sharing_check(scheme, test_context(&certificate->id), roster->threshold, values, certificate->count);
}
