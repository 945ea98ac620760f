/* A submission is id | c | e | z | w | signature. Its proof and its signature are bound to the charter, the period and
 * the id, so it counts nowhere else, and nobody can submit a ciphertext that is made from another's. */
#include <string.h>

#include <hermes/bytes.h>
#include <hermes/clock.h>
#include <hermes/paillier_tally.h>

#include "message.h"
#include "threshold.h"

static const char submission_label[] = "bench/2 submit";
static const char sum_label[] = "bench/2 sum";

static const struct paillier_public *key_of(const struct paillier_tally *tally)
{
    return tally->charter->key->public_key;
}

size_t paillier_submission_size(const struct paillier_charter *charter)
{
    return PAILLIER_ID_SIZE + proved_ciphertext_size(charter->key->public_key->modulus_size) + PAILLIER_SIGNATURE_SIZE;
}

static size_t count_submissions(const struct paillier_tally *tally)
{
    return tally->submissions.size / paillier_submission_size(tally->charter);
}

static const uint8_t *submission_at(const struct paillier_tally *tally, size_t index)
{
    return tally->submissions.data + index * paillier_submission_size(tally->charter);
}

const uint8_t *paillier_tally_find(const struct paillier_tally *tally, const uint8_t *id)
{
    for (size_t i = 0; i < count_submissions(tally); i++)
        if (memcmp(submission_at(tally, i), id, PAILLIER_ID_SIZE) == 0)
            return submission_at(tally, i);
    return NULL;
}

/* Appends the charter's hash | period u32 | content. */
static hermes_status write_bound(struct hermes_buffer *out, const struct paillier_tally *tally,
                                 struct hermes_bytes content)
{
    hermes_write(out, tally->charter->hash, PAILLIER_HASH_SIZE);
    hermes_write_u32(out, tally->period);
    write_bytes(out, content);
    return hermes_buffer_status(out);
}

static hermes_status check_charter(const struct paillier_tally *tally, const struct paillier_tally_member *member)
{
    const struct paillier_terms *terms = &tally->charter->terms;
    char text[PAILLIER_PERIOD_TEXT_SIZE];

    REQUIRE(paillier_kpi_equal(&terms->kpi, &member->kpi), HERMES_ERR_DENIED,
            "the key is for another KPI, or another definition of it");
    TRY(paillier_period_check(&terms->kpi, tally->period, member->unix_time));
    REQUIRE(tally->period >= terms->first_period, HERMES_ERR_DENIED, "the key's first period is %s",
            paillier_period_format(&terms->kpi, terms->first_period, text));
    REQUIRE(tally->period <= terms->last_period && member->unix_time < tally->charter->retirement, HERMES_ERR_DENIED,
            "the key has run out: its last period is %s",
            paillier_period_format(&terms->kpi, terms->last_period, text));
    return HERMES_OK;
}

static hermes_status keep_pledge(const struct paillier_tally *tally, const struct paillier_tally_member *member,
                                 enum paillier_pledge pledge, const uint8_t hash[PAILLIER_HASH_SIZE])
{
    uint8_t first[PAILLIER_HASH_SIZE];

    memcpy(first, hash, sizeof first);
    TRY(member->pledge(member->context, tally->period, pledge, first));
    REQUIRE(memcmp(first, hash, sizeof first) == 0, HERMES_ERR_DENIED,
            "this member has already %s for this period, and two sums could give a value away",
            pledge == PAILLIER_PLEDGE_SUM ? "helped to open other submissions" : "submitted under another key");
    return HERMES_OK;
}

static hermes_status encrypt_value(const struct paillier_tally *tally, const uint8_t *id, int64_t value,
                                   uint8_t *proved)
{
    AUTO_WORKSPACE struct workspace space = {0};
    AUTO_BUFFER struct hermes_buffer context = {0};
    uint8_t *totals = paillier_workspace_take(&space, PAILLIER_TOTALS_SIZE);

    TRY(space.status);
    TRY(paillier_totals_of(&tally->charter->terms.kpi, value, totals));
    struct number plaintext = paillier_num_read(&space, totals, PAILLIER_TOTALS_SIZE);
    TRY(space.status);
    TRY(write_bound(&context, tally, HERMES_BYTES(id, PAILLIER_ID_SIZE)));
    return paillier_encrypt_proved(key_of(tally), proved, plaintext, hermes_buffer_bytes(&context));
}

