/* SUBMIT and RANK: the steps that touch inputs. */
#include "member.h"

/* Appends the encryptions of two numbers. */
static hermes_status write_pair(const struct paillier_member *member, struct workspace *space, struct number first,
                                struct number second, struct hermes_buffer *out)
{
    const struct paillier_public *key = member_public_key(member);
    size_t plain_size = paillier_plaintext_size(key);
    uint8_t *plaintexts = paillier_workspace_take(space, 2 * plain_size);
    uint8_t *ciphertexts = hermes_write_space(out, 2 * paillier_ciphertext_size(key));

    TRY(space->status);
    REQUIRE_MEMORY(ciphertexts);
    number_write(plaintexts, plain_size, first);
    number_write(plaintexts + plain_size, plain_size, second);
    return paillier_encrypt_crt(member->run->key, ciphertexts, plaintexts, 2);
}

static hermes_status write_proved(const struct paillier_member *member, struct workspace *space, struct number input,
                                  struct number square, struct hermes_buffer *out)
{
    const struct member_run *run = member->run;
    const struct paillier_public *key = member_public_key(member);
    struct submitter submitter = paillier_submitter(&run->description, run->joins, run->seat);
    struct number both = paillier_num_add(space, input, paillier_num_shift_left(space, square, SLOT_BITS));
    size_t size = proved_ciphertext_size(key->modulus_size);
    uint8_t *proved = hermes_write_space(out, size);

    TRY(space->status);
    REQUIRE_MEMORY(proved);
    TRY(paillier_encrypt_proved(key, proved, both, HERMES_BYTES(&submitter, sizeof submitter)));
    return paillier_member_sign(member, &run->description, LABEL_SUBMIT, HERMES_BYTES(proved, size), out);
}

hermes_status paillier_member_submit(struct paillier_member *member, struct hermes_bytes body,
                                     struct hermes_buffer *out)
{
    AUTO_WORKSPACE struct workspace space = {0};
    struct number input = paillier_num_small(&space, member->input);
    struct number square = paillier_num_mul(&space, input, input);

    TRY(paillier_member_accept_key(member, body));
    TRY(paillier_ledger_bind(&member->options, member->run));
    return member->options.kpi.threshold ? write_proved(member, &space, input, square, out)
                                         : write_pair(member, &space, input, square, out);
}

/* B: one flag in each of three slots, set if this rank is wanted for that statistic. */
static struct number selector(struct workspace *space, const struct description *description, size_t rank)
{
    const size_t slot_limbs = SLOT_BITS / GMP_NUMB_BITS;
    size_t count = description->count;
    size_t last_in_quartile = description->kpi.quartile_mean ? count : quartile_rank(count);
    struct number flags = paillier_num_resize(space, paillier_num_small(space, 0), SELECTIONS * slot_limbs);

    if (flags.limbs) {
        flags.limbs[0] = rank == count;
        flags.limbs[slot_limbs] = rank == median_rank(count);
        flags.limbs[2 * slot_limbs] = (rank >= quartile_rank(count)) & (rank <= last_in_quartile);
    }
    return flags;
}

/* Answers E(B y) and E(B), whatever the request decrypts to: a refusal would be a decryption oracle. */
hermes_status paillier_member_rank(struct paillier_member *member, struct hermes_bytes body, struct hermes_buffer *out)
{
    AUTO_WORKSPACE struct workspace space = {0};
    struct member_run *run = member->run;
    const struct description *description = &run->description;
    const struct paillier_public *key = paillier_public_of(run->key);
    size_t size = paillier_ciphertext_size(key);
    size_t rank;

    struct hermes_reader in = hermes_reader_of(body);
    uint8_t serial = hermes_read_u8(&in);
    struct hermes_bytes masked = hermes_read_view(&in, size);
    struct hermes_bytes row =
        hermes_read_view(&in, paillier_row_length(description->layout, description->count) * size);
    TRY(hermes_reader_end(&in, "row"));
    REQUIRE(run->rows < MAX_ROWS, HERMES_ERR_DENIED, "a member ranks at most %d rows", MAX_ROWS);
    run->rows++;

    uint8_t *plaintext = paillier_workspace_take(&space, paillier_plaintext_size(key));
    TRY(space.status);
    TRY(paillier_decrypt(run->key, plaintext, masked.data, 1));
    TRY(paillier_row_rank(run->key, description->layout, row.data, description->count, &rank));

    struct number y = paillier_num_read(&space, plaintext, paillier_plaintext_size(key));
    struct number flags = selector(&space, description, rank);
    struct number selected = paillier_num_mod(&space, paillier_num_mul(&space, flags, y), number_of_integer(key->n));
    hermes_write_u8(out, serial);
    return write_pair(member, &space, selected, flags, out);
}
