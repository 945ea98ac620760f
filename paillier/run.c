#include "run.h"

#include <string.h>

DEFINE_AUTO(struct paillier_run, paillier_run_free)

static const struct run_step *const steps[] = {
    [PAILLIER_JOIN] = &paillier_step_join,     [PAILLIER_KEY] = &paillier_step_key,
    [PAILLIER_SUBMIT] = &paillier_step_submit, [PAILLIER_RANK] = &paillier_step_rank,
    [PAILLIER_AGREE] = &paillier_step_agree,   [PAILLIER_OPEN] = &paillier_step_open,
};

static hermes_status create(struct paillier_run **out, struct hermes_bytes description,
                            const struct paillier_trust *trust, const struct paillier_threshold *key)
{
    AUTO(paillier_run_free) struct paillier_run *run = calloc(1, sizeof *run);

    REQUIRE_MEMORY(run);
    run->trust = *trust;
    run->threshold_key = key;
    TRY(paillier_description_read(&run->description, description, trust));
    TRY(paillier_check_threshold_key(&run->description.kpi, key));
    REQUIRE(!run->description.kpi.threshold || run->description.count >= paillier_threshold_needed(key),
            HERMES_ERR_INVALID, "the roster is smaller than the key's threshold");
    run->seats = hermes_secret_alloc(run->description.count * sizeof *run->seats);
    REQUIRE_MEMORY(run->seats);
    paillier_run_begin(run, PAILLIER_JOIN);
    *out = TAKE(run);
    return HERMES_OK;
}

hermes_status paillier_run_new(struct paillier_run **out, const struct paillier_plan *plan,
                               const struct paillier_trust *trust, const struct paillier_threshold *key)
{
    AUTO_BUFFER struct hermes_buffer description = {0};

    TRY(paillier_description_write(&description, plan));
    return create(out, hermes_buffer_bytes(&description), trust, key);
}

void paillier_run_free(struct paillier_run *run)
{
    if (!run)
        return;
    for (size_t i = 0; run->seats && i < run->description.count; i++)
        hermes_buffer_free(&run->seats[i].answer);
    hermes_secret_free(run->seats);
    paillier_description_free(&run->description);
    paillier_comparer_free(run->comparer);
    paillier_public_free(run->run_key);
    hermes_buffer_free(&run->joins);
    hermes_buffer_free(&run->sealed_key);
    hermes_buffer_free(&run->submissions);
    hermes_buffer_free(&run->proposal);
    hermes_buffer_free(&run->evidence);
    free(run);
}

size_t paillier_run_seats(const struct paillier_run *run)
{
    return run->description.count;
}

const uint8_t *paillier_run_id(const struct paillier_run *run, size_t seat)
{
    return run->description.seats[seat].id;
}

enum paillier_step paillier_run_step(const struct paillier_run *run)
{
    return run->step;
}

bool paillier_run_is_due(const struct paillier_run *run, size_t seat)
{
    return seat < run->description.count && run->seats[seat].due;
}

bool paillier_run_is_absent(const struct paillier_run *run, size_t seat)
{
    return seat < run->description.count && run->seats[seat].absent;
}

void paillier_run_begin(struct paillier_run *run, enum paillier_step step)
{
    run->step = step;
    for (size_t i = 0; i < run->description.count; i++) {
        run->seats[i].due = true;
        run->seats[i].answered = false;
        hermes_buffer_free(&run->seats[i].answer);
    }
}

hermes_status paillier_run_collect(const struct paillier_run *run, struct hermes_buffer *out)
{
    for (size_t i = 0; i < run->description.count; i++) {
        REQUIRE(run->seats[i].answered, HERMES_ERR_TIMEOUT, "a member is missing at %s", paillier_step_name(run->step));
        write_bytes(out, hermes_buffer_bytes(&run->seats[i].answer));
    }
    return hermes_buffer_status(out);
}

hermes_status paillier_run_request(struct paillier_run *run, size_t seat, struct hermes_buffer *request)
{
    REQUIRE(paillier_run_is_due(run, seat), HERMES_ERR_INVALID, "seat %zu is not due", seat);
    paillier_message_begin(request, run->step, run->description.hash);
    TRY(steps[run->step]->request(run, seat, request));
    return hermes_buffer_status(request);
}

