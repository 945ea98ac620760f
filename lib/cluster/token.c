/* A token is its prefix, then base64url of root key | identity (not in a cluster token) | checksum. */
#include <cluster/identity.h>

#include <sodium.h>
#include <stdio.h>
#include <string.h>

#include <hermes/bytes.h>
#include <hermes/flow.h>
#include <hermes/word.h>

enum {
    CHECKSUM_SIZE = 6,
    BODY_MAX = 3 * PUBLIC_KEY_SIZE + CHECKSUM_SIZE
};

#define BLANKS " \t\r\n"

static const struct {
    const char *prefix;
    const char *noun;
    const char *origin;
} kinds[] = {
    [TOKEN_CLUSTER] = {"hermes-cluster1.", "a cluster token", "'hermes init'"},
    [TOKEN_NODE] = {"hermes-node1.", "a node token", "'sharesd init'"},
    [TOKEN_ADMIN] = {"hermes-admin1.", "an admin token", "the new admin's 'hermes init'"},
    [TOKEN_MONITOR] = {"hermes-monitor1.", "a monitor token", "the monitor's 'hermes init'"},
};

static size_t keys_size(enum token_kind kind)
{
    return kind == TOKEN_CLUSTER ? PUBLIC_KEY_SIZE : 3 * PUBLIC_KEY_SIZE;
}

static struct hermes_checksum checksum_of(enum token_kind kind)
{
    return (struct hermes_checksum){CHECKSUM_SIZE, crypto_generichash_BYTES, kinds[kind].prefix};
}

void token_format(char text[TOKEN_SIZE], const struct token *token)
{
    uint8_t body[BODY_MAX];

    memcpy(body, token->root.bytes, PUBLIC_KEY_SIZE);
    memcpy(body + PUBLIC_KEY_SIZE, token->identity.signing.bytes, PUBLIC_KEY_SIZE);
    memcpy(body + 2 * PUBLIC_KEY_SIZE, token->identity.channel.bytes, PUBLIC_KEY_SIZE);

    size_t prefix = (size_t)snprintf(text, TOKEN_SIZE, "%s", kinds[token->kind].prefix);
    hermes_word_encode(text + prefix, TOKEN_SIZE - prefix, checksum_of(token->kind), body, keys_size(token->kind));
}

static bool has_prefix(const char *text, enum token_kind kind)
{
    return strncmp(text, kinds[kind].prefix, strlen(kinds[kind].prefix)) == 0;
}

hermes_status token_parse(struct token *out, enum token_kind expected, const char *text)
{
    const char *noun = kinds[expected].noun;
    const char *origin = kinds[expected].origin;

    text += strspn(text, BLANKS);
    for (enum token_kind kind = 0; kind < COUNT_OF(kinds); kind++)
        REQUIRE(kind == expected || !has_prefix(text, kind), HERMES_ERR_INVALID,
                "that is %s, but this needs %s, which %s prints", kinds[kind].noun, noun, origin);
    REQUIRE(has_prefix(text, expected), HERMES_ERR_MALFORMED, "that is not %s: %s prints one, starting with \"%s\"",
            noun, origin, kinds[expected].prefix);
    text += strlen(kinds[expected].prefix);

    uint8_t body[BODY_MAX] = {0};
    size_t size = 0;
    REQUIRE(hermes_word_decode(body, sizeof body, &size, checksum_of(expected), TEXT_BYTES(text)) &&
                size == keys_size(expected),
            HERMES_ERR_MALFORMED, "the token is cut short or mistyped; copy the whole word that %s prints", origin);

    *out = (struct token){.kind = expected};
    memcpy(out->root.bytes, body, PUBLIC_KEY_SIZE);
    if (expected != TOKEN_CLUSTER) {
        memcpy(out->identity.signing.bytes, body + PUBLIC_KEY_SIZE, PUBLIC_KEY_SIZE);
        memcpy(out->identity.channel.bytes, body + 2 * PUBLIC_KEY_SIZE, PUBLIC_KEY_SIZE);
    }
    return HERMES_OK;
}
