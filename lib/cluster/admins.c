#include <cluster/objects.h>

#include <hermes/flow.h>

#include "envelope.h"

/* The lower half of a version counts seconds from the start of 2026, and stops halfway so that a wild clock uses none
 * up. */
#define VERSION_CLOCK_START UINT64_C(1767225600)

hermes_status admins_sign(struct admins **out, const struct admins *draft, const struct secret_identity *root)
{
    AUTO_BUFFER struct hermes_buffer encoded = {0};

    REQUIRE(draft->count <= ADMINS_MAX && draft->former_count <= ADMINS_MAX, HERMES_ERR_LIMIT,
            "a cluster has at most %d admins and monitors", ADMINS_MAX);
    envelope_begin(&encoded, OBJECT_ADMINS, draft->envelope.stamp.version);
    hermes_write_u8(&encoded, (uint8_t)draft->count);
    for (size_t i = 0; i < draft->count; i++) {
        hermes_write_text(&encoded, draft->entries[i].name);
        hermes_write_u8(&encoded, draft->entries[i].role);
        identity_write(&encoded, &draft->entries[i].identity);
    }
    for (size_t i = 0; i < draft->former_count; i++) {
        hermes_write(&encoded, draft->former[i].signing.bytes, PUBLIC_KEY_SIZE);
        hermes_write_u32(&encoded, draft->former[i].removed_in);
    }
    TRY(envelope_seal(&encoded, OBJECT_ADMINS, &root->public.signing, root));
    return admins_parse(out, &root->public.signing, hermes_buffer_bytes(&encoded));
}

static hermes_status check_entry(const struct admins *admins, const struct admin *entry)
{
    TRY(name_check("admin", entry->name));
    REQUIRE(entry->role == ROLE_ADMIN || entry->role == ROLE_MONITOR, HERMES_ERR_MALFORMED, "%s has an unknown role",
            entry->name);
    for (const struct admin *earlier = admins->entries; earlier < entry; earlier++)
        REQUIRE(!identities_overlap(&earlier->identity, &entry->identity), HERMES_ERR_INVALID,
                "%s and %s have the same identity", earlier->name, entry->name);
    return HERMES_OK;
}

hermes_status admins_parse(struct admins **out, const struct signing_key *root, struct hermes_bytes encoded)
{
    AUTO(admins_release) struct admins *admins = calloc(1, sizeof *admins);
    struct hermes_reader in;

    REQUIRE_MEMORY(admins);
    TRY(envelope_open(&admins->envelope, &in, OBJECT_ADMINS, root, encoded));
    REQUIRE(signing_key_equal(&admins->envelope.signer, root), HERMES_ERR_VERIFY,
            "the admin list is not signed by this cluster's root key");

    admins->count = hermes_read_u8(&in);
    REQUIRE(admins->count >= 1 && admins->count <= ADMINS_MAX && admins->envelope.stamp.version <= UINT32_MAX,
            HERMES_ERR_MALFORMED, "the admin list has an impossible length or version");
    admins->entries = calloc(admins->count, sizeof *admins->entries);
    REQUIRE_MEMORY(admins->entries);
    for (struct admin *entry = admins->entries; entry < admins->entries + admins->count; entry++) {
        hermes_read_text(&in, entry->name, sizeof entry->name);
        entry->role = hermes_read_u8(&in);
        entry->identity = identity_read(&in);
    }
    while (in.rest.size > 0 && admins->former_count < ADMINS_MAX) {
        struct former_admin *former = &admins->former[admins->former_count++];
        hermes_read(&in, former->signing.bytes, PUBLIC_KEY_SIZE);
        former->removed_in = hermes_read_u32(&in);
    }
    TRY(hermes_reader_end(&in, "the admin list"));
    for (size_t i = 0; i < admins->count; i++)
        TRY(check_entry(admins, &admins->entries[i]));
    *out = TAKE(admins);
    return HERMES_OK;
}

struct admins *admins_keep(struct admins *admins)
{
    if (admins)
        envelope_keep(&admins->envelope);
    return admins;
}

void admins_release(struct admins *admins)
{
    if (!admins || !envelope_release(&admins->envelope))
        return;
    free(admins->entries);
    free(admins);
}

const struct admin *admins_find(const struct admins *admins, const struct channel_key *peer)
{
    for (size_t i = 0; admins && i < admins->count; i++)
        if (channel_key_equal(&admins->entries[i].identity.channel, peer))
            return &admins->entries[i];
    return NULL;
}

const struct admin *admins_with_key(const struct admins *admins, const struct signing_key *key)
{
    for (size_t i = 0; admins && i < admins->count; i++)
        if (admins->entries[i].role == ROLE_ADMIN && signing_key_equal(&admins->entries[i].identity.signing, key))
            return &admins->entries[i];
    return NULL;
}

const struct former_admin *admins_former(const struct admins *admins, const struct signing_key *key)
{
    for (size_t i = 0; admins && i < admins->former_count; i++)
        if (signing_key_equal(&admins->former[i].signing, key))
            return &admins->former[i];
    return NULL;
}

const struct admin *admins_signer(const struct admins *admins, const struct envelope *object)
{
    return admins_with_key(admins, &object->signer);
}

hermes_status admins_vouch(const struct admins *admins, const struct envelope *object)
{
    REQUIRE(admins_signer(admins, object), HERMES_ERR_DENIED, "it is not signed by a current admin");
    REQUIRE(object->stamp.version >> 32 <= admins->envelope.stamp.version, HERMES_ERR_DENIED,
            "it is signed under a later admin list");
    return HERMES_OK;
}

bool admins_once_vouched(const struct admins *admins, const struct envelope *object)
{
    const struct former_admin *former = admins_former(admins, &object->signer);

    return former && object->stamp.version >> 32 < former->removed_in;
}

hermes_status object_next_version(uint64_t *version, const struct admins *admins, uint64_t previous, uint64_t unix_time)
{
    uint64_t list = admins->envelope.stamp.version;
    uint64_t clock = unix_time > VERSION_CLOCK_START ? unix_time - VERSION_CLOCK_START : 0;
    uint64_t next = list << 32 | (clock < UINT32_MAX / 2 ? clock : UINT32_MAX / 2);

    REQUIRE(previous >> 32 <= list, HERMES_ERR_STALE, "the nodes have a later admin list than this folder");
    REQUIRE(previous != (list << 32 | UINT32_MAX), HERMES_ERR_LIMIT,
            "the versions under this admin list are used up; any 'hermes admin' change starts them again");
    *version = next > previous ? next : previous + 1;
    return HERMES_OK;
}
