#include "commands/consent.h"

#include "commands/dialogue.h"
#include "common/dealing.h"

enum {
    FEWEST_HIDDEN = 3 /* a sum and a sum of squares give two values away */
};

static hermes_status tell_risks(const struct home *home, const struct paillier_kpi *kpi)
{
    AUTO(paillier_threshold_free) struct paillier_threshold *key = NULL;

    if (!kpi->threshold) {
        cli_note("%s has exact ranks, and so every member of your group holds the whole key.", kpi->name);
        cli_note("The provider together with any one member can read your value, and a provider that cheats can read "
                 "it alone. The best value, the median and the top quartile are published as they are, without names.");
        return HERMES_OK;
    }
    TRY(dealing_key(&key, &home->roll, kpi->key_hash));
    unsigned needed = paillier_threshold_needed(key);
    cli_note("%s has a threshold key from before release 0.4.0, which is never replaced.", kpi->name);
    cli_note("The provider together with %u of its %u holders, former members included, may be able to read your "
             "value. With the identity files of %u, at any later time, it can read every value that was ever sent.",
             needed - FEWEST_HIDDEN + 1, paillier_threshold_holders(key), needed);
    return HERMES_OK;
}

hermes_status consent_require(struct home *home, const struct paillier_kpi *kpi, const struct arguments *arguments)
{
    int64_t has_agreed;

    TRY(database_int(home->database, &has_agreed, "SELECT 1 FROM consents WHERE kpi = ?1", WITH(SQL_TEXT(kpi->name))));
    if (kpi->tallied || has_agreed)
        return HERMES_OK;
    TRY(tell_risks(home, kpi));
    REQUIRE(arguments->accept_exact_ranks || dialogue_agrees("Take part on these terms? [y/N]", false),
            HERMES_ERR_DENIED, "this member has not agreed to that for %s; --accept-exact-ranks does, once and for all",
            kpi->name);
    return database_execute(home->database, "INSERT OR IGNORE INTO consents VALUES (?1)", WITH(SQL_TEXT(kpi->name)));
}
