/* The keys by which nodes, admins and clients know each other, and the tokens that carry the public ones. */
#pragma once

#include <hermes/buffer.h>

enum {
    PUBLIC_KEY_SIZE = 32,
    SEED_SIZE = 32,
    SIGNATURE_SIZE = 64,
    NAME_SIZE = 64,
    TOKEN_SIZE = 192
};

/* Ed25519. */
struct signing_key {
    uint8_t bytes[PUBLIC_KEY_SIZE];
};

/* X25519: what the channel proves of a peer. */
struct channel_key {
    uint8_t bytes[PUBLIC_KEY_SIZE];
};

struct identity {
    struct signing_key signing;
    struct channel_key channel;
};

/* Keep it in secret memory. Its two secrets are what is stored; identity_derive fills in the rest. */
struct secret_identity {
    uint8_t signing_seed[SEED_SIZE];
    uint8_t channel_secret[32];
    struct identity public;
};

void identity_generate(struct secret_identity *out);
void identity_derive(struct secret_identity *identity);
struct signing_key signing_key_of(const uint8_t seed[SEED_SIZE]);

bool signing_key_equal(const struct signing_key *a, const struct signing_key *b);
bool channel_key_equal(const struct channel_key *a, const struct channel_key *b);

/* Signs the hash of label, a zero byte and the parts. Only the last part may vary in length. */
void identity_sign(uint8_t signature[SIGNATURE_SIZE], const struct secret_identity *signer, const char *label,
                   const struct hermes_bytes *parts, size_t count);
void seed_sign(uint8_t signature[SIGNATURE_SIZE], const uint8_t seed[SEED_SIZE], const char *label,
               const struct hermes_bytes *parts, size_t count);
bool signature_valid(const uint8_t signature[SIGNATURE_SIZE], const struct signing_key *signer, const char *label,
                     const struct hermes_bytes *parts, size_t count);

/* Names of keys, nodes, clients and admins: 1 to 63 of A-Z a-z 0-9 . _ - @, starting with a letter or digit. They need
 * no quoting in a log, a label or a file name. `what` is for the message, as in "node". */
HERMES_MUST_USE hermes_status name_check(const char *what, const char *name);

enum token_kind {
    TOKEN_CLUSTER, /* the root key alone */
    TOKEN_NODE,
    TOKEN_ADMIN,
    TOKEN_MONITOR,
};

/* One printable word with a checksum. Each names its cluster, so a token from another one is recognised as such. */
struct token {
    enum token_kind kind;
    struct signing_key root;
    struct identity identity; /* zero in a cluster token */
};

void token_format(char text[TOKEN_SIZE], const struct token *token);

/* Ignores white space around the word. */
HERMES_MUST_USE hermes_status token_parse(struct token *out, enum token_kind expected, const char *text);
