/* AGREE and OPEN at the provider, and the signed result that comes of them.
 *
 * Result: version u8 | description behind a length of 32 bits | totals | for each seat, 0 or 1 | <credential> |
 * signature */
#include <string.h>

#include "run.h"
#include "threshold.h"

static hermes_status request_agree(struct paillier_run *run, __attribute__((unused)) size_t seat,
                                   struct hermes_buffer *out)
{
    write_bytes(out, hermes_buffer_bytes(&run->proposal));
    return HERMES_OK;
}

static hermes_status check_agree(const struct paillier_run *run, __attribute__((unused)) size_t seat,
                                 struct hermes_bytes answer)
{
    bool threshold = run->description.kpi.threshold;
    unsigned holder;

    REQUIRE(answer.size == (threshold ? paillier_partial_size(run->threshold_key) : TAG_SIZE), HERMES_ERR_MALFORMED,
            "the answer has the wrong size");
    if (!threshold)
        return HERMES_OK;
    TRY(paillier_partial_verify(run->threshold_key, run->totals, answer.data, &holder));
    for (size_t i = 0; i < run->description.count; i++)
        REQUIRE(!run->seats[i].answered || memcmp(run->seats[i].answer.data, answer.data, HOLDER_SIZE) != 0,
                HERMES_ERR_DENIED, "two members use the share of holder %u", holder);
    return HERMES_OK;
}

static bool enough_agree(const struct paillier_run *run)
{
    size_t answers = 0;

    for (size_t i = 0; i < run->description.count; i++)
        answers += run->seats[i].answered;
    return run->description.kpi.threshold ? answers >= paillier_threshold_needed(run->threshold_key)
                                          : is_majority(&run->description, answers);
}

static hermes_status finish_agree(struct paillier_run *run)
{
    AUTO_BUFFER struct hermes_buffer answers = {0};
    uint8_t hash[PAILLIER_HASH_SIZE];

    for (size_t i = 0; i < run->description.count; i++)
        write_bytes(&answers, hermes_buffer_bytes(&run->seats[i].answer));
    TRY(hermes_buffer_status(&answers));
    if (run->description.kpi.threshold) {
        hermes_write(&run->evidence, answers.data,
                     paillier_threshold_needed(run->threshold_key) * paillier_partial_size(run->threshold_key));
    } else {
        for (size_t i = 0; i < run->description.count; i++)
            hermes_write_u8(&run->evidence, run->seats[i].answered);
        hash_bytes(hash, hermes_buffer_bytes(&answers));
        hermes_write(&run->evidence, hash, sizeof hash);
    }
    paillier_run_begin(run, PAILLIER_OPEN);
    return hermes_buffer_status(&run->evidence);
}

const struct run_step paillier_step_agree = {request_agree, check_agree, enough_agree, finish_agree};

/* The proposal goes along, so that a member who missed AGREE can still help to open. */
static hermes_status request_open(struct paillier_run *run, __attribute__((unused)) size_t seat,
                                  struct hermes_buffer *out)
{
    hermes_write_field32(out, hermes_buffer_bytes(&run->proposal));
    write_bytes(out, hermes_buffer_bytes(&run->evidence));
    return HERMES_OK;
}

static hermes_status check_open(const struct paillier_run *run, size_t seat, struct hermes_bytes answer)
{
    REQUIRE(answer.size == PAILLIER_TOTALS_SIZE + PAILLIER_SIGNATURE_SIZE, HERMES_ERR_MALFORMED,
            "the answer has the wrong size");
    return paillier_check_signed(&run->description, run->seats[seat].join.sign_key, LABEL_RESULT,
                                 HERMES_BYTES(answer.data, PAILLIER_TOTALS_SIZE), answer.data + PAILLIER_TOTALS_SIZE);
}

static bool has_signed(const struct run_seat *seat, const uint8_t *totals)
{
    return seat->answered && memcmp(seat->answer.data, totals, PAILLIER_TOTALS_SIZE) == 0;
}

