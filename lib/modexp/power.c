/* Powers with secret exponents: fixed windows, so every exponent of one length takes the same steps. */
#include "montgomery.h"

enum {
    MAX_WINDOW_BITS = 5 /* a sixth bit would double the locked memory to gain about 1% */
};

/* The elements of the working memory. The table comes last, and has an entry for each value of a window. */
enum {
    POWER,
    FACTOR,
    TABLE
};

/* The jobs that share the lanes of one kernel. */
struct group {
    const struct hermes_modexp_job *jobs;
    size_t count;
    size_t exponent_bits;
    unsigned window_bits;
};

/* The cost beyond the squarings, in table entries read. A product costs about as much as reading four per limb. */
static size_t window_cost(size_t limbs, size_t exponent_bits, unsigned window_bits)
{
    size_t product = 4 * limbs;
    size_t entries = (size_t)1 << window_bits;

    return entries * product + divide_up(exponent_bits, window_bits) * (product + entries);
}

static unsigned best_window_bits(size_t limbs, size_t exponent_bits)
{
    unsigned bits = 1;

    while (bits < MAX_WINDOW_BITS &&
           window_cost(limbs, exponent_bits, bits + 1) < window_cost(limbs, exponent_bits, bits))
        bits++;
    return bits;
}

static void fill_table(const struct montgomery *work, const struct group *group)
{
    word *base = montgomery_element(work, TABLE + 1);

    montgomery_multiply(work, montgomery_element(work, TABLE), work->one, work->r_squared);
    for (size_t lane = 0; lane < group->count; lane++)
        /* NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): it cannot tell that count % lanes is at most count */
        hermes_montgomery_import(work, base, lane, group->jobs[lane].base);
    montgomery_multiply(work, base, base, work->r_squared);
    for (size_t i = 2; i < (size_t)1 << group->window_bits; i++) {
        word *entry = montgomery_element(work, TABLE + i);
        if (i % 2 == 0)
            montgomery_square(work, entry, montgomery_element(work, TABLE + i / 2));
        else
            montgomery_multiply(work, entry, montgomery_element(work, TABLE + i - 1), base);
    }
}

/* Each lane's base, raised to the window of its exponent that starts at position. */
static void look_up(const struct montgomery *work, word *result, const struct group *group, size_t position)
{
    size_t limbs = divide_up(group->exponent_bits, GMP_LIMB_BITS);
    word windows[MAX_LANES] = {0};

    for (size_t lane = 0; lane < group->count; lane++)
        windows[lane] = bits_at(group->jobs[lane].exponent, limbs, position, group->window_bits);
    work->kernel->select(&work->field, result, montgomery_element(work, TABLE), (size_t)1 << group->window_bits,
                         windows);
}

/* Not inlined, so that what it leaves on the stack lies where hermes_montgomery_close wipes. */
__attribute__((noinline)) static void raise_group(const struct montgomery *work, const struct group *group)
{
    word *power = montgomery_element(work, POWER);
    word *factor = montgomery_element(work, FACTOR);
    size_t top_bit = group->exponent_bits ? group->exponent_bits - 1 : 0;
    size_t position = top_bit - top_bit % group->window_bits;

    fill_table(work, group);
    look_up(work, power, group, position);
    while (position > 0) {
        position -= group->window_bits;
        look_up(work, factor, group, position);
        for (unsigned i = 0; i < group->window_bits; i++)
            montgomery_square(work, power, power);
        montgomery_multiply(work, power, power, factor);
    }
    montgomery_multiply(work, power, power, work->one);
    for (size_t lane = 0; lane < group->count; lane++)
        hermes_montgomery_export(work, group->jobs[lane].result, power, lane);
}

static hermes_status raise_all(const struct hermes_modulus *modulus, const struct kernel *kernel,
                               const struct hermes_modexp_job *jobs, size_t count, size_t exponent_bits)
{
    unsigned window_bits = best_window_bits(modulus->limbs, exponent_bits);
    AUTO_MONTGOMERY struct montgomery work = {0};

    TRY(hermes_montgomery_open(&work, modulus, kernel, TABLE + ((size_t)1 << window_bits)));
    for (size_t done = 0; done < count; done += kernel->lanes) {
        size_t lanes = count - done < kernel->lanes ? count - done : kernel->lanes;
        raise_group(&work, &(struct group){jobs + done, lanes, exponent_bits, window_bits});
    }
    return HERMES_OK;
}

hermes_status hermes_modexp_batch(const struct hermes_modulus *modulus, const struct hermes_modexp_job *jobs,
                                  size_t count, size_t exponent_bits)
{
    const struct path *path = modulus->path;
    size_t left_over = count % path->batch->lanes;
    size_t singles = left_over < path->smallest_batch ? left_over : 0;
    size_t batched = count - singles;

    if (batched > 0)
        TRY(raise_all(modulus, path->batch, jobs, batched, exponent_bits));
    if (singles > 0)
        TRY(raise_all(modulus, path->single, jobs + batched, singles, exponent_bits));
    return HERMES_OK;
}

hermes_status hermes_modexp(const struct hermes_modulus *modulus, mp_limb_t *result, const mp_limb_t *base,
                            const mp_limb_t *exponent, size_t exponent_bits)
{
    return hermes_modexp_batch(modulus, &(struct hermes_modexp_job){result, base, exponent}, 1, exponent_bits);
}
