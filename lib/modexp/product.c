/* Products, and products of powers with public exponents: Straus's method, with a sliding window for each exponent. */
#include "montgomery.h"

enum {
    MAX_TERMS = 16, /* that share their squarings; this bounds the memory, however many powers there are */
    MAX_WINDOW_BITS = 5
};

/* The elements of the working memory. The tables come last. */
enum {
    TOTAL,
    PARTIAL,
    BASE_SQUARED,
    TABLES
};

struct term {
    const struct hermes_power *power;
    size_t table;      /* the element that holds the base; its other odd powers follow */
    size_t window_end; /* the lowest bit of the open window */
    unsigned window;   /* its value, which is odd; 0 while none is open */
    unsigned window_bits;
};

static size_t exponent_length(const struct hermes_power *power)
{
    for (size_t limb = power->exponent_limbs; limb-- > 0;) {
        if (power->exponent[limb])
            return limb * GMP_LIMB_BITS + bit_length(power->exponent[limb]);
    }
    return 0;
}

static size_t table_entries(unsigned window_bits)
{
    return (size_t)1 << (window_bits - 1);
}

/* Goes by the bits that are set, so that a sparse exponent such as 65537 gets no table. */
static unsigned best_window_bits(const struct hermes_power *power)
{
    static const size_t most_ones[MAX_WINDOW_BITS - 1] = {6, 12, 40, 120};
    size_t ones = power->exponent_limbs ? mpn_popcount(power->exponent, (mp_size_t)power->exponent_limbs) : 0;
    unsigned bits = 1;

    while (bits < MAX_WINDOW_BITS && ones > most_ones[bits - 1])
        bits++;
    return bits;
}

static void fill_table(const struct montgomery *work, const struct term *term)
{
    word *base = montgomery_element(work, term->table);
    word *squared = montgomery_element(work, BASE_SQUARED);

    hermes_montgomery_import(work, base, 0, term->power->base);
    montgomery_multiply(work, base, base, work->r_squared);
    if (term->window_bits > 1)
        montgomery_square(work, squared, base);
    for (size_t i = term->table + 1; i < term->table + table_entries(term->window_bits); i++)
        montgomery_multiply(work, montgomery_element(work, i), montgomery_element(work, i - 1), squared);
}

/* Moves a term on to the next lower bit. Returns the factor that is due there, if any. */
static const word *advance(const struct montgomery *work, struct term *term, size_t bit)
{
    const struct hermes_power *power = term->power;

    if (!term->window && bits_at(power->exponent, power->exponent_limbs, bit, 1)) {
        unsigned width = bit < term->window_bits ? (unsigned)bit + 1 : term->window_bits;
        term->window_end = bit + 1 - width;
        term->window = (unsigned)bits_at(power->exponent, power->exponent_limbs, term->window_end, width);
        for (; term->window % 2 == 0; term->window /= 2)
            term->window_end++;
    }
    if (!term->window || term->window_end != bit)
        return NULL;
    const word *factor = montgomery_element(work, term->table + term->window / 2);
    term->window = 0;
    return factor;
}

/* Multiplies the total by up to MAX_TERMS powers. */
static void multiply_by_powers(const struct montgomery *work, const struct hermes_power *powers, size_t count)
{
    word *total = montgomery_element(work, TOTAL);
    word *partial = montgomery_element(work, PARTIAL);
    struct term terms[MAX_TERMS];
    size_t next_table = TABLES;
    size_t longest = 0;

    for (size_t i = 0; i < count; i++) {
        terms[i] = (struct term){.power = &powers[i], .table = next_table, .window_bits = best_window_bits(&powers[i])};
        fill_table(work, &terms[i]);
        next_table += table_entries(terms[i].window_bits);
        size_t length = exponent_length(&powers[i]);
        longest = length > longest ? length : longest;
    }

    bool started = false;
    for (size_t bit = longest; bit-- > 0;) {
        if (started)
            montgomery_square(work, partial, partial);
        for (size_t i = 0; i < count; i++) {
            const word *factor = advance(work, &terms[i], bit);
            if (!factor)
                continue;
            if (started)
                montgomery_multiply(work, partial, partial, factor);
            else
                montgomery_copy(work, partial, factor);
            started = true;
        }
    }
    if (started)
        montgomery_multiply(work, total, total, partial);
}

static size_t most_table_entries(const struct hermes_power *powers, size_t count)
{
    size_t most = 0;
    size_t entries = 0;

    for (size_t i = 0; i < count; i++) {
        if (i % MAX_TERMS == 0)
            entries = 0;
        entries += table_entries(best_window_bits(&powers[i]));
        most = entries > most ? entries : most;
    }
    return most;
}

hermes_status hermes_modexp_product_var(const struct hermes_modulus *modulus, mp_limb_t *result,
                                        const struct hermes_power *powers, size_t count)
{
    AUTO_MONTGOMERY struct montgomery work = {0};

    TRY(hermes_montgomery_open(&work, modulus, modulus->path->single, TABLES + most_table_entries(powers, count)));
    word *total = montgomery_element(&work, TOTAL);
    montgomery_multiply(&work, total, work.one, work.r_squared);
    for (size_t done = 0; done < count; done += MAX_TERMS)
        multiply_by_powers(&work, powers + done, count - done < MAX_TERMS ? count - done : MAX_TERMS);
    montgomery_multiply(&work, total, total, work.one);
    hermes_montgomery_export(&work, result, total, 0);
    return HERMES_OK;
}

hermes_status hermes_modmul(const struct hermes_modulus *modulus, mp_limb_t *result, const mp_limb_t *a,
                            const mp_limb_t *b)
{
    AUTO_MONTGOMERY struct montgomery work = {0};

    TRY(hermes_montgomery_open(&work, modulus, modulus->path->single, 2));
    word *product = montgomery_element(&work, 0);
    word *factor = montgomery_element(&work, 1);
    hermes_montgomery_import(&work, product, 0, a);
    hermes_montgomery_import(&work, factor, 0, b);
    montgomery_multiply(&work, product, product, factor);
    montgomery_multiply(&work, product, product, work.r_squared);
    hermes_montgomery_export(&work, result, product, 0);
    return HERMES_OK;
}
