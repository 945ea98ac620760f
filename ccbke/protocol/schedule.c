#include "protocol/schedule.h"

#include "protocol/messages.h"

struct short_key {
    uint8_t bytes[GRAPHENE_KEY_SIZE];
};

static void short_key_wipe(struct short_key *key)
{
    sodium_memzero(key, sizeof *key);
}

void ccbke_exchange_start(struct ccbke_exchange *out, struct hermes_bytes r1, struct hermes_bytes r2,
                          struct hermes_bytes shared)
{
    graphene_hash(out->th, GRAPHENE_PARTS(r1, r2));
    memcpy(out->h, out->th, sizeof out->h);
    graphene_prf(out->prk, sizeof out->prk, ARRAY_BYTES(out->th), "ccbke/1 extract", &shared, 1);
}

void ccbke_exchange_restart(struct ccbke_exchange *out, const struct ccbke_keys *keys, struct hermes_bytes k1,
                            struct hermes_bytes k2, struct hermes_bytes shared)
{
    graphene_hash(out->h, GRAPHENE_PARTS(k1, k2));
    graphene_prf(out->prk, sizeof out->prk, ARRAY_BYTES(keys->rekeying), "ccbke/1 next",
                 GRAPHENE_PARTS(shared, ARRAY_BYTES(out->h)));
}

static void sealing_key(struct short_key *out, const struct ccbke_exchange *exchange, enum ccbke_side sender)
{
    graphene_prf(out->bytes, sizeof out->bytes, ARRAY_BYTES(exchange->prk),
                 sender == CCBKE_CONTROLLER ? "ccbke/1 seal controller" : "ccbke/1 seal node", NULL, 0);
}

hermes_status ccbke_exchange_seal(struct ccbke_exchange *exchange, struct hermes_buffer *out, enum graphene_aead aead,
                                  enum ccbke_side sender, struct hermes_bytes plain)
{
    CLEANUP(short_key_wipe) struct short_key key;
    size_t start = graphene_frame_begin(out, sender == CCBKE_CONTROLLER ? CCBKE_R3 : CCBKE_R4);

    sealing_key(&key, exchange, sender);
    TRY(graphene_seal_once(out, aead, key.bytes, ARRAY_BYTES(exchange->h), plain));
    graphene_frame_end(out, start);
    TRY(hermes_buffer_status(out));
    graphene_hash(exchange->h,
                  GRAPHENE_PARTS(ARRAY_BYTES(exchange->h), HERMES_BYTES(out->data + start, out->size - start)));
    return HERMES_OK;
}

hermes_status ccbke_exchange_open(struct ccbke_exchange *exchange, struct hermes_buffer *out, enum graphene_aead aead,
                                  enum ccbke_side sender, const struct graphene_frame *frame)
{
    CLEANUP(short_key_wipe) struct short_key key;

    sealing_key(&key, exchange, sender);
    TRY(graphene_open_once(out, aead, key.bytes, ARRAY_BYTES(exchange->h), frame->body));
    graphene_hash(exchange->h, GRAPHENE_PARTS(ARRAY_BYTES(exchange->h), frame->whole));
    return HERMES_OK;
}

/* SIGMA's MAC of the signer's identity, which ties the signature to the Diffie-Hellman result. */
static void claim(uint8_t *out, const struct ccbke_exchange *exchange, const char *label, const uint8_t *signer_kid,
                  struct hermes_bytes peer)
{
    struct hermes_bytes signer = HERMES_BYTES(signer_kid, GRAPHENE_KID_SIZE);
    uint8_t mac[GRAPHENE_HASH_SIZE];

    graphene_prf(mac, sizeof mac, ARRAY_BYTES(exchange->prk), label, &signer, 1);
    graphene_hash(out,
                  GRAPHENE_PARTS(HERMES_BYTES("\0", 1), ARRAY_BYTES(exchange->th), signer, ARRAY_BYTES(mac), peer));
}

void ccbke_controller_leaf(uint8_t out[GRAPHENE_HASH_SIZE], const struct ccbke_exchange *exchange,
                           const uint8_t *controller_kid, const char *node_name)
{
    claim(out, exchange, "ccbke/1 mac controller", controller_kid, TEXT_BYTES(node_name));
}

void ccbke_node_claim(uint8_t out[GRAPHENE_HASH_SIZE], const struct ccbke_exchange *exchange,
                      const uint8_t *controller_kid, const uint8_t *node_kid)
{
    claim(out, exchange, "ccbke/1 mac node", node_kid, HERMES_BYTES(controller_kid, GRAPHENE_KID_SIZE));
}

static void derive(uint8_t *out, size_t size, const struct ccbke_exchange *exchange, const char *label)
{
    graphene_prf(out, size, ARRAY_BYTES(exchange->prk), label, &ARRAY_BYTES(exchange->h), 1);
}

void ccbke_exchange_aid(uint8_t out[CCBKE_ID_SIZE], const struct ccbke_exchange *exchange)
{
    derive(out, CCBKE_ID_SIZE, exchange, "ccbke/1 id");
}

void ccbke_exchange_finish(struct ccbke_exchange *exchange, struct ccbke_keys *keys, struct graphene_import *import)
{
    derive(keys->rekeying, sizeof keys->rekeying, exchange, "ccbke/1 rekey");
    derive(keys->exporting, sizeof keys->exporting, exchange, "ccbke/1 export");
    derive(exchange->prk, GRAPHENE_SESSION_KEY_SIZE, exchange, "ccbke/1 session");
    import->key = exchange->prk;
    import->transcript = ARRAY_BYTES(exchange->h);
}

static void make_tag(uint8_t *out, struct hermes_bytes frame, const struct ccbke_keys *keys, struct hermes_bytes k1)
{
    graphene_prf(out, CCBKE_ID_SIZE, ARRAY_BYTES(keys->rekeying),
                 k1.size ? "ccbke/1 tag node" : "ccbke/1 tag controller",
                 GRAPHENE_PARTS(k1, HERMES_BYTES(frame.data, frame.size - CCBKE_ID_SIZE)));
}

void ccbke_tag_write(struct hermes_buffer *frame, const struct ccbke_keys *keys, struct hermes_bytes k1)
{
    uint8_t *tag = hermes_write_space(frame, CCBKE_ID_SIZE);

    graphene_frame_end(frame, 0);
    if (tag)
        make_tag(tag, hermes_buffer_bytes(frame), keys, k1);
}

bool ccbke_tag_is_right(struct hermes_bytes frame, const struct ccbke_keys *keys, struct hermes_bytes k1)
{
    uint8_t tag[CCBKE_ID_SIZE];

    if (frame.size < sizeof tag)
        return false;
    make_tag(tag, frame, keys, k1);
    return crypto_verify_16(tag, frame.data + frame.size - sizeof tag) == 0;
}

hermes_status ccbke_keys_export(const struct ccbke_keys *keys, const char *label, uint8_t *out, size_t size)
{
    REQUIRE(size >= CCBKE_MIN_EXPORT_SIZE && size <= CCBKE_MAX_EXPORT_SIZE, HERMES_ERR_INVALID,
            "an exported key has %d to %d bytes", CCBKE_MIN_EXPORT_SIZE, CCBKE_MAX_EXPORT_SIZE);
    graphene_prf(out, size, ARRAY_BYTES(keys->exporting), "ccbke/1 exporter", &TEXT_BYTES(label), 1);
    return HERMES_OK;
}