/* The totals that a majority of the roster has signed, or NULL. The first loop is Boyer and Moore's majority vote. */
static const uint8_t *majority_totals(const struct paillier_run *run)
{
    const uint8_t *candidate = NULL;
    size_t lead = 0;
    size_t votes = 0;

    for (size_t i = 0; i < run->description.count; i++) {
        if (!run->seats[i].answered)
            continue;
        if (lead == 0)
            candidate = run->seats[i].answer.data;
        lead = has_signed(&run->seats[i], candidate) ? lead + 1 : lead - 1;
    }
    for (size_t i = 0; candidate && i < run->description.count; i++)
        votes += has_signed(&run->seats[i], candidate);
    return is_majority(&run->description, votes) ? candidate : NULL;
}

static bool enough_open(const struct paillier_run *run)
{
    return majority_totals(run) != NULL;
}

static hermes_status finish_open(struct paillier_run *run)
{
    run->step = PAILLIER_DONE;
    for (size_t i = 0; i < run->description.count; i++)
        run->seats[i].due = false;
    return HERMES_OK;
}

const struct run_step paillier_step_open = {request_open, check_open, enough_open, finish_open};

hermes_status paillier_run_result(const struct paillier_run *run, struct hermes_buffer *out)
{
    const uint8_t *totals = run->step == PAILLIER_DONE ? majority_totals(run) : NULL;
    size_t signers = 0;

    REQUIRE(totals, HERMES_ERR_INVALID, "the run is not done");
    hermes_write_u8(out, PROTOCOL_VERSION);
    hermes_write_field32(out, hermes_buffer_bytes(&run->description.encoding));
    hermes_write(out, totals, PAILLIER_TOTALS_SIZE);
    for (size_t i = 0; i < run->description.count; i++) {
        const struct run_seat *seat = &run->seats[i];
        bool signs = has_signed(seat, totals) && !is_majority(&run->description, signers);
        hermes_write_u8(out, signs);
        if (!signs)
            continue;
        hermes_write_field16(out, seat->join.credential);
        hermes_write(out, seat->answer.data + PAILLIER_TOTALS_SIZE, PAILLIER_SIGNATURE_SIZE);
        signers++;
    }
    return hermes_buffer_status(out);
}

static hermes_status check_signers(struct hermes_reader *in, const struct description *description,
                                   const struct paillier_trust *trust, const uint8_t *totals)
{
    size_t signers = 0;

    for (size_t seat = 0; seat < description->count; seat++) {
        uint8_t sign_key[PAILLIER_SIGN_KEY_SIZE];
        if (!hermes_read_bool(in))
            continue;
        struct hermes_bytes credential = hermes_read_field16(in);
        struct hermes_bytes signature = hermes_read_view(in, PAILLIER_SIGNATURE_SIZE);
        TRY(hermes_reader_status(in, "result"));
        TRY(paillier_admit_seat(description, seat, trust, credential, false, sign_key));
        TRY(paillier_check_signed(description, sign_key, LABEL_RESULT, HERMES_BYTES(totals, PAILLIER_TOTALS_SIZE),
                                  signature.data));
        signers++;
    }
    TRY(hermes_reader_end(in, "result"));
    REQUIRE(is_majority(description, signers), HERMES_ERR_VERIFY, "only %zu of %zu contributors have signed the result",
            signers, description->count);
    return HERMES_OK;
}

hermes_status paillier_result_verify(struct hermes_bytes result, const struct paillier_trust *trust,
                                     struct paillier_summary *summary, const uint8_t *id, bool *contributed)
{
    CLEANUP(paillier_description_free) struct description description = {0};
    struct paillier_summary read = {0};
    struct hermes_reader in = hermes_reader_of(result);
    uint8_t version = hermes_read_u8(&in);
    struct hermes_bytes encoding = hermes_read_field32(&in);

    hermes_read(&in, read.totals, sizeof read.totals);
    TRY(hermes_reader_status(&in, "result"));
    REQUIRE(version == PROTOCOL_VERSION, HERMES_ERR_VERSION, "the result has the unknown version %u", version);
    TRY(paillier_description_read(&description, encoding, trust));
    TRY(check_signers(&in, &description, trust, read.totals));

    read.kpi = description.kpi;
    read.period = description.period;
    read.count = (uint16_t)description.count;
    *summary = read;
    if (id && contributed)
        *contributed = paillier_description_find(&description, id) < description.count;
    return HERMES_OK;
}
