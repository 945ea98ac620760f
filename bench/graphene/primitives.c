#include "bench.h"
#include "crypto/cipher.h"

enum {
    CIPHERS = 4,
    SIGNERS = 3,
    ROUNDS = 5
};

static struct hermes_bytes message;
static uint8_t *output;

static void seal(void *cipher)
{
    static const uint8_t key[GRAPHENE_KEY_SIZE];

    MUST(graphene_cipher_seal(cipher, output, key, 0, NO_BYTES, &message, 1));
}

static void hash(__attribute__((unused)) void *context)
{
    graphene_hash(output, &message, 1);
}

/* As a message is signed: by its hash. */
static void sign_and_verify(void *identity)
{
    AUTO_BUFFER struct hermes_buffer signature = {0};
    struct hermes_bytes digest = HERMES_BYTES(output, GRAPHENE_HASH_SIZE);

    hash(NULL);
    MUST(graphene_sign(&signature, graphene_identity_signer(identity), "bench", digest));
    hash(NULL);
    MUST(graphene_verify(graphene_identity_record(identity), "bench", digest, hermes_buffer_bytes(&signature)));
}

void measure_primitives(size_t size)
{
    struct graphene_cipher ciphers[CIPHERS];
    struct contender contenders[] = {
        {"aes256-gcm", seal},         {"chacha20-poly1305", seal}, {"aes128-gcm", seal},         {"aes192-gcm", seal},
        {"ed25519", sign_and_verify}, {"ecdsa", sign_and_verify},  {"rsa-pss", sign_and_verify}, {"blake2b", hash}};
    uint8_t *input = malloc(size);

    INSIST(input && (output = malloc(size + GRAPHENE_HASH_SIZE)));
    message = HERMES_BYTES(memset(input, 'x', size), size);
    for (int i = 0; i < CIPHERS; i++) {
        ciphers[i] = (struct graphene_cipher){.type = graphene_all_algorithms.ciphers[GRAPHENE_AES256_GCM + i]};
        contenders[i].context = &ciphers[i];
    }
    for (int i = 0; i < SIGNERS; i++) {
        struct graphene_identity *identity = NULL;
        MUST(graphene_identity_generate(&identity, "", GRAPHENE_ED25519 + i, GRAPHENE_X25519));
        contenders[CIPHERS + i].context = identity;
    }
    race(contenders, COUNT_OF(contenders), ROUNDS);
    for (size_t i = 0; i < COUNT_OF(contenders); i++)
        printf("%s\"%s\": %.3f", i ? ", " : "{", contenders[i].name, contenders[i].best_us);
    printf("}\n");
}
