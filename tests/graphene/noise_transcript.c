/* Runs both ends of a Noise handshake with given keys, and prints its two messages, its hash and the keys of Split().
 *
 * Arguments: a policy, and then in hex the prologue, the initiator's static and ephemeral secrets, the responder's,
 * and the two payloads. */
#include <sodium.h>
#include <stdio.h>

#include "common.h"
#include "crypto/noise.h"

enum {
    PROLOGUE,
    FIRST_KEY,
    KEYS = 4,
    FIRST_PAYLOAD = FIRST_KEY + KEYS,
    FIELDS = FIRST_PAYLOAD + 2,
    FIELD_SIZE = 256
};

static struct graphene_dh_key *keys[KEYS];

static void print_hex(struct hermes_bytes bytes)
{
    for (size_t i = 0; i < bytes.size; i++)
        printf("%02x", bytes.data[i]);
    printf("\n");
}

static hermes_status shake_hands(struct graphene_policy policy, const struct hermes_bytes fields[FIELDS])
{
    AUTO_BUFFER struct hermes_buffer first = {0};
    AUTO_BUFFER struct hermes_buffer second = {0};
    AUTO_BUFFER struct hermes_buffer payloads = {0};
    const struct graphene_cipher_type *cipher = graphene_all_algorithms.ciphers[policy.aead];
    struct graphene_noise initiator, responder;
    uint8_t split[2 * GRAPHENE_KEY_SIZE];

    for (size_t i = 0; i < KEYS; i++)
        TRY(graphene_dh_static(&keys[i], &graphene_all_algorithms, policy.dh, fields[FIRST_KEY + i]));
    graphene_noise_start(&initiator, cipher, fields[PROLOGUE], keys[0], graphene_dh_public(keys[2]));
    graphene_noise_start(&responder, cipher, fields[PROLOGUE], keys[2], graphene_dh_public(keys[2]));
    TRY(graphene_noise_write_first(&initiator, &first, keys[1], fields[FIRST_PAYLOAD]));
    TRY(graphene_noise_read_first(&responder, &payloads, hermes_buffer_bytes(&first)));
    TRY(graphene_noise_write_second(&responder, &second, keys[3], fields[FIRST_PAYLOAD + 1]));
    TRY(graphene_noise_read_second(&initiator, &payloads, hermes_buffer_bytes(&second)));
    graphene_noise_split(&initiator, split);
    print_hex(hermes_buffer_bytes(&first));
    print_hex(hermes_buffer_bytes(&second));
    print_hex(ARRAY_BYTES(initiator.h));
    print_hex(ARRAY_BYTES(split));
    return HERMES_OK;
}

int main(int argc, char **argv)
{
    static uint8_t storage[FIELDS][FIELD_SIZE];
    struct hermes_bytes fields[FIELDS];
    struct graphene_policy policy;

    if (argc != 2 + FIELDS)
        return 2;
    for (size_t i = 0; i < FIELDS; i++) {
        fields[i].data = storage[i];
        if (sodium_hex2bin(storage[i], FIELD_SIZE, argv[2 + i], strlen(argv[2 + i]), NULL, &fields[i].size, NULL) != 0)
            return 2;
    }
    if (graphene_policy_parse(argv[1], &policy) == HERMES_OK && shake_hands(policy, fields) == HERMES_OK)
        return 0;
    fprintf(stderr, "%s\n", hermes_error_message());
    return 1;
}
