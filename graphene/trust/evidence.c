/* statement = type u8 | signer's kid | recipient's kid | H(h) | id u32 | time u64 | H(payload) | H(request's payload)
 * receipt   = "GRCP" | version u8 | <record> | <delegation> | statement | signature */
#include "trust/evidence.h"

#include "trust/directory.h"
#include "trust/record.h"
#include "wire/frame.h"

#define MESSAGE_LABEL "graphene/1 message"
#define RECEIPT_MAGIC HERMES_BYTES("GRCP", 4)

enum {
    RECEIPT_VERSION = 1
};

struct statement {
    uint8_t type;
    uint8_t signer[GRAPHENE_KID_SIZE], recipient[GRAPHENE_KID_SIZE];
    uint8_t transcript[GRAPHENE_HASH_SIZE];
    uint32_t id;
    uint64_t time;
    uint8_t payload_hash[GRAPHENE_HASH_SIZE], request_hash[GRAPHENE_HASH_SIZE];
};

static void write_statement(struct hermes_buffer *out, const struct statement *statement)
{
    hermes_write_u8(out, statement->type);
    write_bytes(out, ARRAY_BYTES(statement->signer));
    write_bytes(out, ARRAY_BYTES(statement->recipient));
    write_bytes(out, ARRAY_BYTES(statement->transcript));
    hermes_write_u32(out, statement->id);
    hermes_write_u64(out, statement->time);
    write_bytes(out, ARRAY_BYTES(statement->payload_hash));
    write_bytes(out, ARRAY_BYTES(statement->request_hash));
}

static void read_statement(struct hermes_reader *in, struct statement *statement)
{
    statement->type = hermes_read_u8(in);
    hermes_read(in, statement->signer, sizeof statement->signer);
    hermes_read(in, statement->recipient, sizeof statement->recipient);
    hermes_read(in, statement->transcript, sizeof statement->transcript);
    statement->id = hermes_read_u32(in);
    statement->time = hermes_read_u64(in);
    hermes_read(in, statement->payload_hash, sizeof statement->payload_hash);
    hermes_read(in, statement->request_hash, sizeof statement->request_hash);
}

static struct statement state_message(const struct graphene_witness *witness, const struct graphene_message *message,
                                      const struct graphene_delegation *signer, uint64_t time)
{
    const struct graphene_delegation *recipient = signer == witness->own ? witness->peer : witness->own;
    struct statement statement = {
        .type = message->request_hash ? FRAME_RES : FRAME_REQ, .id = message->id, .time = time};

    memcpy(statement.signer, signer->root, sizeof statement.signer);
    memcpy(statement.recipient, recipient->root, sizeof statement.recipient);
    memcpy(statement.transcript, witness->transcript, sizeof statement.transcript);
    graphene_hash(statement.payload_hash, &message->payload, 1);
    if (message->request_hash)
        memcpy(statement.request_hash, message->request_hash, sizeof statement.request_hash);
    return statement;
}

static hermes_status check_statement(const struct statement *statement, struct hermes_bytes signature,
                                     const struct graphene_delegation *delegation, const struct graphene_record *root)
{
    AUTO_BUFFER struct hermes_buffer encoded = {0};

    write_statement(&encoded, statement);
    TRY(hermes_buffer_status(&encoded));
    TRY(graphene_verifier_check(&delegation->verifier, MESSAGE_LABEL, hermes_buffer_bytes(&encoded), signature));
    REQUIRE(compare_hashes(statement->signer, root->kid) == 0, HERMES_ERR_VERIFY, "the message names another signer");
    REQUIRE(delegation->not_before <= statement->time && statement->time <= delegation->not_after, HERMES_ERR_VERIFY,
            "the message is dated outside its delegation");
    return graphene_record_check_dates(root, statement->time);
}

static void witness_begin(struct graphene_witness *witness, const struct graphene_import *import)
{
    witness->signing = &graphene_signed_messages;
    witness->own = graphene_delegation_retain(import->own_delegation);
    witness->peer = graphene_delegation_retain(import->peer_delegation);
    graphene_hash(witness->transcript, &import->transcript, 1);
}

static uint32_t witness_lifetime(const struct graphene_import *import, uint64_t unix_time)
{
    uint64_t end = MIN(import->own_delegation->not_after, import->peer_delegation->not_after);

    return (uint32_t)MIN(import->lifetime_s, end - MIN(end, unix_time));
}

