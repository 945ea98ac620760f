/* status = version u8 | nonce[16] | serial u64 | not_after u64 | revoked kids behind a u32 length | signature */
#include "trust/directory.h"

#include <inttypes.h>
#include <sodium.h>

#include <hermes/file.h>

#include "trust/armor.h"
#include "trust/record.h"

#define STATUS_LABEL "graphene/1 status"

enum {
    STATUS_VERSION = 1,
    STATUS_FRESH_MS = 60 * SECOND_MS,
    STATUS_GRACE_MS = 10 * 60 * SECOND_MS
};

struct listing {
    uint8_t kid[GRAPHENE_KID_SIZE];
    const struct graphene_record *record;
};

struct graphene_directory {
    const struct graphene_record *authority;
    const struct graphene_clock *clock;
    void *pinned, *issued; /* trees of entries */

    uint64_t serial;
    uint64_t fresh_until_ms; /* an uptime; zero before the first status */
    struct hermes_buffer revoked;

    graphene_fetch_fn *fetch;
    graphene_refresh_fn *refresh;
    void *fetch_context, *refresh_context;
};

static void entry_free(void *entry)
{
    graphene_record_release(((struct listing *)entry)->record);
    free(entry);
}

static void entries_free(void **tree)
{
    tdestroy(TAKE(*tree), entry_free);
}

static hermes_status entries_put(void *tree, const struct graphene_record *record)
{
    AUTO_FREE struct listing *fresh = calloc(1, sizeof *fresh);

    REQUIRE_MEMORY(fresh);
    memcpy(fresh->kid, record->kid, sizeof fresh->kid);
    struct listing **node = tsearch(fresh, tree, compare_hashes);
    REQUIRE_MEMORY(node);
    if (*node == fresh)
        fresh = NULL;

    const struct graphene_record *replaced = (*node)->record;
    (*node)->record = graphene_record_retain(record);
    graphene_record_release(replaced);
    return HERMES_OK;
}

static const struct graphene_record *entries_get(void *const *tree, const uint8_t *kid)
{
    const struct listing *entry = tree_find(tree, kid, compare_hashes);

    return entry ? entry->record : NULL;
}

hermes_status graphene_directory_new(struct graphene_directory **out, const struct graphene_directory_options *options)
{
    struct graphene_directory *directory = calloc(1, sizeof *directory);

    REQUIRE_MEMORY(directory);
    if (options) {
        directory->authority = graphene_record_retain(options->authority);
        directory->serial = options->least_serial;
        directory->clock = options->clock;
    }
    *out = directory;
    return HERMES_OK;
}

void graphene_directory_free(struct graphene_directory *directory)
{
    if (!directory)
        return;
    entries_free(&directory->pinned);
    entries_free(&directory->issued);
    hermes_buffer_free(&directory->revoked);
    graphene_record_release(directory->authority);
    free(directory);
}

hermes_status graphene_directory_pin(struct graphene_directory *directory, const struct graphene_record *record)
{
    return entries_put(&directory->pinned, record);
}

static hermes_status read_record(struct hermes_reader *text, graphene_record_fn *take, void *context)
{
    AUTO_BUFFER struct hermes_buffer encoded = {0};
    AUTO(graphene_record_release) const struct graphene_record *record = NULL;

    TRY(graphene_armor_read(&encoded, "record", text));
    TRY(graphene_record_decode(&record, hermes_buffer_bytes(&encoded)));
    return take(context, record);
}

hermes_status graphene_records_read(const char *path, graphene_record_fn *take, void *context)
{
    AUTO_BUFFER struct hermes_buffer contents = {0};

    TRY(hermes_file_read(path, GRAPHENE_FILE_LIMIT, &contents));
    struct hermes_reader text = hermes_reader_of(hermes_buffer_bytes(&contents));
    for (size_t number = 1; graphene_armor_skip(&text); number++)
        TRY_IN(read_record(&text, take, context), "%s, record %zu", path, number);
    return HERMES_OK;
}

hermes_status graphene_directory_load_pins(struct graphene_directory *directory, const char *const *paths, size_t count)
{
    CLEANUP(entries_free) void *pinned = NULL;

    for (size_t i = 0; i < count; i++)
        TRY(graphene_records_read(paths[i], entries_put, &pinned));
    entries_free(&directory->pinned);
    directory->pinned = TAKE(pinned);
    return HERMES_OK;
}

static hermes_status check_issuer(const struct graphene_directory *directory, const struct graphene_record *record)
{
    REQUIRE(directory->authority, HERMES_ERR_DENIED, "the record of \"%s\" is not pinned", record->name);
    return graphene_record_check_issuer(record, directory->authority);
}

