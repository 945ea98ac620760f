/* Powers of one base with secret exponents: Lim and Lee's comb. The exponent is cut into as many equal pieces as the
 * comb has teeth, and the pieces share their squarings. Each table serves several of them with one look-up. */
#include "montgomery.h"

enum {
    TABLE_TEETH = 5,
    TABLE_ENTRIES = 1 << TABLE_TEETH,
    TABLE_COUNT = HERMES_COMB_TEETH / TABLE_TEETH
};

/* The elements of the working memory. */
enum {
    POWER,
    FACTOR,
    TABLES
};

static size_t piece_bits(size_t exponent_bits)
{
    return divide_up(exponent_bits, HERMES_COMB_TEETH);
}

hermes_status hermes_comb_prepare(const struct hermes_modulus *modulus, mp_limb_t *comb, const mp_limb_t *base,
                                  size_t exponent_bits)
{
    AUTO_MONTGOMERY struct montgomery work = {0};

    TRY(hermes_montgomery_open(&work, modulus, modulus->path->single, TABLES));
    word *power = montgomery_element(&work, POWER);
    word *plain = montgomery_element(&work, FACTOR);
    hermes_montgomery_import(&work, power, 0, base);
    montgomery_multiply(&work, power, power, work.r_squared);
    for (size_t tooth = 0; tooth < HERMES_COMB_TEETH; tooth++) {
        for (size_t bit = 0; tooth > 0 && bit < piece_bits(exponent_bits); bit++)
            montgomery_square(&work, power, power);
        montgomery_multiply(&work, plain, power, work.one);
        hermes_montgomery_export(&work, comb + tooth * modulus->limbs, plain, 0);
    }
    return HERMES_OK;
}

static word *table_entry(const struct montgomery *work, size_t table, size_t entry)
{
    return montgomery_element(work, TABLES + table * TABLE_ENTRIES + entry);
}

/* Each entry is the product of the teeth that its bits name. */
static void fill_table(const struct montgomery *work, size_t table, const mp_limb_t *comb)
{
    montgomery_multiply(work, table_entry(work, table, 0), work->one, work->r_squared);
    for (size_t i = 0; i < TABLE_TEETH; i++) {
        size_t first = (size_t)1 << i;
        word *tooth = table_entry(work, table, first);

        hermes_montgomery_import(work, tooth, 0, comb + (table * TABLE_TEETH + i) * work->modulus->limbs);
        montgomery_multiply(work, tooth, tooth, work->r_squared);
        for (size_t lower = 1; lower < first; lower++)
            montgomery_multiply(work, table_entry(work, table, first + lower), table_entry(work, table, lower), tooth);
    }
}

/* Not inlined, so that what it leaves on the stack lies where hermes_montgomery_close wipes. */
__attribute__((noinline)) static void raise_one(const struct montgomery *work, const struct hermes_comb_job *job,
                                                size_t piece)
{
    word *power = montgomery_element(work, POWER);
    word *factor = montgomery_element(work, FACTOR);

    montgomery_copy(work, power, table_entry(work, 0, 0));
    for (size_t bit = piece; bit-- > 0;) {
        montgomery_square(work, power, power);
        for (size_t table = 0; table < TABLE_COUNT; table++) {
            word entry[MAX_LANES] = {0};
            for (size_t i = 0; i < TABLE_TEETH; i++)
                entry[0] |= bits_at(job->exponent, job->exponent_limbs, (table * TABLE_TEETH + i) * piece + bit, 1)
                            << i;
            work->kernel->select(&work->field, factor, table_entry(work, table, 0), TABLE_ENTRIES, entry);
            montgomery_multiply(work, power, power, factor);
        }
    }
    montgomery_multiply(work, power, power, work->one);
    hermes_montgomery_export(work, job->result, power, 0);
}

hermes_status hermes_comb_raise(const struct hermes_modulus *modulus, const mp_limb_t *comb, size_t exponent_bits,
                                const struct hermes_comb_job *jobs, size_t count)
{
    AUTO_MONTGOMERY struct montgomery work = {0};

    TRY(hermes_montgomery_open(&work, modulus, modulus->path->single, TABLES + TABLE_COUNT * TABLE_ENTRIES));
    for (size_t table = 0; table < TABLE_COUNT; table++)
        fill_table(&work, table, comb);
    for (size_t i = 0; i < count; i++)
        raise_one(&work, &jobs[i], piece_bits(exponent_bits));
    return HERMES_OK;
}
