#include <cluster/certificate.h>

#include <sodium.h>
#include <string.h>

#include <hermes/bytes.h>

#include <cluster/wire.h>

enum {
    TEST_VALUE_FORMAT = 1,
    VERIFIABLE_FORMAT = 2,
    HEADER_MAX_SIZE = 192
};

/* The format travels as the top bit of the epoch, so that summaries keep one form in both. */
#define VERIFIABLE_BIT (UINT64_C(1) << 63)

int sharing_id_compare(const struct sharing_id *a, const struct sharing_id *b)
{
    if (a->verifiable != b->verifiable)
        return a->verifiable ? 1 : -1;
    if (a->roster_version != b->roster_version)
        return a->roster_version < b->roster_version ? -1 : 1;
    if (a->epoch != b->epoch)
        return a->epoch < b->epoch ? -1 : 1;
    return memcmp(a->hash, b->hash, sizeof a->hash);
}

void sharing_id_write(struct hermes_buffer *out, const struct sharing_id *id)
{
    hermes_write_u64(out, id->roster_version);
    hermes_write_u64(out, id->epoch | (id->verifiable ? VERIFIABLE_BIT : 0));
    hermes_write(out, id->hash, sizeof id->hash);
}

struct sharing_id sharing_id_read(struct hermes_reader *in)
{
    struct sharing_id id = {.roster_version = hermes_read_u64(in)};
    uint64_t marked_epoch = hermes_read_u64(in);

    id.epoch = marked_epoch & ~VERIFIABLE_BIT;
    id.verifiable = (marked_epoch & VERIFIABLE_BIT) != 0;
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

struct digest digest_of(const char *label, struct hermes_bytes data)
{
    crypto_generichash_state hash;
    struct digest digest;

    crypto_generichash_init(&hash, NULL, 0, sizeof digest.bytes);
    crypto_generichash_update(&hash, (const uint8_t *)label, strlen(label) + 1);
    crypto_generichash_update(&hash, data.data, data.size);
    crypto_generichash_final(&hash, digest.bytes, sizeof digest.bytes);
    return digest;
}

bool digest_equal(const struct digest *a, const struct digest *b)
{
    return memcmp(a->bytes, b->bytes, sizeof a->bytes) == 0;
}

static struct digest digest_of_header(const char *label, const struct header *header)
{
    uint8_t room[HEADER_MAX_SIZE]; /* never outgrown, so this cannot fail */
    struct hermes_buffer encoded = {.data = room, .capacity = sizeof room};

    header_write(&encoded, header);
    return digest_of(label, hermes_buffer_bytes(&encoded));
}

struct digest header_digest(const struct header *header)
{
    return digest_of_header("hermes/2 header", header);
}

static struct hermes_bytes seats_bytes(const struct seats *seats)
{
    return HERMES_BYTES(seats->keys, seats->count * sizeof *seats->keys);
}

struct digest seats_digest(const struct seats *seats)
{
    return digest_of("hermes/2 seats", seats_bytes(seats));
}

struct seats seats_of_split(const struct roster *roster)
{
    struct seats seats = {.count = roster->count};

    for (size_t i = 0; i < roster->count; i++)
        seats.keys[i] = roster->members[i].identity.signing;
    return seats;
}

static struct sharing_id name_sharing(const struct header *header, struct digest digest, bool verifiable)
{
    struct sharing_id id = {.roster_version = header->roster.version,
                            .epoch = header->dealers ? (header->parent.epoch + 1) & ~VERIFIABLE_BIT : 0,
                            .verifiable = verifiable};

    memcpy(id.hash, digest.bytes, sizeof id.hash);
    return id;
}

struct sharing_id sharing_id_of(const struct header *header, const struct digest *seats,
                                struct hermes_bytes commitments)
{
    const struct digest parts[] = {header_digest(header), *seats, digest_of("hermes/2 commitments", commitments)};

    return name_sharing(header, digest_of("hermes/2 sharing", ARRAY_BYTES(parts)), true);
}

void ack_write(struct hermes_buffer *out, const struct ack *ack)
{
    hermes_write_u8(out, (uint8_t)ack->index);
    hermes_write(out, ack->signature, sizeof ack->signature);
    hermes_write_field16(out, ack->proof);
}

struct ack ack_read(struct hermes_reader *in)
{
    struct ack ack;

    ack.index = hermes_read_u8(in);
    hermes_read(in, ack.signature, sizeof ack.signature);
    ack.proof = hermes_read_field16(in);
    return ack;
}

static const char *ack_label(const struct sharing_id *sharing)
{
    return sharing->verifiable ? "hermes/2 ack" : "hermes/1 ack";
}

void ack_sign(struct ack *ack, const struct sharing_id *sharing, const struct secret_identity *member)
{
    uint8_t index = (uint8_t)ack->index;
    const struct hermes_bytes parts[] = {proof_context(sharing), {&index, 1}, ack->proof};

    identity_sign(ack->signature, member, ack_label(sharing), parts, COUNT_OF(parts));
}

hermes_status ack_check_signature(const struct ack *ack, const struct sharing_id *sharing, const struct roster *roster)
{
    const struct member *member = roster_at(roster, ack->index);
    uint8_t index = (uint8_t)ack->index;
    const struct hermes_bytes parts[] = {proof_context(sharing), {&index, 1}, ack->proof};

    REQUIRE(member, HERMES_ERR_VERIFY, "an ack comes from index %u, which is no member", ack->index);
    REQUIRE(signature_valid(ack->signature, &member->identity.signing, ack_label(sharing), parts, COUNT_OF(parts)),
            HERMES_ERR_VERIFY, "the ack of %s is not signed by it", member->name);
    return HERMES_OK;
}

hermes_status certificate_build(struct certificate **out, const struct header *header, const struct seats *seats,
                                struct hermes_bytes commitments, const struct ack *acks, size_t count)
{
    AUTO_BUFFER struct hermes_buffer encoded = {0};

