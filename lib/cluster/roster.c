#include <cluster/objects.h>

#include <endian.h>
#include <sodium.h>
#include <string.h>

#include <hermes/flow.h>

#include "envelope.h"

struct key_id key_id_of(const struct signing_key *root, const struct key_params *params)
{
    static const char label[] = "hermes/1 key id";
    struct public_half half = key_public_half(params);
    uint64_t number = htobe64(half.number);
    crypto_generichash_state hash;
    struct key_id id;

    crypto_generichash_init(&hash, NULL, 0, sizeof id.bytes);
    crypto_generichash_update(&hash, (const uint8_t *)label, sizeof label);
    crypto_generichash_update(&hash, root->bytes, sizeof root->bytes);
    crypto_generichash_update(&hash, (const uint8_t *)&number, sizeof number);
    crypto_generichash_update(&hash, half.bytes.data, half.bytes.size);
    crypto_generichash_final(&hash, id.bytes, sizeof id.bytes);
    return id;
}

bool key_id_equal(const struct key_id *a, const struct key_id *b)
{
    return memcmp(a->bytes, b->bytes, sizeof a->bytes) == 0;
}

const char *key_id_format(const struct key_id *id, char text[KEY_ID_TEXT_SIZE])
{
    return sodium_bin2hex(text, KEY_ID_TEXT_SIZE, id->bytes, sizeof id->bytes);
}

unsigned roster_default_quorum(unsigned threshold, unsigned members)
{
    unsigned quorum = (threshold > members / 2 ? threshold : members / 2) + 1;

    return quorum < members ? quorum : members;
}

static hermes_status check_addresses(const char *list)
{
    char copy[ADDRESS_LIST_SIZE];
    char host[HERMES_HOST_SIZE];
    uint16_t port;

    memcpy(copy, list, sizeof copy);
    for (char *rest = copy; rest;)
        TRY(hermes_address_split(strsep(&rest, ","), host, &port));
    return HERMES_OK;
}

static hermes_status check_member(const struct roster *roster, const struct member *member)
{
    TRY(name_check("node", member->name));
    TRY(check_addresses(member->addresses));
    if (member->resolved[0])
        TRY(check_addresses(member->resolved));

    /* The share at index 0 would be the key itself. */
    REQUIRE(member->index >= 1 && member->index <= roster->params.index_limit, HERMES_ERR_INVALID,
            "node %s has index %u, outside 1 to %u", member->name, member->index, roster->params.index_limit);
    for (const struct member *earlier = roster->members; earlier < member; earlier++) {
        REQUIRE(earlier->index < member->index, HERMES_ERR_INVALID, "the indices of nodes %s and %s do not rise",
                earlier->name, member->name);
        REQUIRE(strcmp(earlier->name, member->name) != 0, HERMES_ERR_INVALID, "node %s is listed twice", member->name);
        REQUIRE(!identities_overlap(&earlier->identity, &member->identity), HERMES_ERR_INVALID,
                "nodes %s and %s have the same identity", earlier->name, member->name);
    }
    return HERMES_OK;
}

static hermes_status check_roster(const struct roster *roster)
{
    TRY(name_check("key", roster->name));
    TRY(key_params_check(&roster->params));
    REQUIRE(roster->count <= roster->params.index_limit, HERMES_ERR_LIMIT, "this key can have at most %u nodes",
            roster->params.index_limit);
    if (roster->count == 0 && roster->threshold == 0 && roster->quorum == 0)
        return HERMES_OK;

    REQUIRE(roster->threshold >= 2 && roster->threshold <= roster->count, HERMES_ERR_INVALID,
            "the threshold must be from 2 to the number of nodes (%zu), not %u", roster->count, roster->threshold);
    REQUIRE(roster->quorum >= roster->threshold && roster->quorum <= roster->count, HERMES_ERR_INVALID,
            "the quorum must be from the threshold (%u) to the number of nodes (%zu), not %u", roster->threshold,
            roster->count, roster->quorum);
    REQUIRE(roster->refresh_ms >= REFRESH_MIN_MS, HERMES_ERR_INVALID, "the refresh period must be at least 1s");
    for (size_t i = 0; i < roster->count; i++)
        TRY(check_member(roster, &roster->members[i]));
    return sharing_shape_check(&roster->params, roster_shape(roster));
}

