#include "montgomery.h"

enum {
    ALIGNMENT = 64,
    ALIGNED_WORDS = ALIGNMENT / sizeof(word),
    KERNEL_STACK_BYTES = 6 * 1024 /* no kernel goes deeper, which a test checks */
};

static word *carve(word **next, size_t words)
{
    word *start = *next;

    *next += round_up(words, ALIGNED_WORDS);
    return start;
}

static void import_to_all_lanes(const struct montgomery *work, word *element, const word *value)
{
    for (size_t lane = 0; lane < work->kernel->lanes; lane++)
        hermes_montgomery_import(work, element, lane, value);
}

hermes_status hermes_montgomery_open(struct montgomery *work, const struct hermes_modulus *modulus,
                                     const struct kernel *kernel, size_t count)
{
    struct layout layout = kernel->layout(modulus->limbs);
    size_t constant_words = 3 * round_up(layout.element_words, ALIGNED_WORDS);
    size_t spare_words = round_up(layout.scratch_words, ALIGNED_WORDS) + round_up(modulus->limbs + 1, ALIGNED_WORDS);
    word *block =
        hermes_secret_alloc((constant_words + spare_words + count * layout.element_words) * sizeof(word) + ALIGNMENT);

    REQUIRE_MEMORY(block);
    word *next = block + -(uintptr_t)block % ALIGNMENT / sizeof(word);
    word *n = carve(&next, layout.element_words);
    *work = (struct montgomery){.modulus = modulus, .kernel = kernel, .field = {layout, n}, .block = block};
    work->r_squared = carve(&next, layout.element_words);
    work->one = carve(&next, layout.element_words);
    work->field.scratch = carve(&next, layout.scratch_words);
    work->wide = carve(&next, modulus->limbs + 1);
    work->elements = next;

    work->field.inverse = modulus->inverse & low_bits(layout.digit_bits);
    import_to_all_lanes(work, n, modulus->value);
    import_to_all_lanes(work, work->r_squared,
                        kernel == modulus->path->single ? modulus->single_r_squared : modulus->batch_r_squared);
    for (size_t lane = 0; lane < kernel->lanes; lane++)
        work->one[lane] = 1;
    if (kernel->prepare)
        kernel->prepare(&work->field);
    return HERMES_OK;
}

/* hermes_secret_wipe_stack would take half of the stack of an OpenSSL ASYNC job. */
__attribute__((noinline)) static void wipe_kernel_stack(void)
{
    uint8_t below[KERNEL_STACK_BYTES];

    explicit_bzero(below, sizeof below);
}

void hermes_montgomery_close(struct montgomery *work)
{
    hermes_secret_free(work->block);
    explicit_bzero(work, sizeof *work);
    wipe_kernel_stack();
}

void hermes_montgomery_import(const struct montgomery *work, word *element, size_t lane, const word *value)
{
    struct layout layout = work->field.layout;
    size_t limbs = work->modulus->limbs;
    size_t lanes = work->kernel->lanes;

    for (size_t digit = 0; digit < layout.digits; digit++)
        element[digit * lanes + lane] = bits_at(value, limbs, digit * layout.digit_bits, layout.digit_bits);
}

void hermes_montgomery_export(const struct montgomery *work, word *value, const word *element, size_t lane)
{
    struct layout layout = work->field.layout;
    size_t limbs = work->modulus->limbs;
    size_t lanes = work->kernel->lanes;
    double_word pending = 0;
    unsigned pending_bits = 0;
    size_t digit = 0;

    for (size_t limb = 0; limb <= limbs; limb++) {
        for (; pending_bits < GMP_LIMB_BITS; pending_bits += layout.digit_bits) {
            if (digit < layout.digits)
                pending |= (double_word)element[digit++ * lanes + lane] << pending_bits;
        }
        work->wide[limb] = (word)pending;
        pending >>= GMP_LIMB_BITS;
        pending_bits -= GMP_LIMB_BITS;
    }
    hermes_montgomery_reduce_once(work->modulus, work->wide);
    hermes_montgomery_reduce_once(work->modulus, work->wide);
    memcpy(value, work->wide, limbs * sizeof *value);
}

/* One limb of a subtraction. The borrow is 0 or 1. */
static word subtract(word a, word b, word *borrow)
{
    word difference = a - b - *borrow;

    *borrow = ((~a & b) | (~(a ^ b) & difference)) >> (GMP_LIMB_BITS - 1);
    return difference;
}

void hermes_montgomery_reduce_once(const struct hermes_modulus *modulus, word *value)
{
    size_t limbs = modulus->limbs;
    word borrow = 0;

    for (size_t i = 0; i < limbs; i++)
        subtract(value[i], modulus->value[i], &borrow);
    subtract(value[limbs], 0, &borrow);

    word mask = (borrow - 1) ^ opaque_zero();
    borrow = 0;
    for (size_t i = 0; i < limbs; i++)
        value[i] = subtract(value[i], modulus->value[i] & mask, &borrow);
    value[limbs] -= borrow;
}