hermes_status graphene_directory_add(struct graphene_directory *directory, const struct graphene_record *record)
{
    const struct graphene_record *known = entries_get(&directory->issued, record->kid);

    if (known && same_bytes(graphene_record_encoded(known), graphene_record_encoded(record)))
        return HERMES_OK;
    TRY(check_issuer(directory, record));
    REQUIRE(!known || record->not_before >= known->not_before, HERMES_ERR_STALE,
            "a newer record of \"%s\" is already known", record->name);
    return entries_put(&directory->issued, record);
}

const struct graphene_record *graphene_directory_find(const struct graphene_directory *directory,
                                                      const uint8_t kid[GRAPHENE_KID_SIZE])
{
    const struct graphene_record *pinned = entries_get(&directory->pinned, kid);

    return pinned ? pinned : entries_get(&directory->issued, kid);
}

static hermes_status check_not_revoked(const struct graphene_directory *directory, const struct graphene_record *record)
{
    size_t count = directory->revoked.size / GRAPHENE_KID_SIZE;

    REQUIRE(count == 0 || !bsearch(record->kid, directory->revoked.data, count, GRAPHENE_KID_SIZE, compare_hashes),
            HERMES_ERR_DENIED, "\"%s\" is revoked", record->name);
    return HERMES_OK;
}

static hermes_status check_trusted(const struct graphene_record **out, const struct graphene_directory *directory,
                                   const uint8_t *kid, uint64_t grace_ms)
{
    const struct graphene_record *pinned = entries_get(&directory->pinned, kid);
    const struct graphene_record *record = pinned ? pinned : entries_get(&directory->issued, kid);

    REQUIRE(record, HERMES_ERR_DENIED, "the peer is not known");
    TRY(graphene_record_check_dates(record, clock_date(directory->clock)));
    TRY(check_not_revoked(directory, record));
    REQUIRE(pinned || (directory->fresh_until_ms &&
                       graphene_uptime_ms(directory->clock) < directory->fresh_until_ms + grace_ms),
            HERMES_ERR_STALE, "there is no fresh status from the key server");
    *out = record;
    return HERMES_OK;
}

hermes_status graphene_directory_check(const struct graphene_directory *directory, const uint8_t kid[GRAPHENE_KID_SIZE])
{
    const struct graphene_record *record = NULL;

    return check_trusted(&record, directory, kid, 0);
}

hermes_status graphene_directory_recheck(const struct graphene_directory *directory,
                                         const struct graphene_record *record)
{
    const struct graphene_record *current = NULL;

    TRY(check_trusted(&current, directory, record->kid, STATUS_GRACE_MS));
    REQUIRE(current->roles == record->roles, HERMES_ERR_DENIED, "the roles of \"%s\" have changed", record->name);
    return HERMES_OK;
}

hermes_status graphene_directory_vouch(const struct graphene_directory *directory, const struct graphene_record *record)
{
    const struct graphene_record *pinned = entries_get(&directory->pinned, record->kid);

    if (!pinned || !same_bytes(graphene_record_encoded(pinned), graphene_record_encoded(record)))
        TRY(check_issuer(directory, record));
    return check_not_revoked(directory, record);
}

hermes_status graphene_status_issue(struct hermes_buffer *out, const struct graphene_status *status,
                                    struct graphene_signer authority)
{
    size_t start = out->size;

    hermes_write_u8(out, STATUS_VERSION);
    hermes_write(out, status->nonce, sizeof status->nonce);
    hermes_write_u64(out, status->serial);
    hermes_write_u64(out, status->not_after);
    hermes_write_field32(out, status->revoked);
    TRY(hermes_buffer_status(out));
    return graphene_sign(out, authority, STATUS_LABEL, HERMES_BYTES(out->data + start, out->size - start));
}

static hermes_status read_status(struct graphene_status *status, struct hermes_bytes encoded,
                                 const struct graphene_record *authority)
{
    struct hermes_reader in = hermes_reader_of(encoded);

    REQUIRE(authority, HERMES_ERR_INVALID, "the directory has no authority");
    REQUIRE(hermes_read_u8(&in) == STATUS_VERSION || in.failed, HERMES_ERR_VERSION,
            "the status is from a later release of Graphene");
    hermes_read(&in, status->nonce, sizeof status->nonce);
    status->serial = hermes_read_u64(&in);
    status->not_after = hermes_read_u64(&in);
    status->revoked = hermes_read_field32(&in);
    TRY(hermes_reader_status(&in, "the status"));
    TRY_IN(graphene_verify(authority, STATUS_LABEL, HERMES_BYTES(encoded.data, encoded.size - in.rest.size), in.rest),
           "the status");

    const uint8_t *kids = status->revoked.data;
    bool sorted = status->revoked.size % GRAPHENE_KID_SIZE == 0;
    for (size_t at = GRAPHENE_KID_SIZE; sorted && at < status->revoked.size; at += GRAPHENE_KID_SIZE)
        sorted = compare_hashes(kids + at - GRAPHENE_KID_SIZE, kids + at) < 0;
    REQUIRE(sorted, HERMES_ERR_MALFORMED, "the status does not list whole kids in ascending order");
    return HERMES_OK;
}

