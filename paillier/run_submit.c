/* JOIN, KEY and SUBMIT at the provider. Each needs every seat that it asks. */
#include "run.h"

static hermes_status request_join(struct paillier_run *run, __attribute__((unused)) size_t seat,
                                  struct hermes_buffer *out)
{
    write_bytes(out, hermes_buffer_bytes(&run->description.encoding));
    return HERMES_OK;
}

static hermes_status check_join(const struct paillier_run *run, size_t seat, struct hermes_bytes answer)
{
    struct hermes_reader in = hermes_reader_of(answer);
    struct join join;

    TRY(paillier_join_read(&join, &in, &run->description, seat, &run->trust, true));
    return hermes_reader_end(&in, "JOIN");
}

hermes_status paillier_run_index_joins(struct paillier_run *run)
{
    struct hermes_reader in = hermes_reader_of(hermes_buffer_bytes(&run->joins));

    for (size_t seat = 0; seat < run->description.count; seat++)
        TRY(paillier_join_read(&run->seats[seat].join, &in, &run->description, seat, &run->trust, false));
    return hermes_reader_end(&in, "list of JOINs");
}

static hermes_status finish_join(struct paillier_run *run)
{
    TRY(paillier_run_collect(run, &run->joins));
    TRY(paillier_run_index_joins(run));
    if (run->description.kpi.threshold) {
        paillier_run_begin(run, PAILLIER_SUBMIT);
        return HERMES_OK;
    }
    paillier_run_begin(run, PAILLIER_KEY);
    for (size_t seat = LEADER + 1; seat < run->description.count; seat++)
        run->seats[seat].due = false;
    return HERMES_OK;
}

const struct run_step paillier_step_join = {request_join, check_join, NULL, finish_join};

/* The leader's answer is N | signature, and then a box for each seat. */
static size_t signed_key_size(const struct paillier_kpi *kpi)
{
    return kpi->key_bits / BYTE_BITS + PAILLIER_SIGNATURE_SIZE;
}

static hermes_status read_key(struct paillier_public **out, const struct paillier_run *run, struct hermes_bytes answer)
{
    const struct paillier_kpi *kpi = &run->description.kpi;

    REQUIRE(answer.size == signed_key_size(kpi) + run->description.count * sealed_key_size(kpi), HERMES_ERR_MALFORMED,
            "the key has the wrong size");
    return paillier_public_new(out, HERMES_BYTES(answer.data, kpi->key_bits / BYTE_BITS), 1);
}

static hermes_status request_key(struct paillier_run *run, __attribute__((unused)) size_t seat,
                                 struct hermes_buffer *out)
{
    write_bytes(out, hermes_buffer_bytes(&run->joins));
    return HERMES_OK;
}

static hermes_status check_key(const struct paillier_run *run, __attribute__((unused)) size_t seat,
                               struct hermes_bytes answer)
{
    AUTO(paillier_public_free) struct paillier_public *key = NULL;

    return read_key(&key, run, answer);
}

static hermes_status finish_key(struct paillier_run *run)
{
    struct hermes_bytes answer = hermes_buffer_bytes(&run->seats[LEADER].answer);

    REQUIRE(run->seats[LEADER].answered, HERMES_ERR_TIMEOUT, "the leader is missing at KEY");
    TRY(read_key(&run->run_key, run, answer));
    write_bytes(&run->sealed_key, answer);
    paillier_run_begin(run, PAILLIER_SUBMIT);
    return hermes_buffer_status(&run->sealed_key);
}

const struct run_step paillier_step_key = {request_key, check_key, NULL, finish_key};

static hermes_status request_submit(struct paillier_run *run, size_t seat, struct hermes_buffer *out)
{
    const struct paillier_kpi *kpi = &run->description.kpi;

    if (!kpi->threshold) {
        const uint8_t *boxes = run->sealed_key.data + signed_key_size(kpi);
        hermes_write(out, run->sealed_key.data, signed_key_size(kpi));
        hermes_write(out, boxes + seat * sealed_key_size(kpi), sealed_key_size(kpi));
    }
    write_bytes(out, hermes_buffer_bytes(&run->joins));
    return HERMES_OK;
}

static hermes_status check_submit(const struct paillier_run *run, size_t seat, struct hermes_bytes answer)
{
    struct statement joins = paillier_statement(&run->description, hermes_buffer_bytes(&run->joins));

    return paillier_submission_check(&run->description, run_public_key(run), run->seats[seat].join.sign_key,
                                     paillier_submitter(&run->description, joins, seat), answer);
}

/* Members hold the key of a run, so its submissions must never reach one. Nobody holds a threshold key. */
static hermes_status finish_submit(struct paillier_run *run)
{
    bool threshold = run->description.kpi.threshold;
    struct hermes_buffer *submissions = threshold ? &run->proposal : &run->submissions;

    TRY(paillier_run_collect(run, submissions));
    TRY(paillier_submissions_sum(&run->description, run_public_key(run), run->totals,
                                 hermes_buffer_bytes(submissions)));
    if (!threshold)
        return paillier_run_begin_ranking(run);
    paillier_run_begin(run, PAILLIER_AGREE);
    return HERMES_OK;
}

const struct run_step paillier_step_submit = {request_submit, check_submit, NULL, finish_submit};
