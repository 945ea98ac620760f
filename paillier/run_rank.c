/* RANK at the provider: each member ranks a value that is not named to it, and selects it under a mask. */
#include <string.h>

#include "run.h"

enum {
    TIE_BREAK_BITS = PAILLIER_COMPARE_BITS - PAILLIER_VALUE_BITS
};

_Static_assert(PAILLIER_MAX_CONTRIBUTORS <= 1 << TIE_BREAK_BITS, "every contributor needs a tie-break of its own");

static const uint8_t *input_of(const struct paillier_run *run, size_t seat)
{
    return run->submissions.data + seat * submission_size(&run->description.kpi);
}

/* z = 1024 u + tau, for a secret permutation tau, so that no two values are equal. */
static hermes_status prepare_comparer(struct paillier_run *run, uint32_t *tau)
{
    const struct paillier_public *key = run->run_key;
    size_t count = run->description.count;
    size_t size = paillier_ciphertext_size(key);
    AUTO_FREE uint8_t *values = calloc(count, size);

    REQUIRE_MEMORY(values);
    for (size_t i = 0; i < count; i++)
        memcpy(values + i * size, input_of(run, i), size);
    TRY(paillier_shift(key, values, values, TIE_BREAK_BITS, count));
    paillier_draw_permutation(tau, count);
    for (size_t i = 0; i < count; i++) {
        uint8_t term[] = {(uint8_t)(tau[i] >> BYTE_BITS), (uint8_t)tau[i]};
        TRY(paillier_add_plain(key, values + i * size, values + i * size, HERMES_BYTES(term, sizeof term)));
    }
    return paillier_comparer_new(&run->comparer, key, run->description.layout, values, count);
}

static void give_row(struct run_seat *seat, uint32_t row)
{
    seat->due = true;
    seat->rows++;
    seat->row = row;
    randombytes_buf(seat->mask, sizeof seat->mask);
}

hermes_status paillier_run_begin_ranking(struct paillier_run *run)
{
    AUTO_SECRET uint32_t *order = hermes_secret_alloc(run->description.count * sizeof *order);

    REQUIRE_MEMORY(order);
    TRY(prepare_comparer(run, order));
    paillier_draw_permutation(order, run->description.count);
    paillier_run_begin(run, PAILLIER_RANK);
    for (size_t i = 0; i < run->description.count; i++)
        give_row(&run->seats[i], order[i]);
    return HERMES_OK;
}

static hermes_status request_rank(struct paillier_run *run, size_t seat, struct hermes_buffer *out)
{
    const struct run_seat *own = &run->seats[seat];
    size_t size = paillier_ciphertext_size(run->run_key);
    size_t length = paillier_row_length(run->description.layout, run->description.count);

    hermes_write_u8(out, own->rows);
    uint8_t *masked = hermes_write_space(out, (1 + length) * size);
    REQUIRE_MEMORY(masked);
    TRY(paillier_add_plain(run->run_key, masked, input_of(run, own->row), HERMES_BYTES(own->mask, sizeof own->mask)));
    TRY(paillier_rerandomise(run->run_key, masked, 1));
    return paillier_compare_row(run->comparer, own->row, masked + size);
}

static hermes_status check_rank(const struct paillier_run *run, size_t seat, struct hermes_bytes answer)
{
    struct hermes_reader in = hermes_reader_of(answer);

    REQUIRE(hermes_read_u8(&in) == run->seats[seat].rows, HERMES_ERR_STALE, "the answer is to another row");
    return paillier_check(run->run_key, hermes_read_rest(&in), 2);
}

/* Each answer is E(B y) and E(B), with y = u + mask. Adds B y - B mask to the selected values, and B to their counts.
 */
static hermes_status add_selections(struct paillier_run *run)
{
    AUTO_WORKSPACE struct workspace space = {0};
    const struct paillier_public *key = run->run_key;
    size_t size = paillier_ciphertext_size(key);
    uint8_t *masks = paillier_workspace_take(&space, run->description.count * MASK_SIZE);
    AUTO_FREE uint8_t *selected = calloc(2 * run->description.count, size);
    AUTO_FREE uint8_t *flags = calloc(run->description.count, size);
    size_t count = 0;

    TRY(space.status);
    REQUIRE_MEMORY(selected);
    REQUIRE_MEMORY(flags);
    for (size_t i = 0; i < run->description.count; i++) {
        const struct run_seat *seat = &run->seats[i];
        if (!seat->answered)
            continue;
        const uint8_t *pair = seat->answer.data + sizeof seat->rows;
        memcpy(selected + count * size, pair, size);
        memcpy(flags + count * size, pair + size, size);
        memcpy(masks + count++ * MASK_SIZE, seat->mask, MASK_SIZE);
    }
    if (count == 0)
        return HERMES_OK;

    uint8_t *unmasking = selected + count * size;
    for (size_t i = 0; i < count; i++)
        TRY(paillier_negate(key, unmasking + i * size, flags + i * size));
    TRY(paillier_multiply(key, unmasking, unmasking, masks, MASK_SIZE, count));
    TRY(paillier_add_to_slot(key, run->totals, SLOT_BEST, selected, size, 2 * count));
    return paillier_add_to_slot(key, run->totals, SLOT_BEST_COUNT, flags, size, count);
}

/* Gives each unanswered row to a member that is present and has room for it. */
static hermes_status reissue_rows(struct paillier_run *run, size_t *reissued)
{
    size_t count = run->description.count;
    size_t stand_in = 0;

    *reissued = 0;
    for (size_t i = 0; i < count; i++) {
        struct run_seat *seat = &run->seats[i];
        seat->answered = false;
        if (!seat->due || !seat->absent)
            continue;
        while (stand_in < count && (run->seats[stand_in].absent || run->seats[stand_in].rows == MAX_ROWS))
            stand_in++;
        REQUIRE(stand_in < count, HERMES_ERR_TIMEOUT, "too many members are missing at RANK");
        seat->due = false;
        give_row(&run->seats[stand_in], seat->row);
        ++*reissued;
    }
    return HERMES_OK;
}

static hermes_status finish_rank(struct paillier_run *run)
{
    size_t reissued;

    TRY(add_selections(run));
    TRY(reissue_rows(run, &reissued));
    if (reissued > 0)
        return HERMES_OK;

    paillier_comparer_free(TAKE(run->comparer));
    hermes_buffer_free(&run->submissions);
    TRY(paillier_rerandomise(run->run_key, run->totals, 1));
    hermes_write(&run->proposal, run->totals, paillier_ciphertext_size(run->run_key));
    paillier_run_begin(run, PAILLIER_AGREE);
    return hermes_buffer_status(&run->proposal);
}

const struct run_step paillier_step_rank = {request_rank, check_rank, NULL, finish_rank};
