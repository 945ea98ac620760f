#include "member/results.h"

hermes_status results_next(struct graphene_client *link, const struct paillier_trust *trust, const uint8_t *member,
                           const struct paillier_kpi *kpi, uint32_t period, struct paillier_summary *summary,
                           bool *contributed)
{
    AUTO_BUFFER struct hermes_buffer body = {0};
    AUTO_BUFFER struct hermes_buffer result = {0};

    *summary = (struct paillier_summary){0};
    *contributed = false;
    hermes_write_u32(&body, period);
    TRY(link_call(link, REQUEST_RESULT, kpi->name, &body, &result));
    if (result.size == 0)
        return HERMES_OK;
    TRY_IN(paillier_result_verify(hermes_buffer_bytes(&result), trust, summary, member, contributed),
           "a result of %s does not verify", kpi->name);
    REQUIRE(paillier_kpi_equal(&summary->kpi, kpi) && summary->period >= period, HERMES_ERR_VERIFY,
            "the provider has sent a result that is not of %s, or not of the period asked for", kpi->name);
    return HERMES_OK;
}