hermes_status paillier_tally_submit(const struct paillier_tally *tally, const struct paillier_tally_member *member,
                                    int64_t value, struct hermes_buffer *out)
{
    AUTO_BUFFER struct hermes_buffer statement = {0};
    size_t size = paillier_submission_size(tally->charter);
    size_t signed_size = size - PAILLIER_SIGNATURE_SIZE;
    AUTO_FREE uint8_t *submission = malloc(size);

    REQUIRE_MEMORY(submission);
    TRY(check_charter(tally, member));
    memcpy(submission, member->id, PAILLIER_ID_SIZE);
    hermes_status encrypted = encrypt_value(tally, member->id, value, submission + PAILLIER_ID_SIZE);
    hermes_secret_wipe_stack();
    TRY(encrypted);
    TRY(write_bound(&statement, tally, HERMES_BYTES(submission, signed_size)));
    TRY(member->sign(member->context, submission_label, hermes_buffer_bytes(&statement), submission + signed_size));
    TRY(keep_pledge(tally, member, PAILLIER_PLEDGE_CHARTER, tally->charter->hash));
    hermes_write(out, submission, size);
    return hermes_buffer_status(out);
}

hermes_status paillier_tally_check(const struct paillier_tally *tally, struct hermes_bytes submission)
{
    AUTO_BUFFER struct hermes_buffer message = {0};
    AUTO_BUFFER struct hermes_buffer context = {0};
    const uint8_t *id = submission.data;

    REQUIRE(submission.size == paillier_submission_size(tally->charter), HERMES_ERR_MALFORMED,
            "a submission has the wrong size");
    size_t signed_size = submission.size - PAILLIER_SIGNATURE_SIZE;
    hermes_write(&message, submission_label, sizeof submission_label);
    TRY(write_bound(&message, tally, HERMES_BYTES(submission.data, signed_size)));
    REQUIRE(crypto_sign_verify_detached(submission.data + signed_size, message.data, message.size, id) == 0,
            HERMES_ERR_VERIFY, "a submission was not signed by its sender for this key and period");
    TRY(write_bound(&context, tally, HERMES_BYTES(id, PAILLIER_ID_SIZE)));
    return paillier_check_proved(key_of(tally), id + PAILLIER_ID_SIZE, hermes_buffer_bytes(&context));
}

/* Only holders count, since the bound on colluders is one on holders. */
static hermes_status check_senders(const struct paillier_tally *tally)
{
    size_t size = paillier_submission_size(tally->charter);
    size_t count = count_submissions(tally);
    size_t of_holders = 0;

    REQUIRE(count * size == tally->submissions.size && count <= PAILLIER_MAX_CONTRIBUTORS, HERMES_ERR_MALFORMED,
            "the submissions are cut off, or too many");
    for (size_t i = 0; i < count; i++) {
        const uint8_t *id = submission_at(tally, i);
        REQUIRE(i == 0 || memcmp(id - size, id, PAILLIER_ID_SIZE) < 0, HERMES_ERR_MALFORMED,
                "the submissions are out of order, or two are from one member");
        of_holders += paillier_charter_holder(tally->charter, id) != 0;
    }
    REQUIRE(of_holders >= tally->charter->least_submissions, HERMES_ERR_DENIED,
            "only %zu of the key's holders have submitted, and %u are needed to hide each other", of_holders,
            tally->charter->least_submissions);
    return HERMES_OK;
}

static hermes_status hash_tally(const struct paillier_tally *tally, uint8_t hash[PAILLIER_HASH_SIZE])
{
    AUTO_BUFFER struct hermes_buffer content = {0};

    hermes_write(&content, sum_label, sizeof sum_label);
    TRY(write_bound(&content, tally, tally->submissions));
    hash_bytes(hash, hermes_buffer_bytes(&content));
    return HERMES_OK;
}

/* The sum starts from a zero whose randomiser is the tally's hash, stretched. Without that, the sums of overlapping
 * sets would be related, and so would their partial decryptions: too few for each set could together open a blend. */
