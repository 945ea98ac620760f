/* identity = <name> | sig u8 | <signing secret> | dh u8 | <dh secret> */
#include <stdatomic.h>

#include <hermes/file.h>

#include "crypto/dh.h"
#include "crypto/sign.h"
#include "trust/armor.h"
#include "trust/record.h"

enum {
    SECRET_FILE_MODE = 0600
};

struct graphene_identity {
    atomic_size_t references;
    const struct graphene_record *record;
    struct graphene_signing_key signing;
    struct graphene_dh_key *dh;
};

/* An empty secret asks for a random one. */
static hermes_status assemble(struct graphene_identity **out, const struct graphene_algorithms *algorithms,
                              const char *name, enum graphene_sig sig, struct hermes_bytes signing_secret,
                              enum graphene_dh dh, struct hermes_bytes dh_secret)
{
    AUTO(graphene_identity_release) struct graphene_identity *identity = calloc(1, sizeof *identity);

    REQUIRE_MEMORY(identity);
    atomic_init(&identity->references, 1);
    TRY(graphene_signing_key_init(&identity->signing, algorithms, sig, signing_secret));
    TRY(graphene_dh_static(&identity->dh, algorithms, dh, dh_secret));

    struct graphene_record fields = {.name = name,
                                     .sig = sig,
                                     .sign_key = hermes_buffer_bytes(&identity->signing.public_key),
                                     .dh = dh,
                                     .dh_key = graphene_dh_public(identity->dh)};
    TRY(graphene_record_make(&identity->record, algorithms, &fields));
    *out = TAKE(identity);
    return HERMES_OK;
}

hermes_status graphene_identity_generate(struct graphene_identity **out, const char *name, enum graphene_sig sig,
                                         enum graphene_dh dh)
{
    return assemble(out, &graphene_all_algorithms, name, sig, NO_BYTES, dh, NO_BYTES);
}

hermes_status graphene_identity_from_raw(struct graphene_identity **out, const char *name,
                                         const uint8_t ed25519_seed[GRAPHENE_RAW_KEY_SIZE],
                                         const uint8_t x25519_scalar[GRAPHENE_RAW_KEY_SIZE])
{
    return assemble(out, &graphene_sodium_algorithms, name, GRAPHENE_ED25519,
                    HERMES_BYTES(ed25519_seed, GRAPHENE_RAW_KEY_SIZE), GRAPHENE_X25519,
                    HERMES_BYTES(x25519_scalar, GRAPHENE_RAW_KEY_SIZE));
}

struct graphene_identity *graphene_identity_retain(struct graphene_identity *identity)
{
    if (identity)
        identity->references++;
    return identity;
}

void graphene_identity_release(struct graphene_identity *identity)
{
    if (!identity || --identity->references > 0)
        return;
    graphene_record_release(identity->record);
    graphene_signing_key_free(&identity->signing);
    graphene_dh_free(identity->dh);
    free(identity);
}

const struct graphene_record *graphene_identity_record(const struct graphene_identity *identity)
{
    return identity->record;
}

const struct graphene_dh_key *graphene_identity_dh_key(const struct graphene_identity *identity)
{
    return identity->dh;
}

struct graphene_signer graphene_identity_signer(struct graphene_identity *identity)
{
    return graphene_signing_key_signer(&identity->signing);
}

hermes_status graphene_identity_decode(struct graphene_identity **out, struct hermes_bytes encoded)
{
    struct hermes_reader in = hermes_reader_of(encoded);
    char name[GRAPHENE_NAME_SIZE];

    hermes_read_text(&in, name, sizeof name);
    enum graphene_sig sig = hermes_read_u8(&in);
    struct hermes_bytes signing_secret = hermes_read_field16(&in);
    enum graphene_dh dh = hermes_read_u8(&in);
    struct hermes_bytes dh_secret = hermes_read_field16(&in);
    TRY(hermes_reader_end(&in, "the identity"));
    REQUIRE(signing_secret.size > 0 && dh_secret.size > 0, HERMES_ERR_MALFORMED, "the identity lacks a key");
    return assemble(out, &graphene_all_algorithms, name, sig, signing_secret, dh, dh_secret);
}

hermes_status graphene_identity_load(struct graphene_identity **out, const char *path)
{
    AUTO_BUFFER struct hermes_buffer encoded = {.secret = true};

    TRY(graphene_armor_load(&encoded, "identity", path));
    TRY_IN(graphene_identity_decode(out, hermes_buffer_bytes(&encoded)), "%s", path);
    return HERMES_OK;
}

hermes_status graphene_identity_save(const struct graphene_identity *identity, const char *path)
{
    AUTO_BUFFER struct hermes_buffer encoded = {.secret = true};
    AUTO_BUFFER struct hermes_buffer text = {.secret = true};

    hermes_write_text(&encoded, identity->record->name);
    hermes_write_u8(&encoded, (uint8_t)identity->record->sig);
    hermes_write_field16(&encoded, graphene_signing_key_secret(&identity->signing));
    hermes_write_u8(&encoded, (uint8_t)identity->record->dh);
    hermes_write_field16(&encoded, HERMES_BYTES(identity->dh->secret, identity->dh->group->secret_size));
    TRY(hermes_buffer_status(&encoded));
    graphene_armor_write(&text, "identity", hermes_buffer_bytes(&encoded));
    TRY(hermes_buffer_status(&text));
    return hermes_file_create(path, hermes_buffer_bytes(&text), SECRET_FILE_MODE);
}