/* A key server that was restored from a backup can reach its old serial again with other revocations. */
static hermes_status check_none_forgotten(struct hermes_bytes known, struct hermes_bytes offered)
{
    char text[2 * GRAPHENE_KID_SIZE + 1];

    for (size_t at = 0, there = 0; at < known.size; at += GRAPHENE_KID_SIZE) {
        const uint8_t *kid = known.data + at;
        while (there < offered.size && compare_hashes(offered.data + there, kid) < 0)
            there += GRAPHENE_KID_SIZE;
        REQUIRE(there < offered.size && compare_hashes(offered.data + there, kid) == 0, HERMES_ERR_STALE,
                "the status takes back the revocation of kid %s",
                sodium_bin2hex(text, sizeof text, kid, GRAPHENE_KID_SIZE));
    }
    return HERMES_OK;
}

hermes_status graphene_directory_take_status(struct graphene_directory *directory, struct hermes_bytes status,
                                             const uint8_t nonce[GRAPHENE_NONCE_SIZE], uint64_t asked_ms)
{
    static const uint8_t file_nonce[GRAPHENE_NONCE_SIZE];
    AUTO_BUFFER struct hermes_buffer revoked = {0};
    struct graphene_status fields;
    uint64_t now = graphene_uptime_ms(directory->clock);
    uint64_t date = clock_date(directory->clock);

    TRY(read_status(&fields, status, directory->authority));
    REQUIRE(memcmp(fields.nonce, nonce ? nonce : file_nonce, sizeof fields.nonce) == 0, HERMES_ERR_VERIFY,
            "the status answers another question");
    TRY(check_none_forgotten(hermes_buffer_bytes(&directory->revoked), fields.revoked));
    REQUIRE(fields.serial >= directory->serial, HERMES_ERR_STALE,
            "the status has serial %" PRIu64 ", but %" PRIu64 " has been seen", fields.serial, directory->serial);

    uint64_t seconds_left = fields.not_after > date ? MIN(fields.not_after - date, UINT32_MAX) : 0;
    uint64_t fresh_until = nonce ? asked_ms + STATUS_FRESH_MS : now + seconds_left * SECOND_MS;
    REQUIRE(fresh_until > now, HERMES_ERR_STALE, "the status is too old");
    write_bytes(&revoked, fields.revoked);
    TRY(hermes_buffer_status(&revoked));

    struct hermes_buffer previous = directory->revoked;
    directory->revoked = revoked;
    revoked = previous;
    directory->serial = fields.serial;
    directory->fresh_until_ms = fresh_until;
    return HERMES_OK;
}

hermes_status graphene_directory_set_status(struct graphene_directory *directory, struct hermes_bytes status,
                                            const uint8_t nonce[GRAPHENE_NONCE_SIZE], uint64_t asked_ms)
{
    uint64_t now = clock_now(directory->clock);

    return graphene_directory_take_status(directory, status, nonce,
                                          graphene_uptime_ms(directory->clock) - (now - asked_ms));
}

uint64_t graphene_directory_uptime(const struct graphene_directory *directory)
{
    return graphene_uptime_ms(directory->clock);
}

uint64_t graphene_directory_serial(const struct graphene_directory *directory)
{
    return directory->serial;
}

void graphene_directory_raise_serial(struct graphene_directory *directory, uint64_t serial)
{
    directory->serial = MAX(directory->serial, serial);
}

const struct graphene_record *graphene_directory_authority(const struct graphene_directory *directory)
{
    return directory->authority;
}

void graphene_directory_set_fetcher(struct graphene_directory *directory, graphene_fetch_fn *fetch, void *context)
{
    directory->fetch = fetch;
    directory->fetch_context = context;
}

hermes_status graphene_directory_fetch(struct graphene_directory *directory, const uint8_t kid[GRAPHENE_KID_SIZE])
{
    REQUIRE(directory->fetch, HERMES_ERR_DENIED, "the peer is not known");
    return directory->fetch(directory->fetch_context, kid);
}

void graphene_directory_set_refresher(struct graphene_directory *directory, graphene_refresh_fn *refresh, void *context)
{
    if (!refresh && context != directory->refresh_context)
        return;
    directory->refresh = refresh;
    directory->refresh_context = context;
}

hermes_status graphene_directory_refresh(struct graphene_directory *directory, enum status_need need,
                                         uint64_t deadline_ms)
{
    if (directory->refresh)
        return directory->refresh(directory->refresh_context, need, deadline_ms);
    REQUIRE(need != STATUS_REQUIRED, HERMES_ERR_STALE, "there is no fresh status from the key server");
    return HERMES_OK;
}
