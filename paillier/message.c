#include "message.h"

#include <string.h>

#include "threshold.h"

const char *paillier_step_name(enum paillier_step step)
{
    static const char *const names[] = {
        [PAILLIER_JOIN] = "JOIN",   [PAILLIER_KEY] = "KEY",   [PAILLIER_SUBMIT] = "SUBMIT", [PAILLIER_RANK] = "RANK",
        [PAILLIER_AGREE] = "AGREE", [PAILLIER_OPEN] = "OPEN", [PAILLIER_DONE] = "DONE"};

    return step >= PAILLIER_JOIN && step <= PAILLIER_DONE ? names[step] : "?";
}

void paillier_message_begin(struct hermes_buffer *out, enum paillier_step step, const uint8_t *run_hash)
{
    hermes_write_u8(out, PROTOCOL_VERSION);
    hermes_write_u8(out, (uint8_t)step);
    hermes_write(out, run_hash, PAILLIER_HASH_SIZE);
}

hermes_status paillier_message_read(struct message *out, struct hermes_bytes bytes)
{
    struct hermes_reader in = hermes_reader_of(bytes);
    uint8_t version = hermes_read_u8(&in);

    out->step = hermes_read_u8(&in);
    out->run_hash = hermes_read_view(&in, PAILLIER_HASH_SIZE).data;
    out->body = hermes_read_rest(&in);
    TRY(hermes_reader_end(&in, "message"));
    REQUIRE(version == PROTOCOL_VERSION, HERMES_ERR_VERSION, "the message has the unknown version %u", version);
    REQUIRE(out->step >= PAILLIER_JOIN && out->step <= PAILLIER_OPEN, HERMES_ERR_MALFORMED, "there is no step %u",
            out->step);
    return HERMES_OK;
}

hermes_status paillier_check_threshold_key(const struct paillier_kpi *kpi, const struct paillier_threshold *key)
{
    if (!kpi->threshold)
        return HERMES_OK;
    REQUIRE(key && memcmp(key->hash, kpi->key_hash, sizeof key->hash) == 0, HERMES_ERR_INVALID,
            "%s needs the threshold key that it was defined with", kpi->name);
    REQUIRE(key->public_key->degree == 1 && key->public_key->modulus_size * BYTE_BITS == kpi->key_bits,
            HERMES_ERR_INVALID, "%s needs a key of %u bits and degree 1", kpi->name, kpi->key_bits);

    /* Each holder gives one partial a period, so only a majority threshold limits the period to one opening. */
    REQUIRE(2 * key->threshold > key->holders, HERMES_ERR_INVALID, "the threshold must be over half of the holders");
    return HERMES_OK;
}

struct statement paillier_statement(const struct description *description, struct hermes_bytes content)
{
    struct statement statement;

    memcpy(statement.run_hash, description->hash, PAILLIER_HASH_SIZE);
    hash_bytes(statement.content_hash, content);
    return statement;
}

hermes_status paillier_check_signed(const struct description *description, const uint8_t *sign_key, const char *label,
                                    struct hermes_bytes content, const uint8_t *signature)
{
    AUTO_BUFFER struct hermes_buffer message = {0};
    struct statement statement = paillier_statement(description, content);

    hermes_write(&message, label, strlen(label) + 1);
    hermes_write(&message, &statement, sizeof statement);
    TRY(hermes_buffer_status(&message));
    REQUIRE(crypto_sign_verify_detached(signature, message.data, message.size, sign_key) == 0, HERMES_ERR_VERIFY,
            "a signature under \"%s\" is wrong", label);
    return HERMES_OK;
}

hermes_status paillier_admit_seat(const struct description *description, size_t seat,
                                  const struct paillier_trust *trust, struct hermes_bytes credential, bool current,
                                  uint8_t sign_key[PAILLIER_SIGN_KEY_SIZE])
{
    struct paillier_identity identity;

    REQUIRE(credential.size <= PAILLIER_MAX_CREDENTIAL_SIZE, HERMES_ERR_LIMIT, "a credential has at most %d bytes",
            PAILLIER_MAX_CREDENTIAL_SIZE);
    TRY(trust->admit(trust->context, credential, current, &identity));
    REQUIRE(memcmp(identity.id, description->seats[seat].id, PAILLIER_ID_SIZE) == 0, HERMES_ERR_VERIFY,
            "a credential does not match the roster");
    memcpy(sign_key, identity.sign_key, PAILLIER_SIGN_KEY_SIZE);
    return HERMES_OK;
}

hermes_status paillier_join_read(struct join *out, struct hermes_reader *in, const struct description *description,
                                 size_t seat, const struct paillier_trust *trust, bool current)
{
    out->credential = hermes_read_field16(in);
    struct hermes_bytes box_key = hermes_read_view(in, crypto_box_PUBLICKEYBYTES);
    struct hermes_bytes signature = hermes_read_view(in, PAILLIER_SIGNATURE_SIZE);

    TRY(hermes_reader_status(in, "JOIN"));
    TRY(paillier_admit_seat(description, seat, trust, out->credential, current, out->sign_key));
    out->box_key = box_key.data;
    return paillier_check_signed(description, out->sign_key, LABEL_JOIN, box_key, signature.data);
}

struct submitter paillier_submitter(const struct description *description, struct statement joins, size_t seat)
{
    struct submitter submitter = {.joins = joins};

    memcpy(submitter.id, description->seats[seat].id, sizeof submitter.id);
    return submitter;
}

hermes_status paillier_submission_check(const struct description *description, const struct paillier_public *key,
                                        const uint8_t *sign_key, struct submitter submitter,
                                        struct hermes_bytes submission)
{
    REQUIRE(submission.size == submission_size(&description->kpi), HERMES_ERR_MALFORMED,
            "a submission has the wrong size");
    if (!description->kpi.threshold)
        return paillier_check(key, submission, 2);

    struct hermes_bytes proved = HERMES_BYTES(submission.data, submission.size - PAILLIER_SIGNATURE_SIZE);
    TRY(paillier_check_signed(description, sign_key, LABEL_SUBMIT, proved, proved.data + proved.size));
    return paillier_check_proved(key, proved.data, HERMES_BYTES(&submitter, sizeof submitter));
}

hermes_status paillier_add_to_slot(const struct paillier_public *key, uint8_t *totals, enum slot slot,
                                   const uint8_t *ciphertexts, size_t stride, size_t count)
{
    uint8_t sum[MAX_CIPHERTEXT_SIZE];

    memcpy(sum, ciphertexts, paillier_ciphertext_size(key));
    for (size_t i = 1; i < count; i++)
        TRY(paillier_add(key, sum, sum, ciphertexts + i * stride));
    TRY(paillier_shift(key, sum, sum, (size_t)slot * SLOT_BITS, 1));
    return paillier_add(key, totals, totals, sum);
}

hermes_status paillier_submissions_sum(const struct description *description, const struct paillier_public *key,
                                       uint8_t *totals, struct hermes_bytes submissions)
{
    size_t size = paillier_ciphertext_size(key);
    size_t stride = submission_size(&description->kpi);

    REQUIRE(submissions.size == description->count * stride, HERMES_ERR_MALFORMED, "submissions are missing");
    memset(totals, 0, size);
    totals[size - 1] = 1; /* encrypts 0 */
    TRY(paillier_add_to_slot(key, totals, SLOT_SUM, submissions.data, stride, description->count));
    if (description->kpi.threshold)
        return HERMES_OK;
    return paillier_add_to_slot(key, totals, SLOT_SQUARES, submissions.data + size, stride, description->count);
}