hermes_status roster_sign(struct roster **out, const struct roster *draft, const struct signing_key *root,
                          const struct secret_identity *admin)
{
    AUTO_BUFFER struct hermes_buffer encoded = {0};

    TRY(check_roster(draft));
    envelope_begin(&encoded, OBJECT_ROSTER, draft->envelope.stamp.version);
    hermes_write_text(&encoded, draft->name);
    key_params_write(&encoded, &draft->params);
    hermes_write_u8(&encoded, (uint8_t)draft->threshold);
    hermes_write_u8(&encoded, (uint8_t)draft->quorum);
    hermes_write_u32(&encoded, draft->refresh_ms);
    hermes_write_u8(&encoded, (uint8_t)draft->count);
    for (size_t i = 0; i < draft->count; i++) {
        const struct member *member = &draft->members[i];
        hermes_write_u8(&encoded, (uint8_t)member->index);
        hermes_write_text(&encoded, member->name);
        identity_write(&encoded, &member->identity);
        hermes_write_text(&encoded, member->addresses);
        hermes_write_text(&encoded, member->resolved);
    }
    TRY(envelope_seal(&encoded, OBJECT_ROSTER, root, admin));
    return roster_parse(out, root, hermes_buffer_bytes(&encoded));
}

static hermes_status read_members(struct roster *roster, struct hermes_reader *in)
{
    size_t count = hermes_read_u8(in);

    REQUIRE(count <= INDEX_MAX, HERMES_ERR_LIMIT, "the roster has more than %d nodes", INDEX_MAX);
    if (count == 0)
        return HERMES_OK;
    roster->members = calloc(count, sizeof *roster->members);
    REQUIRE_MEMORY(roster->members);
    roster->count = count;
    for (struct member *member = roster->members; member < roster->members + count; member++) {
        member->index = hermes_read_u8(in);
        hermes_read_text(in, member->name, sizeof member->name);
        member->identity = identity_read(in);
        hermes_read_text(in, member->addresses, sizeof member->addresses);
        hermes_read_text(in, member->resolved, sizeof member->resolved);
    }
    return HERMES_OK;
}

hermes_status roster_parse(struct roster **out, const struct signing_key *root, struct hermes_bytes encoded)
{
    AUTO(roster_release) struct roster *roster = calloc(1, sizeof *roster);
    struct hermes_reader in;

    REQUIRE_MEMORY(roster);
    TRY(envelope_open(&roster->envelope, &in, OBJECT_ROSTER, root, encoded));
    hermes_read_text(&in, roster->name, sizeof roster->name);
    TRY(key_params_read(&roster->params, &in));
    roster->threshold = hermes_read_u8(&in);
    roster->quorum = hermes_read_u8(&in);
    roster->refresh_ms = hermes_read_u32(&in);
    TRY(read_members(roster, &in));
    TRY(hermes_reader_end(&in, "the roster"));
    TRY(check_roster(roster));
    roster->key_id = key_id_of(root, &roster->params);
    *out = TAKE(roster);
    return HERMES_OK;
}

struct roster *roster_keep(struct roster *roster)
{
    if (roster)
        envelope_keep(&roster->envelope);
    return roster;
}

void roster_release(struct roster *roster)
{
    if (!roster || !envelope_release(&roster->envelope))
        return;
    free(roster->members);
    free(roster);
}

void roster_replace(struct roster **place, struct roster *roster)
{
    struct roster *old = *place;

    *place = roster ? roster_keep(roster) : NULL;
    roster_release(old);
}

bool roster_has_stamp(const struct roster *roster, const struct stamp *stamp)
{
    return roster && stamp_compare(&roster->envelope.stamp, stamp) == 0;
}

const struct member *roster_find(const struct roster *roster, const struct channel_key *peer)
{
    for (size_t i = 0; roster && i < roster->count; i++)
        if (channel_key_equal(&roster->members[i].identity.channel, peer))
            return &roster->members[i];
    return NULL;
}

const struct member *roster_at(const struct roster *roster, unsigned index)
{
    for (size_t i = 0; roster && i < roster->count; i++)
        if (roster->members[i].index == index)
            return &roster->members[i];
    return NULL;
}

index_set roster_indices(const struct roster *roster)
{
    index_set indices = 0;

    for (size_t i = 0; roster && i < roster->count; i++)
        indices |= index_bit(roster->members[i].index);
    return indices;
}

struct sharing_shape roster_shape(const struct roster *roster)
{
    return (struct sharing_shape){roster_indices(roster), roster->threshold};
}