static hermes_status witness_sign(const struct graphene_witness *witness, const struct graphene_message *message,
                                  uint64_t unix_time, struct hermes_buffer *trailer,
                                  uint8_t payload_hash[GRAPHENE_HASH_SIZE])
{
    AUTO_BUFFER struct hermes_buffer encoded = {0};
    struct graphene_delegation *own = witness->own;
    uint64_t time = MIN(MAX(unix_time, own->not_before), own->not_after); /* in case the date has been set */
    struct statement statement = state_message(witness, message, own, time);

    write_statement(&encoded, &statement);
    TRY(hermes_buffer_status(&encoded));
    memcpy(payload_hash, statement.payload_hash, sizeof statement.payload_hash);
    hermes_write_u64(trailer, time);
    return graphene_sign(trailer, graphene_signing_key_signer(&own->key), MESSAGE_LABEL, hermes_buffer_bytes(&encoded));
}

static hermes_status witness_check(const struct graphene_witness *witness, const struct graphene_record *peer,
                                   struct graphene_message *message, struct graphene_evidence *evidence)
{
    size_t trailer_size = sizeof(uint64_t) + graphene_verifier_signature_size(&witness->peer->verifier);

    REQUIRE(message->payload.size >= trailer_size, HERMES_ERR_MALFORMED, "a message lacks its signature");
    message->payload.size -= trailer_size;

    struct hermes_reader trailer =
        hermes_reader_of(HERMES_BYTES(message->payload.data + message->payload.size, trailer_size));
    struct statement statement = state_message(witness, message, witness->peer, hermes_read_u64(&trailer));
    TRY(check_statement(&statement, trailer.rest, witness->peer, peer));

    memcpy(evidence->payload_hash, statement.payload_hash, sizeof statement.payload_hash);
    write_bytes(&evidence->receipt, RECEIPT_MAGIC);
    hermes_write_u8(&evidence->receipt, RECEIPT_VERSION);
    hermes_write_field16(&evidence->receipt, graphene_record_encoded(peer));
    hermes_write_field16(&evidence->receipt, graphene_delegation_encoded(witness->peer));
    write_statement(&evidence->receipt, &statement);
    write_bytes(&evidence->receipt, trailer.rest);
    return hermes_buffer_status(&evidence->receipt);
}

const struct graphene_signing graphene_signed_messages = {
    .refresh = graphene_delegation_refresh,
    .accept = graphene_delegation_accept,
    .encoded = graphene_delegation_encoded,
    .release = graphene_delegation_release,
    .lifetime = witness_lifetime,
    .begin = witness_begin,
    .sign = witness_sign,
    .check = witness_check,
};

hermes_status graphene_receipt_write(struct hermes_buffer *out, const struct graphene_evidence *evidence)
{
    REQUIRE(evidence, HERMES_ERR_INVALID, "a receipt needs a policy that signs messages");
    write_bytes(out, hermes_buffer_bytes(&evidence->receipt));
    return hermes_buffer_status(out);
}

hermes_status graphene_receipt_verify(struct graphene_receipt *out, struct hermes_bytes receipt,
                                      const struct graphene_directory *directory)
{
    AUTO(graphene_record_release) const struct graphene_record *signer = NULL;
    AUTO(graphene_delegation_release) struct graphene_delegation *delegation = NULL;
    struct hermes_reader in = hermes_reader_of(receipt);
    struct statement statement;

    REQUIRE(same_bytes(hermes_read_view(&in, RECEIPT_MAGIC.size), RECEIPT_MAGIC), HERMES_ERR_MALFORMED,
            "not a Graphene receipt");
    REQUIRE(hermes_read_u8(&in) == RECEIPT_VERSION || in.failed, HERMES_ERR_VERSION,
            "the receipt is from a later release of Graphene");
    struct hermes_bytes record = hermes_read_field16(&in);
    struct hermes_bytes delegated = hermes_read_field16(&in);
    read_statement(&in, &statement);
    TRY(hermes_reader_status(&in, "the receipt"));

    TRY(graphene_record_decode(&signer, record));
    TRY(graphene_directory_vouch(directory, signer));
    TRY(graphene_delegation_decode(&delegation, delegated, signer));
    TRY(check_statement(&statement, in.rest, delegation, signer));

    *out = (struct graphene_receipt){
        .signer = TAKE(signer), .is_response = statement.type == FRAME_RES, .id = statement.id, .time = statement.time};
    memcpy(out->recipient, statement.recipient, sizeof out->recipient);
    memcpy(out->payload_hash, statement.payload_hash, sizeof out->payload_hash);
    memcpy(out->request_hash, statement.request_hash, sizeof out->request_hash);
    return HERMES_OK;
}
