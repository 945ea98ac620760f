#include "member/vetting.h"

#include <stdio.h>

#include <hermes/cli.h>

#include "common/dealing.h"

static bool holds(const struct home *home, const struct group_key *key)
{
    return paillier_charter_holder(&key->charter, home->identity->keys.sign) != 0;
}

hermes_status vet_group(struct home *home, const struct group_key *key, const struct paillier_kpi *kpi)
{
    REQUIRE(paillier_kpi_equal(&key->charter.terms.kpi, kpi), HERMES_ERR_VERIFY,
            "the provider has sent a key that is not of %s", kpi->name);

    /* A share that the member gave up by leaving does not count: it comes back as a newcomer. */
    unsigned holder = paillier_charter_holder(&key->charter, home->identity->keys.sign);
    if (holder != 0)
        return database_execute(
            home->database, "INSERT OR IGNORE INTO holdings SELECT ?1, ?2 FROM share_keys WHERE public = ?3",
            WITH(SQL_TEXT(kpi->name), SQL_INT(key->edition), SQL_ID(group_key_box(key, holder).data)));
    REQUIRE(!group_key_was_dealt_with(key, home->identity->keys.sign), HERMES_ERR_DENIED,
            "the provider has sent the key of another group than the one that the authority dealt this member into");
    return HERMES_OK;
}

/* They are taken to collude, since a stolen folder is one reason to revoke. */
static unsigned count_revoked(const struct home *home, const struct group_key *key)
{
    unsigned revoked = 0;

    for (size_t i = 0; i < key->charter.terms.holder_count; i++) {
        const struct roll_member *holder = roll_find(&home->roll, key->charter.terms.holders + i * KEY_SIZE);
        revoked += !holder || holder->revoked;
    }
    return revoked;
}

hermes_status vet_strength(const struct home *home, const struct group_key *key, uint32_t period)
{
    const struct paillier_terms *terms = &key->charter.terms;
    struct deal_record latest;

    REQUIRE(home->roll.serial >= key->edition, HERMES_ERR_STALE, "the provider has held back the roll of this key");
    TRY(dealing_latest(&latest, &home->roll, &terms->kpi, period));
    REQUIRE(key->edition >= latest.edition, HERMES_ERR_DENIED,
            "the authority has replaced this key; the provider must load the newest keys");
    REQUIRE(count_revoked(home, key) <= terms->colluders, HERMES_ERR_DENIED,
            "the key withstands %u of its holders, and %u have been revoked; the authority must deal again",
            terms->colluders, count_revoked(home, key));
    return HERMES_OK;
}

hermes_status vet_standing(struct home *home, const struct group_key *key)
{
    int64_t has_held;

    TRY(database_int(home->database, &has_held, "SELECT 1 FROM holdings WHERE kpi = ?1 AND edition <= ?2",
                     WITH(SQL_TEXT(key->charter.terms.kpi.name), SQL_INT(key->edition))));
    REQUIRE(holds(home, key) || !has_held, HERMES_ERR_DENIED,
            "the provider has left this member out of its latest request for keys; tell the authority");
    return HERMES_OK;
}

hermes_status vet_describe(const struct home *home, const struct group_key *key)
{
    const struct paillier_terms *terms = &key->charter.terms;
    AUTO_BUFFER struct hermes_buffer names = {0};

    TRY(roll_list_names(&names, &home->roll, HERMES_BYTES(terms->holders, (size_t)terms->holder_count * KEY_SIZE),
                        "  "));
    cli_note("%s: your group's key withstands the provider together with %u of these members:", terms->kpi.name,
             terms->colluders - count_revoked(home, key));
    fwrite(names.data, 1, names.size, stderr);
    if (!holds(home, key))
        cli_note("  You are a newcomer, so the provider has chosen this group without the authority.");
    return HERMES_OK;
}
