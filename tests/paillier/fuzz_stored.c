/* Offers the input to every parser of stored data and of text. */
#include <hermes/paillier_tally.h>

#include "fuzz.h"
#include "society.h"

/* <<charter>> | period u32 | <<submissions>> | partial decryptions */
static void open_tally(struct hermes_bytes input)
{
    CLEANUP(paillier_charter_free) struct paillier_charter charter = {0};
    struct hermes_reader in = hermes_reader_of(input);
    struct paillier_tally tally = {&charter};
    struct paillier_summary summary;

    if (paillier_charter_read(&charter, hermes_read_field32(&in)) != HERMES_OK)
        return;
    tally.period = hermes_read_u32(&in);
    tally.submissions = hermes_read_field32(&in);
    IGNORE(paillier_tally_check(
        &tally,
        HERMES_BYTES(tally.submissions.data, smaller(tally.submissions.size, paillier_submission_size(&charter)))));
    IGNORE(paillier_tally_open(&tally, hermes_read_rest(&in), &summary));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct hermes_bytes input = HERMES_BYTES(data, size);
    AUTO(paillier_threshold_free) struct paillier_threshold *key = NULL;
    AUTO_FREE char *text = strndup(size ? (const char *)data : "", size);
    struct paillier_kpi kpi = {.name = "cost", .decimals = 2, .frequency = PAILLIER_QUARTERLY};
    struct paillier_run *run = NULL;
    struct paillier_summary summary;
    uint32_t period;
    int64_t value;

    if (!text || sodium_init() < 0)
        abort();

    /* Any of them may refuse. */
    IGNORE(paillier_result_verify(input, &society_trust, &summary, NULL, NULL));
    IGNORE(paillier_run_resume(&run, input, &society_trust, NULL));
    IGNORE(paillier_threshold_decode(&key, input));
    IGNORE(paillier_value_parse(&kpi, text, &value));
    IGNORE(paillier_period_parse(&kpi, text, &period));
    open_tally(input);
    paillier_run_free(run);
    return 0;
}
