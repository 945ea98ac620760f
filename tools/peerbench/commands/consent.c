#include "commands/consent.h"

#include "commands/dialogue.h"

hermes_status consent_require(struct home *home, const struct paillier_kpi *kpi, const struct arguments *arguments)
{
    int64_t has_agreed;

    TRY(database_int(home->database, &has_agreed, "SELECT 1 FROM consents WHERE kpi = ?1", WITH(SQL_TEXT(kpi->name))));
    if (kpi->threshold || has_agreed)
        return HERMES_OK;
    cli_note("%s has exact ranks, and so every member of your group holds the whole key.", kpi->name);
    cli_note("The provider together with any one member can read your value, and a provider that cheats can read it "
             "alone. The best value, the median and the top quartile are published as they are, without names.");
    REQUIRE(arguments->accept_exact_ranks || dialogue_agrees("Take part on these terms? [y/N]", false),
            HERMES_ERR_DENIED, "this member has not agreed to that for %s; --accept-exact-ranks does, once and for all",
            kpi->name);
    return database_execute(home->database, "INSERT OR IGNORE INTO consents VALUES (?1)", WITH(SQL_TEXT(kpi->name)));
}