hermes_status paillier_run_answer(struct paillier_run *run, size_t seat, struct hermes_bytes answer)
{
    struct message message;

    TRY(paillier_message_read(&message, answer));
    REQUIRE(paillier_run_is_due(run, seat) && message.step == run->step &&
                memcmp(message.run_hash, run->description.hash, PAILLIER_HASH_SIZE) == 0,
            HERMES_ERR_STALE, "the answer to %s is late", paillier_step_name(message.step));
    TRY_IN(steps[run->step]->check(run, seat, message.body), "%s", paillier_step_name(run->step));

    struct run_seat *own = &run->seats[seat];
    hermes_buffer_free(&own->answer);
    write_bytes(&own->answer, message.body);
    TRY(hermes_buffer_status(&own->answer));
    own->answered = true;
    own->due = own->absent = false;
    return HERMES_OK;
}

void paillier_run_excuse(struct paillier_run *run, size_t seat)
{
    if (paillier_run_is_due(run, seat))
        run->seats[seat].absent = true;
}

static bool lacks_answers(const struct paillier_run *run)
{
    return steps[run->step]->has_enough_answers && !steps[run->step]->has_enough_answers(run);
}

bool paillier_run_is_ready(const struct paillier_run *run)
{
    for (size_t i = 0; i < run->description.count; i++)
        if (run->seats[i].due && !run->seats[i].absent)
            return false;
    return run->step != PAILLIER_DONE && !lacks_answers(run);
}

hermes_status paillier_run_advance(struct paillier_run *run)
{
    REQUIRE(run->step != PAILLIER_DONE, HERMES_ERR_INVALID, "the run is done");
    for (size_t i = 0; i < run->description.count; i++)
        paillier_run_excuse(run, i);
    REQUIRE(!lacks_answers(run), HERMES_ERR_BUSY, "too few members have answered %s", paillier_step_name(run->step));
    return steps[run->step]->finish(run);
}

/* version u8 | description, JOINs and proposal, each behind a length of 32 bits */
hermes_status paillier_run_checkpoint(const struct paillier_run *run, struct hermes_buffer *out)
{
    REQUIRE(run->step >= PAILLIER_AGREE, HERMES_ERR_INVALID, "a run has no checkpoint before AGREE");
    hermes_write_u8(out, PROTOCOL_VERSION);
    hermes_write_field32(out, hermes_buffer_bytes(&run->description.encoding));
    hermes_write_field32(out, hermes_buffer_bytes(&run->joins));
    hermes_write_field32(out, hermes_buffer_bytes(&run->proposal));
    return hermes_buffer_status(out);
}

hermes_status paillier_run_resume(struct paillier_run **out, struct hermes_bytes checkpoint,
                                  const struct paillier_trust *trust, const struct paillier_threshold *key)
{
    AUTO(paillier_run_free) struct paillier_run *run = NULL;
    struct hermes_reader in = hermes_reader_of(checkpoint);
    uint8_t version = hermes_read_u8(&in);
    struct hermes_bytes description = hermes_read_field32(&in);
    struct hermes_bytes joins = hermes_read_field32(&in);
    struct hermes_bytes proposal = hermes_read_field32(&in);

    REQUIRE(version == PROTOCOL_VERSION, HERMES_ERR_VERSION, "the checkpoint has the unknown version %u", version);
    TRY(hermes_reader_end(&in, "checkpoint"));
    TRY(create(&run, description, trust, key));
    write_bytes(&run->joins, joins);
    write_bytes(&run->proposal, proposal);
    TRY(hermes_buffer_status(&run->joins));
    TRY(hermes_buffer_status(&run->proposal));
    TRY(paillier_run_index_joins(run));
    if (run->description.kpi.threshold)
        TRY(paillier_submissions_sum(&run->description, run_public_key(run), run->totals, proposal));
    paillier_run_begin(run, PAILLIER_AGREE);
    *out = TAKE(run);
    return HERMES_OK;
}
