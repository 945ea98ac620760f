/* record = version u8 | <name> | sig u8 | <sign key> | dh u8 | <dh key> | roles u32 | not_before u64 | not_after u64 |
 *          <signature>
 * The kid is the hash from <name> to <dh key>. The authority signs everything before <signature>. */
#include "trust/record.h"

#include <stdatomic.h>

#include "crypto/dh.h"
#include "crypto/sign.h"
#include "trust/armor.h"

#define RECORD_LABEL "graphene/1 record"

enum {
    RECORD_VERSION = 1
};

struct stored_record {
    struct graphene_record fields; /* views into encoded */
    atomic_size_t references;
    struct graphene_verifier verifier;
    struct hermes_bytes encoded;
    char name[]; /* and then the encoding */
};

static struct stored_record *stored(const struct graphene_record *record)
{
    return (struct stored_record *)record;
}

hermes_status graphene_name_check(const char *name)
{
    char printable[GRAPHENE_NAME_SIZE];

    REQUIRE(strlen(name) < sizeof printable, HERMES_ERR_LIMIT, "a name has at most %zu bytes", sizeof printable - 1);
    memcpy(printable, name, strlen(name) + 1);
    hermes_text_sanitize(printable);
    REQUIRE(strcmp(printable, name) == 0, HERMES_ERR_MALFORMED, "a name may not hold control characters");
    return HERMES_OK;
}

static void write_signed_part(struct hermes_buffer *out, const struct graphene_record *record)
{
    hermes_write_u8(out, RECORD_VERSION);
    hermes_write_text(out, record->name ? record->name : "");
    hermes_write_u8(out, (uint8_t)record->sig);
    hermes_write_field16(out, record->sign_key);
    hermes_write_u8(out, (uint8_t)record->dh);
    hermes_write_field16(out, record->dh_key);
    hermes_write_u32(out, record->roles);
    hermes_write_u64(out, record->not_before);
    hermes_write_u64(out, record->not_after);
}

void graphene_record_encode(struct hermes_buffer *out, const struct graphene_record *record)
{
    write_signed_part(out, record);
    hermes_write_field16(out, record->signature);
}

static hermes_status read_fields(struct graphene_record *record, char name[GRAPHENE_NAME_SIZE],
                                 const struct graphene_algorithms *algorithms, struct hermes_bytes encoded)
{
    struct hermes_reader in = hermes_reader_of(encoded);

    REQUIRE(hermes_read_u8(&in) == RECORD_VERSION || in.failed, HERMES_ERR_VERSION,
            "the record is from a later release of Graphene");
    struct hermes_bytes identifying = in.rest;
    hermes_read_text(&in, name, GRAPHENE_NAME_SIZE);
    record->sig = hermes_read_u8(&in);
    record->sign_key = hermes_read_field16(&in);
    record->dh = hermes_read_u8(&in);
    record->dh_key = hermes_read_field16(&in);
    identifying.size -= in.rest.size;
    record->roles = hermes_read_u32(&in);
    record->not_before = hermes_read_u64(&in);
    record->not_after = hermes_read_u64(&in);
    record->signature = hermes_read_field16(&in);
    TRY(hermes_reader_end(&in, "the record"));

    TRY(graphene_name_check(name));
    const struct graphene_group *group = graphene_group_of(algorithms, record->dh);
    REQUIRE(group && record->dh_key.size == group->public_size && record->signature.size <= GRAPHENE_MAX_SIGNATURE_SIZE,
            HERMES_ERR_MALFORMED, "the record has a key or signature of an unknown kind");
    graphene_hash(record->kid, &identifying, 1);
    return HERMES_OK;
}

static void rebase(struct hermes_bytes *view, const uint8_t *from, const uint8_t *to)
{
    view->data = to + (view->data - from);
}

static hermes_status decode(const struct graphene_record **out, const struct graphene_algorithms *algorithms,
                            struct hermes_bytes encoded)
{
    struct graphene_record fields = {0};
    char name[GRAPHENE_NAME_SIZE];

    TRY(read_fields(&fields, name, algorithms, encoded));
    AUTO_FREE struct stored_record *record = malloc(sizeof *record + strlen(name) + 1 + encoded.size);
    REQUIRE_MEMORY(record);

    uint8_t *copy = mempcpy(record->name, name, strlen(name) + 1);
    memcpy(copy, encoded.data, encoded.size);
    fields.name = record->name;
    rebase(&fields.sign_key, encoded.data, copy);
    rebase(&fields.dh_key, encoded.data, copy);
    rebase(&fields.signature, encoded.data, copy);
    record->fields = fields;
    record->encoded = HERMES_BYTES(copy, encoded.size);
    atomic_init(&record->references, 1);
    TRY(graphene_verifier_init(&record->verifier, algorithms, fields.sig, fields.sign_key));
    *out = &TAKE(record)->fields;
    return HERMES_OK;
}

