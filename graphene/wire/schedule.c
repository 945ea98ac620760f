#include "wire/schedule.h"

#include "trust/record.h"

#define PROTOCOL_NAME "graphene/1"
#define LONG_KEY(key) HERMES_BYTES((key), GRAPHENE_SESSION_KEY_SIZE)

void graphene_schedule_start(struct graphene_noise *noise, struct graphene_policy policy,
                             const struct graphene_cipher_type *cipher, const struct graphene_identity *own,
                             const struct graphene_record *server)
{
    struct {
        char name[sizeof PROTOCOL_NAME - 1];
        uint8_t policy[GRAPHENE_POLICY_SIZE];
        uint8_t kid[GRAPHENE_KID_SIZE];
    } prologue;

    memcpy(prologue.name, PROTOCOL_NAME, sizeof prologue.name);
    graphene_policy_encode(prologue.policy, policy);
    memcpy(prologue.kid, server->kid, sizeof prologue.kid);
    graphene_noise_start(noise, cipher, HERMES_BYTES(&prologue, sizeof prologue), graphene_identity_dh_key(own),
                         server->dh_key);
}

void graphene_schedule_finish(struct graphene_import *import, struct graphene_handshake *handshake)
{
    struct hermes_bytes transcript = ARRAY_BYTES(handshake->noise.h);

    graphene_noise_split(&handshake->noise, handshake->key);
    graphene_prf(handshake->key, sizeof handshake->key, LONG_KEY(handshake->key), "session", &transcript, 1);
    import->key = handshake->key;
    import->transcript = transcript;
}

void graphene_schedule_roll(uint8_t key[GRAPHENE_SESSION_KEY_SIZE], uint32_t steps)
{
    for (uint32_t step = 0; step < steps; step++)
        graphene_prf(key, GRAPHENE_SESSION_KEY_SIZE, LONG_KEY(key), "roll", NULL, 0);
}

void graphene_schedule_link_key(uint8_t link_key[GRAPHENE_SESSION_KEY_SIZE],
                                const uint8_t session_key[GRAPHENE_SESSION_KEY_SIZE], const uint8_t *recon_fields)
{
    graphene_prf(link_key, GRAPHENE_SESSION_KEY_SIZE, LONG_KEY(session_key), "link",
                 GRAPHENE_PARTS(HERMES_BYTES(recon_fields, RECON_FIELDS_SIZE)));
}

void graphene_schedule_client(uint8_t tag[GRAPHENE_TAG_SIZE], uint8_t *key, const struct graphene_cipher_type *cipher,
                              const uint8_t link_key[GRAPHENE_SESSION_KEY_SIZE])
{
    graphene_prf(tag, GRAPHENE_TAG_SIZE, LONG_KEY(link_key), "recon", NULL, 0);
    graphene_prf(key, cipher->key_size, LONG_KEY(link_key), "c2s", NULL, 0);
}

void graphene_schedule_server(uint8_t tag[GRAPHENE_TAG_SIZE], uint8_t *key, const struct graphene_cipher_type *cipher,
                              const uint8_t link_key[GRAPHENE_SESSION_KEY_SIZE], const uint8_t nonce[LINK_NONCE_SIZE])
{
    struct hermes_bytes fresh = HERMES_BYTES(nonce, LINK_NONCE_SIZE);

    graphene_prf(tag, GRAPHENE_TAG_SIZE, LONG_KEY(link_key), "ack", &fresh, 1);
    graphene_prf(key, cipher->key_size, LONG_KEY(link_key), "s2c", &fresh, 1);
}

hermes_status graphene_import_check(const struct graphene_import *import, struct graphene_policy policy)
{
    bool signs = policy.sig != GRAPHENE_UNSIGNED;

    REQUIRE(policy.level > GRAPHENE_CLEAR, HERMES_ERR_INVALID, "the level clear has no sessions to import");
    REQUIRE(import->key && import->peer, HERMES_ERR_INVALID, "an imported session needs a key and a peer");
    REQUIRE(signs == (import->own_delegation != NULL) && signs == (import->peer_delegation != NULL), HERMES_ERR_INVALID,
            "an imported session has both delegations if its policy signs, and otherwise none");
    return HERMES_OK;
}
