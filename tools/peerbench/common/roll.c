/* The document's body is serial u64 | not_after u64 | <address> | the provider's keys | count u16 |
 * (keys | revoked u8 | <name>)... | dealings behind a length of 32 bits. */
#include "common/roll.h"

#include <stdio.h>
#include <string.h>

#include <hermes/array.h>
#include <hermes/clock.h>

#include "common/document.h"

static const struct document_type roll_type = {"bench/1 roll", "roll", "authority"};

void roll_free(struct roll *roll)
{
    free(roll->members);
    hermes_buffer_free(&roll->dealings);
    *roll = (struct roll){0};
}

/* The signing key comes first in a member, so this also finds a member from its id. */
static int compare_ids(const void *a, const void *b)
{
    return memcmp(a, b, KEY_SIZE);
}

static hermes_status read_members(struct roll *roll, struct hermes_reader *in)
{
    roll->count = hermes_read_u16(in);
    REQUIRE(roll->count <= ROLL_MAX_MEMBERS, HERMES_ERR_LIMIT, "a roll has at most %d members", ROLL_MAX_MEMBERS);
    roll->members = calloc(roll->count + 1, sizeof *roll->members);
    REQUIRE_MEMORY(roll->members);
    for (size_t i = 0; i < roll->count; i++) {
        struct roll_member *member = &roll->members[i];
        hermes_read(in, &member->keys, sizeof member->keys);
        member->revoked = hermes_read_bool(in);
        hermes_read_text(in, member->name, sizeof member->name);
        hermes_text_sanitize(member->name);
        TRY(hermes_reader_status(in, "roll"));
        REQUIRE(i == 0 || compare_ids(member - 1, member) < 0, HERMES_ERR_MALFORMED, "the roll is out of order");
    }
    return HERMES_OK;
}

hermes_status roll_decode(struct roll *roll, struct hermes_bytes encoding, const uint8_t authority[KEY_SIZE])
{
    AUTO_ROLL struct roll read = {0};
    struct hermes_reader in;

    TRY(document_read(&in, &roll_type, encoding, authority));
    read.serial = hermes_read_u64(&in);
    read.not_after = hermes_read_u64(&in);
    hermes_read_text(&in, read.address, sizeof read.address);
    hermes_read(&in, &read.provider, sizeof read.provider);
    TRY(read_members(&read, &in));
    struct hermes_bytes dealings = hermes_read_field32(&in);
    TRY(hermes_reader_end(&in, "roll"));
    hermes_write(&read.dealings, dealings.data, dealings.size);
    TRY(hermes_buffer_status(&read.dealings));

    struct roll older = *roll;
    *roll = read;
    read = older;
    return HERMES_OK;
}

hermes_status roll_encode(struct hermes_buffer *out, const struct roll *roll, const struct identity *authority)
{
    AUTO_BUFFER struct hermes_buffer body = {0};
    size_t before = out->size;

    hermes_write_u64(&body, roll->serial);
    hermes_write_u64(&body, roll->not_after);
    hermes_write_text(&body, roll->address);
    hermes_write(&body, &roll->provider, sizeof roll->provider);
    hermes_write_u16(&body, (uint16_t)roll->count);
    for (size_t i = 0; i < roll->count; i++) {
        hermes_write(&body, &roll->members[i].keys, sizeof roll->members[i].keys);
        hermes_write_u8(&body, roll->members[i].revoked);
        hermes_write_text(&body, roll->members[i].name);
    }
    hermes_write_field32(&body, hermes_buffer_bytes(&roll->dealings));
    TRY(document_write(out, &roll_type, &body, authority));
    REQUIRE(out->size - before <= ROLL_MAX_SIZE, HERMES_ERR_LIMIT, "a roll has at most %d bytes", ROLL_MAX_SIZE);
    return HERMES_OK;
}

static bool share_a_key(const struct public_keys *a, const struct public_keys *b)
{
    return memcmp(a->sign, b->sign, KEY_SIZE) == 0 || memcmp(a->channel, b->channel, KEY_SIZE) == 0 ||
           memcmp(a->box, b->box, KEY_SIZE) == 0;
}

static hermes_status check_unused(const struct roll *roll, const struct public_keys *keys)
{
    for (size_t i = 0; i < roll->count; i++)
        REQUIRE(!share_a_key(&roll->members[i].keys, keys), HERMES_ERR_EXISTS, "these keys belong to the %smember %s",
                roll->members[i].revoked ? "revoked " : "", roll->members[i].name);
    return HERMES_OK;
}

static struct roll_member *find_name(const struct roll *roll, const char *name)
{
    for (size_t i = 0; i < roll->count; i++)
        if (!roll->members[i].revoked && strcasecmp(roll->members[i].name, name) == 0)
            return &roll->members[i];
    return NULL;
}

