/* Who made an entry of a policy. Nothing is allowed or refused by this, so it is checked only when it is shown. */
#include <hermes/array.h>
#include <hermes/flow.h>

#include "policy.h"

#define ISSUED_LABEL "hermes/2 issued"
#define TERMS_LABEL "hermes/2 terms"
#define REVOKED_LABEL "hermes/2 revoked"

/* Both take the entry's bytes, and add the admin's name to them. */
static hermes_status attest(struct authorship *out, const char *label, const struct key_id *key_id,
                            struct hermes_buffer *entry, const char *name, const struct secret_identity *admin)
{
    *out = (struct authorship){.signer = admin->public.signing};
    SET_TEXT(out->name, name);
    hermes_write_text(entry, out->name);
    TRY(hermes_buffer_status(entry));

    const struct hermes_bytes parts[] = {{key_id->bytes, sizeof key_id->bytes}, hermes_buffer_bytes(entry)};
    identity_sign(out->signature, admin, label, parts, COUNT_OF(parts));
    return HERMES_OK;
}

static struct author identify(const struct authorship *claim, const char *label, const struct key_id *key_id,
                              struct hermes_buffer *entry, const struct admins *admins)
{
    const struct admin *current = admins_with_key(admins, &claim->signer);

    hermes_write_text(entry, claim->name);
    const struct hermes_bytes parts[] = {{key_id->bytes, sizeof key_id->bytes}, hermes_buffer_bytes(entry)};
    if ((!current && !admins_former(admins, &claim->signer)) || entry->failure != HERMES_OK ||
        !signature_valid(claim->signature, &claim->signer, label, parts, COUNT_OF(parts)))
        return (struct author){0};
    return (struct author){current ? current->name : claim->name, !current};
}

hermes_status grant_attest(struct grant *grant, bool is_new, const struct key_id *key_id, const char *admin_name,
                           const struct secret_identity *admin)
{
    AUTO_BUFFER struct hermes_buffer client = {0};
    AUTO_BUFFER struct hermes_buffer terms = {0};

    grant_write_client(&client, grant);
    grant_write_terms(&terms, grant);
    if (is_new)
        TRY(attest(&grant->issued, ISSUED_LABEL, key_id, &client, admin_name, admin));
    return attest(&grant->terms, TERMS_LABEL, key_id, &terms, admin_name, admin);
}

hermes_status revocation_attest(struct revocation *revocation, const struct key_id *key_id, const char *admin_name,
                                const struct secret_identity *admin)
{
    AUTO_BUFFER struct hermes_buffer entry = {0};

    revocation_write(&entry, revocation);
    return attest(&revocation->author, REVOKED_LABEL, key_id, &entry, admin_name, admin);
}

struct author grant_issuer(const struct grant *grant, const struct key_id *key_id, const struct admins *admins)
{
    AUTO_BUFFER struct hermes_buffer entry = {0};

    grant_write_client(&entry, grant);
    return identify(&grant->issued, ISSUED_LABEL, key_id, &entry, admins);
}

struct author grant_terms_author(const struct grant *grant, const struct key_id *key_id, const struct admins *admins)
{
    AUTO_BUFFER struct hermes_buffer entry = {0};

    grant_write_terms(&entry, grant);
    return identify(&grant->terms, TERMS_LABEL, key_id, &entry, admins);
}

struct author revocation_author(const struct revocation *revocation, const struct key_id *key_id,
                                const struct admins *admins)
{
    AUTO_BUFFER struct hermes_buffer entry = {0};

    revocation_write(&entry, revocation);
    return identify(&revocation->author, REVOKED_LABEL, key_id, &entry, admins);
}