static hermes_status add_up(const struct paillier_tally *tally, const uint8_t hash[PAILLIER_HASH_SIZE], uint8_t *sum)
{
    static const uint8_t nonce[crypto_stream_chacha20_ietf_NONCEBYTES];
    AUTO_WORKSPACE struct workspace space = {0};
    const struct paillier_public *key = key_of(tally);
    struct number n = number_of_integer(key->n);
    size_t size = paillier_ciphertext_size(key);

    crypto_stream_chacha20_ietf(sum, size, nonce, hash);
    struct number rho = paillier_num_mod(&space, paillier_num_read(&space, sum, size), n);
    number_write(sum, size, paillier_num_power(&space, key->modular, rho, n));
    TRY(space.status);
    for (size_t i = 0; i < count_submissions(tally); i++)
        TRY(paillier_add(key, sum, sum, submission_at(tally, i) + PAILLIER_ID_SIZE));
    return HERMES_OK;
}

hermes_status paillier_tally_sum(const struct paillier_tally *tally, uint8_t sum[PAILLIER_MAX_SUM_SIZE])
{
    uint8_t hash[PAILLIER_HASH_SIZE];

    TRY(check_senders(tally));
    TRY(hash_tally(tally, hash));
    return add_up(tally, hash, sum);
}

static hermes_status check_closed(const struct paillier_tally *tally, const struct paillier_tally_member *member)
{
    uint64_t closing = paillier_period_closing(&member->kpi, tally->period);
    char text[HERMES_TIME_TEXT_SIZE];

    REQUIRE(member->unix_time >= closing, HERMES_ERR_DENIED, "by this member's clock the period is open until %s",
            hermes_time_format(closing, text));
    TRY(check_senders(tally));
    for (size_t i = 0; i < count_submissions(tally); i++) {
        const uint8_t *submission = submission_at(tally, i);
        struct paillier_identity sender;
        TRY(member->trust.admit(member->trust.context, HERMES_BYTES(submission, PAILLIER_ID_SIZE), false, &sender));
        TRY(paillier_tally_check(tally, HERMES_BYTES(submission, paillier_submission_size(tally->charter))));
    }
    return HERMES_OK;
}

hermes_status paillier_tally_check_in(const struct paillier_tally *tally, const struct paillier_tally_member *member,
                                      struct hermes_bytes share, struct hermes_buffer *out)
{
    const struct paillier_threshold *key = tally->charter->key;
    uint8_t hash[PAILLIER_HASH_SIZE];
    uint8_t sum[PAILLIER_MAX_SUM_SIZE];

    TRY(check_charter(tally, member));
    TRY(check_closed(tally, member));
    TRY(paillier_share_check(key, share));
    TRY(hash_tally(tally, hash));
    TRY(add_up(tally, hash, sum));
    TRY(keep_pledge(tally, member, PAILLIER_PLEDGE_SUM, hash));

    uint8_t *partial = hermes_write_space(out, paillier_partial_size(key));
    REQUIRE_MEMORY(partial);
    hermes_status status = paillier_partial_make(key, share, sum, partial);
    hermes_secret_wipe_stack();
    return status;
}

/* The sum depends on every byte of the tally, and an honest holder is among those who decrypted it. */
hermes_status paillier_tally_open(const struct paillier_tally *tally, struct hermes_bytes partials,
                                  struct paillier_summary *summary)
{
    const struct paillier_threshold *key = tally->charter->key;
    struct paillier_summary opened = {
        .kpi = tally->charter->terms.kpi, .period = tally->period, .count = (uint16_t)count_submissions(tally)};
    size_t padding = paillier_plaintext_size(key_of(tally)) - PAILLIER_TOTALS_SIZE;
    uint8_t sum[PAILLIER_MAX_SUM_SIZE];
    uint8_t plaintext[MAX_MODULUS_SIZE];

    TRY(paillier_tally_sum(tally, sum));
    TRY(paillier_partials_combine(key, sum, partials.data, partials.size / paillier_partial_size(key), plaintext));
    memcpy(opened.totals, plaintext + padding, PAILLIER_TOTALS_SIZE);
    REQUIRE(sodium_is_zero(plaintext, padding) && paillier_summary_is_plausible(&opened), HERMES_ERR_LIMIT,
            "a member has spoiled the period, by submitting something that is no value");
    *summary = opened;
    return HERMES_OK;
}
