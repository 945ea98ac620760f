#include "member.h"

#include <string.h>

DEFINE_AUTO(struct paillier_member, paillier_member_free)

/* Which request may follow which answer. A member that missed RANK or AGREE may still take the later steps. */
static const struct {
    member_step *handle;
    enum paillier_step earliest, latest;
    bool with_threshold_key;
} steps[] = {
    [PAILLIER_KEY] = {paillier_member_key, PAILLIER_JOIN, PAILLIER_JOIN, false},
    [PAILLIER_SUBMIT] = {paillier_member_submit, PAILLIER_JOIN, PAILLIER_KEY, true},
    [PAILLIER_RANK] = {paillier_member_rank, PAILLIER_SUBMIT, PAILLIER_RANK, false},
    [PAILLIER_AGREE] = {paillier_member_agree, PAILLIER_SUBMIT, PAILLIER_OPEN, true},
    [PAILLIER_OPEN] = {paillier_member_open, PAILLIER_SUBMIT, PAILLIER_OPEN, true},
};

static void run_free(struct member_run *run)
{
    if (!run)
        return;
    paillier_description_free(&run->description);
    paillier_private_free(run->key);
    free(run->sign_keys);
    hermes_secret_free(run);
}

DEFINE_AUTO(struct member_run, run_free)

hermes_status paillier_member_new(struct paillier_member **out, const struct paillier_member_options *options)
{
    TRY(paillier_kpi_check(&options->kpi));
    TRY(paillier_ledger_check_period(options));
    TRY(paillier_check_threshold_key(&options->kpi, options->threshold_key));
    if (options->kpi.threshold)
        TRY(paillier_share_check(options->threshold_key, options->share));

    AUTO(paillier_member_free) struct paillier_member *member = hermes_secret_alloc(sizeof *member);
    REQUIRE_MEMORY(member);
    member->options = *options;
    TRY(paillier_input_of(&options->kpi, options->value, &member->input));
    TRY(options->trust.admit(options->trust.context, options->credential, false, &member->identity));
    *out = TAKE(member);
    return HERMES_OK;
}

void paillier_member_free(struct paillier_member *member)
{
    if (!member)
        return;
    run_free(member->run);
    hermes_buffer_free(&member->last_answer);
    hermes_secret_free(member);
}

hermes_status paillier_member_sign(const struct paillier_member *member, const struct description *description,
                                   const char *label, struct hermes_bytes content, struct hermes_buffer *out)
{
    struct statement statement = paillier_statement(description, content);
    uint8_t *signature = hermes_write_space(out, PAILLIER_SIGNATURE_SIZE);

    REQUIRE_MEMORY(signature);
    return member->options.sign(member->options.context, label, HERMES_BYTES(&statement, sizeof statement), signature);
}

/* One run lives at a time. Otherwise a provider could collect submissions for two rosters that differ by a cohort,
 * and have each opened by another part of the members. */
static hermes_status join(struct paillier_member *member, const struct message *request, struct hermes_buffer *out)
{
    const struct paillier_member_options *options = &member->options;
    AUTO(run_free) struct member_run *run = hermes_secret_alloc(sizeof *run);

    REQUIRE_MEMORY(run);
    TRY(paillier_ledger_check_period(options));
    TRY(paillier_description_read(&run->description, request->body, &options->trust));
    REQUIRE(memcmp(request->run_hash, run->description.hash, PAILLIER_HASH_SIZE) == 0, HERMES_ERR_MALFORMED,
            "the description does not match its hash");
    REQUIRE(paillier_kpi_equal(&run->description.kpi, &options->kpi) && run->description.period == options->period,
            HERMES_ERR_DENIED, "the run is for another period, or another definition of the KPI");
    run->seat = paillier_description_find(&run->description, member->identity.id);
    REQUIRE(run->seat < run->description.count, HERMES_ERR_DENIED, "this member is not on the roster");
    TRY(paillier_ledger_check_cohort(options, run));
    run->sign_keys = calloc(run->description.count, sizeof *run->sign_keys);
    REQUIRE_MEMORY(run->sign_keys);

    crypto_box_keypair(run->box_public, run->box_secret);
    hermes_write_field16(out, options->credential);
    hermes_write(out, run->box_public, sizeof run->box_public);
    TRY(paillier_member_sign(member, &run->description, LABEL_JOIN,
                             HERMES_BYTES(run->box_public, sizeof run->box_public), out));
    run->answered = PAILLIER_JOIN;
    run_free(member->run);
    member->run = TAKE(run);
    return HERMES_OK;
}

static hermes_status take_step(struct paillier_member *member, const struct message *request, struct hermes_buffer *out)
{
    struct member_run *run = member->run;
    enum paillier_step step = request->step;

    if (step == PAILLIER_JOIN)
        return join(member, request, out);
    REQUIRE(run && memcmp(request->run_hash, run->description.hash, PAILLIER_HASH_SIZE) == 0, HERMES_ERR_STALE,
            "this member is not in that run");
    REQUIRE(run->answered >= steps[step].earliest && run->answered <= steps[step].latest &&
                (steps[step].with_threshold_key || !member->options.kpi.threshold),
            HERMES_ERR_DENIED, "it may not follow %s", paillier_step_name(run->answered));
    TRY(steps[step].handle(member, request->body, out));
    if (step > run->answered)
        run->answered = step;
    return HERMES_OK;
}

hermes_status paillier_member_handle(struct paillier_member *member, struct hermes_bytes request,
                                     struct hermes_buffer *answer)
{
    uint8_t request_hash[PAILLIER_HASH_SIZE];
    struct message message;

    TRY(paillier_message_read(&message, request));
    hash_bytes(request_hash, request);
    if (memcmp(request_hash, member->last_request, sizeof request_hash) != 0) {
        AUTO_BUFFER struct hermes_buffer out = {0};
        paillier_message_begin(&out, message.step, message.run_hash);
        hermes_status status = take_step(member, &message, &out);
        hermes_secret_wipe_stack();
        TRY_IN(status, "%s", paillier_step_name(message.step));
        TRY(hermes_buffer_status(&out));

        struct hermes_buffer older = member->last_answer;
        member->last_answer = out;
        out = older;
        memcpy(member->last_request, request_hash, sizeof request_hash);
    }
    write_bytes(answer, hermes_buffer_bytes(&member->last_answer));
    return hermes_buffer_status(answer);
}
