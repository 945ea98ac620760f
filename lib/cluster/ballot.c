#include <cluster/objects.h>

#include <sodium.h>

#include "envelope.h"

enum {
    NONCE_SIZE = 16 /* two commands of one admin must not take each other's ballot for their own */
};

hermes_status ballot_sign(struct ballot **out, uint64_t version, const struct signing_key *root,
                          const struct secret_identity *signer)
{
    AUTO_BUFFER struct hermes_buffer encoded = {0};
    uint8_t nonce[NONCE_SIZE];

    randombytes_buf(nonce, sizeof nonce);
    envelope_begin(&encoded, OBJECT_BALLOT, version);
    hermes_write(&encoded, nonce, sizeof nonce);
    TRY(envelope_seal(&encoded, OBJECT_BALLOT, root, signer));
    return ballot_parse(out, root, hermes_buffer_bytes(&encoded));
}

hermes_status ballot_parse(struct ballot **out, const struct signing_key *root, struct hermes_bytes encoded)
{
    AUTO(ballot_release) struct ballot *ballot = calloc(1, sizeof *ballot);
    struct hermes_reader in;

    REQUIRE_MEMORY(ballot);
    TRY(envelope_open(&ballot->envelope, &in, OBJECT_BALLOT, root, encoded));
    hermes_read_view(&in, NONCE_SIZE);
    TRY(hermes_reader_end(&in, "the ballot"));
    ballot->scope = signing_key_equal(&ballot->envelope.signer, root) ? BALLOT_FOR_ADMINS : BALLOT_FOR_KEYS;
    *out = TAKE(ballot);
    return HERMES_OK;
}

void ballot_release(struct ballot *ballot)
{
    if (ballot && envelope_release(&ballot->envelope))
        free(ballot);
}

hermes_status ballot_vouch(const struct ballot *ballot, const struct admins *admins)
{
    return ballot->scope == BALLOT_FOR_ADMINS ? HERMES_OK : admins_vouch(admins, &ballot->envelope);
}
