/* AGREE and OPEN: a member commits to one ciphertext, and decrypts it only once a majority has done the same. */
#include <string.h>

#include "member.h"

/* Under a threshold key the proposal is every signed submission, and the member adds them up itself. */
static hermes_status read_proposal(struct paillier_member *member, struct hermes_bytes proposal)
{
    struct member_run *run = member->run;
    const struct paillier_public *key = member_public_key(member);
    size_t stride = submission_size(&member->options.kpi);

    if (!member->options.kpi.threshold) {
        TRY(paillier_check(key, proposal, 1));
        memcpy(run->totals, proposal.data, proposal.size);
        return HERMES_OK;
    }
    TRY(paillier_submissions_sum(&run->description, key, run->totals, proposal));
    for (size_t seat = 0; seat < run->description.count; seat++)
        TRY(paillier_submission_check(&run->description, key, run->sign_keys[seat],
                                      paillier_submitter(&run->description, run->joins, seat),
                                      HERMES_BYTES(proposal.data + seat * stride, stride)));
    return HERMES_OK;
}

static hermes_status commit(struct paillier_member *member, struct hermes_bytes proposal)
{
    struct member_run *run = member->run;
    uint8_t hash[PAILLIER_HASH_SIZE];

    hash_bytes(hash, proposal);
    if (run->agreed) {
        REQUIRE(memcmp(hash, run->proposal_hash, sizeof hash) == 0, HERMES_ERR_DENIED,
                "this member has agreed to other totals");
        return HERMES_OK;
    }
    TRY(read_proposal(member, proposal));
    TRY(paillier_ledger_spend(&member->options));
    memcpy(run->proposal_hash, hash, sizeof hash);
    run->agreed = true;
    return HERMES_OK;
}

static void make_tag(uint8_t tag[TAG_SIZE], const struct member_run *run, size_t seat)
{
    static const char label[] = "agree";
    crypto_generichash_state state;

    crypto_generichash_init(&state, run->tag_key, sizeof run->tag_key, TAG_SIZE);
    crypto_generichash_update(&state, (const uint8_t *)label, sizeof label);
    crypto_generichash_update(&state, run->description.hash, PAILLIER_HASH_SIZE);
    crypto_generichash_update(&state, run->description.seats[seat].id, PAILLIER_ID_SIZE);
    crypto_generichash_update(&state, run->proposal_hash, PAILLIER_HASH_SIZE);
    crypto_generichash_final(&state, tag, TAG_SIZE);
}

hermes_status paillier_member_agree(struct paillier_member *member, struct hermes_bytes body, struct hermes_buffer *out)
{
    const struct paillier_member_options *options = &member->options;

    TRY(commit(member, body));
    uint8_t *answer =
        hermes_write_space(out, options->kpi.threshold ? paillier_partial_size(options->threshold_key) : TAG_SIZE);
    REQUIRE_MEMORY(answer);
    if (options->kpi.threshold)
        return paillier_partial_make(options->threshold_key, options->share, member->run->totals, answer);
    make_tag(answer, member->run, member->run->seat);
    return HERMES_OK;
}

/* The evidence is a flag for each seat, and the hash of the flagged seats' tags. */
static hermes_status check_agreement(const struct member_run *run, struct hermes_bytes evidence)
{
    struct hermes_reader in = hermes_reader_of(evidence);
    AUTO_BUFFER struct hermes_buffer tags = {.secret = true};
    uint8_t expected[PAILLIER_HASH_SIZE];

    for (size_t seat = 0; seat < run->description.count; seat++) {
        uint8_t *tag = hermes_read_bool(&in) ? hermes_write_space(&tags, TAG_SIZE) : NULL;
        if (tag)
            make_tag(tag, run, seat);
    }
    struct hermes_bytes claimed = hermes_read_view(&in, sizeof expected);
    TRY(hermes_reader_end(&in, "agreement"));
    TRY(hermes_buffer_status(&tags));
    hash_bytes(expected, hermes_buffer_bytes(&tags));
    REQUIRE(is_majority(&run->description, tags.size / TAG_SIZE) &&
                sodium_memcmp(expected, claimed.data, sizeof expected) == 0,
            HERMES_ERR_VERIFY, "no majority has agreed to these totals");
    return HERMES_OK;
}

static hermes_status decrypt_totals(const struct paillier_member *member, struct hermes_bytes evidence,
                                    uint8_t *plaintext)
{
    const struct paillier_threshold *key = member->options.threshold_key;

    if (member->options.kpi.threshold)
        return paillier_partials_combine(key, member->run->totals, evidence.data,
                                         evidence.size / paillier_partial_size(key), plaintext);
    TRY(check_agreement(member->run, evidence));
    return paillier_decrypt(member->run->key, plaintext, member->run->totals, 1);
}

hermes_status paillier_member_open(struct paillier_member *member, struct hermes_bytes body, struct hermes_buffer *out)
{
    const struct description *description = &member->run->description;
    size_t plain_size = paillier_plaintext_size(member_public_key(member));
    size_t padding = plain_size - PAILLIER_TOTALS_SIZE;
    AUTO_SECRET uint8_t *plaintext = hermes_secret_alloc(plain_size);
    AUTO_SECRET struct paillier_summary *summary = hermes_secret_alloc(sizeof *summary);
    REQUIRE_MEMORY(plaintext);
    REQUIRE_MEMORY(summary);

    struct hermes_reader in = hermes_reader_of(body);
    struct hermes_bytes proposal = hermes_read_field32(&in);
    struct hermes_bytes evidence = hermes_read_rest(&in);
    TRY(hermes_reader_end(&in, "request to open"));
    TRY(commit(member, proposal));
    TRY(decrypt_totals(member, evidence, plaintext));

    summary->kpi = description->kpi;
    summary->count = (uint16_t)description->count;
    memcpy(summary->totals, plaintext + padding, PAILLIER_TOTALS_SIZE);
    bool plausible = paillier_summary_is_plausible(summary);
    plausible &= sodium_is_zero(plaintext, padding);
    REQUIRE(plausible, HERMES_ERR_VERIFY, "the totals are not the statistics of %zu values", description->count);

    hermes_write(out, summary->totals, PAILLIER_TOTALS_SIZE);
    return paillier_member_sign(member, description, LABEL_RESULT, HERMES_BYTES(summary->totals, PAILLIER_TOTALS_SIZE),
                                out);
}