hermes_status roll_admit(struct roll *roll, const char *name, const struct public_keys *keys)
{
    const struct roll_member *namesake = find_name(roll, name);
    struct roll_member member = {.keys = *keys};

    if (namesake && memcmp(&namesake->keys, keys, sizeof *keys) == 0)
        return HERMES_OK;
    snprintf(member.name, sizeof member.name, "%s", name);
    hermes_text_sanitize(member.name);
    REQUIRE(*name && strcmp(member.name, name) == 0, HERMES_ERR_INVALID,
            "a member's name has 1 to %d bytes, and no control characters", MEMBER_NAME_SIZE - 1);
    REQUIRE(!namesake, HERMES_ERR_EXISTS, "%s is a member already, with other keys; revoke it first", name);
    REQUIRE(!share_a_key(&roll->provider, keys), HERMES_ERR_EXISTS, "the provider must not be a member");
    TRY(check_unused(roll, keys));
    REQUIRE(roll->count < ROLL_MAX_MEMBERS, HERMES_ERR_LIMIT, "a roll has at most %d members", ROLL_MAX_MEMBERS);

    struct roll_member *added = ARRAY_APPEND(roll->members, roll->count);
    REQUIRE_MEMORY(added);
    *added = member;
    qsort(roll->members, roll->count, sizeof member, compare_ids);
    return HERMES_OK;
}

hermes_status roll_appoint(struct roll *roll, const char *address, const struct public_keys *keys)
{
    char host[HERMES_HOST_SIZE];
    uint16_t port;

    TRY(hermes_address_split(address, host, &port));
    TRY(check_unused(roll, keys));
    snprintf(roll->address, sizeof roll->address, "%s", address);
    roll->provider = *keys;
    return HERMES_OK;
}

hermes_status roll_revoke(struct roll *roll, const char *name)
{
    struct roll_member *member = find_name(roll, name);

    REQUIRE(member, HERMES_ERR_NOT_FOUND, "there is no member %s", name);
    member->revoked = true;
    return HERMES_OK;
}

const struct roll_member *roll_find(const struct roll *roll, const uint8_t id[KEY_SIZE])
{
    return roll->count ? bsearch(id, roll->members, roll->count, sizeof *roll->members, compare_ids) : NULL;
}

const struct roll_member *roll_find_channel(const struct roll *roll, struct hermes_bytes channel_key)
{
    for (size_t i = 0; i < roll->count && channel_key.size == KEY_SIZE; i++)
        if (memcmp(roll->members[i].keys.channel, channel_key.data, KEY_SIZE) == 0)
            return &roll->members[i];
    return NULL;
}

static int compare_names(const void *a, const void *b)
{
    return strcasecmp(*(const char *const *)a, *(const char *const *)b);
}

hermes_status roll_list_names(struct hermes_buffer *out, const struct roll *roll, struct hermes_bytes ids,
                              const char *prefix)
{
    AUTO_FREE const char **names = calloc(ids.size / KEY_SIZE + 1, sizeof *names);
    size_t count = 0;

    REQUIRE_MEMORY(names);
    for (size_t at = 0; at + KEY_SIZE <= ids.size; at += KEY_SIZE) {
        const struct roll_member *member = roll_find(roll, ids.data + at);
        if (member && !member->revoked)
            names[count++] = member->name;
    }
    qsort(names, count, sizeof *names, compare_names);
    for (size_t i = 0; i < count; i++)
        hermes_write_format(out, "%s%s\n", prefix, names[i]);
    return hermes_buffer_status(out);
}

hermes_status roll_check(const struct roll *roll, const uint8_t id[KEY_SIZE])
{
    const struct roll_member *member = roll_find(roll, id);

    REQUIRE(member, HERMES_ERR_DENIED, "a member is not on the authority's roll");
    REQUIRE(!member->revoked, HERMES_ERR_DENIED, "the authority has revoked %s", member->name);
    REQUIRE(hermes_unix_time() <= roll->not_after, HERMES_ERR_DENIED,
            "the roll has expired; the authority must renew it");
    return HERMES_OK;
}

static hermes_status admit(void *context, struct hermes_bytes credential, bool current, struct paillier_identity *out)
{
    const struct roll *roll = context;

    REQUIRE(credential.size == KEY_SIZE && roll_find(roll, credential.data), HERMES_ERR_DENIED,
            "a contributor is not on the authority's roll");
    if (current)
        TRY(roll_check(roll, credential.data));
    memcpy(out->id, credential.data, KEY_SIZE);
    memcpy(out->sign_key, credential.data, KEY_SIZE);
    return HERMES_OK;
}

struct paillier_trust roll_trust(struct roll *roll)
{
    return (struct paillier_trust){.admit = admit, .context = roll};
}