hermes_status graphene_record_decode(const struct graphene_record **out, struct hermes_bytes encoded)
{
    return decode(out, &graphene_all_algorithms, encoded);
}

hermes_status graphene_record_make(const struct graphene_record **out, const struct graphene_algorithms *algorithms,
                                   const struct graphene_record *fields)
{
    AUTO_BUFFER struct hermes_buffer encoded = {0};

    TRY(graphene_name_check(fields->name ? fields->name : ""));
    graphene_record_encode(&encoded, fields);
    TRY(hermes_buffer_status(&encoded));
    return decode(out, algorithms, hermes_buffer_bytes(&encoded));
}

hermes_status graphene_record_new(const struct graphene_record **out, const struct graphene_record *fields)
{
    return graphene_record_make(out, &graphene_all_algorithms, fields);
}

hermes_status graphene_record_from_raw(const struct graphene_record **out, const char *name,
                                       const uint8_t ed25519[GRAPHENE_RAW_KEY_SIZE],
                                       const uint8_t x25519[GRAPHENE_RAW_KEY_SIZE])
{
    return graphene_record_make(out, &graphene_sodium_algorithms,
                                &(struct graphene_record){.name = name,
                                                          .sig = GRAPHENE_ED25519,
                                                          .sign_key = {ed25519, GRAPHENE_RAW_KEY_SIZE},
                                                          .dh = GRAPHENE_X25519,
                                                          .dh_key = {x25519, GRAPHENE_RAW_KEY_SIZE}});
}

const struct graphene_record *graphene_record_retain(const struct graphene_record *record)
{
    if (record)
        stored(record)->references++;
    return record;
}

void graphene_record_release(const struct graphene_record *record)
{
    if (!record || --stored(record)->references > 0)
        return;
    graphene_verifier_free(&stored(record)->verifier);
    free(stored(record));
}

struct hermes_bytes graphene_record_encoded(const struct graphene_record *record)
{
    return stored(record)->encoded;
}

hermes_status graphene_verify(const struct graphene_record *signer, const char *label, struct hermes_bytes data,
                              struct hermes_bytes signature)
{
    return graphene_verifier_check(&stored(signer)->verifier, label, data, signature);
}

hermes_status graphene_record_issue(const struct graphene_record **out, const struct graphene_record *subject,
                                    struct graphene_signer authority)
{
    AUTO_BUFFER struct hermes_buffer signed_part = {0};
    AUTO_BUFFER struct hermes_buffer signature = {0};
    struct graphene_record fields = *subject;

    write_signed_part(&signed_part, subject);
    TRY(hermes_buffer_status(&signed_part));
    TRY(graphene_sign(&signature, authority, RECORD_LABEL, hermes_buffer_bytes(&signed_part)));
    fields.signature = hermes_buffer_bytes(&signature);
    return graphene_record_new(out, &fields);
}

hermes_status graphene_record_check_issuer(const struct graphene_record *record,
                                           const struct graphene_record *authority)
{
    struct hermes_bytes signed_part = graphene_record_encoded(record);

    signed_part.size -= sizeof(uint16_t) + record->signature.size;
    TRY_IN(graphene_verify(authority, RECORD_LABEL, signed_part, record->signature),
           "the record of \"%s\" is not from the authority \"%s\"", record->name, authority->name);
    return HERMES_OK;
}

hermes_status graphene_record_check_dates(const struct graphene_record *record, uint64_t unix_time)
{
    REQUIRE(unix_time >= record->not_before, HERMES_ERR_DENIED, "the record of \"%s\" is not valid yet", record->name);
    REQUIRE(record->not_after == 0 || unix_time <= record->not_after, HERMES_ERR_DENIED,
            "the record of \"%s\" has expired", record->name);
    return HERMES_OK;
}

hermes_status graphene_record_check_group(const struct graphene_record *record, struct graphene_policy policy)
{
    char text[GRAPHENE_POLICY_TEXT_SIZE];

    REQUIRE(record->dh == policy.dh, HERMES_ERR_INVALID,
            "the Diffie-Hellman key of \"%s\" is not in the group of the policy %s", record->name,
            graphene_policy_format(policy, text));
    return HERMES_OK;
}

void graphene_record_format(struct hermes_buffer *out, const struct graphene_record *record)
{
    graphene_armor_write(out, "record", graphene_record_encoded(record));
}

hermes_status graphene_record_load(const struct graphene_record **out, const char *path)
{
    AUTO_BUFFER struct hermes_buffer encoded = {0};

    TRY(graphene_armor_load(&encoded, "record", path));
    TRY_IN(graphene_record_decode(out, hermes_buffer_bytes(&encoded)), "%s", path);
    return HERMES_OK;
}
