#include <hermes/graphene_toolkit.h>

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include <hermes/flow.h>

enum {
    PROTOCOL_VERSION = 1
};

enum part {
    PART_LEVEL,
    PART_DH,
    PART_AEAD,
    PART_SIG,
    PARTS
};

static const struct word {
    const char *text;
    enum part part;
    unsigned value;
} words[] = {
    {"clear", PART_LEVEL, GRAPHENE_CLEAR},          {"auth", PART_LEVEL, GRAPHENE_AUTH},
    {"protect", PART_LEVEL, GRAPHENE_PROTECT},      {"encrypt", PART_LEVEL, GRAPHENE_ENCRYPT},
    {"x25519", PART_DH, GRAPHENE_X25519},           {"p256", PART_DH, GRAPHENE_P256},
    {"modp14", PART_DH, GRAPHENE_MODP14},           {"modp15", PART_DH, GRAPHENE_MODP15},
    {"aes256-gcm", PART_AEAD, GRAPHENE_AES256_GCM}, {"aes192-gcm", PART_AEAD, GRAPHENE_AES192_GCM},
    {"aes128-gcm", PART_AEAD, GRAPHENE_AES128_GCM}, {"chacha20-poly1305", PART_AEAD, GRAPHENE_CHACHA20_POLY1305},
    {"unsigned", PART_SIG, GRAPHENE_UNSIGNED},      {"ed25519", PART_SIG, GRAPHENE_ED25519},
    {"ecdsa", PART_SIG, GRAPHENE_ECDSA_P256},       {"rsa-pss", PART_SIG, GRAPHENE_RSA_PSS},
};

static const char *word_for(enum part part, unsigned value, const char *otherwise)
{
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (words[i].part == part && words[i].value == value)
            return words[i].text;
    return otherwise;
}

static const struct word *find_word(const char *text, size_t length)
{
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strlen(words[i].text) == length && strncasecmp(words[i].text, text, length) == 0)
            return &words[i];
    return NULL;
}

hermes_status graphene_policy_check(struct graphene_policy policy)
{
    REQUIRE(word_for(PART_LEVEL, policy.level, NULL) && word_for(PART_DH, policy.dh, NULL) &&
                word_for(PART_AEAD, policy.aead, NULL) && word_for(PART_SIG, policy.sig, NULL),
            HERMES_ERR_INVALID, "the policy is incomplete; start from GRAPHENE_POLICY_DEFAULT");
    REQUIRE(policy.sig == GRAPHENE_UNSIGNED || policy.level >= GRAPHENE_PROTECT, HERMES_ERR_INVALID,
            "signed messages need the level protect or encrypt");
    return HERMES_OK;
}

hermes_status graphene_policy_parse(const char *text, struct graphene_policy *out)
{
    const char *const separators = ", ";
    const struct graphene_policy usual = GRAPHENE_POLICY_DEFAULT;
    unsigned values[PARTS] = {usual.level, usual.dh, usual.aead, usual.sig};
    const struct word *chosen[PARTS] = {0};

    for (text += strspn(text, separators); *text; text += strspn(text, separators)) {
        size_t length = strcspn(text, separators);
        const struct word *word = find_word(text, length);
        REQUIRE(word, HERMES_ERR_MALFORMED,
                "\"%.*s\" is not part of a policy; choose from clear, auth, protect, encrypt; x25519, p256, modp14, "
                "modp15; aes256-gcm, aes192-gcm, aes128-gcm, chacha20-poly1305; unsigned, ed25519, ecdsa, rsa-pss",
                (int)length, text);
        REQUIRE(!chosen[word->part] || chosen[word->part] == word, HERMES_ERR_MALFORMED,
                "a policy cannot have both %s and %s", chosen[word->part]->text, word->text);
        chosen[word->part] = word;
        values[word->part] = word->value;
        text += length;
    }

    struct graphene_policy policy = {values[PART_LEVEL], values[PART_DH], values[PART_AEAD], values[PART_SIG]};
    TRY(graphene_policy_check(policy));
    *out = policy;
    return HERMES_OK;
}

const char *graphene_policy_format(struct graphene_policy policy, char text[GRAPHENE_POLICY_TEXT_SIZE])
{
    snprintf(text, GRAPHENE_POLICY_TEXT_SIZE, "%s,%s,%s,%s", word_for(PART_LEVEL, policy.level, "?"),
             word_for(PART_DH, policy.dh, "?"), word_for(PART_AEAD, policy.aead, "?"),
             word_for(PART_SIG, policy.sig, "?"));
    return text;
}

void graphene_policy_encode(uint8_t out[GRAPHENE_POLICY_SIZE], struct graphene_policy policy)
{
    out[0] = PROTOCOL_VERSION;
    out[1] = (uint8_t)(policy.level - GRAPHENE_CLEAR);
    out[2] = (uint8_t)policy.dh;
    out[3] = (uint8_t)policy.aead;
    out[4] = (uint8_t)policy.sig;
}
