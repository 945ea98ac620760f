#include "common/kpi_names.h"

#include <string.h>

#include "sheet/text.h"

bool kpi_names_match(const char *a, const char *b)
{
    AUTO_FREE char *folded_a = text_fold(a);
    AUTO_FREE char *folded_b = text_fold(b);

    return folded_a && folded_b && strcmp(folded_a, folded_b) == 0;
}

hermes_status kpi_names_find(struct database *database, const char *typed, int64_t *id)
{
    TRY(database_int(database, id, "SELECT id FROM kpis WHERE name = ?1", WITH(SQL_TEXT(typed))));
    if (*id != 0)
        return HERMES_OK;

    AUTO_QUERY all = query_start(database, "SELECT id, name FROM kpis", NULL);
    while (query_next(&all)) {
        if (!kpi_names_match(typed, query_text(&all, 1)))
            continue;
        REQUIRE(*id == 0, HERMES_ERR_INVALID, "\"%s\" can mean %s or another KPI; spell it exactly", typed,
                query_text(&all, 1));
        *id = query_int(&all, 0);
    }
    return all.status;
}

hermes_status kpi_names_check_distinct(struct database *database, const struct paillier_kpi *kpi)
{
    AUTO_QUERY others =
        query_start(database, "SELECT definition, name FROM kpis WHERE name != ?1", WITH(SQL_TEXT(kpi->name)));

    while (query_next(&others)) {
        struct hermes_reader in = hermes_reader_of(query_blob(&others, 0));
        struct paillier_kpi other;
        TRY(paillier_kpi_read(&in, &other));
        REQUIRE(!(kpi->tallied || other.tallied) || !kpi_names_match(kpi->name, query_text(&others, 1)),
                HERMES_ERR_EXISTS, "%s is another spelling of the KPI %s, and cannot be a second one", kpi->name,
                other.name);
    }
    return others.status;
}
