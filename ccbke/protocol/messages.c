#include "protocol/messages.h"

enum {
    VERSION = 1
};

void ccbke_r1_write(struct hermes_buffer *frame, struct graphene_policy policy, const struct ccbke_hello *r1)
{
    uint8_t encoded[GRAPHENE_POLICY_SIZE];
    size_t start = graphene_frame_begin(frame, CCBKE_R1);

    graphene_policy_encode(encoded, policy);
    hermes_write_u8(frame, VERSION);
    write_bytes(frame, ARRAY_BYTES(encoded));
    write_bytes(frame, r1->batch);
    write_bytes(frame, r1->value);
    graphene_frame_end(frame, start);
}

hermes_status ccbke_r1_read(struct ccbke_hello *out, struct graphene_policy policy, struct hermes_bytes body)
{
    struct hermes_reader in = hermes_reader_of(body);
    uint8_t expected[1 + GRAPHENE_POLICY_SIZE] = {VERSION};

    graphene_policy_encode(expected + 1, policy);
    REQUIRE(same_bytes(hermes_read_view(&in, sizeof expected), ARRAY_BYTES(expected)) || in.failed, HERMES_ERR_VERSION,
            "the controller has another policy or protocol version");
    out->batch = hermes_read_view(&in, CCBKE_ID_SIZE);
    out->value = hermes_read_view(&in, graphene_dh_public_size(policy.dh));
    return hermes_reader_end(&in, "round 1");
}

void ccbke_r2_write(struct hermes_buffer *frame, const struct ccbke_hello *r2)
{
    uint8_t nonce[CCBKE_ID_SIZE];
    size_t start = graphene_frame_begin(frame, CCBKE_R2);

    randombytes_buf(nonce, sizeof nonce);
    write_bytes(frame, r2->batch);
    write_bytes(frame, ARRAY_BYTES(nonce));
    write_bytes(frame, r2->value);
    graphene_frame_end(frame, start);
}

hermes_status ccbke_r2_read(struct ccbke_hello *out, enum graphene_dh dh, struct hermes_bytes body)
{
    struct hermes_reader in = hermes_reader_of(body);

    out->batch = hermes_read_view(&in, CCBKE_ID_SIZE);
    hermes_read_view(&in, CCBKE_ID_SIZE); /* the nonce matters only in the transcript */
    out->value = hermes_read_view(&in, graphene_dh_public_size(dh));
    return hermes_reader_end(&in, "round 2");
}

static void write_proof(struct hermes_buffer *out, const struct ccbke_proof *proof)
{
    write_bytes(out, proof->kid);
    hermes_write_field16(out, proof->record);
    hermes_write_field16(out, proof->delegation);
    hermes_write_field16(out, proof->signature);
}

static void read_proof(struct ccbke_proof *out, struct hermes_reader *in)
{
    out->kid = hermes_read_view(in, GRAPHENE_KID_SIZE);
    out->record = hermes_read_field16(in);
    out->delegation = hermes_read_field16(in);
    out->signature = hermes_read_field16(in);
}

void ccbke_r3_write(struct hermes_buffer *plain, const struct ccbke_r3 *r3)
{
    write_proof(plain, &r3->proof);
    hermes_write_u16(plain, r3->index);
    hermes_write_u16(plain, r3->leaves);
    write_bytes(plain, r3->path);
}

hermes_status ccbke_r3_read(struct ccbke_r3 *out, struct hermes_bytes plain)
{
    struct hermes_reader in = hermes_reader_of(plain);

    read_proof(&out->proof, &in);
    out->index = hermes_read_u16(&in);
    out->leaves = hermes_read_u16(&in);
    out->path = hermes_read_rest(&in);
    return hermes_reader_end(&in, "round 3");
}

void ccbke_wave_write(struct hermes_buffer *out, const uint8_t *batch, uint16_t leaves, const uint8_t *root)
{
    hermes_write(out, batch, CCBKE_ID_SIZE);
    hermes_write_u16(out, leaves);
    hermes_write(out, root, GRAPHENE_HASH_SIZE);
}

static void write_session(struct hermes_buffer *out, const struct graphene_import *session)
{
    write_bytes(out, ARRAY_BYTES(session->sid));
    hermes_write_u32(out, session->lifetime_s);
}

static void read_session(struct graphene_import *out, struct hermes_reader *in)
{
    hermes_read(in, out->sid, sizeof out->sid);
    out->lifetime_s = hermes_read_u32(in);
}

void ccbke_r4_write(struct hermes_buffer *plain, const struct ccbke_proof *proof, const struct graphene_import *session)
{
    write_proof(plain, proof);
    write_session(plain, session);
}

hermes_status ccbke_r4_read(struct ccbke_proof *out, struct graphene_import *session, struct hermes_bytes plain)
{
    struct hermes_reader in = hermes_reader_of(plain);

    read_proof(out, &in);
    read_session(session, &in);
    return hermes_reader_end(&in, "round 4");
}

void ccbke_k1_write(struct hermes_buffer *frame, const struct ccbke_k1 *k1, const struct ccbke_keys *keys)
{
    graphene_frame_begin(frame, CCBKE_K1);
    write_bytes(frame, k1->aid);
    hermes_write_u64(frame, k1->seq);
    write_bytes(frame, k1->value);
    ccbke_tag_write(frame, keys, NO_BYTES);
}

hermes_status ccbke_k1_read(struct ccbke_k1 *out, enum graphene_dh dh, struct hermes_bytes body)
{
    struct hermes_reader in = hermes_reader_of(body);

    out->aid = hermes_read_view(&in, CCBKE_ID_SIZE);
    out->seq = hermes_read_u64(&in);
    out->value = hermes_read_view(&in, graphene_dh_public_size(dh));
    hermes_read_view(&in, CCBKE_ID_SIZE);
    return hermes_reader_end(&in, "the request to rekey");
}

void ccbke_k2_write(struct hermes_buffer *frame, struct hermes_bytes value, const struct graphene_import *session,
                    const struct ccbke_keys *keys, struct hermes_bytes k1)
{
    graphene_frame_begin(frame, CCBKE_K2);
    write_bytes(frame, value);
    write_session(frame, session);
    ccbke_tag_write(frame, keys, k1);
}

hermes_status ccbke_k2_read(struct hermes_bytes *value, struct graphene_import *session, enum graphene_dh dh,
                            struct hermes_bytes body)
{
    struct hermes_reader in = hermes_reader_of(body);

    *value = hermes_read_view(&in, graphene_dh_public_size(dh));
    read_session(session, &in);
    hermes_read_view(&in, CCBKE_ID_SIZE);
    return hermes_reader_end(&in, "the answer to rekeying");
}