    REQUIRE(count <= INDEX_MAX, HERMES_ERR_LIMIT, "a certificate has at most %d acks", INDEX_MAX);
    hermes_write_u8(&encoded, VERIFIABLE_FORMAT);
    header_write(&encoded, header);
    hermes_write_u8(&encoded, (uint8_t)seats->count);
    write_bytes(&encoded, seats_bytes(seats));
    hermes_write_field16(&encoded, commitments);
    hermes_write_u8(&encoded, (uint8_t)count);
    for (unsigned index = 1; index <= INDEX_MAX; index++)
        for (size_t i = 0; i < count; i++)
            if (acks[i].index == index)
                ack_write(&encoded, &acks[i]);
    TRY(hermes_buffer_status(&encoded));
    return certificate_parse(out, hermes_buffer_bytes(&encoded));
}

/* All that comes before the acks. */
static hermes_status read_sharing(struct certificate *certificate, struct hermes_reader *in)
{
    struct header *header = &certificate->header;
    struct seats *seats = &certificate->seats;
    unsigned format = hermes_read_u8(in);

    REQUIRE(format == TEST_VALUE_FORMAT || format == VERIFIABLE_FORMAT, HERMES_ERR_VERSION,
            "certificate format %u needs a later release", format);
    *header = header_read(in);
    if (format == TEST_VALUE_FORMAT) {
        certificate->id = name_sharing(header, digest_of_header("hermes/1 sharing", header), false);
        return HERMES_OK;
    }
    seats->count = hermes_read_u8(in);
    REQUIRE(seats->count <= INDEX_MAX, HERMES_ERR_MALFORMED, "the certificate has an impossible number of seats");
    hermes_read(in, seats->keys, seats_bytes(seats).size);
    certificate->commitments = hermes_read_field16(in);

    struct digest digest = seats_digest(seats);
    certificate->id = sharing_id_of(header, &digest, certificate->commitments);
    return HERMES_OK;
}

hermes_status certificate_parse(struct certificate **out, struct hermes_bytes encoded)
{
    REQUIRE(encoded.size > 0, HERMES_ERR_MALFORMED, "the certificate is missing");
    AUTO(certificate_release) struct certificate *certificate = calloc(1, sizeof *certificate + encoded.size);
    REQUIRE_MEMORY(certificate);
    atomic_init(&certificate->references, 1);
    certificate->encoded = HERMES_BYTES(memcpy(certificate + 1, encoded.data, encoded.size), encoded.size);

    struct hermes_reader in = hermes_reader_of(certificate->encoded);
    TRY(read_sharing(certificate, &in));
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

static hermes_status check_test_values(const struct certificate *certificate, const struct roster *roster,
                                       const struct scheme *scheme)
{
    struct partial values[INDEX_MAX];

    for (size_t i = 0; i < certificate->count; i++) {
        const struct ack *ack = &certificate->acks[i];
        REQUIRE(ack->proof.size == test_value_size(&roster->params), HERMES_ERR_VERIFY,
                "a test value has the wrong length");
        values[i] = (struct partial){ack->index, ack->proof.data};
    }
    return sharing_check(scheme, proof_context(&certificate->id), roster->threshold, values, certificate->count);
}

static hermes_status check_proofs(const struct certificate *certificate, const struct roster *roster,
                                  const struct scheme *scheme)
{
    struct proof proofs[INDEX_MAX];

    REQUIRE(certificate->seats.count == roster->count, HERMES_ERR_VERIFY, "the certificate does not seat its roster");
    for (size_t i = 0; i < certificate->count; i++)
        proofs[i] = (struct proof){certificate->acks[i].index, certificate->acks[i].proof};
    return proofs_check(scheme, &(struct committed){roster_shape(roster), certificate->commitments},
                        proof_context(&certificate->id), proofs, certificate->count);
}

hermes_status certificate_verify(const struct certificate *certificate, const struct roster *roster,
                                 const struct scheme *scheme)
{
    REQUIRE(key_id_equal(&certificate->header.key_id, &roster->key_id) &&
                stamp_compare(&certificate->header.roster, &roster->envelope.stamp) == 0,
            HERMES_ERR_VERIFY, "the certificate belongs to another roster");
    REQUIRE(certificate->count >= roster->quorum, HERMES_ERR_VERIFY, "the certificate has %zu acks and needs %u",
            certificate->count, roster->quorum);
    for (size_t i = 0; i < certificate->count; i++)
        TRY(ack_check_signature(&certificate->acks[i], &certificate->id, roster));
    return (certificate->id.verifiable ? check_proofs : check_test_values)(certificate, roster, scheme);
}

struct signing_key certificate_seat(const struct certificate *certificate, const struct roster *roster,
                                    const struct member *member)
{
    const struct member *listed = roster_find(roster, &member->identity.channel);

    if (!listed || !certificate || !certificate->id.verifiable)
        return member->identity.signing;
    return certificate->seats.keys[listed - roster->members];
}
